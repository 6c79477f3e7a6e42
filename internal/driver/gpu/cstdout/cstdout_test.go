//go:build linux && cgo

package cstdout

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gocudacore/cuda/internal/sys/dynlib"
)

func TestOnlyOneLibraryIsDiverted(t *testing.T) {
	ours, other := writer(t, "ours"), writer(t, "other")
	address, err := ours.Symbol("speak")
	require.NoError(t, err)
	call := func(l *dynlib.Library, name string) int {
		value, err := l.QueryInt(name)
		assert.NoError(t, err)
		return value
	}
	lines := func(name string) string { return strings.ReplaceAll("_ 1\n_ 2\n_ 3\n", "_", name) }

	passed := descriptorOne(t, func() {
		require.True(t, Divert(address))
		assert.Equal(t, 1, call(ours, "speak"), "fileno(stdout)")
		call(other, "speak")
		assert.Equal(t, lines("ours"), string(Take()))
		assert.Empty(t, Take())

		var threads sync.WaitGroup
		for _, l := range []*dynlib.Library{ours, other} {
			threads.Add(1)
			go func() {
				defer threads.Done()
				call(l, "speak_from_thread")
			}()
		}
		threads.Wait()
		Restore()
		call(ours, "speak")
		assert.Equal(t, strings.Repeat("ours thread\n", 500), string(Take()))
	})
	assert.Equal(t, lines("other")+strings.Repeat("other thread\n", 500)+lines("ours"), passed)
}

func writer(t *testing.T, name string) *dynlib.Library {
	t.Helper()
	compiler, err := exec.LookPath("gcc")
	if err != nil {
		t.Skip(err)
	}
	path := filepath.Join(t.TempDir(), name+".so")
	log, err := exec.Command(compiler, "-shared", "-fPIC", "-pthread", `-DNAME="`+name+`"`, "-o", path, "testdata/writer.c").CombinedOutput()
	require.NoError(t, err, "%s", log)
	library, err := dynlib.Open(path)
	require.NoError(t, err)
	return library
}

// descriptorOne returns what reaches the process's standard output during f.
func descriptorOne(t *testing.T, f func()) string {
	t.Helper()
	file, err := os.Create(filepath.Join(t.TempDir(), "stdout"))
	require.NoError(t, err)
	defer file.Close()
	saved, err := syscall.Dup(1)
	require.NoError(t, err)
	defer func() {
		assert.NoError(t, syscall.Dup3(saved, 1, 0))
		assert.NoError(t, syscall.Close(saved))
	}()
	require.NoError(t, syscall.Dup3(int(file.Fd()), 1, 0))
	f()
	text, err := os.ReadFile(file.Name())
	require.NoError(t, err)
	return string(text)
}
