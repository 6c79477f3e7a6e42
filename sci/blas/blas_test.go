package blas_test

import (
	"math"
	"math/cmplx"
	"testing"

	"github.com/stretchr/testify/assert"
	reference "gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/blas/gonum"

	"github.com/gocudacore/cuda"
	"github.com/gocudacore/cuda/sci/blas"
	"github.com/gocudacore/cuda/sci/internal/dense"
	"github.com/gocudacore/cuda/sci/internal/mattest"
)

type (
	fixture = mattest.Fixture
	array   = mattest.Array
)

// oracle is gonum's BLAS, which is row-major too. Real problems are complex ones without imaginary parts.
var oracle gonum.Implementation

var nan = complex(math.NaN(), 0)

// flags are random choices, in our terms and gonum's.
type flags struct {
	op          blas.Op
	uplo        blas.Uplo
	diag        blas.Diag
	side        blas.Side
	refOp       reference.Transpose
	refUplo     reference.Uplo
	refDiag     reference.Diag
	refSide     reference.Side
	alpha, beta complex128
}

func choose(f *fixture) flags {
	op, uplo, diag, side := f.Rand.IntN(3), f.Rand.IntN(2), f.Rand.IntN(2), f.Rand.IntN(2)
	return flags{
		blas.Op(op), blas.Uplo(uplo), blas.Diag(diag), blas.Side(side),
		[]reference.Transpose{reference.NoTrans, reference.Trans, reference.ConjTrans}[op],
		[]reference.Uplo{reference.Lower, reference.Upper}[uplo],
		[]reference.Diag{reference.NonUnit, reference.Unit}[diag],
		[]reference.Side{reference.Left, reference.Right}[side],
		f.Number(), mattest.Choose(f, 0, 1, f.Number(), f.Number()),
	}
}

func apply(op blas.Op, a array) array {
	return map[blas.Op]array{blas.NoTrans: a, blas.Trans: a.T(), blas.ConjTrans: a.H()}[op]
}

// inPlace runs ours on a copy of start on the device, and theirs on one on the host, and compares them.
func inPlace(f *fixture, name string, start array, ours func(*cuda.Buffer) error, theirs func([]complex128)) {
	f.T.Helper()
	got, want := f.InOut(start), start.Clone()
	f.OK(ours(got))
	theirs(want.Data)
	f.Near(name, want, f.Get(got))
}

// result returns a result's starting values. With beta 0 they are NaN, which must not be read.
func (o flags) result(f *fixture, shape ...int) array {
	if o.beta == 0 {
		return mattest.Zeros(shape...).Plus(nan, f.Random(shape...))
	}
	return f.Random(shape...)
}

// scaled returns alpha*product + beta*start.
func (o flags) scaled(product, start array) array {
	if o.beta == 0 {
		return product.Scaled(o.alpha)
	}
	return product.Scaled(o.alpha).Plus(o.beta, start)
}

// triangle returns a well-conditioned triangle, with NaN where it must not be read.
func (o flags) triangle(f *fixture, n int) array {
	return f.Random(n, n).Scaled(0.125).Plus(2, mattest.Eye(n)).Triangle(o.uplo == blas.Upper, nan)
}

