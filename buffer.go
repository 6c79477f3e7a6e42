package cuda

import (
	"context"
	"reflect"
	"slices"
	"strconv"
	"unsafe"

	"go.uber.org/multierr"

	"github.com/gocudacore/cuda/internal/arrays/dtype"
	"github.com/gocudacore/cuda/internal/arrays/strides"
	"github.com/gocudacore/cuda/internal/core"
	"github.com/gocudacore/cuda/internal/core/loan"
	"github.com/gocudacore/cuda/internal/driver"
	"github.com/gocudacore/cuda/internal/errclass"
)

// A Buffer is a typed, shaped, strided array that kernels can use.
//
// One that was allocated, uploaded or received owns its memory. The rest are views: they share their owner's
// memory, keep it reachable, and end when it is closed. [Buffer.Own] makes a view the owner.
type Buffer struct{ b core.Buffer }

func (b *Buffer) core() *core.Buffer { return cast[core.Buffer](b) }

func coreBuffers(buffers []*Buffer) []*core.Buffer { return castSlice[*core.Buffer](buffers) }

// Ptr is a raw device address. A plain integer is never taken for one.
type Ptr uintptr

// DType returns the type of the elements.
func (b *Buffer) DType() DType { return DType{orZero(b).b.DType} }

// Rank returns the number of axes, which is 0 for a single element.
func (b *Buffer) Rank() int { return len(orZero(b).b.Layout.Shape) }

// Shape returns the extent of each axis, in a new slice.
func (b *Buffer) Shape() []int {
	if b == nil {
		return nil
	}
	return append([]int{}, b.b.Layout.Shape...)
}

// Strides returns the bytes from one element to the next along each axis, in a new slice.
func (b *Buffer) Strides() []int {
	if b == nil {
		return nil
	}
	return append([]int{}, b.b.Layout.Strides...)
}

// Len returns the number of elements.
func (b *Buffer) Len() int { return orZero(b).b.Count }

// Contiguous reports whether the elements lie in row-major order with no gaps, as a pointer parameter needs.
func (b *Buffer) Contiguous() bool { return b != nil && b.b.Contiguous }

// Kind says where the memory lives.
func (b *Buffer) Kind() MemoryKind {
	if b == nil || b.b.Memory == nil {
		return DeviceMemory
	}
	return MemoryKind(b.b.Memory.Kind)
}

// Device returns the Device that the buffer was made from.
func (b *Buffer) Device() *Device { return cast[Device](b.core().Device()) }

// Ptr returns the address of the first element, or 0 if the buffer is empty or closed. Use through it is not
// ordered, and must be done before Close.
//
// The collector cannot see an address, so from now on only Close frees the memory: its owner's, or the Device's.
// If the program drops the buffer instead, [DeviceOptions.Logger] gets one warning.
func (b *Buffer) Ptr() Ptr { return Ptr(b.core().Expose()) }

// String gives the type, the shape and the kind of memory, as in "float32[2 3] in device memory". It reads no element.
func (b *Buffer) String() string { return b.core().String() }

// Close ends the buffer and all its views. The memory is freed after the work already enqueued on every stream, once
// no graph or other process holds it. Close does not wait for that, but like a launch it may wait for room in a
// stream's full queue. A view's Close does nothing.
func (b *Buffer) Close() error { return failed("Buffer.Close", b.core().Close()) }

// Own makes b the owner of the whole of its memory, and returns b. Its Close then frees that memory and ends every
// view. The former owner becomes a view, whose Close does nothing, so a function can defer the Close of what it
// allocates and still return a view for its caller to close. Any of them can take the memory back with Own.
//
// A [Program]'s variable and a graph's memory cannot be owned.
func (b *Buffer) Own() (*Buffer, error) {
	if err := b.core().Own(); err != nil {
		return nil, failed("Own", err)
	}
	return b, nil
}

