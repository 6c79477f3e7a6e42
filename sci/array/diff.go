package array

import (
	"slices"

	"github.com/gocudacore/cuda"
	"github.com/gocudacore/cuda/internal/errclass"
	"github.com/gocudacore/cuda/sci/internal/expr"
	"github.com/gocudacore/cuda/sci/internal/fused"
	"github.com/gocudacore/cuda/sci/internal/operand"
)

// Diff returns the differences of neighbours along an axis, taken order times; each time shortens the axis by one.
// For bools a difference is !=.
func Diff(s *cuda.Stream, dst *cuda.Buffer, a any, order, axis int) (*cuda.Buffer, error) {
	c := operand.Begin(s, "array.Diff")
	return c.Return(diff(c, dst, a, order, axis))
}

func diff(c *operand.Call, dst *cuda.Buffer, a any, order, axis int) (*cuda.Buffer, error) {
	in, t, err := fused.Numeric(c, "a", a)
	if err != nil {
		return nil, err
	}
	shape := in.Shape()
	if axis, err = operand.Axis(axis, len(shape)); err != nil {
		return nil, err
	}
	if order < 0 {
		return nil, errclass.Invalid("the order is %d, and cannot be negative", order)
	}
	shape[axis] = max(shape[axis]-order, 0)
	out, err := c.Output(dst, in.DType(), shape...)
	if err != nil || out.Len() == 0 {
		return out, err
	}
	if err := operand.Disjoint(out, in); err != nil {
		return nil, err
	}
	if order == 0 {
		return out, c.Stream.Copy(out, in)
	}
	text := "later - earlier"
	if t == expr.Bool {
		text = "later != earlier"
	}
	// The passes before the last take turns with two arrays, each large enough for the first.
	var spare [2]*cuda.Buffer
	for left := order - 1; left >= 0; left-- {
		target, n := out, shape[axis]+left
		if left > 0 {
			if spare[left%2] == nil {
				larger := slices.Clone(shape)
				larger[axis] = n
				if spare[left%2], err = c.Scratch(out.DType(), larger...); err != nil {
					return nil, err
				}
			}
			if target, err = spare[left%2].SliceAxis(axis, 0, n, 1); err != nil {
				return nil, err
			}
		}
		earlier, later, err := operand.Neighbours(in, axis)
		if err != nil {
			return nil, err
		}
		if in, err = fused.Map(c, target, text, later, earlier); err != nil {
			return nil, err
		}
	}
	return out, nil
}
