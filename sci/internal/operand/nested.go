package operand

import (
	"reflect"
	"slices"

	"github.com/gocudacore/cuda"
)

// A launch reads elements that are Go arrays, such as [2]float64, as their numbers with more axes. So do we.

func isNested(t cuda.DType) bool { return t != cuda.DType{} && t.GoType().Kind() == reflect.Array }

// unnested returns the innermost type of such elements, and the shape with their axes added.
func unnested(t cuda.DType, shape []int) (_ cuda.DType, _ []int, err error) {
	for err == nil && isNested(t) {
		shape = append(slices.Clip(shape), t.GoType().Len())
		t, err = cuda.DTypeOf(reflect.Zero(t.GoType().Elem()).Interface())
	}
	return t, shape, err
}

// unnest returns the view of b with that type and shape.
func unnest(b *cuda.Buffer) (*cuda.Buffer, error) {
	t, shape, err := unnested(b.DType(), b.Shape())
	if err != nil {
		return nil, err
	}
	// View rescales the last axis, which must be dense, as one of length 1 is.
	if b, err = b.Reshape(append(b.Shape(), 1)...); err != nil {
		return nil, err
	}
	if b, err = b.View(t); err != nil {
		return nil, err
	}
	return b.Reshape(shape...)
}