// View returns the same bytes as another type. If the sizes differ the last axis, which must be dense, is rescaled.
func (b *Buffer) View(t DType) (*Buffer, error) {
	return b.view("View", t, func(l strides.Layout) (strides.Layout, error) {
		if t.t == nil {
			return l, core.ErrNoDType
		}
		return l.View(t.Size())
	})
}

// Slice returns the view from lo up to hi along the first axis.
func (b *Buffer) Slice(lo, hi int) (*Buffer, error) {
	v, err := b.core().Slice(0, lo, hi, 1)
	return cast[Buffer](v), failed("Slice", err)
}

// SliceAxis returns the view of every step-th index from lo up to hi along an axis. A negative step walks the
// same range backwards, from hi-1, and a negative axis counts from the last.
func (b *Buffer) SliceAxis(axis, lo, hi, step int) (*Buffer, error) {
	v, err := b.core().Slice(axis, lo, hi, step)
	return cast[Buffer](v), failed("SliceAxis", err)
}

// Reshape returns a view with the same elements in row-major order. One extent may be -1, for whatever is left.
// It never copies, so it refuses a shape that the strides cannot express.
func (b *Buffer) Reshape(shape ...int) (*Buffer, error) {
	return b.view("Reshape", b.DType(), func(l strides.Layout) (strides.Layout, error) { return l.Reshape(slices.Clone(shape)) })
}

// Transpose returns a view whose axis i is b's axes[i]. With no axes it reverses them.
func (b *Buffer) Transpose(axes ...int) (*Buffer, error) {
	return b.view("Transpose", b.DType(), func(l strides.Layout) (strides.Layout, error) { return l.Transpose(axes) })
}

// Broadcast returns a view that repeats b's elements to fill shape, by NumPy's rules. It is for reading.
func (b *Buffer) Broadcast(shape ...int) (*Buffer, error) {
	return b.view("Broadcast", b.DType(), func(l strides.Layout) (strides.Layout, error) { return l.Broadcast(slices.Clone(shape)) })
}

// Unordered returns a view that is left out of automatic ordering and of race detection, as are the views made from
// it. It is for memory that is shared with running work, such as a flag that tells a kernel to stop.
// A nil or zero Buffer gives nil, and a closed one a closed view.
func (b *Buffer) Unordered() *Buffer {
	if b == nil || b.b.Life == nil {
		return nil
	}
	v := b.b.At(b.b.Ptr, b.b.DType, b.b.Layout)
	v.Unordered = true
	return cast[Buffer](v)
}

// view returns a view of t, at b's address, whose layout change works out from b's.
func (b *Buffer) view(name string, t DType, change func(strides.Layout) (strides.Layout, error)) (*Buffer, error) {
	if err := b.core().Check(); err != nil {
		return nil, failed(name, err)
	}
	layout, err := change(b.b.Layout)
	if err != nil {
		return nil, failed(name, err)
	}
	return cast[Buffer](b.b.At(b.b.Ptr, t.t, layout)), nil
}

// Overlaps reports whether b and other share any bytes. Interleaved views, such as two columns, do not.
func (b *Buffer) Overlaps(other *Buffer) bool {
	return b.Len() > 0 && other.Len() > 0 && strides.Overlap(uintptr(b.b.Ptr), b.b.Layout, uintptr(other.b.Ptr), other.b.Layout)
}

// HostSlice returns contiguous pinned or managed memory as a flat Go slice of its element type. It never waits,
// and the slice is valid only until Close. As after [Buffer.Ptr], from now on only Close frees the memory.
func (b *Buffer) HostSlice() (any, error) { return b.hostSlice(nil) }

// HostSlice is [Buffer.HostSlice] for an element type that the caller knows. Any other type is an error.
func HostSlice[T any](b *Buffer) ([]T, error) {
	slice, err := b.hostSlice(reflect.TypeFor[T]())
	values, _ := slice.([]T)
	return values, err
}

func (b *Buffer) hostSlice(elem reflect.Type) (any, error) {
	slice, err := b.core().HostSlice(elem)
	if err == nil {
		b.core().Expose()
	}
	return slice, failed("HostSlice", err)
}

