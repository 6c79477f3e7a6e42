package source

import (
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gocudacore/cuda/internal/errclass"
)

// A headerCollector gathers the headers that a Unit can reach into its Headers.
type headerCollector struct {
	unit *Unit
	// memory holds the headers given as text, by cleaned name.
	memory map[string]string
	fsys   fs.FS
	dirs   []string

	names    map[file]string // the name in unit.Headers of each file found
	pending  []file          // found, and not yet scanned
	computed []file          // those in which a macro names a header
	scanned  []string        // the names of those no longer pending
	numbers  map[string]int  // the last number that freeName gave to each base name
	bytes    int             // of all the files found
	external map[string]bool
}

// A file is in memory or in fsys, which share one tree, or else on disk, where its path is absolute.
type file struct {
	path   string
	onDisk bool
}

func fold(u *Unit, fsys fs.FS, more []string) error {
	f := headerCollector{unit: u, fsys: fsys, memory: map[string]string{}, names: map[file]string{}, numbers: map[string]int{}, external: map[string]bool{}}
	f.bytes = len(u.Text)
	toolkitDirs, err := f.openDirs()
	if err != nil {
		return err
	}
	if err := f.openMemory(); err != nil {
		return err
	}
	main := file{path: cleanName(u.Name)}
	if u.Text, err = f.rewrite(main, u.Text); err != nil {
		return err
	}
	for i, name := range u.PreIncludes {
		if u.PreIncludes[i], err = f.resolve(main, Include{Name: name}); err != nil {
			return err
		}
		u.Flags = append(u.Flags, PreIncludeFlag+u.PreIncludes[i])
	}
	if err := f.drain(); err != nil {
		return err
	}
	if fsys != nil && len(f.computed) > 0 {
		more = slices.Concat(more, headersIn(fsys)) // The compiler will have no way to ask for one.
	}
	if err := f.followMacros(main, more); err != nil {
		return err
	}
	u.External = slices.Sorted(maps.Keys(f.external))
	if u.Open = len(f.computed) > 0; !u.Open {
		u.IncludeDirs = toolkitDirs
	}
	return nil
}

// openDirs makes the include directories absolute, and sets apart those of NVIDIA's headers, which are too many to copy.
func (f *headerCollector) openDirs() (toolkitDirs []string, err error) {
	for i, dir := range f.unit.IncludeDirs {
		abs, err := filepath.Abs(dir)
		if err != nil || dir == "" {
			return nil, errclass.Invalid(`%q is not an include directory; the working directory is "."`, dir)
		}
		if info, err := os.Stat(abs); err == nil && !info.IsDir() {
			return nil, errclass.Invalid("the include directory %s is a file: name the directory that holds it", dir)
		}
		f.unit.IncludeDirs[i] = abs
		if IsToolkitDir(abs) {
			toolkitDirs = append(toolkitDirs, abs)
		} else {
			f.dirs = append(f.dirs, abs)
		}
	}
	return toolkitDirs, nil
}

func (f *headerCollector) openMemory() error {
	given := f.unit.Headers
	f.unit.Headers = map[string]string{}
	names := slices.Sorted(maps.Keys(given))
	for _, name := range names {
		if other, ok := f.memory[cleanName(name)]; ok && other != given[name] {
			return errclass.Invalid("two different headers are both named %s", cleanName(name))
		}
		f.memory[cleanName(name)] = given[name]
	}
	for _, name := range names {
		if _, err := f.add(file{path: cleanName(name)}, cleanName(name)); err != nil {
			return err
		}
	}
	return nil
}

// rewrite resolves the includes of one file, and makes them use the names in unit.Headers.
func (f *headerCollector) rewrite(from file, text string) (string, error) {
	includes, computed := Scan(text)
	if computed {
		f.computed = append(f.computed, from)
	}
	var out strings.Builder
	done := 0
	for _, include := range includes {
		name, err := f.resolve(from, include)
		if err != nil {
			return "", err
		}
		if name != include.Name {
			out.WriteString(text[done:include.start] + "<" + name + ">")
			done = include.end
		}
	}
	if done == 0 {
		return text, nil
	}
	return out.String() + text[done:], nil
}

func (f *headerCollector) drain() (err error) {
	for len(f.pending) > 0 && err == nil {
		next := f.pending[0]
		f.pending = f.pending[1:]
		name := f.names[next]
		f.unit.Headers[name], err = f.rewrite(next, f.unit.Headers[name])
		f.scanned = append(f.scanned, name)
	}
	return err
}

// resolve returns the name that an include must use.
func (f *headerCollector) resolve(from file, include Include) (string, error) {
	found, suggestion, ok := f.find(from, include)
	if !ok {
		f.external[include.Name] = true
		return include.Name, nil
	}
	return f.add(found, suggestion)
}

