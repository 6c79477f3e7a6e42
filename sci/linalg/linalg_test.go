package linalg_test

import (
	"math"
	"math/cmplx"
	"testing"

	"github.com/stretchr/testify/assert"
	"gonum.org/v1/gonum/mat"

	"github.com/gocudacore/cuda"
	"github.com/gocudacore/cuda/sci"
	"github.com/gocudacore/cuda/sci/blas"
	"github.com/gocudacore/cuda/sci/internal/dense"
	"github.com/gocudacore/cuda/sci/internal/mattest"
	"github.com/gocudacore/cuda/sci/internal/scitest"
	"github.com/gocudacore/cuda/sci/lapack"
	"github.com/gocudacore/cuda/sci/linalg"
)

type (
	fixture = mattest.Fixture
	array   = mattest.Array
)

// A stack is members that are stacked along the axes of batch, which may be none.
type stack struct {
	batch   []int
	members []array
}

func newStack(f *fixture, member func() array) stack {
	return stackOf(mattest.Choose(f, nil, nil, []int{3}, []int{2, 1, 2}), member)
}

func stackOf(batch []int, member func() array) stack {
	s := stack{batch: batch}
	for range scitest.Count(batch) {
		s.members = append(s.members, member())
	}
	return s
}

// each returns the stack of f of each member.
func (s stack) each(f func(i int, member array) array) array {
	var results []array
	for i, member := range s.members {
		results = append(results, f(i, member))
	}
	return mattest.Stack(results...).Reshape(append(s.batch[:len(s.batch):len(s.batch)], results[0].Shape...)...)
}

func (s stack) all() array { return s.each(func(_ int, a array) array { return a }) }

// member returns member i of a result for the whole stack.
func (s stack) member(f *fixture, result *cuda.Buffer, i int) array {
	all := f.Get(result)
	return all.Reshape(append([]int{len(s.members)}, all.Shape[len(s.batch):]...)...).Member(i)
}

// unary checks a function of one stack, whose result has out's type.
func unary(out *fixture, name string, ours func(*cuda.Stream, *cuda.Buffer, any) (*cuda.Buffer, error), in *fixture, s stack, theirs func(array) array) {
	out.T.Helper()
	want := s.each(func(_ int, a array) array { return theirs(a) })
	out.Near(name, want, out.Take(ours(out.Stream, out.Dst(want.Shape...), in.In(s.all()))))
}

func diagonal(rows, cols int, values array) array {
	return mattest.Diagonal(rows, cols, func(i int) complex128 { return values.Data[i] })
}

func number(x float64) array { return mattest.Scalar(complex(x, 0)) }

func TestMatMul(t *testing.T) {
	mattest.Sweep(t, 20, func(f *fixture) {
		rows, k, cols := f.Extent(), f.Extent(), f.Extent()
		check := func(want, a, b array) {
			f.T.Helper()
			f.Near("MatMul", want, f.Take(linalg.MatMul(f.Stream, f.Dst(want.Shape...), f.In(a), f.In(b))))
		}
		as, b := newStack(f, func() array { return f.Random(rows, k) }), f.Random(k, cols)
		x, y := f.Random(k), f.Random(rows)
		check(as.each(func(_ int, a array) array { return a.Times(b) }), as.all(), b)
		check(as.each(func(_ int, a array) array { return a.Times(x.Reshape(k, 1)).Reshape(rows) }), as.all(), x)
		check(as.each(func(_ int, a array) array { return y.Reshape(1, rows).Times(a).Reshape(k) }), y, as.all())
		check(x.Reshape(1, k).Times(x.Reshape(k, 1)).Reshape(), x, x)

		lefts, rights := f.Random(2, rows, k), f.Random(3, k, cols)
		check(stackOf([]int{2, 3}, func() array { return array{} }).each(func(i int, _ array) array {
			return lefts.Member(i / 3).Times(rights.Member(i % 3))
		}), lefts.Reshape(2, 1, rows, k), rights)
		assert.Equal(f.T, []int{0, rows, cols}, f.Take(linalg.MatMul(f.Stream, nil, f.Out(0, rows, k), f.Out(0, k, cols))).Shape)

		a, c, z := as.members[0], f.Random(cols, 6), f.Random(6)
		f.Near("MultiDot", a.Times(b).Times(c), f.Take(linalg.MultiDot(f.Stream, f.Dst(rows, 6), f.In(a), f.In(b), f.In(c))))
		f.Near("MultiDot of vectors", y.Reshape(1, rows).Times(a).Times(b).Times(c).Times(z.Reshape(6, 1)).Reshape(),
			f.Take(linalg.MultiDot(f.Stream, nil, f.In(y), f.In(a), f.In(b), f.In(c), f.In(z))))
		f.Near("Outer", y.Reshape(rows, 1).Times(x.Reshape(1, k)), f.Take(linalg.Outer(f.Stream, nil, f.In(y), f.In(x))))
	})
}

