// Package special computes the sine, cosine and exponential integrals of each element of an array, as SciPy defines
// them. It follows the conventions of package [github.com/gocudacore/cuda/sci].
//
// Each function takes real or complex numbers and gives their type, or Float64 for integers. All are computed in
// double precision. They can be fused with other work as si, ci, exp1 and expi in an expression of package array.
package special

import (
	"github.com/gocudacore/cuda"
	"github.com/gocudacore/cuda/sci/internal/fused"
	"github.com/gocudacore/cuda/sci/internal/operand"
)

// Exp1 returns E1(x), the integral of exp(-t)/t from x to infinity. For a negative real x it is NaN; for a complex
// one the sign of the zero imaginary part picks the side of the cut.
func Exp1(s *cuda.Stream, dst *cuda.Buffer, x any) (*cuda.Buffer, error) {
	c := operand.Begin(s, "special.Exp1")
	return c.Return(fused.Map(c, dst, "exp1(x)", x))
}

// Expi returns Ei(x), the principal value of the integral of exp(t)/t from minus infinity to x.
func Expi(s *cuda.Stream, dst *cuda.Buffer, x any) (*cuda.Buffer, error) {
	c := operand.Begin(s, "special.Expi")
	return c.Return(fused.Map(c, dst, "expi(x)", x))
}

// SiCi returns Si(x), the integral of sin(t)/t from 0 to x, and Ci(x), minus that of cos(t)/t from x to infinity.
// For a negative real x, Ci gives its real part. Each of siDst and ciDst is a dst, and shares no memory with x.
func SiCi(s *cuda.Stream, siDst, ciDst *cuda.Buffer, x any) (si, ci *cuda.Buffer, err error) {
	c := operand.Begin(s, "special.SiCi")
	si, ci, err = sici(c, siDst, ciDst, x)
	if err = c.End(err); err != nil {
		return nil, nil, err
	}
	return si, ci, nil
}

func sici(c *operand.Call, si, ci *cuda.Buffer, x any) (_, _ *cuda.Buffer, err error) {
	in, t, err := fused.Numeric(c, "x", x)
	if err != nil {
		return nil, nil, err
	}
	// Both are checked before either is written.
	if si, err = c.Output(si, t.Floating().DType(), in.Shape()...); err != nil {
		return nil, nil, err
	}
	if ci, err = c.Output(ci, t.Floating().DType(), in.Shape()...); err != nil {
		return nil, nil, err
	}
	if err := operand.Disjoint(ci, si, in); err != nil {
		return nil, nil, err
	}
	if err := operand.Disjoint(si, in); err != nil {
		return nil, nil, err
	}
	if _, err = fused.Map(c, si, "si(x)", in); err != nil {
		return nil, nil, err
	}
	_, err = fused.Map(c, ci, "ci(x)", in)
	return si, ci, err
}
