package cuda

import (
	"slices"

	"github.com/gocudacore/cuda/internal/arrays/strides"
	"github.com/gocudacore/cuda/internal/driver"
)

// View returns the same bytes as another type. If the sizes differ the last axis, which must be dense, is rescaled.
func (b *Buffer) View(t DType) (*Buffer, error) {
	return b.view("View", t, func(l strides.Layout) (strides.Layout, int, error) {
		if err := t.check(); err != nil {
			return l, 0, err
		}
		l, err := l.View(t.Size())
		return l, 0, err
	})
}

// Slice returns the view from lo up to hi along the first axis.
func (b *Buffer) Slice(lo, hi int) (*Buffer, error) {
	return b.view("Slice", b.DType(), func(l strides.Layout) (strides.Layout, int, error) { return l.Slice(0, lo, hi, 1) })
}

// SliceAxis returns the view of every step-th index from lo up to hi along an axis. A negative step walks the
// same range backwards, from hi-1, and a negative axis counts from the last.
func (b *Buffer) SliceAxis(axis, lo, hi, step int) (*Buffer, error) {
	return b.view("SliceAxis", b.DType(), func(l strides.Layout) (strides.Layout, int, error) { return l.Slice(axis, lo, hi, step) })
}

// Reshape returns a view with the same elements in row-major order. One extent may be -1, for whatever is left.
// It never copies, so it refuses a shape that the strides cannot express.
func (b *Buffer) Reshape(shape ...int) (*Buffer, error) {
	return b.view("Reshape", b.DType(), func(l strides.Layout) (strides.Layout, int, error) {
		l, err := l.Reshape(slices.Clone(shape))
		return l, 0, err
	})
}

// Transpose returns a view whose axis i is b's axes[i]. With no axes it reverses them.
func (b *Buffer) Transpose(axes ...int) (*Buffer, error) {
	return b.view("Transpose", b.DType(), func(l strides.Layout) (strides.Layout, int, error) {
		l, err := l.Transpose(axes)
		return l, 0, err
	})
}

// Broadcast returns a view that repeats b's elements to fill shape, by NumPy's rules. It is for reading.
func (b *Buffer) Broadcast(shape ...int) (*Buffer, error) {
	return b.view("Broadcast", b.DType(), func(l strides.Layout) (strides.Layout, int, error) {
		l, err := l.Broadcast(slices.Clone(shape))
		return l, 0, err
	})
}

// Overlaps reports whether b and other share any bytes. Interleaved views, such as two columns, do not.
func (b *Buffer) Overlaps(other *Buffer) bool {
	return b.Len() > 0 && other.Len() > 0 && strides.Overlap(uintptr(b.ptr), b.layout, uintptr(other.ptr), other.layout)
}

func (b *Buffer) view(name string, t DType, change func(strides.Layout) (strides.Layout, int, error)) (*Buffer, error) {
	if err := b.check(); err != nil {
		return nil, failed(name, err)
	}
	layout, offset, err := change(b.layout)
	if err != nil {
		return nil, failed(name, err)
	}
	return b.at(offset, t, layout), nil
}

func (b *Buffer) at(offset int, t DType, layout strides.Layout) *Buffer {
	v := &Buffer{life: b.life, memory: b.memory, root: b.root}
	v.place(b.ptr+driver.Ptr(offset), t, layout)
	return v
}
