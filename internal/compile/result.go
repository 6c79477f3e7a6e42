package compile

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/gocudacore/cuda/internal/diskcache"
	"github.com/gocudacore/cuda/internal/object"
)

// A result is what the cache holds. The key covers all of the user's text; the installation is checked by stamps.
type result struct {
	// compilerVersion is NVRTC's.
	compilerVersion int
	// stamps describe the library and those of NVIDIA's headers that could have been read, by path.
	stamps map[string]string
	// code has no Source, and is nil for a check.
	code *object.Code
	// untracked means that the compiler may have read a file that neither the key nor the stamps cover.
	untracked bool
}

// store writes the version, each path and its stamp, and an empty field, all ended by NUL, and then the code.
func (r *result) store(cache diskcache.Cache, key diskcache.Key) {
	entry := fmt.Appendf(nil, "%d\x00", r.compilerVersion)
	for _, path := range slices.Sorted(maps.Keys(r.stamps)) {
		entry = fmt.Appendf(entry, "%s\x00%s\x00", path, r.stamps[path])
	}
	entry = append(entry, 0)
	if r.code != nil {
		code, err := r.code.Marshal()
		if err != nil {
			return
		}
		entry = append(entry, code...)
	}
	cache.Put(key, entry)
}

func loadResult(cache diskcache.Cache, key diskcache.Key) (*result, bool) {
	entry, ok := cache.Get(key)
	if !ok {
		return nil, false
	}
	next := func() string {
		var field []byte
		field, entry, _ = bytes.Cut(entry, []byte{0})
		return string(field)
	}
	var r result
	var err error
	r.compilerVersion, err = strconv.Atoi(next())
	for path := next(); path != ""; path = next() {
		if diskcache.Stamp(path) != next() {
			return nil, false
		}
	}
	if err == nil && len(entry) > 0 {
		r.code, err = object.Parse(entry)
	}
	return &r, err == nil
}
