package hostcc

import (
	"embed"
	"encoding/hex"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/gocudacore/cuda/internal/compile/diskcache"
	"github.com/gocudacore/cuda/internal/compile/source"
	"github.com/gocudacore/cuda/internal/driver/cpu/headers"
	"github.com/gocudacore/cuda/internal/driver/cpu/worker"
)

//go:embed prelude
var prelude embed.FS

// A compile runs in a directory that has the user's headers at its top, and our files here.
const (
	ownDir     = ".gocuda"
	libraryDir = ownDir + "/include"
)

// IsLibrary reports whether a file named in a message or in debug information is one of ours, not the user's.
func IsLibrary(file string) bool {
	return strings.Contains(file, libraryDir+"/") || strings.HasSuffix(file, source.ViewHeader)
}

// library holds the headers of libraryDir, by name.
var library = sync.OnceValue(func() map[string]string {
	files := map[string]string{}
	add := func(name, text string) { files[name] = text }
	eachFile(headers.FS, "include", add)
	eachFile(prelude, "prelude", add)
	eachFile(worker.Source, "src", func(name, text string) {
		if strings.HasPrefix(name, "gocuda_") {
			add(name, text)
		}
	})
	return files
})

// sourcesDigest covers all the C++ that is embedded.
var sourcesDigest = sync.OnceValue(func() string {
	var parts []string
	for _, name := range slices.Sorted(maps.Keys(library())) {
		parts = append(parts, name, library()[name])
	}
	eachFile(worker.Source, "src", func(name, text string) { parts = append(parts, name, text) })
	key := diskcache.NewKey(parts)
	return hex.EncodeToString(key[:])
})
