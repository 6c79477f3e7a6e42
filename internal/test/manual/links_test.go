package manual

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var (
	link        = regexp.MustCompile(`\]\(([^)\s]+)\)`)
	heading     = regexp.MustCompile(`(?m)^#+ (.*)`)
	notInAnchor = regexp.MustCompile(`[^\pL\pN_ -]`)
)

func TestLinksLeadSomewhere(t *testing.T) {
	for _, p := range manualPages(t) {
		for _, target := range p.links() {
			if err := checkLink(p.path, target); err != nil {
				t.Errorf("%s: %v", p.path, err)
			}
		}
	}
}

func TestREADMEListsEveryPage(t *testing.T) {
	pages := manualPages(t)
	readme := pages[len(pages)-1]
	for _, p := range pages[:len(pages)-1] {
		assert.True(t, slices.Contains(readme.links(), p.path), "README.md has no link to %s", p.path)
	}
}

func TestCheckLink(t *testing.T) {
	t.Chdir(t.TempDir())
	require.NoError(t, os.WriteFile("a.md", []byte("## `Go` memory, again?\n```sh\n# comment\n```\n"), 0o600))
	for _, target := range []string{"a.md", "a.md#go-memory-again", "#go-memory-again", "https://example.com/b.md"} {
		require.NoError(t, checkLink("a.md", target))
	}
	for _, target := range []string{"b.md", "a.md#go-memory", "#comment"} {
		require.Error(t, checkLink("a.md", target), target)
	}
}

func (p page) links() []string { return captures(link, codeSpan.ReplaceAllString(p.prose, "")) }

// checkLink checks only relative links, as the tests use no network.
func checkLink(from, target string) error {
	if strings.Contains(target, "://") {
		return nil
	}
	path, anchor, _ := strings.Cut(target, "#")
	if path == "" {
		path = filepath.Base(from)
	}
	path = filepath.Join(filepath.Dir(from), path)
	if _, err := os.Stat(path); err != nil || anchor == "" {
		return err
	}
	text, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	for _, title := range captures(heading, parsePage(path, string(text)).prose) {
		if anchor == strings.ReplaceAll(notInAnchor.ReplaceAllString(strings.ToLower(title), ""), " ", "-") {
			return nil
		}
	}
	return fmt.Errorf("%s has no heading for #%s", path, anchor)
}
