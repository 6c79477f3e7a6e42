package lapack

import (
	"slices"

	"github.com/gocudacore/cuda"
	"github.com/gocudacore/cuda/sci"
	"github.com/gocudacore/cuda/sci/blas"
	"github.com/gocudacore/cuda/sci/internal/cublas"
	"github.com/gocudacore/cuda/sci/internal/cusolver"
	"github.com/gocudacore/cuda/sci/internal/dense"
	"github.com/gocudacore/cuda/sci/internal/hostmath"
	"github.com/gocudacore/cuda/sci/internal/nvlib"
)

// Geqrf factors the m×n matrix a into Q R. It overwrites a with R and, below the diagonal, the reflectors that
// make up Q, whose min(m, n) factors go in tau.
func Geqrf(s *cuda.Stream, a, tau *cuda.Buffer) error {
	p := begin(s, "lapack.Geqrf", "a", a)
	p.output("tau", tau, p.t, min(p.rows, p.cols))
	A, T := p.writes(p.Matrix(a, dense.Update, dense.ColumnMajor)), p.writes(p.Rows(tau, dense.Write, p.count))
	return p.solve(func() {
		if !p.batched(max(p.rows, p.cols)) {
			p.generic(genericCall{Routine: cusolver.Geqrf, args: func(i int) []int {
				return slices.Concat([]int{p.rows, p.cols}, matrixArgs(A, i), vectorArgs(T, i))
			}})
			return
		}
		// The batched routine squares elements without care for their range.
		scales, listA, listT := p.Scratch(dense.RealOf(p.t), p.count, p.cols), p.pointers(A), p.pointers(T)
		p.launch("scale_columns", scales.Len(), A.Buffer, scales)
		p.Native(cublas.Handles, p.Operands, func(h *nvlib.Handle) error {
			_, badArgument := h.Result() // The status says so too.
			return h.Call(cublas.GeqrfBatched.For(p.t), h.Raw, p.rows, p.cols, listA, A.LD, listT, badArgument, p.count)
		})
		p.launch("mend_columns", scales.Len(), A.Buffer, scales, T.Buffer)
	}, func(m []*hostmath.Matrix) int {
		hostmath.QR(m[0], m[1].Data)
		return 0
	})
}

// Orgqr overwrites the m×n matrix a, where m ≥ n, with the first n columns of Q. Its first columns hold the
// reflectors from [Geqrf], one for each element of tau. It is UNGQR too.
func Orgqr(s *cuda.Stream, a *cuda.Buffer, tau any) error {
	p := begin(s, "lapack.Orgqr", "a", a)
	factors := p.Input("tau", tau)
	k := dense.Extent(factors, 1)
	if p.input("tau", factors, p.t, k); p.rows < p.cols || p.cols < k {
		p.Failf(sci.ErrShape, "a is %d×%d and tau has %d elements; it needs rows ≥ columns ≥ elements", p.rows, p.cols, k)
	}
	if k == 0 {
		p.SetIdentity(a)
		return p.End()
	}
	T, A := p.reads(p.Rows(factors, dense.Read, p.count)), p.writes(p.Matrix(a, dense.Update, dense.ColumnMajor))
	return p.solve(func() {
		p.typed(&cusolver.Orgqr, func(i int) []int { return []int{p.rows, p.cols, k, A.At(i), A.LD, T.At(i)} })
	}, func(m []*hostmath.Matrix) int {
		q := hostmath.Identity(p.rows, p.cols)
		hostmath.ApplyQ(m[1], m[0].Data, false, q)
		copy(m[1].Data, q.Data)
		return 0
	})
}

// Ormqr overwrites c with op(Q) c, or on the Right with c op(Q). a has one of the reflectors from [Geqrf] in each
// column. For complex operands op may not be Trans. It is UNMQR too.
func Ormqr(s *cuda.Stream, side blas.Side, op blas.Op, a, tau any, c *cuda.Buffer) error {
	p := begin(s, "lapack.Ormqr", "c", c)
	p.OneOf(dense.Side, int(side))
	order, sideCode, code := p.rows, cublas.Left, p.opCode(op)
	if side == blas.Right {
		order, sideCode = p.cols, cublas.Right
	}
	if code == cublas.OpT && dense.IsComplex(p.t) {
		p.Failf(cuda.ErrInvalid, "for complex operands the Op must be NoTrans or ConjTrans")
	}
	reflectors := p.Input("a", a)
	k := dense.Extent(reflectors, 1)
	if p.input("a", reflectors, p.t, order, k); k > order {
		p.Failf(sci.ErrShape, "a has %d reflectors of length %d; pass only its first %d columns", k, order, order)
	}
	factors := p.input("tau", p.Input("tau", tau), p.t, k)
	if k == 0 {
		return p.End()
	}
	// As in LAPACK, the routine may change the reflectors while it runs, so it gets a copy.
	private := p.Copy(p.ScratchIn(dense.ColumnMajor, p.t, reflectors.Shape()), reflectors)
	T, C := p.reads(p.Rows(factors, dense.Read, p.count)), p.writes(p.Matrix(c, dense.Update, dense.ColumnMajor))
	A := p.writes(p.Matrix(private, dense.Update, dense.ColumnMajor))
	return p.solve(func() {
		p.typed(&cusolver.Ormqr, func(i int) []int {
			return []int{sideCode, code, p.rows, p.cols, k, A.At(i), A.LD, T.At(i), C.At(i), C.LD}
		})
	}, func(m []*hostmath.Matrix) int {
		right := side == blas.Right // c Q is (Qᴴ cᴴ)ᴴ.
		product := m[1].Apply(right, true)
		hostmath.ApplyQ(m[2], m[0].Data, (code != cublas.OpN) != right, product)
		copy(m[1].Data, product.Apply(right, true).Data)
		return 0
	})
}
