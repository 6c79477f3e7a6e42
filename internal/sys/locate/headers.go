package locate

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// Headers lists the include directories for a CUDA major version, or for any if release is 0. It prefers the
// installation that holds the library file near, which may be empty. The list is empty where none is installed.
func Headers(near string, release int) []string {
	var own []string
	if resolved, err := filepath.EvalSymlinks(near); err == nil && near != "" {
		if own = includeDirsBeside(filepath.Dir(resolved)); Holding(own, runtimeHeader) != "" {
			return own
		}
	}
	for p := range places {
		for dir := range p.libraryDirs("cuda_runtime") {
			dirs := includeDirsBeside(dir)
			if version := HeaderVersion(dirs); version != 0 && (release == 0 || version/1000 == release) {
				return slices.Concat(dirs, own)
			}
		}
	}
	return own
}

const runtimeHeader = "cuda_runtime_api.h"

var runtimeVersion = regexp.MustCompile(`#define\s+CUDART_VERSION\s+(\d+)`)

// HeaderVersion returns the CUDA version of the runtime's headers in dirs, as 12040 for 12.4, or 0 if they are absent.
func HeaderVersion(dirs []string) int {
	text, err := os.ReadFile(Holding(dirs, runtimeHeader))
	if err != nil {
		return 0
	}
	match := runtimeVersion.FindSubmatch(text)
	if match == nil {
		return 0
	}
	version, _ := strconv.Atoi(string(match[1])) // The pattern admits only digits.
	return version
}

// HeaderAdvice says how to install one of NVIDIA's headers. It is empty for a header that is not theirs.
func HeaderAdvice(header string, release int) string {
	for _, p := range headerPackages {
		if slices.ContainsFunc(p.prefixes, func(prefix string) bool { return strings.HasPrefix(header, prefix) }) {
			return installAdvice(p.conda, p.pip12, p.pip13, release)
		}
	}
	return ""
}

var headerPackages = []struct {
	prefixes            []string
	conda, pip12, pip13 string
}{
	{[]string{"cub/", "thrust/", "cuda/", "nv/"}, "cuda-cccl", "nvidia-cuda-cccl-cu12", "nvidia-cuda-cccl"},
	{[]string{"crt/"}, "cuda-crt", "nvidia-cuda-nvcc-cu12", "nvidia-cuda-crt"},
	{[]string{"curand"}, "libcurand-dev", CuRAND.pip12, CuRAND.pip13},
	{
		[]string{
			"cuda_fp", "cuda_bf16", "cuda_pipeline", "cuda_awbarrier", "cuda_runtime_api", "cuda_device_runtime_api", "cooperative_groups",
			"cuComplex.h", "mma.h", "math_constants.h", "vector_types.h", "vector_functions.h", "builtin_types.h", "driver_types.h",
		},
		"cuda-cudart-dev", "nvidia-cuda-runtime-cu12", "nvidia-cuda-runtime",
	},
}

// includeDirsBeside lists the directories of NVIDIA's headers that go with a directory of libraries.
func includeDirsBeside(libDir string) []string {
	target, multiarch := platformDirs()
	prefix := filepath.Dir(libDir)
	if filepath.Base(libDir) == multiarch {
		prefix = filepath.Dir(prefix)
	}
	bases := []string{filepath.Join(prefix, "targets", target), prefix}
	if root := wheelRootOf(libDir); root != "" && filepath.Base(prefix) != "cu13" {
		bases = nil
		for _, wheel := range []string{"cuda_runtime", "cuda_cccl", "cuda_nvcc", "curand"} {
			bases = append(bases, filepath.Join(root, wheel))
		}
	}
	var dirs []string
	for _, base := range bases {
		for _, dir := range []string{filepath.Join(base, "include"), filepath.Join(base, "include", "cccl")} {
			// A conda prefix's own include directory is full of headers for the host.
			if slices.ContainsFunc(markerFiles, func(name string) bool { return exists(filepath.Join(dir, name)) }) {
				dirs = append(dirs, dir)
			}
		}
	}
	return dirs
}

var markerFiles = []string{runtimeHeader, "nv/target", "crt/mma.h", "curand_kernel.h"}

// Holding returns the path of name in the first of dirs that has it.
func Holding(dirs []string, name string) string {
	for _, dir := range dirs {
		if path := filepath.Join(dir, name); exists(path) {
			return path
		}
	}
	return ""
}
