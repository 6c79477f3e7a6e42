package array_test

import (
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"github.com/gocudacore/cuda"
	"github.com/gocudacore/cuda/sci"
	"github.com/gocudacore/cuda/sci/array"
	"github.com/gocudacore/cuda/sci/internal/scitest"
)

// linesOf groups the row-major positions of an array by their result in a reduction, whose shape it returns too.
func linesOf(shape, axes []int) (lines [][]int, kept []int) {
	kept = []int{}
	reduces := func(axis int) bool { return len(axes) == 0 || slices.Contains(axes, axis) }
	for axis, n := range shape {
		if !reduces(axis) {
			kept = append(kept, n)
		}
	}
	lines = make([][]int, scitest.Count(kept))
	for position := range scitest.Count(shape) {
		line, weight, rest := 0, 1, position
		for axis, n := range slices.Backward(shape) {
			if !reduces(axis) {
				line, weight = line+rest%n*weight, weight*n
			}
			rest /= n
		}
		lines[line] = append(lines[line], position)
	}
	return lines, kept
}

func pick(values []float32, positions []int) []float64 {
	picked := make([]float64, len(positions))
	for i, position := range positions {
		picked[i] = float64(values[position])
	}
	return picked
}

type reduceCase struct{ shape, axes []int }

// These reach each kernel, with and without split lines and whole packs.
var reduceCases = []reduceCase{
	{[]int{}, nil}, {[]int{3}, nil}, {[]int{40003}, nil}, {[]int{7, 13}, []int{0}}, {[]int{7, 13}, []int{1}},
	{[]int{300, 8}, []int{1}}, {[]int{4500, 8}, []int{0}}, {[]int{3, 50, 36}, []int{1}}, {[]int{4, 5, 6}, []int{2, 0}},
	{[]int{4, 5, 6}, []int{1, 2}}, {[]int{5, 1, 3}, []int{1}}, {[]int{3, 2, 4, 5}, []int{1}},
}

type reduceFunc func(*cuda.Stream, *cuda.Buffer, any, ...int) (*cuda.Buffer, error)

func checkReduction(f *scitest.Fixture, reduce reduceFunc, t cuda.DType, reference func([]float64) float64, layouts []scitest.Layout, cases []reduceCase) {
	for _, c := range cases {
		values := f.Normal(c.shape...)
		for i := range values {
			values[i] = float32(math.Round(float64(values[i])*4) / 3) // with ties
		}
		lines, kept := linesOf(c.shape, c.axes)
		want := make([]float64, len(lines))
		for i, line := range lines {
			want[i] = reference(pick(values, line))
		}
		for _, layout := range layouts {
			a := f.Arrange(layout, values, c.shape...)
			assert.Equal(f.T, kept, f.Want(t, want, 2e-7)(reduce(f.Stream, nil, a, c.axes...)).Shape())
			f.Want(t, want, 2e-7)(reduce(f.Stream, f.Place(layout, t, kept...), a, c.axes...))
			if f.T.Failed() {
				f.T.Fatal("at", c, layout)
			}
		}
	}
}

func TestSumAlongAnyAxes(t *testing.T) {
	t.Parallel()
	empty := []reduceCase{{[]int{0}, nil}, {[]int{0, 5}, []int{0}}, {[]int{0, 5}, []int{1}}, {[]int{5, 0}, []int{1}}}
	checkReduction(scitest.New(t), array.Sum, cuda.Float32, floats.Sum, scitest.Layouts, slices.Concat(reduceCases, empty))
}

func TestArgMaxFindsTheFirst(t *testing.T) {
	t.Parallel()
	f := scitest.New(t)
	first := func(line []float64) float64 { return float64(floats.MaxIdx(line)) }
	cases := []reduceCase{{[]int{40003}, nil}, {[]int{12, 8}, nil}, {[]int{4, 5, 6}, []int{2, 0}}, {[]int{300, 8}, []int{1}}}
	checkReduction(f, array.ArgMax, cuda.Int64, first, []scitest.Layout{scitest.Dense, scitest.Transposed}, cases)
	f.Want(cuda.Int64, []int{1}, 0)(array.ArgMax(f.Stream, nil, []float32{1, float32(nan), float32(inf), float32(nan), 2}))
}

func TestVarianceWithALargeMean(t *testing.T) {
	t.Parallel()
	f := scitest.New(t)
	values := doubles(f.Normal(20001))
	floats.AddConst(1e12, values)
	centred := slices.Clone(values)
	floats.AddConst(-1e12, centred)
	f.Want(cuda.Float64, []float64{stat.Variance(centred, nil)}, 1e-13)(array.Var(f.Stream, nil, values, &array.VarOptions{DDOF: 1}))
	f.Want(cuda.Float64, []float64{inf}, 0)(array.Var(f.Stream, nil, []float64{1, 2}, &array.VarOptions{DDOF: 5}))
	f.Want(cuda.Float64, []float64{nan}, 0)(array.Var(f.Stream, nil, []float64{}, nil))
	f.Want(cuda.Float64, []float64{nan}, 0)(array.Var(f.Stream, nil, []float64{1, inf}, nil))
	f.Want(cuda.Float32, []float64{math.Sqrt2}, 1e-7)(array.Std(f.Stream, nil, []complex64{2 + 3i, 4 + 5i}, nil))
}

