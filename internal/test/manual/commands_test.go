package manual

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gocudacore/cuda/internal/test/tree"
)

const module = "github.com/gocudacore/cuda"

var (
	repositoryPath = regexp.MustCompile(`^(\./)?(\.ci|cmd|cudatest|docs|examples|internal|nccl|sci|testdata)(/[\w.*/-]*)?$`)
	commandBreak   = regexp.MustCompile(`&&|\|\||[;()] | \| |^\(|\)$`)
	comment        = regexp.MustCompile(`(^|\s)#.*`)
	flagName       = regexp.MustCompile(`^--?([a-zA-Z][\w-]*)`)
	testName       = regexp.MustCompile(`(?m)^func ((?:Test|Benchmark|Fuzz|Example)\w*)\(`)
)

func TestCommandsNameWhatExists(t *testing.T) {
	for _, p := range manualPages(t) {
		lines := p.spans()
		for _, b := range p.blocks {
			if b.language == "sh" {
				lines = append(lines, strings.Split(strings.ReplaceAll(b.text, "\\\n", " "), "\n")...)
			}
		}
		for _, line := range lines {
			if err := checkCommandLine(line); err != nil {
				t.Errorf("%s: `%s`: %v", p.path, line, err)
			}
		}
	}
}

func TestCheckCommandLine(t *testing.T) {
	t.Chdir(tree.Path(t, "."))
	for line, want := range map[string]string{
		"go run ./examples/devicequery -diagnose # or -other":        "",
		"(cd examples/pytorch && python3 call_go.py)":                "",
		"go test ./internal/test/manual -run '^$' -bench . -count 1": "no test",
		"go test -run 'CheckLink|CheckBlock' ./internal/test/manual": "",
		"go test -run 'CheckLink|CheckLinks' ./internal/test/manual": "no test",
		"go test -run '^$' -bench . ./internal/driver/cpu":           "",
		"go test ./docs":                           "no Go package",
		"go run ./examples/devicequery -verbose":   "no flag -verbose",
		"go run " + module + "/cmd/absent":         "cmd/absent",
		"X=1 .ci/absent":                           ".ci/absent",
		"cd examples/server && python3 call_go.py": "call_go.py",
	} {
		if err := checkCommandLine(line); want == "" {
			require.NoError(t, err, line)
		} else {
			require.ErrorContains(t, err, want, line)
		}
	}
}

// checkCommandLine checks the paths in a line of shell, the flags of what it runs, and the tests that it selects.
func checkCommandLine(line string) (err error) {
	dir := "."
	for _, command := range commandBreak.Split(comment.ReplaceAllString(line, ""), -1) {
		words := strings.Fields(strings.NewReplacer("'", "", `"`, "", module+"/", "./").Replace(command))
		for _, word := range words {
			if repositoryPath.MatchString(word) && strings.Contains(word, "/") || len(words) > 1 && strings.HasSuffix(word, ".py") {
				err = errors.Join(err, checkPath(filepath.Join(dir, strings.TrimSuffix(word, "/..."))))
			}
		}
		if len(words) == 2 && words[0] == "cd" {
			dir = filepath.Join(dir, words[1])
		}
		err = errors.Join(err, checkGoCommand(dir, words))
	}
	return err
}

func checkPath(pattern string) error {
	if found, err := filepath.Glob(pattern); len(found) == 0 {
		return errors.Join(err, fmt.Errorf("there is no %s", pattern))
	}
	return nil
}

func checkGoCommand(dir string, words []string) error {
	words = words[slices.Index(words, "go")+1:]
	pkg := packageIndex(words)
	if pkg < 1 || strings.HasSuffix(words[pkg], "...") {
		return nil
	}
	source, err := packageSource(filepath.Join(dir, words[pkg]))
	switch words[0] {
	case "run":
		return errors.Join(err, checkFlags(source, words[pkg+1:]))
	case "test":
		return errors.Join(err, checkTestNames(source, words))
	}
	return nil
}

// selectors are the flags that choose tests by a pattern, with the prefix of the names that each chooses among.
var selectors = map[string]string{"-run": "", "-bench": "Benchmark", "-fuzz": "Fuzz"}

// packageIndex finds the first package that a command names. The dot of "-bench ." is a pattern.
func packageIndex(words []string) int {
	for i := 1; i < len(words); i++ {
		if _, pattern := selectors[words[i-1]]; !pattern && (words[i] == "." || strings.HasPrefix(words[i], "./")) {
			return i
		}
	}
	return -1
}

func packageSource(dir string) (source string, err error) {
	paths, err := filepath.Glob(filepath.Join(dir, "*.go"))
	if len(paths) == 0 {
		return "", errors.Join(err, fmt.Errorf("there is no Go package in %s", dir))
	}
	for _, path := range paths {
		text, readErr := os.ReadFile(path)
		source, err = source+string(text), errors.Join(err, readErr)
	}
	return source, err
}

func checkFlags(source string, args []string) error {
	for _, arg := range args {
		if name := captures(flagName, arg); name != nil && !strings.Contains(source, `"`+name[0]+`", `) {
			return fmt.Errorf("the program has no flag -%s", name[0])
		}
	}
	return nil
}

func checkTestNames(source string, words []string) error {
	names := captures(testName, source)
	for i, word := range words[:len(words)-1] {
		kind, selects := selectors[word]
		if !selects || words[i+1] == "^$" {
			continue
		}
		for _, choice := range strings.Split(words[i+1], "|") {
			topLevel, _, _ := strings.Cut(choice, "/")
			pattern, err := regexp.Compile(topLevel)
			if err != nil || !slices.ContainsFunc(names, func(name string) bool { return strings.HasPrefix(name, kind) && pattern.MatchString(name) }) {
				return errors.Join(err, fmt.Errorf("no test matches %s %s", word, choice))
			}
		}
	}
	return nil
}
