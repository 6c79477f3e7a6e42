//go:build unix

package diskcache

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func keyOf(n int) Key { return NewKey([]string{fmt.Sprint(n)}) }

func has(c Cache, key Key) bool {
	_, ok := c.Get(key)
	return ok
}

func TestDamageIsAMiss(t *testing.T) {
	c := New(t.TempDir(), 1<<20)
	require.True(t, c.Put(keyOf(0), []byte("code")))
	entry, err := os.ReadFile(c.path(keyOf(0)))
	require.NoError(t, err)
	for i := range entry {
		flipped := bytes.Clone(entry)
		flipped[i] ^= 1
		for _, damaged := range [][]byte{flipped, entry[:i]} {
			require.NoError(t, os.WriteFile(c.path(keyOf(0)), damaged, 0o600))
			assert.False(t, has(c, keyOf(0)))
		}
	}
	require.NoError(t, os.WriteFile(c.path(keyOf(1)), entry, 0o600))
	assert.False(t, has(c, keyOf(1)), "under another's name")
	require.True(t, c.Put(keyOf(0), []byte("mended")))
	data, _ := c.Get(keyOf(0))
	assert.Equal(t, "mended", string(data))
}

func TestOnlyAPrivateDirectoryIsTrusted(t *testing.T) {
	c := New(t.TempDir(), 1<<20)
	require.True(t, c.Put(keyOf(0), nil))
	info, err := os.Stat(c.dir)
	require.NoError(t, err)
	assert.Equal(t, os.FileMode(0o700), info.Mode().Perm())
	assert.True(t, has(c, keyOf(0)))

	require.NoError(t, os.Chmod(c.dir, 0o777))
	assert.False(t, has(c, keyOf(0)))
	assert.False(t, c.Put(keyOf(1), nil))
	assert.Contains(t, c.String(), "only this user")

	assert.False(t, New(c.path(keyOf(0)), 1<<20).Put(keyOf(0), nil), "a file where the directory should be")
}

func TestEnvironment(t *testing.T) {
	dir := t.TempDir()
	t.Chdir(dir)
	t.Setenv("GOCUDA_CACHE", "off")
	assert.False(t, Default().Put(keyOf(0), nil))
	assert.False(t, has(Default(), keyOf(0)))
	assert.NoDirExists(t, "off")

	t.Setenv("GOCUDA_CACHE", dir)
	t.Setenv("GOCUDA_CACHE_MB", "3")
	assert.Equal(t, New(dir, 3<<20), Default())
}

func TestEvictsLeastRecentlyUsed(t *testing.T) {
	c := New(t.TempDir(), 3500)
	age := func(path string, hours int) {
		then := time.Now().Add(-time.Duration(hours) * time.Hour)
		require.NoError(t, os.Chtimes(path, then, then))
	}
	for n := range 3 {
		require.True(t, c.Put(keyOf(n), make([]byte, 1000)))
		age(c.path(keyOf(n)), 10-n)
	}
	abandoned := filepath.Join(c.dir, tempPrefix+"1")
	require.NoError(t, os.WriteFile(abandoned, nil, 0o600))
	age(abandoned, 2)

	require.True(t, has(c, keyOf(0)))
	require.True(t, c.Put(keyOf(3), make([]byte, 1000)))
	assert.Equal(t, []bool{true, false, true, true}, []bool{has(c, keyOf(0)), has(c, keyOf(1)), has(c, keyOf(2)), has(c, keyOf(3))})
	assert.NoFileExists(t, abandoned)
	assert.False(t, c.Put(keyOf(4), make([]byte, 3500)), "larger than the whole cache")
}

func TestFilesRunWhileOthersWrite(t *testing.T) {
	path, err := exec.LookPath("true")
	require.NoError(t, err)
	program, err := os.ReadFile(path)
	require.NoError(t, err)
	c := New(t.TempDir(), 1<<30)
	var wg sync.WaitGroup
	for n := range 32 {
		wg.Add(1)
		go func() {
			defer wg.Done()
			assert.True(t, c.Put(keyOf(n%4), program))
			file, ok := c.File(keyOf(n % 4))
			assert.True(t, ok)
			assert.NoError(t, (&exec.Cmd{Path: file, Args: []string{"true"}}).Run())
		}()
	}
	wg.Wait()
}

func FuzzUnseal(f *testing.F) {
	f.Add([]byte("code"), uint(2), byte(1))
	f.Fuzz(func(t *testing.T, data []byte, at uint, flip byte) {
		entry := append(bytes.Clone(data), checksum(keyOf(0), data)...)
		entry[at%uint(len(entry))] ^= flip
		got, ok := unseal(keyOf(0), entry)
		assert.Equal(t, flip == 0, ok)
		assert.True(t, !ok || bytes.Equal(data, got))
		_, ok = unseal(keyOf(0), data)
		assert.False(t, ok)
	})
}
