package cuda

import (
	"fmt"
	"reflect"
	"slices"

	"github.com/gocudacore/cuda/internal/arrays"
	"github.com/gocudacore/cuda/internal/arrays/dtype"
	"github.com/gocudacore/cuda/internal/arrays/strides"
	"github.com/gocudacore/cuda/internal/driver"
	"github.com/gocudacore/cuda/internal/sys/thread"
)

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
	producer producer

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
		value: v, ptr: driver.Ptr(a.Address), dtype: a.Type, layout: a.Layout, producer: producer{handle: a.Stream},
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
	var err error
	o.reachable, err = d.reaches(b)
	return o, err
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
		value: v, ptr: driver.Ptr(a.Ptr), dtype: a.DType.t, producer: producer{handle: a.Stream}, sized: true, readOnly: a.ReadOnly,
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
	o.producer.gpu = d.properties.Ordinal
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
	// Memory that every GPU uses alike says nothing of whose default stream is meant.
	if !d.IsCPU() && (o.kind == DeviceMemory || o.producer.handle != defaultStream) {
		o.producer.gpu = l.Ordinal
	}
	return nil
}

func errUnsized(v any) error {
	return invalid("a %T has an address but no size in bytes; describe it with an ArrayInterface", v)
}

func (o operand) describe() ArrayInterface {
	a := ArrayInterface{Ptr: Ptr(o.ptr), DType: DType{o.dtype}, ReadOnly: o.readOnly, Stream: o.producer.handle}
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
