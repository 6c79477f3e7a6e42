package dtype

import (
	"fmt"
	"reflect"
	"strconv"
	"strings"
	"unicode"

	"github.com/gocudacore/cuda/internal/object/ctype"
)

// FromC describes a device variable as an array. C arrays and the lanes of vectors become axes, a struct becomes
// a Go struct with the device's padding, and what Go cannot mirror becomes a last axis of bytes.
func FromC(t *ctype.Type) (elem *Type, shape []int) {
	if t == nil {
		return Uint8, []int{0}
	}
	switch t.Kind {
	case ctype.Array, ctype.Vector:
		if t.Elem != nil && t.Len*t.Elem.Size == t.Size {
			elem, shape = FromC(t.Elem)
			return elem, append([]int{t.Len}, shape...)
		}
	case ctype.Struct:
		if elem = mirrorStruct(t); elem != nil {
			return elem, nil
		}
	default:
		if elem = Scalar(t.Kind, t.Size); elem != nil {
			return elem, nil
		}
	}
	return Uint8, []int{t.Size}
}

// Scalar returns the type of the given kind and size, or nil. An integer of either sign counts as unsigned.
func Scalar(kind ctype.Kind, size int) *Type {
	if kind == ctype.Integer {
		kind = ctype.Uint
	}
	for _, t := range [...]*Type{
		Bool, Int8, Int16, Int32, Int64, Uint8, Uint16, Uint32, Uint64, Float16, BFloat16, Float32, Float64, Pointer,
	} {
		if t.c.Kind == kind && t.c.Size == size {
			return t
		}
	}
	return nil
}

// mirrorStruct returns nil if no Go struct has t's layout.
func mirrorStruct(t *ctype.Type) *Type {
	var fields []reflect.StructField
	end, taken := 0, map[string]bool{}
	padTo := func(offset int) {
		if offset > end {
			fields = append(fields, reflect.StructField{
				Name: "_", PkgPath: reflect.TypeFor[Type]().PkgPath(), Type: reflect.ArrayOf(offset-end, Uint8.goType),
			})
		}
	}
	for _, f := range t.Fields {
		if f.Type == nil || f.Type.Size <= 0 {
			continue
		}
		if f.Offset < end || f.Offset+f.Type.Size > t.Size {
			return nil
		}
		goType := goTypeOf(f.Type)
		if f.Offset%goType.Align() != 0 || t.Size%goType.Align() != 0 { // packed
			goType = reflect.ArrayOf(f.Type.Size, Uint8.goType)
		}
		name := exported(f.Name)
		for taken[name] {
			name += "_" + strconv.Itoa(len(fields))
		}
		taken[name] = true
		padTo(f.Offset)
		fields = append(fields, reflect.StructField{Name: name, Type: goType})
		end = f.Offset + f.Type.Size
	}
	if len(fields) == 0 {
		return nil
	}
	padTo(t.Size)
	mirror, err := Of(reflect.StructOf(fields))
	if err != nil || mirror.Size() != t.Size {
		return nil
	}
	return mirror
}

func goTypeOf(t *ctype.Type) reflect.Type {
	elem, shape := FromC(t)
	goType := elem.goType
	for i := len(shape) - 1; i >= 0; i-- {
		goType = reflect.ArrayOf(shape[i], goType)
	}
	return goType
}

// exported turns a C++ member's name into an exported Go identifier. It is short, as a Go type's name holds all those within it.
func exported(name string) string {
	letters := []rune(strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) {
			return r
		}
		return '_'
	}, fmt.Sprintf("%.100s", name)))
	if len(letters) == 0 || !unicode.IsUpper(unicode.ToUpper(letters[0])) {
		return "X" + string(letters)
	}
	letters[0] = unicode.ToUpper(letters[0])
	return string(letters)
}
