package array

import (
	"math"

	"github.com/gocudacore/cuda"
	"github.com/gocudacore/cuda/internal/errclass"
	"github.com/gocudacore/cuda/sci"
	"github.com/gocudacore/cuda/sci/internal/fused"
	"github.com/gocudacore/cuda/sci/internal/operand"
)

// Zeros returns a new array of zeros. An empty shape is one element.
func Zeros(s *cuda.Stream, t cuda.DType, shape ...int) (*cuda.Buffer, error) {
	c := operand.Begin(s, "array.Zeros")
	return c.Return(full(c, t, false, shape))
}

// Ones returns a new array of ones.
func Ones(s *cuda.Stream, t cuda.DType, shape ...int) (*cuda.Buffer, error) {
	c := operand.Begin(s, "array.Ones")
	return c.Return(full(c, t, true, shape))
}

// Full returns a new array with value in every element. The value converts as in [cuda.Stream.Fill].
func Full(s *cuda.Stream, t cuda.DType, value any, shape ...int) (*cuda.Buffer, error) {
	c := operand.Begin(s, "array.Full")
	return c.Return(full(c, t, value, shape))
}

// ZerosLike returns [Zeros] of a's type and shape.
func ZerosLike(s *cuda.Stream, a any) (*cuda.Buffer, error) {
	return fullLike(s, "array.ZerosLike", a, false)
}

// OnesLike returns [Ones] of a's type and shape.
func OnesLike(s *cuda.Stream, a any) (*cuda.Buffer, error) {
	return fullLike(s, "array.OnesLike", a, true)
}

// FullLike returns [Full] of a's type and shape.
func FullLike(s *cuda.Stream, a, value any) (*cuda.Buffer, error) {
	return fullLike(s, "array.FullLike", a, value)
}

func fullLike(s *cuda.Stream, name string, a, value any) (*cuda.Buffer, error) {
	c := operand.Begin(s, name)
	t, shape, err := c.Describe(a)
	if err != nil {
		return nil, c.End(err)
	}
	return c.Return(full(c, t, value, shape))
}

func full(c *operand.Call, t cuda.DType, value any, shape []int) (*cuda.Buffer, error) {
	if _, err := fused.TypeOf("the type", t); err != nil {
		return nil, err
	}
	if truth, ok := value.(bool); ok && t != cuda.Bool {
		if value = 0; truth {
			value = 1
		}
	}
	out, err := c.Output(nil, t, shape...)
	if err != nil {
		return nil, err
	}
	return out, c.Stream.Fill(out, value)
}

// Arange returns start, start+step and so on, up to but without stop. They are computed in double precision, and
// then converted as by [Cast].
func Arange(s *cuda.Stream, t cuda.DType, start, stop, step float64) (*cuda.Buffer, error) {
	c := operand.Begin(s, "array.Arange")
	count := math.Ceil((stop - start) / step)
	if step == 0 || math.IsInf(step, 0) || !(count < 1<<53) {
		return nil, c.End(errclass.Invalid("the range from %v to %v in steps of %v has no length that an array can have", start, stop, step))
	}
	return c.Return(generate(c, t, []int{int(max(count, 0))}, "start + index()*step", start, step))
}

// Linspace returns count evenly spaced numbers, of which the first is start and the last is stop.
func Linspace(s *cuda.Stream, t cuda.DType, start, stop float64, count int) (*cuda.Buffer, error) {
	c := operand.Begin(s, "array.Linspace")
	last := max(count-1, 1)
	return c.Return(generate(c, t, []int{count}, "where(index() == last, stop, start + index()*step)", last, stop, start, (stop-start)/float64(last)))
}

// Eye returns a matrix with ones on its diagonal and zeros elsewhere.
func Eye(s *cuda.Stream, t cuda.DType, rows, columns int) (*cuda.Buffer, error) {
	c := operand.Begin(s, "array.Eye")
	return c.Return(generate(c, t, []int{rows, columns}, "index() // columns == index() % columns", columns))
}

// generate makes an array from an expression of index() and scalars.
func generate(c *operand.Call, t cuda.DType, shape []int, text string, args ...any) (*cuda.Buffer, error) {
	if _, err := fused.TypeOf("the type", t); err != nil {
		return nil, err
	}
	out, err := c.Output(nil, t, shape...)
	if err != nil {
		return nil, err
	}
	return expand(c, out, shape, t.String()+"("+text+")", args...)
}

// expand evaluates an expression over a shape that its arrays broadcast to.
func expand(c *operand.Call, dst *cuda.Buffer, shape []int, text string, args ...any) (*cuda.Buffer, error) {
	b, err := fused.Bind(c, text, args...)
	if err != nil {
		return nil, err
	}
	if err := b.Expand(shape); err != nil {
		return nil, err
	}
	return b.Map(c, dst)
}

// Vander returns the Vandermonde matrix of the vector x: row i holds the powers of x[i], from columns-1 down to 0,
// or up from 0 if increasing. Integers give 64-bit integers.
func Vander(s *cuda.Stream, dst *cuda.Buffer, x any, columns int, increasing bool) (*cuda.Buffer, error) {
	c := operand.Begin(s, "array.Vander")
	return c.Return(vander(c, dst, x, columns, increasing))
}

func vander(c *operand.Call, dst *cuda.Buffer, x any, columns int, increasing bool) (*cuda.Buffer, error) {
	in, t, err := fused.Numeric(c, "x", x)
	if err != nil {
		return nil, err
	}
	if len(in.Shape()) != 1 || columns < 0 {
		return nil, errclass.Errorf(sci.ErrShape, "x has shape %v and columns is %d; pass a vector and a count", in.Shape(), columns)
	}
	if in, err = in.Reshape(in.Len(), 1); err != nil {
		return nil, err
	}
	zeroth := columns - 1
	if increasing {
		zeroth = 0
	}
	wide := t.Wide().String()
	text := t.Total().String() + "(" + wide + "(x) ** " + wide + "(abs(index() % columns - zeroth)))"
	return expand(c, dst, []int{in.Len(), columns}, text, in, columns, zeroth)
}