// WithHost waits for the enqueued work that uses b's bytes, and calls f with what HostSlice would return. f counts as
// writing them, so other goroutines' work on them waits for it. The memory stays valid while f runs, even if b is
// closed. As f may keep the slice, from then on only Close frees the memory.
func (b *Buffer) WithHost(ctx context.Context, f func(slice any) error) error {
	return withHost(ctx, b, nil, f)
}

// WithHost is [Buffer.WithHost] for an element type that the caller knows. Any other type is an error.
func WithHost[T any](ctx context.Context, b *Buffer, f func(slice []T) error) error {
	return withHost(ctx, b, reflect.TypeFor[T](), f)
}

func withHost[S any](ctx context.Context, b *Buffer, elem reflect.Type, f func(slice S) error) error {
	if f == nil {
		return failed("WithHost", errclass.Nil("function"))
	}
	return failed("WithHost", b.core().WithHost(ctx, elem, func(slice any) error {
		b.core().Expose()
		return f(slice.(S))
	}))
}

// A DType is the type of an array's elements. DTypes can be compared with ==. The zero value is no type.
type DType struct{ t *dtype.Type }

// The numeric element types. Bool, Int8, Int16, Int32, Int64, Uint8, Uint16, Uint32, Uint64, Float32, Float64,
// Complex64 and Complex128 are the Go types of those names. Float16 is [Half], and BFloat16 is [BHalf].
// They are variables only because Go has no struct constants: do not assign to them.
var (
	Bool       = DType{dtype.Bool}
	Int8       = DType{dtype.Int8}
	Int16      = DType{dtype.Int16}
	Int32      = DType{dtype.Int32}
	Int64      = DType{dtype.Int64}
	Uint8      = DType{dtype.Uint8}
	Uint16     = DType{dtype.Uint16}
	Uint32     = DType{dtype.Uint32}
	Uint64     = DType{dtype.Uint64}
	Float16    = DType{dtype.Float16}
	BFloat16   = DType{dtype.BFloat16}
	Float32    = DType{dtype.Float32}
	Float64    = DType{dtype.Float64}
	Complex64  = DType{dtype.Complex64}
	Complex128 = DType{dtype.Complex128}
)

func init() {
	dtype.Register(reflect.TypeFor[Half](), dtype.Float16)
	dtype.Register(reflect.TypeFor[BHalf](), dtype.BFloat16)
	dtype.RegisterPointer(reflect.TypeFor[Ptr]())
}

// DTypeOf returns the type of example: a number, a bool, a [Ptr], or a struct or array of those.
// For a struct it remembers the layout, which launches check, and the Go type, which downloads use.
func DTypeOf(example any) (DType, error) {
	if example == nil {
		return DType{}, failed("DTypeOf", errclass.Invalid("nil has no type; pass a value such as float32(0)"))
	}
	t, err := dtype.Of(reflect.TypeOf(example))
	return DType{t}, failed("DTypeOf", err)
}

// Size returns the bytes in one element.
func (t DType) Size() int {
	if t.t == nil {
		return 0
	}
	return t.t.Size()
}

// GoType returns the Go type of one element, or nil for the zero DType.
func (t DType) GoType() reflect.Type {
	if t.t == nil {
		return nil
	}
	return t.t.GoType()
}

// String names the type, as in "float32".
func (t DType) String() string { return t.t.String() }

// Half holds the bits of an IEEE 16-bit float, CUDA's __half.
type Half uint16

// NewHalf rounds x to the nearest Half.
func NewHalf(x float64) Half { return Half(dtype.HalfBits(x)) }

// Float32 returns h exactly.
func (h Half) Float32() float32 { return dtype.HalfValue(uint16(h)) }

// String gives h in decimal, with enough digits to tell it from its neighbours.
func (h Half) String() string { return strconv.FormatFloat(float64(h.Float32()), 'g', 5, 32) }

// BHalf holds the bits of a bfloat16, CUDA's __nv_bfloat16.
type BHalf uint16

