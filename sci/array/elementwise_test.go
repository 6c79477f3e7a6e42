package array_test

import (
	"fmt"
	"maps"
	"math"
	"math/cmplx"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/gocudacore/cuda"
	"github.com/gocudacore/cuda/cudatest"
	"github.com/gocudacore/cuda/sci"
	"github.com/gocudacore/cuda/sci/array"
	"github.com/gocudacore/cuda/sci/internal/scitest"
)

var nan, inf = math.NaN(), math.Inf(1)

func doubles(values []float32) []float64 {
	wide := make([]float64, len(values))
	for i, v := range values {
		wide[i] = float64(v)
	}
	return wide
}

func TestAddInEveryLayout(t *testing.T) {
	t.Parallel()
	f := scitest.New(t)
	for _, shape := range [][]int{{}, {1}, {1031}, {7, 13}, {3, 1, 5, 2}, {2, 3, 2, 2, 3}, {0}, {0, 5}, {5, 0}} {
		a, b := f.Normal(shape...), f.Normal(shape...)
		want := floats.AddTo(make([]float64, len(a)), doubles(a), doubles(b))
		for _, in := range scitest.Layouts {
			x, y := f.Arrange(in, a, shape...), f.Arrange(scitest.Dense, b, shape...)
			for _, out := range scitest.Layouts {
				dst := f.Place(out, cuda.Float32, shape...)
				assert.Same(t, dst, f.Want(cuda.Float32, want, 1e-7)(array.Add(f.Stream, dst, x, y)))
			}
			assert.Equal(t, shape, f.Want(cuda.Float32, want, 1e-7)(array.Add(f.Stream, nil, x, y)).Shape())
			cudatest.AllClose(t, f.Stream, a, x, 0)
			f.Want(cuda.Float32, want, 1e-7)(array.Add(f.Stream, x, x, y))
		}
	}
}

func TestBroadcasting(t *testing.T) {
	t.Parallel()
	f := scitest.New(t)
	s, matrix := f.Stream, [][]float32{{1, 2, 3}, {4, 5, 6}}
	f.Want(cuda.Float32, []float32{11, 22, 33, 14, 25, 36}, 0)(array.Add(s, nil, matrix, []float32{10, 20, 30}))
	f.Want(cuda.Float32, []float32{11, 12, 13, 24, 25, 26}, 0)(array.Add(s, nil, [][]float32{{10}, {20}}, matrix))
	outer := f.Want(cuda.Float32, []float32{11, 12, 21, 22}, 0)(array.Add(s, nil, [][]float32{{10}, {20}}, []float32{1, 2}))
	assert.Equal(t, []int{2, 2}, outer.Shape())
	empty := f.Must(array.Add(s, nil, f.Must(s.Alloc(cuda.Float32, 0, 1)), []float32{1, 2}))
	assert.Equal(t, []int{0, 2}, empty.Shape())
	// Another library's array, and gonum's.
	f.Want(cuda.Float32, []float32{22, 24, 42, 44}, 0)(array.Add(s, nil, outer.CUDAArrayInterface(), outer))
	f.Want(cuda.Float64, []float64{12, 15, 23, 26}, 0)(array.Add(s, nil, mat.NewDense(2, 2, []float64{1, 2, 3, 4}).T(), outer))
}

// selecting packs several expressions into one kernel, by giving each element its own.
func selecting(expressions ...string) string {
	text := expressions[0]
	for i, e := range expressions[1:] {
		text = fmt.Sprintf("where(index() == %d, %s, %s)", i+1, e, text)
	}
	return text
}

func evalEach[T any](f *scitest.Fixture, t cuda.DType, tolerance float64, vars map[string]any, cases map[string]T) {
	f.T.Helper()
	var expressions []string
	var want []T
	for _, e := range slices.Sorted(maps.Keys(cases)) {
		expressions, want = append(expressions, e), append(want, cases[e])
	}
	for name, v := range vars {
		vars[name] = f.Must(f.Upload(v).Broadcast(len(want)))
	}
	f.T.Log(strings.Join(expressions, "; "))
	f.Want(t, want, tolerance)(array.Eval(f.Stream, nil, selecting(expressions...), vars))
}

