package blas

import (
	"math/cmplx"

	"github.com/gocudacore/cuda"
	"github.com/gocudacore/cuda/sci/internal/cublas"
	"github.com/gocudacore/cuda/sci/internal/dense"
	"github.com/gocudacore/cuda/sci/internal/hostmath"
	"github.com/gocudacore/cuda/sci/internal/nvlib"
)

// Ger adds alpha*x*yᵀ to a.
func Ger(s *cuda.Stream, alpha any, x, y any, a *cuda.Buffer) error {
	return ger(dense.Begin(s, "blas.Ger"), alpha, x, y, a, false)
}

// Gerc adds alpha*x*yᴴ to a.
func Gerc(s *cuda.Stream, alpha any, x, y any, a *cuda.Buffer) error {
	return ger(dense.Begin(s, "blas.Gerc"), alpha, x, y, a, true)
}

func ger(c *dense.Call, alphaArg any, x, y any, a *cuda.Buffer, conjugate bool) error {
	column, row := vector(c, "x", x), vector(c, "y", y)
	t := c.Float(column, row, c.Shape("a", c.Target("a", a, column, row), column.Len(), row.Len()))
	alpha := c.Scalar("alpha", alphaArg, t)
	A := c.Matrix(a, dense.Update, dense.AnyOrder)
	X, Y := vectorOperand(c, column, dense.Read, false), vectorOperand(c, row, dense.Read, conjugate && dense.IsComplex(t))
	if A.Transposed {
		X, Y = Y, X
	}
	run(c, matrices{X, Y}, matrices{A}, func(h *nvlib.Handle) error {
		return h.Call(cublas.Geru.For(t), h.Raw, A.Rows, A.Cols, h.Scalar(t, alpha), X.Ptr(), X.LD, Y.Ptr(), Y.LD, A.Ptr(), A.LD)
	}, func(m []*hostmath.Matrix) { m[2].Update(alpha, hostmath.Mul(m[0].Column(), m[1]), 1) })
	return c.End()
}

// Syr adds alpha*x*xᵀ to one triangle of a.
func Syr(s *cuda.Stream, uplo Uplo, alpha any, x any, a *cuda.Buffer) error {
	return vectorUpdate{"blas.Syr", &cublas.Syr, full, false}.call(s, uplo, alpha, a, x)
}

// Her adds alpha*x*xᴴ to one triangle of a. alpha is real.
func Her(s *cuda.Stream, uplo Uplo, alpha any, x any, a *cuda.Buffer) error {
	return vectorUpdate{"blas.Her", &cublas.Her, full, true}.call(s, uplo, alpha, a, x)
}

// Hpr is [Her] for a triangle packed row by row into a vector. It is SPR too.
func Hpr(s *cuda.Stream, uplo Uplo, alpha any, x any, a *cuda.Buffer) error {
	return vectorUpdate{"blas.Hpr", &cublas.Hpr, packed, true}.call(s, uplo, alpha, a, x)
}

// Syr2 adds alpha*x*yᵀ + alpha*y*xᵀ to one triangle of a.
func Syr2(s *cuda.Stream, uplo Uplo, alpha any, x, y any, a *cuda.Buffer) error {
	return vectorUpdate{"blas.Syr2", &cublas.Syr2, full, false}.call(s, uplo, alpha, a, x, y)
}

// Her2 adds alpha*x*yᴴ + conj(alpha)*y*xᴴ to one triangle of a.
func Her2(s *cuda.Stream, uplo Uplo, alpha any, x, y any, a *cuda.Buffer) error {
	return vectorUpdate{"blas.Her2", &cublas.Her2, full, true}.call(s, uplo, alpha, a, x, y)
}

// Hpr2 is [Her2] for a triangle packed row by row into a vector. It is SPR2 too.
func Hpr2(s *cuda.Stream, uplo Uplo, alpha any, x, y any, a *cuda.Buffer) error {
	return vectorUpdate{"blas.Hpr2", &cublas.Hpr2, packed, true}.call(s, uplo, alpha, a, x, y)
}

type vectorUpdate struct {
	name      string
	routine   *nvlib.Family
	format    format
	hermitian bool
}

func (r vectorUpdate) call(s *cuda.Stream, uplo Uplo, alphaArg any, a *cuda.Buffer, arrays ...any) error {
	c := dense.Begin(s, r.name)
	inputs := []*cuda.Buffer{vector(c, "x", arrays[0])}
	n := inputs[0].Len()
	if len(arrays) > 1 {
		inputs = append(inputs, c.Shape("y", c.Input("y", arrays[1]), n))
	}
	t := c.Float(append(inputs, c.Target("a", a, inputs...))...)
	alpha := c.Scalar("alpha", alphaArg, t)
	if r.hermitian && len(inputs) == 1 { // The result must be Hermitian too.
		c.Real("alpha", alpha)
	}
	A := squareOperand(c, r.format, uplo, n, a, dense.Update)
	conjugate := r.hermitian && A.flipped && dense.IsComplex(t)
	if conjugate {
		alpha = cmplx.Conj(alpha)
	}
	var vectors matrices
	for _, x := range inputs {
		vectors = append(vectors, vectorOperand(c, x, dense.Read, conjugate))
	}
	run(c, vectors, matrices{A.Matrix}, func(h *nvlib.Handle) error {
		args := []int{h.Raw, A.uplo.code(), n, h.Scalar(t, alpha)}
		for _, x := range vectors {
			args = append(args, x.Ptr(), x.LD)
		}
		return h.Call(r.routine.For(t), append(args, A.location()...)...)
	}, func(m []*hostmath.Matrix) {
		data := m[len(vectors)]
		whole := A.expand(data)
		updateOnHost(A.uplo, r.hermitian, alpha, m[:len(vectors)], (*hostmath.Matrix).Column, 1, whole)
		A.store(data, whole)
	})
	return c.End()
}

