package compile

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/gocudacore/cuda/internal/compile/diskcache"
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

// encode writes the version, each path and its stamp, and an empty field, all ended by NUL, and then the code.
func (r *result) encode() ([]byte, error) {
	entry := fmt.Appendf(nil, "%d\x00", r.compilerVersion)
	for _, path := range slices.Sorted(maps.Keys(r.stamps)) {
		entry = fmt.Appendf(entry, "%s\x00%s\x00", path, r.stamps[path])
	}
	if entry = append(entry, 0); r.code == nil {
		return entry, nil
	}
	code, err := r.code.Marshal()
	return append(entry, code...), err
}

func decodeResult(entry []byte) (*result, bool) {
	whole := true
	next := func() string {
		var field []byte
		field, entry, whole = bytes.Cut(entry, []byte{0})
		return string(field)
	}
	r := &result{stamps: make(map[string]string)}
	var err error
	r.compilerVersion, err = strconv.Atoi(next())
	for path := next(); path != ""; path = next() {
		r.stamps[path] = next()
	}
	if err == nil && len(entry) > 0 {
		r.code, err = object.Parse(entry)
	}
	return r, err == nil && whole && (r.code == nil || len(r.code.Images) == 1)
}

// current says whether every stamp still matches its file.
func (r *result) current() bool {
	for path, stamp := range r.stamps {
		if diskcache.Stamp(path) != stamp {
			return false
		}
	}
	return true
}