func TestIntegerArithmetic(t *testing.T) {
	t.Parallel()
	vars := map[string]any{"a": []int32{-7}, "b": []int32{2}, "least": []int32{math.MinInt32}, "big": []uint64{1 << 63}}
	evalEach(scitest.New(t), cuda.Int32, 0, vars, map[string]int32{
		"a // b": -4, "a % b": 1, "-a % -b": -1, "a // 0": 0, "a % 0": 0, "least // -1": math.MinInt32, "least - b": math.MaxInt32 - 1,
		"abs(least)": math.MinInt32, "a ** 3": -343, "b ** a": 0, "-b ** 2": -4, "a >> 40": -1, "b << 32": 0, "a >> 1": -4,
		"~a & 0xf ^ b | 8": 12, "sign(a) * clip(a, b, 5)": -2, "a < big": 1, "big > 1e30 || !(a < 3000000000)": 0,
		"int32(a * 1e10)": math.MinInt32, "int32(a * nan)": 0, "int32(a / b)": -3, "uint8(a)": 249, "uint8(a / b)": 0,
	})
}

func TestFloatArithmetic(t *testing.T) {
	t.Parallel()
	const a, b = -7.5, 0.25
	evalEach(scitest.New(t), cuda.Float64, 1e-15, map[string]any{"a": []float64{a}, "b": []float64{b}}, map[string]float64{
		"a - b * 2 / 4": a - b/2, "b * 10**-3": b / 1000, "a // 2": -4, "a % 2": 0.5, "a // 0": -inf, "a % 0": nan, "b ** -b ** 2": math.Pow(b, -b*b),
		"max(a, nan)": nan, "min(nan, b)": nan, "round(a) + round(b * 10)": -6, "hypot(a, b)": math.Hypot(a, b),
		"exp(b) * sin(a)": math.Exp(b) * math.Sin(a), "erf(b)": math.Erf(b), "sqrt(a)": nan, "angle(a)": math.Pi,
		"isnan(log(a)) && isinf(1 / (b - b)) && isfinite(a)": 1, "float32(b / 3)": float64(float32(b / 3)),
		"float16(b / 3)": float64(cuda.NewHalf(b / 3).Float32()), "bfloat16(b / 3)": float64(cuda.NewBHalf(b / 3).Float32()),
	})
}

func TestComplexArithmetic(t *testing.T) {
	t.Parallel()
	const a, b = -1.5 + 2i, 0.5 - 0.75i
	evalEach(scitest.New(t), cuda.Complex128, 1e-14, map[string]any{"a": []complex128{a}, "b": []complex64{b}}, map[string]complex128{
		"a * b + 2i": a*b + 2i, "a / b": a / b, "a * 1e200 / (a * 1e200)": 1, "conj(a) - abs(a)": cmplx.Conj(a) - 2.5, "sign(a)": a / 2.5,
		"complex(imag(a), real(b))": 2 + 0.5i, "a ** b": cmplx.Pow(a, b), "a ** -3": 1 / (a * a * a), "abs2(a) + (a != b)": 7.25,
		"sqrt(a)": cmplx.Sqrt(a), "exp(a)": cmplx.Exp(a), "log10(a)": cmplx.Log10(a), "sin(a)": cmplx.Sin(a), "cos(a)": cmplx.Cos(a),
		"tan(a)": cmplx.Tan(a), "tanh(a * 1000)": -1,
	})
}

func TestScalarsDoNotWiden(t *testing.T) {
	t.Parallel()
	f := scitest.New(t)
	s := f.Stream
	type metres float64
	for _, alpha := range []any{2, 2.0, uint8(2), metres(2), cuda.NewHalf(2)} {
		f.Want(cuda.Float32, []float32{2, -6}, 0)(array.Multiply(s, nil, alpha, []float32{1, -3}))
	}
	f.Want(cuda.Float16, []float32{0.5, 1.5}, 0)(array.Multiply(s, nil, 0.5, []cuda.Half{cuda.NewHalf(1), cuda.NewHalf(3)}))
	f.Want(cuda.Uint8, []uint8{44}, 0)(array.Add(s, nil, []uint8{200}, 100))
	f.Refuse(sci.ErrType, "300 does not fit uint8")(array.Add(s, nil, []uint8{1}, 300))
	f.Refuse(sci.ErrType, "-1 does not fit uint8")(array.Add(s, nil, []uint8{1}, -1))
}

