package linalg

import (
	"math"
	"slices"

	"github.com/gocudacore/cuda"
	"github.com/gocudacore/cuda/sci"
	"github.com/gocudacore/cuda/sci/blas"
	"github.com/gocudacore/cuda/sci/internal/dense"
	"github.com/gocudacore/cuda/sci/lapack"
)

// Solve returns x with a x = b, for a square a. b is one vector if it has one axis, and otherwise matrices, whose
// columns are solved for. It fails with [ErrSingular], and dst is then undefined.
func Solve(s *cuda.Stream, dst *cuda.Buffer, a, b any) (*cuda.Buffer, error) {
	c := begin(s, "Solve")
	m := c.squares("a", a)
	return c.Return(c.solve(dst, c.checkAtEnd(m, ErrSingular, "use SolveUnchecked"), m, c.Input("b", b)))
}

// SolveUnchecked is [Solve] without the wait, so it can be recorded in a graph. info, an Int32 Buffer with the
// shape of a's stack, gets 0 for each matrix that is not singular; [lapack.Check] reads it. It may be nil.
func SolveUnchecked(s *cuda.Stream, dst, info *cuda.Buffer, a, b any) (*cuda.Buffer, error) {
	c := begin(s, "SolveUnchecked")
	m, rhs := c.squares("a", a), c.Input("b", b)
	return c.Return(c.solve(dst, c.info(info, m, rhs, dst), m, rhs))
}

func (c call) solve(dst, info, a, b *cuda.Buffer) *cuda.Buffer {
	sys := c.system(dst, a, b)
	return c.factorCheaply(a, info).solve(c, sys)
}

// Inv returns the inverse of each matrix. It fails with [ErrSingular]. To solve a system, [Solve] is faster and
// more accurate.
func Inv(s *cuda.Stream, dst *cuda.Buffer, a any) (*cuda.Buffer, error) {
	c := begin(s, "Inv")
	m := c.squares("a", a)
	return c.Return(c.invert(dst, c.checkAtEnd(m, ErrSingular, "use InvUnchecked"), m))
}

// InvUnchecked is [Inv] without the wait. info is as for [SolveUnchecked].
func InvUnchecked(s *cuda.Stream, dst, info *cuda.Buffer, a any) (*cuda.Buffer, error) {
	c := begin(s, "InvUnchecked")
	m := c.squares("a", a)
	return c.Return(c.invert(dst, c.info(info, m, dst), m))
}

// invert solves aᵀ xᵀ = I, as a row-major a and x are then both in cuSOLVER's order.
func (c call) invert(dst, info, a *cuda.Buffer) *cuda.Buffer {
	dst = c.Output(dst, a.DType(), a.Shape(), a)
	f, x := c.factor(c.Scratch, a, blas.Trans, info), c.Clear(c.flatTarget(dst, 2))
	ones := c.ones(a.DType(), diagonalShape(x)...)
	c.launch(a.DType(), "add_diagonal", ones.Len(), x, ones)
	packed, pivots, x := c.flat(f.packed, 2), c.flat(f.pivots, 1), c.T(x)
	c.Do(func() error { return lapack.Getrs(c.Stream, blas.NoTrans, packed, pivots, x) })
	return dst
}

// SolveTriangular is [Solve] for a triangular a, of which it reads only that triangle. blas.Trsm does the same
// without the check or the wait.
func SolveTriangular(s *cuda.Stream, dst *cuda.Buffer, uplo blas.Uplo, a, b any) (*cuda.Buffer, error) {
	c := begin(s, "SolveTriangular")
	c.OneOf(dense.Uplo, int(uplo))
	m := c.squares("a", a)
	c.NeedHost("use blas.Trsm")
	sys := c.system(dst, m, c.Input("b", b))
	stack, x := c.spread(m, 2, sys.batch), c.Copy(sys.x, sys.b)
	c.Do(func() error { return lapack.Trtrs(s, uplo, blas.NoTrans, stack, x, nil) })
	return c.Return(sys.dst)
}

