package cuda

import (
	"fmt"
	"runtime"

	"github.com/gocudacore/cuda/internal/arrays/strides"
	"github.com/gocudacore/cuda/internal/driver"
)

// A Buffer is a typed, shaped, strided array that kernels can use.
//
// One that was allocated, uploaded or received owns its memory. The rest are views: they share their owner's
// memory, keep it reachable, and end when it is closed.
type Buffer struct {
	// life is what a use holds: the allocation's own, or a global variable's Program.
	life       *resource
	memory     *allocation
	ptr        driver.Ptr
	dtype      DType
	contiguous bool
	owns       bool

	count  int
	layout strides.Layout
	// root is the object whose collection closes life.
	root any
	// tether belongs to the first Close.
	tether *tether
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

// String gives the type, the shape and the kind of memory, as in "float32[2 3] in device memory". It reads no element.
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

// Close ends the buffer and all its views. The memory is freed after the work already enqueued on every stream, once
// no graph or other process holds it. Close does not wait for that, but like a launch it may wait for room in a
// stream's full queue. A view's Close does nothing.
func (b *Buffer) Close() error {
	if b == nil || b.life == nil {
		return failed("Buffer.Close", errZero("Buffer"))
	}
	if !b.owns {
		return nil
	}
	first, err := b.life.closeFirst()
	if first {
		b.untie()
	}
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

// checkAddress is check for a Buffer whose address goes where a graph could not change it.
func (b *Buffer) checkAddress() error {
	err := b.check()
	if err == nil && b.memory.placeholder != nil {
		return unsupported("an allocation node has no address until its graph is instantiated; use Stream.Alloc")
	}
	return err
}