func TestLevel1(t *testing.T) {
	mattest.Sweep(t, 12, func(f *fixture) {
		s, n, alpha := f.Stream, mattest.Choose(f, f.Extent(), 301), f.Number()
		x, y := f.Random(n), f.Random(n)
		inPlace(f, "Axpy", y, func(y *cuda.Buffer) error { return blas.Axpy(s, alpha, f.In(x), y) },
			func(y []complex128) { oracle.Zaxpy(n, alpha, x.Data, 1, y, 1) })
		inPlace(f, "Scal", y, func(y *cuda.Buffer) error { return blas.Scal(s, alpha, y) }, func(y []complex128) { oracle.Zscal(n, alpha, y, 1) })
		inPlace(f, "Copy", y, func(y *cuda.Buffer) error { return blas.Copy(s, f.In(x), y) }, func(y []complex128) { copy(y, x.Data) })

		first, second := f.InOut(x), f.InOut(y)
		f.OK(blas.Swap(s, first, second))
		f.OK(blas.Rot(s, second, first, 0.6, alpha))
		f.Near("Rot's x", x.Scaled(0.6).Plus(alpha, y), f.Get(second))
		f.Near("Rot's y", y.Scaled(0.6).Plus(-cmplx.Conj(alpha), x), f.Get(first))

		f.Near("Dot", mattest.Scalar(oracle.Zdotu(n, x.Data, 1, y.Data, 1)), f.Take(blas.Dot(s, f.Dst(), f.In(x), f.In(y))))
		f.Near("Dotc", mattest.Scalar(oracle.Zdotc(n, x.Data, 1, y.Data, 1)), f.Take(blas.Dotc(s, f.Dst(), f.In(x), f.In(y))))
		f.Near("Nrm2", mattest.Vector(oracle.Dznrm2(n, x.Data, 1)).Reshape(), f.Take(blas.Nrm2(s, f.Real().Dst(), f.In(x))))
		f.Near("Asum", mattest.Vector(oracle.Dzasum(n, x.Data, 1)).Reshape(), f.Take(blas.Asum(s, nil, f.In(x))))
		if n > 0 {
			assert.EqualValues(f.T, oracle.Izamax(n, x.Data, 1), real(f.Take(blas.Iamax(s, nil, f.In(x))).Data[0]))
			x.Data[n/2], x.Data[n-1] = 0, 0
			assert.EqualValues(f.T, n/2, real(f.Take(blas.Iamin(s, nil, f.In(x))).Data[0]))
		}
	})
}

func TestGemv(t *testing.T) {
	mattest.Sweep(t, 30, func(f *fixture) {
		s, o, rows, cols := f.Stream, choose(f), f.Extent(), f.Extent()
		below, above := f.Rand.IntN(max(1, rows)), f.Rand.IntN(max(1, cols))
		a, band := f.Random(rows, cols), f.Random(rows, below+above+1)
		banded := mattest.Matrix(rows, cols, func(i, j int) complex128 {
			if i-j > below || j-i > above {
				return 0
			}
			return band.At(i, below+j-i)
		})
		used := apply(o.op, a)
		x, y := f.Random(used.Shape[1]), o.result(f, used.Shape[0])
		want := func(a array) func([]complex128) {
			return func(data []complex128) { copy(data, o.scaled(apply(o.op, a).Times(x.Reshape(len(x.Data), 1)), y).Data) }
		}
		inPlace(f, "Gemv", y, func(y *cuda.Buffer) error { return blas.Gemv(s, o.op, o.alpha, f.In(a), f.In(x), o.beta, y) }, want(a))
		inPlace(f, "Gbmv", y, func(y *cuda.Buffer) error {
			return blas.Gbmv(s, o.op, below, above, o.alpha, f.In(band), f.In(x), o.beta, y)
		}, want(banded))
	})
}

