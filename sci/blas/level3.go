package blas

import (
	"github.com/gocudacore/cuda"
	"github.com/gocudacore/cuda/sci"
	"github.com/gocudacore/cuda/sci/internal/cublas"
	"github.com/gocudacore/cuda/sci/internal/dense"
	"github.com/gocudacore/cuda/sci/internal/hostmath"
	"github.com/gocudacore/cuda/sci/internal/nvlib"
)

// Symm sets c to alpha*a*b + beta*c, or on the Right to alpha*b*a + beta*c, for a symmetric a.
func Symm(s *cuda.Stream, side Side, uplo Uplo, alpha any, a, b any, beta any, c *cuda.Buffer) error {
	return symm(dense.Begin(s, "blas.Symm"), &cublas.Symm, side, uplo, alpha, a, b, beta, c)
}

// Hemm is [Symm] for a Hermitian a.
func Hemm(s *cuda.Stream, side Side, uplo Uplo, alpha any, a, b any, beta any, c *cuda.Buffer) error {
	return symm(dense.Begin(s, "blas.Hemm"), &cublas.Hemm, side, uplo, alpha, a, b, beta, c)
}

func symm(c *dense.Call, routine *nvlib.Family, side Side, uplo Uplo, alphaArg any, a, b any, betaArg any, result *cuda.Buffer) error {
	c.OneOf(dense.Side, int(side))
	c.OneOf(dense.Uplo, int(uplo))
	mirrored, other := matrix(c, "a", a), matrix(c, "b", b)
	t, alpha, beta := scalars(c, alphaArg, betaArg, mirrored, other, c.Shape("c", c.Target("c", result, mirrored, other), other.Shape()...))
	n := side.extent(other)
	c.Shape("a", mirrored, n, n)
	hermitian := routine == &cublas.Hemm && dense.IsComplex(t)
	C := c.Matrix(result, accessFor(beta), dense.AnyOrder)
	A, B := c.Matrix(mirrored, dense.Read, pick(hermitian, C.Order(), dense.AnyOrder)), c.Matrix(other, dense.Read, C.Order())
	side, uplo = side.in(C), uplo.seen(A.Transposed)
	run(c, matrices{A, B}, matrices{C}, func(h *nvlib.Handle) error {
		return h.Call(routine.For(t), h.Raw, side.code(), uplo.code(), C.Rows, C.Cols,
			h.Scalar(t, alpha), A.Ptr(), A.LD, B.Ptr(), B.LD, h.Scalar(t, beta), C.Ptr(), C.LD)
	}, func(m []*hostmath.Matrix) {
		m[2].Update(alpha, side.multiply(m[0].Mirror(uplo == Upper, hermitian), m[1]), beta)
	})
	return c.End()
}

// extent returns the order of a square matrix that stands on this side of b.
func (s Side) extent(b *cuda.Buffer) int { return dense.Extent(b, pick(s == Left, 2, 1)) }

// Trmm sets b to alpha*op(a)*b, or on the Right to alpha*b*op(a), for a triangular a.
func Trmm(s *cuda.Stream, side Side, uplo Uplo, op Op, diag Diag, alpha any, a any, b *cuda.Buffer) error {
	return triangular{side: side, uplo: uplo, diag: diag}.call(dense.Begin(s, "blas.Trmm"), 2, op, alpha, a, b)
}

// Trsm sets b to the solution x of op(a)*x = alpha*b, or on the Right of x*op(a) = alpha*b, for a triangular a.
// It does not test for singularity. b may be a stack of matrices, and a then one matrix or as many.
func Trsm(s *cuda.Stream, side Side, uplo Uplo, op Op, diag Diag, alpha any, a any, b *cuda.Buffer) error {
	return triangular{side: side, uplo: uplo, diag: diag, solves: true}.call(dense.Begin(s, "blas.Trsm"), 3, op, alpha, a, b)
}

// A triangular is a product with a triangular matrix, or with its inverse.
type triangular struct {
	side   Side
	uplo   Uplo
	use    use
	diag   Diag
	solves bool
}

