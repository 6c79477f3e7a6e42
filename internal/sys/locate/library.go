package locate

import (
	"debug/elf"
	"errors"
	"fmt"
	"iter"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/gocudacore/cuda/internal/errclass"
	"github.com/gocudacore/cuda/internal/sys/dynlib"
)

// ErrNotFound marks a library that is absent, as opposed to broken or too new. Such an error is also ErrNotSupported.
var ErrNotFound = errors.New("not found")

// A Library is an open Component.
type Library struct {
	*dynlib.Library
	// File is the name under which it was found.
	File string
	// Major is the library's own major version, as in its soname.
	Major int
	// Release is the major version of CUDA that ships it, or 0 where the soname does not tell.
	Release int
}

// Open loads the first installation of c that the driver, if there is one, can run.
// Failures are ErrNotSupported, and say where it looked and what to install.
func Open(c *Component) (*Library, error) { return OpenFor(c, DriverVersion()) }

// OpenFor is Open for a driver of the given version (12040 for 12.4), or for none if that is 0.
func OpenFor(c *Component, driverVersion int) (*Library, error) {
	if !dynlib.Supported {
		return nil, errclass.Unsupported("%s %w: it needs a build for Linux with CGO_ENABLED=1", c.Name, ErrNotFound)
	}
	s := search{Component: c, driverVersion: driverVersion}
	for file, name := range s.candidates {
		lib, err := load(file)
		if err == nil {
			major, _ := strconv.Atoi(strings.TrimPrefix(filepath.Ext(name.file), ".")) // 0 for an override of unknown name.
			return &Library{Library: lib, File: file, Major: major, Release: name.release}, nil
		}
		s.refused = append(s.refused, fmt.Sprintf("%s does not load: %v", file, err))
	}
	return nil, s.failure()
}

// Find names the file that OpenFor would try first, without loading it.
func Find(c *Component, driverVersion int) (file string, release int, err error) {
	s := search{Component: c, driverVersion: driverVersion}
	for file, name := range s.candidates {
		return file, name.release, nil
	}
	return "", 0, s.failure()
}

// A search remembers what it passed over, for the error.
type search struct {
	*Component
	driverVersion  int
	tried, refused []string
}

func (s *search) candidates(yield func(string, soname) bool) {
	for file, name := range s.files() {
		if s.driverVersion != 0 && name.release > s.driverVersion/1000 {
			s.refused = append(s.refused, fmt.Sprintf("%s is from CUDA %d, but the driver supports only CUDA %s; "+
				"update the driver or use an older library", file, name.release, FormatVersion(s.driverVersion)))
		} else if !yield(file, name) {
			return
		}
	}
}

func (s *search) files() iter.Seq2[string, soname] {
	return func(yield func(string, soname) bool) {
		if file := os.Getenv(s.override); file != "" {
			if filepath.IsAbs(file) {
				yield(file, s.sonameOf(file))
			} else {
				s.refused = append(s.refused, fmt.Sprintf("%q is not an absolute path", file))
			}
			return
		}
		var seen []os.FileInfo
		for p := range places {
			s.tried = append(s.tried, p.path)
			for dir := range p.libraryDirs(s.wheel) {
				for _, name := range s.sonames {
					file := filepath.Join(dir, name.file)
					if isNewFile(file, &seen) && !yield(file, name) {
						return
					}
				}
			}
		}
	}
}

func (s *search) sonameOf(file string) soname {
	resolved, _ := filepath.EvalSymlinks(file) // Loading reports a bad path.
	for _, name := range s.sonames {
		if strings.HasPrefix(filepath.Base(resolved), name.file) {
			return name
		}
	}
	return soname{}
}

