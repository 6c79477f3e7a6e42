package linalg_test

import (
	"fmt"
	"math"
	"math/cmplx"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/multierr"
	"gonum.org/v1/gonum/mat"

	"github.com/gocudacore/cuda"
	"github.com/gocudacore/cuda/cudatest"
	"github.com/gocudacore/cuda/sci/blas"
	"github.com/gocudacore/cuda/sci/fft"
	"github.com/gocudacore/cuda/sci/internal/dense"
	"github.com/gocudacore/cuda/sci/internal/mattest"
	"github.com/gocudacore/cuda/sci/lapack"
	"github.com/gocudacore/cuda/sci/linalg"
)

type solver func(s *cuda.Stream, dst *cuda.Buffer, a, b any) (*cuda.Buffer, error)

// solves checks a solver, which is given given for the stack as, on each form of right-hand side.
func solves(f *fixture, name string, ours solver, as stack, given array) {
	f.T.Helper()
	rows, cols, width := as.members[0].Shape[0], as.members[0].Shape[1], f.Extent()
	check := func(given, b, want array) {
		f.T.Helper()
		f.Near(name, want, f.Take(ours(f.Stream, f.Dst(want.Shape...), f.In(given), f.In(b))))
	}
	y, bs := f.Random(rows), stackOf(as.batch, func() array { return f.Random(rows, width) })
	check(given, y, as.each(func(_ int, a array) array { return a.Solve(y.Reshape(rows, 1)).Reshape(cols) }))
	check(given, bs.all(), as.each(func(i int, a array) array { return a.Solve(bs.members[i]) }))
	first := array{Shape: []int{rows, cols}, Data: given.Data[:rows*cols]}
	check(first, bs.all(), bs.each(func(_ int, b array) array { return as.members[0].Solve(b) }))
}

func TestSolveAndInv(t *testing.T) {
	mattest.Sweep(t, 10, func(f *fixture) {
		n, upper := f.Extent(), f.Flip()
		as := newStack(f, func() array { return f.Regular(n, n) })
		solves(f, "Solve", linalg.Solve, as, as.all())
		solves(f, "LUFactors.Solve", func(s *cuda.Stream, dst *cuda.Buffer, a, b any) (*cuda.Buffer, error) {
			factors, err := linalg.LU(s, a)
			f.Own(err, factors)
			return factors.Solve(s, dst, b)
		}, as, as.all())
		unary(f, "Inv", linalg.Inv, f, as, func(a array) array { return a.Solve(mattest.Eye(n)) })

		triangles := newStack(f, func() array { return f.Definite(n).Triangle(upper, 0) })
		solves(f, "SolveTriangular", func(s *cuda.Stream, dst *cuda.Buffer, a, b any) (*cuda.Buffer, error) {
			return linalg.SolveTriangular(s, dst, map[bool]blas.Uplo{false: blas.Lower, true: blas.Upper}[upper], a, b)
		}, triangles, triangles.each(func(_ int, a array) array { return a.Triangle(upper, cmplx.NaN()) }))
	})
}

func TestLU(t *testing.T) {
	mattest.Sweep(t, 8, func(f *fixture) {
		rows, cols := f.Extent(), f.Extent()
		as := newStack(f, func() array { return f.Random(rows, cols) })
		factors, err := linalg.LU(f.Stream, f.In(as.all()))
		f.Own(err, factors)
		p, l, u, err := factors.Unpack(f.Stream)
		f.Own(err, p, l, u)
		for i, a := range as.members {
			p, l, u := as.member(f, p, i), as.member(f, l, i), as.member(f, u, i)
			f.Near("p pᵀ", mattest.Eye(rows), p.Times(p.T()))
			f.Near("p l u", a, p.Times(l.Triangle(false, 0)).Times(u.Triangle(true, 0)))
			f.Near("whole", a, p.Times(l).Times(u))
		}
	})
}

func TestCholesky(t *testing.T) {
	mattest.Sweep(t, 8, func(f *fixture) {
		n := f.Extent()
		as := newStack(f, func() array { return f.Definite(n) })
		lower := as.each(func(_ int, a array) array { return a.Triangle(false, cmplx.NaN()) })
		l := f.Must(linalg.Cholesky(f.Stream, f.Dst(lower.Shape...), f.In(lower)))
		for i, a := range as.members {
			l := as.member(f, l, i)
			f.Near("l lᴴ", a, l.Triangle(false, 0).Times(l.H()))
		}
		solves(f, "CholeskySolve", linalg.CholeskySolve, as, f.Get(l))
	})
}

