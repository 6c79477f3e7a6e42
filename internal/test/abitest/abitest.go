// Package abitest checks our C declarations against NVIDIA's headers. Only tests import it.
package abitest

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gocudacore/cuda/internal/sys/locate"
)

// Check compiles source, C full of static assertions, against each toolkit in GOCUDA_TEST_TOOLKITS, or else
// against the headers that the product finds. It skips where there are none, and for a toolkit that lacks a header
// which source includes with angle brackets. includeDirs hold our own headers.
func Check(t *testing.T, source string, includeDirs ...string) {
	t.Helper()
	toolkits := map[string][]string{}
	for _, prefix := range Toolkits() {
		dirs, err := filepath.Glob(filepath.Join(prefix, "targets", "*", "include"))
		require.NoError(t, err)
		toolkits[filepath.Base(prefix)] = append(dirs, filepath.Join(prefix, "include"))
	}
	if len(toolkits) == 0 {
		toolkits["installed"] = locate.Headers("", 0)
		if len(toolkits["installed"]) == 0 {
			t.Skip("no CUDA headers: set GOCUDA_TEST_TOOLKITS")
		}
	}
	if _, err := exec.LookPath("cc"); err != nil {
		t.Skip("no C compiler")
	}
	for name, dirs := range toolkits {
		t.Run(name, func(t *testing.T) {
			require.NotZero(t, locate.HeaderVersion(dirs), "no CUDA headers in %v", dirs)
			args := []string{"-fsyntax-only", "-Werror", "-Wno-deprecated-declarations", "-x", "c", "-"}
			for _, dir := range includeDirs {
				args = append(args, "-I", dir)
			}
			for _, dir := range dirs {
				args = append(args, "-isystem", dir)
			}
			cmd := exec.Command("cc", args...)
			cmd.Env = append(os.Environ(), "LC_ALL=C")
			cmd.Stdin = strings.NewReader(source)
			output, err := cmd.CombinedOutput()
			if match := missingHeader.FindSubmatch(output); match != nil && strings.Contains(source, "<"+string(match[1])+">") {
				t.Skipf("this toolkit lacks %s", match[1])
			}
			require.NoError(t, err, "%s", output)
		})
	}
}

// Toolkits lists the prefixes in GOCUDA_TEST_TOOLKITS.
func Toolkits() []string {
	return slices.DeleteFunc(filepath.SplitList(os.Getenv("GOCUDA_TEST_TOOLKITS")), func(prefix string) bool { return prefix == "" })
}

var missingHeader = regexp.MustCompile(`<stdin>:\d+:\d+: fatal error: '?([\w./]+)'?(?:: No such file| file not found)`)
