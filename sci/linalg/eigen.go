package linalg

import (
	"github.com/gocudacore/cuda"
	"github.com/gocudacore/cuda/sci/blas"
	"github.com/gocudacore/cuda/sci/internal/dense"
	"github.com/gocudacore/cuda/sci/lapack"
)

// Eigh returns the real, ascending eigenvalues of each symmetric or Hermitian matrix, and orthonormal eigenvectors
// as columns. It reads only the lower triangle, and fails with [ErrNoConvergence].
func Eigh(s *cuda.Stream, a any) (values, vectors *cuda.Buffer, err error) {
	c := begin(s, "Eigh")
	m := c.squares("a", a)
	values, work := c.eigh(c.result, m, lapack.Vectors)
	return c.return2(values, c.Copy(c.result(m.DType(), m.Shape()...), work))
}

// EighValues returns the values of [Eigh] alone, which is faster.
func EighValues(s *cuda.Stream, dst *cuda.Buffer, a any) (*cuda.Buffer, error) {
	c := begin(s, "EighValues")
	m := c.squares("a", a)
	values, _ := c.eigh(c.into(dst, m), m, lapack.ValuesOnly)
	return c.Return(values)
}

func (c call) eigh(alloc maker, a *cuda.Buffer, job lapack.Job) (values, work *cuda.Buffer) {
	c.NeedHost("call it outside the capture")
	values = alloc(dense.RealOf(a.DType()), diagonalShape(a)...)
	work = c.triangle(c.ScratchIn(dense.ColumnMajor, a.DType(), flatShape(a, 2)), a, blas.Lower, blas.NonUnit)
	exponents, stack := c.tame(work), c.flatTarget(values, 1)
	c.Do(func() error { return lapack.Syevd(c.Stream, job, blas.Lower, work, stack, nil) })
	c.rescale(stack, exponents)
	return values, work
}

// Eig returns the eigenvalues of each square matrix, in no particular order, and right eigenvectors of unit length
// as columns. Both are complex, even if a is real. It fails with [ErrNoConvergence], and on a GPU needs the cuSOLVER
// of CUDA 12.6 Update 2 or later.
func Eig(s *cuda.Stream, a any) (values, vectors *cuda.Buffer, err error) {
	c := begin(s, "Eig")
	m := c.squares("a", a)
	vectors = c.result(dense.ComplexOf(m.DType()), m.Shape()...)
	return c.return2(c.eig(c.result, vectors, m), vectors)
}

// EigValues returns the values of [Eig] alone, which is faster.
func EigValues(s *cuda.Stream, dst *cuda.Buffer, a any) (*cuda.Buffer, error) {
	c := begin(s, "EigValues")
	m := c.squares("a", a)
	return c.Return(c.eig(c.into(dst, m), nil, m))
}

// eig returns the values, and fills vectors unless it is nil.
func (c call) eig(alloc maker, vectors, a *cuda.Buffer) *cuda.Buffer {
	c.NeedHost("call it outside the capture")
	values := alloc(dense.ComplexOf(a.DType()), diagonalShape(a)...)
	work := c.working(a, dense.ColumnMajor)
	exponents := c.tame(work)
	stack, columns := c.flatTarget(values, 1), c.flatTarget(vectors, 2)
	c.Do(func() error { return lapack.Geev(c.Stream, work, stack, columns, nil) })
	c.rescale(stack, exponents)
	return values
}