// From left to right this chain would need a matrix of 2^40 elements.
func TestMultiDotChoosesItsOrder(t *testing.T) {
	f := mattest.New(t, cuda.Float32)
	const n = 1 << 20
	one := f.Dense(number(1))
	column, row := f.Must(one.Broadcast(n, 1)), f.Must(one.Broadcast(1, n))
	product := f.Must(linalg.MultiDot(f.Stream, nil, column, row, column))
	f.Near("the last row", number(n).Reshape(1, 1), f.Get(f.Must(product.Slice(n-1, n))))
}

func TestGonumAndHalfInputs(t *testing.T) {
	f := mattest.New(t, cuda.Float64)
	a := mat.NewDense(2, 3, []float64{1, 2, 3, 4, 5, 6})
	f.Want(cuda.Float64, []float64{14, 32, 32, 77}, 0)(linalg.MatMul(f.Stream, nil, a, a.T()))
	half := f.As(cuda.Float16).In(mattest.Vector(1, 2, 3))
	f.Near("half", number(14), f.Take(linalg.MatMul(f.Stream, nil, half, half)))
}

func TestGoArraysAreMoreAxes(t *testing.T) {
	f := mattest.New(t, cuda.Float64)
	var a [3][3]float64
	reference := mat.NewDense(3, 3, nil)
	for i := range 9 {
		a[i/3][i%3] = f.Rand.NormFloat64()
		reference.Set(i/3, i%3, a[i/3][i%3])
	}
	s, det, onDevice := f.Stream, mat.Det(reference), f.Upload(a[:])
	for _, input := range []any{&a, a[:], onDevice, onDevice.CUDAArrayInterface()} {
		f.Want(cuda.Float64, []float64{det}, 1e-12)(linalg.Det(s, nil, input))
	}
	f.Want(cuda.Float64, []float64{-det}, 1e-12)(linalg.Det(s, nil, f.Must(onDevice.SliceAxis(0, 0, 3, -1))))
	f.Want(cuda.Float64, []float64{det, 0}, 1e-12)(linalg.Det(s, nil, [][3][3]float64{a, {}}))
	assert.Equal(t, []int{3, 0}, f.Must(linalg.Transpose(s, nil, [][3]float64{})).Shape())

	f.Refuse(sci.ErrType, "dst holds [3]float64")(linalg.Transpose(s, onDevice, &a))
	f.Refuse(sci.ErrType, "must hold numbers")(linalg.Det(s, nil, make([]struct{ X, Y float64 }, 2)))
	assert.ErrorIs(t, lapack.Potrf(s, blas.Lower, onDevice, nil), sci.ErrType)
}

func TestDiagonals(t *testing.T) {
	mattest.Sweep(t, 8, func(f *fixture) {
		rows, cols := f.Extent(), f.Extent()
		k, as := min(rows, cols), newStack(f, func() array { return f.Random(rows, cols) })
		unary(f, "Diagonal", linalg.Diagonal, f, as, func(a array) array {
			return mattest.Matrix(1, k, func(_, j int) complex128 { return a.At(j, j) }).Reshape(k)
		})
		unary(f, "Diag", linalg.Diag, f, newStack(f, func() array { return f.Random(k) }), func(d array) array { return diagonal(k, k, d) })
		unary(f, "Transpose", linalg.Transpose, f, as, array.T)

		d := f.Random(k)
		want, a := as.each(func(_ int, a array) array { return a.Plus(1, diagonal(rows, cols, d)) }), f.InOut(as.all())
		f.Near("AddDiag", want, f.Take(linalg.AddDiag(f.Stream, mattest.Choose(f, a, f.Dst(want.Shape...)), f.In(d), a)))
	})
}

