// Package tensormap checks an array and a box against the rules of the tensor memory accelerator, for all of which
// the driver has one error code.
package tensormap

import (
	"slices"

	"github.com/gocudacore/cuda/internal/arrays/dtype"
	"github.com/gocudacore/cuda/internal/arrays/strides"
	"github.com/gocudacore/cuda/internal/driver"
	"github.com/gocudacore/cuda/internal/errclass"
	"github.com/gocudacore/cuda/internal/object/ctype"
)

const (
	maxRank   = 5
	maxExtent = 1 << 32
	maxStride = 1<<40 - 1
	maxBox    = 256
	maxStep   = 8
	// unit is the size of the pieces that the hardware moves.
	unit = 16
)

// Options are package cuda's TensorMapOptions.
type Options struct {
	Box, Steps                           []int
	Swizzle, Interleave, L2Promotion     int
	FillNaN, TF32, FlushToZero, ReadOnly bool
}

// Describe puts an array at ptr in the hardware's terms, for a multiprocessor with so much shared memory.
func Describe(ptr driver.Ptr, t *dtype.Type, l strides.Layout, o Options, sharedBytes int) (*driver.TiledTensor, error) {
	rank := len(l.Shape)
	if o.Steps == nil {
		o.Steps = slices.Repeat([]int{1}, rank)
	}
	if err := o.checkModes(t, rank); err != nil {
		return nil, err
	}
	align := max(unit, o.Interleave)
	byteStrides, err := checkLayout(l, align)
	if err != nil {
		return nil, err
	}
	if int(ptr)&(align-1) != 0 {
		return nil, errclass.Invalid("the array starts at %#x, and must be aligned to %d bytes", ptr, align)
	}
	if err := o.checkBox(l); err != nil {
		return nil, err
	}
	bytes := int64(l.Elem)
	for axis, extent := range o.Box {
		bytes *= int64((extent + o.Steps[axis] - 1) / o.Steps[axis])
	}
	if bytes > int64(sharedBytes) {
		return nil, errclass.Invalid("Box %v has %d bytes, and a multiprocessor has %d of shared memory", o.Box, bytes, sharedBytes)
	}
	return &driver.TiledTensor{
		Ptr: ptr, Kind: t.C().Kind, Size: t.Size(),
		Shape: reversed(l.Shape), Strides: reversed(byteStrides), Box: reversed(o.Box), Steps: reversed(o.Steps),
		Interleave: o.Interleave, Swizzle: o.Swizzle, L2Promotion: o.L2Promotion,
		FillNaN: o.FillNaN, TF32: o.TF32, FlushToZero: o.FlushToZero,
	}, nil
}

func (o *Options) checkModes(t *dtype.Type, rank int) error {
	floating := slices.Contains([]ctype.Kind{ctype.Float, ctype.Half, ctype.BFloat16}, t.C().Kind)
	switch {
	case !slices.Contains([]int{1, 2, 4, 8}, t.Size()):
		return errclass.Invalid("an element must have 1, 2, 4 or 8 bytes, and %v has %d; View the array as a smaller type", t, t.Size())
	case rank < 1 || rank > maxRank:
		return errclass.Invalid("the array has %d axes, and must have 1 to %d", rank, maxRank)
	case !slices.Contains([]int{0, 32, 64, 128}, o.Swizzle):
		return errclass.Invalid("Swizzle is %d; want 0, 32, 64 or 128 bytes", o.Swizzle)
	case !slices.Contains([]int{0, 16, 32}, o.Interleave):
		return errclass.Invalid("Interleave is %d; want 0, 16 or 32 bytes", o.Interleave)
	case !slices.Contains([]int{0, 64, 128, 256}, o.L2Promotion):
		return errclass.Invalid("L2Promotion is %d; want 0, 64, 128 or 256 bytes", o.L2Promotion)
	case o.Interleave != 0 && rank < 3:
		return errclass.Invalid("Interleave needs at least 3 axes, and the array has %d", rank)
	case o.Interleave == 32 && o.Swizzle != 32:
		return errclass.Invalid("Interleave 32 needs Swizzle 32, not %d", o.Swizzle)
	case o.FillNaN && !floating:
		return errclass.Invalid("FillNaN needs floating-point elements, not %v", t)
	case (o.TF32 || o.FlushToZero) && t != dtype.Float32:
		return errclass.Invalid("TF32 and FlushToZero need float32 elements, not %v", t)
	}
	return nil
}

// checkLayout returns the strides, with a legal one for each axis of extent 1, where any would do.
func checkLayout(l strides.Layout, align int) ([]int, error) {
	last, result := len(l.Shape)-1, slices.Clone(l.Strides)
	for axis, extent := range slices.Backward(l.Shape) {
		switch stride := int64(l.Strides[axis]); {
		case extent < 1 || int64(extent) > maxExtent:
			return nil, errclass.Invalid("the array has shape %v, and each extent must be from 1 to 2^32", l.Shape)
		case axis == last && extent > 1 && l.Strides[axis] != l.Elem:
			return nil, errclass.Invalid("the last axis must be dense, and the strides are %v; copy the array first", l.Strides)
		case axis == last:
			result[axis] = l.Elem
		case extent == 1:
			result[axis] = max(align, (result[axis+1]*l.Shape[axis+1]+align-1)&^(align-1))
		case stride < 0 || stride > maxStride || stride%int64(align) != 0:
			return nil, errclass.Invalid("axis %d has a stride of %d bytes, which must be a multiple of %d from 0 up to 2^40; allocate wider rows and slice them",
				axis, stride, align)
		}
	}
	return result, nil
}

func (o *Options) checkBox(l strides.Layout) error {
	if len(o.Box) != len(l.Shape) || slices.Min(o.Box) < 1 || slices.Max(o.Box) > maxBox {
		return errclass.Invalid("Box is %v; want an extent from 1 to %d for each axis of shape %v", o.Box, maxBox, l.Shape)
	}
	if len(o.Steps) != len(l.Shape) || slices.Min(o.Steps) < 1 || slices.Max(o.Steps) > maxStep {
		return errclass.Invalid("Steps is %v; want nil, or a step from 1 to %d for each axis of shape %v", o.Steps, maxStep, l.Shape)
	}
	last := len(l.Shape) - 1
	switch row := o.Box[last] * l.Elem; {
	case row%unit != 0: // the driver wants this with Interleave too, though its header says otherwise
		return errclass.Invalid("a row of Box %v has %d bytes, and must have a multiple of %d", o.Box, row, unit)
	case o.Interleave != 0:
	case o.Steps[last] != 1:
		return errclass.Invalid("Steps is %v, and the hardware cannot step along the last axis", o.Steps)
	case o.Swizzle != 0 && row > o.Swizzle:
		return errclass.Invalid("a row of Box %v has %d bytes, more than the %d of Swizzle", o.Box, row, o.Swizzle)
	}
	return nil
}

func reversed(s []int) []int {
	s = slices.Clone(s)
	slices.Reverse(s)
	return s
}
