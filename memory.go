package cuda

import (
	"fmt"

	"go.uber.org/multierr"

	"github.com/gocudacore/cuda/internal/arrays/strides"
	"github.com/gocudacore/cuda/internal/driver"
)

// MemoryKind says where an array lives.
type MemoryKind int

// The kinds of memory.
const (
	// DeviceMemory is the GPU's own. The host reaches it only by copying.
	DeviceMemory MemoryKind = iota
	// PinnedMemory is host memory that kernels can use, and that copies without staging or blocking.
	PinnedMemory
	// ManagedMemory moves to whichever side uses it.
	ManagedMemory
	// GoMemory is an ordinary Go slice, or an array made of them.
	GoMemory
)

// String names the kind, as in "pinned memory".
func (k MemoryKind) String() string {
	if k < DeviceMemory || k > GoMemory {
		return fmt.Sprintf("MemoryKind(%d)", int(k))
	}
	return [...]string{"device", "pinned", "managed", "Go"}[k] + " memory"
}

// Alloc returns uninitialised device memory. An empty shape is one element, and an extent may be 0.
// Any stream may use it at once. In a capture it is allocated once, now, and the graph holds it.
func (s *Stream) Alloc(t DType, shape ...int) (*Buffer, error) {
	return s.allocate("Alloc", deviceMemory{}, t, shape)
}

// AllocPinned returns uninitialised pinned memory, which the host may use on return.
func (s *Stream) AllocPinned(t DType, shape ...int) (*Buffer, error) {
	return s.allocate("AllocPinned", hostMemory(PinnedMemory), t, shape)
}

// AllocManaged returns uninitialised managed memory, which the host may use on return.
func (s *Stream) AllocManaged(t DType, shape ...int) (*Buffer, error) {
	return s.allocate("AllocManaged", hostMemory(ManagedMemory), t, shape)
}

// A memorySource is where allocations come from and go back to.
type memorySource interface {
	memoryOwner
	memoryKind() MemoryKind
	// allocate returns a.bytes, which is above zero. ordered memory exists only from this point of s on.
	allocate(s *Stream, a *allocation) (p driver.Ptr, ordered bool, err error)
}

func (s *Stream) allocate(name string, source memorySource, t DType, shape []int) (*Buffer, error) {
	w, err := s.begin(name)
	if err != nil {
		return nil, err
	}
	return w.endWith(w.allocate(source, t, shape))
}

// endWith ends a call that made b, and hands b to the user or closes it.
func (w *work) endWith(b *Buffer, err error) (*Buffer, error) {
	if w.q.capture != nil && err == nil {
		w.q.capture.keepIfLocal(b)
	}
	if err = w.end(err); err != nil {
		if b != nil {
			err = multierr.Append(err, b.life.close())
		}
		return nil, err
	}
	b.tie()
	return b, nil
}

// allocate makes a Buffer with no backstop.
func (w *work) allocate(source memorySource, t DType, shape []int) (*Buffer, error) {
	if err := t.check(); err != nil {
		return nil, err
	}
	a := &allocation{source: source, kind: source.memoryKind(), dtype: t, counted: true}
	layout, err := strides.RowMajorIn(a.dims[:], t.Size(), shape)
	if err != nil {
		return nil, err
	}
	a.shape, a.bytes = layout.Shape, layout.Len()*t.Size()
	s, d := w.stream, w.q.dev
	if w.q.capture != nil {
		s = d.private
	}
	a.dev = d
	if err = a.obtain(source, s); err != nil && a.bytes <= d.capacity(source) {
		err = d.reclaiming(err, func() error { return a.obtain(source, s) })
	}
	if err != nil {
		return nil, fmt.Errorf("%d bytes of %v, with %d in use: %w", a.bytes, a.kind, d.bytesInUse.Load(), err)
	}
	return d.ownedBuffer(a, t, layout)
}

// ownedBuffer registers a and makes the Buffer that owns it, with no backstop. If that fails it frees a.
func (d *Device) ownedBuffer(a *allocation, t DType, layout strides.Layout) (*Buffer, error) {
	if err := d.register(&a.resource, "Buffer", a); err != nil {
		return nil, err
	}
	b := &Buffer{life: &a.resource, memory: a, owns: true}
	b.root = b
	b.place(a.ptr, t, layout)
	return b, nil
}

// adopt makes the Buffer that holds memory of another process or library, which counts as a buffer of no bytes.
// It has no backstop. If adopt fails it frees the memory.
func (d *Device) adopt(a *allocation, t DType, layout strides.Layout) (*Buffer, error) {
	a.counted, a.dtype, a.shape = true, t, layout.Shape
	d.buffers.Add(1)
	return d.ownedBuffer(a, t, layout)
}

// deviceMemory is the context's own pool.
type deviceMemory struct{}

func (deviceMemory) memoryKind() MemoryKind { return DeviceMemory }

func (deviceMemory) allocate(s *Stream, a *allocation) (driver.Ptr, bool, error) {
	p, err := s.q.stream.Alloc(a.bytes)
	return p, true, err
}

func (deviceMemory) free(a *allocation) error {
	return a.freeInOrder(func(a *allocation, s driver.Stream) error { return s.Free(a.ptr, a.bytes) })
}

// hostMemory is pinned or managed memory, which no stream orders.
type hostMemory MemoryKind

func (m hostMemory) memoryKind() MemoryKind { return MemoryKind(m) }

func (m hostMemory) allocate(_ *Stream, a *allocation) (driver.Ptr, bool, error) {
	p := &a.dev.properties
	if m.memoryKind() == ManagedMemory && !p.ManagedMemory {
		return 0, false, unsupported("%s cannot share managed memory with the host while kernels run; use AllocPinned", p.Name)
	}
	ptr, err := a.dev.ctx.AllocHost(driver.MemoryKind(m), a.bytes)
	return ptr, false, err
}

func (m hostMemory) free(a *allocation) error {
	a.afterUsers(func() error { return a.dev.ctx.FreeHost(driver.MemoryKind(m), a.ptr, a.bytes) })
	return nil
}
