package arrays

import (
	"reflect"
	"runtime"
	"slices"
	"unsafe"

	"github.com/gocudacore/cuda/internal/arrays/strides"
)

// A Host gives access to the elements of an array in the host's memory, and keeps its owner reachable.
type Host struct {
	first  unsafe.Pointer
	layout strides.Layout
	// rows holds the separate rows of nested slices. Then layout is row-major, and says nothing of addresses.
	rows     []unsafe.Pointer
	rowBytes int
	owner    reflect.Value
}

// First is the address of the first element.
func (h *Host) First() uintptr { return uintptr(h.first) }

// Bytes returns the array's own memory, if that is contiguous and row-major.
func (h *Host) Bytes() ([]byte, bool) {
	if h.rows != nil || !h.layout.Contiguous() {
		return nil, false
	}
	return h.extent(), true
}

// Gather copies the elements to dst in row-major order. It must have room for them all.
func (h *Host) Gather(dst []byte) { h.transfer(dst[:h.size()], true) }

// Scatter copies the elements from src in row-major order. It must hold them all.
func (h *Host) Scatter(src []byte) { h.transfer(src[:h.size()], false) }

// SelfOverlaps reports whether two elements share memory, so that the array is no place to write results.
func (h *Host) SelfOverlaps() bool {
	if h.rows == nil {
		return h.layout.SelfOverlaps()
	}
	rows := h.sortedRows()
	for i := 1; i < len(rows); i++ {
		if rows[i]-rows[i-1] < uintptr(h.rowBytes) {
			return true
		}
	}
	return false
}

// Overlaps reports whether two arrays share a byte.
func (h *Host) Overlaps(other *Host) bool {
	if h.rows == nil && other.rows == nil {
		return strides.Overlap(h.First(), h.layout, other.First(), other.layout)
	}
	if h.rows == nil {
		h, other = other, h
	}
	if other.rows == nil {
		return slices.ContainsFunc(h.rows, func(row unsafe.Pointer) bool {
			return strides.Overlap(uintptr(row), strides.Layout{Elem: h.rowBytes}, other.First(), other.layout)
		})
	}
	for a, b := h.sortedRows(), other.sortedRows(); len(a) > 0 && len(b) > 0; {
		switch {
		case a[0]+uintptr(h.rowBytes) <= b[0]:
			a = a[1:]
		case b[0]+uintptr(other.rowBytes) <= a[0]:
			b = b[1:]
		default:
			return true
		}
	}
	return false
}

func (h *Host) sortedRows() []uintptr {
	rows := make([]uintptr, len(h.rows))
	for i, row := range h.rows {
		rows[i] = uintptr(row)
	}
	slices.Sort(rows)
	return rows
}

func (h *Host) size() int { return h.layout.Len() * h.layout.Elem }

// extent is the memory from the lowest element to the highest, gaps included.
func (h *Host) extent() []byte {
	lo, hi := h.layout.Extent()
	return bytesAt(h.first, lo, hi-lo)
}

// gapless reports whether the elements fill their extent, in whatever order.
func (h *Host) gapless() bool {
	lo, hi := h.layout.Extent()
	return h.rows == nil && hi-lo == h.size() && !h.layout.SelfOverlaps()
}

func (h *Host) transfer(flat []byte, gather bool) {
	defer runtime.KeepAlive(h)
	if len(flat) == 0 {
		return
	}
	if h.rows == nil {
		dense := strides.Layout{Shape: []int{h.layout.Len()}, Strides: []int{h.layout.Elem}, Elem: h.layout.Elem}
		if gather {
			copyElements(unsafe.Pointer(&flat[0]), dense, h.first, h.layout)
		} else {
			copyElements(h.first, h.layout, unsafe.Pointer(&flat[0]), dense)
		}
		return
	}
	for i, p := range h.rows {
		if row := bytesAt(p, 0, h.rowBytes); gather {
			copy(flat[i*h.rowBytes:], row)
		} else {
			copy(row, flat[i*h.rowBytes:])
		}
	}
}

// copyElements needs layouts of one shape, or one that is contiguous, so that a copy between them can always be planned.
func copyElements(dst unsafe.Pointer, dstLayout strides.Layout, src unsafe.Pointer, srcLayout strides.Layout) {
	p, _ := strides.PlanCopy(dstLayout, srcLayout)
	run := dstLayout.Elem
	if last := len(p.Shape) - 1; last >= 0 && p.Dst[last] == run && p.Src[last] == run {
		run, p.Shape = run*p.Shape[last], p.Shape[:last]
	}
	copyRuns(dst, src, p, 0, run)
}

func copyRuns(dst, src unsafe.Pointer, p strides.Plan, axis, run int) {
	if axis == len(p.Shape) {
		copy(bytesAt(dst, 0, run), bytesAt(src, 0, run))
		return
	}
	n, dstStep, srcStep := p.Shape[axis], p.Dst[axis], p.Src[axis]
	switch innermost := axis == len(p.Shape)-1; {
	case innermost && run == 4:
		copyEach[[4]byte](dst, src, n, dstStep, srcStep)
	case innermost && run == 8:
		copyEach[[8]byte](dst, src, n, dstStep, srcStep)
	default:
		for i := range n {
			copyRuns(unsafe.Add(dst, i*dstStep), unsafe.Add(src, i*srcStep), p, axis+1, run)
		}
	}
}

func copyEach[T any](dst, src unsafe.Pointer, n, dstStep, srcStep int) {
	for i := range n {
		*(*T)(unsafe.Add(dst, i*dstStep)) = *(*T)(unsafe.Add(src, i*srcStep))
	}
}

func bytesAt(p unsafe.Pointer, offset, n int) []byte {
	return unsafe.Slice((*byte)(unsafe.Add(p, offset)), n)
}
