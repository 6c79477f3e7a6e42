package blas

import (
	"math/cmplx"
	"slices"

	"github.com/gocudacore/cuda"
	"github.com/gocudacore/cuda/sci/internal/cublas"
	"github.com/gocudacore/cuda/sci/internal/dense"
	"github.com/gocudacore/cuda/sci/internal/hostmath"
	"github.com/gocudacore/cuda/sci/internal/nvlib"
)

// Gemv sets y to alpha*op(a)*x + beta*y.
func Gemv(s *cuda.Stream, op Op, alpha any, a, x any, beta any, y *cuda.Buffer) error {
	c := dense.Begin(s, "blas.Gemv")
	p := newProduct(c, alpha, a, x, beta, y)
	u := useOf(c, op, p.t)
	rows, cols := u.size(c.Rank("a", p.a, 2, 2))
	c.Shape("x", p.x, cols)
	c.Shape("y", y, rows)
	p.general(u)
	return c.End()
}

// Gbmv is [Gemv] for a matrix with below diagonals under the main one, and above over it. As in gonum and
// row-major CBLAS, element (i, j) is a[i][below+j-i]. The vectors' lengths give the number of columns.
func Gbmv(s *cuda.Stream, op Op, below, above int, alpha any, a, x any, beta any, y *cuda.Buffer) error {
	c := dense.Begin(s, "blas.Gbmv")
	if below < 0 || above < 0 {
		c.Failf(cuda.ErrInvalid, "the band has %d diagonals below and %d above, and neither may be negative", below, above)
	}
	p := newProduct(c, alpha, a, x, beta, y)
	u := useOf(c, op, p.t)
	rows, cols := pick(u.transpose, p.x, y).Len(), pick(u.transpose, y, p.x).Len()
	c.Shape("a", p.a, rows, below+above+1)
	if p.x.Len() == 0 {
		p.general(u)
		return c.End()
	}
	band := stored{Matrix: c.Matrix(p.a, dense.Read, dense.RowMajor), format: banded, flipped: true, rows: cols, cols: rows, below: above, above: below}
	p.rectangular(&cublas.Gbmv, u, band, band.below, band.above)
	return c.End()
}

// Symv sets y to alpha*a*x + beta*y, for a symmetric a.
func Symv(s *cuda.Stream, uplo Uplo, alpha any, a, x any, beta any, y *cuda.Buffer) error {
	return newProduct(dense.Begin(s, "blas.Symv"), alpha, a, x, beta, y).mirrored(&cublas.Symv, full, uplo)
}

// Hemv sets y to alpha*a*x + beta*y, for a Hermitian a.
func Hemv(s *cuda.Stream, uplo Uplo, alpha any, a, x any, beta any, y *cuda.Buffer) error {
	return newProduct(dense.Begin(s, "blas.Hemv"), alpha, a, x, beta, y).mirrored(&cublas.Hemv, full, uplo)
}

// Hbmv is [Hemv] for a band, stored as for [Gbmv] with no diagonals on the other side. It is SBMV too.
func Hbmv(s *cuda.Stream, uplo Uplo, alpha any, a, x any, beta any, y *cuda.Buffer) error {
	return newProduct(dense.Begin(s, "blas.Hbmv"), alpha, a, x, beta, y).mirrored(&cublas.Hbmv, banded, uplo)
}

// Hpmv is [Hemv] for a triangle packed row by row into a vector. It is SPMV too.
func Hpmv(s *cuda.Stream, uplo Uplo, alpha any, a, x any, beta any, y *cuda.Buffer) error {
	return newProduct(dense.Begin(s, "blas.Hpmv"), alpha, a, x, beta, y).mirrored(&cublas.Hpmv, packed, uplo)
}

// A product is y = alpha*a*x + beta*y.
type product struct {
	c           *dense.Call
	t           cuda.DType
	alpha, beta complex128
	a, x, y     *cuda.Buffer
}

func newProduct(c *dense.Call, alpha any, a, x any, beta any, y *cuda.Buffer) product {
	p := product{c: c, a: c.Input("a", a), x: vector(c, "x", x), y: y}
	p.t, p.alpha, p.beta = scalars(c, alpha, beta, p.a, p.x, c.Rank("y", c.Target("y", y, p.a, p.x), 1, 1))
	return p
}

func (p product) general(u use) {
	if p.x.Len() == 0 { // BLAS would return at once, and leave y unscaled.
		p.a, p.x, u = p.c.Zeros(p.t, p.y.Len(), 1), p.c.Zeros(p.t, 1), use{}
	}
	m := p.c.Matrix(p.a, dense.Read, dense.AnyOrder)
	p.rectangular(&cublas.Gemv, u, stored{Matrix: m, flipped: m.Transposed, rows: m.Rows, cols: m.Cols})
}

func (p product) rectangular(routine *nvlib.Family, u use, a stored, band ...int) {
	u.transpose = u.transpose != a.flipped
	p.run(routine, append([]int{u.code(), a.rows, a.cols}, band...), a, u.conjugate && !u.transpose, u.on)
}

