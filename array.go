package cuda

import (
	"fmt"
	"reflect"
	"runtime"
	"slices"

	"github.com/gocudacore/cuda/internal/arrays"
	"github.com/gocudacore/cuda/internal/driver"
	"github.com/gocudacore/cuda/internal/dtype"
	"github.com/gocudacore/cuda/internal/strides"
	"github.com/gocudacore/cuda/internal/thread"
)

// ArrayInterface describes a device array, as version 3 of the CUDA Array Interface does. It is an [Array] itself.
type ArrayInterface struct {
	// Ptr is the address of the first element, or 0 for an empty array.
	Ptr   Ptr
	DType DType
	Shape []int
	// Strides are in bytes. nil is row-major.
	Strides  []int
	ReadOnly bool
	// Stream is the CUstream that the array's pending work is on; 1 is the legacy default stream. Our work waits
	// for it, and it waits for ours. 0 asks for no ordering.
	Stream uintptr
}

// An Array is device memory that can be given wherever a [Buffer] can be read or written. It stays referenced
// until the work that uses it is done.
type Array interface{ CUDAArrayInterface() ArrayInterface }

// CUDAArrayInterface returns a.
func (a ArrayInterface) CUDAArrayInterface() ArrayInterface { return a }

// CUDAArrayInterface describes b to another library. Its Stream is one that comes after all the work enqueued
// on b so far. Keep b reachable and open while the description is used. A closed buffer gives the zero value.
func (b *Buffer) CUDAArrayInterface() ArrayInterface {
	if _, asking := askingHolders.Current(); asking && b.check() == nil {
		return b.operand().describe()
	}
	if b == nil || b.life == nil || b.memory.placeholder != nil || b.life.acquire() != nil {
		return ArrayInterface{}
	}
	defer runtime.KeepAlive(b)
	defer b.life.release()
	a := b.operand().describe()
	if b.count > 0 {
		var err error
		a.Stream, err = b.coveringStream()
		b.life.dev.report("ordering a Buffer's streams", err)
	}
	return a
}

// coveringStream is the stream that used b last, made to wait for the others. If that cannot be promised to
// last, it is the Device's.
func (b *Buffer) coveringStream() (uintptr, error) {
	users := b.life.users(nil)
	if len(users) == 0 {
		return b.memory.producer, nil
	}
	q := users[0]
	if q.borrowed != nil || q.uses.Closed() || q.private() {
		q = b.life.dev.stream.q
	}
	return q.handle, q.whileAlive(func() error {
		for _, other := range users {
			if other == q {
				continue
			}
			m := other.mark()
			if err := other.precede(q.stream); err != nil {
				return err
			}
			q.follows(other.dev, m)
		}
		return b.life.usedOn(q)
	})
}

// Describe returns what a launch would see of array, and where it lives. It copies nothing. For Go memory, Ptr
// is 0. A look-alike that has only an address has no DType and no Shape, and one with a size too is bytes.
func (s *Stream) Describe(array any) (ArrayInterface, MemoryKind, error) {
	w, err := s.begin("Describe")
	if err != nil {
		return ArrayInterface{}, 0, err
	}
	o, err := w.q.dev.recognise(array)
	if err = w.end(err); err != nil {
		return ArrayInterface{}, 0, err
	}
	return o.describe(), o.kind, nil
}

// Wrap returns a view of another library's device array, without a copy. The array stays referenced while the
// view is reachable or has work pending, and each use is ordered with the array's stream, which must last as long.
// An array with a size but no element type is wrapped as bytes. A Buffer gives a view of itself.
func (s *Stream) Wrap(array any) (*Buffer, error) {
	w, err := s.begin("Wrap")
	if err != nil {
		return nil, err
	}
	b, err := w.q.dev.wrap(array)
	if err = w.end(err); err != nil {
		return nil, err
	}
	return b, nil
}

func (d *Device) wrap(array any) (*Buffer, error) {
	o, err := d.recognise(array)
	switch {
	case err != nil:
		return nil, err
	case o.buffer != nil:
		return o.buffer.at(0, o.buffer.dtype, o.buffer.layout), nil
	case o.kind == GoMemory:
		return nil, invalid("a %T is Go memory, which kernels cannot keep using; use Upload", array)
	case !o.sized:
		return nil, errUnsized(array)
	case !o.reachable:
		return nil, errUnreachable(d)
	}
	b, err := d.foreignBuffer(&o)
	if err == nil {
		b.tie()
	}
	return b, err
}

