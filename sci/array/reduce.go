package array

import (
	"github.com/gocudacore/cuda"
	"github.com/gocudacore/cuda/sci/internal/fused"
	"github.com/gocudacore/cuda/sci/internal/operand"
)

// Sum adds a's elements along axes, or all of them if no axis is given. A negative axis counts from the last.
// The result lacks those axes, but a dst may keep them with an extent of 1. So it is for every reduction.
//
// Integers and bools give Int64, or Uint64 if unsigned, and wrap. Float32 and narrower are added in double
// precision, and Float64 with compensation for rounding. The order is fixed, so a repeated call gives the same bits.
// The sum of nothing is 0.
func Sum(s *cuda.Stream, dst *cuda.Buffer, a any, axes ...int) (*cuda.Buffer, error) {
	return reduce(s, "array.Sum", dst, fused.Sum, "a", a, 0, axes)
}

// Prod multiplies a's elements along axes, with the types of [Sum]. The product of nothing is 1.
func Prod(s *cuda.Stream, dst *cuda.Buffer, a any, axes ...int) (*cuda.Buffer, error) {
	return reduce(s, "array.Prod", dst, fused.Product, "a", a, 0, axes)
}

// Mean averages a's elements along axes. Integers give Float64. The mean of nothing is NaN.
func Mean(s *cuda.Stream, dst *cuda.Buffer, a any, axes ...int) (*cuda.Buffer, error) {
	return reduce(s, "array.Mean", dst, fused.Mean, "a", a, 0, axes)
}

// VarOptions are the settings of [Var] and [Std]. nil is the same as the zero value.
type VarOptions struct {
	// DDOF is taken from the count that divides the sum: 0 gives a population's variance, and 1 a sample's.
	DDOF int
}

func (o *VarOptions) ddof() int {
	if o == nil {
		return 0
	}
	return o.DDOF
}

// Var returns the variance along axes: the sum of squared distances from the mean, over the count less DDOF.
// It is real, reads a once, and stays accurate where the mean is far larger than the spread.
func Var(s *cuda.Stream, dst *cuda.Buffer, a any, opts *VarOptions, axes ...int) (*cuda.Buffer, error) {
	return reduce(s, "array.Var", dst, fused.Variance, "a", a, opts.ddof(), axes)
}

// Std returns the square root of [Var].
func Std(s *cuda.Stream, dst *cuda.Buffer, a any, opts *VarOptions, axes ...int) (*cuda.Buffer, error) {
	return reduce(s, "array.Std", dst, fused.Deviation, "a", a, opts.ddof(), axes)
}

// Max returns the greatest element along axes, or NaN if there is one. An axis with no elements is an error.
func Max(s *cuda.Stream, dst *cuda.Buffer, a any, axes ...int) (*cuda.Buffer, error) {
	return reduce(s, "array.Max", dst, fused.Max, "a", a, 0, axes)
}

// Min returns the least element along axes, as [Max] does the greatest.
func Min(s *cuda.Stream, dst *cuda.Buffer, a any, axes ...int) (*cuda.Buffer, error) {
	return reduce(s, "array.Min", dst, fused.Min, "a", a, 0, axes)
}

// MaxAbs returns the [Max] of the magnitudes.
func MaxAbs(s *cuda.Stream, dst *cuda.Buffer, a any, axes ...int) (*cuda.Buffer, error) {
	return reduce(s, "array.MaxAbs", dst, fused.Max, "abs(a)", a, 0, axes)
}

// ArgMax returns the index of the first [Max], as Int64. Over several axes it is the row-major position among them.
func ArgMax(s *cuda.Stream, dst *cuda.Buffer, a any, axes ...int) (*cuda.Buffer, error) {
	return reduce(s, "array.ArgMax", dst, fused.ArgMax, "a", a, 0, axes)
}

// ArgMin returns the index of the first [Min], as [ArgMax] does.
func ArgMin(s *cuda.Stream, dst *cuda.Buffer, a any, axes ...int) (*cuda.Buffer, error) {
	return reduce(s, "array.ArgMin", dst, fused.ArgMin, "a", a, 0, axes)
}

// Any reports whether any element along axes is not zero, as Bool.
func Any(s *cuda.Stream, dst *cuda.Buffer, a any, axes ...int) (*cuda.Buffer, error) {
	return reduce(s, "array.Any", dst, fused.Any, "a", a, 0, axes)
}

// All reports whether no element along axes is zero, as Bool.
func All(s *cuda.Stream, dst *cuda.Buffer, a any, axes ...int) (*cuda.Buffer, error) {
	return reduce(s, "array.All", dst, fused.All, "a", a, 0, axes)
}

// CumSum returns the running sums along an axis, with the types of [Sum]. Floats are added in double precision.
// dst may be a.
func CumSum(s *cuda.Stream, dst *cuda.Buffer, a any, axis int) (*cuda.Buffer, error) {
	c := operand.Begin(s, "array.CumSum")
	return c.Return(fused.Scan(c, dst, fused.Sum, a, axis))
}

// CumProd returns the running products along an axis, as [CumSum] does the sums.
func CumProd(s *cuda.Stream, dst *cuda.Buffer, a any, axis int) (*cuda.Buffer, error) {
	c := operand.Begin(s, "array.CumProd")
	return c.Return(fused.Scan(c, dst, fused.Product, a, axis))
}

func reduce(s *cuda.Stream, name string, dst *cuda.Buffer, reducer fused.Reducer, text string, a any, ddof int, axes []int) (*cuda.Buffer, error) {
	c := operand.Begin(s, name)
	b, err := fused.Bind(c, text, a)
	if err != nil {
		return nil, c.End(err)
	}
	return c.Return(b.Reduce(c, dst, reducer, ddof, axes))
}
