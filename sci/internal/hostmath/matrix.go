// Package hostmath does for the CPU device what cuBLAS and cuSOLVER do for a GPU. It holds every element type as
// complex128, hands real problems to gonum, and solves the complex ones that gonum cannot.
package hostmath

import (
	"math"
	"math/cmplx"
	"slices"

	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/blas/blas64"
	"gonum.org/v1/gonum/blas/cblas128"
)

// A Matrix is dense and row-major. A vector is a Matrix with one row.
type Matrix struct {
	Rows, Cols int
	Data       []complex128
}

// New returns a matrix of zeros.
func New(rows, cols int) *Matrix { return &Matrix{rows, cols, make([]complex128, rows*cols)} }

// Build returns the matrix whose elements are at(i, j).
func Build(rows, cols int, at func(i, j int) complex128) *Matrix {
	m := New(rows, cols)
	m.Assign(at)
	return m
}

// Identity returns ones on the diagonal and zeros elsewhere.
func Identity(rows, cols int) *Matrix {
	m := New(rows, cols)
	for i := range min(rows, cols) {
		m.Row(i)[i] = 1
	}
	return m
}

// At returns an element.
func (m *Matrix) At(i, j int) complex128 { return m.Data[i*m.Cols+j] }

// Row returns a row, not a copy.
func (m *Matrix) Row(i int) []complex128 { return m.Data[i*m.Cols : (i+1)*m.Cols] }

// Assign sets each element to at(i, j).
func (m *Matrix) Assign(at func(i, j int) complex128) {
	for i := range m.Rows {
		for j := range m.Cols {
			m.Data[i*m.Cols+j] = at(i, j)
		}
	}
}

// Column returns a vector's elements as one column, not a copy.
func (m *Matrix) Column() *Matrix { return &Matrix{len(m.Data), 1, m.Data} }

// T returns a transposed copy.
func (m *Matrix) T() *Matrix {
	return Build(m.Cols, m.Rows, func(i, j int) complex128 { return m.At(j, i) })
}

// H returns a conjugated, transposed copy.
func (m *Matrix) H() *Matrix {
	return Build(m.Cols, m.Rows, func(i, j int) complex128 { return cmplx.Conj(m.At(j, i)) })
}

// Apply returns m, its transpose or its conjugate transpose.
func (m *Matrix) Apply(transpose, conjugate bool) *Matrix {
	switch {
	case !transpose:
		return m
	case conjugate:
		return m.H()
	}
	return m.T()
}

// Triangle returns a copy with zeros outside one triangle, and ones on the diagonal if unit.
func (m *Matrix) Triangle(upper, unit bool) *Matrix {
	return Build(m.Rows, m.Cols, func(i, j int) complex128 {
		switch {
		case i == j && unit:
			return 1
		case InTriangle(upper, i, j):
			return m.At(i, j)
		}
		return 0
	})
}

// Mirror returns the symmetric or Hermitian matrix that one triangle of m stands for.
func (m *Matrix) Mirror(upper, hermitian bool) *Matrix {
	return Build(m.Rows, m.Cols, func(i, j int) complex128 {
		switch {
		case i == j && hermitian:
			return complex(real(m.At(i, i)), 0)
		case InTriangle(upper, i, j):
			return m.At(i, j)
		case hermitian:
			return cmplx.Conj(m.At(j, i))
		}
		return m.At(j, i)
	})
}

// SetTriangle copies one triangle of src.
func (m *Matrix) SetTriangle(upper bool, src *Matrix) {
	m.Assign(func(i, j int) complex128 {
		if InTriangle(upper, i, j) {
			return src.At(i, j)
		}
		return m.At(i, j)
	})
}

// InTriangle reports whether an element is in the upper triangle, or the lower. The diagonal is in both.
func InTriangle(upper bool, i, j int) bool { return i == j || (i < j) == upper }

