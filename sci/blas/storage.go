package blas

import (
	"github.com/gocudacore/cuda"
	"github.com/gocudacore/cuda/sci"
	"github.com/gocudacore/cuda/sci/internal/dense"
	"github.com/gocudacore/cuda/sci/internal/hostmath"
)

// A format is a way to store a matrix in level 2.
type format int

const (
	full format = iota
	banded
	packed
)

// A stored is a level 2 routine's matrix, as cuBLAS sees it. Row-major band and packed storage are the
// column-major storage of the transpose, so flipped is always set for those.
type stored struct {
	dense.Matrix
	format       format
	flipped      bool
	rows, cols   int
	below, above int // diagonals of a band
	uplo         Uplo
}

// squareOperand describes one triangle of a matrix of order n.
func squareOperand(c *dense.Call, f format, uplo Uplo, n int, a *cuda.Buffer, access dense.Access) stored {
	c.OneOf(dense.Uplo, int(uplo))
	m := stored{format: f, flipped: true, rows: n, cols: n}
	switch f {
	case full:
		m.Matrix = c.Matrix(c.Shape("a", a, n, n), access, dense.AnyOrder)
		m.flipped = m.Transposed
	case banded:
		width := dense.Extent(a, 1)
		if width == 0 {
			c.Failf(sci.ErrShape, "a has shape %v, and a band needs at least one column, for the diagonal", a.Shape())
		}
		m.Matrix = c.Matrix(c.Shape("a", a, n, width), access, dense.RowMajor)
		m.below, m.above = pick(uplo == Upper, width-1, 0), pick(uplo == Upper, 0, width-1)
	case packed:
		m.Matrix = c.Vector(c.Shape("a", a, n*(n+1)/2), access, dense.Adjacent)
	}
	m.uplo = uplo.seen(m.flipped)
	return m
}

// order returns the arguments that give a square matrix's size.
func (m stored) order() []int {
	return pick(m.format == banded, []int{m.rows, m.below + m.above}, []int{m.rows})
}

// location returns the arguments that say where the matrix is.
func (m stored) location() []int {
	return pick(m.format == packed, []int{m.Ptr()}, []int{m.Ptr(), m.LD})
}

// index returns where element (i, j) is in data, or -1 if it is not stored.
func (m stored) index(data *hostmath.Matrix, i, j int) int {
	switch {
	case m.format == full:
		return i*data.Cols + j
	case m.format == banded && i-j <= m.below && j-i <= m.above:
		return (m.above+i-j)*data.Cols + j
	case m.format == banded || !hostmath.InTriangle(m.uplo == Upper, i, j):
		return -1
	case m.uplo == Upper:
		return i + j*(j+1)/2
	}
	return i + j*(2*m.rows-j-1)/2
}

// expand returns the whole matrix, with zeros where nothing is stored.
func (m stored) expand(data *hostmath.Matrix) *hostmath.Matrix {
	return hostmath.Build(m.rows, m.cols, func(i, j int) complex128 {
		if at := m.index(data, i, j); at >= 0 {
			return data.Data[at]
		}
		return 0
	})
}

// store is the reverse of expand.
func (m stored) store(data, whole *hostmath.Matrix) {
	for i := range m.rows {
		for j := range m.cols {
			if at := m.index(data, i, j); at >= 0 {
				data.Data[at] = whole.At(i, j)
			}
		}
	}
}

// vectorOperand describes x, or its conjugate. Where cuBLAS sees the conjugate of the matrix that is meant,
// conjugating the vectors and scalars too is far cheaper than copying the matrix.
func vectorOperand(c *dense.Call, x *cuda.Buffer, access dense.Access, conjugate bool) dense.Matrix {
	if !conjugate || !c.OK() {
		return c.Vector(x, access, dense.EitherWay)
	}
	staged := c.Scratch(x.DType(), x.Len())
	if access&dense.Read != 0 {
		c.Conjugate(staged, x)
	}
	if access&dense.Write != 0 {
		c.Finally(func() { c.Conjugate(x, staged) })
	}
	return c.Vector(staged, access, dense.Adjacent)
}
