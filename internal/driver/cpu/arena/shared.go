package arena

import (
	"os"

	"go.uber.org/multierr"

	"github.com/gocudacore/cuda/internal/driver"
	"github.com/gocudacore/cuda/internal/errclass"
	"github.com/gocudacore/cuda/internal/sys/shm"
)

// An Overlay is part of a file that is mapped in the arena.
type Overlay struct {
	Base driver.Ptr
	// Bytes is a whole number of pages.
	Bytes  int
	File   *os.File
	Offset int64
}

// AllocOver is Alloc for memory that lives in another file.
func (a *Arena) AllocOver(kind driver.MemoryKind, bytes int, file *os.File, offset int64) (Overlay, error) {
	p, err := a.Alloc(kind, bytes)
	if err != nil {
		return Overlay{}, err
	}
	o := Overlay{Base: p, Bytes: pages(bytes), File: file, Offset: offset}
	if err := shm.MapOver(uintptr(p), o.Bytes, file, offset); err != nil {
		return Overlay{}, multierr.Append(err, a.FreeOver(o))
	}
	return o, nil
}

// Beneath is the part of the arena's own file that o hides.
func (a *Arena) Beneath(o Overlay) Overlay {
	o.File, o.Offset = a.file, int64(o.Base-a.base)
	return o
}

// FreeOver undoes AllocOver. If it fails, the addresses stay taken.
func (a *Arena) FreeOver(o Overlay) error {
	o = a.Beneath(o)
	if err := shm.MapOver(uintptr(o.Base), o.Bytes, o.File, o.Offset); err != nil {
		return err
	}
	a.Free(o.Base)
	return nil
}

// Reserve returns an allocation of no bytes, which Extend can take up to limit.
func (a *Arena) Reserve(limit int) (driver.Ptr, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	span := pages(min(limit, a.total)) + minGap
	b := a.carve(span)
	if b == nil {
		a.trim()
		b = a.carve(span)
	}
	if b == nil {
		return 0, errclass.Errorf(errclass.ErrOutOfMemory, "out of memory: the CPU device has no run of %d addresses left", limit)
	}
	b.Allocation = Allocation{Base: a.base + driver.Ptr(b.offset), Kind: driver.Device}
	return b.Base, nil
}

// Extend grows what Reserve returned.
func (a *Arena) Extend(p driver.Ptr, bytes int) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	b := a.blocks[a.firstAfter(int(p-a.base))-1]
	if more := bytes - b.Bytes; more > a.total-a.used {
		return errclass.Errorf(errclass.ErrOutOfMemory, "out of memory: cannot add %d bytes on the CPU device, which has %d free", more, a.total-a.used)
	}
	marked := b.Bytes / Granule * Granule
	a.mark(b.offset+marked, bytes-marked, true)
	a.used += bytes - b.Bytes
	b.Bytes = bytes
	return nil
}
