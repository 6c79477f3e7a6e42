package blas

import (
	"math/cmplx"

	"go.uber.org/multierr"

	"github.com/gocudacore/cuda"
	"github.com/gocudacore/cuda/sci"
	"github.com/gocudacore/cuda/sci/array"
	"github.com/gocudacore/cuda/sci/internal/cublas"
	"github.com/gocudacore/cuda/sci/internal/dense"
	"github.com/gocudacore/cuda/sci/internal/hostmath"
	"github.com/gocudacore/cuda/sci/internal/nvlib"
)

// Axpy adds alpha*x to y.
func Axpy(s *cuda.Stream, alpha any, x any, y *cuda.Buffer) error {
	c := dense.Begin(s, "blas.Axpy")
	from := vector(c, "x", x)
	c.Shape("y", c.Target("y", y, from), from.Len())
	t := c.Float(from, y)
	factor := c.Scalar("alpha", alpha, t)
	X, Y := c.Vector(from, dense.Read, dense.EitherWay), c.Vector(y, dense.Update, dense.EitherWay)
	run(c, matrices{X}, matrices{Y}, func(h *nvlib.Handle) error {
		return h.Call(cublas.Axpy.For(t), h.Raw, X.Cols, h.Scalar(t, factor), X.Ptr(), X.LD, Y.Ptr(), Y.LD)
	}, func(m []*hostmath.Matrix) { m[1].Update(factor, m[0], 1) })
	return c.End()
}

// Scal multiplies x by alpha.
func Scal(s *cuda.Stream, alpha any, x *cuda.Buffer) error {
	c := dense.Begin(s, "blas.Scal")
	t := c.Float(c.Rank("x", c.Target("x", x), 1, 1))
	factor := c.Scalar("alpha", alpha, t)
	X := unordered(c, x, dense.Update)
	run(c, nil, matrices{X}, func(h *nvlib.Handle) error {
		return h.Call(cublas.Scal.For(t), h.Raw, X.Cols, h.Scalar(t, factor), X.Ptr(), X.LD)
	}, func(m []*hostmath.Matrix) {
		m[0].Assign(func(_, j int) complex128 { return hostmath.Times(factor, m[0].Data[j]) })
	})
	return c.End()
}

// Copy copies x to y. The source comes first, as in BLAS, where [cuda.Stream.Copy] takes the destination first.
func Copy(s *cuda.Stream, x any, y *cuda.Buffer) error {
	c := dense.Begin(s, "blas.Copy")
	from := vector(c, "x", x)
	c.Float(from, c.Shape("y", c.Target("y", y, from), from.Len()))
	c.Copy(y, from)
	return c.End()
}

// Swap exchanges the elements of x and y.
func Swap(s *cuda.Stream, x, y *cuda.Buffer) error {
	c := dense.Begin(s, "blas.Swap")
	t, X, Y := pair(c, x, y)
	run(c, nil, matrices{X, Y}, func(h *nvlib.Handle) error {
		return h.Call(cublas.Swap.For(t), h.Raw, X.Cols, X.Ptr(), X.LD, Y.Ptr(), Y.LD)
	}, func(m []*hostmath.Matrix) {
		for i, v := range m[0].Data {
			m[0].Data[i], m[1].Data[i] = m[1].Data[i], v
		}
	})
	return c.End()
}

// Rot rotates in a plane: x becomes cos*x + sin*y, and y becomes cos*y - conj(sin)*x. cos is real.
func Rot(s *cuda.Stream, x, y *cuda.Buffer, cos, sin any) error {
	c := dense.Begin(s, "blas.Rot")
	t, X, Y := pair(c, x, y)
	cosine, sine := c.Scalar("cos", cos, t), c.Scalar("sin", sin, t)
	c.Real("cos", cosine)
	run(c, nil, matrices{X, Y}, func(h *nvlib.Handle) error {
		return h.Call(cublas.Rot.For(t), h.Raw, X.Cols, X.Ptr(), X.LD, Y.Ptr(), Y.LD, h.Scalar(t, cosine), h.Scalar(t, sine))
	}, func(m []*hostmath.Matrix) {
		old := m[0].T()
		m[0].Update(sine, m[1], cosine)
		m[1].Update(-cmplx.Conj(sine), old, cosine)
	})
	return c.End()
}

func pair(c *dense.Call, x, y *cuda.Buffer) (t cuda.DType, first, second dense.Matrix) {
	t = c.Float(c.Rank("x", c.Target("x", x), 1, 1), c.Shape("y", c.Target("y", y, x), x.Len()))
	return t, c.Vector(x, dense.Update, dense.EitherWay), c.Vector(y, dense.Update, dense.EitherWay)
}

// Dot puts the sum of x[i]*y[i] in dst, which has an empty shape.
func Dot(s *cuda.Stream, dst *cuda.Buffer, x, y any) (*cuda.Buffer, error) {
	return dot(dense.Begin(s, "blas.Dot"), dst, x, y, false)
}

// Dotc puts the sum of conj(x[i])*y[i] in dst, which has an empty shape.
func Dotc(s *cuda.Stream, dst *cuda.Buffer, x, y any) (*cuda.Buffer, error) {
	return dot(dense.Begin(s, "blas.Dotc"), dst, x, y, true)
}