func (r triangular) call(c *dense.Call, maxRank int, op Op, alphaArg any, a any, b *cuda.Buffer) error {
	c.OneOf(dense.Side, int(r.side))
	c.OneOf(dense.Uplo, int(r.uplo))
	c.OneOf(dense.Diag, int(r.diag))
	from := c.Rank("a", c.Input("a", a), 2, maxRank)
	t := c.Float(from, c.Rank("b", c.Target("b", b, from), 2, maxRank))
	alpha := c.Scalar("alpha", alphaArg, t)
	n := r.side.extent(b)
	sameStack(c, "a", c.Shape("a", from, dense.Batched(from, 2, n, n)...), b)
	if r.solves && r.side == Left && alpha == 1 && b.Len() == n && dense.Extent(b, 1) == 1 && n > 0 { // several times faster
		square, column := c.Reshape(from, n, n), c.Get(b.Reshape(n))
		c.Do(func() error { return Trsv(c.Stream, r.uplo, op, r.diag, square, column) })
		return c.End()
	}
	B := c.Matrix(b, dense.Update, dense.AnyOrder)
	A, u := useOf(c, op, t).operand(c, from, B)
	r.side, r.uplo, r.use = r.side.in(B), r.uplo.seen(A.Transposed), u
	routine, reads, addressA, addressB, tail := &cublas.Trsm, matrices{A}, A.Ptr(), B.Ptr(), []int(nil)
	switch {
	case !r.solves:
		routine, tail = &cublas.Trmm, []int{B.Ptr(), B.LD}
	case B.Count > 1 && !c.OnCPU():
		A.Count = B.Count
		reads = append(reads, c.Pointers(A), c.Pointers(B))
		routine, addressA, addressB, tail = &cublas.TrsmBatched, reads[1].Ptr(), reads[2].Ptr(), []int{B.Count}
	}
	run(c, reads, matrices{B}, func(h *nvlib.Handle) error {
		return h.Call(routine.For(t), append([]int{h.Raw, r.side.code(), r.uplo.code(), u.code(), r.diag.code(), B.Rows, B.Cols,
			h.Scalar(t, alpha), addressA, A.LD, addressB, B.LD}, tail...)...)
	}, func(m []*hostmath.Matrix) { r.onHost(alpha, m[0], m[1]) })
	return c.End()
}

func (r triangular) onHost(alpha complex128, a, b *hostmath.Matrix) {
	a = r.use.on(a.Triangle(r.uplo == Upper, r.diag == Unit))
	if !r.solves {
		b.Update(alpha, r.side.multiply(a, b), 0)
		return
	}
	right := r.side == Right // x a = b is aᵀ xᵀ = bᵀ.
	x := b.Apply(right, false)
	hostmath.SolveTriangular(a.Apply(right, false), (r.uplo == Upper) != (r.use.transpose != right), false, x)
	b.Update(alpha, hostmath.Build(b.Rows, b.Cols, x.Apply(right, false).At), 0)
}

// Geam sets c to alpha*opA(a) + beta*opB(b). If beta is 0, b may be nil, which makes this a fast transpose.
func Geam(s *cuda.Stream, opA, opB Op, alpha any, a any, beta any, b any, c *cuda.Buffer) error {
	return geam(dense.Begin(s, "blas.Geam"), opA, opB, alpha, a, beta, b, c)
}

func geam(call *dense.Call, opA, opB Op, alphaArg, a, betaArg, b any, c *cuda.Buffer) error {
	first := matrix(call, "a", a)
	t, alpha, beta := scalars(call, alphaArg, betaArg, first)
	if b == nil && beta == 0 {
		b, opB = first, opA
	}
	second := matrix(call, "b", b)
	call.SameType(first, second, call.Target("c", c, first, second))
	useA, useB := useOf(call, opA, t), useOf(call, opB, t)
	rows, cols := useA.size(first)
	if otherRows, otherCols := useB.size(second); otherRows != rows || otherCols != cols {
		call.Failf(sci.ErrShape, "cannot add %d×%d and %d×%d", rows, cols, otherRows, otherCols)
	}
	C := call.Matrix(call.Shape("c", c, rows, cols), dense.Write, dense.AnyOrder)
	A, useA := useA.operand(call, first, C)
	B := A
	if beta == 0 {
		useB = useA
	} else {
		B, useB = useB.operand(call, second, C)
	}
	run(call, matrices{A, B}, matrices{C}, func(h *nvlib.Handle) error {
		return h.Call(cublas.Geam.For(t), h.Raw, useA.code(), useB.code(), C.Rows, C.Cols,
			h.Scalar(t, alpha), A.Ptr(), A.LD, h.Scalar(t, beta), B.Ptr(), B.LD, C.Ptr(), C.LD)
	}, func(m []*hostmath.Matrix) {
		m[2].Update(alpha, useA.on(m[0]), 0)
		m[2].Update(beta, useB.on(m[1]), 1)
	})
	return call.End()
}

// Dgmm sets c to diag(x)*a, or on the Right to a*diag(x).
func Dgmm(s *cuda.Stream, side Side, a, x any, c *cuda.Buffer) error {
	call := dense.Begin(s, "blas.Dgmm")
	call.OneOf(dense.Side, int(side))
	from := matrix(call, "a", a)
	diagonal := call.Shape("x", call.Input("x", x), side.extent(from))
	t := call.Float(from, diagonal, call.Shape("c", call.Target("c", c, from, diagonal), from.Shape()...))
	C := call.Matrix(c, dense.Write, dense.AnyOrder)
	A, X := call.Matrix(from, dense.Read, C.Order()), call.Vector(diagonal, dense.Read, dense.Forwards)
	side = side.in(C)
	run(call, matrices{A, X}, matrices{C}, func(h *nvlib.Handle) error {
		return h.Call(cublas.Dgmm.For(t), h.Raw, side.code(), C.Rows, C.Cols, A.Ptr(), A.LD, X.Ptr(), X.LD, C.Ptr(), C.LD)
	}, func(m []*hostmath.Matrix) {
		m[2].Assign(func(i, j int) complex128 { return hostmath.Times(m[0].At(i, j), m[1].Data[pick(side == Left, i, j)]) })
	})
	return call.End()
}
