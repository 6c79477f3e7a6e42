package core

import (
	"cmp"
	"fmt"
	"reflect"
	"runtime"
	"sync/atomic"
	"unsafe"

	"github.com/gocudacore/cuda/internal/arrays/dtype"
	"github.com/gocudacore/cuda/internal/arrays/strides"
	"github.com/gocudacore/cuda/internal/core/order"
	"github.com/gocudacore/cuda/internal/driver"
	"github.com/gocudacore/cuda/internal/errclass"
	"github.com/gocudacore/cuda/internal/sys/goroutine"
)

// A Buffer is a typed, shaped, strided part of an Allocation.
type Buffer struct {
	// Life is what a use holds: the allocation's own, or a global variable's Program.
	Life       *Resource
	Memory     *Allocation
	Ptr        driver.Ptr
	DType      *dtype.Type
	Contiguous bool
	// Owns says that the Buffer was made as an owner, and not as a view. Own does not change it: see ownerID.
	Owns bool
	// Unordered leaves the Buffer's uses out of automatic ordering. Its views inherit that.
	Unordered bool
	// claim is a view's ownerID, from its first Own on.
	claim atomic.Uint32
	// noted remembers that the history has the latest use already.
	noted order.Memo

	Count int
	// Layout's slices may point into the Buffer. What outlives a call must keep a Clone, or the Buffer is never collected.
	Layout strides.Layout
	// Root is the object whose collection closes Life: the allocation's first Buffer, a Program or a Graph's Handle.
	// A view keeps it reachable. An allocation node has the DeviceHandle.
	Root any
	// cleanup is only in a Root. It needs no lock, as only the first Close touches it.
	cleanup *cleanupSlot
	// device is only in a Root, and keeps the Device open.
	device *DeviceHandle
	batch  atomic.Pointer[sliceBatch]
}

// place gives b its address, once it has its Layout.
func (b *Buffer) place(ptr driver.Ptr) *Buffer {
	if b.Count, b.Contiguous = b.Layout.Measure(); b.Count > 0 {
		b.Ptr = ptr
	}
	return b
}

// At returns a view of b's memory that starts at ptr.
func (b *Buffer) At(ptr driver.Ptr, t *dtype.Type, layout strides.Layout) *Buffer {
	return (&Buffer{Life: b.Life, Memory: b.Memory, Root: b.Root, Unordered: b.Unordered, DType: t, Layout: layout}).place(ptr)
}

// A slice is a view with room for its Layout, up to rank 2.
type slice struct {
	Buffer
	dims [4]int
}

// A sliceBatch is memory for the next slices of one Buffer. Loops make a slice for each launch, and a call of Go's
// allocator costs as much as all a launch's checks. The slices share a Root, so it is no harm that one keeps all.
type sliceBatch struct {
	taken  atomic.Int32
	slices []slice
}

// Slice returns a view of part of an axis.
func (b *Buffer) Slice(axis, lo, hi, step int) (*Buffer, error) {
	if err := b.Check(); err != nil {
		return nil, err
	}
	v := b.nextSlice()
	v.Life, v.Memory, v.Root, v.DType, v.Unordered = b.Life, b.Memory, b.Root, b.DType, b.Unordered
	offset, err := b.Layout.Slice(&v.Layout, v.dims[:], axis, lo, hi, step)
	if err != nil {
		return nil, err
	}
	return v.place(b.Ptr + driver.Ptr(offset)), nil
}

// nextSlice doubles the size of each batch, so that a Buffer that is sliced once pays for one.
func (b *Buffer) nextSlice() *slice {
	if !b.Owns { // A view must not keep its slices, or slicing each slice in turn would keep them all.
		return new(slice)
	}
	size := 1
	if batch := b.batch.Load(); batch != nil {
		if i := int(batch.taken.Add(1)); i < len(batch.slices) {
			return &batch.slices[i]
		}
		size = min(2*len(batch.slices), 32)
	}
	batch := &sliceBatch{slices: make([]slice, size)}
	b.batch.Store(batch)
	return &batch.slices[0]
}

// Collectable has a new Buffer closed when it becomes unreachable, and may wait as Pace does.
// It passes an error on, to suit the Buffer's maker.
func Collectable(b *Buffer, err error) (*Buffer, error) {
	if err != nil {
		return nil, err
	}
	b.cleanup = newCleanupSlot(b.Life)
	b.Memory.Pace()
	return b, nil
}

