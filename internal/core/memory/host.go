// Package memory has the sources of memory other than a context's own pool: pinned, managed and growable memory,
// Pools, and users' own MemoryResources.
package memory

import (
	"cmp"
	"fmt"
	"runtime"

	"github.com/gocudacore/cuda/internal/core"
	"github.com/gocudacore/cuda/internal/driver"
	"github.com/gocudacore/cuda/internal/driver/gpu"
	"github.com/gocudacore/cuda/internal/errclass"
)

// Host is the Source of pinned or managed memory, which no stream orders.
type Host driver.MemoryKind

// Kind implements core.Source.
func (m Host) Kind() driver.MemoryKind { return driver.MemoryKind(m) }

// Allocate implements core.Source.
func (m Host) Allocate(_ *core.Stream, a *core.Allocation) (driver.Ptr, bool, error) {
	if p := &a.Dev.Properties; m.Kind() == driver.Managed && !p.ManagedMemory {
		return 0, false, errclass.Unsupported("%s cannot share managed memory with the host while kernels run; use AllocPinned", p.Name)
	}
	ptr, err := a.Dev.Ctx.AllocHost(m.Kind(), a.Bytes)
	return ptr, false, err
}

// Free implements core.Owner.
func (m Host) Free(a *core.Allocation) error {
	return a.AfterUsers(func() error { return a.Dev.Ctx.FreeHost(m.Kind(), a.Ptr, a.Bytes) })
}

// A Location is cuda.Location.
type Location int

func (l Location) String() string {
	switch l {
	case driver.Host:
		return "the host"
	case driver.Nowhere:
		return "nowhere"
	}
	return fmt.Sprintf("GPU %d", int(l))
}

func (l Location) check(d *core.Device) (err error) {
	if l == driver.Host || int(l) == d.Properties.Ordinal {
		return nil
	}
	gpus := 0
	if !d.IsCPU() {
		gpus, err = gpu.Count()
	}
	if err == nil && (l < 0 || int(l) >= gpus) {
		return errclass.Invalid("the Location is %v; want OnHost, or a Device's Location", l)
	}
	return err
}

// pages returns the bytes that a managed buffer spans, and what moves them, which is nil where memory does not move.
func pages(b *core.Buffer) (m driver.Migrator, p driver.Ptr, bytes int, err error) {
	if b.Memory.Kind != driver.Managed {
		return nil, 0, 0, errclass.Invalid("the Buffer is in %v, which does not move; use AllocManaged", b.Memory.Kind)
	}
	m, _ = b.Life.Dev.Ctx.(driver.Migrator)
	lo, hi := b.Layout.Extent()
	return m, b.Ptr + driver.Ptr(lo), hi - lo, nil
}

// Advise applies advice to a managed buffer, which the caller holds.
func Advise(b *core.Buffer, advice driver.Advice, at Location) error {
	m, p, bytes, err := pages(b)
	switch advice {
	case driver.ReadMostly, driver.NotReadMostly, driver.NoPreferredLocation:
		at = Location(b.Life.Dev.Properties.Ordinal)
	case driver.PreferLocation, driver.AccessedBy, driver.NotAccessedBy:
	default:
		return cmp.Or(err, errclass.Invalid("%d is not one of the kinds of Advice", advice))
	}
	if err = cmp.Or(err, at.check(b.Life.Dev)); err != nil || m == nil || bytes == 0 {
		return err
	}
	return m.Advise(p, bytes, advice, int(at))
}

// Placement reads the advice on a managed buffer, which the caller holds.
func Placement(b *core.Buffer) (driver.Placement, error) {
	none := driver.Placement{Preferred: driver.Nowhere, LastPrefetch: driver.Nowhere}
	switch m, p, bytes, err := pages(b); {
	case err == nil && m == nil:
		return none, errclass.Unsupported("memory does not move on %s", b.Life.Dev.Properties.Name)
	case err != nil || bytes == 0:
		return none, err
	default:
		return m.Placement(p, bytes)
	}
}

// Prefetch moves a managed buffer in the stream's order.
func Prefetch(w *core.Work, b *core.Buffer, to Location) error {
	if err := b.Check(); err != nil {
		return err
	}
	d := w.Queue.Dev
	m, p, bytes, err := pages(b)
	if err = cmp.Or(err, d.CheckReach(b), to.check(d)); err != nil || m == nil || bytes == 0 || w.Queue.Capture != nil {
		return err
	}
	// This is Hold and not Use because moving memory is no access: it races with nothing.
	if err = w.Hold(b.Life); err == nil {
		err = w.Prepare()
	}
	if runtime.KeepAlive(b); err != nil {
		return err
	}
	return d.Ctx.(driver.Migrator).Prefetch(w.Queue.Driver, p, bytes, int(to))
}