// foreignBuffer returns a view of o, with no backstop.
func (d *Device) foreignBuffer(o *operand) (*Buffer, error) {
	described := o.describe()
	if !o.sized {
		described.DType = Uint8
	}
	layout, err := strides.New(described.DType.Size(), described.Shape, described.Strides)
	if err != nil {
		return nil, err
	}
	a := &allocation{source: &foreignMemory{o.value}, ptr: o.ptr, kind: o.kind, readOnly: o.readOnly, producer: o.producer}
	a.special.Store(true)
	b, err := d.ownedBuffer(a, described.DType, layout)
	if err != nil {
		return nil, err
	}
	b.owns = false
	return b, nil
}

// foreignMemory keeps another library's array referenced.
type foreignMemory struct{ array any }

func (m *foreignMemory) free(a *allocation) error {
	a.afterUsers(func() error {
		m.array = nil
		return nil
	})
	return nil
}

// An operand is any array, as the recogniser sees it.
type operand struct {
	value  any
	buffer *Buffer       // if it is ours
	host   *arrays.Array // if it is Go memory

	ptr   driver.Ptr
	kind  MemoryKind
	dtype *dtype.Type // nil if unknown
	// layout's Strides are nil for a foreign array that is row-major.
	layout   strides.Layout
	count    int
	producer uintptr

	sized, contiguous, readOnly, reachable bool
}

// A bufferHolder is an array whose memory is one of our Buffers.
type bufferHolder interface{ heldBuffer() *Buffer }

func (b *Buffer) heldBuffer() *Buffer { return b }

func (b *Buffer) operand() operand {
	return operand{
		value: b, buffer: b, ptr: b.ptr, kind: b.memory.kind, dtype: b.dtype.t, layout: b.layout, count: b.count,
		producer: b.memory.producer, sized: true, contiguous: b.contiguous, readOnly: b.memory.readOnly,
	}
}

// recognise is the one place that decides what an array is. The error matches arrays.ErrNotArray if v is none.
func (d *Device) recognise(v any) (o operand, err error) {
	switch v := v.(type) {
	case *Buffer:
		return d.recogniseBuffer(v)
	case Array:
		return d.recogniseArray(v)
	case DLPackTensor:
		return d.recogniseDLPack(v)
	case Ptr:
		o = operand{value: v, ptr: driver.Ptr(v), contiguous: true}
		return o, d.locate(&o, 0, 0)
	}
	a, err := arrays.Recognise(v)
	if err != nil {
		return o, err
	}
	o = operand{
		value: v, ptr: driver.Ptr(a.Address), dtype: a.Type, layout: a.Layout, producer: a.Stream,
		sized: a.Sized || a.Host != nil, contiguous: true, readOnly: a.ReadOnly,
	}
	lo, hi := 0, 0
	if o.sized {
		o.count, o.contiguous = a.Layout.Len(), a.Layout.Contiguous()
		lo, hi = a.Layout.Extent()
	}
	if a.Host != nil {
		host := a
		o.host, o.kind, o.ptr = &host, GoMemory, 0
		return o, nil
	}
	return o, d.locate(&o, lo, hi)
}

func (d *Device) recogniseBuffer(b *Buffer) (operand, error) {
	if err := b.check(); err != nil {
		return operand{}, err
	}
	o := b.operand()
	o.reachable = d.checkReach(b) == nil
	return o, nil
}

func (d *Device) recogniseArray(v Array) (o operand, err error) {
	a, held, err := askArray(v)
	if err != nil {
		return o, err
	}
	if held != nil {
		return d.recogniseBuffer(held)
	}
	if a.DType.t == nil {
		return o, invalid("the ArrayInterface of a %T has no DType, as when its Buffer is closed", v)
	}
	o = operand{
		value: v, ptr: driver.Ptr(a.Ptr), dtype: a.DType.t, producer: a.Stream, sized: true, readOnly: a.ReadOnly,
		layout: strides.Layout{Shape: a.Shape, Strides: a.Strides, Elem: a.DType.Size()},
	}
	var lo, hi int
	if o.count, lo, hi, o.contiguous, err = strides.Check(o.layout.Elem, a.Shape, a.Strides); err != nil {
		return o, fmt.Errorf("the ArrayInterface of a %T: %w", v, err)
	}
	return o, d.locate(&o, lo, hi)
}

