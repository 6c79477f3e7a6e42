// Package strides does the arithmetic of shaped, strided arrays.
package strides

import (
	"math"
	"math/bits"
	"slices"

	"github.com/gocudacore/cuda/internal/driver"
	"github.com/gocudacore/cuda/internal/errclass"
)

// A Layout places the elements of an array relative to its first. Strides and Elem count bytes.
// Layouts share their slices, so one is never changed once made.
type Layout struct {
	Shape, Strides []int
	Elem           int
}

// RowMajor returns the dense layout of shape.
func RowMajor(elem int, shape []int) (l Layout, err error) {
	_, err = l.SetRowMajor(nil, elem, shape)
	return l, err
}

// SetRowMajor makes l RowMajor, kept in storage if that has room for twice as many ints as shape, and returns its Len.
func (l *Layout) SetRowMajor(storage []int, elem int, shape []int) (count int, err error) {
	if count, err = countOf(elem, shape); err != nil {
		return 0, err
	}
	l.carve(storage, elem, shape)
	for i := len(shape) - 1; i >= 0; i-- {
		l.Strides[i] = elem
		elem *= max(shape[i], 1)
	}
	return count, nil
}

// New checks and copies a layout. Nil strides mean row-major.
func New(elem int, shape, strides []int) (Layout, error) {
	if strides == nil {
		return RowMajor(elem, shape)
	}
	if _, _, _, _, err := Check(elem, shape, strides); err != nil {
		return Layout{}, err
	}
	var l Layout
	l.carve(nil, elem, shape)
	copy(l.Strides, strides)
	return l, nil
}

// Check validates a layout without allocating, and returns its Len, Extent and Contiguous. Nil strides mean row-major.
func Check(elem int, shape, strides []int) (count, lo, hi int, contiguous bool, err error) {
	if count, err = countOf(elem, shape); err != nil {
		return 0, 0, 0, false, err
	}
	if strides != nil && len(strides) != len(shape) {
		return 0, 0, 0, false, errclass.Invalid("%d strides do not fit the shape %v; give one an axis", len(strides), slices.Clone(shape))
	}
	if strides == nil || count == 0 {
		return count, 0, count * elem, true, nil
	}
	hi, contiguous = elem, true
	dense := elem
	for i := len(shape) - 1; i >= 0; i-- {
		if shape[i] == 1 {
			continue
		}
		reach, ok := multiply(abs(strides[i]), shape[i]-1)
		if !ok || reach > math.MaxInt-(hi-lo) {
			return 0, 0, 0, false, errclass.Invalid("the shape %v with strides %v spans more bytes than an int can count",
				slices.Clone(shape), slices.Clone(strides))
		}
		if strides[i] < 0 {
			lo -= reach
		} else {
			hi += reach
		}
		contiguous = contiguous && strides[i] == dense
		dense *= shape[i]
	}
	return count, lo, hi, contiguous, nil
}

// Measure returns Len and Contiguous together.
func (l *Layout) Measure() (count int, contiguous bool) {
	count, contiguous = 1, true
	for i := len(l.Shape) - 1; i >= 0; i-- {
		n := l.Shape[i]
		contiguous = contiguous && (n == 1 || l.Strides[i] == count*l.Elem)
		count *= n
	}
	return count, contiguous || count == 0
}

// Len is the number of elements.
func (l Layout) Len() int {
	count := 1
	for _, n := range l.Shape {
		count *= n
	}
	return count
}

// Contiguous reports whether the elements lie densely, in row-major order.
func (l Layout) Contiguous() bool {
	_, contiguous := l.Measure()
	return contiguous
}

// Extent is the range of bytes that holds all elements, relative to the first. It is 0, 0 for an empty array.
func (l Layout) Extent() (lo, hi int) {
	hi = l.Elem
	for i, n := range l.Shape {
		if n == 0 {
			return 0, 0
		}
		reach := (n - 1) * l.Strides[i]
		lo, hi = lo+min(reach, 0), hi+max(reach, 0)
	}
	return lo, hi
}

// countOf also makes sure that row-major strides, which treat an extent of 0 as 1, fit an int.
// Its errors copy shape so that the caller's does not escape.
func countOf(elem int, shape []int) (int, error) {
	if elem <= 0 {
		return 0, errclass.Invalid("an element cannot have %d bytes", elem)
	}
	if len(shape) > driver.MaxRank {
		return 0, errclass.Invalid("the shape has %d axes, and the most is %d", len(shape), driver.MaxRank)
	}
	count, bytes := 1, elem
	for _, n := range shape {
		if n < 0 {
			return 0, errclass.Invalid("the shape %v has a negative extent", slices.Clone(shape))
		}
		var ok bool
		if bytes, ok = multiply(bytes, max(n, 1)); !ok {
			return 0, errclass.Invalid("the shape %v of %d-byte elements has more bytes than an int can count", slices.Clone(shape), elem)
		}
		count *= n
	}
	return count, nil
}

// carve gives l a copy of shape, and strides that are yet to be set.
func (l *Layout) carve(storage []int, elem int, shape []int) {
	rank := len(shape)
	if cap(storage) < 2*rank {
		storage = make([]int, 2*rank)
	}
	l.Shape, l.Strides, l.Elem = storage[:rank:rank], storage[rank:2*rank:2*rank], elem
	copy(l.Shape, shape)
}

// multiply reports whether the product fits an int. It takes a negative factor for a huge one.
func multiply(a, b int) (int, bool) {
	high, low := bits.Mul(uint(a), uint(b))
	return int(low), high == 0 && low <= math.MaxInt
}

func abs(n int) int { return max(n, -n) }
