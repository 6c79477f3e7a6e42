package memory

import (
	"fmt"
	"sync"

	"github.com/gocudacore/cuda/internal/arrays/dtype"
	"github.com/gocudacore/cuda/internal/core"
	"github.com/gocudacore/cuda/internal/driver"
	"github.com/gocudacore/cuda/internal/errclass"
)

// growable is the Owner of reserved addresses, of which a part has memory.
type growable struct {
	region driver.Region
	// reserved is limit, or the size of the device if that is less.
	limit, reserved int
	// mu guards the region, and the allocation's Bytes.
	mu sync.Mutex
}

// AllocGrowable reserves addresses for maxBytes, and memory for the shape.
func AllocGrowable(w *core.Work, maxBytes int, t *dtype.Type, shape []int) (*core.Buffer, error) {
	d := w.Queue.Dev
	reserver, ok := d.Ctx.(driver.Reserver)
	layout, err := core.RowMajor(t, shape)
	switch {
	case !ok:
		return nil, errclass.Unsupported("%s has no virtual memory", d.Properties.Name)
	case err != nil:
		return nil, err
	case maxBytes <= 0 || len(shape) == 0:
		return nil, errclass.Invalid("maxBytes is %d and the shape %v; want some bytes, and a first axis to grow along", maxBytes, shape)
	}
	m := &growable{limit: maxBytes, reserved: min(maxBytes, d.Properties.TotalMemory)}
	if m.region, err = reserver.Reserve(m.reserved); err != nil {
		return nil, err
	}
	b, err := d.Adopt(&core.Allocation{Owner: m, Ptr: m.region.Base(), Grows: true}, t, layout)
	if err == nil {
		err = w.Hold(b.Life)
	}
	if err != nil {
		return b, err
	}
	return b, m.grow(b)
}

// Grow returns a Buffer that owns the same memory as b, with more rows.
func Grow(w *core.Work, b *core.Buffer, rows int) (*core.Buffer, error) {
	if err := w.Use(b, false); err != nil {
		return nil, err
	}
	m, ok := b.Memory.Owner.(*growable)
	if !ok || !b.Owns {
		return nil, errclass.Invalid("the Buffer is a view, or is not from AllocGrowable")
	}
	if had := b.Layout.Shape[0]; rows < had {
		return nil, errclass.Invalid("the Buffer has %d rows, and cannot grow to %d; Slice gives fewer", had, rows)
	}
	layout, err := core.RowMajor(b.DType, append([]int{rows}, b.Layout.Shape[1:]...))
	if err != nil {
		return nil, err
	}
	grown := b.At(b.Memory.Ptr, b.DType, layout)
	grown.Owns = true
	return grown, m.grow(grown)
}

// grow gives all of b memory, or changes nothing. The caller holds b.
func (m *growable) grow(b *core.Buffer) error {
	d, bytes := b.Life.Dev, b.Count*b.DType.Size()
	if bytes > m.limit {
		return errclass.Invalid("the shape takes %d bytes, and maxBytes is %d", bytes, m.limit)
	}
	if capacity := d.Capacity(core.DeviceMemory{}); bytes > capacity {
		return errclass.Errorf(errclass.ErrOutOfMemory, "out of memory: the shape takes %d bytes, and the Device can hold %d", bytes, capacity)
	}
	commit := func() error { return m.commit(b.Memory, bytes) }
	if err := d.Reclaim(commit(), commit); err != nil {
		return fmt.Errorf("%d bytes of growable memory, with %d in use: %w", bytes, d.BytesInUse.Load(), err)
	}
	b.Memory.Pace()
	return nil
}

func (m *growable) commit(a *core.Allocation, bytes int) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	d, more := a.Dev, bytes-a.Bytes
	if more <= 0 {
		return nil
	}
	if err := d.Reserve(more); err != nil {
		return err
	}
	if err := m.region.Commit(bytes); err != nil {
		d.Unreserve(more)
		return err
	}
	if q := d.Private.State; d.Options.DetectRaces {
		q.Poison(a.Ptr+driver.Ptr(a.Bytes), more, true)
		q.WaitPersistently() // or the poison could land on what the user writes
	}
	a.Bytes = bytes
	return nil
}

func (m *growable) Reserved() int { return m.reserved }

func (m *growable) Free(a *core.Allocation) error { return a.AfterUsers(m.region.Release) }