// find follows the preprocessor's order, and suggests a name for what it finds.
func (f *headerCollector) find(from file, include Include) (found file, suggestion string, ok bool) {
	name := cleanName(include.Name)
	if include.Quoted && !path.IsAbs(name) {
		beside := file{path.Join(path.Dir(from.path), name), from.onDisk}
		if f.exists(beside) {
			if !from.onDisk {
				return beside, beside.path, true
			}
			return beside, path.Join(path.Dir(f.names[from]), name), true
		}
	}
	candidates := []file{{path: name}}
	if filepath.IsAbs(name) {
		candidates = append(candidates, file{name, true})
	} else {
		for _, dir := range f.dirs {
			candidates = append(candidates, file{path.Join(filepath.ToSlash(dir), name), true})
		}
	}
	if i := slices.IndexFunc(candidates, f.exists); i >= 0 {
		return candidates[i], name, true
	}
	return file{}, "", false
}

func (f *headerCollector) exists(candidate file) bool {
	if candidate.onDisk {
		return isRegular(os.Stat(candidate.path))
	}
	_, ok := f.memory[candidate.path]
	return ok || f.fsys != nil && fs.ValidPath(candidate.path) && isRegular(fs.Stat(f.fsys, candidate.path))
}

// add reads a file once, however many ways lead to it, so that #pragma once holds.
func (f *headerCollector) add(found file, suggestion string) (string, error) {
	if found.onDisk {
		if dir, err := filepath.EvalSymlinks(path.Dir(found.path)); err == nil {
			found.path = path.Join(filepath.ToSlash(dir), path.Base(found.path))
		}
	}
	if name, ok := f.names[found]; ok {
		return name, nil
	}
	text, err := f.read(found)
	if err != nil {
		return "", errclass.Invalid("cannot read the header %.200s: %w", found.path, err)
	}
	if text, err = Normalize("the header "+found.path, text); err != nil {
		return "", err
	}
	if err := checkNesting("the header "+found.path, text); err != nil {
		return "", err
	}
	name := f.freeName(found, suggestion)
	f.names[found], f.unit.Headers[name] = name, text
	f.pending, f.bytes = append(f.pending, found), f.bytes+len(text)
	return name, nil
}

func (f *headerCollector) read(found file) (string, error) {
	if text, ok := f.memory[found.path]; ok && !found.onDisk {
		return text, f.checkRoom(int64(len(text)))
	}
	fsys, name := f.fsys, found.path
	if found.onDisk {
		fsys, name = os.DirFS(path.Dir(name)), path.Base(name)
	}
	info, err := fs.Stat(fsys, name)
	if err == nil {
		err = f.checkRoom(info.Size())
	}
	if err != nil {
		return "", err
	}
	data, err := fs.ReadFile(fsys, name)
	return string(data), err
}

func (f *headerCollector) checkRoom(bytes int64) error {
	switch {
	case len(f.names) >= maxHeaders:
		return fmt.Errorf("the source reaches more than %d headers", maxHeaders)
	case int64(f.bytes)+bytes > maxBytes:
		return fmt.Errorf("with its %d bytes the source and its headers have more than %d MiB", bytes, maxBytes>>20)
	}
	return nil
}

// freeName returns suggestion if including that name would lead to this very file. Otherwise it numbers the name, so that it
// hides no other header.
func (f *headerCollector) freeName(found file, suggestion string) string {
	if isPlainName(suggestion) {
		first, _, _ := f.find(file{}, Include{Name: suggestion})
		if _, taken := f.unit.Headers[suggestion]; !taken && (first == found || first.onDisk && sameFile(first.path, found.path)) {
			return suggestion
		}
	}
	base := path.Base(suggestion)
	if !isPlainName(base) {
		base = "header"
	}
	for {
		f.numbers[base]++
		name := fmt.Sprintf("_%d/%s", f.numbers[base], base)
		if _, taken := f.unit.Headers[name]; !taken && !f.exists(file{path: name}) {
			return name
		}
	}
}

// isPlainName says whether name may be that of one of a Unit's Headers.
func isPlainName(name string) bool {
	return fs.ValidPath(name) && name != "." && isFileName(name) && name == cleanName(name)
}

// IsToolkitDir says whether dir holds NVIDIA's own headers.
func IsToolkitDir(dir string) bool {
	return isRegular(os.Stat(filepath.Join(dir, "cuda_runtime_api.h"))) || isRegular(os.Stat(filepath.Join(dir, "nv", "target")))
}

// cleanName also takes the backslashes of source written on Windows.
func cleanName(name string) string { return path.Clean(strings.ReplaceAll(name, `\`, "/")) }

func isRegular(info fs.FileInfo, err error) bool { return err == nil && info.Mode().IsRegular() }

func sameFile(a, b string) bool {
	infoA, errA := os.Stat(a)
	infoB, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(infoA, infoB)
}