func TestDet(t *testing.T) {
	mattest.Sweep(t, 8, func(f *fixture) {
		n := f.Extent()
		// Phases on the rows of a real matrix multiply its determinant.
		phase := map[bool]complex128{true: cmplx.Rect(1, 0.7), false: -1}[dense.IsComplex(f.Type)]
		as := newStack(f, func() array { return f.Real().Regular(n, n).Scaled(phase) })
		det := func(a array) complex128 {
			if n == 0 {
				return 1
			}
			return complex(mat.Det(mat.NewDense(n, n, f.As(cuda.Float64).Slice(a.Scaled(1/phase)).([]float64))), 0) * cmplx.Pow(phase, complex(float64(n), 0))
		}
		unary(f, "Det", linalg.Det, f, as, func(a array) array { return mattest.Scalar(det(a)) })
		sign, logAbs, err := linalg.LogDet(f.Stream, f.In(as.all()))
		f.Own(err, sign, logAbs)
		f.Near("sign", as.each(func(_ int, a array) array { return mattest.Scalar(cmplx.Rect(1, cmplx.Phase(det(a)))) }), f.Get(sign))
		f.Near("logAbs", as.each(func(_ int, a array) array { return number(math.Log(cmplx.Abs(det(a)))) }), f.Get(logAbs))
	})
}

func TestDetAtTheEdges(t *testing.T) {
	f := mattest.New(t, cuda.Float32)
	stack := f.In(mattest.Stack(diagonal(4, 4, mattest.Vector(1e30, 1e30, 1e-30, -1e-30)), mattest.Zeros(4, 4), mattest.Eye(4).Scaled(1e20)))
	f.Near("Det", mattest.Vector(-1, 0, math.Inf(1)), f.Take(linalg.Det(f.Stream, nil, stack)))
	sign, logAbs, err := linalg.LogDet(f.Stream, stack)
	f.Own(err, sign, logAbs)
	f.Near("sign", mattest.Vector(-1, 0, 1), f.Get(sign))
	f.Near("logAbs", mattest.Vector(0, math.Inf(-1), 80*math.Ln10), f.Get(logAbs))
}

func TestQR(t *testing.T) {
	mattest.Sweep(t, 10, func(f *fixture) {
		rows, cols, full := f.Extent(), f.Extent(), f.Flip()
		as := newStack(f, func() array {
			return mattest.Choose(f, f.Random(rows, cols), f.Random(rows, 1).Times(f.Random(1, cols)))
		})
		q, r, err := linalg.QR(f.Stream, f.In(as.all()), &linalg.QROptions{Full: full})
		f.Own(err, q, r)
		for i, a := range as.members {
			q, r := as.member(f, q, i), as.member(f, r, i)
			f.Near("qᴴ q", mattest.Eye(map[bool]int{true: rows, false: min(rows, cols)}[full]), q.H().Times(q))
			f.Near("q r", a, q.Times(r))
			f.Within(0, "r", r.Triangle(true, 0), r)
		}
	})
}

// Elimination leaves ever smaller remainders of a matrix of ones, whose squares soon underflow.
func TestQROfHardMatrices(t *testing.T) {
	mattest.Sweep(t, 1, func(f *fixture) {
		for _, batch := range [][]int{nil, {2}} {
			for _, scale := range []complex128{1, extreme(f), 1 / extreme(f)} {
				for name, a := range map[string]array{"ones": ones(40*33).Reshape(40, 33), "zeros": mattest.Zeros(5, 7), "random": f.Random(9, 6)} {
					as := stackOf(batch, func() array { return a.Scaled(scale) })
					q, r, err := linalg.QR(f.Stream, f.In(as.all()), nil)
					f.Own(err, q, r)
					first, name := as.member(f, q, 0), fmt.Sprint(name, batch, scale)
					f.Near("qᴴ q of "+name, mattest.Eye(first.Shape[1]), first.H().Times(first))
					f.Near("q r of "+name, a, first.Times(as.member(f, r, 0).Scaled(1/scale)))
				}
			}
		}
	})
}

