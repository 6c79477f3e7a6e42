// Package array creates arrays and computes on their elements, with NumPy's rules for broadcasting and types.
// It follows the conventions of package [sci].
//
// Arrays hold bools, integers, floats or complex numbers. Wherever an array is an operand of arithmetic, a Go
// number will do too. Such a scalar never widens an array's type: float32 times 0.5 is float32.
package array

import (
	"maps"
	"slices"

	"github.com/gocudacore/cuda"
	"github.com/gocudacore/cuda/internal/errclass"
	"github.com/gocudacore/cuda/sci/internal/expr"
	"github.com/gocudacore/cuda/sci/internal/fused"
	"github.com/gocudacore/cuda/sci/internal/operand"
)

// Eval computes an expression for each element, in one kernel that reads each array once. vars gives each name an
// array or a scalar; the arrays broadcast together. dst may be one of them.
//
// The operators are, from the loosest to the tightest:
//
//	||
//	&&
//	==  !=  <  <=  >  >=
//	|
//	^
//	&
//	<<  >>
//	+  -
//	*  /  //  %
//	+x  -x  !x  ~x
//	**
//
// As in NumPy, / gives a float, // rounds down, and % has the divisor's sign. The functions are:
//
//	where(condition, a, b)  min(a, b)  max(a, b)  clip(x, lo, hi)  pow(a, b)  square  sign
//	abs  abs2  real  imag  conj  angle  complex(re, im)  isnan  isinf  isfinite  floor  ceil  trunc  round
//	sqrt  exp  log  log2  log10  sin  cos  tan  sinh  cosh  tanh  si  ci  exp1  expi
//
// and, for real numbers only:
//
//	cbrt  exp2  expm1  log1p  asin  acos  atan  asinh  acosh  atanh  erf  erfc  erfinv  lgamma  tgamma
//	normcdf  normcdfinv  atan2(y, x)  hypot(a, b)  copysign(a, b)  fmod(a, b)  nextafter(a, b)
//
// A type's name, as in float32(x), is a [Cast]. index() is the element's row-major position, an int64. Numbers
// are integers (12, 1_000, 0xff, 0o17, 0b101), floats (2., 1e-3, 0x1p-4) or imaginary (2i, 2j). An integer that
// needs more than 64 bits, or has a leading zero as 010 does, is an error. pi, inf, nan, true and false are known
// unless vars has them.
//
// The kernel is compiled at first use for the expression's form and its arrays' types. Scalars, the numbers in the
// text too, are its arguments, so changing them compiles nothing. An expression may have 4096 bytes, 256
// operations, 64 levels of nesting, 16 arrays and 64 scalars.
func Eval(s *cuda.Stream, dst *cuda.Buffer, expr string, vars map[string]any) (*cuda.Buffer, error) {
	c := operand.Begin(s, "array.Eval")
	b, err := bindNames(c, expr, vars)
	if err != nil {
		return nil, c.End(err)
	}
	return c.Return(b.Map(c, dst))
}

// An Op is a way for [EvalReduce] to reduce many values to one.
type Op int

// The reductions.
const (
	// OpSum adds, as [Sum] does.
	OpSum Op = iota
	// OpProd multiplies, as [Prod] does.
	OpProd
	// OpMean averages, as [Mean] does.
	OpMean
	// OpVar is [Var] with a DDOF of 0.
	OpVar
	// OpStd is [Std] with a DDOF of 0.
	OpStd
	// OpMax takes the greatest, as [Max] does.
	OpMax
	// OpMin takes the least, as [Min] does.
	OpMin
	// OpArgMax finds the greatest, as [ArgMax] does.
	OpArgMax
	// OpArgMin finds the least, as [ArgMin] does.
	OpArgMin
	// OpAny asks whether any is not zero, as [Any] does.
	OpAny
	// OpAll asks whether none is zero, as [All] does.
	OpAll
)

var reducers = [...]fused.Reducer{
	OpSum: fused.Sum, OpProd: fused.Product, OpMean: fused.Mean, OpVar: fused.Variance, OpStd: fused.Deviation,
	OpMax: fused.Max, OpMin: fused.Min, OpArgMax: fused.ArgMax, OpArgMin: fused.ArgMin, OpAny: fused.Any, OpAll: fused.All,
}

// EvalReduce reduces the values of an [Eval] expression along axes, as [Sum] does, without storing them.
// Here index() is the row-major position among the reduced axes.
func EvalReduce(s *cuda.Stream, dst *cuda.Buffer, op Op, expr string, vars map[string]any, axes ...int) (*cuda.Buffer, error) {
	c := operand.Begin(s, "array.EvalReduce")
	if op < 0 || int(op) >= len(reducers) {
		return nil, c.End(errclass.Invalid("%d is not an Op; use one such as array.OpSum", op))
	}
	b, err := bindNames(c, expr, vars)
	if err != nil {
		return nil, c.End(err)
	}
	return c.Return(b.Reduce(c, dst, reducers[op], 0, axes))
}

func bindNames(c *operand.Call, text string, vars map[string]any) (fused.Binding, error) {
	f, err := fused.Parse(text)
	if err != nil {
		return fused.Binding{}, err
	}
	args := make([]any, 0, 8)
	for _, name := range f.Names {
		value, ok := vars[name]
		if !ok {
			if value, ok = expr.Constants[name]; !ok {
				return fused.Binding{}, errclass.Invalid("the expression uses %q, but vars has only %q", name, slices.Sorted(maps.Keys(vars)))
			}
		}
		args = append(args, value)
	}
	return f.Bind(c, args)
}

// apply is the whole of a public function that evaluates a fixed expression.
func apply(s *cuda.Stream, name string, dst *cuda.Buffer, text string, args ...any) (*cuda.Buffer, error) {
	c := operand.Begin(s, name)
	return c.Return(fused.Map(c, dst, text, args...))
}
