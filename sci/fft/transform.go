package fft

import (
	"math"
	"slices"

	"github.com/gocudacore/cuda"
	"github.com/gocudacore/cuda/sci"
	"github.com/gocudacore/cuda/sci/array"
	"github.com/gocudacore/cuda/sci/internal/dense"
	"github.com/gocudacore/cuda/sci/internal/kernels"
	"github.com/gocudacore/cuda/sci/internal/operand"
)

const maxAxes = 3

// A transform is a request that has been checked against a type and shape.
type transform struct {
	kind Kind
	// order lists the batch's axes, and then those transformed, along which the signal has sizes.
	order, sizes []int
	// inShape is the input's after cutting and padding.
	inShape, outShape []int
	in, out           cuda.DType
	scale             float64
	overwrite         bool
}

// newTransform returns nil if the call has failed.
func newTransform(c *dense.Call, kind Kind, t cuda.DType, shape []int, opts *Options) *transform {
	if opts == nil {
		opts = &Options{}
	}
	f := &transform{kind: kind, inShape: slices.Clone(shape), overwrite: opts.Overwrite}
	f.chooseTypes(c, t)
	axes := chooseAxes(c, len(shape), opts)
	if !c.OK() {
		return nil
	}
	f.chooseSizes(c, axes, opts.Sizes)
	for axis := range shape {
		if !slices.Contains(axes, axis) {
			f.order = append(f.order, axis)
		}
	}
	// Axes in the order of memory need no copy. Only the one that is halved must come last.
	free := len(axes)
	if f.in != f.out {
		free--
	}
	sizes := slices.Clone(f.sizes)
	f.order = slices.Concat(f.order, slices.Sorted(slices.Values(axes[:free])), axes[free:])
	for i, axis := range f.order[len(shape)-len(axes):] {
		f.sizes[i] = sizes[slices.Index(axes, axis)]
	}
	if f.chooseScale(c, opts.Scaling); !c.OK() {
		return nil
	}
	return f
}

func (f *transform) chooseTypes(c *dense.Call, t cuda.DType) {
	precision := t
	if !dense.IsFloat(t) && !dense.IsHalf(t) {
		precision = cuda.Float64
	}
	f.in, f.out = dense.ComplexOf(precision), dense.ComplexOf(precision)
	switch {
	case f.kind < Forward || f.kind > RealInverse:
		c.Failf(cuda.ErrInvalid, "the Kind is %d, and must be Forward, Inverse, RealForward or RealInverse", f.kind)
	case kernels.CType(t) == "":
		c.Failf(sci.ErrType, "the elements are %v, and must be numbers", t)
	case f.kind == RealForward && dense.IsComplex(t):
		c.Failf(sci.ErrType, "the elements are %v, and must be real; use FFT", t)
	case f.kind == RealForward:
		f.in = dense.RealOf(precision)
	case f.kind == RealInverse:
		f.out = dense.RealOf(precision)
	}
}

func chooseAxes(c *dense.Call, rank int, opts *Options) []int {
	axes := opts.Axes
	if len(axes) == 0 {
		for axis := -max(1, len(opts.Sizes)); axis < 0; axis++ {
			axes = append(axes, axis)
		}
	}
	if len(axes) > maxAxes {
		c.Failf(cuda.ErrNotSupported, "%d axes were asked for, and one call transforms at most %d; transform the rest in another", len(axes), maxAxes)
	}
	if len(opts.Sizes) > 0 && len(opts.Sizes) != len(axes) {
		c.Failf(sci.ErrShape, "there are %d Sizes for %d Axes; give one for each, or none", len(opts.Sizes), len(axes))
	}
	return distinctAxes(c, rank, axes)
}

func distinctAxes(c *dense.Call, rank int, given []int) (axes []int) {
	for _, axis := range given {
		axis, err := operand.Axis(axis, rank)
		if c.Check(err); slices.Contains(axes, axis) {
			c.Failf(sci.ErrShape, "the axes %v name axis %d twice", given, axis)
		}
		axes = append(axes, axis)
	}
	return axes
}

func (f *transform) chooseSizes(c *dense.Call, axes, sizes []int) {
	halved := axes[len(axes)-1]
	for i, axis := range axes {
		n := f.inShape[axis]
		switch {
		case len(sizes) > 0:
			if n = sizes[i]; n < 1 {
				c.Failf(sci.ErrShape, "the Sizes are %v, and each must be at least 1", sizes)
			}
		case f.kind == RealInverse && axis == halved && n == 1:
			c.Failf(sci.ErrShape, "one frequency along axis %d would make a signal of length 0; give Sizes", axis)
		case f.kind == RealInverse && axis == halved:
			n = max(0, 2*(n-1))
		}
		f.sizes, f.inShape[axis] = append(f.sizes, n), n
	}
	f.outShape = slices.Clone(f.inShape)
	switch n := f.inShape[halved]; {
	case n == 0:
	case f.kind == RealForward:
		f.outShape[halved] = n/2 + 1
	case f.kind == RealInverse:
		f.inShape[halved] = n/2 + 1
	}
}

