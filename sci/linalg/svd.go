package linalg

import (
	"errors"
	"math"

	"github.com/gocudacore/cuda"
	"github.com/gocudacore/cuda/sci/blas"
	"github.com/gocudacore/cuda/sci/internal/dense"
	"github.com/gocudacore/cuda/sci/lapack"
)

// minLarge is the size from which other methods beat the QR iteration.
const minLarge = 32

// SVDOptions are the settings of [SVD]. nil is the zero value.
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
	work, scale := c.tamed(a, order)
	if !c.OK() {
		return
	}
	done := false
	switch {
	case dense.Extent(work, 3) > 1 && max(rows, cols) <= lapack.MaxJacobi:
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
	c.rescale(sigma, scale)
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
	c.Do(func() error { return lapack.Syevd(c.Stream, u != nil, blas.Lower, gram, values, nil) })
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

// tamed returns a working copy of a for an iterative solver, and the power of two that it was divided by to keep
// its squares in range. It refuses NaN and infinity, on which cuSOLVER may not even stop.
func (c call) tamed(a *cuda.Buffer, order dense.Order) (work *cuda.Buffer, scale float64) {
	work = c.working(a, order)
	return work, c.tame(work, order)
}

func (c call) tame(work *cuda.Buffer, order dense.Order) (scale float64) {
	if order == dense.ColumnMajor {
		work = c.T(work)
	}
	elements := c.Reshape(work, work.Len())
	if !c.OK() || work.Len() == 0 {
		return 1
	}
	var norm float64
	for _, value := range c.Download(c.Temporary(blas.Nrm2(c.Stream, nil, elements))) {
		norm = real(value)
	}
	switch {
	case math.IsNaN(norm) || math.IsInf(norm, 0):
		c.Failf(ErrNoConvergence, "no convergence: the norm of a is %v; check it for NaN and infinity", norm)
		return 1
	case norm == 0 || norm > 0x1p-20 && norm < 0x1p20:
		return 1
	}
	_, exponent := math.Frexp(norm)
	limit := 126
	if dense.IsDouble(work.DType()) {
		limit = 1022
	}
	scale = math.Ldexp(1, max(-limit, min(exponent, limit)))
	c.Do(func() error { return blas.Scal(c.Stream, complex(1/scale, 0), elements) })
	return scale
}

// rescale multiplies a stack of vectors by what tame returned.
func (c call) rescale(values *cuda.Buffer, scale float64) {
	if scale != 1 {
		scaled := c.Reshape(c.Clone(values), values.Len())
		c.Do(func() error { return blas.Scal(c.Stream, complex(scale, 0), scaled) })
		c.Copy(values, scaled)
	}
}
