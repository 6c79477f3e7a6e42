//go:build !linux || !cgo || !(amd64 || arm64)

package nvlib

import "unsafe"

// invoke is never reached, as none of NVIDIA's libraries opens here.
func invoke(unsafe.Pointer, *[maxArguments]int64) int { return -1 }