func (b *Buffer) String() string {
	if b == nil || b.Life == nil {
		return "no buffer"
	}
	text := fmt.Sprintf("%v%v in %v", b.DType, b.Layout.Shape, b.Memory.Kind)
	if b.Life.Uses.Closed() {
		text += " (closed)"
	}
	return text
}

// Check refuses a nil, zero or closed Buffer.
func (b *Buffer) Check() error {
	switch {
	case b == nil || b.Life == nil:
		return errclass.Zero("Buffer")
	case b.Life.Uses.Closed():
		return b.Life.closedError()
	}
	return nil
}

// ErrNoAddress refuses an allocation node where its address would go to a place that a graph could not change.
var ErrNoAddress = errclass.Unsupported("an allocation node has no address until its graph is instantiated; use Stream.Alloc")

// CheckAddress is Check, and refuses an allocation node too.
func (b *Buffer) CheckAddress() error {
	err := b.Check()
	if err == nil && b.Memory.Placeholder {
		return ErrNoAddress
	}
	return err
}

// Address is 0 if CheckAddress fails.
func (b *Buffer) Address() driver.Ptr {
	if b.CheckAddress() != nil {
		return 0
	}
	return b.Ptr
}

// Hold keeps b's memory until Release.
func (b *Buffer) Hold() (*Buffer, error) {
	if err := b.Check(); err != nil {
		return nil, err
	}
	return b, b.Life.Acquire()
}

// Release undoes Hold.
func (b *Buffer) Release() {
	b.Life.Release()
	runtime.KeepAlive(b)
}

// HostSlice returns the memory as a Go slice, whose elements must be of type elem unless that is nil.
func (b *Buffer) HostSlice(elem reflect.Type) (any, error) {
	slice, err := b.holdForHost(elem)
	if err == nil {
		b.Release()
	}
	return slice, err
}

// holdForHost is Hold for memory that can be a Go slice, which it returns. It works inside a host function too.
func (b *Buffer) holdForHost(elem reflect.Type) (any, error) {
	if err := b.Check(); err != nil {
		return nil, err
	}
	elem = cmp.Or(elem, b.DType.GoType())
	switch want, err := dtype.Of(elem); {
	case err != nil:
		return nil, err
	case !dtype.Equivalent(want, b.DType) || want.Size() != b.DType.Size():
		return nil, errclass.Invalid("the Buffer holds %v, not %v; Buffer.View reinterprets it", b.DType, elem)
	case b.Memory.Kind == driver.Device:
		return nil, errclass.Invalid("the host cannot reach device memory; use Download, or allocate with AllocPinned or AllocManaged")
	case b.Memory.ReadOnly:
		return nil, errclass.Invalid("the array is read-only, and a Go slice is not; use Download")
	case !b.Contiguous:
		return nil, errclass.Invalid("the view has strides %v, and a Go slice must be contiguous", b.Layout.Strides)
	case uintptr(b.Ptr)%uintptr(elem.Align()) != 0:
		return nil, errclass.Invalid("the view's address is not aligned for %v", b.DType)
	case !b.Life.Uses.Acquire():
		return nil, b.Life.closedError()
	}
	return SliceAt(b.Ptr, elem, b.Count), nil
}

// SliceAt returns host memory as a Go slice.
func SliceAt(p driver.Ptr, elem reflect.Type, count int) any {
	if count == 0 {
		return reflect.MakeSlice(reflect.SliceOf(elem), 0, 0).Interface()
	}
	return reflect.SliceAt(elem, unsafe.Pointer(&p.HostBytes(1)[0]), count).Interface()
}

// Describing is set to a Buffer while package cuda calls the CUDAArrayInterface method of a type that embeds it, to
// learn whether the type overrides that method. That Buffer's Export then neither exposes nor orders anything.
var Describing goroutine.Scope[*Buffer]

// Export exposes b to another library, with a stream that comes after all its work. It is zero if b is unusable.
func (b *Buffer) Export() Description {
	if embedded, _ := Describing.Current(); embedded == b && b.Check() == nil {
		return b.Describe()
	}
	if b.CheckAddress() != nil || b.Life.Acquire() != nil {
		return Description{}
	}
	defer b.Release()
	b.Expose()
	d := b.Describe()
	if b.Count > 0 {
		var err error
		d.Stream, err = b.joinUsers()
		b.Life.Dev.Report("ordering a Buffer's streams", err)
	}
	return d
}