func TestSymmetricTimesVector(t *testing.T) {
	mattest.Sweep(t, 16, func(f *fixture) {
		s, o, n := f.Stream, choose(f), f.Extent()
		k := f.Rand.IntN(max(1, n))
		a, band, packed := o.triangle(f, n), f.Random(n, k+1), f.Random(n*(n+1)/2)
		x, y := f.Random(n), o.result(f, n)
		inPlace(f, "Symv", y, func(y *cuda.Buffer) error { return blas.Symv(s, o.uplo, o.alpha, f.In(a), f.In(x), o.beta, y) },
			func(y []complex128) {
				oracle.Zsymm(reference.Left, o.refUplo, n, 1, o.alpha, a.Data, a.Stride(), x.Data, 1, o.beta, y, 1)
			})
		inPlace(f, "Hemv", y, func(y *cuda.Buffer) error { return blas.Hemv(s, o.uplo, o.alpha, f.In(a), f.In(x), o.beta, y) },
			func(y []complex128) { oracle.Zhemv(o.refUplo, n, o.alpha, a.Data, a.Stride(), x.Data, 1, o.beta, y, 1) })
		inPlace(f, "Hbmv", y, func(y *cuda.Buffer) error { return blas.Hbmv(s, o.uplo, o.alpha, f.In(band), f.In(x), o.beta, y) },
			func(y []complex128) { oracle.Zhbmv(o.refUplo, n, k, o.alpha, band.Data, k+1, x.Data, 1, o.beta, y, 1) })
		inPlace(f, "Hpmv", y, func(y *cuda.Buffer) error { return blas.Hpmv(s, o.uplo, o.alpha, f.In(packed), f.In(x), o.beta, y) },
			func(y []complex128) { oracle.Zhpmv(o.refUplo, n, o.alpha, packed.Data, x.Data, 1, o.beta, y, 1) })
	})
}

func TestTriangularAndVector(t *testing.T) {
	mattest.Sweep(t, 30, func(f *fixture) {
		o, n := choose(f), f.Extent()
		k, a, x := f.Rand.IntN(max(1, n)), o.triangle(f, n), f.Random(n)
		band, packed := mattest.Zeros(n, k+1), mattest.Zeros(0)
		for at, v := range a.Data {
			if i, j := at/n, at%n; !cmplx.IsNaN(v) {
				packed = array{Shape: []int{len(packed.Data) + 1}, Data: append(packed.Data, v)}
				if column := j - i + map[blas.Uplo]int{blas.Lower: k}[o.uplo]; column >= 0 && column <= k {
					band.Data[i*(k+1)+column] = v
				}
			}
		}
		check := func(name string, ours func(*cuda.Stream, blas.Uplo, blas.Op, blas.Diag, any, *cuda.Buffer) error, a array, theirs func([]complex128)) {
			inPlace(f, name, x, func(x *cuda.Buffer) error { return ours(f.Stream, o.uplo, o.op, o.diag, f.In(a), x) }, theirs)
		}
		check("Trmv", blas.Trmv, a, func(x []complex128) { oracle.Ztrmv(o.refUplo, o.refOp, o.refDiag, n, a.Data, a.Stride(), x, 1) })
		check("Trsv", blas.Trsv, a, func(x []complex128) { oracle.Ztrsv(o.refUplo, o.refOp, o.refDiag, n, a.Data, a.Stride(), x, 1) })
		check("Tbmv", blas.Tbmv, band, func(x []complex128) { oracle.Ztbmv(o.refUplo, o.refOp, o.refDiag, n, k, band.Data, k+1, x, 1) })
		check("Tbsv", blas.Tbsv, band, func(x []complex128) { oracle.Ztbsv(o.refUplo, o.refOp, o.refDiag, n, k, band.Data, k+1, x, 1) })
		check("Tpmv", blas.Tpmv, packed, func(x []complex128) { oracle.Ztpmv(o.refUplo, o.refOp, o.refDiag, n, packed.Data, x, 1) })
		check("Tpsv", blas.Tpsv, packed, func(x []complex128) { oracle.Ztpsv(o.refUplo, o.refOp, o.refDiag, n, packed.Data, x, 1) })
	})
}

