package special_test

import (
	"fmt"
	"math"
	"math/cmplx"
	"testing"

	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/integrate/quad"

	"github.com/gocudacore/cuda"
	"github.com/gocudacore/cuda/cudatest"
	"github.com/gocudacore/cuda/sci"
	"github.com/gocudacore/cuda/sci/array"
	"github.com/gocudacore/cuda/sci/internal/scitest"
	"github.com/gocudacore/cuda/sci/special"
)

const euler = 0.57721566490153286

// fromOrigin integrates f(t)/t along the straight path from 0 to z.
func fromOrigin(f func(complex128) complex128, z complex128) complex128 {
	integral := func(part func(complex128) float64) float64 {
		return quad.Fixed(func(u float64) float64 { return part(f(z*complex(u, 0))) / u }, 0, 1, 100, nil, 0)
	}
	return complex(integral(func(w complex128) float64 { return real(w) }), integral(func(w complex128) float64 { return imag(w) }))
}

func si(z complex128) complex128 { return fromOrigin(cmplx.Sin, z) }

func ci(z complex128) complex128 {
	return euler + cmplx.Log(z) + fromOrigin(func(t complex128) complex128 { return cmplx.Cos(t) - 1 }, z)
}

func exp1(z complex128) complex128 {
	return -euler - cmplx.Log(z) - fromOrigin(func(t complex128) complex128 { return cmplx.Exp(-t) - 1 }, z)
}

func expi(z complex128) complex128 {
	return euler + cmplx.Log(z) + fromOrigin(func(t complex128) complex128 { return cmplx.Exp(t) - 1 }, z)
}

// The radii lie on both sides of each change of method.
var radii = []float64{0.01, 0.9, 1.1, 2.5, 3.9, 4.1, 12, 30, 44, 46, 60}

func circles() (points []complex128) {
	for _, r := range radii {
		for _, angle := range []float64{0.02, 0.7, math.Pi / 2, 2.2, 2.8, 3.12} {
			points = append(points, cmplx.Rect(r, angle), cmplx.Rect(r, -angle))
		}
		points = append(points, complex(0, r))
	}
	return points
}

func TestComplexAgainstQuadrature(t *testing.T) {
	t.Parallel()
	f, points := scitest.New(t), circles()
	want := func(function func(complex128) complex128) (values []complex128) {
		for _, z := range points {
			values = append(values, function(z))
		}
		return values
	}
	f.Want(cuda.Complex128, want(exp1), 1e-11)(special.Exp1(f.Stream, nil, points))
	f.Want(cuda.Complex128, want(expi), 1e-11)(special.Expi(f.Stream, nil, points))
	gotSi, gotCi, err := special.SiCi(f.Stream, nil, nil, points)
	f.Want(cuda.Complex128, want(si), 1e-11)(gotSi, err)
	f.Want(cuda.Complex128, want(ci), 1e-11)(gotCi, err)

	above, below := complex(-50, 0), complex(-50, math.Copysign(0, -1))
	onCut := f.Must(special.Exp1(f.Stream, nil, []complex128{above, below}))
	cudatest.AllClose(t, f.Stream, []float64{-math.Pi, math.Pi}, f.Must(f.Must(onCut.View(cuda.Float64)).SliceAxis(0, 1, 4, 2)), 1e-15)
}

func TestRealAgainstQuadrature(t *testing.T) {
	t.Parallel()
	f, inf, nan := scitest.New(t), math.Inf(1), math.NaN()
	points := append([]float64{0, inf, -inf, nan, -2.5}, radii...)
	want := func(function func(complex128) complex128, edges ...float64) []float64 {
		for _, x := range points[len(edges):] {
			edges = append(edges, real(function(complex(x, 0))))
		}
		return edges
	}
	f.Want(cuda.Float64, want(exp1, inf, 0, nan, nan, nan), 1e-13)(special.Exp1(f.Stream, nil, points))
	f.Want(cuda.Float64, want(expi, -inf, inf, 0, nan), 1e-13)(special.Expi(f.Stream, nil, points))
	gotSi, gotCi, err := special.SiCi(f.Stream, nil, nil, points)
	f.Want(cuda.Float64, want(si, 0, math.Pi/2, -math.Pi/2, nan), 1e-13)(gotSi, err)
	f.Want(cuda.Float64, want(ci, -inf, 0, 0, nan), 1e-13)(gotCi, err)

	_, _, err = special.SiCi(f.Stream, gotSi, gotSi, points)
	require.ErrorIs(t, err, sci.ErrOverlap)
	_, _, err = special.SiCi(f.Stream, nil, gotCi, []float64{1})
	require.ErrorIs(t, err, sci.ErrShape)
}

func TestAgreesWithSciPy(t *testing.T) {
	t.Parallel()
	f, python := scitest.New(t), scitest.StartPython(t)
	points, reals := circles(), []float64{1e-30, 80, 1e4}
	for range 2000 {
		r := math.Exp(8*f.Rand.Float64() - 4)
		points, reals = append(points, cmplx.Rect(r, 2*math.Pi*f.Rand.Float64())), append(reals, r, -r)
	}
	for dtype, source := range map[cuda.DType]any{cuda.Float32: reals, cuda.Float64: reals, cuda.Complex64: points, cuda.Complex128: points} {
		x := f.Must(array.Cast(f.Stream, nil, source, dtype))
		gotSi, gotCi, err := special.SiCi(f.Stream, nil, nil, x)
		// In double precision the bounds leave room for SciPy's own error, as in its asymptotic series for Ei near 40.
		roundings := map[cuda.DType]float64{cuda.Float32: 1, cuda.Complex64: 1, cuda.Float64: 256, cuda.Complex128: 1e4}[dtype]
		for want, got := range map[string]*cuda.Buffer{
			"sici(%s)[0]": f.Must(gotSi, err), "sici(%s)[1]": f.Must(gotCi, err),
			"exp1(%s)": f.Must(special.Exp1(f.Stream, nil, x)), "expi(%s)": f.Must(special.Expi(f.Stream, nil, x)),
		} {
			python.Agree(f, got, fmt.Sprintf("scipy.special."+want+".astype(x.dtype)", "x * np.float64(1)"), map[string]any{"x": x}, roundings)
		}
	}
}

func ExampleSiCi() {
	dev, err := cuda.OpenDefault(nil)
	if err != nil {
		panic(err)
	}
	defer dev.Close()
	s := dev.Stream()

	si, ci, err := special.SiCi(s, nil, nil, []float64{1, 10})
	if err != nil {
		panic(err)
	}
	for _, result := range []*cuda.Buffer{si, ci} {
		values, err := s.Download(result)
		fmt.Printf("%.6f %v\n", values, err)
	}
	// Output:
	// [0.946083 1.658348] <nil>
	// [0.337404 -0.045456] <nil>
}
