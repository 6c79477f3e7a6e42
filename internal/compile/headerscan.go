package compile

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/gocudacore/cuda/internal/compile/diskcache"
	"github.com/gocudacore/cuda/internal/compile/source"
)

// A headerScan walks every header of the installation that a source can reach, whatever the conditions around each include.
type headerScan struct {
	dirs []string
	// stamps cover those headers, and the directories searched, which change when a header is added.
	stamps map[string]string
	// relativeIncludes says that some header is found only from the directory of the one that includes it.
	relativeIncludes bool
	// absolute says that a macro has the absolute path of a file or directory, from which the compiler may read anything.
	absolute bool
	isFile   map[string]bool
}

// libraryStamps remembers each NVRTC as it was first used: one replaced on disk is still the old one in this process.
var libraryStamps sync.Map

func (j job) scanHeaders(library string) *headerScan {
	first, _ := libraryStamps.LoadOrStore(library, diskcache.Stamp(library))
	s := &headerScan{dirs: slices.Concat(j.toolkitDirs(), j.headerDirs), stamps: map[string]string{library: first.(string)}, isFile: map[string]bool{}}
	for _, name := range slices.Concat(j.unit.External, j.unit.MacroWords) {
		s.search(name)
	}
	for _, word := range j.unit.MacroWords {
		if filepath.IsAbs(word) && strings.Trim(word, "/") != "" {
			_, err := os.Stat(word)
			s.stamps[word], s.absolute = diskcache.Stamp(word), s.absolute || err == nil
		}
	}
	return s
}

func (s *headerScan) search(name string) {
	for _, dir := range s.dirs {
		if isStandIn(name) || s.visit(filepath.Join(dir, name)) {
			return
		}
	}
}

// visit says whether path is a file.
func (s *headerScan) visit(path string) bool {
	if isFile, seen := s.isFile[path]; seen {
		return isFile
	}
	dir := filepath.Dir(path)
	if s.stamps[dir] == "" {
		s.stamps[dir] = diskcache.Stamp(dir)
	}
	info, err := os.Stat(path)
	if s.isFile[path] = err == nil && info.Mode().IsRegular(); !s.isFile[path] {
		return false
	}
	s.stamps[path] = diskcache.Stamp(path)
	text, _ := os.ReadFile(path) // The compiler reports it, if it matters.
	includes, _ := source.Scan(string(text))
	for _, include := range includes {
		if !include.Quoted || !s.visit(filepath.Join(dir, include.Name)) {
			s.search(include.Name)
		} else if !slices.Contains(s.dirs, dir) {
			s.relativeIncludes = true
		}
	}
	return true
}
