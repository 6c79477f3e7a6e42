package cuda

import (
	"fmt"
	"runtime"
	"slices"
	"sync/atomic"

	"github.com/gocudacore/cuda/internal/driver"
	"github.com/gocudacore/cuda/internal/strides"
)

// A Buffer is a typed, shaped, strided array that kernels can use.
//
// One that was allocated, uploaded or received owns its memory. The rest are views: they share their owner's
// memory, keep it reachable, and end when it is closed.
type Buffer struct {
	// life is what a use holds: the allocation's own, or a global variable's Program.
	life   *resource
	memory *allocation
	// root is the object whose collection closes life.
	root   any
	owns   bool
	tether atomic.Pointer[tether]

	ptr        driver.Ptr
	dtype      DType
	layout     strides.Layout
	count      int
	contiguous bool
}

// Ptr is a raw device address. A plain integer is never taken for one.
type Ptr uintptr

func (b *Buffer) place(ptr driver.Ptr, t DType, layout strides.Layout) {
	b.ptr, b.dtype, b.layout = ptr, t, layout
	b.count, b.contiguous = layout.Len(), layout.Contiguous()
	if b.count == 0 {
		b.ptr = 0
	}
}

// DType returns the type of the elements.
func (b *Buffer) DType() DType {
	if b == nil {
		return DType{}
	}
	return b.dtype
}

// Shape returns the extent of each axis, in a new slice.
func (b *Buffer) Shape() []int {
	if b == nil {
		return nil
	}
	return append([]int{}, b.layout.Shape...)
}

// Strides returns the bytes from one element to the next along each axis, in a new slice.
func (b *Buffer) Strides() []int {
	if b == nil {
		return nil
	}
	return append([]int{}, b.layout.Strides...)
}

// Len returns the number of elements.
func (b *Buffer) Len() int {
	if b == nil {
		return 0
	}
	return b.count
}

// Contiguous reports whether the elements lie in row-major order with no gaps, as a pointer parameter needs.
func (b *Buffer) Contiguous() bool { return b != nil && b.contiguous }

// Kind says where the memory lives.
func (b *Buffer) Kind() MemoryKind {
	if b == nil || b.memory == nil {
		return DeviceMemory
	}
	return b.memory.kind
}

// Device returns the Device that the buffer was made from.
func (b *Buffer) Device() *Device {
	if b == nil || b.life == nil {
		return nil
	}
	return b.life.dev
}

// Ptr returns the address of the first element, or 0 if the buffer is empty or closed. Use through it is not
// tracked: as with [os.File.Fd], keep b reachable and open until that work is done.
func (b *Buffer) Ptr() Ptr {
	if b.check() != nil || b.memory.placeholder != nil {
		return 0
	}
	return Ptr(b.ptr)
}

func (b *Buffer) String() string {
	if b == nil || b.life == nil {
		return "no buffer"
	}
	text := fmt.Sprintf("%v%v in %v", b.dtype, b.layout.Shape, b.memory.kind)
	if b.life.uses.Closed() {
		text += " (closed)"
	}
	return text
}

// View returns the same bytes as another type. If the sizes differ the last axis, which must be dense, is rescaled.
func (b *Buffer) View(t DType) (*Buffer, error) {
	return b.view("View", t, func(l strides.Layout) (strides.Layout, int, error) {
		if err := t.check(); err != nil {
			return l, 0, err
		}
		l, err := l.View(t.Size())
		return l, 0, err
	})
}

// Slice returns the view from lo up to hi along the first axis.
func (b *Buffer) Slice(lo, hi int) (*Buffer, error) {
	return b.view("Slice", b.DType(), func(l strides.Layout) (strides.Layout, int, error) { return l.Slice(0, lo, hi, 1) })
}

// SliceAxis returns the view of every step-th index from lo up to hi along an axis. A negative step walks the
// same range backwards, from hi-1, and a negative axis counts from the last.
func (b *Buffer) SliceAxis(axis, lo, hi, step int) (*Buffer, error) {
	return b.view("SliceAxis", b.DType(), func(l strides.Layout) (strides.Layout, int, error) { return l.Slice(axis, lo, hi, step) })
}

// Reshape returns a view with the same elements in row-major order. One extent may be -1, for whatever is left.
// It never copies, so it refuses a shape that the strides cannot express.
func (b *Buffer) Reshape(shape ...int) (*Buffer, error) {
	return b.view("Reshape", b.DType(), func(l strides.Layout) (strides.Layout, int, error) {
		l, err := l.Reshape(slices.Clone(shape))
		return l, 0, err
	})
}

// Transpose returns a view whose axis i is b's axes[i]. With no axes it reverses them.
func (b *Buffer) Transpose(axes ...int) (*Buffer, error) {
	return b.view("Transpose", b.DType(), func(l strides.Layout) (strides.Layout, int, error) {
		l, err := l.Transpose(axes)
		return l, 0, err
	})
}

// Broadcast returns a view that repeats b's elements to fill shape, by NumPy's rules. It is for reading.
func (b *Buffer) Broadcast(shape ...int) (*Buffer, error) {
	return b.view("Broadcast", b.DType(), func(l strides.Layout) (strides.Layout, int, error) {
		l, err := l.Broadcast(slices.Clone(shape))
		return l, 0, err
	})
}

// Overlaps reports whether b and other share any bytes. Interleaved views, such as two columns, do not.
func (b *Buffer) Overlaps(other *Buffer) bool {
	return b.Len() > 0 && other.Len() > 0 && strides.Overlap(uintptr(b.ptr), b.layout, uintptr(other.ptr), other.layout)
}

func (b *Buffer) view(name string, t DType, change func(strides.Layout) (strides.Layout, int, error)) (*Buffer, error) {
	if err := b.check(); err != nil {
		return nil, failed(name, err)
	}
	layout, offset, err := change(b.layout)
	if err != nil {
		return nil, failed(name, err)
	}
	return b.at(offset, t, layout), nil
}

func (b *Buffer) at(offset int, t DType, layout strides.Layout) *Buffer {
	v := &Buffer{life: b.life, memory: b.memory, root: b.root}
	v.place(b.ptr+driver.Ptr(offset), t, layout)
	return v
}

// Close ends the buffer and all its views. It never blocks: the memory is freed after the work already enqueued
// on every stream, once no graph or other process holds it. A view's Close does nothing.
func (b *Buffer) Close() error {
	if b == nil || b.life == nil {
		return failed("Buffer.Close", errZero("Buffer"))
	}
	if !b.owns {
		return nil
	}
	b.untie()
	err := b.life.close()
	runtime.KeepAlive(b)
	return failed("Buffer.Close", err)
}

func (b *Buffer) check() error {
	switch {
	case b == nil || b.life == nil:
		return errZero("Buffer")
	case b.life.uses.Closed():
		return b.life.closedError()
	}
	return nil
}