// NewBHalf rounds x to the nearest BHalf.
func NewBHalf(x float64) BHalf { return BHalf(dtype.BHalfBits(x)) }

// Float32 returns h exactly.
func (h BHalf) Float32() float32 { return dtype.BHalfValue(uint16(h)) }

// String gives h in decimal, with enough digits to tell it from its neighbours.
func (h BHalf) String() string { return strconv.FormatFloat(float64(h.Float32()), 'g', 4, 32) }

// ArrayInterface describes a device array, as version 3 of the CUDA Array Interface does. It is an [Array] itself.
type ArrayInterface struct {
	// Ptr is the address of the first element, or 0 for an empty array.
	Ptr Ptr
	// DType is the type of the elements, and Shape the extent of each axis.
	DType DType
	Shape []int
	// Strides are the bytes from one element to the next along each axis. nil is row-major.
	Strides []int
	// ReadOnly makes any call that would write the array an error.
	ReadOnly bool
	// Stream is the CUstream that the array's pending work is on; 1 is the legacy default stream. Our work waits
	// for it, and it waits for ours. 0 is none.
	Stream uintptr
}

// An Array is another library's device memory. Launches, copies and the numeric packages take it as they take a
// [Buffer], without a copy, and keep it referenced until the work that uses it is done.
type Array interface {
	// CUDAArrayInterface describes the array as it is now. It is called at each use.
	CUDAArrayInterface() ArrayInterface
}

// CUDAArrayInterface returns a.
func (a ArrayInterface) CUDAArrayInterface() ArrayInterface { return a }

// CUDAArrayInterface describes b to another library. Its Stream is one that comes after all the work enqueued
// on b so far. As after [Buffer.Ptr], from now on only Close frees the memory. A closed buffer gives the zero value.
func (b *Buffer) CUDAArrayInterface() ArrayInterface { return publicDescription(b.core().Export()) }

func publicDescription(d core.Description) ArrayInterface { return *cast[ArrayInterface](&d) }

// Describe returns what a launch would see of array, and where it lives. It copies nothing. For Go memory, Ptr
// is 0. A look-alike that has only an address has no DType and no Shape, and one with a size too is bytes.
// For a Buffer it counts as a call of [Buffer.Ptr].
func (s *Stream) Describe(array any) (ArrayInterface, MemoryKind, error) {
	inner, internal := array.(core.Unexposed)
	if internal {
		array = inner.Array
	}
	o, err := produce(s, "Describe", func(w *core.Work) (core.Operand, error) { return recognise(w.Queue.Dev, array) })
	if !internal {
		o.Buffer.Expose()
	}
	return publicDescription(o.Describe()), MemoryKind(o.Kind), err
}

// Wrap returns a view of another library's device array, without a copy. The array stays referenced while the
// view is reachable or has work pending, and each use is ordered with the array's stream, which must last as long.
// An array with a size but no element type is wrapped as bytes. A Buffer gives a view of itself.
//
// After [Buffer.Ptr] or the like, a foreign array also stays referenced until the view's Close, which does nothing else.
func (s *Stream) Wrap(array any) (*Buffer, error) {
	b, err := produce(s, "Wrap", func(w *core.Work) (*core.Buffer, error) {
		o, err := recognise(w.Queue.Dev, array)
		if err != nil {
			return nil, err
		}
		return w.Queue.Dev.Wrap(&o)
	})
	return cast[Buffer](b), err
}

// recognise is the one place that decides what an array is. The error matches arrays.ErrNotArray if v is none.
func recognise(d *core.Device, v any) (o core.Operand, err error) {
	switch array := v.(type) {
	case *Buffer:
		return d.RecogniseBuffer(array.core())
	case Array:
		var described ArrayInterface
		if embedded, err := describe(array, &described); err != nil {
			return o, err
		} else if embedded != nil {
			return d.RecogniseBuffer(embedded.core())
		}
		return d.RecogniseDescribed(v, cast[core.Description](&described))
	case DLPackTensor:
		return loan.Tensor(array).Recognise(d, v)
	case Ptr:
		o = core.Operand{Value: v, Ptr: driver.Ptr(array), Contiguous: true}
		err = d.Locate(&o, 0, 0)
		return o, err
	}
	return d.Recognise(v)
}

