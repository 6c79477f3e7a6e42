package main

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestKernelDirFollowsJupyter(t *testing.T) {
	check := func(prefix, want string) {
		t.Helper()
		dir, err := kernelDir(prefix, "k")
		require.NoError(t, err)
		assert.Equal(t, filepath.FromSlash(want), dir)
	}
	t.Setenv("HOME", "/home/u")
	t.Setenv("XDG_DATA_HOME", "")
	t.Setenv("JUPYTER_DATA_DIR", "")
	check("", "/home/u/.local/share/jupyter/kernels/k")
	t.Setenv("XDG_DATA_HOME", "/data")
	check("", "/data/jupyter/kernels/k")
	t.Setenv("JUPYTER_DATA_DIR", "/jupyter")
	check("", "/jupyter/kernels/k")
	check("/env", "/env/share/jupyter/kernels/k")

	for _, name := range []string{"", "..", "a/b", "Go"} {
		_, err := kernelDir("", name)
		assert.ErrorContains(t, err, "-name is", name)
	}
}

func TestAnEditNeedsExactlyOneMatch(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "f")
	require.NoError(t, os.WriteFile(path, []byte("a b b"), 0o644))
	require.ErrorContains(t, edit{"f", "b", "x"}.apply(dir), "2 times")
	require.ErrorContains(t, edit{"f", "c", "x"}.apply(dir), "0 times")
	require.NoError(t, edit{"f", "a", "x"}.apply(dir))
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	assert.Equal(t, "x b b", string(text))
}
