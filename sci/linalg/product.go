package linalg

import (
	"math"
	"slices"

	"github.com/gocudacore/cuda"
	"github.com/gocudacore/cuda/sci"
	"github.com/gocudacore/cuda/sci/array"
	"github.com/gocudacore/cuda/sci/blas"
	"github.com/gocudacore/cuda/sci/internal/dense"
)

// MatMul returns the product of a and b, as NumPy's matmul does: a vector is a row on the left and a column on the
// right, and two vectors give their inner product, without conjugation. It also takes Float16 and BFloat16.
func MatMul(s *cuda.Stream, dst *cuda.Buffer, a, b any) (*cuda.Buffer, error) {
	c := begin(s, "MatMul")
	return c.Return(c.matMul(dst, c.Input("a", a), c.Input("b", b)))
}

func (c call) matMul(dst, a, b *cuda.Buffer) *cuda.Buffer {
	t, left, right := c.SameType(a, b), a.Shape(), b.Shape()
	if !dense.IsHalf(t) {
		c.Float(a)
	}
	if len(left) == 0 || len(right) == 0 || left[len(left)-1] != right[max(0, len(right)-2)] {
		c.Failf(sci.ErrShape, "cannot multiply shapes %v and %v; a needs as many columns as b has rows", left, right)
	}
	switch {
	case !c.OK():
		return nil
	case len(left) == 2 && len(right) == 2:
		dst = c.Output(dst, t, []int{left[0], right[1]}, a, b)
		c.Do(func() error { return blas.Gemm(c.Stream, blas.NoTrans, blas.NoTrans, 1, a, b, 0, dst) })
		return dst
	}
	batch := c.commonBatch(dense.Batched(a, 2), dense.Batched(b, 2))
	shape := batch
	if len(left) == 1 {
		a = c.withAxis(a, 1)
	} else {
		shape = append(shape, left[len(left)-2])
	}
	if len(right) == 1 {
		b = c.withAxis(b, 0)
	} else {
		shape = append(shape, right[len(right)-1])
	}
	dst = c.Output(dst, t, shape, a, b)
	out := c.Get(dst.Reshape(slices.Concat(batch, []int{dense.Extent(a, 2), dense.Extent(b, 1)})...))
	if len(right) <= 2 && a.Contiguous() && out.Contiguous() { // One tall product is faster than many.
		c.gemm(c.flat(out, 1), blas.NoTrans, c.flat(a, 1), blas.NoTrans, b)
	} else {
		c.gemm(c.flatTarget(out, 2), blas.NoTrans, c.spread(a, 2, batch), blas.NoTrans, c.spread(b, 2, batch))
	}
	return dst
}

// gemm multiplies matrices, or stacks with one leading axis, into dst, and returns that.
func (c call) gemm(dst *cuda.Buffer, opA blas.Op, a *cuda.Buffer, opB blas.Op, b *cuda.Buffer) *cuda.Buffer {
	c.Do(func() error { return blas.GemmBatched(c.Stream, opA, opB, 1, a, b, 0, dst) })
	return dst
}

// product is gemm into a temporary.
func (c call) product(opA blas.Op, a *cuda.Buffer, opB blas.Op, b *cuda.Buffer) *cuda.Buffer {
	rows, cols := dense.Extent(a, 2), dense.Extent(b, 1)
	if opA != blas.NoTrans {
		rows = dense.Extent(a, 1)
	}
	if opB != blas.NoTrans {
		cols = dense.Extent(b, 2)
	}
	return c.gemm(c.Scratch(a.DType(), dense.Batched(a, 2, rows, cols)...), opA, a, opB, b)
}

// times is the product of a and b as they are.
func (c call) times(a, b *cuda.Buffer) *cuda.Buffer {
	return c.product(blas.NoTrans, a, blas.NoTrans, b)
}

// MultiDot returns the product of two or more matrices, in the order that takes the fewest operations. The first
// and last may be vectors, as for [MatMul]; none may be a stack.
func MultiDot(s *cuda.Stream, dst *cuda.Buffer, matrices ...any) (*cuda.Buffer, error) {
	c := begin(s, "MultiDot")
	if len(matrices) < 2 {
		c.Failf(cuda.ErrInvalid, "it needs at least 2 matrices, and was given %d", len(matrices))
		return c.Return(nil)
	}
	var chain []*cuda.Buffer
	var extents []float64 // Matrix i is extents[i] by extents[i+1].
	for i, m := range matrices {
		b := c.Rank("a matrix", c.Input("a matrix", m), 1, 2)
		rows, cols := dense.Size(b)
		switch isVector := len(b.Shape()) == 1; {
		case isVector && i == 0:
			rows = 1
		case isVector && i == len(matrices)-1:
			rows, cols = cols, 1
		case isVector:
			c.Failf(sci.ErrShape, "operand %d is a vector, and only the first and last may be", i)
		}
		if i == 0 {
			extents = append(extents, float64(rows))
		}
		chain, extents = append(chain, b), append(extents, float64(cols))
	}
	if dst != nil {
		c.Target("dst", dst, chain...)
	}
	split := cheapestSplits(extents)
	var multiply func(dst *cuda.Buffer, lo, hi int) *cuda.Buffer
	part := func(lo, hi int) *cuda.Buffer {
		if lo == hi {
			return chain[lo]
		}
		b := multiply(nil, lo, hi)
		c.Finally(func() { c.Check(b.Close()) })
		return b
	}
	multiply = func(dst *cuda.Buffer, lo, hi int) *cuda.Buffer {
		return c.matMul(dst, part(lo, split[lo][hi]), part(split[lo][hi]+1, hi))
	}
	return c.Return(multiply(dst, 0, len(chain)-1))
}

// cheapestSplits returns, for each run of matrices from lo to hi, the one after which the last product falls.
func cheapestSplits(extents []float64) [][]int {
	n := len(extents) - 1
	cost, split := make([][]float64, n), make([][]int, n)
	for lo := n - 1; lo >= 0; lo-- {
		cost[lo], split[lo] = make([]float64, n), make([]int, n)
		for hi := lo + 1; hi < n; hi++ {
			cost[lo][hi] = math.Inf(1)
			for at := lo; at < hi; at++ {
				if total := cost[lo][at] + cost[at+1][hi] + extents[lo]*extents[at+1]*extents[hi+1]; total < cost[lo][hi] {
					cost[lo][hi], split[lo][hi] = total, at
				}
			}
		}
	}
	return split
}

// Outer returns the matrix of x[i]*y[j].
func Outer(s *cuda.Stream, dst *cuda.Buffer, x, y any) (*cuda.Buffer, error) {
	c := begin(s, "Outer")
	column, row := c.Rank("x", c.Input("x", x), 1, 1), c.Rank("y", c.Input("y", y), 1, 1)
	return c.Return(c.matMul(dst, c.withAxis(column, 0), c.withAxis(row, 1)))
}

// DotDiag returns diag(d)*a, without forming diag(d). d may be real where a is complex. dst may be a itself.
func DotDiag(s *cuda.Stream, dst *cuda.Buffer, d, a any) (*cuda.Buffer, error) {
	c := begin(s, "DotDiag")
	m, diagonal := c.matrices("a", a), c.Input("d", d)
	if c.Shape("d", diagonal, dense.Batched(diagonal, 1, dense.Extent(m, 2))...); diagonal.DType() != dense.RealOf(m.DType()) {
		c.SameType(m, diagonal)
	}
	if column := c.withAxis(diagonal, 0); c.OK() {
		return c.Return(c.Get(array.Multiply(s, dst, column, m)))
	}
	return c.Return(nil)
}
