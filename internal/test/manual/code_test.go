package manual

import (
	"errors"
	"fmt"
	"go/build"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gocudacore/cuda/internal/compile"
	"github.com/gocudacore/cuda/internal/object"
	"github.com/gocudacore/cuda/internal/sys/locate"
)

func TestCodeIsTakenFromExamples(t *testing.T) {
	pages, examples := manualPages(t), exampleSources(t)
	for _, p := range pages {
		for _, b := range p.blocks {
			if err := checkBlock(b, examples); err != nil {
				t.Errorf("%s: %v:\n%s", b.place, err, b.text)
			}
		}
	}
}

func TestCUDACompiles(t *testing.T) {
	for _, p := range manualPages(t) {
		for _, b := range p.blocks {
			if b.language != "cuda" {
				continue
			}
			_, err := compile.Compile(t.Context(), object.Request{Source: object.Source{Name: "block.cu", Text: b.text}}, 0)
			if errors.Is(err, locate.ErrNotFound) {
				t.Skip(err)
			}
			if err != nil {
				t.Errorf("%s: %v", b.place, err)
			}
		}
	}
}

func TestCheckBlock(t *testing.T) {
	examples := []string{flatten("func f() {\n\tx := g(1)\n\t// h()\n\treturn x\n}")}
	require.NoError(t, checkBlock(block{language: "go", text: "x := g(1)\n// h()\n"}, examples))
	for _, text := range []string{"x := g(2)\n", "g(1)\n", "h()\n", "x := g(1)\nreturn x\n"} {
		require.ErrorContains(t, checkBlock(block{language: "go", text: text}, examples), "no example", text)
	}
	assert.ErrorContains(t, checkBlock(block{language: "golang"}, examples), "labelled")
}

func checkBlock(b block, examples []string) error {
	switch b.language {
	case "go", "cuda":
		excerpt := flatten(b.text)
		if !slices.ContainsFunc(examples, func(example string) bool { return strings.Contains(example, excerpt) }) {
			return errors.New("no example has these lines; copy them from an Example function, or from a file under examples/")
		}
	case "sh", "text":
	default:
		return fmt.Errorf("the block is labelled %q; want go, cuda, sh or text", b.language)
	}
	return nil
}

// flatten drops indentation and the quotes around CUDA in Go, and puts a line break at both ends.
func flatten(text string) string {
	var flat strings.Builder
	for line := range strings.Lines(text) {
		flat.WriteString("\n" + strings.TrimSuffix(strings.TrimSpace(line), "`"))
	}
	return flat.String() + "\n"
}

// exampleSources returns the flattened examples that `go test ./...` compiles on Linux, with their .cu files.
func exampleSources(t *testing.T) (examples []string) {
	linux := build.Default
	linux.GOOS, linux.CgoEnabled = "linux", true
	for _, path := range sourceFiles(t) {
		dir, name := filepath.Split(path)
		hasExample := strings.HasSuffix(name, "_test.go") && strings.Contains(read(t, path), "\nfunc Example")
		if !hasExample && !strings.HasPrefix(dir, "examples/") {
			continue
		}
		compiled, err := linux.MatchFile(dir, name)
		require.NoError(t, err)
		if compiled || filepath.Ext(name) == ".cu" {
			examples = append(examples, flatten(read(t, path)))
		}
	}
	return examples
}

// sourceFiles lists the files in the directories that `./...` visits.
func sourceFiles(t *testing.T) (paths []string) {
	require.NoError(t, filepath.WalkDir(".", func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil || path == ".":
			return err
		case !entry.IsDir():
			paths = append(paths, filepath.ToSlash(path))
		case strings.ContainsAny(entry.Name()[:1], "._") || entry.Name() == "testdata" || path == "dist":
			return filepath.SkipDir
		}
		return nil
	}))
	require.Contains(t, paths, "go.mod", "the test is not at the root of the repository")
	return paths
}
