package arrays

import (
	"reflect"
	"slices"
	"unsafe"

	"github.com/gocudacore/cuda/internal/arrays/dtype"
	"github.com/gocudacore/cuda/internal/arrays/strides"
	"github.com/gocudacore/cuda/internal/driver"
	"github.com/gocudacore/cuda/internal/errclass"
)

// sliceReader reads slices, nested or not, and pointers to Go arrays.
func sliceReader(t reflect.Type) reader {
	list := t
	if t.Kind() == reflect.Pointer && t.Elem().Kind() == reflect.Array {
		list = t.Elem()
	} else if !isSlice(t) {
		return nil
	}
	rank, inner := 1, list.Elem()
	for ; isSlice(inner); inner = inner.Elem() {
		if rank++; rank > driver.MaxRank {
			return refusal(errclass.Invalid("%s nests more than %d slices", t, driver.MaxRank))
		}
	}
	elem, err := dtype.Of(inner)
	if err != nil {
		return refusal(errclass.Invalid("got %s: %w", t, err))
	}
	return func(v reflect.Value, _ int) (Array, error) {
		if v.Kind() == reflect.Pointer {
			v = v.Elem().Slice(0, v.Elem().Len())
		}
		if rank > 1 {
			return readNested(v, elem, rank)
		}
		layout, err := strides.RowMajor(elem.Size(), []int{v.Len()})
		return hostArray(elem, &Host{first: v.UnsafePointer(), layout: layout}), err
	}
}

func readNested(v reflect.Value, elem *dtype.Type, rank int) (Array, error) {
	shape := make([]int, rank)
	row := v
	for axis := range shape {
		if shape[axis] = row.Len(); shape[axis] == 0 || axis == rank-1 {
			break
		}
		row = row.Index(0)
	}
	layout, err := strides.RowMajor(elem.Size(), shape)
	if err != nil {
		return Array{}, err
	}
	if tooManyRows(shape) {
		return Array{}, errclass.Invalid("nested slices of the shape %v have more than %d rows; use one flat slice, and give Upload the shape", shape, maxRows)
	}
	host := &Host{layout: layout, rowBytes: shape[rank-1] * elem.Size()}
	if err := host.collectRows(v, make([]int, 0, rank)); err != nil {
		return Array{}, err
	}
	if layout.Len() == 0 {
		return hostArray(elem, &Host{layout: layout}), nil
	}
	host.first = host.rows[0]
	// Rows cut evenly from one slice are an ordinary strided array. Only the first row's capacity can show that
	// they are one allocation, and not neighbours by chance.
	pitch, last := host.rowBytes, len(host.rows)-1
	if last > 0 {
		pitch = int(uintptr(host.rows[1]) - uintptr(host.first))
	}
	for i, p := range host.rows {
		if offset := int(uintptr(p) - uintptr(host.first)); offset != i*pitch || offset < 0 || offset+host.rowBytes > row.Cap()*elem.Size() {
			return hostArray(elem, host), nil
		}
	}
	steps := slices.Clone(layout.Strides)
	for axis := range rank - 1 {
		steps[axis] = steps[axis] / host.rowBytes * pitch
	}
	layout.Strides = steps
	return hostArray(elem, &Host{first: host.first, layout: layout}), nil
}

// maxRows bounds the innermost slices of nested ones, which take little memory where they repeat each other.
const maxRows = 1 << 28

func tooManyRows(shape []int) bool {
	rows := 1
	for _, n := range shape[:len(shape)-1] {
		if n > maxRows/rows {
			return true
		}
		rows *= max(n, 1)
	}
	return false
}

// collectRows gathers the innermost slices of v, which lies at the given index.
func (h *Host) collectRows(v reflect.Value, index []int) error {
	shape := h.layout.Shape
	if want := shape[len(index)]; v.Len() != want {
		return errclass.Invalid("the nested slices are ragged: the one at %v has length %d, and the first has %d", slices.Clone(index), v.Len(), want)
	}
	if len(index) == len(shape)-1 {
		h.rows = append(h.rows, v.UnsafePointer())
		return nil
	}
	for i := range v.Len() {
		if err := h.collectRows(v.Index(i), append(index, i)); err != nil {
			return err
		}
	}
	return nil
}

// A storage is a flat slice in which a library keeps an array.
type storage struct {
	elem  *dtype.Type
	start unsafe.Pointer
	bytes int
	owner reflect.Value
}

func storageOf(owner, slice reflect.Value) (storage, error) {
	if slice = concrete(slice); slice.Kind() != reflect.Slice {
		return storage{}, errclass.Invalid("the %s holds %s, not a slice", owner.Type(), typeName(slice))
	}
	elem, err := dtype.Of(slice.Type().Elem())
	if err != nil {
		return storage{}, errclass.Invalid("the elements of the %s: %w", owner.Type(), err)
	}
	return storage{elem: elem, start: slice.UnsafePointer(), bytes: slice.Len() * elem.Size(), owner: owner}, nil
}

// array views the storage from its lowest address, having checked that the view stays inside it.
// Steps count units of the given number of bytes; nil is row-major.
func (s storage) array(shape, steps []int, unit int) (Array, error) {
	layout, err := scaledLayout(s.elem, shape, steps, unit)
	if err != nil {
		return Array{}, err
	}
	lo, hi := layout.Extent()
	if hi-lo > s.bytes {
		return Array{}, errclass.Invalid("the %s has the shape %v and byte strides %v, which need %d bytes, but it holds %d",
			s.owner.Type(), layout.Shape, layout.Strides, hi-lo, s.bytes)
	}
	return hostArray(s.elem, &Host{first: unsafe.Add(s.start, -lo), layout: layout, owner: s.owner}), nil
}

// flatArray views a slice of owner's. Steps count elements; nil is row-major.
func flatArray(owner, slice reflect.Value, shape, steps []int) (Array, error) {
	s, err := storageOf(owner, slice)
	if err != nil {
		return Array{}, err
	}
	return s.array(shape, steps, s.elem.Size())
}

func scaledLayout(elem *dtype.Type, shape, steps []int, unit int) (strides.Layout, error) {
	steps = slices.Clone(steps)
	for i, step := range steps {
		if steps[i] *= unit; steps[i]/unit != step {
			return strides.Layout{}, errclass.Invalid("a stride of %d elements has more bytes than an int can count", step)
		}
	}
	return strides.New(elem.Size(), shape, steps)
}

func hostArray(elem *dtype.Type, h *Host) Array {
	return Array{Type: elem, Layout: h.layout, Address: h.First(), Sized: true, Host: h}
}

// relaid gives a host array that has no separate rows another layout, from offset bytes on.
func (a Array) relaid(layout strides.Layout, offset int) Array {
	out := hostArray(a.Type, &Host{first: unsafe.Add(a.Host.first, offset), layout: layout, owner: a.Host.owner})
	out.ReadOnly = a.ReadOnly
	return out
}

func readOnly(a Array, err error) (Array, error) {
	a.ReadOnly = err == nil
	return a, err
}