func TestLeastSquares(t *testing.T) {
	mattest.Sweep(t, 8, func(f *fixture) {
		rows, cols := f.Extent(), f.Extent()
		as := newStack(f, func() array { return f.Regular(rows, cols) })
		solves(f, "LeastSquares", func(s *cuda.Stream, dst *cuda.Buffer, a, b any) (*cuda.Buffer, error) {
			return linalg.LeastSquares(s, dst, a, b, nil)
		}, as, as.all())

		// For factors of full rank, the pseudo-inverse of a product is the product of theirs.
		left, right := f.Regular(9, 3), f.Regular(3, 7)
		a := f.In(left.Times(right))
		f.Near("PInv", right.Solve(left.Solve(mattest.Eye(9))), f.Take(linalg.PInv(f.Stream, f.Dst(7, 9), a, nil)))
		f.Near("Rank", number(3), f.Take(linalg.Rank(f.Stream, nil, a, nil)))
		graded := f.In(f.WithValues(6, 5, 5, func(i int) float64 { return math.Pow(0.1, float64(i)) }))
		f.Near("Rank with a tolerance", number(2), f.Take(linalg.Rank(f.Stream, nil, graded, &linalg.RankOptions{Tolerance: 0.05})))
	})
}

// However ill-conditioned the matrix, the residual stays at the level of rounding.
func TestIllConditionedSolve(t *testing.T) {
	mattest.Sweep(t, 1, func(f *fixture) {
		hilbert := mattest.Matrix(12, 12, func(i, j int) complex128 { return complex(1/float64(i+j+1), 0) })
		b := f.Random(12, 2)
		x := f.Take(linalg.Solve(f.Stream, nil, f.In(hilbert), f.In(b)))
		f.Within(20*dense.Epsilon(f.Type)*real(x.SingularValues().Data[0]), "a x", b, hilbert.Times(x))
	})
}

func TestInfinityStaysInfinite(t *testing.T) {
	f := mattest.New(t, cuda.Float32)
	f.Near("x", mattest.Vector(math.Inf(1)), f.Take(linalg.Solve(f.Stream, nil, [][]float32{{2}}, []float32{float32(math.Inf(1))})))
}

func TestBadMatricesAreTypedErrors(t *testing.T) {
	mattest.Sweep(t, 1, func(f *fixture) {
		s, zero, b := f.Stream, f.In(mattest.Zeros(3, 3)), f.In(f.Random(3))
		f.Refuse(linalg.ErrSingular, "linalg.Solve: ")(linalg.Solve(s, nil, zero, b))
		f.Refuse(linalg.ErrSingular, "pivot 2")(linalg.Inv(s, nil, f.In(mattest.Vector(1, 2, 2, 4).Reshape(2, 2))))
		f.Refuse(linalg.ErrSingular, "pivot 1")(linalg.SolveTriangular(s, nil, blas.Upper, zero, b))
		f.Refuse(linalg.ErrNotPositiveDefinite, "pivot 2")(linalg.Cholesky(s, nil, f.In(mattest.Vector(1, 2, 2, 1).Reshape(2, 2))))
		_, err := linalg.LU(s, zero)
		require.ErrorIs(f.T, err, linalg.ErrSingular)

		stack := f.In(mattest.Stack(mattest.Eye(3), mattest.Eye(3), mattest.Zeros(3, 3), mattest.Eye(3)).Reshape(2, 2, 3, 3))
		_, err = linalg.Solve(s, nil, stack, b)
		var detail *lapack.InfoError
		require.ErrorAs(f.T, err, &detail)
		assert.Equal(f.T, 2, detail.Matrix)
		info := f.As(cuda.Int32).Out(2, 2)
		x := f.Take(linalg.SolveUnchecked(s, nil, info, stack, b))
		f.Near("info", mattest.Vector(0, 0, 1, 0).Reshape(2, 2), f.Get(info))
		f.Near("the good matrices' solutions", f.Get(b), x.Member(1).Member(1))

		for _, bad := range []float64{math.NaN(), math.Inf(1)} {
			spoiled := f.Random(70, 70)
			spoiled.Data[141] = complex(bad, 0)
			a := f.In(spoiled)
			f.Refuse(linalg.ErrNoConvergence, "NaN")(linalg.SingularValues(s, nil, a))
			f.Refuse(linalg.ErrNoConvergence, "NaN")(linalg.EighValues(s, nil, a))
			f.Refuse(linalg.ErrNoConvergence, "NaN")(linalg.EigValues(s, nil, a))
			f.Refuse(linalg.ErrNoConvergence, "NaN")(linalg.PInv(s, nil, a, nil))
		}
	})
}

