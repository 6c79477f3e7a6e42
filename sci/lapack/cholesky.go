package lapack

import (
	"slices"

	"github.com/gocudacore/cuda"
	"github.com/gocudacore/cuda/sci/blas"
	"github.com/gocudacore/cuda/sci/internal/cusolver"
	"github.com/gocudacore/cuda/sci/internal/dense"
	"github.com/gocudacore/cuda/sci/internal/hostmath"
	"github.com/gocudacore/cuda/sci/internal/nvlib"
)

// Potrf factors a Hermitian matrix into L Lᴴ, or into Uᴴ U. It reads and overwrites that triangle of a, and may
// use the other as workspace. It fails with [ErrNotPositiveDefinite].
func Potrf(s *cuda.Stream, uplo blas.Uplo, a, info *cuda.Buffer) error {
	p := begin(s, "lapack.Potrf", "a", a)
	p.OneOf(dense.Uplo, int(uplo))
	n := p.Square("a", a)
	p.status(info, ErrNotPositiveDefinite)
	// The factor of the transpose is the transpose of the factor, so either order will do.
	A := p.writes(p.Matrix(a, dense.Update, dense.AnyOrder))
	upper := upperIn(uplo, A)
	return p.solve(func() {
		defer p.checkDiagonal(A.Buffer, true)
		if !p.batched(n) {
			p.generic(genericCall{Routine: cusolver.Potrf, args: func(i int) []int {
				return append([]int{triangleCode(upper), n}, matrixArgs(A, i)...)
			}})
			return
		}
		list := p.pointers(A)
		p.Native(cusolver.Handles, p.Operands, func(h *nvlib.Handle) error {
			return h.Call(cusolver.PotrfBatched.For(p.t), h.Raw, triangleCode(upper), n, list, A.LD, p.info.Ptr(), p.count)
		})
	}, func(m []*hostmath.Matrix) int { return hostmath.Cholesky(m[0], upper) })
}

// Potrs overwrites b with the solution of a x = b, given the factor that [Potrf] made of a.
func Potrs(s *cuda.Stream, uplo blas.Uplo, factor any, b *cuda.Buffer) error {
	c := dense.Begin(s, "lapack.Potrs")
	c.OneOf(dense.Uplo, int(uplo))
	triangle, ops := c.Input("factor", factor), []blas.Op{blas.NoTrans, blas.ConjTrans}
	if uplo == blas.Upper {
		slices.Reverse(ops)
	}
	for _, op := range ops {
		c.Do(func() error { return blas.Trsm(s, blas.Left, uplo, op, blas.NonUnit, 1, triangle, b) })
	}
	return c.End()
}

// Potri overwrites the factor that [Potrf] made of a matrix with that triangle of its inverse. It may use the
// other triangle as workspace. It fails with [ErrSingular].
func Potri(s *cuda.Stream, uplo blas.Uplo, factor, info *cuda.Buffer) error {
	p := begin(s, "lapack.Potri", "factor", factor)
	p.OneOf(dense.Uplo, int(uplo))
	n := p.Square("factor", factor)
	p.status(info, ErrSingular)
	A := p.writes(p.Matrix(factor, dense.Update, dense.AnyOrder))
	upper := upperIn(uplo, A)
	return p.solve(func() {
		p.Clear(p.info.Buffer)
		p.checkDiagonal(A.Buffer, false)
		p.info = p.writes(p.Rows(p.Scratch(cuda.Int32, p.count), dense.Write, p.count)) // cuSOLVER's is always 0.
		p.typed(&cusolver.Potri, func(i int) []int { return []int{triangleCode(upper), n, A.At(i), A.LD} })
	}, func(m []*hostmath.Matrix) int {
		for i := range n {
			if m[0].At(i, i) == 0 {
				return i + 1
			}
		}
		inverse := hostmath.Identity(n, n)
		hostmath.SolveCholesky(m[0], upper, inverse)
		m[0].SetTriangle(upper, inverse)
		return 0
	})
}
