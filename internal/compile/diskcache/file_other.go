//go:build !unix

package diskcache

import (
	"io/fs"
	"os"
)

// isPrivate cannot tell here, which turns the cache off. Nothing compiles on these systems.
func isPrivate(fs.FileInfo) bool { return false }

func openEntry(path string) (*os.File, error) { return os.Open(path) }
