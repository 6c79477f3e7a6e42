package cpu

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/gocudacore/cuda/internal/driver"
	"github.com/gocudacore/cuda/internal/errclass"
)

func (d *device) MemoryInfo() (free, total int, err error) {
	free, total = d.arena.Usage()
	return free, total, nil
}

func (d *device) Trim(context.Context) error {
	d.arena.Trim()
	return nil
}

func (d *device) AllocHost(kind driver.MemoryKind, bytes int) (driver.Ptr, error) {
	return d.alloc(kind, bytes)
}

func (d *device) alloc(kind driver.MemoryKind, bytes int) (driver.Ptr, error) {
	if err := d.Err(); err != nil {
		return 0, err
	}
	return d.arena.Alloc(kind, bytes)
}

func (d *device) FreeHost(_ driver.MemoryKind, p driver.Ptr, _ int) error {
	if !d.arena.Free(p) && d.Err() == nil {
		return notAllocated(p)
	}
	return nil
}

func notAllocated(p driver.Ptr) error {
	return errclass.Invalid("cannot free %#x, which is not the start of an allocation on this CPU device", p)
}

func (d *device) Locate(p driver.Ptr) (driver.Location, error) {
	unknown := driver.Location{Kind: driver.Unknown, Ordinal: -1}
	a, ok := d.arena.Nearest(p)
	if !ok || a.Freed || p-a.Base >= driver.Ptr(a.Bytes) {
		return unknown, nil
	}
	if m := d.moduleAt(p); m != nil {
		if a, ok = m.variableAt(p); !ok {
			return unknown, nil
		}
	}
	return driver.Location{Kind: a.Kind, Base: a.Base, Bytes: a.Bytes, Ordinal: -1, Reachable: true}, nil
}

// checkRange makes sure that the bytes from p+lo to p+hi lie in one allocation, since this process will touch them.
func (d *device) checkRange(p driver.Ptr, lo, hi int) error {
	start := p + driver.Ptr(lo)
	at, err := d.Locate(start)
	if err == nil && (at.Kind == driver.Unknown || hi-lo > at.Bytes-int(start-at.Base)) {
		return cmp.Or(d.Err(), errclass.Invalid("the %d bytes at %#x do not lie in one allocation of this CPU device", hi-lo, start))
	}
	return err
}

func (s *stream) Alloc(bytes int) (driver.Ptr, error) {
	p, err := s.device.alloc(driver.Device, bytes)
	// A GPU's pool would reuse the memory of this stream's pending frees, so wait for those and try again.
	if errors.Is(err, errclass.ErrOutOfMemory) && s.pendingFrees.Load() > 0 {
		if _, total := s.device.arena.Usage(); bytes <= total && s.Sync(context.Background()) == nil {
			return s.device.alloc(driver.Device, bytes)
		}
	}
	return p, err
}

func (s *stream) Free(p driver.Ptr, _ int) error {
	if s.device.Err() != nil {
		return nil
	}
	if a, ok := s.device.arena.Nearest(p); !ok || a.Base != p || a.Freed {
		return notAllocated(p)
	}
	s.pendingFrees.Add(1)
	s.enqueueNow(release{p: p, pending: &s.pendingFrees})
	return nil
}

// A release frees device memory.
type release struct {
	p       driver.Ptr
	pending *atomic.Int64
}

func (r release) run(d *device) error {
	defer r.pending.Add(-1)
	if !d.arena.Free(r.p) {
		return fmt.Errorf("the memory at %#x was freed twice", r.p)
	}
	return nil
}

// A region grows to the byte, so a kernel that runs past its end is caught.
type region struct {
	d    *device
	base driver.Ptr
}

func (d *device) Reserve(bytes int) (driver.Region, error) {
	if err := d.Err(); err != nil {
		return nil, err
	}
	base, err := d.arena.Reserve(bytes)
	return region{d, base}, err
}

func (r region) Base() driver.Ptr       { return r.base }
func (r region) Commit(bytes int) error { return r.d.arena.Extend(r.base, bytes) }
func (r region) Release() error         { return r.d.FreeHost(driver.Device, r.base, 0) }

var _ interface {
	driver.Pooler
	driver.Fencer
	driver.Reserver
} = (*device)(nil)
