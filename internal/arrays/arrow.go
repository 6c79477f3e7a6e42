package arrays

import (
	"reflect"
	"slices"

	"github.com/gocudacore/cuda/internal/arrays/strides"
	"github.com/gocudacore/cuda/internal/errclass"
)

type arrowArray interface {
	Len() int
	NullN() int
}

type arrowTensor interface {
	Shape() []int64
	Strides() []int64
	IsRowMajor() bool
}

type arrowList interface {
	arrowArray
	ValueOffsets(i int) (start, end int64)
}

// arrowReader reads Arrow's numeric arrays, its lists of one length, and its tensors. All are immutable.
func arrowReader(t reflect.Type) reader {
	values := firstGetter(isSlice, getterOf(t.MethodByName("Values")),
		getterOf(t.MethodByName("Float32Values")), getterOf(t.MethodByName("Float64Values")),
		getterOf(t.MethodByName("Int8Values")), getterOf(t.MethodByName("Uint8Values")),
		getterOf(t.MethodByName("Int16Values")), getterOf(t.MethodByName("Uint16Values")),
		getterOf(t.MethodByName("Int32Values")), getterOf(t.MethodByName("Uint32Values")),
		getterOf(t.MethodByName("Int64Values")), getterOf(t.MethodByName("Uint64Values")))
	if values.exists() && t.Implements(reflect.TypeFor[arrowTensor]()) {
		return func(v reflect.Value, _ int) (Array, error) { return readOnly(readArrowTensor(v, values.call(v))) }
	}
	if !t.Implements(reflect.TypeFor[arrowArray]()) {
		return nil
	}
	items := getterOf(t.MethodByName("ListValues"))
	isList := items.exists() && t.Implements(reflect.TypeFor[arrowList]())
	if !values.exists() && !isList {
		return refusal(errclass.Unsupported("%s does not keep its values as plain numbers; pass a numeric array, or a list of them", t))
	}
	return func(v reflect.Value, depth int) (Array, error) {
		array := v.Interface().(arrowArray)
		if n := array.NullN(); n > 0 {
			return Array{}, errclass.Invalid("%d of the %d values of the %s are null, which a kernel cannot see; fill or drop them", n, array.Len(), t)
		}
		if isList {
			return readArrowList(array.(arrowList), items.call(v), depth)
		}
		return readOnly(flatArray(v, values.call(v), []int{array.Len()}, nil))
	}
}

func readArrowTensor(v, values reflect.Value) (Array, error) {
	s, err := storageOf(v, values)
	if err != nil {
		return Array{}, err
	}
	tensor := v.Interface().(arrowTensor)
	var shape, steps []int
	for _, n := range tensor.Shape() {
		shape = append(shape, int(n))
	}
	for _, step := range tensor.Strides() {
		steps = append(steps, int(step))
	}
	return s.array(shape, steps, 1)
}

// readArrowList makes a row of each list.
func readArrowList(list arrowList, items reflect.Value, depth int) (Array, error) {
	a, err := recognise(items, depth+1)
	if err != nil {
		return Array{}, err
	}
	if a.Host == nil || a.Host.rows != nil || len(a.Layout.Shape) == 0 {
		return Array{}, errclass.Unsupported("the items of the %T are not an Arrow array", list)
	}
	var first, width int
	for i := range list.Len() {
		start, end := list.ValueOffsets(i)
		if i == 0 {
			first, width = int(start), int(end-start)
		}
		if int(start) != first+i*width || int(end-start) != width {
			return Array{}, errclass.Invalid("the lists of the %T are ragged or out of order: list %d has %d items, and the first has %d",
				list, i, end-start, width)
		}
	}
	var layout strides.Layout
	offset, err := a.Layout.Slice(&layout, nil, 0, first, first+list.Len()*width, 1)
	if err != nil {
		return Array{}, err
	}
	if layout, err = layout.Reshape(slices.Concat([]int{list.Len(), width}, layout.Shape[1:])); err != nil {
		return Array{}, err
	}
	return a.relaid(layout, offset), nil
}
