package core

import (
	"fmt"
	"sync/atomic"

	"go.uber.org/multierr"

	"github.com/gocudacore/cuda/internal/arrays/dtype"
	"github.com/gocudacore/cuda/internal/arrays/strides"
	"github.com/gocudacore/cuda/internal/core/order"
	"github.com/gocudacore/cuda/internal/driver"
	"github.com/gocudacore/cuda/internal/errclass"
)

// An Allocation is the memory behind a Buffer and its views.
//
// Alloc spends much of its time making this and the Buffer, so both are kept small, with all that a launch reads of
// each in its first cache line.
type Allocation struct {
	// special is set once ReadOnly, Placeholder, imported, loans or producer is.
	special atomic.Bool
	// loans counts the Sends that await their Reclaim, during which the memory must not be written.
	loans    atomic.Int32
	ReadOnly bool
	// Placeholder is set for a graph's allocation node, which has no real address.
	Placeholder bool
	// Texels is set for a TextureArray, whose Ptr is only an offset.
	Texels bool
	// Grows is set if Bytes can change.
	Grows bool
	// imported is set for another process's handle, which may have been opened as other Allocations too.
	imported bool
	// listed is set if addresses has it.
	listed bool
	// counted memory shows in Stats and LiveBuffers, with its dtype and shape.
	counted bool

	Resource
	Owner   Owner // nil if there is nothing to free
	Ptr     driver.Ptr
	Bytes   int
	Kind    driver.MemoryKind
	history order.History

	dtype *dtype.Type
	shape []int
	dims  [4]int // spares small ranks an allocation for their shape and strides

	producer Producer
}

// NewImported returns the Allocation for one opening of another process's handle.
func NewImported(owner Owner, p driver.Ptr, kind driver.MemoryKind) *Allocation {
	a := &Allocation{Owner: owner, Ptr: p, Kind: kind, imported: true}
	a.special.Store(true)
	return a
}

// An Owner takes memory back.
type Owner interface {
	// Free gives the memory back after the work that uses it, and then retires a. It does not block.
	Free(a *Allocation) error
}

// An OwnerFunc is an Owner that calls the function, which may block, once the work is done.
type OwnerFunc func() error

// Free implements Owner.
func (f OwnerFunc) Free(a *Allocation) error { return a.AfterUsers(f) }

// A Source is where allocations come from and go back to.
type Source interface {
	Owner
	Kind() driver.MemoryKind
	// Allocate returns a.Bytes, which is above zero. ordered memory exists only from this point of s on.
	Allocate(s *Stream, a *Allocation) (p driver.Ptr, ordered bool, err error)
}

// A PooledSource is a Source with a limit of its own, or that keeps track of empty buffers too.
type PooledSource interface {
	// Limit is the most bytes that it hands out at once, or 0.
	Limit() int
	// Empty returns the Owner of an allocation of no bytes, or nil.
	Empty() Owner
}

// MakeBuffer is Do for a call that makes a Buffer, which it hands to the user or, after a failure, closes.
func (s *Stream) MakeBuffer(name string, f func(*Work) (*Buffer, error)) (*Buffer, error) {
	w, err := s.Begin(name)
	if err != nil {
		return nil, err
	}
	b, err := f(w)
	// A library uses the workspace in its Local state in calls that do not name it, so the whole graph must keep it.
	if err == nil && w.Queue.Capture != nil && makingLocals.Inside() {
		w.Queue.Capture.Keep(b)
	}
	if err = w.End(err); err != nil && b != nil {
		err = multierr.Append(err, b.Life.Close())
	}
	return Collectable(b, err)
}