// Syrk sets one triangle of c to alpha*op(a)*op(a)ᵀ + beta*c. For complex operands op may not be ConjTrans.
func Syrk(s *cuda.Stream, uplo Uplo, op Op, alpha any, a any, beta any, c *cuda.Buffer) error {
	return matrixUpdate{"blas.Syrk", &cublas.Syrk, false}.call(s, uplo, op, alpha, beta, c, a)
}

// Herk sets one triangle of c to alpha*op(a)*op(a)ᴴ + beta*c. alpha and beta are real. For complex operands op may
// not be Trans.
func Herk(s *cuda.Stream, uplo Uplo, op Op, alpha any, a any, beta any, c *cuda.Buffer) error {
	return matrixUpdate{"blas.Herk", &cublas.Herk, true}.call(s, uplo, op, alpha, beta, c, a)
}

// Syr2k sets one triangle of c to alpha*op(a)*op(b)ᵀ + alpha*op(b)*op(a)ᵀ + beta*c, with op as for [Syrk].
func Syr2k(s *cuda.Stream, uplo Uplo, op Op, alpha any, a, b any, beta any, c *cuda.Buffer) error {
	return matrixUpdate{"blas.Syr2k", &cublas.Syr2k, false}.call(s, uplo, op, alpha, beta, c, a, b)
}

// Her2k sets one triangle of c to alpha*op(a)*op(b)ᴴ + conj(alpha)*op(b)*op(a)ᴴ + beta*c, with op and beta as for
// [Herk].
func Her2k(s *cuda.Stream, uplo Uplo, op Op, alpha any, a, b any, beta any, c *cuda.Buffer) error {
	return matrixUpdate{"blas.Her2k", &cublas.Her2k, true}.call(s, uplo, op, alpha, beta, c, a, b)
}

type matrixUpdate struct {
	name      string
	routine   *nvlib.Family
	hermitian bool
}

func (r matrixUpdate) call(s *cuda.Stream, uplo Uplo, op Op, alphaArg, betaArg any, result *cuda.Buffer, arrays ...any) error {
	c := dense.Begin(s, r.name)
	c.OneOf(dense.Uplo, int(uplo))
	inputs := []*cuda.Buffer{matrix(c, "a", arrays[0])}
	if len(arrays) > 1 {
		inputs = append(inputs, c.Shape("b", c.Input("b", arrays[1]), inputs[0].Shape()...))
	}
	t, alpha, beta := scalars(c, alphaArg, betaArg, append(inputs, c.Target("c", result, inputs...))...)
	if r.hermitian { // The result must be Hermitian too.
		if c.Real("beta", beta); len(inputs) == 1 {
			c.Real("alpha", alpha)
		}
	}
	u := useOf(c, op, t)
	hermitian := r.hermitian && dense.IsComplex(t)
	if dense.IsComplex(t) && u.transpose && u.conjugate != hermitian {
		c.Failf(cuda.ErrInvalid, "for complex operands the Op must be NoTrans or %s", pick(hermitian, "ConjTrans", "Trans"))
	}
	n, k := u.size(inputs[0])
	C := c.Matrix(c.Shape("c", result, n, n), dense.Update, dense.AnyOrder)
	if k == 0 { // c must still be scaled.
		k, u.transpose = 1, false
		for i := range inputs {
			inputs[i] = c.Zeros(t, n, 1)
		}
	}
	order := pick(hermitian, C.Order(), dense.NaturalOrder(inputs[0]))
	var factors matrices
	for _, a := range inputs {
		factors = append(factors, c.Matrix(a, dense.Read, order))
	}
	u, uplo = use{u.transpose != (order == dense.RowMajor), hermitian}, uplo.seen(C.Transposed)
	if hermitian && C.Transposed {
		alpha = cmplx.Conj(alpha)
	}
	run(c, factors, matrices{C}, func(h *nvlib.Handle) error {
		args := []int{h.Raw, uplo.code(), u.code(), n, k, h.Scalar(t, alpha)}
		for _, a := range factors {
			args = append(args, a.Ptr(), a.LD)
		}
		return h.Call(r.routine.For(t), append(args, h.Scalar(t, beta), C.Ptr(), C.LD)...)
	}, func(m []*hostmath.Matrix) {
		updateOnHost(uplo, hermitian, alpha, m[:len(factors)], u.on, beta, m[len(factors)])
	})
	return c.End()
}

// updateOnHost is every symmetric and Hermitian update, by one factor or two. prepare gives each c's rows.
func updateOnHost(uplo Uplo, hermitian bool, alpha complex128, factors []*hostmath.Matrix,
	prepare func(*hostmath.Matrix) *hostmath.Matrix, beta complex128, c *hostmath.Matrix,
) {
	term := hostmath.Mul(prepare(factors[0]), prepare(factors[len(factors)-1]).Apply(true, hermitian))
	sum := c.Mirror(uplo == Upper, hermitian)
	sum.Update(alpha, term, beta)
	if len(factors) > 1 {
		sum.Update(pick(hermitian, cmplx.Conj(alpha), alpha), term.Apply(true, hermitian), 1)
	}
	c.SetTriangle(uplo == Upper, sum.Mirror(uplo == Upper, hermitian))
}
