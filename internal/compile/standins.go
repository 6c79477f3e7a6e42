package compile

import (
	"embed"
	"io/fs"
	"maps"
	"path"
	"slices"
	"sync"

	"github.com/gocudacore/cuda/internal/diskcache"
)

//go:embed include
var standInFiles embed.FS

// standIns are headers that published kernels include and NVRTC lacks, by name.
var standIns = sync.OnceValue(func() map[string]string {
	headers := map[string]string{}
	files, _ := fs.Glob(standInFiles, "include/*") // Embedded files cannot fail to be read.
	for _, file := range files {
		text, _ := standInFiles.ReadFile(file)
		headers[path.Base(file)] = string(text)
	}
	for target, names := range map[string][]string{
		"stdint.h": {"cstdint", "inttypes.h", "cinttypes"},
		"stddef.h": {"cstddef", "sys/types.h"},
		"stdlib.h": {"cstdlib", "stdio.h", "cstdio", "string.h", "cstring"},
		"math.h":   {"cmath"},
		"float.h":  {"cfloat"},
		"limits.h": {"climits"},
	} {
		for _, name := range names {
			headers[name] = "#include <" + target + ">\n"
		}
	}
	for _, builtIn := range []string{"assert.h", "cassert", "stdbool.h", "time.h", "ctime", "new", "initializer_list", "device_launch_parameters.h", "device_functions.h"} {
		headers[builtIn] = "\n"
	}
	for _, name := range []string{"type_traits", "limits", "utility", "array", "tuple", "complex"} {
		headers[name] = "#pragma once\n#include <cuda/std/" + name + ">\nnamespace std { using namespace ::cuda::std; }\n"
	}
	return headers
})

// standInDigest keeps a cached result from outliving a change to the stand-ins.
var standInDigest = sync.OnceValue(func() string {
	var lists [][]string
	for _, name := range slices.Sorted(maps.Keys(standIns())) {
		lists = append(lists, []string{name, standIns()[name]})
	}
	key := diskcache.NewKey(lists...)
	return string(key[:])
})
