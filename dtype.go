package cuda

import (
	"reflect"

	"github.com/gocudacore/cuda/internal/arrays/dtype"
)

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
		return DType{}, failed("DTypeOf", invalid("nil has no type; pass a value such as float32(0)"))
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
func (t DType) String() string {
	if t.t == nil {
		return "untyped"
	}
	return t.t.String()
}

func (t DType) check() error {
	if t.t == nil {
		return invalid("the DType is the zero value; use one such as cuda.Float32, or DTypeOf")
	}
	return nil
}
