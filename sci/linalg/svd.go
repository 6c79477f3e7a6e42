package linalg

import (
	"errors"
	"math"

	"github.com/gocudacore/cuda"
	"github.com/gocudacore/cuda/sci/blas"
	"github.com/gocudacore/cuda/sci/internal/cusolver"
	"github.com/gocudacore/cuda/sci/internal/dense"
	"github.com/gocudacore/cuda/sci/lapack"
)

// minLarge is the size from which other methods beat the QR iteration.
const minLarge = 32

// SVDOptions are the settings of [SVD]. nil is the same as the zero value.
type SVDOptions struct {
	// Full makes u and vh square.
	Full bool
}

// SVD decomposes each m×n matrix into u diag(sigma) vh. With k = min(m, n), u has k orthonormal columns, vh has k
// orthonormal rows, and sigma is real and descends. It fails with [ErrNoConvergence].
func SVD(s *cuda.Stream, a any, opts *SVDOptions) (u, sigma, vh *cuda.Buffer, err error) {
	c := begin(s, "SVD")
	return c.return3(c.svd(c.result, c.matrices("a", a), opts != nil && opts.Full))
}

// SingularValues returns the sigma of [SVD] alone, which is faster.
func SingularValues(s *cuda.Stream, dst *cuda.Buffer, a any) (*cuda.Buffer, error) {
	c := begin(s, "SingularValues")
	m := c.matrices("a", a)
	return c.Return(c.singularValues(c.into(dst, m), m))
}

// into is the maker that gives dst, once checked against the inputs.
func (c call) into(dst *cuda.Buffer, inputs ...*cuda.Buffer) maker {
	return func(t cuda.DType, shape ...int) *cuda.Buffer { return c.Output(dst, t, shape, inputs...) }
}

func (c call) singularValues(alloc maker, a *cuda.Buffer) *cuda.Buffer {
	sigma := alloc(dense.RealOf(a.DType()), diagonalShape(a)...)
	c.decompose(a, c.flatTarget(sigma, 1), nil, nil)
	return sigma
}

func (c call) svd(alloc maker, a *cuda.Buffer, full bool) (u, sigma, vh *cuda.Buffer) {
	rows, cols := dense.Size(a)
	width, height := min(rows, cols), min(rows, cols)
	if full {
		width, height = rows, cols
	}
	t := a.DType()
	u, vh = alloc(t, dense.Batched(a, 2, rows, width)...), alloc(t, dense.Batched(a, 2, height, cols)...)
	sigma = alloc(dense.RealOf(t), diagonalShape(a)...)
	c.decompose(a, c.flat(sigma, 1), c.flat(u, 2), c.flat(vh, 2))
	return u, sigma, vh
}

// decompose tries the fastest method for the size, and falls back on the QR iteration if that was not exact.
func (c call) decompose(a, sigma, u, vh *cuda.Buffer) {
	c.NeedHost("call it outside the capture")
	rows, cols := dense.Size(a)
	order := dense.RowMajor // What lapack takes without another copy.
	if rows > cols {
		order = dense.ColumnMajor
	}
	work := c.working(a, order)
	exponents := c.tame(work)
	if !c.OK() {
		return
	}
	done := false
	switch {
	case dense.Extent(work, 3) > 1 && max(rows, cols) <= cusolver.MaxJacobi:
		done = c.converged(lapack.Gesvdj(c.Stream, c.working(work, order), sigma, u, vh, nil))
	case min(rows, cols) < minLarge:
	case !dense.IsDouble(a.DType()):
		c.throughGram(work, sigma, u, vh)
		done = true
	default:
		perturbation, err := lapack.Gesvdp(c.Stream, c.working(work, order), sigma, u, vh, nil)
		done = c.converged(err) && perturbation == 0 // Any other is far beyond rounding error.
	}
	if !done {
		c.Do(func() error { return lapack.Gesvd(c.Stream, work, sigma, u, vh, nil) })
	}
	c.rescale(sigma, exponents)
}

// throughGram decomposes a single-precision stack by the eigenvectors of aᴴ a, in double precision. Squaring costs
// half of the digits, which leaves more than a has, whatever its rank. The columns of a v are then orthogonal
// but for rounding, and QR makes them so where they are too small to be divided by sigma.
func (c call) throughGram(a, sigma, u, vh *cuda.Buffer) {
	if rows, cols := dense.Size(a); rows < cols { // aᵀ is vhᵀ diag(sigma) uᵀ.
		if a = c.T(a); u != nil {
			u, vh = c.T(vh), c.T(u)
		}
	}
	t, double, n := a.DType(), cuda.Float64, dense.Extent(a, 1)
	if dense.IsComplex(t) {
		double = cuda.Complex128
	}
	wide, gram := c.ScratchIn(dense.ColumnMajor, double, a.Shape()), c.ScratchIn(dense.ColumnMajor, double, dense.Batched(a, 2, n, n))
	values := c.Scratch(cuda.Float64, sigma.Shape()...)
	c.launch(t, "widen", a.Len(), c.T(wide), c.T(a))
	// Negated, so that the eigenvalues come largest first.
	c.Do(func() error { return blas.GemmBatched(c.Stream, blas.ConjTrans, blas.NoTrans, -1, wide, wide, 0, gram) })
	job := lapack.Vectors
	if u == nil {
		job = lapack.ValuesOnly
	}
	c.Do(func() error { return lapack.Syevd(c.Stream, job, blas.Lower, gram, values, nil) })
	c.launch(t, "roots", sigma.Len(), sigma, values)
	if u == nil {
		return
	}
	c.launch(t, "narrow_conjugate", vh.Len(), vh, c.T(gram))
	width := dense.Extent(u, 1)
	work, tau := c.reflectors(c.product(blas.NoTrans, a, blas.ConjTrans, vh), width)
	c.launch(t, "match_signs", vh.Len(), vh, work)
	c.Copy(u, c.formQ(work, tau, width))
}

// converged keeps any other error.
func (c call) converged(err error) bool {
	if !errors.Is(err, ErrNoConvergence) {
		c.Check(err)
	}
	return err == nil
}

// tame divides each matrix of a working stack by a power of two, if that is needed to keep squares in range, and
// returns the exponents, or nil. It refuses NaN and infinity, which the iterative solvers do not all report.
func (c call) tame(work *cuda.Buffer) (exponents *cuda.Buffer) {
	const allZeros, notFinite, harmless = math.MinInt32, math.MaxInt32, 20 // The first two are as in kernels.cu.
	exponents = c.Scratch(cuda.Int32, dense.Extent(work, 3))
	c.Do(func() error { return c.Stream.Fill(exponents, allZeros) })
	if !work.Contiguous() {
		work = c.T(work)
	}
	c.launch(work.DType(), "find_exponents", work.Len(), exponents, work)
	needed := false
	for i, value := range c.Download(exponents) {
		exponent := real(value)
		if exponent == notFinite {
			c.Check(&lapack.InfoError{Err: ErrNoConvergence, Matrix: i, Info: 1})
		}
		needed = needed || exponent != allZeros && math.Abs(exponent) > harmless
	}
	if !needed {
		return nil
	}
	c.launch(work.DType(), "shift_exponents", work.Len(), work, exponents, -1)
	return exponents
}

// rescale undoes tame for a stack of vectors.
func (c call) rescale(values, exponents *cuda.Buffer) {
	if exponents != nil {
		c.launch(values.DType(), "shift_exponents", values.Len(), c.withAxis(values, 0), exponents, 1)
	}
}
