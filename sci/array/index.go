package array

import (
	"fmt"
	"slices"

	"github.com/gocudacore/cuda"
	"github.com/gocudacore/cuda/internal/errclass"
	"github.com/gocudacore/cuda/sci"
	"github.com/gocudacore/cuda/sci/internal/expr"
	"github.com/gocudacore/cuda/sci/internal/fused"
	"github.com/gocudacore/cuda/sci/internal/operand"
)

// An IndexMode says what [Take] and [Put] do with an index outside its axis. No mode lets a kernel fault.
type IndexMode int

const (
	// CheckIndices counts a negative index from the end, and returns [ErrIndex], with nothing written, for one out
	// of range. It waits for the stream, and so cannot be captured.
	CheckIndices IndexMode = iota
	// WrapIndices takes each index modulo the axis's extent, so -1 is the last.
	WrapIndices
	// ClipIndices moves each index to the nearest end, so -1 is the first.
	ClipIndices
)

// ErrIndex means that an index is out of range. It matches [cuda.ErrInvalid] too.
var ErrIndex = errclass.Invalid("index out of range")

// Take picks the entries of a at indices along an axis. In the result, the axes of indices stand in that axis's place.
func Take(s *cuda.Stream, dst *cuda.Buffer, a, indices any, axis int, mode IndexMode) (*cuda.Buffer, error) {
	c := operand.Begin(s, "array.Take")
	return c.Return(take(c, dst, a, indices, axis, mode))
}

func take(c *operand.Call, dst *cuda.Buffer, a, indices any, axis int, mode IndexMode) (*cuda.Buffer, error) {
	selection, shape, err := selectFrom(c, "a", a, indices, axis, mode)
	if err != nil {
		return nil, err
	}
	out, err := c.Output(dst, selection.Whole.DType(), shape...)
	if err != nil || out.Len() == 0 {
		return out, err
	}
	if err := operand.Disjoint(out, selection.Whole, selection.Indices); err != nil {
		return nil, err
	}
	return out, selection.Take(c, out)
}

// Put is the reverse of [Take]: it stores values in dst at indices along an axis. values is a scalar, or an array
// of dst's type that broadcasts to the shape that Take would give. Of values for a repeated index, any one is kept.
func Put(s *cuda.Stream, dst *cuda.Buffer, indices, values any, axis int, mode IndexMode) error {
	c := operand.Begin(s, "array.Put")
	return c.End(put(c, dst, indices, values, axis, mode))
}

func put(c *operand.Call, dst *cuda.Buffer, indices, values any, axis int, mode IndexMode) error {
	selection, shape, err := selectFrom(c, "dst", dst, indices, axis, mode)
	if err != nil {
		return err
	}
	if _, err := c.Output(dst, dst.DType(), dst.Shape()...); err != nil {
		return err
	}
	if _, scalar := expr.ScalarOf(values); scalar {
		if values, err = c.Temporary(full(c, dst.DType(), values, nil)); err != nil {
			return fmt.Errorf("values: %w", err)
		}
	}
	given, err := c.Input("values", values)
	if err != nil {
		return err
	}
	if given.DType() != dst.DType() {
		return errclass.Errorf(sci.ErrType, "values holds %v and dst %v; cast the values first", given.DType(), dst.DType())
	}
	picked, err := given.Broadcast(shape...)
	if err != nil {
		return errclass.Errorf(sci.ErrShape, "values has shape %v, which does not broadcast to the selection's %v", given.Shape(), shape)
	}
	if err := operand.Disjoint(dst, picked, selection.Indices); err != nil || picked.Len() == 0 {
		return err
	}
	return selection.Put(c, picked)
}

// selectFrom checks what Take and Put share, and returns the shape of the selection too.
func selectFrom(c *operand.Call, name string, whole, indices any, axis int, mode IndexMode) (sel fused.Selection, shape []int, err error) {
	if mode < CheckIndices || mode > ClipIndices {
		return sel, nil, errclass.Invalid("%d is not an IndexMode; use one such as array.CheckIndices", mode)
	}
	sel.Clip = mode == ClipIndices
	if sel.Whole, _, err = fused.Numeric(c, name, whole); err != nil {
		return sel, nil, err
	}
	var indexType expr.Type
	if sel.Indices, indexType, err = fused.Numeric(c, "indices", indices); err != nil {
		return sel, nil, err
	}
	if indexType.Kind() != expr.Integer {
		return sel, nil, errclass.Errorf(sci.ErrType, "indices holds %v; pass integers", indexType)
	}
	shape = sel.Whole.Shape()
	if sel.Axis, err = operand.Axis(axis, len(shape)); err != nil {
		return sel, nil, err
	}
	switch extent := shape[sel.Axis]; {
	case sel.Indices.Len() == 0:
	case extent == 0:
		err = errclass.Errorf(ErrIndex, "axis %d of %s is empty, so no index is in range", sel.Axis, name)
	case mode == CheckIndices:
		err = checkIndices(c, sel.Indices, extent)
	}
	return sel, slices.Replace(shape, sel.Axis, sel.Axis+1, sel.Indices.Shape()...), err
}

func checkIndices(c *operand.Call, indices *cuda.Buffer, extent int) error {
	if c.Stream.Capturing() {
		return errclass.Invalid("CheckIndices waits for the device, which a capture cannot; use WrapIndices or ClipIndices")
	}
	count := indices.Len()
	b, err := fused.Bind(c, "where(i < -extent || i >= extent, index(), count)", indices, extent, count)
	if err != nil {
		return err
	}
	first, err := c.Temporary(b.Reduce(c, nil, fused.Min, 0, nil))
	if err != nil {
		return err
	}
	position := make([]int, 1)
	if err := c.Stream.Copy(position, first); err != nil || position[0] == count {
		return err
	}
	return errclass.Errorf(ErrIndex, "the index at position %d is out of range for an axis of %d", position[0], extent)
}
