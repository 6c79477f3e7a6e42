package unexposed

import (
	"context"
	"math/bits"
	"unsafe"

	"go.uber.org/multierr"

	"github.com/gocudacore/cuda"
	"github.com/gocudacore/cuda/internal/core"
	"github.com/gocudacore/cuda/internal/driver"
)

func device(d *cuda.Device) *core.Device { return (*core.DeviceHandle)(unsafe.Pointer(d)).State }

// Gate is for a C library's calls that load code or free memory, and so wait for all of the GPU's work.
func Gate(d *cuda.Device) driver.Gated { return device(d).Gate() }

// Binder returns a function that calls f with d's context current. It does not keep d, and is for a release of Gate.
func Binder(d *cuda.Device) func(f func() error) error {
	ctx := device(d).Ctx
	return func(f func() error) error {
		if err := ctx.Bind(f); err != nil && ctx.Err() == nil {
			return err
		}
		return nil
	}
}

// LayoutClass mixes into hash what a library chooses its kernels by: the type, and roughly the size and alignment of each axis.
func LayoutClass(hash uint64, b *cuda.Buffer) uint64 {
	array := inner(b)
	if array == nil || array.DType == nil {
		return hash
	}
	hash = Mix(hash, uint64(uintptr(unsafe.Pointer(array.DType))))
	hash = Mix(hash, uint64(bits.TrailingZeros(uint(array.Ptr)|16)))
	for axis, n := range array.Layout.Shape {
		class := bits.Len(uint(n))<<8 | bits.TrailingZeros(uint(n)|16)<<1
		if array.Layout.Strides[axis] == array.DType.Size() {
			class++
		}
		hash = Mix(hash, uint64(class))
	}
	return hash
}

// Mix adds a word to a hash.
func Mix(hash, word uint64) uint64 { return bits.RotateLeft64((hash^word)*0x9E3779B97F4A7C15, 29) }

// SyncDefaultStream waits for what a C library has left on that stream. The caller keeps d open.
func SyncDefaultStream(d *cuda.Device) error {
	s, err := device(d).Ctx.BorrowStream(driver.DefaultStream)
	if err != nil {
		return err
	}
	return multierr.Append(s.Sync(context.Background()), s.Destroy())
}