func TestVarianceAlongAnAxis(t *testing.T) {
	t.Parallel()
	f := scitest.New(t)
	rows := [][]float64{doubles(f.Normal(7)), doubles(f.Normal(7))}
	each := func(reference func(x, weights []float64) float64) []float64 {
		return []float64{reference(rows[0], nil), reference(rows[1], nil)}
	}
	f.Want(cuda.Float64, each(stat.PopVariance), 1e-13)(array.Var(f.Stream, nil, rows, nil, 1))
	f.Want(cuda.Float64, each(stat.PopVariance), 1e-13)(array.Var(f.Stream, nil, rows, &array.VarOptions{}, 1))
	f.Want(cuda.Float64, each(stat.StdDev), 1e-13)(array.Std(f.Stream, nil, rows, &array.VarOptions{DDOF: 1}, 1))
}

func TestGoArraysAreMoreAxes(t *testing.T) {
	t.Parallel()
	f := scitest.New(t)
	points := [][3]float32{{1, 2, 3}, {4, 5, 7}}
	f.Want(cuda.Float32, []float32{6, 16}, 0)(array.Sum(f.Stream, nil, points, 1))
	assert.Equal(t, []int{2, 3}, f.Want(cuda.Float32, make([]float32, 6), 0)(array.ZerosLike(f.Stream, points)).Shape())
	assert.ErrorIs(t, array.Put(f.Stream, f.Upload(points), []int{0}, 1, 0, array.WrapIndices), sci.ErrType)
}

func TestSumsAreAccurate(t *testing.T) {
	t.Parallel()
	f := scitest.New(t)
	f.Want(cuda.Float32, []float64{1000}, 0)(array.Sum(f.Stream, nil, slices.Repeat([]float32{1e8, 1, -1e8}, 1000)))
	f.Want(cuda.Float64, []float64{1}, 0)(array.Mean(f.Stream, nil, slices.Repeat([]float64{1e17, 3, -1e17}, 1000)))
	f.Want(cuda.Float64, []float64{inf}, 0)(array.Mean(f.Stream, nil, []float64{1, inf, 2}))
	f.Want(cuda.Float64, []float64{nan}, 0)(array.Mean(f.Stream, nil, []float64{}))
	f.Want(cuda.Int64, []int{-12800}, 0)(array.Sum(f.Stream, nil, slices.Repeat([]int8{-128}, 100)))
}

func TestOtherReductions(t *testing.T) {
	t.Parallel()
	f := scitest.New(t)
	s := f.Stream
	f.Want(cuda.Float32, []float64{5, nan}, 0)(array.MaxAbs(s, nil, [][]complex64{{1, -3 + 4i}, {complex64(complex(nan, 0)), 9}}, -1))
	f.Want(cuda.Bool, []bool{true, false}, 0)(array.All(s, nil, [][]float64{{1, nan}, {2, 0}}, 1))
	vars := map[string]any{"x": [][]float32{{1, 2, 3}, {4, 5, 6}}, "w": []float32{1, 10, 100}}
	rows := f.Must(s.Alloc(cuda.Float32, 2, 1))
	f.Want(cuda.Float32, []float32{1*20 + 2*300, 1*50 + 2*600}, 0)(array.EvalReduce(s, rows, array.OpSum, "x * w * float32(index())", vars, 1))
}

func TestMistakesInReductions(t *testing.T) {
	t.Parallel()
	f := scitest.New(t)
	s, a := f.Stream, f.Upload(f.Normal(6), 2, 3)
	f.Refuse(sci.ErrShape, "no axis -3")(array.Sum(s, nil, a, -3))
	f.Refuse(sci.ErrShape, "axis 1 is named twice")(array.Sum(s, nil, a, 1, -1))
	f.Refuse(sci.ErrShape, "no extreme")(array.Min(s, nil, f.Must(a.Slice(0, 0)), 0))
	f.Refuse(sci.ErrType, "no order")(array.ArgMin(s, nil, []complex64{1}))
	f.Refuse(sci.ErrOverlap, "shares memory")(array.Sum(s, f.Must(a.Slice(0, 1)), a, 0))
	f.Refuse(cuda.ErrInvalid, "not an Op")(array.EvalReduce(s, nil, 99, "1", nil))
	f.Refuse(sci.ErrShape, "no axis 2")(array.CumSum(s, nil, a, 2))
	assert.Equal(t, []int{0}, f.Must(array.Max(s, nil, f.Must(a.Slice(0, 0)), 1)).Shape())
}

func TestCumSum(t *testing.T) {
	t.Parallel()
	for _, c := range append([]reduceCase{{[]int{1}, []int{0}}, {[]int{40003}, []int{0}}, {[]int{0, 5}, []int{1}}, {[]int{9000, 4}, []int{0}}}, reduceCases...) {
		if len(c.axes) != 1 {
			continue
		}
		t.Run(fmt.Sprint(c), func(t *testing.T) {
			f := scitest.New(t)
			values := f.Normal(c.shape...)
			want := make([]float64, len(values))
			lines, _ := linesOf(c.shape, c.axes)
			for _, line := range lines {
				for i, sum := range floats.CumSum(make([]float64, len(line)), pick(values, line)) {
					want[line[i]] = sum
				}
			}
			for _, layout := range []scitest.Layout{scitest.Dense, scitest.Gapped} {
				a := f.Arrange(layout, values, c.shape...)
				f.Want(cuda.Float32, want, 1e-7)(array.CumSum(f.Stream, nil, a, c.axes[0]))
				f.Want(cuda.Float32, want, 1e-7)(array.CumSum(f.Stream, a, a, c.axes[0]))
			}
		})
	}
}
