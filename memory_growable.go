package cuda

import (
	"fmt"
	"slices"
	"sync"

	"github.com/gocudacore/cuda/internal/arrays/strides"
	"github.com/gocudacore/cuda/internal/driver"
	"github.com/gocudacore/cuda/internal/errclass"
)

// AllocGrowable is [Stream.Alloc] for a buffer that [Stream.Grow] can lengthen in place, up to maxBytes. That much
// address space is reserved, and only as much memory as the shape needs, in a GPU's steps of 2 MiB.
func (s *Stream) AllocGrowable(maxBytes int, t DType, shape ...int) (*Buffer, error) {
	w, err := s.begin("AllocGrowable")
	if err != nil {
		return nil, err
	}
	return w.endWith(w.allocGrowable(maxBytes, t, shape))
}

func (w *work) allocGrowable(maxBytes int, t DType, shape []int) (*Buffer, error) {
	d := w.q.dev
	reserver, ok := d.ctx.(driver.Reserver)
	if !ok {
		return nil, unsupported("%s has no virtual memory", d.Name())
	}
	if err := t.check(); err != nil {
		return nil, err
	}
	if maxBytes <= 0 || len(shape) == 0 {
		return nil, invalid("maxBytes is %d and the shape %v; want some bytes, and a first axis to grow along", maxBytes, shape)
	}
	layout, err := strides.RowMajor(t.Size(), shape)
	if err != nil {
		return nil, err
	}
	m := &growableMemory{limit: maxBytes}
	if m.region, err = reserver.Reserve(min(maxBytes, d.properties.TotalMemory)); err != nil {
		return nil, err
	}
	a := &allocation{source: m, ptr: m.region.Base()}
	b, err := d.adopt(a, t, layout)
	if err != nil {
		return nil, err
	}
	if err := w.hold(b.life); err != nil {
		return b, err
	}
	return b, m.grow(a, layout.Len()*t.Size())
}

// Grow returns b with rows along its first axis. Nothing moves: the two buffers share their address and contents,
// work that is enqueued on b goes on, and closing either closes both. The new rows are uninitialised, and any
// stream may use them at once. b must be from [Stream.AllocGrowable] or Grow.
func (s *Stream) Grow(b *Buffer, rows int) (*Buffer, error) {
	w, err := s.begin("Grow")
	if err != nil {
		return nil, err
	}
	grown, err := w.grow(b, rows)
	if err = w.end(err); err != nil {
		return nil, err
	}
	return grown, nil
}

func (w *work) grow(b *Buffer, rows int) (*Buffer, error) {
	if err := w.use(b, false); err != nil {
		return nil, err
	}
	m, ok := b.memory.source.(*growableMemory)
	if !ok || !b.owns {
		return nil, invalid("the Buffer is a view, or is not from AllocGrowable")
	}
	shape := slices.Clone(b.layout.Shape)
	if rows < shape[0] {
		return nil, invalid("the Buffer has %d rows, and cannot grow to %d; Slice gives fewer", shape[0], rows)
	}
	shape[0] = rows
	layout, err := strides.RowMajor(b.dtype.Size(), shape)
	if err != nil {
		return nil, err
	}
	grown := &Buffer{life: b.life, memory: b.memory, root: b.root, owns: true}
	grown.place(b.memory.ptr, b.dtype, layout)
	return grown, m.grow(b.memory, layout.Len()*b.dtype.Size())
}

type growableMemory struct {
	region driver.Region
	limit  int
	// mu guards the region, and the allocation's bytes.
	mu sync.Mutex
}

// grow changes nothing if it fails. The caller holds a.
func (m *growableMemory) grow(a *allocation, bytes int) error {
	d := a.dev
	if bytes > m.limit {
		return invalid("the shape takes %d bytes, and maxBytes is %d", bytes, m.limit)
	}
	if capacity := d.capacity(deviceMemory{}); bytes > capacity {
		return errclass.Errorf(ErrOutOfMemory, "out of memory: the shape takes %d bytes, and the Device can hold %d", bytes, capacity)
	}
	commit := func() error { return m.commit(a, bytes) }
	if err := d.reclaiming(commit(), commit); err != nil {
		return fmt.Errorf("%d bytes of growable memory, with %d in use: %w", bytes, d.bytesInUse.Load(), err)
	}
	return nil
}

func (m *growableMemory) commit(a *allocation, bytes int) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	d, more := a.dev, bytes-a.bytes
	if more <= 0 {
		return nil
	}
	if err := d.reserve(more); err != nil {
		return err
	}
	if err := m.region.Commit(bytes); err != nil {
		d.unreserve(more)
		return err
	}
	d.buffers.Add(-1) // It is the same buffer.
	if d.options.DetectRaces {
		d.report("poisoning new memory", poisonNow(d, a.ptr+driver.Ptr(a.bytes), more))
	}
	a.bytes = bytes
	return nil
}

func poisonNow(d *Device, p driver.Ptr, bytes int) error {
	part := allocation{ptr: p, bytes: bytes}
	defer d.private.q.outlastWork() // or the poison could land on what the user writes
	return part.poison(d.private.q, true)
}

func (m *growableMemory) free(a *allocation) error {
	a.afterUsers(m.region.Release)
	return nil
}
