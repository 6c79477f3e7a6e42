package lapack

import (
	"slices"

	"github.com/gocudacore/cuda"
	"github.com/gocudacore/cuda/sci/blas"
	"github.com/gocudacore/cuda/sci/internal/cublas"
	"github.com/gocudacore/cuda/sci/internal/cusolver"
	"github.com/gocudacore/cuda/sci/internal/dense"
	"github.com/gocudacore/cuda/sci/internal/hostmath"
	"github.com/gocudacore/cuda/sci/internal/nvlib"
)

// Getrf factors the m×n matrix a into P L U, and overwrites it with U and, below the diagonal, L, whose own diagonal
// is ones. pivots has min(m, n) Int64 elements: step i exchanged row i with row pivots[i]-1. It fails with
// [ErrSingular].
func Getrf(s *cuda.Stream, a, pivots, info *cuda.Buffer) error {
	p := begin(s, "lapack.Getrf", "a", a)
	p.output("pivots", pivots, cuda.Int64, min(p.rows, p.cols))
	p.status(info, ErrSingular)
	A, P := p.writes(p.Matrix(a, dense.Update, dense.ColumnMajor)), p.writes(p.Rows(pivots, dense.Write, p.count))
	return p.solve(func() {
		if p.rows != p.cols || !p.batched(p.rows) {
			p.generic(genericCall{Routine: cusolver.Getrf, unsized: 1, args: func(i int) []int {
				return slices.Concat([]int{p.rows, p.cols}, matrixArgs(A, i), []int{P.At(i)})
			}})
			return
		}
		narrow, list := p.writes(p.Rows(p.Scratch(cuda.Int32, pivots.Shape()...), dense.Write, p.count)), p.pointers(A)
		p.Native(cublas.Handles, p.Operands, func(h *nvlib.Handle) error {
			return h.Call(cublas.GetrfBatched.For(p.t), h.Raw, p.rows, list, A.LD, narrow.Ptr(), p.info.Ptr(), p.count)
		})
		p.copyPivots(P.Buffer, narrow.Buffer)
	}, func(m []*hostmath.Matrix) int { return hostmath.LU(m[0], m[1].Data) })
}

// Getrs overwrites b with the solution of op(a) x = b, given what [Getrf] made of a. A pivot out of range is
// taken as no exchange.
func Getrs(s *cuda.Stream, op blas.Op, lu, pivots any, b *cuda.Buffer) error {
	p := begin(s, "lapack.Getrs", "b", b)
	n, code := p.rows, p.opCode(op)
	factors, exchanges := p.input("lu", p.Input("lu", lu), p.t, n, n), p.input("pivots", p.Input("pivots", pivots), cuda.Int64, n)
	width := cuda.Int64
	if p.batched(n) && !p.OnCPU() {
		width = cuda.Int32
	}
	A := p.reads(p.Matrix(factors, dense.Read, dense.ColumnMajor))
	P := p.reads(p.Rows(p.copyPivots(p.Scratch(width, exchanges.Shape()...), exchanges), dense.Read, p.count))
	B := p.writes(p.Matrix(b, dense.Update, dense.ColumnMajor))
	return p.solve(func() {
		if p.batched(n) {
			listA, listB := p.pointers(A), p.pointers(B)
			p.Native(cublas.Handles, p.Operands, func(h *nvlib.Handle) error {
				_, badArgument := h.Result() // The status says so too.
				return h.Call(cublas.GetrsBatched.For(p.t), h.Raw, code, n, p.cols, listA, A.LD, P.Ptr(), listB, B.LD, badArgument, p.count)
			})
			return
		}
		p.withOptions(p.Operands, func(h *nvlib.Handle, options int) (err error) {
			for i := 0; i < p.count && err == nil; i++ {
				err = h.Call(cusolver.Getrs, slices.Concat([]int{h.Raw, options, code, n, p.cols}, matrixArgs(A, i), []int{P.At(i)},
					matrixArgs(B, i), []int{p.info.At(i)})...)
			}
			return err
		})
	}, func(m []*hostmath.Matrix) int {
		hostmath.SolveLU(m[0], m[1].Data, code != cublas.OpN, code == cublas.OpC, m[2])
		return 0
	})
}
