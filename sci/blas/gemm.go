package blas

import (
	"github.com/gocudacore/cuda"
	"github.com/gocudacore/cuda/sci"
	"github.com/gocudacore/cuda/sci/internal/cublas"
	"github.com/gocudacore/cuda/sci/internal/dense"
	"github.com/gocudacore/cuda/sci/internal/hostmath"
	"github.com/gocudacore/cuda/sci/internal/nvlib"
)

// Precision says how [GemmEx] may round float32 and complex64 inputs, to use the tensor cores. Sums stay in
// float32. The CPU device never rounds.
type Precision int

// The precisions.
const (
	// Exact uses the inputs as they are.
	Exact Precision = iota
	// TF32 keeps 11 significant bits and float32's range.
	TF32
	// Float16 keeps 11 significant bits and float16's range.
	Float16
	// BFloat16 keeps 8 significant bits and float32's range.
	BFloat16
)

// Gemm sets c to alpha*opA(a)*opB(b) + beta*c. If beta is 0, c is not read.
//
// a and b may also both be Float16, or both BFloat16. The sums are then in float32, and c has their type or Float32.
func Gemm(s *cuda.Stream, opA, opB Op, alpha any, a, b any, beta any, c *cuda.Buffer) error {
	return gemm(dense.Begin(s, "blas.Gemm"), 2, Exact, opA, opB, alpha, a, b, beta, c)
}

// GemmBatched is [Gemm] for each matrix of the stack c, whose first axis counts them. Each of a and b is such a
// stack, or one matrix that serves them all.
func GemmBatched(s *cuda.Stream, opA, opB Op, alpha any, a, b any, beta any, c *cuda.Buffer) error {
	return gemm(dense.Begin(s, "blas.GemmBatched"), 3, Exact, opA, opB, alpha, a, b, beta, c)
}

// GemmEx is [Gemm] or [GemmBatched] at a chosen precision.
func GemmEx(s *cuda.Stream, precision Precision, opA, opB Op, alpha any, a, b any, beta any, c *cuda.Buffer) error {
	return gemm(dense.Begin(s, "blas.GemmEx"), 3, precision, opA, opB, alpha, a, b, beta, c)
}

func gemm(c *dense.Call, maxRank int, precision Precision, opA, opB Op, alpha any, a, b any, beta any, result *cuda.Buffer) error {
	left, right := c.Rank("a", c.Input("a", a), 2, maxRank), c.Rank("b", c.Input("b", b), 2, maxRank)
	c.Rank("c", c.Target("c", result, left, right), 2, maxRank)
	g := gemmCall{t: c.SameType(left, right), out: result.DType()}
	g.check(c, precision, left, result)
	g.alpha, g.beta = c.Scalar("alpha", alpha, g.t), c.Scalar("beta", beta, g.t)
	g.useA, g.useB = useOf(c, opA, g.t), useOf(c, opB, g.t)
	rows, k := g.useA.size(left)
	inner, cols := g.useB.size(right)
	if haveRows, haveCols := dense.Size(result); c.OK() && (k != inner || haveRows != rows || haveCols != cols) {
		c.Failf(sci.ErrShape, "cannot multiply %d×%d by %d×%d into %d×%d", rows, k, inner, cols, haveRows, haveCols)
	}
	if maxRank > 2 {
		sameStack(c, "a", left, result)
		sameStack(c, "b", right, result)
	}
	if g.k = k; g.small(c, left, right, result, rows, cols) {
		return c.End()
	}
	if k == 0 { // c must still be scaled.
		left, right, k, g.useA, g.useB = c.Zeros(g.t, rows, 1), c.Zeros(g.t, 1, cols), 1, use{}, use{}
	}
	g.k, g.c = k, c.Matrix(result, accessFor(g.beta), dense.AnyOrder)
	g.a, g.useA = g.useA.operand(c, left, g.c)
	g.b, g.useB = g.useB.operand(c, right, g.c)
	if g.c.Transposed { // cᵀ is bᵀ aᵀ.
		g.a, g.useA, g.b, g.useB = g.b, g.useB, g.a, g.useA
	}
	g.run(c)
	return c.End()
}

// run takes g by value, so that only this path puts it on the heap.
func (g gemmCall) run(c *dense.Call) {
	run(c, matrices{g.a, g.b}, matrices{g.c}, g.onGPU, g.onHost)
}

// sameStack requires that an input is one matrix, or as many as the result.
func sameStack(c *dense.Call, name string, input, result *cuda.Buffer) {
	if len(input.Shape()) == 3 {
		c.Shape(name, input, dense.Batched(result, 2, input.Shape()[1:]...)...)
	}
}

type gemmCall struct {
	t, out      cuda.DType
	compute     int
	alpha, beta complex128
	useA, useB  use
	a, b, c     dense.Matrix
	k           int
}

func (g *gemmCall) check(c *dense.Call, precision Precision, input, result *cuda.Buffer) {
	if !dense.IsHalf(g.t) {
		c.Float(input, result)
	} else if g.out != cuda.Float32 {
		c.SameType(input, result)
	}
	switch {
	case precision < Exact || precision > BFloat16:
		c.Failf(cuda.ErrInvalid, "the Precision is %d, and must be Exact, TF32, Float16 or BFloat16", precision)
	case precision != Exact && g.t != cuda.Float32 && g.t != cuda.Complex64:
		c.Failf(sci.ErrType, "only float32 and complex64 can be rounded, and the elements are %v; use Exact", g.t)
	case dense.IsDouble(g.t):
		g.compute = cublas.Compute64
	default:
		g.compute = [...]int{cublas.Compute32, cublas.ComputeTF32, cublas.ComputeHalf, cublas.ComputeBHalf}[precision]
	}
}

// plain reports whether the product is computed in its operands' own type.
func (g *gemmCall) plain() bool {
	return !dense.IsHalf(g.t) && (g.compute == cublas.Compute32 || g.compute == cublas.Compute64)
}

func (g *gemmCall) onGPU(h *nvlib.Handle) error {
	a, b, c := &g.a, &g.b, &g.c
	alpha, beta := h.Scalar(g.t, g.alpha), h.Scalar(g.t, g.beta)
	if c.Count == 1 && g.plain() {
		return h.Call(cublas.Gemm.For(g.t), h.Raw, g.useA.code(), g.useB.code(), c.Rows, c.Cols, g.k,
			alpha, a.Ptr(), a.LD, b.Ptr(), b.LD, beta, c.Ptr(), c.LD)
	}
	in, out := cublas.DataTypes[g.t], cublas.DataTypes[g.out]
	if c.Count == 1 {
		return h.Call(cublas.GemmEx, h.Raw, g.useA.code(), g.useB.code(), c.Rows, c.Cols, g.k,
			alpha, a.Ptr(), in, a.LD, b.Ptr(), in, b.LD, beta, c.Ptr(), out, c.LD, g.compute, cublas.DefaultAlgo)
	}
	return h.Call(cublas.GemmStridedBatchedEx, h.Raw, g.useA.code(), g.useB.code(), c.Rows, c.Cols, g.k,
		alpha, a.Ptr(), in, a.LD, a.Step, b.Ptr(), in, b.LD, b.Step, beta, c.Ptr(), out, c.LD, c.Step, c.Count, g.compute, cublas.DefaultAlgo)
}

func (g *gemmCall) onHost(m []*hostmath.Matrix) {
	m[2].Update(g.alpha, hostmath.Mul(g.useA.on(m[0]), g.useB.on(m[1])), g.beta)
}
