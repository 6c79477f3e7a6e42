//go:build unix

package diskcache

import (
	"bytes"
	"fmt"
	"os"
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

func TestReadersNeverSeePartOfAnEntry(t *testing.T) {
	c := New(t.TempDir(), 1<<20)
	var wg sync.WaitGroup
	for n := range 32 {
		wg.Add(1)
		go func() {
			defer wg.Done()
			want := bytes.Repeat([]byte{byte(n % 4)}, 100_000)
			assert.True(t, c.Put(keyOf(n%4), want))
			got, _ := c.Get(keyOf(n % 4))
			assert.True(t, bytes.Equal(want, got))
		}()
	}
	wg.Wait()
}

// FuzzEntry damages a stored file anywhere, which must be a miss, and never other data.
func FuzzEntry(f *testing.F) {
	c := New(f.TempDir(), 1<<30)
	f.Add([]byte("code"), uint(2), []byte("x"), uint(0))
	f.Add([]byte{}, uint(0), []byte{}, uint(1))
	f.Fuzz(func(t *testing.T, data []byte, at uint, patch []byte, cut uint) {
		require.True(t, c.Put(keyOf(0), data))
		stored, err := os.ReadFile(c.path(keyOf(0)))
		require.NoError(t, err)
		damaged := bytes.Clone(stored[:uint(len(stored))-cut%uint(len(stored))])
		copy(damaged[at%uint(len(damaged)):], patch)
		require.NoError(t, os.WriteFile(c.path(keyOf(0)), damaged, 0o600))
		got, ok := c.Get(keyOf(0))
		require.Equal(t, bytes.Equal(stored, damaged), ok)
		require.True(t, !ok || bytes.Equal(data, got))
	})
}
