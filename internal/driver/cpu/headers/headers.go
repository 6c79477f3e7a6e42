// Package headers holds the C++ headers with which the CPU device compiles CUDA source: what NVRTC has
// built in, and stand-ins for the headers that kernels include.
package headers

import (
	"embed"
	"strings"
)

// FS has the headers under "include". The prelude includes gocuda_builtins.h last.
//
//go:embed include
var FS embed.FS

const standardNames = `assert.h float.h inttypes.h limits.h math.h stdbool.h stddef.h stdint.h stdio.h stdlib.h
	string.h time.h sys/types.h cassert cfloat cinttypes climits cmath cstddef cstdint cstdio cstdlib cstring ctime
	algorithm array initializer_list limits new type_traits utility`

// Standard returns the stand-ins for C's and C++'s own headers, by include name. NVRTC has no such headers
// and can compile these, so that a source that includes one means the same on both devices.
func Standard() map[string]string {
	texts := map[string]string{}
	for name := range strings.FieldsSeq(standardNames) {
		text, _ := FS.ReadFile("include/" + name) // They are embedded, and a test compiles each.
		texts[name] = string(text)
	}
	return texts
}