func TestCapture(t *testing.T) {
	for name, shape := range map[string][]int{"one": {9}, "stack": {3, 9}, "large": {300}} {
		t.Run(name, func(t *testing.T) {
			mattest.SweepTypes(t, []cuda.DType{cuda.Float32}, 1, func(f *fixture) {
				batch, n := shape[:len(shape)-1], shape[len(shape)-1]
				if n > 100 {
					cudatest.RequireGPU(f.T.(*testing.T), f.Stream.Device())
				}
				captureAll(f, batch, n)
			})
		})
	}
}

func captureAll(f *fixture, batch []int, n int) {
	shape, y := slices.Concat(batch, []int{n, n}), f.Random(n)
	a, b, info := f.Out(shape...), f.In(y), f.As(cuda.Int32).Out(batch...)
	var as stack
	var x, again, inverse, l, sign, logAbs, q, r *cuda.Buffer
	f.Replay(func(s *cuda.Stream) error {
		errs := make([]error, 6)
		x, errs[0] = linalg.SolveUnchecked(s, nil, info, a, b)
		inverse, errs[1] = linalg.InvUnchecked(s, nil, nil, a)
		l, errs[2] = linalg.CholeskyUnchecked(s, nil, nil, a)
		again, errs[3] = linalg.CholeskySolve(s, nil, l, b)
		sign, logAbs, errs[4] = linalg.LogDet(s, a)
		q, r, errs[5] = linalg.QR(s, a, nil)
		f.Own(nil, x, again, inverse, l, sign, logAbs, q, r)
		f.Refuse(cuda.ErrInvalid, "use SolveUnchecked")(linalg.Solve(s, nil, a, b))
		f.Refuse(cuda.ErrInvalid, "outside the capture")(linalg.SingularValues(s, nil, a))
		return multierr.Combine(errs...)
	}, func() {
		as = stackOf(batch, func() array {
			v := f.Random(n, 3).Scaled(complex(1/math.Sqrt(float64(n)), 0))
			return v.Times(v.H()).Plus(1, mattest.Eye(n))
		})
		f.Set(a, as.all())
	}, func() {
		f.OK(lapack.Check(f.Stream, info, linalg.ErrSingular))
		for i, a := range as.members {
			x := as.member(f, x, i).Reshape(n, 1)
			f.Near("a x", y.Reshape(n, 1), a.Times(x))
			f.Near("through Cholesky", x, as.member(f, again, i).Reshape(n, 1))
			f.Near("through the inverse", x, as.member(f, inverse, i).Times(y.Reshape(n, 1)))
			f.Near("q r x", y.Reshape(n, 1), as.member(f, q, i).Times(as.member(f, r, i).Times(x)))
			f.Near("sign", number(1), as.member(f, sign, i))
		}
	})
}

func TestSolvesOnManyStreams(t *testing.T) {
	mattest.Concurrently(t, 8, func(f *fixture) {
		a, b := f.Regular(40, 40), f.Random(40, 2)
		want, onDevice := a.Solve(b), f.In(a)
		for range 5 {
			f.Near("x", want, f.Take(linalg.Solve(f.Stream, nil, onDevice, f.In(b))))
		}
	})
}

// More matrices than a grid has blocks along its second axis.
func TestLongStack(t *testing.T) {
	f := mattest.New(t, cuda.Float32)
	cudatest.RequireGPU(t, f.Stream.Device())
	const count = 70000
	one, y := f.Definite(3), f.Random(3)
	a, b := f.Must(f.Dense(one).Broadcast(count, 3, 3)), f.Dense(y)
	last := func(b *cuda.Buffer, err error) array {
		return f.Get(f.Must(f.Must(b, err).Slice(count-1, count))).Member(0)
	}
	x := one.Solve(y.Reshape(3, 1)).Reshape(3)
	f.Near("MatMul", one.Times(one), last(linalg.MatMul(f.Stream, nil, a, a)))
	f.Near("Solve", x, last(linalg.Solve(f.Stream, nil, a, b)))
	f.Near("Cholesky", x, last(linalg.CholeskySolve(f.Stream, nil, f.Must(linalg.Cholesky(f.Stream, nil, a)), b)))
	f.Near("SingularValues", one.SingularValues(), last(linalg.SingularValues(f.Stream, nil, a)))
	f.Near("EighValues", one.HermitianValues(), last(linalg.EighValues(f.Stream, nil, a)))
}

