package cuda

import (
	"fmt"
	"strings"

	"github.com/gocudacore/cuda/internal/driver"
	"github.com/gocudacore/cuda/internal/driver/tensormap"
	"github.com/gocudacore/cuda/internal/object/ctype"
)

// A TensorMap describes a Buffer to the tensor memory accelerator (TMA) of compute capability 9.0, which copies
// boxes of it to and from shared memory. Pass it for a parameter declared const __grid_constant__ CUtensorMap.
// The launch then counts as a use of the Buffer. Like a view, it needs no Close and ends with the Buffer.
type TensorMap struct {
	buffer  *Buffer
	writes  bool
	encoded [driver.TensorMapBytes]byte
}

// TensorMapOptions say what one copy moves. Axes are in the Buffer's order, though a kernel gives coordinates the
// other way round, last axis first.
type TensorMapOptions struct {
	// Box is the extent of a copy along each axis, from 1 to 256. Its rows must be a multiple of 16 bytes.
	Box []int
	// Steps is the distance between the indices that a copy takes along each axis, from 1 to 8. Without Interleave
	// the last must be 1. nil takes every index.
	Steps []int
	// Swizzle is 32, 64 or 128 to permute the 16-byte pieces of rows that long in shared memory, against bank conflicts.
	Swizzle int
	// Interleave is 16 or 32 for channels that are stored in groups of so many bytes.
	Interleave int
	// L2Promotion is 64, 128 or 256 to fetch so many bytes at a time into the L2 cache.
	L2Promotion int
	// FillNaN reads NaN outside the array, in place of zero. TF32 rounds float32 elements to TensorFloat-32, and
	// FlushToZero takes subnormal ones for zero.
	FillNaN, TF32, FlushToZero bool
	// ReadOnly promises that kernels only load through the map. Otherwise race detection takes each use for a write.
	ReadOnly bool
}

// TensorMap describes b, which has 1 to 5 axes. The last must be dense, and the address and other strides must be
// multiples of 16 bytes.
func (b *Buffer) TensorMap(opts *TensorMapOptions) (*TensorMap, error) {
	if err := b.checkAddress(); err != nil {
		return nil, failed("TensorMap", err)
	}
	if opts == nil {
		opts = new(TensorMapOptions)
	}
	d, m := b.life.dev, &TensorMap{buffer: b, writes: !opts.ReadOnly && !b.memory.readOnly}
	err := d.call("TensorMap", func() error {
		tensor, err := tensormap.Describe(b.ptr, b.dtype.t, b.layout, tensormap.Options(*opts), d.properties.SharedPerMultiprocessor)
		if err != nil {
			return err
		}
		mapper, ok := d.ctx.(driver.TensorMapper)
		if !ok {
			return unsupported("the CPU device has no tensor memory accelerator")
		}
		m.encoded, err = mapper.EncodeTensorMap(tensor)
		return err
	})
	if err != nil {
		return nil, err
	}
	return m, nil
}

// Bytes returns the CUtensorMap, to be put in device memory at a multiple of 64 bytes. As with [Buffer.Ptr], use
// through it is not tracked.
func (m *TensorMap) Bytes() []byte {
	if m == nil || m.buffer.check() != nil {
		return nil
	}
	return append([]byte{}, m.encoded[:]...)
}

func (m *TensorMap) packArgument(w *work, p *parameter, dst []byte) error {
	if m == nil || m.buffer == nil {
		return errZero("TensorMap")
	}
	// Sources that do not include cuda.h declare a struct of their own.
	t := p.Type
	lookalike := t.Kind == ctype.Opaque || t.Kind == ctype.Struct && (t.Align >= 64 || strings.Contains(t.Name, "TensorMap"))
	if len(dst) != len(m.encoded) || !lookalike {
		return invalid("got a TensorMap, which is for a parameter declared const __grid_constant__ CUtensorMap")
	}
	copy(dst, m.encoded[:])
	if err := w.use(m.buffer, m.writes); err != nil {
		return fmt.Errorf("the TensorMap's memory: %w", err)
	}
	return w.q.dev.checkReach(m.buffer)
}