func (s *search) failure() error {
	refused := strings.Join(s.refused, "; ")
	if os.Getenv(s.override) != "" {
		return errclass.Unsupported("%s names no usable %s: %s; correct or unset it", s.override, s.Name, refused)
	}
	var names []string
	for _, name := range s.sonames {
		names = append(names, name.file)
	}
	advice := fmt.Sprintf("looked for %s under %s%s; %s", strings.Join(names, " and "), strings.Join(s.tried, ", "),
		ignoredPrefixes(), installAdvice(s.conda, s.pip12, s.pip13, s.driverVersion/1000))
	if refused != "" {
		return errclass.Unsupported("no usable %s: %s; %s", s.Name, refused, advice)
	}
	return errclass.Unsupported("%s %w: %s", s.Name, ErrNotFound, advice)
}

func ignoredPrefixes() string {
	var note string
	for _, prefix := range listFromEnv("GOCUDA_PATH") {
		if prefix != "" && !filepath.IsAbs(prefix) {
			note += fmt.Sprintf(" (ignored %q in GOCUDA_PATH, as it is not absolute)", prefix)
		}
	}
	return note
}

var loaded sync.Map // file name to *dynlib.Library

// load opens file after its dependencies, which the loader would miss in most conda and pip installations.
func load(file string) (*dynlib.Library, error) {
	if lib, ok := loaded.Load(file); ok {
		return lib.(*dynlib.Library), nil
	}
	for _, dependency := range dependencies(file) {
		_, _ = load(dependency) // If it matters, the library itself fails and names it.
	}
	lib, err := dynlib.Open(file)
	if err == nil {
		loaded.Store(file, lib)
	}
	return lib, err
}

// dependencies lists NVIDIA's libraries that file needs, or opens later by bare name.
func dependencies(file string) []string {
	resolved, err := filepath.EvalSymlinks(file)
	if err != nil {
		return nil
	}
	dir, base := filepath.Split(resolved)
	if strings.HasPrefix(base, "libnvrtc.") {
		return entriesNamed(dir, "libnvrtc-builtins.so.")
	}
	names := neededBy(resolved)
	for i, name := range CuFFT.sonames {
		if strings.HasPrefix(base, name.file) { // cuFFT builds some kernels at run time.
			names = append(names, NVRTC.sonames[i].file, NVJitLink.sonames[i].file)
		}
	}
	var files []string
	for _, name := range names {
		if !isNVIDIALibrary(name) || strings.HasPrefix(base, name) {
			continue
		}
		if found := findNear(dir, name); found != "" {
			files = append(files, found)
		}
	}
	return files
}

// findNear prefers the installation that dir belongs to.
func findNear(dir, name string) string {
	stem, _, _ := strings.Cut(strings.TrimPrefix(name, "lib"), ".")
	wheel := strings.NewReplacer("cublaslt", "cublas", "nvrtc", NVRTC.wheel).Replace(strings.ToLower(stem))
	if file := filepath.Join(dir, name); exists(file) {
		return file
	}
	if root := wheelRootOf(dir); root != "" && exists(filepath.Join(root, wheel, "lib", name)) {
		return filepath.Join(root, wheel, "lib", name)
	}
	file, _, _ := Find(&Component{sonames: []soname{{file: name}}, wheel: wheel}, 0) // Empty when absent.
	return file
}

// wheelRootOf returns site-packages/nvidia if dir is a wheel's lib or include directory.
func wheelRootOf(dir string) string {
	if root := filepath.Join(dir, "..", ".."); filepath.Base(root) == "nvidia" {
		return root
	}
	return ""
}

func neededBy(file string) []string {
	f, err := elf.Open(file)
	if err != nil {
		return nil
	}
	defer f.Close()
	names, _ := f.ImportedLibraries() // The loader judges a damaged file.
	return names
}

// isNewFile says whether path exists and is none of seen, as one library has many names in most layouts.
func isNewFile(path string, seen *[]os.FileInfo) bool {
	info, err := os.Stat(path)
	if err != nil || slices.ContainsFunc(*seen, func(other os.FileInfo) bool { return os.SameFile(info, other) }) {
		return false
	}
	*seen = append(*seen, info)
	return true
}

// FormatVersion writes 12040 as "12.4".
func FormatVersion(version int) string { return fmt.Sprintf("%d.%d", version/1000, version%1000/10) }
