package cuda

import (
	"runtime"

	"go.uber.org/multierr"

	"github.com/gocudacore/cuda/internal/arrays/strides"
	"github.com/gocudacore/cuda/internal/driver"
)

// A MemoryHandle names memory to a process that does not use a [Peer]. Nothing counts its users and nothing orders
// their work: the owner must keep the memory until every importer has closed it.
type MemoryHandle struct {
	// Data is the driver's 64 bytes: a CUmemPoolPtrExportData, or a CUipcMemHandle.
	Data []byte
	// Offset is where the array starts in the allocation that Data names.
	Offset int
}

func (b *Buffer) export(describe func() (d driver.Descriptor, base driver.Ptr, err error)) (MemoryHandle, error) {
	if err := b.check(); err != nil {
		return MemoryHandle{}, err
	}
	if b.count == 0 || !b.contiguous {
		return MemoryHandle{}, invalid("a handle names one run of bytes, and the Buffer is empty or strided")
	}
	if err := b.life.acquire(); err != nil {
		return MemoryHandle{}, err
	}
	defer runtime.KeepAlive(b)
	defer b.life.release()
	d, base, err := describe()
	if err != nil {
		return MemoryHandle{}, err
	}
	return MemoryHandle{Data: d[:], Offset: int(b.ptr - base)}, nil
}

func (d *Device) importHandle(pool *mapping, importer driver.Importer, kind MemoryKind, h MemoryHandle, t DType, shape []int) (*Buffer, error) {
	descriptor, err := descriptorOf(h.Data)
	if err = multierr.Append(err, t.check()); err != nil {
		return nil, err
	}
	layout, err := strides.RowMajor(t.Size(), shape)
	if err != nil {
		return nil, err
	}
	end := h.Offset + layout.Len()*t.Size()
	if h.Offset < 0 || end < 0 {
		return nil, invalid("the handle's Offset is %d", h.Offset)
	}
	m, err := d.mapMemory(pool, importer, descriptor, end)
	if err != nil {
		return nil, err
	}
	if err := m.acquire(); err != nil {
		return nil, err
	}
	b, err := d.adopt(&allocation{source: importedMemory{m}, ptr: m.ptr + driver.Ptr(h.Offset), kind: kind}, t, layout)
	if err != nil {
		return nil, err
	}
	b.tie()
	return b, nil
}

func descriptorOf(data []byte) (d driver.Descriptor, err error) {
	if len(data) != len(d) {
		return d, invalid("the handle has %d bytes, and must have %d", len(data), len(d))
	}
	return driver.Descriptor(data), nil
}

// importedMemory holds a mapping of its own.
type importedMemory struct{ *mapping }

func (m importedMemory) free(a *allocation) error {
	a.afterUsers(func() error {
		defer m.release()
		return m.close()
	})
	return nil
}

// AllocExportable is [Stream.Alloc] for memory that [Buffer.ExportMemory] can name. It is slower to allocate and to
// free, and takes at least 2 MiB.
func (s *Stream) AllocExportable(t DType, shape ...int) (*Buffer, error) {
	return s.allocate("AllocExportable", exportableMemory{}, t, shape)
}

type exportableMemory struct{}

func (exportableMemory) memoryKind() MemoryKind { return DeviceMemory }

func (exportableMemory) allocate(_ *Stream, a *allocation) (driver.Ptr, bool, error) {
	handles, err := a.dev.handles()
	if err != nil {
		return 0, false, err
	}
	p, err := handles.AllocExportable(a.bytes)
	return p, true, err
}

func (exportableMemory) free(a *allocation) error {
	a.afterUsers(func() error { return a.dev.ctx.(driver.Handles).FreeExportable(a.ptr) })
	return nil
}

func (d *Device) handles() (driver.Handles, error) {
	if handles, ok := d.ctx.(driver.Handles); ok {
		return handles, nil
	}
	return nil, unsupported("%s has none of CUDA's memory and event handles; use a Peer", d.Name())
}

// ExportMemory returns the kind of handle that PyTorch and CuPy use, from cuIpcGetMemHandle. The buffer must come
// from [Stream.AllocExportable], or wrap another library's cudaMalloc memory.
func (b *Buffer) ExportMemory() (MemoryHandle, error) {
	h, err := b.export(func() (d driver.Descriptor, base driver.Ptr, err error) {
		handles, err := b.life.dev.handles()
		if err != nil {
			return d, 0, err
		}
		switch b.memory.source.(type) {
		case exportableMemory, *foreignMemory, *dlpackMemory:
		default:
			return d, 0, invalid("the Buffer's memory has no such handle; use AllocExportable")
		}
		l, err := b.life.dev.ctx.Locate(b.ptr)
		if err == nil {
			d, err = handles.DescribeMemory(l.Base)
		}
		return d, l.Base, err
	})
	return h, failed("ExportMemory", err)
}

// ImportMemory opens another process's cuIpcGetMemHandle as a row-major array, which must fit in the allocation.
func (d *Device) ImportMemory(h MemoryHandle, t DType, shape ...int) (b *Buffer, err error) {
	err = d.call("ImportMemory", func() error {
		handles, err := d.handles()
		if err == nil {
			b, err = d.importHandle(nil, handles, DeviceMemory, h, t, shape)
		}
		return err
	})
	return b, err
}

// RecordExportable is [Stream.Record] for an event that another process can wait for, and also returns its
// CUipcEventHandle. Keep the Event open until that process is done with it.
func (s *Stream) RecordExportable() (*Event, []byte, error) {
	w, err := s.begin("RecordExportable")
	if err != nil {
		return nil, nil, err
	}
	e, handle, err := w.recordExportable()
	if err = w.end(err); err != nil {
		return nil, nil, multierr.Append(err, Close(e))
	}
	return e, handle[:], nil
}

func (w *work) recordExportable() (_ *Event, handle driver.Descriptor, err error) {
	handles, err := w.q.dev.handles()
	if err = multierr.Append(err, w.refuseCapture("an event for another process")); err != nil {
		return nil, handle, err
	}
	event, handle, err := handles.NewSharedEvent()
	if err != nil {
		return nil, handle, err
	}
	e, err := w.q.recordNew(event, false)
	return e, handle, err
}

// ImportEvent opens another process's CUipcEventHandle. If that process dies before the event completes, a stream
// that waits for it may wait for ever; a [Peer] has no such danger.
func (d *Device) ImportEvent(handle []byte) (e *Event, err error) {
	err = d.call("ImportEvent", func() error {
		descriptor, err := descriptorOf(handle)
		if err != nil {
			return err
		}
		handles, err := d.handles()
		if err != nil {
			return err
		}
		event, err := handles.ImportEvent(descriptor)
		if err == nil {
			e, err = d.openEvent(&eventState{event: event})
		}
		return err
	})
	return e, err
}
