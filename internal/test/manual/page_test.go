package manual

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gocudacore/cuda/internal/test/tree"
)

// A page is a Markdown file, split into its prose and its fenced blocks.
type page struct {
	path   string
	prose  string
	blocks []block
}

type block struct {
	// place is the page and line, for messages.
	place, language, text string
}

// manualPages also moves the test to the root of the repository, which the pages' paths start from.
func manualPages(t *testing.T) []page {
	t.Chdir(tree.Path(t, "."))
	paths, err := filepath.Glob("docs/*.md")
	require.NoError(t, err)
	require.NotEmpty(t, paths)
	var pages []page
	for _, path := range append(paths, "README.md") {
		pages = append(pages, parsePage(path, read(t, path)))
	}
	return pages
}

func read(t *testing.T, path string) string {
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(text)
}

var fence = regexp.MustCompile("^\\s*(?:```+|~~~+)(.*)")

func parsePage(path, text string) page {
	p := page{path: path}
	fenced := false
	for i, line := range strings.Split(text, "\n") {
		switch match := fence.FindStringSubmatch(line); {
		case match != nil:
			if fenced = !fenced; fenced {
				p.blocks = append(p.blocks, block{place: fmt.Sprintf("%s:%d", path, i+1), language: strings.TrimSpace(match[1])})
			}
		case fenced:
			p.blocks[len(p.blocks)-1].text += line + "\n"
		default:
			p.prose += line + "\n"
		}
	}
	return p
}

var codeSpan = regexp.MustCompile("`([^`]+)`")

// spans lists the code within the prose.
func (p page) spans() []string { return captures(codeSpan, p.prose) }

// captures lists what the first group of re matches in text.
func captures(re *regexp.Regexp, text string) (found []string) {
	for _, match := range re.FindAllStringSubmatch(text, -1) {
		found = append(found, match[1])
	}
	return found
}

func TestParsePage(t *testing.T) {
	p := parsePage("a.md", "Call `f`.\n  ```go\n# `g`\n  ```\n~~~\nh\n~~~\nor `i`")
	assert.Equal(t, []block{{"a.md:2", "go", "# `g`\n"}, {"a.md:5", "", "h\n"}}, p.blocks)
	assert.Equal(t, []string{"f", "i"}, p.spans())
}