func (f *transform) inverse() bool { return f.kind == Inverse || f.kind == RealInverse }

func (f *transform) chooseScale(c *dense.Call, scaling Scaling) {
	points := 1.0
	for _, n := range f.sizes {
		points *= float64(n)
	}
	switch f.scale = 1; {
	case scaling < ScaleInverse || scaling > ScaleNone:
		c.Failf(cuda.ErrInvalid, "the Scaling is %d, and must be ScaleInverse, ScaleBoth, ScaleForward or ScaleNone", scaling)
	case scaling == ScaleBoth:
		f.scale = 1 / math.Sqrt(points)
	case scaling == ScaleInverse && f.inverse(), scaling == ScaleForward && !f.inverse():
		f.scale = 1 / points
	}
}

// permuted puts a value for each axis in the transform's order.
func (f *transform) permuted(values []int) []int {
	result := make([]int, len(f.order))
	for i, axis := range f.order {
		result[i] = values[axis]
	}
	return result
}

// run transforms a. work is the caller's work area, or nil.
func (f *transform) run(c *dense.Call, dst, a, work *cuda.Buffer) *cuda.Buffer {
	if !c.OK() {
		return nil
	}
	if f.kind == RealInverse && dst != nil {
		f.checkOddLength(c, c.Input("dst", dst))
	}
	if dst = c.Output(dst, f.out, f.outShape); f.in == f.out {
		c.Check(operand.DisjointOrSame(dst, a))
	} else {
		c.Check(operand.Disjoint(dst, a))
	}
	if work != nil {
		c.Target("work", work, dst, a)
	}
	if !c.OK() || dst.Len() == 0 {
		return dst
	}
	in, final := f.prepareInput(c, c.Get(a.Transpose(f.order...))), c.Get(dst.Transpose(f.order...))
	out := f.execute(c, final, in, work)
	switch {
	case c.OK() && f.scale != 1:
		c.Get(array.Multiply(c.Stream, final, out, f.scale))
	case out != final:
		c.Copy(final, out)
	}
	return dst
}

// checkOddLength explains a dst for the odd signal that has as many frequencies as the even one that was assumed.
func (f *transform) checkOddLength(c *dense.Call, dst *cuda.Buffer) {
	rank := len(f.order)
	halved := f.order[rank-1]
	if n := f.outShape[halved]; n%2 == 0 && dense.Extent(dst, rank-halved) == n+1 {
		c.Failf(sci.ErrShape, "dst has shape %v, but the result has %v; for the odd length %d, give Options.Sizes", dst.Shape(), f.outShape, n+1)
	}
}

// execute transforms in, without scaling, and returns the result: in out if cuFFT can write there.
func (f *transform) execute(c *dense.Call, out, in, work *cuda.Buffer) *cuda.Buffer {
	switch {
	case f.usable(out):
	case slices.Equal(f.order, []int{0, 1}) && len(f.sizes) == 2 && f.kind != RealInverse && c.T(out).Contiguous():
		// Rows, and then columns. It is the fastest way, as the second pass writes each column in one piece.
		columns := Forward
		if f.inverse() {
			columns = Inverse
		}
		rows := newTransform(c, f.kind, f.in, in.Shape(), &Options{Scaling: ScaleNone}).run(c, c.Scratch(f.out, out.Shape()...), in, work)
		return newTransform(c, columns, f.out, out.Shape(), &Options{Axes: []int{0}, Scaling: ScaleNone}).run(c, out, rows, work)
	default:
		out = c.Scratch(f.out, out.Shape()...)
	}
	if c.OnCPU() {
		f.onHost(c, out, in)
	} else if c.OK() {
		f.onGPU(c, out, in, work)
	}
	return out
}

// prepareInput returns a, whose axes are in order, in a form that cuFFT can take, and may destroy if it must.
func (f *transform) prepareInput(c *dense.Call, a *cuda.Buffer) *cuda.Buffer {
	shape := f.permuted(f.inShape)
	a = corner(c, a, shape)
	whole := slices.Equal(a.Shape(), shape)
	direct := whole && a.DType() == f.in && f.usable(a) && (f.kind != RealInverse || f.overwrite && a.Contiguous())
	if !direct {
		staged := c.Scratch(f.in, shape...)
		if !whole {
			c.Clear(staged)
		}
		if part := corner(c, staged, a.Shape()); a.DType() == f.in {
			c.Copy(part, a)
		} else if c.OK() {
			c.Get(array.Cast(c.Stream, part, a, f.in))
		}
		a = staged
	}
	if f.kind == RealInverse {
		f.makeHermitian(c, a)
	}
	return a
}

// corner returns the view of b that is no larger than shape.
func corner(c *dense.Call, b *cuda.Buffer, shape []int) *cuda.Buffer {
	for axis, n := range b.Shape() {
		if c.OK() && n > shape[axis] {
			b = c.Range(b, axis, 0, shape[axis])
		}
	}
	return b
}