// Cholesky returns the lower triangular l with l lᴴ = a, reading only a's lower triangle. It fails with
// [ErrNotPositiveDefinite].
func Cholesky(s *cuda.Stream, dst *cuda.Buffer, a any) (*cuda.Buffer, error) {
	c := begin(s, "Cholesky")
	m := c.squares("a", a)
	return c.Return(c.cholesky(dst, c.checkAtEnd(m, ErrNotPositiveDefinite, "use CholeskyUnchecked"), m))
}

// CholeskyUnchecked is [Cholesky] without the wait. info is as for [SolveUnchecked].
func CholeskyUnchecked(s *cuda.Stream, dst, info *cuda.Buffer, a any) (*cuda.Buffer, error) {
	c := begin(s, "CholeskyUnchecked")
	m := c.squares("a", a)
	return c.Return(c.cholesky(dst, c.info(info, m, dst), m))
}

func (c call) cholesky(dst, info, a *cuda.Buffer) *cuda.Buffer {
	dst = c.Output(dst, a.DType(), a.Shape(), a)
	// cuSOLVER is fastest on the lower triangle of a column-major matrix.
	work, status := c.working(a, dense.ColumnMajor), c.flatTarget(info, 0)
	c.Do(func() error { return lapack.Potrf(c.Stream, blas.Lower, work, status) })
	return c.triangle(dst, work, blas.Lower, blas.NonUnit)
}

// CholeskySolve returns x with l lᴴ x = b, for the l that [Cholesky] made, and b as for [Solve]. It does not wait.
func CholeskySolve(s *cuda.Stream, dst *cuda.Buffer, l, b any) (*cuda.Buffer, error) {
	c := begin(s, "CholeskySolve")
	factor := c.squares("l", l)
	sys := c.system(dst, factor, c.Input("b", b))
	stack, x := c.spread(factor, 2, sys.batch), c.Copy(sys.x, sys.b)
	c.Do(func() error { return lapack.Potrs(s, blas.Lower, stack, x) })
	return c.Return(sys.dst)
}

// A system is the two sides of a x = b, each as one stack of matrices. x stands for dst.
type system struct {
	batch     []int
	dst, x, b *cuda.Buffer
}

func (c call) system(dst, a, b *cuda.Buffer) system {
	c.SameType(a, c.Rank("b", b, 1, math.MaxInt))
	rows, cols := dense.Size(a)
	columns, tail := b, []int{cols, dense.Extent(b, 1)}
	if len(b.Shape()) == 1 {
		columns, tail = c.withAxis(b, 0), tail[:1]
	}
	if dense.Extent(columns, 2) != rows {
		c.Failf(sci.ErrShape, "the matrix has shape %v and b has %v; they need the same number of rows", a.Shape(), b.Shape())
	}
	sys := system{batch: c.commonBatch(dense.Batched(a, 2), dense.Batched(columns, 2))}
	sys.dst = c.Output(dst, a.DType(), slices.Concat(sys.batch, tail), a, b)
	sys.b = c.spread(columns, 2, sys.batch)
	sys.x = c.ReshapeTarget(sys.dst, dense.Extent(sys.b, 3), cols, dense.Extent(sys.b, 1))
	return sys
}

// checkAtEnd returns an info Buffer for a's stack, and checks it once everything else is enqueued.
func (c call) checkAtEnd(a *cuda.Buffer, failure error, advice string) *cuda.Buffer {
	c.NeedHost(advice)
	info := c.info(nil, a)
	c.Finally(func() { c.Check(lapack.Check(c.Stream, info, failure)) })
	return info
}

// info checks the caller's info Buffer for a's stack, or makes a temporary.
func (c call) info(info, a *cuda.Buffer, others ...*cuda.Buffer) *cuda.Buffer {
	if info == nil {
		return c.Scratch(cuda.Int32, dense.Batched(a, 2)...)
	}
	return c.Typed("info", c.Target("info", info, append(others, a)...), cuda.Int32, dense.Batched(a, 2)...)
}
