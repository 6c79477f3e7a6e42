package arrays

import (
	"encoding/json"
	"fmt"
	"math"
	"reflect"
	"strconv"

	"github.com/gocudacore/cuda/internal/arrays/strides"
	"github.com/gocudacore/cuda/internal/driver"
	"github.com/gocudacore/cuda/internal/errclass"
)

// interfaceReader reads the CUDA Array Interface, written as a Go map or decoded from JSON.
func interfaceReader(t reflect.Type) reader {
	plain := reflect.TypeFor[map[string]any]()
	if t.Kind() != reflect.Map || !t.ConvertibleTo(plain) {
		return nil
	}
	return func(v reflect.Value, _ int) (Array, error) {
		a, err := readInterface(v.Convert(plain).Interface().(map[string]any))
		if err != nil {
			return Array{}, fmt.Errorf("as a CUDA Array Interface, %w", err)
		}
		return a, nil
	}
}

func readInterface(m map[string]any) (Array, error) {
	for _, key := range [...]string{"shape", "typestr", "data", "version"} {
		if m[key] == nil {
			return Array{}, errclass.Invalid("the map lacks %q; it needs shape, typestr, data and version", key)
		}
	}
	version, err := integer(reflect.ValueOf(m["version"]))
	if err != nil {
		return Array{}, badKey("version", err)
	}
	if version != 2 && version != 3 {
		return Array{}, errclass.Unsupported("the map is of version %d, and only 2 and 3 are known", version)
	}
	if m["mask"] != nil {
		return Array{}, errclass.Unsupported("the map has a mask; fill the masked elements and leave it out")
	}
	elem, size, err := elementOf(m["typestr"], m["descr"])
	if err != nil {
		return Array{}, err
	}
	layout, err := layoutOf(m, size)
	if err == nil && elem == nil {
		layout, err = layout.Split(1)
	}
	if err != nil {
		return Array{}, err
	}
	address, readOnly, err := dataOf(reflect.ValueOf(m["data"]))
	if err != nil {
		return Array{}, badKey("data", err)
	}
	a, err := deviceArray(elem, layout, address)
	if err != nil {
		return Array{}, err
	}
	a.ReadOnly = readOnly
	if m["stream"] != nil {
		if a.Stream, err = handle(reflect.ValueOf(m["stream"])); err != nil {
			return Array{}, badKey("stream", err)
		}
		if a.Stream == 0 {
			return Array{}, errclass.Invalid(`"stream" cannot be 0; give 1 for the default stream, or leave it out for no ordering`)
		}
	}
	return a, nil
}

func layoutOf(m map[string]any, elem int) (strides.Layout, error) {
	shape, err := integers(reflect.ValueOf(m["shape"]))
	if err != nil {
		return strides.Layout{}, badKey("shape", err)
	}
	var steps []int
	if v := reflect.ValueOf(m["strides"]); v.IsValid() && (v.Kind() != reflect.Slice || !v.IsNil()) {
		if steps, err = integers(v); err != nil {
			return strides.Layout{}, badKey("strides", err)
		}
	}
	return strides.New(elem, shape, steps)
}

func dataOf(v reflect.Value) (address uintptr, readOnly bool, err error) {
	if !isList(v) || v.Len() != 2 || concrete(v.Index(1)).Kind() != reflect.Bool {
		return 0, false, errclass.Invalid("want an address and a read-only flag, as in []any{ptr, false}")
	}
	address, err = handle(v.Index(0))
	return address, concrete(v.Index(1)).Bool(), err
}

func handle(v reflect.Value) (uintptr, error) {
	if v = concrete(v); v.CanUint() {
		return uintptr(v.Uint()), nil
	}
	n, err := integer(v)
	if err == nil && n < 0 {
		err = errclass.Invalid("%d is negative", n)
	}
	return uintptr(n), err
}

func integers(v reflect.Value) ([]int, error) {
	if v = concrete(v); !isList(v) {
		return nil, errclass.Invalid("want a list of integers, got %s", typeName(v))
	}
	if v.Len() > driver.MaxRank {
		return nil, errclass.Invalid("got %d axes, and the limit is %d", v.Len(), driver.MaxRank)
	}
	list := make([]int, v.Len())
	for i := range list {
		var err error
		if list[i], err = integer(v.Index(i)); err != nil {
			return nil, err
		}
	}
	return list, nil
}

func integer(v reflect.Value) (int, error) {
	switch v = concrete(v); {
	case v.CanInt():
		return int(v.Int()), nil
	case v.CanUint():
		if v.Uint() > math.MaxInt {
			return 0, errclass.Invalid("%d is too large", v.Uint())
		}
		return int(v.Uint()), nil
	case v.Kind() == reflect.Float64:
		x := v.Float()
		if x != math.Trunc(x) {
			return 0, errclass.Invalid("%v is not a whole number", x)
		}
		if math.Abs(x) >= 1<<53 {
			return 0, errclass.Invalid("%v is too large for a float64 to hold exactly; decode JSON with UseNumber", x)
		}
		return int(x), nil
	case v.IsValid() && v.Type() == reflect.TypeFor[json.Number]():
		n, err := strconv.Atoi(v.String())
		if err != nil {
			return 0, errclass.Invalid("%.40q is not an integer of 64 bits", v.String())
		}
		return n, nil
	}
	return 0, errclass.Invalid("want an integer, got %s", typeName(v))
}

func concrete(v reflect.Value) reflect.Value {
	if v.Kind() == reflect.Interface {
		return v.Elem()
	}
	return v
}

func isList(v reflect.Value) bool { return v.Kind() == reflect.Slice || v.Kind() == reflect.Array }

func typeName(v reflect.Value) string {
	if !v.IsValid() {
		return "nil"
	}
	return v.Type().String()
}

func badKey(key string, err error) error { return fmt.Errorf("%q: %w", key, err) }
