package strides

import (
	"slices"

	"github.com/gocudacore/cuda/internal/errclass"
)

// Slice takes every step-th index from lo up to hi along an axis, backwards from hi-1 if step is negative. A negative
// axis counts from the last. It sets out, whose slices are kept in storage if that has room, and returns out's offset.
func (l *Layout) Slice(out *Layout, storage []int, axis, lo, hi, step int) (offset int, err error) {
	if uint(axis) >= uint(len(l.Shape)) {
		if axis, err = l.axis(axis); err != nil {
			return 0, err
		}
	}
	if lo < 0 || lo > hi || hi > l.Shape[axis] {
		return 0, errclass.Invalid("the range [%d:%d] does not lie within axis %d of the shape %v", lo, hi, axis, l.Shape)
	}
	if step == 0 {
		return 0, errclass.Invalid("a slice's step cannot be 0")
	}
	out.carve(storage, l.Elem, l.Shape)
	copy(out.Strides, l.Strides)
	if out.Shape[axis] = hi - lo; hi > lo && step != 1 {
		out.Shape[axis] = 1 + abs((hi-lo-1)/step)
	}
	if slices.Contains(out.Shape, 0) {
		return 0, nil
	}
	if out.Shape[axis] > 1 {
		out.Strides[axis] *= step
	}
	if step < 0 {
		lo = hi - 1
	}
	return lo * l.Strides[axis], nil
}

// Reshape gives the same elements, in row-major order, another shape, in which one extent may be -1.
// It fails where strides cannot express that.
func (l Layout) Reshape(shape []int) (Layout, error) {
	out, err := l.resolve(shape)
	if err != nil || l.Contiguous() {
		return out, err
	}
	// Each coalesced axis is one regular run, which must split into whole new axes.
	runs := l.Coalesce()
	next, left, stride := len(runs.Shape), 1, l.Elem
	for i := len(out.Shape) - 1; i >= 0; i-- {
		n := out.Shape[i]
		if left == 1 && n > 1 {
			next--
			left, stride = runs.Shape[next], runs.Strides[next]
		}
		if left%n != 0 {
			return Layout{}, errclass.Invalid("a view of shape %v and strides %v cannot take the shape %v in place; copy it first",
				l.Shape, l.Strides, out.Shape)
		}
		out.Strides[i] = stride
		if left /= n; left > 1 {
			stride *= n
		}
	}
	return out, nil
}

// Transpose permutes the axes. Given none, it reverses them.
func (l Layout) Transpose(axes []int) (Layout, error) {
	out := l.Clone()
	if len(axes) == 0 {
		slices.Reverse(out.Shape)
		slices.Reverse(out.Strides)
		return out, nil
	}
	seen := 0
	for i, axis := range axes {
		axis, err := l.axis(axis)
		if err != nil {
			return Layout{}, err
		}
		if len(axes) != len(l.Shape) || seen&(1<<axis) != 0 {
			return Layout{}, errclass.Invalid("the axes %v must name each axis of the shape %v once", slices.Clone(axes), l.Shape)
		}
		seen |= 1 << axis
		out.Shape[i], out.Strides[i] = l.Shape[axis], l.Strides[axis]
	}
	return out, nil
}

// View reads the same bytes as elements of another size, by rescaling the last axis.
// A single element with no axis gains one.
func (l Layout) View(elem int) (Layout, error) {
	if elem == l.Elem {
		return l, nil
	}
	if len(l.Shape) == 0 {
		l = Layout{Shape: []int{1}, Strides: []int{l.Elem}, Elem: l.Elem}
	}
	last := len(l.Shape) - 1
	if l.Shape[last] > 1 && l.Strides[last] != l.Elem && l.Len() > 0 {
		return Layout{}, errclass.Invalid("the element size can change only where the last axis is contiguous, and its stride is %d bytes; copy the view first",
			l.Strides[last])
	}
	bytes := l.Shape[last] * l.Elem
	if elem <= 0 || bytes%elem != 0 {
		return Layout{}, errclass.Invalid("the last axis holds %d bytes, which is no whole number of %d-byte elements", bytes, elem)
	}
	out := l.Clone()
	out.Elem, out.Shape[last], out.Strides[last] = elem, bytes/elem, elem
	return out, nil
}

// Split turns each element into a new last axis of smaller ones, whose size must divide it.
func (l Layout) Split(elem int) (Layout, error) {
	if elem <= 0 || l.Elem%elem != 0 {
		return Layout{}, errclass.Invalid("an element of %d bytes does not split into ones of %d", l.Elem, elem)
	}
	return New(elem, append(slices.Clip(l.Shape), l.Elem/elem), append(slices.Clip(l.Strides), elem))
}

// Broadcast repeats l to fill shape, by NumPy's rules.
func (l Layout) Broadcast(shape []int) (Layout, error) {
	if _, err := countOf(l.Elem, shape); err != nil {
		return Layout{}, err
	}
	var out Layout
	out.carve(nil, l.Elem, shape)
	for i, n := range l.Shape {
		j := i + len(shape) - len(l.Shape)
		if j < 0 || n != 1 && n != shape[j] {
			return Layout{}, errclass.Invalid("the shape %v does not broadcast to %v", l.Shape, out.Shape)
		}
		if n == shape[j] {
			out.Strides[j] = l.Strides[i]
		}
	}
	return out, nil
}

// Coalesce lists the same elements in the same order with the fewest axes: none for one element, one for none.
func (l Layout) Coalesce() Layout {
	if l.Len() == 0 {
		return Layout{Shape: []int{0}, Strides: []int{l.Elem}, Elem: l.Elem}
	}
	out, rank := l.Clone(), 0
	for i, n := range l.Shape {
		if n == 1 {
			continue
		}
		if rank > 0 && out.Strides[rank-1] == n*l.Strides[i] {
			rank--
			n *= out.Shape[rank]
		}
		out.Shape[rank], out.Strides[rank] = n, l.Strides[i]
		rank++
	}
	out.Shape, out.Strides = out.Shape[:rank:rank], out.Strides[:rank:rank]
	return out
}

// resolve returns the row-major layout of shape, with its -1 worked out from l's length.
func (l Layout) resolve(asked []int) (Layout, error) {
	shape := slices.Clone(asked)
	free := slices.Index(shape, -1)
	if free >= 0 {
		if shape[free] = 1; slices.Contains(shape, -1) {
			return Layout{}, errclass.Invalid("only one extent of the shape %v may be -1", slices.Clone(asked))
		}
	}
	count, err := countOf(l.Elem, shape)
	if err != nil {
		return Layout{}, err
	}
	if free >= 0 {
		if count == 0 {
			return Layout{}, errclass.Invalid("the -1 in the shape %v could be any extent; spell it out", slices.Clone(asked))
		}
		shape[free] = l.Len() / count
		count *= shape[free]
	}
	if count != l.Len() {
		return Layout{}, errclass.Invalid("the %d elements of the shape %v do not fill the shape %v", l.Len(), l.Shape, slices.Clone(asked))
	}
	return RowMajor(l.Elem, shape)
}

func (l Layout) axis(axis int) (int, error) {
	rank := len(l.Shape)
	if axis < -rank || axis >= rank {
		return 0, errclass.Invalid("the shape %v has no axis %d", l.Shape, axis)
	}
	return (axis + rank) % rank, nil
}

// Clone returns l with slices of its own.
func (l Layout) Clone() (out Layout) {
	out.carve(nil, l.Elem, l.Shape)
	copy(out.Strides, l.Strides)
	return out
}
