//go:build linux && cgo

package cstdout

// #include <stdio.h>
// #include <stdlib.h>
// #include "divert.h"
// static void flush_stdout(void) { fflush(stdout); }
import "C"

import (
	"bytes"
	"unsafe"
)

// Divert starts keeping what the library that holds the address writes, and reports whether it could.
// It must not run at the same time as another Divert or a Restore.
func Divert(address unsafe.Pointer) bool { return C.gocuda_stdout_divert(address) != 0 }

// Restore undoes Divert. What was kept can still be taken.
func Restore() { C.gocuda_stdout_restore() }

// Take returns what was kept since the last Take.
func Take() []byte {
	var n C.size_t
	text := C.gocuda_stdout_take(&n)
	if text == nil {
		return nil
	}
	defer C.free(unsafe.Pointer(text))
	return bytes.Clone(unsafe.Slice((*byte)(unsafe.Pointer(text)), n))
}

// Flush writes out what stdout holds. Go does not do that when it exits.
func Flush() { C.flush_stdout() }