func TestUpdatesByVectors(t *testing.T) {
	mattest.Sweep(t, 16, func(f *fixture) {
		s, o, n, m := f.Stream, choose(f), f.Extent(), f.Extent()
		x, y, z := f.Random(n), f.Random(n), f.Random(m)
		wide, a, packed := f.Random(n, m), f.Random(n, n), f.Random(n*(n+1)/2)
		ld, re := a.Stride(), real(o.alpha)
		inPlace(f, "Ger", wide, func(a *cuda.Buffer) error { return blas.Ger(s, o.alpha, f.In(x), f.In(z), a) },
			func(a []complex128) { oracle.Zgeru(n, m, o.alpha, x.Data, 1, z.Data, 1, a, wide.Stride()) })
		inPlace(f, "Gerc", wide, func(a *cuda.Buffer) error { return blas.Gerc(s, o.alpha, f.In(x), f.In(z), a) },
			func(a []complex128) { oracle.Zgerc(n, m, o.alpha, x.Data, 1, z.Data, 1, a, wide.Stride()) })
		inPlace(f, "Syr", a, func(a *cuda.Buffer) error { return blas.Syr(s, o.uplo, o.alpha, f.In(x), a) },
			func(a []complex128) { oracle.Zsyrk(o.refUplo, reference.NoTrans, n, 1, o.alpha, x.Data, 1, 1, a, ld) })
		inPlace(f, "Syr2", a, func(a *cuda.Buffer) error { return blas.Syr2(s, o.uplo, o.alpha, f.In(x), f.In(y), a) },
			func(a []complex128) {
				oracle.Zsyr2k(o.refUplo, reference.NoTrans, n, 1, o.alpha, x.Data, 1, y.Data, 1, 1, a, ld)
			})
		inPlace(f, "Her", a, func(a *cuda.Buffer) error { return blas.Her(s, o.uplo, re, f.In(x), a) },
			func(a []complex128) { oracle.Zher(o.refUplo, n, re, x.Data, 1, a, ld) })
		inPlace(f, "Her2", a, func(a *cuda.Buffer) error { return blas.Her2(s, o.uplo, o.alpha, f.In(x), f.In(y), a) },
			func(a []complex128) { oracle.Zher2(o.refUplo, n, o.alpha, x.Data, 1, y.Data, 1, a, ld) })
		inPlace(f, "Hpr", packed, func(a *cuda.Buffer) error { return blas.Hpr(s, o.uplo, re, f.In(x), a) },
			func(a []complex128) { oracle.Zhpr(o.refUplo, n, re, x.Data, 1, a) })
		inPlace(f, "Hpr2", packed, func(a *cuda.Buffer) error { return blas.Hpr2(s, o.uplo, o.alpha, f.In(x), f.In(y), a) },
			func(a []complex128) { oracle.Zhpr2(o.refUplo, n, o.alpha, x.Data, 1, y.Data, 1, a) })
	})
}

func TestUpdatesByMatrices(t *testing.T) {
	mattest.Sweep(t, 30, func(f *fixture) {
		s, o, n, k := f.Stream, choose(f), f.Extent(), f.Extent()
		a, b, c := apply(o.op, f.Random(n, k)), apply(o.op, f.Random(n, k)), f.Random(n, n)
		for i := range n {
			c.Data[i*n+i] = complex(real(c.At(i, i)), 0)
		}
		// gonum wants room for a leading dimension even where there are no columns.
		padded := func(m array) []complex128 { return append(m.Clone().Data, make([]complex128, n)...) }
		sym, her, refSym, refHer := blas.NoTrans, blas.NoTrans, reference.NoTrans, reference.NoTrans
		if o.op != blas.NoTrans {
			sym, her, refSym, refHer = blas.Trans, blas.ConjTrans, reference.Trans, reference.ConjTrans
		}
		lda, ldc, alpha, beta := a.Stride(), c.Stride(), real(o.alpha), real(o.beta)
		inPlace(f, "Syrk", c, func(c *cuda.Buffer) error { return blas.Syrk(s, o.uplo, sym, o.alpha, f.In(a), o.beta, c) },
			func(c []complex128) { oracle.Zsyrk(o.refUplo, refSym, n, k, o.alpha, padded(a), lda, o.beta, c, ldc) })
		inPlace(f, "Herk", c, func(c *cuda.Buffer) error { return blas.Herk(s, o.uplo, her, alpha, f.In(a), beta, c) },
			func(c []complex128) { oracle.Zherk(o.refUplo, refHer, n, k, alpha, padded(a), lda, beta, c, ldc) })
		inPlace(f, "Syr2k", c, func(c *cuda.Buffer) error { return blas.Syr2k(s, o.uplo, sym, o.alpha, f.In(a), f.In(b), o.beta, c) },
			func(c []complex128) {
				oracle.Zsyr2k(o.refUplo, refSym, n, k, o.alpha, padded(a), lda, padded(b), lda, o.beta, c, ldc)
			})
		inPlace(f, "Her2k", c, func(c *cuda.Buffer) error { return blas.Her2k(s, o.uplo, her, o.alpha, f.In(a), f.In(b), beta, c) },
			func(c []complex128) {
				oracle.Zher2k(o.refUplo, refHer, n, k, o.alpha, padded(a), lda, padded(b), lda, beta, c, ldc)
			})
	})
}