func (p product) mirrored(routine *nvlib.Family, f format, uplo Uplo) error {
	hermitian := routine != &cublas.Symv && dense.IsComplex(p.t)
	p.c.Shape("y", p.y, p.x.Len())
	a := squareOperand(p.c, f, uplo, p.x.Len(), p.a, dense.Read)
	p.run(routine, append([]int{a.uplo.code()}, a.order()...), a, hermitian && a.flipped,
		func(m *hostmath.Matrix) *hostmath.Matrix { return m.Mirror(a.uplo == Upper, hermitian) })
	return p.c.End()
}

// run calls a routine whose arguments start with head. meant turns what is stored into the matrix that is used.
func (p product) run(routine *nvlib.Family, head []int, a stored, conjugate bool, meant func(*hostmath.Matrix) *hostmath.Matrix) {
	if conjugate {
		p.alpha, p.beta = cmplx.Conj(p.alpha), cmplx.Conj(p.beta)
	}
	x, y := vectorOperand(p.c, p.x, dense.Read, conjugate), vectorOperand(p.c, p.y, accessFor(p.beta), conjugate)
	run(p.c, matrices{a.Matrix, x}, matrices{y}, func(h *nvlib.Handle) error {
		return h.Call(routine.For(p.t), slices.Concat([]int{h.Raw}, head, []int{h.Scalar(p.t, p.alpha)}, a.location(),
			[]int{x.Ptr(), x.LD, h.Scalar(p.t, p.beta), y.Ptr(), y.LD})...)
	}, func(m []*hostmath.Matrix) {
		m[2].Update(p.alpha, hostmath.Mul(meant(a.expand(m[0])), m[1].Column()), p.beta)
	})
}

// Trmv sets x to op(a)*x, for a triangular a.
func Trmv(s *cuda.Stream, uplo Uplo, op Op, diag Diag, a any, x *cuda.Buffer) error {
	return triangularRoutine{"blas.Trmv", &cublas.Trmv, full, false}.call(s, uplo, op, diag, a, x)
}

// Tbmv is [Trmv] for a band, stored as for [Hbmv].
func Tbmv(s *cuda.Stream, uplo Uplo, op Op, diag Diag, a any, x *cuda.Buffer) error {
	return triangularRoutine{"blas.Tbmv", &cublas.Tbmv, banded, false}.call(s, uplo, op, diag, a, x)
}

// Tpmv is [Trmv] for a triangle packed row by row into a vector.
func Tpmv(s *cuda.Stream, uplo Uplo, op Op, diag Diag, a any, x *cuda.Buffer) error {
	return triangularRoutine{"blas.Tpmv", &cublas.Tpmv, packed, false}.call(s, uplo, op, diag, a, x)
}

// Trsv sets x to the solution of op(a)*y = x, for a triangular a. It does not test for singularity.
func Trsv(s *cuda.Stream, uplo Uplo, op Op, diag Diag, a any, x *cuda.Buffer) error {
	return triangularRoutine{"blas.Trsv", &cublas.Trsv, full, true}.call(s, uplo, op, diag, a, x)
}

// Tbsv is [Trsv] for a band, stored as for [Hbmv].
func Tbsv(s *cuda.Stream, uplo Uplo, op Op, diag Diag, a any, x *cuda.Buffer) error {
	return triangularRoutine{"blas.Tbsv", &cublas.Tbsv, banded, true}.call(s, uplo, op, diag, a, x)
}

// Tpsv is [Trsv] for a triangle packed row by row into a vector.
func Tpsv(s *cuda.Stream, uplo Uplo, op Op, diag Diag, a any, x *cuda.Buffer) error {
	return triangularRoutine{"blas.Tpsv", &cublas.Tpsv, packed, true}.call(s, uplo, op, diag, a, x)
}

type triangularRoutine struct {
	name    string
	routine *nvlib.Family
	format  format
	solves  bool
}

func (r triangularRoutine) call(s *cuda.Stream, uplo Uplo, op Op, diag Diag, a any, x *cuda.Buffer) error {
	c := dense.Begin(s, r.name)
	c.OneOf(dense.Diag, int(diag))
	from := c.Input("a", a)
	t := c.Float(from, c.Rank("x", c.Target("x", x, from), 1, 1))
	u := useOf(c, op, t)
	A := squareOperand(c, r.format, uplo, x.Len(), from, dense.Read)
	u.transpose = u.transpose != A.flipped
	X := vectorOperand(c, x, dense.Update, u.conjugate && !u.transpose)
	run(c, matrices{A.Matrix}, matrices{X}, func(h *nvlib.Handle) error {
		return h.Call(r.routine.For(t), slices.Concat([]int{h.Raw, A.uplo.code(), u.code(), diag.code()}, A.order(), A.location(),
			[]int{X.Ptr(), X.LD})...)
	}, func(m []*hostmath.Matrix) {
		triangular{Left, A.uplo, u, diag, r.solves}.onHost(1, A.expand(m[0]), m[1].Column())
	})
	return c.End()
}
