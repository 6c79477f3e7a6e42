package diskcache

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

const (
	tempPrefix = "partial-"
	// maxEntries bounds the cost of the scan that follows each write.
	maxEntries = 4096
)

// evict removes the entries least recently used, but not keep, until the cache is within its bounds.
func (c Cache) evict(keep string) {
	entries, size := c.list()
	slices.SortFunc(entries, func(a, b fs.FileInfo) int { return a.ModTime().Compare(b.ModTime()) })
	count := len(entries)
	for _, entry := range entries {
		path := filepath.Join(c.dir, entry.Name())
		remove := path != keep && (size > c.maxBytes || count > maxEntries)
		if strings.HasPrefix(entry.Name(), tempPrefix) {
			remove = time.Since(entry.ModTime()) > time.Hour // Until then its writer may be alive.
		}
		if remove {
			_ = os.Remove(path) // Another process may have been first.
			size -= entry.Size()
			count--
		}
	}
}

func (c Cache) list() (entries []fs.FileInfo, size int64) {
	names, _ := os.ReadDir(c.dir) // What cannot be listed cannot be evicted either.
	for _, name := range names {
		if info, err := name.Info(); err == nil && info.Mode().IsRegular() {
			entries = append(entries, info)
			size += info.Size()
		}
	}
	return entries, size
}