func TestLevel3(t *testing.T) {
	mattest.Sweep(t, 40, func(f *fixture) {
		s, o, rows, cols := f.Stream, choose(f), f.Extent(), f.Extent()
		n := map[blas.Side]int{blas.Left: rows, blas.Right: cols}[o.side]
		a, b, c := o.triangle(f, n), f.Random(rows, cols), o.result(f, rows, cols)
		lda, ld := a.Stride(), b.Stride()
		inPlace(f, "Symm", c, func(c *cuda.Buffer) error { return blas.Symm(s, o.side, o.uplo, o.alpha, f.In(a), f.In(b), o.beta, c) },
			func(c []complex128) {
				oracle.Zsymm(o.refSide, o.refUplo, rows, cols, o.alpha, a.Data, lda, b.Data, ld, o.beta, c, ld)
			})
		inPlace(f, "Hemm", c, func(c *cuda.Buffer) error { return blas.Hemm(s, o.side, o.uplo, o.alpha, f.In(a), f.In(b), o.beta, c) },
			func(c []complex128) {
				oracle.Zhemm(o.refSide, o.refUplo, rows, cols, o.alpha, a.Data, lda, b.Data, ld, o.beta, c, ld)
			})
		inPlace(f, "Trmm", b, func(b *cuda.Buffer) error { return blas.Trmm(s, o.side, o.uplo, o.op, o.diag, o.alpha, f.In(a), b) },
			func(b []complex128) {
				oracle.Ztrmm(o.refSide, o.refUplo, o.refOp, o.refDiag, rows, cols, o.alpha, a.Data, lda, b, ld)
			})
		stack := mattest.Choose(f, b, mattest.Stack(b, b.Scaled(2), b.Scaled(-1)))
		inPlace(f, "Trsm", stack, func(b *cuda.Buffer) error { return blas.Trsm(s, o.side, o.uplo, o.op, o.diag, o.alpha, f.In(a), b) },
			func(data []complex128) {
				for ; len(data) > 0; data = data[len(b.Data):] {
					oracle.Ztrsm(o.refSide, o.refUplo, o.refOp, o.refDiag, rows, cols, o.alpha, a.Data, lda, data, ld)
				}
			})

		other, x, got := choose(f).op, f.Random(n), f.Out(rows, cols)
		second := f.Random(rows, cols)
		f.OK(blas.Geam(s, o.op, other, o.alpha, f.In(apply(o.op, b)), o.beta, f.In(apply(other, second)), got))
		f.Near("Geam", o.scaled(b, second), f.Get(got))
		f.OK(blas.Dgmm(s, o.side, f.In(b), f.In(x), got))
		f.Near("Dgmm", mattest.Matrix(rows, cols, func(i, j int) complex128 {
			return b.At(i, j) * x.Data[map[blas.Side]int{blas.Left: i, blas.Right: j}[o.side]]
		}), f.Get(got))
	})
}

