// Package pack checks Go values against the types of a kernel's parameters, and writes them as the device reads them.
package pack

import (
	"math"
	"reflect"
	"strings"
	"unsafe"

	"github.com/gocudacore/cuda/internal/arrays/dtype"
	"github.com/gocudacore/cuda/internal/errclass"
	"github.com/gocudacore/cuda/internal/object/ctype"
)

// Value writes v to dst as a parameter of type t, whose true size is len(dst).
// It allocates only to fail, or on first meeting a Go type, and v does not escape.
func Value(dst []byte, t *ctype.Type, v any) error {
	if t == nil {
		t = unknown
	}
	switch t.Kind {
	case ctype.Int, ctype.Uint, ctype.Integer, ctype.Float:
		switch x := v.(type) {
		case int:
			return putInt(dst, t, int64(x))
		case float64:
			return putFloat(dst, t, x)
		case float32:
			return putFloat(dst, t, float64(x))
		case int32:
			return putInt(dst, t, int64(x))
		case int64:
			return putInt(dst, t, x)
		case uint32:
			return putInteger(dst, t, uint64(x), false)
		case uint64:
			return putInteger(dst, t, x, false)
		case uint:
			return putInteger(dst, t, uint64(x), false)
		}
	}
	return reflected(dst, t, v)
}

var unknown = &ctype.Type{Kind: ctype.Opaque}

func reflected(dst []byte, t *ctype.Type, v any) error {
	goType := reflect.TypeOf(v)
	if goType == nil {
		if len(dst) != 8 || t.Kind != ctype.Pointer && t.Kind != ctype.Integer && t.Kind != ctype.Opaque {
			return errclass.Invalid("got nil; pass %s", wanted(t, len(dst)))
		}
		clear(dst)
		return nil
	}
	switch goType.Kind() {
	case reflect.Struct:
		if goType.Size() == 0 && len(dst) == 1 && len(t.Fields) == 0 && !isScalar(t) {
			dst[0] = 0 // C++ gives an empty struct one byte
			return nil
		}
	case reflect.Slice, reflect.Pointer, reflect.Map, reflect.String, reflect.Chan, reflect.Func, reflect.UnsafePointer:
		return errclass.Invalid("got %s, but the parameter is passed by value; pass %s", goType, wanted(t, len(dst)))
	}
	elem, err := dtype.Of(goType)
	if err != nil {
		return err
	}
	// An interface holds any pointer-free value by reference, in its second word.
	src := unsafe.Slice((*byte)((*[2]unsafe.Pointer)(unsafe.Pointer(&v))[1]), elem.Size())

	switch {
	case t.Kind == ctype.Opaque:
		if len(src) != len(dst) {
			return errclass.Invalid("only the parameter's size is known, %d bytes, and %s has %d; pass %s",
				len(dst), goType, len(src), wanted(t, len(dst)))
		}
	case isScalar(t):
		return putScalar(dst, t, elem, src)
	case t.Kind == ctype.View:
		return errclass.Invalid("got %s; pass an array of rank %d", goType, t.Len)
	default:
		c := compatibilityOf(t, elem)
		if c.byValue != nil {
			return c.byValue
		}
		if c.part != nil {
			return putComplex(dst, c.part, elem, src)
		}
		if len(src) != len(dst) {
			return errclass.Invalid("%s has %d bytes, and the parameter %d", goType, len(src), len(dst))
		}
	}
	copy(dst, src)
	return nil
}

// putScalar converts src, the bytes of a from, to the scalar type t.
func putScalar(dst []byte, t *ctype.Type, from *dtype.Type, src []byte) error {
	kind := from.C().Kind
	switch {
	case kind == t.Kind && len(src) == len(dst),
		kind == ctype.Bool && t.Kind == ctype.Integer && len(dst) == 1,
		kind == ctype.Pointer && isInteger(t.Kind) && len(dst) == 8:
		copy(dst, src)
		return nil
	case t.Kind == ctype.Pointer:
	case kind == ctype.Int:
		unused := 64 - 8*len(src)
		return putInt(dst, t, int64(load(src))<<unused>>unused)
	case kind == ctype.Uint:
		return putInteger(dst, t, load(src), false)
	case isFloat(kind):
		return putFloat(dst, t, loadFloat(kind, src))
	case from.IsComplex():
		re, im := loadFloat(ctype.Float, src[:len(src)/2]), loadFloat(ctype.Float, src[len(src)/2:])
		if im != 0 {
			return errclass.Invalid("%v is not a real number", complex(re, im))
		}
		return putFloat(dst, t, re)
	}
	return errclass.Invalid("got %s; pass %s", goName(from), wanted(t, len(dst)))
}

// putComplex converts a real or complex number to a pair of the type part.
func putComplex(dst []byte, part *ctype.Type, from *dtype.Type, src []byte) error {
	re, im := dst[:len(dst)/2], dst[len(dst)/2:]
	if !from.IsComplex() {
		clear(im)
		return putScalar(re, part, from, src)
	}
	if err := putFloat(re, part, loadFloat(ctype.Float, src[:len(src)/2])); err != nil {
		return err
	}
	return putFloat(im, part, loadFloat(ctype.Float, src[len(src)/2:]))
}

func loadFloat(kind ctype.Kind, src []byte) float64 {
	bits := load(src)
	switch {
	case kind == ctype.Half:
		return float64(dtype.HalfValue(uint16(bits)))
	case kind == ctype.BFloat16:
		return float64(dtype.BHalfValue(uint16(bits)))
	case len(src) == 4:
		return float64(math.Float32frombits(uint32(bits)))
	}
	return math.Float64frombits(bits)
}

// wanted says what Go value suits a parameter.
func wanted(t *ctype.Type, size int) string {
	switch {
	case t.Kind == ctype.Bool:
		return "a bool"
	case t.Kind == ctype.Pointer:
		return "a cuda.Ptr or nil"
	case isScalar(t):
		return "a number"
	case t.Kind == ctype.Vector || t.Kind == ctype.Array || t.Kind == ctype.Struct && len(t.Fields) > 0:
		return "a " + mirrorName(t)
	case t.Kind == ctype.Opaque && exactWidths[size] != "":
		return "whichever of " + exactWidths[size] + " the kernel declares"
	}
	return "a struct or array of the same size"
}

var exactWidths = map[int]string{
	1: "int8, uint8 and bool",
	2: "int16, uint16, cuda.Half and cuda.BHalf",
	4: "int32, uint32 and float32",
	8: "int64, uint64, float64 and an array",
}

// goName spells an element type as Go code would.
func goName(t *dtype.Type) string {
	if t.IsComposite() {
		return t.String()
	}
	return t.GoType().String()
}

func isInteger(k ctype.Kind) bool { return k == ctype.Int || k == ctype.Uint || k == ctype.Integer }
func isFloat(k ctype.Kind) bool   { return k == ctype.Float || k == ctype.Half || k == ctype.BFloat16 }

func isScalar(t *ctype.Type) bool { return t.IsNumber() || t.Kind == ctype.Pointer }

// namedComplex tells cuComplex and complex<T> from other pairs, for which a lone number has no plain meaning.
func namedComplex(t *ctype.Type) bool { return strings.Contains(strings.ToLower(t.Name), "complex") }