func TestIntegerLiteralsKeepIntegersExact(t *testing.T) {
	t.Parallel()
	f := scitest.New(t)
	vars := map[string]any{"i": []int32{-7, 7}}
	f.Want(cuda.Int32, []int32{993, 1007}, 0)(array.Eval(f.Stream, nil, "1_000 + i", vars))
	f.Want(cuda.Int32, []int32{-2, 12}, 0)(array.Eval(f.Stream, nil, "0b101 + i", vars))
}

func TestMistakesInElementwiseCalls(t *testing.T) {
	t.Parallel()
	f := scitest.New(t)
	s, a := f.Stream, f.Upload(f.Normal(6), 2, 3)
	flat := f.Must(a.Reshape(6))
	f.Refuse(sci.ErrShape, "array.Add: b has shape [2], which does not broadcast with [2 3]")(array.Add(s, nil, a, []float32{1, 2}))
	f.Refuse(sci.ErrShape, "dst has shape [6]")(array.Add(s, flat, a, a))
	f.Refuse(sci.ErrType, "dst holds float32, but the result is bool")(array.Less(s, a, a, a))
	f.Refuse(sci.ErrType, "< does not take complex64")(array.Less(s, nil, a, 1i))
	f.Refuse(sci.ErrType, "- does not take bool")(array.Subtract(s, nil, []bool{true}, true))
	f.Refuse(sci.ErrType, "imaginary")(array.Cast(s, nil, []complex64{1}, cuda.Float32))
	f.Refuse(sci.ErrType, "untyped")(array.Cast(s, nil, a, cuda.DType{}))
	f.Refuse(sci.ErrType, "use numbers")(array.Abs(s, nil, []struct{ X, Y int32 }{{1, 2}}))
	f.Refuse(sci.ErrOverlap, "shares memory")(array.Add(s, f.Must(flat.Slice(1, 6)), f.Must(flat.Slice(0, 5)), 1))
	f.Refuse(sci.ErrOverlap, "shares memory")(array.Add(s, a, a, f.Must(a.Slice(0, 1))))
	f.Refuse(sci.ErrOverlap, "broadcast view")(array.Add(s, f.Must(f.Upload([]float32{0}).Broadcast(2, 3)), a, a))
	f.Refuse(cuda.ErrInvalid, `uses "y", but vars has only ["x"]`)(array.Eval(s, nil, "x + y", map[string]any{"x": a}))
	f.Refuse(cuda.ErrInvalid, "column 3")(array.Eval(s, nil, "x ; y", nil))
	for _, bad := range []any{nil, "text", (*cuda.Buffer)(nil), new(cuda.Buffer), cuda.Ptr(64)} {
		f.Refuse(cuda.ErrInvalid, "b: ")(array.Add(s, nil, []float32{1}, bad))
	}
	for _, bad := range []*cuda.Stream{nil, {}} {
		f.Refuse(cuda.ErrInvalid, "Stream")(array.Add(bad, nil, a, a))
		f.Refuse(cuda.ErrInvalid, "Stream")(array.Add(bad, a, a, a))
		f.Refuse(cuda.ErrInvalid, "Stream")(array.Sum(bad, f.Upload([]float32{0}), a))
	}
	require.NoError(t, a.Close())
	f.Refuse(cuda.ErrClosed, "closed")(array.Abs(s, nil, flat))
	for _, class := range []error{sci.ErrShape, sci.ErrType, sci.ErrOverlap, array.ErrIndex} {
		assert.ErrorIs(t, class, cuda.ErrInvalid)
	}
}
