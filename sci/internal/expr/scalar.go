package expr

import (
	"math"
	"reflect"

	"github.com/gocudacore/cuda"
	"github.com/gocudacore/cuda/internal/errclass"
	"github.com/gocudacore/cuda/sci"
)

// A Scalar is a Go number or bool, or a literal.
type Scalar struct {
	// Type is weak, and the widest of its kind. It is Uint64 only above the range of Int64.
	Type Type

	bits  uint64 // of an integer or bool
	value complex128
}

// ScalarOf reports false unless arg is a number or a bool. arg does not escape, so boxing it allocates nothing.
func ScalarOf(arg any) (Scalar, bool) {
	if _, isBuffer := arg.(*cuda.Buffer); isBuffer {
		return Scalar{}, false
	}
	switch v := reflect.ValueOf(arg); {
	case v.Kind() == reflect.Uint16:
		t, _ := cuda.DTypeOf(arg)
		return fromUint16(t, uint16(v.Uint())), true
	case v.CanInt():
		return integer(v.Int()), true
	case v.CanUint() && v.Kind() != reflect.Uintptr:
		return unsigned(v.Uint()), true
	case v.CanFloat():
		return float(v.Float()), true
	case v.CanComplex():
		return complexNumber(v.Complex()), true
	case v.Kind() == reflect.Bool && v.Bool():
		return Scalar{Bool | weak, 1, 1}, true
	case v.Kind() == reflect.Bool:
		return Scalar{Bool | weak, 0, 0}, true
	}
	return Scalar{}, false
}

// fromUint16 reads bits by their type, as our 16-bit floats and other libraries' are kinds of uint16.
func fromUint16(t cuda.DType, bits uint16) Scalar {
	switch t {
	case cuda.Float16:
		return float(float64(cuda.Half(bits).Float32()))
	case cuda.BFloat16:
		return float(float64(cuda.BHalf(bits).Float32()))
	}
	return integer(int64(bits))
}

// Complex returns the nearest complex128.
func (s Scalar) Complex() complex128 { return s.value }

// As returns s as the argument of a parameter of type t. Only a complex t takes a complex s.
func (s Scalar) As(t Type) (any, error) {
	switch t {
	case Bool:
		return s.bits != 0, nil
	case Float32:
		return float32(real(s.value)), nil
	case Float64:
		return real(s.value), nil
	case Complex64:
		return complex64(s.value), nil
	case Complex128:
		return s.value, nil
	}
	if s.Type.Kind() == Float {
		return nil, errRange(real(s.value), t)
	}
	unused := 64 - 8*t.DType().Size()
	if s.Type.strong() == Uint64 {
		if t == Uint64 {
			return s.bits, nil
		}
		return nil, errRange(s.bits, t)
	}
	n := int64(s.bits)
	if t.isUnsigned() && (n < 0 || s.bits<<unused>>unused != s.bits) || !t.isUnsigned() && n<<unused>>unused != n {
		return nil, errRange(n, t)
	}
	return n, nil
}

func errRange(n any, t Type) error {
	return errclass.Errorf(sci.ErrType, "the scalar %v does not fit %v, and a scalar never widens an array's type; cast the array first", n, t)
}

// negate reports false where the result would have no type.
func (s *Scalar) negate() bool {
	switch kind := s.Type.Kind(); {
	case kind == Float:
		*s = float(-real(s.value))
	case kind == Complex:
		s.value = -s.value
	case s.Type.strong() == Uint64 && s.bits > 1<<63:
		return false
	case s.Type.strong() == Int64 && s.bits == 1<<63:
		*s = unsigned(s.bits)
	default:
		*s = integer(int64(-s.bits))
	}
	return true
}

func integer(n int64) Scalar            { return Scalar{Int64 | weak, uint64(n), complex(float64(n), 0)} }
func float(x float64) Scalar            { return Scalar{Type: Float64 | weak, value: complex(x, 0)} }
func complexNumber(z complex128) Scalar { return Scalar{Type: Complex128 | weak, value: z} }

func unsigned(n uint64) Scalar {
	if n <= math.MaxInt64 {
		return integer(int64(n))
	}
	return Scalar{Uint64 | weak, n, complex(float64(n), 0)}
}
