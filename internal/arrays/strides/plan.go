package strides

import (
	"slices"

	"github.com/gocudacore/cuda/internal/driver"
)

// A Plan walks two arrays together: for each index of Shape, Dst and Src are the strides that find the pair.
// It has no axes for a single element, and the one extent 0 for none.
type Plan struct{ Shape, Dst, Src []int }

// PlanCopy pairs the elements of two layouts in row-major order, with the fewest axes.
// It fails if their lengths differ, or no one shape can walk both.
func PlanCopy(dst, src Layout) (p Plan, ok bool) {
	if dst.Len() != src.Len() {
		return Plan{}, false
	}
	d, s := dst.Coalesce(), src.Coalesce()
	if slices.Equal(d.Shape, s.Shape) {
		return Plan{Shape: d.Shape, Dst: d.Strides, Src: s.Strides}, true
	}
	// From the innermost axis out, split the longer of the two runs at the length of the shorter.
	for i, j := len(d.Shape)-1, len(s.Shape)-1; i >= 0; {
		n := min(d.Shape[i], s.Shape[j])
		if d.Shape[i]%n != 0 || s.Shape[j]%n != 0 || len(p.Shape) == driver.MaxRank {
			return Plan{}, false
		}
		p.Shape, p.Dst, p.Src = append(p.Shape, n), append(p.Dst, d.Strides[i]), append(p.Src, s.Strides[j])
		i, j = d.consume(i, n), s.consume(j, n)
	}
	slices.Reverse(p.Shape)
	slices.Reverse(p.Dst)
	slices.Reverse(p.Src)
	return p, true
}

// consume takes the inner factor n out of an axis of a private layout, and returns the axis to go on with.
func (l Layout) consume(axis, n int) int {
	l.Shape[axis] /= n
	l.Strides[axis] *= n
	if l.Shape[axis] == 1 {
		return axis - 1
	}
	return axis
}