func dot(c *dense.Call, dst *cuda.Buffer, x, y any, conjugate bool) (*cuda.Buffer, error) {
	first := vector(c, "x", x)
	second := c.Shape("y", c.Input("y", y), first.Len())
	t := c.Float(first, second)
	dst = c.Output(dst, t, nil, first, second)
	X, Y := c.Vector(first, dense.Read, dense.EitherWay), c.Vector(second, dense.Read, dense.EitherWay)
	reduce(c, pick(conjugate, &cublas.Dotc, &cublas.Dotu), dst, matrices{X, Y}, func(m []*hostmath.Matrix) complex128 {
		return hostmath.Mul(m[0].Column().Apply(true, conjugate), m[1].Column()).Data[0]
	})
	return c.Return(dst)
}

// Nrm2 puts the Euclidean norm of x in dst, which is real and has an empty shape. It does not overflow early.
func Nrm2(s *cuda.Stream, dst *cuda.Buffer, x any) (*cuda.Buffer, error) {
	return magnitude(dense.Begin(s, "blas.Nrm2"), &cublas.Nrm2, dst, x, hostmath.Norm)
}

// Asum puts the sum of |real(x[i])| + |imag(x[i])| in dst, which is real and has an empty shape.
func Asum(s *cuda.Stream, dst *cuda.Buffer, x any) (*cuda.Buffer, error) {
	return magnitude(dense.Begin(s, "blas.Asum"), &cublas.Asum, dst, x, func(x []complex128) (sum float64) {
		for _, v := range x {
			sum += hostmath.Abs1(v)
		}
		return sum
	})
}

func magnitude(c *dense.Call, routine *nvlib.Family, dst *cuda.Buffer, x any, cpu func([]complex128) float64) (*cuda.Buffer, error) {
	from := vector(c, "x", x)
	dst = c.Output(dst, dense.RealOf(c.Float(from)), nil, from)
	reduce(c, routine, dst, matrices{unordered(c, from, dense.Read)}, func(m []*hostmath.Matrix) complex128 {
		return complex(cpu(m[0].Data), 0)
	})
	return c.Return(dst)
}

// Iamax puts in dst, an Int64 with an empty shape, the index from 0 of the first element of x with the largest
// |real| + |imag|. x must not be empty.
func Iamax(s *cuda.Stream, dst *cuda.Buffer, x any) (*cuda.Buffer, error) {
	return extreme(dense.Begin(s, "blas.Iamax"), &cublas.Iamax, dst, x, 1)
}

// Iamin is [Iamax] for the smallest.
func Iamin(s *cuda.Stream, dst *cuda.Buffer, x any) (*cuda.Buffer, error) {
	return extreme(dense.Begin(s, "blas.Iamin"), &cublas.Iamin, dst, x, -1)
}

func extreme(c *dense.Call, routine *nvlib.Family, dst *cuda.Buffer, x any, sign float64) (*cuda.Buffer, error) {
	from := vector(c, "x", x)
	if c.Float(from); from.Len() == 0 {
		c.Failf(sci.ErrShape, "x is empty, so it has no extreme element")
	}
	dst = c.Output(dst, cuda.Int64, nil, from)
	reduce(c, routine, dst, matrices{c.Vector(from, dense.Read, dense.Forwards)}, func(m []*hostmath.Matrix) complex128 {
		best := 0
		for i, v := range m[0].Data {
			if sign*hostmath.Abs1(v) > sign*hostmath.Abs1(m[0].Data[best]) {
				best = i
			}
		}
		return complex(float64(best+1), 0)
	})
	if c.OK() { // BLAS counts from 1.
		c.Get(array.Subtract(c.Stream, dst, dst, 1))
	}
	return c.Return(dst)
}

// unordered describes x for a routine that takes no negative increment, and does not care about order.
func unordered(c *dense.Call, x *cuda.Buffer, access dense.Access) dense.Matrix {
	if c.OK() && x.Strides()[0] < 0 {
		x = c.Get(x.SliceAxis(0, 0, x.Len(), -1))
	}
	return c.Vector(x, access, dense.Forwards)
}

// reduce runs a routine that takes vectors and leaves one number on the device.
func reduce(c *dense.Call, routine *nvlib.Family, dst *cuda.Buffer, vectors matrices, cpu func([]*hostmath.Matrix) complex128) {
	if vectors[0].Cols == 0 {
		c.Clear(dst)
		return
	}
	result := c.Rows(dst, dense.Write, 1)
	run(c, vectors, matrices{result}, func(h *nvlib.Handle) error {
		args := []int{h.Raw, vectors[0].Cols}
		for _, v := range vectors {
			args = append(args, v.Ptr(), v.LD)
		}
		if err := h.Call(cublas.SetPointerMode, h.Raw, cublas.DevicePointers); err != nil {
			return err
		}
		err := h.Call(routine.For(vectors[0].Buffer.DType()), append(args, result.Ptr())...)
		return multierr.Append(err, h.Call(cublas.SetPointerMode, h.Raw, cublas.HostPointers))
	}, func(m []*hostmath.Matrix) { m[len(vectors)].Data[0] = cpu(m) })
}
