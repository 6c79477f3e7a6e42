// Package blas has the Basic Linear Algebra Subprograms, levels 1 to 3, through cuBLAS. On the CPU device they
// run in Go.
//
// Arguments come in the order of the C routines, less the sizes and strides, which the arrays carry. One function
// serves float32, float64, complex64 and complex128; the operands of a call share one type. A scalar, such as
// alpha or beta, is any Go number but no array, and must be real for real operands. A Hermitian routine is the
// symmetric one on real operands.
//
// Row-major, column-major and padded matrices, and vectors with any increment, go to cuBLAS as they are; other
// layouts are copied for the call. A *cuda.Buffer parameter is written in place, and may not overlap another
// operand. Nothing here waits for the device, so every routine can be recorded in a graph.
package blas

import (
	"github.com/gocudacore/cuda"
	"github.com/gocudacore/cuda/sci/internal/cublas"
	"github.com/gocudacore/cuda/sci/internal/dense"
	"github.com/gocudacore/cuda/sci/internal/hostmath"
)

// Op says how a matrix operand is used.
type Op int

// NoTrans uses the matrix as it is, Trans its transpose, and ConjTrans its conjugate transpose.
const (
	NoTrans Op = iota
	Trans
	ConjTrans
)

// Uplo says which triangle of a matrix is used. The other is neither read nor written.
type Uplo int

// Lower is the diagonal and what is below it, and Upper the diagonal and what is above.
const (
	Lower Uplo = iota
	Upper
)

// Diag says how a triangular matrix's diagonal is used.
type Diag int

// NonUnit reads the diagonal, and Unit takes it to be ones.
const (
	NonUnit Diag = iota
	Unit
)

// Side says in which order two matrices are multiplied.
type Side int

// Left puts the symmetric, triangular or diagonal matrix first in the product, and Right puts it second.
const (
	Left Side = iota
	Right
)

// A use is an Op, taken apart so that it can be combined with a layout.
type use struct{ transpose, conjugate bool }

func useOf(c *dense.Call, op Op, t cuda.DType) use {
	c.OneOf(dense.Op, int(op))
	return use{op != NoTrans, op == ConjTrans && dense.IsComplex(t)}
}

// size returns the size of a as it is used.
func (u use) size(a *cuda.Buffer) (rows, cols int) {
	if rows, cols = dense.Size(a); u.transpose {
		return cols, rows
	}
	return rows, cols
}

// operand describes a, and how cuBLAS must use it towards the result out. It has no operation that conjugates
// without transposing, so a conjugated operand must have the result's order.
func (u use) operand(c *dense.Call, a *cuda.Buffer, out dense.Matrix) (dense.Matrix, use) {
	order := dense.AnyOrder
	if u.conjugate {
		order = out.Order()
	}
	m := c.Matrix(a, dense.Read, order)
	u.transpose = u.transpose != (m.Transposed != out.Transposed)
	return m, u
}

func (u use) code() int {
	return pick(u.transpose, pick(u.conjugate, cublas.OpC, cublas.OpT), cublas.OpN)
}

func (u use) on(m *hostmath.Matrix) *hostmath.Matrix { return m.Apply(u.transpose, u.conjugate) }

// seen returns the triangle as the library sees it, in a matrix that it may see transposed.
func (u Uplo) seen(transposed bool) Uplo { return pick((u == Upper) != transposed, Upper, Lower) }

// in returns the side as the library sees it, when the result is m.
func (s Side) in(m dense.Matrix) Side { return pick((s == Right) != m.Transposed, Right, Left) }

func (u Uplo) code() int { return pick(u == Upper, cublas.Upper, cublas.Lower) }
func (d Diag) code() int { return pick(d == Unit, cublas.Unit, cublas.NonUnit) }
func (s Side) code() int { return pick(s == Right, cublas.Right, cublas.Left) }

// multiply returns a b or b a.
func (s Side) multiply(a, b *hostmath.Matrix) *hostmath.Matrix {
	if s == Right {
		a, b = b, a
	}
	return hostmath.Mul(a, b)
}

func pick[T any](condition bool, yes, no T) T {
	if condition {
		return yes
	}
	return no
}
