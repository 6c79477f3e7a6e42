package cuda

import (
	"reflect"
	"runtime"

	"github.com/gocudacore/cuda/internal/core"
	"github.com/gocudacore/cuda/internal/core/memory"
	"github.com/gocudacore/cuda/internal/driver"
	"github.com/gocudacore/cuda/internal/errclass"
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
func (k MemoryKind) String() string { return driver.MemoryKind(k).String() }

// Alloc returns uninitialised device memory. An empty shape is one element, and an extent may be 0.
// Any stream may use it at once. In a capture it is allocated once, now, and the graph holds it.
func (s *Stream) Alloc(t DType, shape ...int) (*Buffer, error) {
	return s.allocate("Alloc", core.DeviceMemory{}, t, shape)
}

// AllocPinned returns uninitialised pinned memory, which the host may use on return.
func (s *Stream) AllocPinned(t DType, shape ...int) (*Buffer, error) {
	return s.allocate("AllocPinned", memory.Host(driver.Pinned), t, shape)
}

// AllocManaged returns uninitialised managed memory, which the host may use on return.
func (s *Stream) AllocManaged(t DType, shape ...int) (*Buffer, error) {
	return s.allocate("AllocManaged", memory.Host(driver.Managed), t, shape)
}

func (s *Stream) allocate(name string, source core.Source, t DType, shape []int) (*Buffer, error) {
	return s.makeBuffer(name, func(w *core.Work) (*core.Buffer, error) { return w.Allocate(source, t.t, shape) })
}

// AllocGrowable is [Stream.Alloc] for a buffer that [Stream.Grow] can lengthen in place, up to maxBytes. That much
// address space is reserved, and only as much memory as the shape needs, in a GPU's steps of 2 MiB.
func (s *Stream) AllocGrowable(maxBytes int, t DType, shape ...int) (*Buffer, error) {
	return s.makeBuffer("AllocGrowable", func(w *core.Work) (*core.Buffer, error) { return memory.AllocGrowable(w, maxBytes, t.t, shape) })
}

// Grow returns b with rows along its first axis. Nothing moves: the two buffers share their address and contents,
// work that is enqueued on b goes on, and they own the memory together, so closing either closes both. The new rows
// are uninitialised, and any stream may use them at once. b must be from [Stream.AllocGrowable] or Grow.
func (s *Stream) Grow(b *Buffer, rows int) (*Buffer, error) {
	grown, err := produce(s, "Grow", func(w *core.Work) (*core.Buffer, error) { return memory.Grow(w, b.core(), rows) })
	return cast[Buffer](grown), err
}

// A MemoryResource is somewhere that [Stream.AllocFrom] can get memory. A [Pool] is one, and you may write your own.
// Its methods may be called from any goroutine, and must not keep the Stream.
type MemoryResource interface {
	// Kind is DeviceMemory, PinnedMemory or ManagedMemory.
	Kind() MemoryKind
	// Allocate returns memory that work enqueued on s from now on may use. Pinned and managed memory must be
	// usable at once. bytes is above zero.
	Allocate(s *Stream, bytes int) (Ptr, error)
	// Deallocate takes back what Allocate returned, once for each. Work that is enqueued on s may still use the
	// memory, and no other work does. It must not wait for s.
	Deallocate(s *Stream, p Ptr, bytes int) error
}

// AllocFrom is [Stream.Alloc] with memory from r.
func (s *Stream) AllocFrom(r MemoryResource, t DType, shape ...int) (*Buffer, error) {
	return s.makeBuffer("AllocFrom", func(w *core.Work) (*core.Buffer, error) {
		source, err := sourceOf(w, r)
		if err != nil {
			return nil, err
		}
		return w.Allocate(source, t.t, shape)
	})
}

func sourceOf(w *core.Work, r MemoryResource) (core.Source, error) {
	if p, ok := r.(*Pool); ok {
		return memory.HoldPool(w, p.handle())
	}
	if v := reflect.ValueOf(r); !v.IsValid() || v.Kind() == reflect.Pointer && v.IsNil() {
		return nil, errclass.Zero("MemoryResource")
	}
	var kind MemoryKind
	if err := core.Recovering("the MemoryResource's Kind", func() error { kind = r.Kind(); return nil }); err != nil {
		return nil, err
	}
	if kind < DeviceMemory || kind > ManagedMemory {
		return nil, errclass.Invalid("a %T holds %v; want DeviceMemory, PinnedMemory or ManagedMemory", r, kind)
	}
	return &memory.Custom{
		Value: r, Memory: driver.MemoryKind(kind),
		Obtain: func(s *core.Stream, bytes int) (driver.Ptr, error) {
			p, err := r.Allocate(cast[Stream](s), bytes)
			return driver.Ptr(p), err
		},
		Deallocate: func(s *core.Stream, p driver.Ptr, bytes int) error {
			return r.Deallocate(cast[Stream](s), Ptr(p), bytes)
		},
	}, nil
}

// A Pool is a [MemoryResource] that keeps freed memory for reuse, apart from the Device's other memory.
type Pool struct{ h core.Handle[*memory.Pool] }

func (p *Pool) handle() *core.Handle[*memory.Pool] { return cast[core.Handle[*memory.Pool]](p) }

// PoolOptions configure a Pool. nil is the same as the zero value.
type PoolOptions struct {
	// Kind is DeviceMemory, PinnedMemory or ManagedMemory. The host may use the last two as soon as it gets them.
	Kind MemoryKind
	// Shareable lets a [Peer] lend the pool's buffers. A process that is lent one can reach the whole pool.
	// Managed memory cannot be shared.
	Shareable bool
	// MaxBytes is the most that may be in use at once. 0 is no limit.
	MaxBytes int
}

// PoolStats describe a Pool's memory.
type PoolStats struct {
	// BytesInUse was asked for and is not yet closed or deallocated. PeakBytesInUse is the most that it has been.
	BytesInUse, PeakBytesInUse int
	// BytesReserved is what the pool has taken from the system, in use or not. PeakBytesReserved is the most
	// that it has been.
	BytesReserved, PeakBytesReserved int
}

// NewPool makes an empty pool.
func (d *Device) NewPool(opts *PoolOptions) (p *Pool, err error) {
	opts = orZero(opts)
	config := driver.PoolConfig{Kind: driver.MemoryKind(opts.Kind), Shareable: opts.Shareable, MaxBytes: opts.MaxBytes}
	return create[Pool](d.core(), "NewPool", func(d *core.Device) (*memory.Pool, error) { return memory.NewPool(d, config) })
}

// Kind says what memory the pool holds.
func (p *Pool) Kind() MemoryKind {
	if pool, err := p.handle().Get(); err == nil {
		return MemoryKind(pool.Config.Kind)
	}
	return DeviceMemory
}

// Stats returns the pool's figures.
func (p *Pool) Stats() (stats PoolStats, err error) {
	use, err := get(p.handle(), "Pool.Stats", (*memory.Pool).Use)
	return PoolStats(use), err
}

// Trim gives unused memory back to the system, while at least keep bytes stay reserved. Memory counts as unused
// once the work on it was waited for. A GPU's driver may keep the memory of a Shareable pool.
func (p *Pool) Trim(keep int) error {
	return call(p.handle(), "Pool.Trim", func(p *memory.Pool) error { return p.Trim(keep) })
}

// SetAccess lets the kernels of another GPU use the pool's buffers, present and future, or stops them.
func (p *Pool) SetAccess(user *Device, allowed bool) error {
	defer runtime.KeepAlive(user)
	return call(p.handle(), "Pool.SetAccess", func(p *memory.Pool) error { return p.SetAccess(user.state(), allowed) })
}

// Allocate returns raw memory for use in s's order. Nothing tracks its use: [Stream.AllocFrom] is the safe way.
// It is for building a MemoryResource on a Pool. What is not deallocated is freed by [Device.Close], and until
// then the collector leaves the Device open.
func (p *Pool) Allocate(s *Stream, bytes int) (Ptr, error) {
	ptr, err := produce(s, "Pool.Allocate", func(w *core.Work) (driver.Ptr, error) { return memory.AllocateRaw(w, p.handle(), bytes) })
	return Ptr(ptr), err
}

// Deallocate frees what Allocate returned, after s's work so far. It works on a closed Pool too.
func (p *Pool) Deallocate(s *Stream, ptr Ptr, bytes int) error {
	return memory.DeallocateRaw(s.core(), "Pool.Deallocate", p.handle(), driver.Ptr(ptr), bytes)
}

// Close refuses new allocations. The pool goes when its last buffer is freed.
func (p *Pool) Close() error { return p.handle().Close() }

// A Location is where managed memory can be: on the GPU with that ordinal, or [OnHost].
type Location int

// The Locations that are not GPUs.
const (
	// OnHost is the CPU's memory.
	OnHost Location = -1
	// Nowhere is for advice that needs no Location, and in a [Placement] means that none is set.
	Nowhere Location = -2
)

// String gives "the host", "nowhere", or a GPU as in "GPU 0".
func (l Location) String() string { return memory.Location(l).String() }

// Location returns the GPU's ordinal, or OnHost for the CPU device.
func (d *Device) Location() Location {
	if d.state().Ctx == nil {
		return Nowhere
	}
	return Location(d.state().Properties.Ordinal)
}

// Advice tells the driver how managed memory will be used. It changes speed, and never results.
type Advice int

// The kinds of Advice.
const (
	// ReadMostly gives each side that reads a copy of its own, and makes writes slow.
	ReadMostly Advice = iota + 1
	// NotReadMostly undoes ReadMostly.
	NotReadMostly
	// PreferLocation keeps the memory at a Location, where others reach it without moving it if they can.
	PreferLocation
	// NoPreferredLocation undoes PreferLocation.
	NoPreferredLocation
	// AccessedBy keeps the memory mapped at a Location, wherever it lies.
	AccessedBy
	// NotAccessedBy undoes AccessedBy for a Location.
	NotAccessedBy
)

// A Placement is the advice that holds for every page of a buffer.
type Placement struct {
	// ReadMostly is set if that advice holds.
	ReadMostly bool
	// Preferred is the Location given with [PreferLocation], or Nowhere.
	Preferred Location
	// LastPrefetch is where the latest Prefetch asked for, whether or not it has run.
	LastPrefetch Location
	// AccessedBy lists the Locations given with that advice.
	AccessedBy []Location
}

// Advise applies advice to the pages that a managed buffer spans. Only PreferLocation, AccessedBy and NotAccessedBy
// read at. The CPU device, where nothing moves, checks the call and ignores it.
func (b *Buffer) Advise(advice Advice, at Location) error {
	return call(b.core(), "Advise", func(b *core.Buffer) error { return memory.Advise(b, driver.Advice(advice), memory.Location(at)) })
}

// Placement asks the driver what advice a managed buffer has. The CPU device keeps none, and says so with ErrNotSupported.
func (b *Buffer) Placement() (Placement, error) {
	p, err := get(b.core(), "Placement", memory.Placement)
	if err != nil {
		return Placement{Preferred: Nowhere, LastPrefetch: Nowhere}, err
	}
	return Placement{p.ReadMostly, Location(p.Preferred), Location(p.LastPrefetch), castSlice[Location](p.AccessedBy)}, nil
}

// Prefetch moves the pages that a managed buffer spans, in the stream's order, so that their next use does not
// fault on each. It is only a hint, which a capture and the CPU device drop.
func (s *Stream) Prefetch(b *Buffer, to Location) error {
	return s.do("Prefetch", func(w *core.Work) error { return memory.Prefetch(w, b.core(), memory.Location(to)) })
}
