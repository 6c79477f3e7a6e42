package expr

import (
	"github.com/gocudacore/cuda"
	"github.com/gocudacore/cuda/sci/internal/kernels"
)

// A Type is an element type. A scalar's is weak: it gives way to an array's type of the same kind or a higher one.
type Type uint8

// The types, from narrow to wide within each kind.
const (
	invalid Type = iota
	Bool
	Uint8
	Int8
	Uint16
	Int16
	Uint32
	Int32
	Uint64
	Int64
	Float16
	BFloat16
	Float32
	Float64
	Complex64
	Complex128

	weak Type = 1 << 7
)

// A Kind is a family of types. Each holds the values of those before it.
type Kind uint8

// The kinds.
const (
	Boolean Kind = iota
	Integer
	Float
	Complex
)

var dtypes = [...]cuda.DType{
	Bool:  cuda.Bool,
	Uint8: cuda.Uint8, Uint16: cuda.Uint16, Uint32: cuda.Uint32, Uint64: cuda.Uint64,
	Int8: cuda.Int8, Int16: cuda.Int16, Int32: cuda.Int32, Int64: cuda.Int64,
	Float16: cuda.Float16, BFloat16: cuda.BFloat16, Float32: cuda.Float32, Float64: cuda.Float64,
	Complex64: cuda.Complex64, Complex128: cuda.Complex128,
}

// TypeOf reports false for a DType that is neither a number nor Bool.
func TypeOf(t cuda.DType) (Type, bool) {
	for candidate := Complex128; candidate > invalid; candidate-- { // floats are the commonest
		if dtypes[candidate] == t {
			return candidate, true
		}
	}
	return invalid, false
}

// DType is the type of an array of t.
func (t Type) DType() cuda.DType { return dtypes[t.strong()] }

func (t Type) String() string { return t.DType().String() }

// C names t in device code.
func (t Type) C() string { return kernels.CType(t.DType()) }

// Kind returns t's family.
func (t Type) Kind() Kind {
	switch t := t.strong(); {
	case t >= Complex64:
		return Complex
	case t >= Float16:
		return Float
	case t > Bool:
		return Integer
	}
	return Boolean
}

// Working is the type that t is computed in, which differs for the 16-bit floats.
func (t Type) Working() Type {
	if t = t.strong(); t == Float16 || t == BFloat16 {
		return Float32
	}
	return t
}

// Real is the type of t's real part.
func (t Type) Real() Type {
	if t.Kind() == Complex {
		return t - (Complex64 - Float32)
	}
	return t
}

// Floating is t, or Float64 for integers and Bool.
func (t Type) Floating() Type {
	if t.Kind() < Float {
		return Float64 | t&weak
	}
	return t
}

// Total is the type of a sum or product of t: 64 bits for integers and Bool.
func (t Type) Total() Type {
	switch {
	case t.isUnsigned():
		return Uint64
	case t.Kind() < Float:
		return Int64
	}
	return t
}

// Wide is the widest type of t's kind and sign, which sums and products are kept in.
func (t Type) Wide() Type {
	return [...]Type{Boolean: Int64, Integer: t.Total(), Float: Float64, Complex: Complex128}[t.Kind()]
}

// Promote returns the type that values of a and b are combined in, as NumPy 2 does.
func Promote(a, b Type) Type {
	switch {
	case a.isWeak() == b.isWeak():
		return promoteStrong(a.strong(), b.strong()) | a&weak
	case a.isWeak():
		a, b = b, a
	}
	switch {
	case b.Kind() <= a.Kind():
		return a
	case a.Kind() == Float:
		return a.complex()
	}
	return b.strong()
}

func promoteStrong(a, b Type) Type {
	narrow, wide := min(a, b), max(a, b)
	switch {
	case narrow == wide || narrow == Bool:
		return wide
	case wide.Kind() == Complex:
		return promoteStrong(narrow.Real(), wide.Real()).complex()
	case wide.Kind() == Float:
		// The float must hold every value of the narrower type, where one can.
		switch {
		case narrow <= Int8:
			return wide
		case narrow <= Int16 || narrow.Kind() == Float:
			return max(wide, Float32)
		}
		return Float64
	case wide.isUnsigned() == narrow.isUnsigned() || narrow.isUnsigned() && wide != narrow+1:
		return wide
	case wide >= Uint64:
		return Float64
	case wide.isUnsigned():
		return wide + (Int16 - Uint8)
	}
	return wide + (Int16 - Int8)
}

// complex is the type whose parts hold the float type t.
func (t Type) complex() Type {
	if t.strong() == Float64 {
		return Complex128 | t&weak
	}
	return Complex64 | t&weak
}

func (t Type) strong() Type     { return t &^ weak }
func (t Type) isWeak() bool     { return t&weak != 0 }
func (t Type) isUnsigned() bool { return t.Kind() == Integer && (t.strong()-Uint8)%2 == 0 }
