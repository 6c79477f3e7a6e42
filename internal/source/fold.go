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

	"github.com/gocudacore/cuda/internal/driver"
)

const maxHeaderBytes = 64 << 20

// A folder gathers the headers that a Unit can reach into its Headers.
type folder struct {
	unit *Unit
	// memory holds the headers given as text, by cleaned name.
	memory map[string]string
	fsys   fs.FS
	dirs   []string

	names    map[file]string // the name in unit.Headers of each file found
	pending  []file          // found, and not yet scanned
	computed []file          // those in which a macro names a header
	external map[string]bool
}

// A file is in memory or in fsys, which share one tree, or else on disk, where its path is absolute.
type file struct {
	path   string
	onDisk bool
}

func fold(u *Unit, fsys fs.FS, more []string) error {
	f := folder{unit: u, fsys: fsys, memory: map[string]string{}, names: map[file]string{}, external: map[string]bool{}}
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
func (f *folder) openDirs() (toolkitDirs []string, err error) {
	for i, dir := range f.unit.IncludeDirs {
		abs, err := filepath.Abs(dir)
		if err != nil || dir == "" {
			return nil, driver.Errorf(driver.ErrInvalid, `%q is not an include directory; the working directory is "."`, dir)
		}
		if info, err := os.Stat(abs); err == nil && !info.IsDir() {
			return nil, driver.Errorf(driver.ErrInvalid, "the include directory %s is a file: name the directory that holds it", dir)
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

func (f *folder) openMemory() error {
	given := f.unit.Headers
	f.unit.Headers = map[string]string{}
	names := slices.Sorted(maps.Keys(given))
	for _, name := range names {
		if other, ok := f.memory[cleanName(name)]; ok && other != given[name] {
			return driver.Errorf(driver.ErrInvalid, "two different headers are both named %s", cleanName(name))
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
func (f *folder) rewrite(from file, text string) (string, error) {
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

func (f *folder) drain() (err error) {
	for len(f.pending) > 0 && err == nil {
		next := f.pending[0]
		f.pending = f.pending[1:]
		name := f.names[next]
		f.unit.Headers[name], err = f.rewrite(next, f.unit.Headers[name])
	}
	return err
}

// followMacros adds, under the name that a macro would spell, every file that some macro mentions.
func (f *folder) followMacros(main file, more []string) error {
	for known := -1; known != len(f.names) && len(f.computed)+len(more) > 0; {
		known = len(f.names)
		words := slices.Concat(more, fileWords(f.unit.Text))
		for _, value := range slices.Concat(sortedPairs(f.unit.Defines), f.unit.Flags) {
			words = append(words, fileWords("#define "+value)...)
		}
		for _, text := range sortedPairs(f.unit.Headers) {
			words = append(words, fileWords(text)...)
		}
		slices.Sort(words)
		words = slices.Compact(words)
		f.unit.MacroWords = words
		for _, from := range append(slices.Clone(f.computed), main) {
			for _, word := range words {
				if err := f.alias(from, word); err != nil && slices.Contains(more, word) {
					return err // Any other word is a guess, and may name something that is no header.
				}
			}
		}
		if err := f.drain(); err != nil {
			return err
		}
	}
	return nil
}

func (f *folder) alias(from file, word string) error {
	if _, taken := f.unit.Headers[word]; taken || !fs.ValidPath(word) {
		return nil
	}
	found, suggestion, ok := f.find(from, Include{Name: word, Quoted: true})
	if !ok {
		return nil
	}
	name, err := f.add(found, suggestion)
	if err == nil && name != word {
		f.unit.Headers[word] = "#include <" + name + ">\n"
	}
	return err
}

// resolve returns the name that an include must use.
func (f *folder) resolve(from file, include Include) (string, error) {
	found, suggestion, ok := f.find(from, include)
	if !ok {
		f.external[include.Name] = true
		return include.Name, nil
	}
	return f.add(found, suggestion)
}

// find follows the preprocessor's order, and suggests a name for what it finds.
func (f *folder) find(from file, include Include) (found file, suggestion string, ok bool) {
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

func (f *folder) exists(candidate file) bool {
	if candidate.onDisk {
		return isRegular(os.Stat(candidate.path))
	}
	_, ok := f.memory[candidate.path]
	return ok || f.fsys != nil && fs.ValidPath(candidate.path) && isRegular(fs.Stat(f.fsys, candidate.path))
}

// add reads a file once, however many ways lead to it, so that #pragma once holds.
func (f *folder) add(found file, suggestion string) (string, error) {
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
		return "", driver.Errorf(driver.ErrInvalid, "cannot read the header %s: %w", found.path, err)
	}
	if text, err = Normalize("the header "+found.path, text); err != nil {
		return "", err
	}
	name := f.freeName(found, suggestion)
	f.names[found], f.unit.Headers[name] = name, text
	f.pending = append(f.pending, found)
	return name, nil
}

func (f *folder) read(found file) (string, error) {
	if text, ok := f.memory[found.path]; ok && !found.onDisk {
		return text, nil
	}
	fsys, name := f.fsys, found.path
	if found.onDisk {
		fsys, name = os.DirFS(path.Dir(name)), path.Base(name)
	}
	if info, err := fs.Stat(fsys, name); err == nil && info.Size() > maxHeaderBytes {
		return "", fmt.Errorf("it has %d bytes, and the limit is %d", info.Size(), maxHeaderBytes)
	}
	data, err := fs.ReadFile(fsys, name)
	return string(data), err
}

// freeName keeps a suggestion only where including that name would lead to this very file, and otherwise
// numbers it, so that it hides no other header.
func (f *folder) freeName(found file, suggestion string) string {
	if fs.ValidPath(suggestion) {
		first, _, _ := f.find(file{}, Include{Name: suggestion})
		if _, taken := f.unit.Headers[suggestion]; !taken && (first == found || first.onDisk && sameFile(first.path, found.path)) {
			return suggestion
		}
	}
	for n := 1; ; n++ {
		name := fmt.Sprintf("_%d/%s", n, path.Base(suggestion))
		if _, taken := f.unit.Headers[name]; !taken && !f.exists(file{path: name}) {
			return name
		}
	}
}

func headersIn(fsys fs.FS) []string {
	var names []string
	_ = fs.WalkDir(fsys, ".", func(name string, _ fs.DirEntry, _ error) error { // What cannot be listed is not there.
		if slices.Contains([]string{".h", ".hpp", ".cuh", ".inc", ".inl"}, path.Ext(name)) {
			names = append(names, name)
		}
		return nil
	})
	return names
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
