package compile

import (
	"bytes"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"sync"

	"github.com/gocudacore/cuda/internal/diskcache"
	"github.com/gocudacore/cuda/internal/object"
	"github.com/gocudacore/cuda/internal/source"
)

// A result is what the cache holds. The key covers all of the user's text; the installation is checked by stamps.
type result struct {
	// compilerVersion is NVRTC's.
	compilerVersion int
	// stamps describe the library and those of NVIDIA's headers that could have been read, by path.
	stamps map[string]string
	// code has no Source, and is nil for a check.
	code *object.Code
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
		if stampOf(path) != next() {
			return nil, false
		}
	}
	if err == nil && len(entry) > 0 {
		r.code, err = object.Parse(entry)
	}
	return &r, err == nil
}

// libraryStamps remembers each NVRTC as it was first used: one replaced on disk is still the old one in this process.
var libraryStamps sync.Map

// stampInputs stamps the library and every header of the installation that the source can reach, whatever the
// conditions around each include. It stamps the directories searched too, which change when a header is added.
func (j job) stampInputs(library string) map[string]string {
	first, _ := libraryStamps.LoadOrStore(library, stampOf(library))
	stamps := map[string]string{library: first.(string)}
	dirs := slices.Concat(j.toolkitDirs(), j.headerDirs)
	names := j.unit.External
	if j.unit.Open {
		names = slices.Concat(names, j.unit.MacroWords)
	}
	tried := map[string]bool{}
	var visit func(name string, searchDirs []string)
	visit = func(name string, searchDirs []string) {
		for _, dir := range searchDirs {
			path := filepath.Join(dir, name)
			if filepath.IsAbs(name) {
				path = name
			}
			if tried[path] {
				continue
			}
			tried[path] = true
			if parent := filepath.Dir(path); stamps[parent] == "" {
				stamps[parent] = stampOf(parent)
			}
			if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
				continue
			}
			stamps[path] = stampOf(path)
			text, _ := os.ReadFile(path) // The compiler reports it, if it matters.
			includes, _ := source.Scan(string(text))
			for _, include := range includes {
				if include.Quoted {
					visit(include.Name, []string{filepath.Dir(path)})
				}
				if standIns()[include.Name] == "" {
					visit(include.Name, dirs)
				}
			}
		}
	}
	for _, name := range toolkitIncludes(names) {
		visit(name, dirs)
	}
	return stamps
}

// stampOf changes whenever the file does.
func stampOf(path string) string {
	info, err := os.Stat(path)
	if err != nil {
		return "absent"
	}
	return fmt.Sprint(info.Size(), info.ModTime().UnixNano(), changeTime(info))
}