// Allocate makes a Buffer that is not yet Collectable.
func (w *Work) Allocate(source Source, t *dtype.Type, shape []int) (*Buffer, error) {
	if t == nil {
		return nil, ErrNoDType
	}
	a := &Allocation{Owner: source, Kind: source.Kind(), dtype: t, counted: true}
	b := &Buffer{DType: t}
	count, err := b.Layout.SetRowMajor(a.dims[:], t.Size(), shape)
	if err != nil {
		return nil, err
	}
	s, d := w.Stream, w.Queue.Dev
	b.device = s.device // which spares own the weak pointer
	if w.Queue.Capture != nil {
		s = d.Private
	}
	a.Dev, a.shape, a.Bytes = d, b.Layout.Shape, count*t.Size()
	if err = a.obtain(source, s); err != nil && a.Bytes <= d.Capacity(source) {
		err = d.Reclaim(err, func() error { return a.obtain(source, s) })
	}
	if err != nil {
		return nil, fmt.Errorf("%d bytes of %v, with %d in use: %w", a.Bytes, a.Kind, d.BytesInUse.Load(), err)
	}
	return d.own(a, b)
}

// ErrNoDType refuses the zero DType.
var ErrNoDType = errclass.Invalid("the DType is the zero value; use one such as cuda.Float32, or DTypeOf")

// RowMajor returns the dense layout of a type and a shape that the user gave.
func RowMajor(t *dtype.Type, shape []int) (strides.Layout, error) {
	if t == nil {
		return strides.Layout{}, ErrNoDType
	}
	return strides.RowMajor(t.Size(), shape)
}

// own registers a, and makes b, which has its DType and Layout, own it. If that fails it frees a.
func (d *Device) own(a *Allocation, b *Buffer) (*Buffer, error) {
	if a.Dev = d; a.counted {
		a.countBytes()
	}
	if err := d.Register(&a.Resource, "Buffer", a); err != nil {
		return nil, err
	}
	b.Life, b.Memory, b.Owns, b.Root = &a.Resource, a, true, b
	if b.device == nil {
		b.device = d.Handle()
	}
	return b.place(a.Ptr), nil
}

// Adopt is Allocate for memory that the caller obtained, and whose Bytes it has reserved. If it fails it frees a.
func (d *Device) Adopt(a *Allocation, t *dtype.Type, layout strides.Layout) (*Buffer, error) {
	a.counted, a.dtype, a.shape = true, t, layout.Shape
	d.Buffers.Add(1)
	return d.own(a, &Buffer{DType: t, Layout: layout})
}

// NewPlaceholder returns the Buffer of a graph's allocation node. It is never closed, and node is never asked to free it.
func (d *Device) NewPlaceholder(node Owner, address driver.Ptr, t *dtype.Type, layout strides.Layout) *Buffer {
	a := &Allocation{Owner: node, Placeholder: true, Resource: Resource{Dev: d, Noun: "Buffer"}}
	a.special.Store(true)
	return (&Buffer{Life: &a.Resource, Memory: a, Root: d.Handle(), DType: t, Layout: layout}).place(address)
}

// obtain gets a's memory, or leaves nothing behind.
func (a *Allocation) obtain(source Source, s *Stream) (err error) {
	d := a.Dev
	if a.Bytes == 0 {
		a.Owner = nil
		if pooled, ok := source.(PooledSource); ok {
			a.Owner = pooled.Empty()
		}
		d.Buffers.Add(1)
		return nil
	}
	if err := d.Reserve(a.Bytes); err != nil {
		return err
	}
	ordered := false
	if a.Ptr, ordered, err = source.Allocate(s, a); err != nil {
		d.Unreserve(a.Bytes)
		return err
	}
	d.Buffers.Add(1)
	q := s.State
	if d.Options.DetectRaces {
		q.Poison(a.Ptr, a.Bytes, ordered || a.Kind == driver.Device)
	}
	if ordered {
		a.ExistsFrom(q)
	}
	return nil
}

// ExistsFrom makes other streams wait for q's work so far before they first use a, which is not yet registered.
func (a *Allocation) ExistsFrom(q *Queue) {
	a.latest.Store(q)
	a.allocEvent = q.joinAllocEvent()
	if q.Borrowed != nil {
		q.Dev.Report("recording an allocation", multierr.Append(q.allocEvents.record(), q.Borrowed.record(q)))
	}
}

