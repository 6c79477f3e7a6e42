package array_test

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gocudacore/cuda"
	"github.com/gocudacore/cuda/cudatest"
	"github.com/gocudacore/cuda/sci/array"
	"github.com/gocudacore/cuda/sci/internal/scitest"
)

var numpyTypes = allTypes[:len(allTypes)-1] // without bfloat16

// Sweeps compile hundreds of kernels, which takes the CPU device minutes.
func sweep(t *testing.T, each func(f *scitest.Fixture, python *scitest.Python, t cuda.DType)) {
	t.Parallel()
	dev := cudatest.Device(t)
	cudatest.RequireGPU(t, dev)
	python := scitest.StartPython(t)
	for _, dtype := range numpyTypes {
		t.Run(dtype.String(), func(t *testing.T) {
			t.Parallel()
			s, err := dev.NewStream(nil)
			require.NoError(t, err)
			each(scitest.On(t, s), python, dtype)
		})
	}
}

func isFloating(t cuda.DType) bool {
	return array.IsComplex(t) || strings.Contains(t.String(), "float")
}

// sample returns random numbers of type t: a third of integers near zero, and the rest of any size.
func sample(f *scitest.Fixture, t cuda.DType, layout scitest.Layout, shape ...int) *cuda.Buffer {
	n := scitest.Count(shape)
	integers, reals, complexes := make([]int64, n), make([]float64, n), make([]complex128, n)
	for i := range n {
		if integers[i] = int64(f.Rand.Uint64()); i%3 == 0 {
			integers[i] %= 9
		}
		reals[i], complexes[i] = 2*f.Rand.NormFloat64(), complex(f.Rand.NormFloat64(), f.Rand.NormFloat64())
	}
	var source any = integers
	switch {
	case array.IsComplex(t):
		source = complexes
	case isFloating(t):
		source = reals
	case t == cuda.Bool:
		for i := range integers {
			integers[i] &= 1
		}
	}
	return f.Arrange(layout, f.Must(array.Cast(f.Stream, nil, source, t)), shape...)
}

func TestElementwiseAgreesWithNumPy(t *testing.T) {
	type unary = func(*cuda.Stream, *cuda.Buffer, any) (*cuda.Buffer, error)
	type binary = func(*cuda.Stream, *cuda.Buffer, any, any) (*cuda.Buffer, error)
	sweep(t, func(f *scitest.Fixture, python *scitest.Python, t cuda.DType) {
		s, a, b := f.Stream, sample(f, t, scitest.Dense, 17, 19), sample(f, t, scitest.Dense, 17, 19)
		vars := map[string]any{"a": a, "b": b, "row": sample(f, cuda.Int16, scitest.Gapped, 19)}
		agree := func(want string) func(*cuda.Buffer, error) {
			return func(got *cuda.Buffer, err error) { python.Agree(f, f.Must(got, err), want, vars, 16) }
		}
		ordered := !array.IsComplex(t)
		unaries, binaries := map[string]unary{"abs(a)": array.Abs}, map[string]binary{"a + b": array.Add, "a / b": array.Divide}
		expressions := map[string]string{"a * row + 1": "a * row + 1", "where(a != b, a, b) * 0.5": "np.where(a != b, a, b) * 0.5"}
		switch {
		case isFloating(t):
			unaries["np.sqrt(a)"], unaries["np.log(a)"], binaries["a ** b"] = array.Sqrt, array.Log, array.Pow
			expressions["exp(a) * sin(b) + 1i"] = "np.exp(a) * np.sin(b) + 1j"
			if t == cuda.Float16 { // NumPy rounds each step to 16 bits
				delete(expressions, "exp(a) * sin(b) + 1i")
			}
		case t != cuda.Bool:
			expressions["(a << (b & 127)) ^ (a >> (b & 127)) - a ** (b & 7)"] = "(a << (b & 127)) ^ (a >> (b & 127)) - a ** (b & 7)"
		}
		if ordered && t != cuda.Bool {
			binaries["a // b"], binaries["a % b"] = array.FloorDivide, array.Mod
		}
		if ordered {
			expressions["max(a, b) < row"] = "np.maximum(a, b) < row"
		}
		if t == cuda.Float32 {
			for want, call := range map[string]unary{
				"-a": array.Negate, "np.exp(a)": array.Exp, "np.sin(a)": array.Sin, "np.cos(a)": array.Cos, "np.tanh(a)": array.Tanh,
			} {
				agree(want)(call(s, nil, a))
			}
			for want, call := range map[string]binary{
				"a - b": array.Subtract, "a * b": array.Multiply, "np.maximum(a, b)": array.Maximum, "np.minimum(a, b)": array.Minimum,
				"a == b": array.Equal, "a != b": array.NotEqual, "a < b": array.Less, "a <= b": array.LessEqual,
				"a > b": array.Greater, "a >= b": array.GreaterEqual,
			} {
				agree(want)(call(s, nil, a, b))
			}
			agree("np.clip(a, -1, b)")(array.Clip(s, nil, a, -1, b))
			agree("np.where(row, a, 2)")(array.Where(s, nil, vars["row"], a, 2))
		}
		if t == cuda.Complex64 {
			unaries["a.conj()"], unaries["a.real"], unaries["a.imag"] = array.Conj, array.Real, array.Imag
		}
		for want, call := range unaries {
			agree(want)(call(s, nil, a))
		}
		for want, call := range binaries {
			agree(want)(call(s, nil, a, b))
		}
		for text, want := range expressions {
			agree(want)(array.Eval(s, nil, text, vars))
		}
		indices := []int16{3, -1, 40, 3}
		agree("np.take(a, [3, -1, 40, 3], 1, mode='wrap')")(array.Take(s, nil, a, indices, 1, array.WrapIndices))
		agree("np.diff(a, 1, 0)")(array.Diff(s, nil, a, 1, 0))
	})
}