// self is promoted to the types that embed a Buffer, which is how describe finds it.
func (b *Buffer) self() *Buffer { return b }

// describe asks an Array for its description, and survives one that is nil or broken. If the Array embeds a Buffer and
// describes just that, describe returns the Buffer instead.
func describe(v Array, described *ArrayInterface) (embedded *Buffer, err error) {
	returned := false
	defer func() {
		if !returned {
			err = errclass.Invalid("the CUDAArrayInterface method of a %T panicked: %v", v, recover())
		}
	}()
	if holder, ok := v.(interface{ self() *Buffer }); ok {
		embedded, err = describeEmbedder(v, holder.self(), described)
	} else {
		*described = v.CUDAArrayInterface()
	}
	returned = true
	return embedded, err
}

func describeEmbedder(v Array, b *Buffer, described *ArrayInterface) (*Buffer, error) {
	if err := b.core().Check(); err != nil {
		return nil, err
	}
	core.Describing.Run(b.core(), func() { *described = v.CUDAArrayInterface() })
	if reflect.DeepEqual(*described, publicDescription(b.b.Describe())) {
		return b, nil
	}
	*described = v.CUDAArrayInterface()
	return nil, nil
}

// A DLPackTensor points to a tensor in C memory. Like a [Ptr] it is taken on trust.
//
// Launch, Copy and whatever else takes any array use one in place, and leave it to the caller, who must not delete
// it before that work is done. [Device.ImportDLPack] takes it over instead.
type DLPackTensor struct {
	// Pointer is a DLManagedTensorVersioned *, or with Legacy a DLManagedTensor *.
	Pointer unsafe.Pointer
	// Legacy says that the tensor is from before DLPack 1.0.
	Legacy bool
	// Stream is as in [ArrayInterface]: our work waits for it, and it waits for ours. 0 is none.
	Stream uintptr
}

// DLPackOptions describe the consumer of an export. nil is the same as the zero value.
type DLPackOptions struct {
	// Legacy asks for a DLManagedTensor, for a consumer from before DLPack 1.0.
	Legacy bool
	// Stream is the CUstream that the consumer works on; 1 is the legacy default stream. It is made to wait for the
	// work on the buffer, and the memory is kept for what it has been given by the time of the deleter, so it must
	// last until then. With 0 the export itself waits, and the consumer must be done when it calls the deleter.
	Stream uintptr
}

// Delete calls the tensor's deleter. That must happen once in all, by whoever owns the tensor.
func (t DLPackTensor) Delete() error { return failed("DLPackTensor.Delete", loan.Tensor(t).Delete()) }

// ImportDLPack takes over a tensor, without a copy. Its deleter is called exactly once: after the Buffer is closed
// and the work that uses it is done, on another goroutine, or before ImportDLPack returns an error.
func (d *Device) ImportDLPack(t DLPackTensor) (b *Buffer, err error) {
	taken := false
	imported, err := get(d.core(), "ImportDLPack", func(d *core.Device) (b *core.Buffer, err error) {
		b, taken, err = loan.Tensor(t).Import(d, t)
		return b, err
	})
	if !taken && t.Pointer != nil {
		err = multierr.Append(err, t.Delete())
	}
	return cast[Buffer](imported), err
}

// ExportDLPack describes b in a new tensor, without a copy. The tensor keeps the memory until its deleter is called,
// from any thread, even if b is closed. On the CPU device it is a CPU tensor, and the export waits for b's work.
func (b *Buffer) ExportDLPack(opts *DLPackOptions) (DLPackTensor, error) {
	opts = orZero(opts)
	t, err := get(b.core(), "ExportDLPack", func(b *core.Buffer) (loan.Tensor, error) { return loan.ExportTensor(b, opts.Legacy, opts.Stream) })
	return DLPackTensor(t), err
}
