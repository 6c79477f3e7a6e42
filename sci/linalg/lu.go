package linalg

import (
	"github.com/gocudacore/cuda"
	"github.com/gocudacore/cuda/internal/errclass"
	"github.com/gocudacore/cuda/sci/blas"
	"github.com/gocudacore/cuda/sci/internal/dense"
	"github.com/gocudacore/cuda/sci/lapack"
)

// LUFactors is the factorisation a = P L U of each matrix of a stack, for solving with many times.
type LUFactors struct {
	// packed and pivots are what lapack.Getrf made, as views with the stack's shape of memory that owner holds.
	owner, packed, pivots *cuda.Buffer
	// op is Trans if it is the transposes that were factored.
	op blas.Op
}

// LU factors each m×n matrix with partial pivoting. It fails with [ErrSingular].
func LU(s *cuda.Stream, a any) (*LUFactors, error) {
	c := begin(s, "LU")
	f := c.factor(c.result, c.matrices("a", a), blas.NoTrans, nil)
	if err := c.End(); err != nil {
		return nil, err
	}
	return f, nil
}

// factor factors a or its transpose. It checks the result, unless it is given an info for the status.
func (c call) factor(alloc maker, a *cuda.Buffer, op blas.Op, info *cuda.Buffer) *LUFactors {
	if op == blas.NoTrans {
		a = c.T(a) // cuSOLVER reads a row-major copy of this as the matrix itself.
	}
	f := &LUFactors{owner: alloc(a.DType(), a.Shape()...), pivots: alloc(cuda.Int64, diagonalShape(a)...), op: op}
	f.packed = c.T(c.Copy(f.owner, a))
	packed, pivots, status := c.flat(f.packed, 2), c.flat(f.pivots, 1), c.flatTarget(info, 0)
	c.Do(func() error { return lapack.Getrf(c.Stream, packed, pivots, status) })
	return f
}

// factorCheaply factors a, or its transpose if that spares the copy a change of order.
func (c call) factorCheaply(a, info *cuda.Buffer) *LUFactors {
	if a.Contiguous() {
		return c.factor(c.Scratch, a, blas.Trans, info)
	}
	return c.factor(c.Scratch, a, blas.NoTrans, info)
}

// Solve returns x with a x = b, where b is as for [Solve]. It does not wait, and can be recorded in a graph.
func (f *LUFactors) Solve(s *cuda.Stream, dst *cuda.Buffer, b any) (*cuda.Buffer, error) {
	c := f.begin(s, "Solve")
	if !c.OK() {
		return c.Return(nil)
	}
	c.Square("the factored matrix", f.packed)
	return c.Return(f.solve(c, c.system(dst, f.packed, c.Input("b", b))))
}

func (f *LUFactors) solve(c call, sys system) *cuda.Buffer {
	packed, pivots, x := c.spread(f.packed, 2, sys.batch), c.spread(f.pivots, 1, sys.batch), c.Copy(sys.x, sys.b)
	c.Do(func() error { return lapack.Getrs(c.Stream, f.op, packed, pivots, x) })
	return sys.dst
}

// Unpack returns the m×m permutation P, the m×k lower triangle L with ones on its diagonal, and the k×n upper
// triangle U, where k is min(m, n).
func (f *LUFactors) Unpack(s *cuda.Stream) (p, l, u *cuda.Buffer, err error) {
	c := f.begin(s, "Unpack")
	if !c.OK() {
		return nil, nil, nil, c.End()
	}
	t, rows, k := f.packed.DType(), dense.Extent(f.packed, 2), dense.Extent(f.pivots, 1)
	left, top := c.Range(f.packed, -1, 0, k), c.Range(f.packed, -2, 0, k)
	l, u = c.triangle(c.result(t, left.Shape()...), left, blas.Lower, blas.Unit), c.triangle(c.result(t, top.Shape()...), top, blas.Upper, blas.NonUnit)
	p = c.Clear(c.result(t, dense.Batched(f.packed, 2, rows, rows)...))
	c.launch(t, "permutation", p.Len()/max(1, rows), c.flat(p, 2), c.flat(f.pivots, 1))
	return c.return3(p, l, u)
}

// Close frees the factors, after the work that uses them.
func (f *LUFactors) Close() error {
	if f == nil || f.owner == nil {
		return inClose("LUFactors", errclass.Zero("LUFactors"))
	}
	return inClose("LUFactors", cuda.Close(f.owner, f.pivots))
}

func (f *LUFactors) begin(s *cuda.Stream, name string) call {
	c := begin(s, "LUFactors."+name)
	if f == nil || f.owner == nil {
		c.Failf(cuda.ErrInvalid, "the LUFactors is nil or a zero value; use LU")
	} else {
		c.Input("the factors", f.packed)
	}
	return c
}

// Det returns the determinant of each matrix. It does not wait, and can be recorded in a graph.
func Det(s *cuda.Stream, dst *cuda.Buffer, a any) (*cuda.Buffer, error) {
	c := begin(s, "Det")
	m := c.squares("a", a)
	t, batch := m.DType(), dense.Batched(m, 2)
	dst = c.Output(dst, t, batch, m)
	c.determinant(dst, c.Scratch(t, batch...), c.Scratch(dense.RealOf(t), batch...), m)
	return c.Return(dst)
}

// LogDet returns each determinant as sign*exp(logAbs), which is in range when [Det] is not. sign has magnitude 1,
// or is 0 for a singular matrix, whose logAbs is -Inf.
func LogDet(s *cuda.Stream, a any) (sign, logAbs *cuda.Buffer, err error) {
	c := begin(s, "LogDet")
	m := c.squares("a", a)
	t, batch := m.DType(), dense.Batched(m, 2)
	sign, logAbs = c.result(t, batch...), c.result(dense.RealOf(t), batch...)
	c.determinant(c.Scratch(t, batch...), sign, logAbs, m)
	return c.return2(sign, logAbs)
}

func (c call) determinant(value, sign, logAbs, a *cuda.Buffer) {
	f := c.factorCheaply(a, c.Scratch(cuda.Int32, value.Shape()...))
	c.launch(a.DType(), "determinant", value.Len(), c.flatTarget(value, 0), c.flat(sign, 0), c.flat(logAbs, 0),
		c.flat(f.packed, 2), c.flat(f.pivots, 1))
}
