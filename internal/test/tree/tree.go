// Package tree finds files of this module's source for tests, wherever in the module those run.
package tree

import (
	"os"
	"path/filepath"
	"testing"
)

// Path returns the absolute path of a file or folder, given its path from the module's root. One that is missing fails
// the test. Only a test that was packed for a host without the source, where GOCUDA_TEST_PACKED is set, is skipped.
func Path(t testing.TB, name string) string {
	t.Helper()
	if os.Getenv("GOCUDA_TEST_PACKED") != "" {
		t.Skip("needs the source")
	}
	root, err := os.Getwd()
	for err == nil && !exists(filepath.Join(root, "go.mod")) && root != filepath.Dir(root) {
		root = filepath.Dir(root)
	}
	path := filepath.Join(root, name)
	if err != nil || !exists(path) {
		t.Fatalf("the source has no %s: looked for %s (%v)", name, path, err)
	}
	return path
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