// askArray survives a nil or broken Array. A type that embeds a Buffer, and describes just that, is the Buffer.
func askArray(v Array) (a ArrayInterface, held *Buffer, err error) {
	defer func() {
		if value := recover(); value != nil {
			err = invalid("the CUDAArrayInterface method of a %T panicked: %v", v, value)
		}
	}()
	if holder, ok := v.(bufferHolder); ok {
		if held = holder.heldBuffer(); held.check() != nil {
			return a, nil, held.check()
		}
	}
	if held != nil {
		if askingHolders.Run(held, func() { a = v.CUDAArrayInterface() }); reflect.DeepEqual(a, held.operand().describe()) {
			return a, held, nil
		}
	}
	return v.CUDAArrayInterface(), nil, nil
}

// askingHolders keeps a Buffer from ordering its streams when we only want to know whether a type describes it.
var askingHolders thread.Scope[*Buffer]

// locate asks the driver what a foreign address is, and checks that the bytes from lo to hi around it are there.
func (d *Device) locate(o *operand, lo, hi int) error {
	if o.sized && o.count == 0 {
		o.ptr, o.reachable = 0, true
		return nil
	}
	l, err := d.ctx.Locate(o.ptr)
	switch offset := int(o.ptr - l.Base); {
	case err != nil:
		return err
	case l.Kind == driver.Unknown:
		return invalid("a %T points to %#x, which is not memory that %s knows: it may be freed, or the host's", o.value, o.ptr, d.Name())
	case l.Bytes > 0 && (lo < -offset || hi > l.Bytes-offset):
		return invalid("a %T spans bytes %d to %d of an allocation of %d", o.value, offset+lo, offset+hi, l.Bytes)
	}
	o.kind, o.reachable = MemoryKind(l.Kind), l.Reachable
	return nil
}

// checkReach says whether this Device's kernels can use b.
func (d *Device) checkReach(b *Buffer) error {
	if b.life.dev.space == d.space || b.count == 0 {
		return nil
	}
	if !d.IsCPU() && !b.life.dev.IsCPU() {
		if l, err := d.ctx.Locate(b.ptr); err != nil || l.Reachable {
			return err
		}
	}
	return errUnreachable(d)
}

func errUnreachable(d *Device) error {
	return invalid("the memory belongs to another device, and %s cannot reach it; copy it here first", d.Name())
}

func errUnsized(v any) error {
	return invalid("a %T has an address but no size in bytes; describe it with an ArrayInterface", v)
}

func (o operand) describe() ArrayInterface {
	a := ArrayInterface{Ptr: Ptr(o.ptr), DType: DType{o.dtype}, ReadOnly: o.readOnly, Stream: o.producer}
	if o.buffer != nil && o.buffer.memory.loans.Load() > 0 {
		a.ReadOnly = true
	}
	if !o.sized {
		return a
	}
	if o.dtype == nil {
		a.DType = Uint8
	}
	a.Shape = append([]int{}, o.layout.Shape...)
	if !o.contiguous {
		a.Strides = slices.Clone(o.layout.Strides)
	}
	return a
}

// split reads an array of Go arrays, such as [4]float32, as an array of their numbers with more axes.
// It reports whether that changed anything.
func (o *operand) split() bool {
	if o.dtype == nil || o.dtype.GoType().Kind() != reflect.Array {
		return false
	}
	layout, err := o.fullLayout()
	if err != nil {
		return false
	}
	whole := arrays.Array{Type: o.dtype, Layout: layout}
	if o.host != nil {
		whole = *o.host
	}
	parts := whole.Scalars()
	if parts.Type == o.dtype {
		return false
	}
	if o.host != nil {
		o.host = &parts
	}
	o.dtype, o.layout, o.count = parts.Type, parts.Layout, parts.Layout.Len()
	return true
}

// fullLayout has strides, and nothing that the array's owner could change.
func (o *operand) fullLayout() (strides.Layout, error) {
	if o.buffer != nil || o.host != nil {
		return o.layout, nil
	}
	return strides.New(o.layout.Elem, o.layout.Shape, o.layout.Strides)
}

// useOperand holds a device array for the work.
func (w *work) useOperand(o *operand, writes bool) error {
	if writes && o.readOnly {
		return invalid("the %T is read-only", o.value)
	}
	if o.buffer != nil {
		return w.use(o.buffer, writes)
	}
	if o.host != nil {
		return w.refuseCapture(fmt.Sprintf("Go memory (a %T; use a pinned Buffer)", o.value))
	}
	if o.ptr == 0 {
		return nil
	}
	if w.q.capture != nil {
		// A graph holds another library's array as it holds anything else.
		b, err := w.q.dev.foreignBuffer(o)
		if err != nil {
			return err
		}
		w.temporary = append(w.temporary, b)
		return w.use(b, writes)
	}
	w.foreign = append(w.foreign, o.value)
	w.orderWith(o.producer)
	return nil
}
