package integrate_test

import (
	"fmt"
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"gonum.org/v1/gonum/floats"
	reference "gonum.org/v1/gonum/integrate"

	"github.com/gocudacore/cuda"
	"github.com/gocudacore/cuda/sci"
	"github.com/gocudacore/cuda/sci/array"
	"github.com/gocudacore/cuda/sci/integrate"
	"github.com/gocudacore/cuda/sci/internal/scitest"
)

func uniform(f *scitest.Fixture, n int) []float64 {
	values := make([]float64, n)
	for i := range values {
		values[i] = 0.1 + f.Rand.Float64()
	}
	return values
}

func rising(f *scitest.Fixture, n int) []float64 {
	return floats.CumSum(make([]float64, n), uniform(f, n))
}

func TestRulesAgainstGonum(t *testing.T) {
	t.Parallel()
	f := scitest.New(t)
	s := f.Stream
	for _, n := range []int{3, 4, 11, 100} {
		values, uneven, even := uniform(f, 2*n), rising(f, n), floats.Span(make([]float64, n), 0, float64(n-1)/4)
		want := func(rule func(x, f []float64) float64, x []float64) []float64 {
			return []float64{rule(x, values[:n]), rule(x, values[n:])}
		}
		y := f.Arrange(scitest.Gapped, values, 2, n)
		for axis, y := range []*cuda.Buffer{f.Must(y.Transpose()), y} {
			f.Want(cuda.Float64, want(reference.Trapezoidal, even), 1e-14)(integrate.Trapezoid(s, nil, y, 0.25, axis))
			f.Want(cuda.Float64, want(reference.Trapezoidal, uneven), 1e-14)(integrate.Trapezoid(s, nil, y, uneven, axis))
			f.Want(cuda.Float64, want(reference.Simpsons, even), 1e-14)(integrate.Simpson(s, nil, y, 0.25, axis))
			f.Want(cuda.Float64, want(reference.Simpsons, uneven), 1e-13)(integrate.Simpson(s, f.Place(scitest.Gapped, cuda.Float64, 2), y, uneven, axis))
		}
	}
}

func TestFewSamples(t *testing.T) {
	t.Parallel()
	f := scitest.New(t)
	for n, want := range []float64{0, 0, 10} {
		f.Want(cuda.Float64, []float64{want}, 0)(integrate.Simpson(f.Stream, nil, []float64{3, 7}[:n], []float64{1, 3}[:n], 0))
	}
}

func TestTrapezoid2DIsExactForBilinearSamples(t *testing.T) {
	t.Parallel()
	f := scitest.New(t)
	x, z := []float64{0, 1, 3}, make([]float64, 15)
	for i := range z {
		z[i] = x[i/5]*float64(i%5)/2 + 1 // xy + 1 over [0, 3] by [0, 2]
	}
	got := f.Want(cuda.Float64, []float64{4.5*2 + 6}, 1e-15)(integrate.Trapezoid2D(f.Stream, nil, f.Upload(z, 3, 5), x, 0.5))
	assert.Empty(t, got.Shape())
}

func TestMistakes(t *testing.T) {
	t.Parallel()
	f := scitest.New(t)
	s, y := f.Stream, f.Upload(uniform(f, 6), 2, 3)
	f.Refuse(sci.ErrShape, "vector of 3 points")(integrate.Trapezoid(s, nil, y, []float64{1, 2}, 1))
	f.Refuse(sci.ErrShape, "no axis 2")(integrate.Simpson(s, nil, y, 1, 2))
	f.Refuse(sci.ErrShape, "matrix")(integrate.Trapezoid2D(s, nil, []float64{1}, 1, 1))
	f.Refuse(sci.ErrOverlap, "shares memory")(integrate.Simpson(s, f.Must(y.SliceAxis(1, 0, 1, 1)), y, 1, 1))
	f.Refuse(cuda.ErrInvalid, "the points")(integrate.Trapezoid(s, nil, y, nil, 0))
}

func TestAgreesWithSciPy(t *testing.T) {
	t.Parallel()
	f, python := scitest.New(t), scitest.StartPython(t)
	s := f.Stream
	for _, dtype := range []cuda.DType{cuda.Float32, cuda.Complex128, cuda.Int32} {
		vars := map[string]any{"u": f.Upload(rising(f, 5*8*9), 5, 8, 9)}
		y := f.Must(array.Eval(s, nil, dtype.String()+"(100 * sin(u))", vars))
		vars["y"] = y
		for axis := 1; axis <= 2; axis++ {
			python.Agree(f, f.Must(integrate.Trapezoid(s, nil, y, 2, axis)), fmt.Sprintf("scipy.integrate.trapezoid(y, dx=2, axis=%d)", axis), vars, 1e3)
			want := fmt.Sprintf("scipy.integrate.simpson(y * np.float64(1), u, axis=%d)", axis)
			python.Agree(f, f.Must(integrate.Simpson(s, nil, y, vars["u"], axis)), want, vars, 1e4)
		}
		python.Agree(f, f.Must(integrate.Trapezoid2D(s, nil, y, 2, 3)), "np.trapezoid(np.trapezoid(y, dx=3), dx=2)", vars, 1e4)
	}
}

func ExampleSimpson() {
	dev, err := cuda.OpenDefault(nil)
	if err != nil {
		panic(err)
	}
	defer dev.Close()
	s := dev.Stream()

	sines := make([]float64, 101)
	for i := range sines {
		sines[i] = math.Sin(math.Pi * float64(i) / 100)
	}
	area, err := integrate.Simpson(s, nil, sines, math.Pi/100, 0)
	if err != nil {
		panic(err)
	}
	values, err := s.Download(area)
	fmt.Printf("%.6f %v\n", values, err)
	// Output: [2.000000] <nil>
}