func TestFunctionsAgreeWithNumPy(t *testing.T) {
	sweep(t, func(f *scitest.Fixture, python *scitest.Python, t cuda.DType) {
		names := strings.Fields("sqrt exp log log2 log10 sin cos tan sinh cosh tanh sign angle square")
		var edges any = []float64{0, math.Copysign(0, -1), 1, -1, 0.5, 2.5, 1e-30, inf, -inf, nan}
		switch {
		case array.IsComplex(t):
			edges = []complex128{1, -1, 1i, -4, complex(-4, math.Copysign(0, -1)), 1e-20 + 1e-20i, 30 + 1i, complex(nan, nan)}
		case t == cuda.Float32 || t == cuda.Float64:
			names = append(names, strings.Fields("cbrt exp2 expm1 log1p asin acos atan asinh acosh atanh floor ceil trunc round erf erfc erfinv")...)
		default:
			return
		}
		a := sample(f, t, scitest.Dense, 200)
		head := f.Must(array.Cast(f.Stream, nil, edges, t))
		require.NoError(f.T, f.Stream.Copy(f.Must(a.Slice(0, head.Len())), head))
		for names := range slices.Chunk(names, 7) {
			var ours, theirs []string
			for _, name := range names {
				module := "np"
				if strings.HasPrefix(name, "erf") {
					module = "scipy.special"
				}
				ours, theirs = append(ours, name+"(a)"), append(theirs, fmt.Sprintf("%s.%s(a)", module, name))
			}
			vars := map[string]any{"a": a, "which": f.Upload([]int32{0, 1, 2, 3, 4, 5, 6}[:len(names)], len(names), 1)}
			got := f.Must(array.Eval(f.Stream, nil, strings.ReplaceAll(selecting(ours...), "index()", "which")+" * (which >= 0)", vars))
			python.Agree(f, got, "np.stack(["+strings.Join(theirs, ", ")+"]) * (which >= 0)", vars, 8)
		}
	})
}

func TestReductionsAgreeWithNumPy(t *testing.T) {
	noOptions := func(call func(*cuda.Stream, *cuda.Buffer, any, *array.VarOptions, ...int) (*cuda.Buffer, error)) reduceFunc {
		return func(s *cuda.Stream, dst *cuda.Buffer, a any, axes ...int) (*cuda.Buffer, error) {
			return call(s, dst, a, nil, axes...)
		}
	}
	along := func(call func(*cuda.Stream, *cuda.Buffer, any, int) (*cuda.Buffer, error)) reduceFunc {
		return func(s *cuda.Stream, dst *cuda.Buffer, a any, axes ...int) (*cuda.Buffer, error) {
			return call(s, dst, a, axes[0])
		}
	}
	calls := []struct {
		name string
		call reduceFunc
	}{
		{"sum", array.Sum}, {"mean", array.Mean}, {"var", noOptions(array.Var)}, {"std", noOptions(array.Std)},
		{"any", array.Any}, {"all", array.All}, {"cumsum", along(array.CumSum)}, {"cumprod", along(array.CumProd)}, {"prod", array.Prod},
		{"max", array.Max}, {"min", array.Min}, {"argmax", array.ArgMax}, {"argmin", array.ArgMin},
	}
	sweep(t, func(f *scitest.Fixture, python *scitest.Python, t cuda.DType) {
		for i, c := range calls {
			if array.IsComplex(t) && c.name == "max" {
				break
			}
			// Each pair of reduction and type gets one kernel, and between them they get all.
			turn := i + slices.Index(allTypes, t)
			axis, layout, shape := turn%2, scitest.Layouts[turn/2%4], []int{8, 8}
			if shape[axis] = 40008; strings.HasSuffix(c.name, "prod") {
				shape[axis] = 24
			}
			a := sample(f, t, layout, shape...)
			// The values are NumPy's in extended precision, and the type is that of its plain result.
			want, roundings := fmt.Sprintf("np.%s(a, %d)", c.name, axis), 4.0
			if isFloating(t) || !slices.Contains([]string{"sum", "prod", "cumsum", "cumprod", "max", "min", "argmax", "argmin"}, c.name) {
				want = fmt.Sprintf("np.%s(a.astype(np.result_type(a, np.longdouble)), %d).astype(%s.dtype)", c.name, axis, want)
			}
			if (array.IsDouble(t) || !isFloating(t)) && c.name != "sum" {
				roundings = 2000
			}
			python.Agree(f, f.Must(c.call(f.Stream, nil, a, axis)), want, map[string]any{"a": a}, roundings)
		}
	})
}

func TestResultTypeAgreesWithNumPy(t *testing.T) {
	t.Parallel()
	f, python := scitest.New(t), scitest.StartPython(t)
	for _, a := range numpyTypes {
		for _, b := range numpyTypes {
			got, err := array.ResultType(a, b)
			require.NoError(t, err)
			python.Agree(f, f.Must(f.Stream.Alloc(got, 0)), fmt.Sprintf("np.zeros(0, '%v') + np.zeros(0, '%v')", a, b), nil, 0)
		}
	}
}