// Update sets m to alpha*x + beta*m, for an x of as many elements. As in BLAS, a zero factor hides even NaN.
func (m *Matrix) Update(alpha complex128, x *Matrix, beta complex128) {
	for i, old := range m.Data {
		m.Data[i] = 0
		if alpha != 0 {
			m.Data[i] = Times(alpha, x.Data[i])
		}
		if beta != 0 {
			m.Data[i] += Times(beta, old)
		}
	}
}

// Times multiplies, without letting a real infinity grow an imaginary NaN.
func Times(a, b complex128) complex128 {
	if imag(a) == 0 && imag(b) == 0 {
		return complex(real(a)*real(b), 0)
	}
	return a * b
}

// Mul returns the product of two matrices that are not empty.
func Mul(a, b *Matrix) *Matrix {
	c := New(a.Rows, b.Cols)
	// gonum skips zero factors, which would hide a NaN that a GPU shows.
	if !a.Finite() || !b.Finite() {
		c.Assign(func(i, j int) (sum complex128) {
			for k, x := range a.Row(i) {
				sum += Times(x, b.At(k, j))
			}
			return sum
		})
		return c
	}
	if a.isReal() && b.isReal() {
		product := c.real()
		blas64.Gemm(blas.NoTrans, blas.NoTrans, 1, a.real(), b.real(), 0, product)
		return fromReal(product)
	}
	cblas128.Gemm(blas.NoTrans, blas.NoTrans, 1, a.general(), b.general(), 0, c.general())
	return c
}

// SolveTriangular overwrites b with the solution of a x = b, reading one triangle of a.
func SolveTriangular(a *Matrix, upper, unit bool, b *Matrix) {
	uplo, diag := blas.Lower, blas.NonUnit
	if upper {
		uplo = blas.Upper
	}
	if unit {
		diag = blas.Unit
	}
	if a.Triangle(upper, unit).isReal() && b.isReal() { // Complex arithmetic would make NaN of infinity.
		x := b.real()
		blas64.Trsm(blas.Left, blas.NoTrans, 1, blas64.Triangular{N: a.Rows, Stride: a.Cols, Data: a.real().Data, Uplo: uplo, Diag: diag}, x)
		copy(b.Data, fromReal(x).Data)
		return
	}
	cblas128.Trsm(blas.Left, blas.NoTrans, 1, cblas128.Triangular{N: a.Rows, Stride: a.Cols, Data: a.Data, Uplo: uplo, Diag: diag}, b.general())
}

// Norm returns the Euclidean norm of x, without overflow.
func Norm(x []complex128) float64 {
	var norm float64
	for _, v := range x {
		if math.IsNaN(real(v)) || math.IsNaN(imag(v)) { // Hypot would let an infinity hide it.
			return math.NaN()
		}
		norm = math.Hypot(norm, cmplx.Abs(v))
	}
	return norm
}

// Abs1 is the magnitude that BLAS compares and sums: |re| + |im|.
func Abs1(z complex128) float64 { return math.Abs(real(z)) + math.Abs(imag(z)) }

// Finite reports whether m holds neither NaN nor infinity.
func (m *Matrix) Finite() bool {
	return !slices.ContainsFunc(m.Data, func(z complex128) bool { return cmplx.IsNaN(z) || cmplx.IsInf(z) })
}

func (m *Matrix) isReal() bool {
	return !slices.ContainsFunc(m.Data, func(z complex128) bool { return imag(z) != 0 })
}

func (m *Matrix) general() cblas128.General {
	return cblas128.General{Rows: m.Rows, Cols: m.Cols, Stride: m.Cols, Data: m.Data}
}

func (m *Matrix) real() blas64.General {
	data := make([]float64, len(m.Data))
	for i, z := range m.Data {
		data[i] = real(z)
	}
	return blas64.General{Rows: m.Rows, Cols: m.Cols, Stride: m.Cols, Data: data}
}

func fromReal(g blas64.General) *Matrix {
	return Build(g.Rows, g.Cols, func(i, j int) complex128 { return complex(g.Data[i*g.Stride+j], 0) })
}
