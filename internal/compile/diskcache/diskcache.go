// Package diskcache keeps compiled code between processes. There are no locks: an entry is renamed into place
// whole, and checked on every read. Any failure is only a miss.
package diskcache

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"time"
)

const defaultMaxBytes = 512 << 20

// A Cache is a directory that only this user can write to. The zero Cache is off.
type Cache struct {
	dir      string
	maxBytes int64
}

// Default returns the cache that the environment asks for: GOCUDA_CACHE is a directory or "off", and
// GOCUDA_CACHE_MB bounds its size. It touches no file.
func Default() Cache {
	root := os.Getenv("GOCUDA_CACHE")
	switch root {
	case "":
		user, err := os.UserCacheDir()
		if err != nil {
			return Cache{}
		}
		root = filepath.Join(user, "gocuda")
	case "off":
		return Cache{}
	}
	maxBytes := int64(defaultMaxBytes)
	if megabytes, err := strconv.ParseUint(os.Getenv("GOCUDA_CACHE_MB"), 10, 32); err == nil {
		maxBytes = int64(megabytes) << 20
	}
	return New(root, maxBytes)
}

// New returns a cache in a directory of its own under root, which users may therefore share.
func New(root string, maxBytes int64) Cache {
	root, err := filepath.Abs(root)
	if err != nil {
		return Cache{}
	}
	return Cache{dir: filepath.Join(root, "v1-"+strconv.Itoa(os.Geteuid())), maxBytes: maxBytes}
}

// Get returns the data stored under key.
func (c Cache) Get(key Key) ([]byte, bool) {
	if c.checkDir() != nil {
		return nil, false
	}
	f, err := openEntry(c.path(key))
	if err != nil {
		return nil, false
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil || !info.Mode().IsRegular() || !isPrivate(info) || info.Size() > c.maxBytes {
		return nil, false
	}
	entry := make([]byte, info.Size())
	if _, err := io.ReadFull(f, entry); err != nil {
		return nil, false
	}
	data, ok := unseal(key, entry)
	if now := time.Now(); ok && now.Sub(info.ModTime()) > time.Minute {
		_ = os.Chtimes(f.Name(), now, now) // At worst the entry is evicted early.
	}
	return data, ok
}

// Put stores data under key, and says whether it could.
func (c Cache) Put(key Key, data []byte) bool {
	if int64(len(data)+sha256.Size) > c.maxBytes || c.makeDir() != nil {
		return false
	}
	temp, err := c.writeTemp(data, checksum(key, data))
	if err == nil {
		err = os.Rename(temp, c.path(key))
	}
	if err != nil {
		_ = os.Remove(temp) // Eviction removes what this cannot.
		return false
	}
	c.evict(c.path(key))
	return true
}

// String describes the cache, and says why it is not working if it is not.
func (c Cache) String() string {
	if c.dir == "" {
		return "off; set GOCUDA_CACHE to a directory to turn it on"
	}
	if err := c.checkDir(); err != nil && !errors.Is(err, os.ErrNotExist) {
		return fmt.Sprintf("unusable: %v; set GOCUDA_CACHE to another directory", err)
	}
	entries, size := c.list()
	return fmt.Sprintf("%s, %d entries, %.1f of %d MiB", c.dir, len(entries), float64(size)/(1<<20), c.maxBytes>>20)
}

func (c Cache) path(key Key) string { return filepath.Join(c.dir, hex.EncodeToString(key[:])) }

func (c Cache) makeDir() error {
	if err := os.MkdirAll(c.dir, 0o700); err != nil {
		return err
	}
	return c.checkDir()
}

// checkDir refuses a directory where someone else could plant code for us to run.
func (c Cache) checkDir() error {
	info, err := os.Lstat(c.dir)
	if err == nil && (!info.IsDir() || !isPrivate(info)) {
		return fmt.Errorf("%s is not a directory that only this user can write to", c.dir)
	}
	return err
}

// writeTemp does not sync: what a crash leaves fails its checksum.
func (c Cache) writeTemp(data, sum []byte) (string, error) {
	f, err := os.CreateTemp(c.dir, tempPrefix)
	if err != nil {
		return "", err
	}
	_, err = io.Copy(f, io.MultiReader(bytes.NewReader(data), bytes.NewReader(sum)))
	return f.Name(), errors.Join(err, f.Close())
}

func unseal(key Key, entry []byte) ([]byte, bool) {
	size := len(entry) - sha256.Size
	if size < 0 || !bytes.Equal(entry[size:], checksum(key, entry[:size])) {
		return nil, false
	}
	return entry[:size:size], true
}

// checksum covers the key, so that an entry is good under one name only.
func checksum(key Key, data []byte) []byte {
	h := sha256.New()
	h.Write(key[:])
	h.Write(data)
	return h.Sum(nil)
}

// A Key is the digest of all that decides an entry's content.
type Key [sha256.Size]byte

// NewKey digests lists of strings. Moving a boundary between strings or lists changes it.
func NewKey(lists ...[]string) Key {
	var encoded []byte
	for _, list := range lists {
		encoded = binary.AppendUvarint(encoded, uint64(len(list)))
		for _, s := range list {
			encoded = append(binary.AppendUvarint(encoded, uint64(len(s))), s...)
		}
	}
	return sha256.Sum256(encoded)
}

// Stamp describes a file too large to digest, and changes whenever the file does.
func Stamp(path string) string {
	info, err := os.Stat(path)
	if err != nil {
		return "absent"
	}
	return fmt.Sprint(info.Size(), info.ModTime().UnixNano(), changeTime(info))
}