// Poison makes floats NaN and integers -1, so that reading what was never written shows. It fills host memory at once.
func (q *Queue) Poison(p driver.Ptr, bytes int, inOrder bool) {
	const poison = 0xFF
	if inOrder {
		q.Dev.Report("poisoning new memory", q.Driver.Fill(driver.StridedFill{Dst: p, Pattern: []byte{poison}, Shape: []int{bytes}, Strides: []int{1}}))
		return
	}
	host := p.HostBytes(bytes)
	host[0] = poison
	for filled := 1; filled < len(host); filled *= 2 {
		copy(host[filled:], host[:filled])
	}
}

// ReleaseResource implements Releaser.
func (a *Allocation) ReleaseResource() error {
	if a.listed {
		a.Dev.gpu.streams.addresses.remove(a)
	}
	a.Dev.gpu.streams.ForgetOutcomes(&a.history) // An error that refers to the Buffer would keep itself.
	if a.counted {
		a.Dev.Buffers.Add(-1)
		a.uncountBytes()
		a.Dev.NoteFree()
	}
	if a.Owner == nil {
		return a.Retire()
	}
	return a.Owner.Free(a)
}

// AddLoans counts a Send, or with -1 its Reclaim.
func (a *Allocation) AddLoans(n int32) {
	a.loans.Add(n)
	a.special.Store(true)
}

// CheckWritable fails for memory that is read-only or lent.
func (a *Allocation) CheckWritable() error {
	switch {
	case a.ReadOnly:
		return errclass.Invalid("the array is read-only")
	case a.loans.Load() > 0:
		return errclass.Invalid("the Buffer is lent to another process, and cannot be written until Reclaim")
	}
	return nil
}

func (a *Allocation) String() string {
	text := fmt.Sprintf("%v%v in %v", a.dtype, a.shape, a.Kind)
	if a.site != "" {
		text += ", made at " + a.site
	}
	return text
}

// FreeInOrder calls free with a stream that is past all the work that uses a, and then retires a.
func (a *Allocation) FreeInOrder(free func(*Allocation, driver.Stream) error) error {
	if q := a.soleUser(); q != nil {
		err := free(a, q.Driver)
		q.releaseAlive()
		return multierr.Append(err, a.Retire())
	}
	return a.AfterUsers(func() error { return free(a, a.Dev.Private.State.Driver) })
}

// soleUser returns the one stream that used a, held alive, if work can be put on it to follow all of a's.
func (a *Allocation) soleUser() *Queue {
	q := a.onlyUser()
	if q == nil {
		var room [2]*Queue
		if users := a.Users(room[:0]); len(users) == 1 {
			q = users[0]
		}
	}
	if q != nil && q.Borrowed == nil && (q.Dev == a.Dev || q.Dev.Ctx == a.Dev.Ctx) && q.alive.Acquire() {
		return q
	}
	return nil
}

// OpenSoleUser is soleUser for a stream that is still open, which it holds until the caller's Release. A closed stream
// counts as finished without a wait for later work, so what that work uses could be released under it.
func (a *Allocation) OpenSoleUser() *Queue {
	q := a.soleUser()
	if q == nil {
		return nil
	}
	defer q.releaseAlive()
	if !q.Uses.Acquire() {
		return nil
	}
	return q
}

// DeviceMemory is the context's own pool.
type DeviceMemory struct{}

// GraphOutput is DeviceMemory that a graph closes, and so is no leak of the user's.
type GraphOutput struct{ DeviceMemory }

// Kind implements Source.
func (DeviceMemory) Kind() driver.MemoryKind { return driver.Device }

// Allocate implements Source.
func (DeviceMemory) Allocate(s *Stream, a *Allocation) (driver.Ptr, bool, error) {
	p, err := s.State.Driver.Alloc(a.Bytes)
	return p, true, err
}

// Free implements Owner.
func (DeviceMemory) Free(a *Allocation) error {
	return a.FreeInOrder(func(a *Allocation, s driver.Stream) error { return s.Free(a.Ptr, a.Bytes) })
}