// Row-major data must survive column-major routines. Square or symmetric operands would hide a mistake.
func TestGemmInEveryLayout(t *testing.T) {
	mattest.Sweep(t, 8, func(f *fixture) {
		for ops := range 9 {
			o, opA, opB := choose(f), blas.Op(ops/3), blas.Op(ops%3)
			// Our own kernel takes the first two sizes, and cuBLAS the last.
			size := mattest.Choose(f, [3]int{2, 3, 5}, [3]int{19, 70, 33}, [3]int{2, 131, 5}, [3]int{2, 131, 5})
			a, b, c := f.Random(size[0], size[1]), f.Random(size[1], size[2]), o.result(f, size[0], size[2])
			got := f.InOut(c)
			f.OK(blas.Gemm(f.Stream, opA, opB, o.alpha, f.In(apply(opA, a)), f.In(apply(opB, b)), o.beta, got))
			f.Near("Gemm", o.scaled(a.Times(b), c), f.Get(got))
		}
	})
}

func TestGemmBatched(t *testing.T) {
	mattest.Sweep(t, 30, func(f *fixture) {
		o, opB, count, rows, k, cols := choose(f), choose(f).op, 1+f.Rand.IntN(4), f.Extent(), f.Extent(), f.Extent()
		var as, bs, cs, wants []array
		shared := f.Random(k, cols)
		share := f.Flip()
		for range count {
			a, b, c := f.Random(rows, k), f.Random(k, cols), o.result(f, rows, cols)
			if share {
				b = shared
			}
			as, bs, cs, wants = append(as, apply(o.op, a)), append(bs, apply(opB, b)), append(cs, c), append(wants, o.scaled(a.Times(b), c))
		}
		b, got := mattest.Stack(bs...), f.InOut(mattest.Stack(cs...))
		if share {
			b = bs[0]
		}
		f.OK(blas.GemmBatched(f.Stream, o.op, opB, o.alpha, f.In(mattest.Stack(as...)), f.In(b), o.beta, got))
		f.Near("GemmBatched", mattest.Stack(wants...), f.Get(got))
	})
}

func TestReducedPrecision(t *testing.T) {
	f := mattest.New(t, cuda.Float32)
	a, b := f.Random(96, 128), f.Random(128, 80)
	for _, half := range []cuda.DType{cuda.Float16, cuda.BFloat16} {
		left, right := f.As(half).In(a), f.As(half).In(b)
		want := f.Get(left).Times(f.Get(right)).Scaled(0.5)
		for out, tolerance := range map[cuda.DType]float64{half: 0x1p-8, cuda.Float32: 1e-5} {
			got := f.As(out).Out(96, 80)
			f.OK(blas.Gemm(f.Stream, blas.NoTrans, blas.NoTrans, 0.5, left, right, 0, got))
			f.Within(tolerance, half.String(), want, f.Get(got))
		}
	}
	for precision, tolerance := range map[blas.Precision]float64{blas.Exact: 2e-6, blas.TF32: 1e-3, blas.Float16: 1e-3, blas.BFloat16: 1e-2} {
		for _, f := range []*fixture{f, f.Complex()} {
			got := f.Out(96, 80)
			f.OK(blas.GemmEx(f.Stream, precision, blas.NoTrans, blas.NoTrans, 1, f.In(a), f.In(b), 0, got))
			f.Within(tolerance, "GemmEx", a.Times(b), f.Get(got))
		}
	}
}

func TestNaNSpreads(t *testing.T) {
	mattest.Sweep(t, 1, func(f *fixture) {
		got := f.Out(1, 1)
		f.OK(blas.Gemm(f.Stream, blas.NoTrans, blas.NoTrans, 1, f.In(mattest.Vector(0, 1).Reshape(1, 2)),
			f.In(mattest.Vector(math.NaN(), 1).Reshape(2, 1)), 0, got))
		assert.True(f.T, cmplx.IsNaN(f.Get(got).Data[0]))
		huge := map[bool]float64{false: 1e30, true: 1e300}[dense.IsDouble(f.Type)]
		f.Near("Nrm2", mattest.Vector(5*huge).Reshape(), f.Take(blas.Nrm2(f.Stream, nil, f.In(mattest.Vector(3*huge, 4*huge)))))
	})
}
