package dense

import (
	"reflect"

	"github.com/gocudacore/cuda"
	"github.com/gocudacore/cuda/sci"
	"github.com/gocudacore/cuda/sci/internal/expr"
)

// Scalar returns any Go number as a factor for elements of type t. Only a complex t takes an imaginary part.
func (c *Call) Scalar(name string, arg any, t cuda.DType) complex128 {
	scalar, ok := expr.ScalarOf(arg)
	value := scalar.Complex()
	switch {
	case !ok || scalar.Type.Kind() == expr.Boolean:
		// Only the type is formatted: if arg escaped, every caller would allocate to box it.
		c.Failf(cuda.ErrInvalid, "%s is of type %v, and must be one Go number, such as 1, 0.5 or 2i; an array cannot stand for it",
			name, reflect.TypeOf(arg))
	case imag(value) != 0 && !IsComplex(t):
		c.Failf(sci.ErrType, "%s is %v, and must be real, as the elements are %v", name, value, t)
	}
	return value
}

// Real refuses an imaginary part in a factor that the library takes as real, whatever the elements are.
func (c *Call) Real(name string, value complex128) {
	if imag(value) != 0 {
		c.Failf(sci.ErrType, "%s is %v, and in this routine must be real", name, value)
	}
}
