package mattest

import (
	"math/cmplx"
	"slices"

	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/blas/cblas128"
	"gonum.org/v1/gonum/mat"

	"github.com/gocudacore/cuda/sci/internal/scitest"
)

// An Array is row-major values on the host. Its arithmetic is gonum's, and none of it is the product's.
type Array struct {
	Shape []int
	Data  []complex128
}

// Zeros returns an array of this shape.
func Zeros(shape ...int) Array { return Array{shape, make([]complex128, scitest.Count(shape))} }

// Matrix returns the matrix of at(i, j).
func Matrix(rows, cols int, at func(i, j int) complex128) Array {
	a := Zeros(rows, cols)
	for i := range a.Data {
		a.Data[i] = at(i/cols, i%cols)
	}
	return a
}

// Diagonal returns the matrix with d on its diagonal, and zeros elsewhere.
func Diagonal(rows, cols int, d func(i int) complex128) Array {
	return Matrix(rows, cols, func(i, j int) complex128 {
		if i == j {
			return d(i)
		}
		return 0
	})
}

// Eye returns the identity.
func Eye(n int) Array { return Diagonal(n, n, func(int) complex128 { return 1 }) }

// Scalar returns an array with an empty shape.
func Scalar(v complex128) Array { return Array{nil, []complex128{v}} }

// Vector returns real values as an Array.
func Vector(values ...float64) Array {
	a := Zeros(len(values))
	for i, v := range values {
		a.Data[i] = complex(v, 0)
	}
	return a
}

// Stack joins arrays of one shape along a new first axis.
func Stack(members ...Array) Array {
	a := Array{Shape: append([]int{len(members)}, members[0].Shape...)}
	for _, m := range members {
		a.Data = append(a.Data, m.Data...)
	}
	return a
}

// Member returns index i of the first axis, not a copy.
func (a Array) Member(i int) Array {
	n := scitest.Count(a.Shape[1:])
	return Array{a.Shape[1:], a.Data[i*n:][:n]}
}

// Reshape returns the same values in another shape.
func (a Array) Reshape(shape ...int) Array { return Array{shape, a.Data} }

// Clone returns a copy.
func (a Array) Clone() Array { return Array{a.Shape, slices.Clone(a.Data)} }

// At returns an element of a matrix.
func (a Array) At(i, j int) complex128 { return a.Data[i*a.Shape[1]+j] }

// Block returns the first rows and columns of a matrix.
func (a Array) Block(rows, cols int) Array { return Matrix(rows, cols, a.At) }

// T returns the transpose.
func (a Array) T() Array {
	return Matrix(a.Shape[1], a.Shape[0], func(i, j int) complex128 { return a.At(j, i) })
}

// H returns the conjugate transpose.
func (a Array) H() Array {
	return Matrix(a.Shape[1], a.Shape[0], func(i, j int) complex128 { return cmplx.Conj(a.At(j, i)) })
}

// Triangle returns one triangle of a matrix, with outside in the other.
func (a Array) Triangle(upper bool, outside complex128) Array {
	return Matrix(a.Shape[0], a.Shape[1], func(i, j int) complex128 {
		if i == j || (i < j) == upper {
			return a.At(i, j)
		}
		return outside
	})
}

// Plus returns a + factor*b.
func (a Array) Plus(factor complex128, b Array) Array {
	sum := a.Clone()
	for i, v := range b.Data {
		sum.Data[i] += factor * v
	}
	return sum
}

// Scaled returns factor*a.
func (a Array) Scaled(factor complex128) Array { return Zeros(a.Shape...).Plus(factor, a) }

// Times returns the product of matrices.
func (a Array) Times(b Array) Array {
	c := Zeros(a.Shape[0], b.Shape[1])
	if len(a.Data) > 0 {
		cblas128.Gemm(blas.NoTrans, blas.NoTrans, 1, a.general(), b.general(), 0, c.general())
	}
	return c
}

// Stride returns a matrix's leading dimension.
func (a Array) Stride() int { return max(1, a.Shape[1]) }

func (a Array) general() cblas128.General {
	return cblas128.General{Rows: a.Shape[0], Cols: a.Shape[1], Stride: a.Stride(), Data: a.Data}
}

// Embedded returns the real matrix that has a 2×2 block for each complex element. Sums, products and inverses carry
// over, and each singular value appears twice, so gonum's real solvers can judge complex results.
func (a Array) Embedded() *mat.Dense {
	m := mat.NewDense(2*a.Shape[0], 2*a.Shape[1], nil)
	for at, v := range a.Data {
		i, j := 2*(at/a.Shape[1]), 2*(at%a.Shape[1])
		m.Set(i, j, real(v))
		m.Set(i, j+1, -imag(v))
		m.Set(i+1, j, imag(v))
		m.Set(i+1, j+1, real(v))
	}
	return m
}

// Solve returns gonum's solution of a x = b: by least squares, or of least norm, if a is not square.
func (a Array) Solve(b Array) Array {
	if len(a.Data) == 0 || len(b.Data) == 0 {
		return Zeros(a.Shape[1], b.Shape[1])
	}
	var x mat.Dense
	if err := x.Solve(a.Embedded(), b.Embedded()); err != nil {
		panic(err)
	}
	return Matrix(a.Shape[1], b.Shape[1], func(i, j int) complex128 { return complex(x.At(2*i, 2*j), x.At(2*i+1, 2*j)) })
}

// SingularValues returns gonum's.
func (a Array) SingularValues() Array {
	if len(a.Data) == 0 {
		return Zeros(0)
	}
	var svd mat.SVD
	svd.Factorize(a.Embedded(), mat.SVDNone)
	return everyOther(svd.Values(nil))
}

// HermitianValues returns gonum's eigenvalues of a Hermitian matrix.
func (a Array) HermitianValues() Array {
	if len(a.Data) == 0 {
		return Zeros(0)
	}
	var eigen mat.EigenSym
	eigen.Factorize(mat.NewSymDense(2*a.Shape[0], a.Embedded().RawMatrix().Data), false)
	return everyOther(eigen.Values(nil))
}

func everyOther(values []float64) Array {
	a := Zeros(len(values) / 2)
	for i := range a.Data {
		a.Data[i] = complex(values[2*i], 0)
	}
	return a
}
