package dense

import (
	"slices"

	"github.com/gocudacore/cuda"
	"github.com/gocudacore/cuda/sci"
	"github.com/gocudacore/cuda/sci/internal/kernels"
)

// Extent returns the length of the axis that is back places from the end, where 1 is the last, or 0 if b has none.
func Extent(b *cuda.Buffer, back int) int {
	if shape := b.Shape(); back <= len(shape) {
		return shape[len(shape)-back]
	}
	return 0
}

// Size returns the lengths of the last two axes.
func Size(b *cuda.Buffer) (rows, cols int) { return Extent(b, 2), Extent(b, 1) }

// Batched returns b's shape with its last drop axes replaced by tail.
func Batched(b *cuda.Buffer, drop int, tail ...int) []int {
	shape := b.Shape()
	return append(shape[:max(0, len(shape)-drop)], tail...)
}

// Float returns the element type that the operands share, which must be float32, float64, complex64 or complex128.
func (c *Call) Float(operands ...*cuda.Buffer) cuda.DType {
	t := c.SameType(operands...)
	if c.OK() && !IsFloat(t) {
		c.Failf(sci.ErrType, "the elements are %v, and must be float32, float64, complex64 or complex128; convert them with array.Cast", t)
	}
	return t
}

// SameType returns the element type that the operands share.
func (c *Call) SameType(operands ...*cuda.Buffer) cuda.DType {
	t := operands[0].DType()
	for _, b := range operands[1:] {
		if c.OK() && b.DType() != t {
			c.Failf(sci.ErrType, "one operand holds %v and another %v; convert one with array.Cast", t, b.DType())
		}
	}
	return t
}

// Rank requires from lo to hi axes.
func (c *Call) Rank(name string, b *cuda.Buffer, lo, hi int) *cuda.Buffer {
	switch rank := len(b.Shape()); {
	case !c.OK():
	case rank < lo && kernels.CType(b.DType()) == "":
		c.Failf(sci.ErrType, "%s holds %v, and must hold numbers; see Buffer.View", name, b.DType())
	case rank < lo:
		c.Failf(sci.ErrShape, "%s has shape %v, and needs at least %d axes; see Buffer.Reshape", name, b.Shape(), lo)
	case rank > hi:
		c.Failf(sci.ErrShape, "%s has shape %v, and may have at most %d axes; see Buffer.Reshape", name, b.Shape(), hi)
	}
	return b
}

// Shape requires exactly this shape.
func (c *Call) Shape(name string, b *cuda.Buffer, shape ...int) *cuda.Buffer {
	if c.OK() && !slices.Equal(b.Shape(), shape) {
		c.Failf(sci.ErrShape, "%s has shape %v, and the other operands need it to be %v", name, b.Shape(), slices.Clone(shape))
	}
	return b
}

// Typed requires this element type and shape.
func (c *Call) Typed(name string, b *cuda.Buffer, t cuda.DType, shape ...int) *cuda.Buffer {
	if c.OK() && b.DType() != t {
		c.Failf(sci.ErrType, "%s holds %v, and must hold %v", name, b.DType(), t)
	}
	return c.Shape(name, b, shape...)
}

// Square requires that the last two axes have one length, and returns it.
func (c *Call) Square(name string, b *cuda.Buffer) int {
	rows, cols := Size(b)
	if c.OK() && rows != cols {
		c.Failf(sci.ErrShape, "%s has shape %v, and must be square", name, b.Shape())
	}
	return rows
}
