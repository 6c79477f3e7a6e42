package locate

import (
	"bytes"
	"iter"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
)

// A place is where a search looks: an installation's prefix, or one directory of libraries.
type place struct {
	path   string
	prefix bool
}

// places yields lazily, as most searches end at the first or second.
func places(yield func(place) bool) {
	seen := map[place]bool{}
	visit := func(prefix bool, paths ...string) bool {
		for _, path := range paths {
			p := place{filepath.Clean(path), prefix}
			if filepath.IsAbs(path) && !seen[p] {
				seen[p] = true
				if !yield(p) {
					return false
				}
			}
		}
		return true
	}
	_ = visit(true, listFromEnv("GOCUDA_PATH")...) &&
		visit(false, listFromEnv("LD_LIBRARY_PATH")...) &&
		visit(true, os.Getenv("VIRTUAL_ENV"), os.Getenv("CONDA_PREFIX"), os.Getenv("CUDA_HOME"), os.Getenv("CUDA_PATH")) &&
		visit(true, "/usr/local/cuda", "/opt/cuda") &&
		visit(true, entriesNamed("/usr/local", "cuda-")...) &&
		visit(false, loaderCacheDirs()...) &&
		visit(true, prefixesOnPath()...) &&
		visit(true, filepath.Join(os.Getenv("HOME"), ".local"), "/opt/conda", "/usr/local", "/usr")
}

// libraryDirs yields the directories of p that can hold a library whose own wheel directory is named wheel.
func (p place) libraryDirs(wheel string) iter.Seq[string] {
	return func(yield func(string) bool) {
		if !p.prefix {
			yield(p.path)
			return
		}
		target, multiarch := platformDirs()
		for _, dir := range []string{"lib64", "lib", "targets/" + target + "/lib", "lib/" + multiarch, "."} {
			if !yield(filepath.Join(p.path, dir)) {
				return
			}
		}
		for _, root := range p.wheelRoots() {
			if !yield(filepath.Join(root, "cu13", "lib")) || !yield(filepath.Join(root, wheel, "lib")) {
				return
			}
		}
	}
}

// wheelRoots lists the directories named nvidia that pip has made under p.
func (p place) wheelRoots() []string {
	roots := []string{filepath.Join(p.path, "nvidia")}
	for _, lib := range []string{"lib", "lib64"} {
		for _, python := range entriesNamed(filepath.Join(p.path, lib), "python3") {
			roots = append(roots, filepath.Join(python, "site-packages", "nvidia"), filepath.Join(python, "dist-packages", "nvidia"))
		}
	}
	return slices.DeleteFunc(roots, func(root string) bool { return !exists(root) })
}

func platformDirs() (target, multiarch string) {
	if runtime.GOARCH == "arm64" {
		return "sbsa-linux", "aarch64-linux-gnu"
	}
	return "x86_64-linux", "x86_64-linux-gnu"
}

// loaderCacheDirs lists where ldconfig saw NVIDIA's libraries. Every format of its cache ends in a table of paths.
func loaderCacheDirs() []string {
	cache, err := os.ReadFile("/etc/ld.so.cache")
	if err != nil {
		return nil
	}
	var dirs []string
	for entry := range bytes.SplitSeq(cache, []byte{0}) {
		if len(entry) > 0 && entry[0] == '/' {
			if dir, name := filepath.Split(string(entry)); isNVIDIALibrary(name) {
				dirs = append(dirs, dir)
			}
		}
	}
	return dirs
}

// prefixesOnPath lists the installations whose nvcc or Python the shell would run.
func prefixesOnPath() []string {
	var prefixes []string
	for _, dir := range listFromEnv("PATH") {
		dir = filepath.Clean(dir)
		if dir != "/bin" && filepath.IsAbs(dir) && (exists(filepath.Join(dir, "nvcc")) || exists(filepath.Join(dir, "python3"))) {
			prefixes = append(prefixes, filepath.Dir(dir))
		}
	}
	return prefixes
}

// entriesNamed lists the paths in dir whose names start with prefix, in descending order.
func entriesNamed(dir, prefix string) []string {
	entries, _ := os.ReadDir(dir) // An unreadable directory holds nothing for us.
	var paths []string
	for _, entry := range slices.Backward(entries) {
		if strings.HasPrefix(entry.Name(), prefix) {
			paths = append(paths, filepath.Join(dir, entry.Name()))
		}
	}
	return paths
}

func isNVIDIALibrary(name string) bool {
	for _, prefix := range []string{"libnvrtc", "libnvJitLink", "libcublas", "libcusolver", "libcusparse", "libcufft", "libcurand", "libnccl", "libnvtx", "libnvToolsExt"} {
		if strings.HasPrefix(name, prefix) {
			return true
		}
	}
	return false
}

func listFromEnv(name string) []string { return filepath.SplitList(os.Getenv(name)) }

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