func TestThroughPackageArray(t *testing.T) {
	mattest.SweepTypes(t, []cuda.DType{cuda.Complex64}, 1, func(f *fixture) {
		as := stackOf([]int{2}, func() array { return f.Random(3, 5) })
		unary(f, "ConjTranspose", linalg.ConjTranspose, f, as, array.H)
		unary(f, "Trace", linalg.Trace, f, as, func(a array) array { return mattest.Scalar(a.At(0, 0) + a.At(1, 1) + a.At(2, 2)) })
		a, d := as.members[0], f.Real().Random(3)
		f.Near("DotDiag", diagonal(3, 3, d).Times(a), f.Take(linalg.DotDiag(f.Stream, nil, f.Real().In(d), f.In(a))))
		f.Near("Tril", a.Triangle(false, 0), f.Take(linalg.Tril(f.Stream, nil, f.Dense(a), 0)))
		f.Near("Triu", a.Triangle(true, 0), f.Take(linalg.Triu(f.Stream, nil, f.Dense(a), 0)))
	})
}

func TestNorms(t *testing.T) {
	magnitudes := func(a array) *mat.Dense {
		m := mat.NewDense(a.Shape[0], a.Shape[1], nil)
		m.Apply(func(i, j int, _ float64) float64 { return cmplx.Abs(a.At(i, j)) }, m)
		return m
	}
	norms := map[linalg.NormKind]func(array) float64{
		linalg.FrobeniusNorm: func(a array) float64 { return mat.Norm(magnitudes(a), 2) },
		linalg.OneNorm:       func(a array) float64 { return mat.Norm(magnitudes(a), 1) },
		linalg.InfNorm:       func(a array) float64 { return mat.Norm(magnitudes(a), math.Inf(1)) },
		linalg.MaxNorm:       func(a array) float64 { return mat.Max(magnitudes(a)) },
		linalg.SpectralNorm:  func(a array) float64 { return real(a.SingularValues().Data[0]) },
		linalg.NuclearNorm: func(a array) float64 {
			return mat.Sum(magnitudes(a.SingularValues().Reshape(1, min(a.Shape[0], a.Shape[1]))))
		},
	}
	mattest.SweepTypes(t, []cuda.DType{cuda.Complex64}, 1, func(f *fixture) {
		huge := complex(map[bool]float64{false: 1e30, true: 1e300}[dense.IsDouble(f.Type)], 0)
		as := stackOf([]int{3}, func() array { return f.Random(4, 6).Scaled(mattest.Choose(f, 1, huge)) })
		as.members[1] = mattest.Zeros(4, 6)
		as.members[2] = as.members[0].Scaled(0.5)
		for kind, norm := range norms {
			f.Near("a stack", as.each(func(_ int, a array) array { return number(norm(a)) }), f.Take(linalg.Norm(f.Stream, nil, f.Dense(as.all()), kind)))
			f.Near("empty", mattest.Zeros(2), f.Take(linalg.Norm(f.Stream, nil, f.Out(2, 0, 3), kind)))
			if kind == linalg.FrobeniusNorm || !f.Stream.Device().IsCPU() {
				a, x := f.Random(5, 3), f.Random(7)
				f.Near("a matrix", number(norm(a)), f.Take(linalg.Norm(f.Stream, f.Real().Dst(), f.In(a), kind)))
				f.Near("a vector", number(norm(x.Reshape(7, 1))), f.Take(linalg.Norm(f.Stream, nil, f.In(x), kind)))
			}
		}
		graded := f.WithValues(4, 3, 3, func(i int) float64 { return float64(1 + i) })
		f.Near("Cond", mattest.Vector(3, math.Inf(1)), f.Take(linalg.Cond(f.Stream, nil, f.In(mattest.Stack(graded, mattest.Zeros(4, 3))))))
	})
}
