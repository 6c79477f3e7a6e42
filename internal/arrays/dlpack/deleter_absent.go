//go:build !cgo

package dlpack

import (
	"unsafe"

	"github.com/gocudacore/cuda/internal/errclass"
)

var errNoCgo = errclass.Unsupported("a DLPack deleter is a C function, and this program was built without cgo")

// New needs cgo.
func New(Array, bool, func()) (unsafe.Pointer, error) { return nil, errNoCgo }

// Delete needs cgo, unless the tensor has no deleter.
func Delete(p unsafe.Pointer, isLegacy bool) error {
	if deleterOf(p, isLegacy) != 0 {
		return errNoCgo
	}
	return nil
}
