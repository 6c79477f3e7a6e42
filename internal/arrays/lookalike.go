package arrays

import (
	"math"
	"reflect"

	"github.com/gocudacore/cuda/internal/arrays/dtype"
	"github.com/gocudacore/cuda/internal/arrays/strides"
	"github.com/gocudacore/cuda/internal/errclass"
)

// lookAlikeReader reads any type that tells its address, and perhaps its size in bytes. Len is never asked,
// because some libraries count bytes with it and others elements.
func lookAlikeReader(t reflect.Type) reader {
	address := firstGetter(isUnsigned,
		getterOf(t.MethodByName("DevicePtr")), getterOf(t.MethodByName("Ptr")), getterOf(t.MethodByName("Uintptr")))
	if !address.exists() {
		return nil
	}
	size := firstGetter(isInteger, getterOf(t.MethodByName("MemSize")), getterOf(t.MethodByName("Bytes")))
	return func(v reflect.Value, _ int) (Array, error) {
		if !size.exists() {
			return Array{Address: uintptr(address.call(v).Uint()), Layout: strides.Layout{Elem: 1}}, nil
		}
		bytes, err := integer(size.call(v))
		if err != nil || bytes < 0 {
			return Array{}, errclass.Invalid("the %s reports a size of %v bytes", t, size.call(v))
		}
		layout := strides.Layout{Shape: []int{bytes}, Strides: []int{1}, Elem: 1}
		if bytes == 0 { // some producers panic when asked for the address of nothing
			return deviceArray(nil, layout, 0)
		}
		return deviceArray(nil, layout, uintptr(address.call(v).Uint()))
	}
}

func deviceArray(elem *dtype.Type, layout strides.Layout, address uintptr) (Array, error) {
	if lo, hi := layout.Extent(); lo < hi {
		if address == 0 {
			return Array{}, errclass.Invalid("the array has the shape %v but a null address; has it been freed?", layout.Shape)
		}
		if address <= uintptr(-lo) || address > math.MaxUint-uintptr(hi) {
			return Array{}, errclass.Invalid("an array at %#x with the shape %v and strides %v runs off the end of memory",
				address, layout.Shape, layout.Strides)
		}
	}
	return Array{Type: elem, Layout: layout, Address: address, Sized: true}, nil
}
