package arrays

import (
	"fmt"
	"reflect"
	"slices"

	"github.com/gocudacore/cuda/internal/arrays/dtype"
	"github.com/gocudacore/cuda/internal/errclass"
)

type gorgoniaTensor interface {
	Strides() []int
	Data() any
	IsNativelyAccessible() bool
	Uintptr() uintptr
}

// gorgoniaReader reads gorgonia.org/tensor's tensors, which may be on the host or the device.
func gorgoniaReader(t reflect.Type) reader {
	shapeOf, typeOf := getterOf(t.MethodByName("Shape")), getterOf(t.MethodByName("Dtype"))
	if !t.Implements(reflect.TypeFor[gorgoniaTensor]()) || !shapeOf.returns(isInts) || !typeOf.exists() ||
		!hasField(typeOf.result, "Type", func(t reflect.Type) bool { return t == reflect.TypeFor[reflect.Type]() }) {
		return nil
	}
	if t.Implements(reflect.TypeFor[interface{ NonZeroes() int }]()) {
		return refusal(errclass.Unsupported("%s is sparse; pass its Dense()", t))
	}
	return func(v reflect.Value, _ int) (Array, error) {
		tensor := v.Interface().(gorgoniaTensor)
		goType, _ := typeOf.call(v).FieldByName("Type").Interface().(reflect.Type)
		elem, err := dtype.Of(goType)
		if err != nil {
			return Array{}, fmt.Errorf("the elements of the %s: %w", t, err)
		}
		shape, err := integers(shapeOf.call(v))
		if err != nil {
			return Array{}, err
		}
		// A row or column vector may have a single stride, and a single element none.
		steps := tensor.Strides()
		if len(steps) == 1 {
			steps = slices.Repeat(steps, len(shape))
		}
		if len(steps) == 0 {
			steps = nil
		}
		if slices.Contains(shape, 0) { // Data and Uintptr would panic, and IsMasked say yes
			return storage{elem: elem, owner: v}.array(shape, nil, 1)
		}
		if m, ok := tensor.(interface{ IsMasked() bool }); ok && m.IsMasked() {
			return Array{}, errclass.Unsupported("the %s has a mask; fill the masked elements and remove it", t)
		}
		if !tensor.IsNativelyAccessible() {
			layout, err := scaledLayout(elem, shape, steps, elem.Size())
			if err != nil {
				return Array{}, err
			}
			return deviceArray(elem, layout, tensor.Uintptr())
		}
		// Data gives a scalar tensor's value and not its memory.
		data := reflect.ValueOf(tensor.Data())
		if fields := reflect.Indirect(v); data.Kind() != reflect.Slice && hasField(fields.Type(), "Raw", isSlice) {
			data = fields.FieldByName("Raw")
		}
		s, err := storageOf(v, data)
		if err != nil {
			return Array{}, err
		}
		s.elem = elem
		return s.array(shape, steps, elem.Size())
	}
}

// gomlxReader reads GoMLX's tensors. It asks for mutable data, which makes a tensor forget the copies that it has
// on devices, as a kernel may be about to outdate them.
func gomlxReader(t reflect.Type) reader {
	shapeOf := getterOf(t.MethodByName("Shape"))
	access, ok := t.MethodByName("MutableFlatData")
	if !ok || access.Type.NumIn() != 2 || access.Type.In(1) != reflect.TypeFor[func(any)]() ||
		!shapeOf.exists() || !hasField(shapeOf.result, "Dimensions", isInts) {
		return nil
	}
	return func(v reflect.Value, _ int) (Array, error) {
		var flat any
		for _, result := range access.Func.Call([]reflect.Value{v, reflect.ValueOf(func(data any) { flat = data })}) {
			if err, ok := result.Interface().(error); ok {
				return Array{}, errclass.Invalid("the %s has no data: %w", t, err)
			}
		}
		return rowMajorArray(v, reflect.ValueOf(flat), shapeOf.call(v).FieldByName("Dimensions"))
	}
}

// onnxReader reads onnxruntime_go's tensors.
func onnxReader(t reflect.Type) reader {
	data, shape := getterOf(t.MethodByName("GetData")), getterOf(t.MethodByName("GetShape"))
	if !data.returns(isSlice) || !shape.returns(isInts) {
		return nil
	}
	return func(v reflect.Value, _ int) (Array, error) { return rowMajorArray(v, data.call(v), shape.call(v)) }
}

func rowMajorArray(owner, slice, extents reflect.Value) (Array, error) {
	shape, err := integers(extents)
	if err != nil {
		return Array{}, err
	}
	return flatArray(owner, slice, shape, nil)
}
