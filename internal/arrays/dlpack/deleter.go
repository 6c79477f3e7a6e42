//go:build cgo

package dlpack

// #include <stdint.h>
// #include <stdlib.h>
// void gocuda_dlpack_call(uintptr_t deleter, void *tensor);
// uintptr_t gocuda_dlpack_deleter(void);
import "C"

import (
	"sync"
	"unsafe"

	"github.com/gocudacore/cuda/internal/errclass"
)

// exported maps each tensor that New made to its release function.
var exported sync.Map

// New returns a tensor in C memory, whose deleter may be called from any thread and calls release. a has passed Check.
func New(a Array, isLegacy bool, release func()) (unsafe.Pointer, error) {
	const header = unsafe.Sizeof(versioned{})
	p := C.calloc(1, C.size_t(header)+16*C.size_t(len(a.Layout.Shape)+1))
	if p == nil {
		return nil, errclass.Errorf(errclass.ErrOutOfMemory, "out of memory for a DLPack tensor")
	}
	deleter := uintptr(C.gocuda_dlpack_deleter())
	if isLegacy {
		t := (*legacy)(p)
		t.deleter = deleter
		t.tensor.fill(a, uintptr(p)+header)
	} else {
		t := (*versioned)(p)
		if t.major, t.deleter = majorVersion, deleter; a.ReadOnly {
			t.flags = readOnlyFlag
		}
		t.tensor.fill(a, uintptr(p)+header)
	}
	exported.Store(p, release)
	return p, nil
}

//export gocudaDLPackDelete
func gocudaDLPackDelete(p unsafe.Pointer) {
	if release, ok := exported.LoadAndDelete(p); ok {
		C.free(p)
		release.(func())()
	}
}

// Delete calls a tensor's deleter, if it has one.
func Delete(p unsafe.Pointer, isLegacy bool) error {
	if deleter := deleterOf(p, isLegacy); deleter != 0 {
		C.gocuda_dlpack_call(C.uintptr_t(deleter), p)
	}
	return nil
}