func TestMoreThan2To31Elements(t *testing.T) {
	f := mattest.Large(t, 18)
	const n = 46400
	s, d := f.Stream, f.Random(n)
	for i := range d.Data {
		d.Data[i] = complex(float64(1+i%7), 0)
	}
	b := f.Dense(d)
	x := f.Take(linalg.Solve(s, nil, f.Must(linalg.Diag(s, nil, b)), b))
	f.Near("x", mattest.Matrix(1, n, func(int, int) complex128 { return 1 }).Reshape(n), x)
}

// A step on any other stream would overtake the kernel, and find NaN.
func TestAfterASlowProducer(t *testing.T) {
	f := mattest.New(t, cuda.Float32)
	cudatest.RequireGPU(t, f.Stream.Device())
	dawdle := cudatest.Kernel(t, f.Stream.Device(), `__global__ void dawdle() { for (long long end = clock64() + 20000000; clock64() < end;); }`, "dawdle")
	s, ready, a := f.Stream, f.Dense(f.Definite(64)), f.Out(64, 64)
	for name, call := range map[string]func(a any) (*cuda.Buffer, error){
		"MatMul":         func(a any) (*cuda.Buffer, error) { return linalg.MatMul(s, nil, a, a) },
		"Inv":            func(a any) (*cuda.Buffer, error) { return linalg.Inv(s, nil, a) },
		"Cholesky":       func(a any) (*cuda.Buffer, error) { return linalg.Cholesky(s, nil, a) },
		"SingularValues": func(a any) (*cuda.Buffer, error) { return linalg.SingularValues(s, nil, a) },
		"EighValues":     func(a any) (*cuda.Buffer, error) { return linalg.EighValues(s, nil, a) },
		"RFFT":           func(a any) (*cuda.Buffer, error) { return fft.RFFT(s, nil, a, nil) },
	} {
		f.OK(s.Copy(a, ready))
		want := f.Take(call(a))
		f.OK(multierr.Combine(s.Fill(a, math.NaN()), s.Launch(dawdle, cuda.Cover(1)), s.Copy(a, ready)))
		f.Near(name, want, f.Take(call(a)))
	}
}

// Planning, making handles and iterating all wait for the device, and must not break another goroutine's recording.
func TestCaptureBesideOtherWork(t *testing.T) {
	f := mattest.New(t, cuda.Float32)
	dev := f.Stream.Device()
	cudatest.RequireGPU(t, dev)
	a, c := f.Dense(f.Definite(140)), f.Out(140, 140)
	for name, work := range map[string]func(s *cuda.Stream, round int) (*cuda.Buffer, error){
		"plans": func(s *cuda.Stream, round int) (*cuda.Buffer, error) {
			return fft.RFFT(s, nil, a, &fft.Options{Sizes: []int{131 * (1 + round)}})
		},
		"SVD":  func(s *cuda.Stream, _ int) (*cuda.Buffer, error) { return linalg.PInv(s, nil, a, nil) },
		"Eigh": func(s *cuda.Stream, _ int) (*cuda.Buffer, error) { return linalg.EighValues(s, nil, a) },
		"Eig":  func(s *cuda.Stream, _ int) (*cuda.Buffer, error) { return linalg.EigValues(s, nil, a) },
	} {
		done := make(chan error, 1)
		go func() {
			s, err := dev.NewStream(nil)
			for round := 0; round < 3 && err == nil; round++ {
				var b *cuda.Buffer
				b, err = work(s, round)
				err = multierr.Append(err, cuda.Close(b))
			}
			done <- multierr.Append(err, cuda.Close(s))
		}()
		g, err := dev.Capture(func(s *cuda.Stream) (err error) {
			for len(done) == 0 && err == nil {
				_, err = linalg.MatMul(s, c, a, a)
			}
			return err
		})
		assert.NoError(t, multierr.Combine(err, <-done, cuda.Close(g)), name)
	}
}
