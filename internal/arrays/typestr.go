package arrays

import (
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/gocudacore/cuda/internal/arrays/dtype"
	"github.com/gocudacore/cuda/internal/arrays/strides"
	"github.com/gocudacore/cuda/internal/errclass"
	"github.com/gocudacore/cuda/internal/object/ctype"
)

var typestrs = map[string]*dtype.Type{
	"b1": dtype.Bool,
	"i1": dtype.Int8, "i2": dtype.Int16, "i4": dtype.Int32, "i8": dtype.Int64,
	"u1": dtype.Uint8, "u2": dtype.Uint16, "u4": dtype.Uint32, "u8": dtype.Uint64,
	"f2": dtype.Float16, "f4": dtype.Float32, "f8": dtype.Float64,
	"c8": dtype.Complex64, "c16": dtype.Complex128,
}

// These bound the size of a structured element and its fields at all depths, since each becomes a Go type,
// which is never freed.
const maxRecord, maxFields = 1 << 20, 1 << 12

// elementOf reads NumPy's description of an element. The type is nil for raw bytes.
func elementOf(typestr, descr any) (elem *dtype.Type, size int, err error) {
	if elem, size, err = parseTypestr(reflect.ValueOf(typestr)); err != nil {
		return nil, 0, badKey("typestr", err)
	}
	if elem != nil || descr == nil {
		return elem, size, nil
	}
	fields := 0
	record, err := recordOf(reflect.ValueOf(descr), 1, &fields)
	if err != nil {
		return nil, 0, badKey("descr", err)
	}
	if record.Size != size {
		return nil, 0, errclass.Invalid(`"descr" adds up to %d bytes, and "typestr" says %d`, record.Size, size)
	}
	if elem, shape := dtype.FromC(record); len(record.Fields) > 0 && len(shape) == 0 {
		return elem, size, nil
	}
	return nil, size, nil
}

func parseTypestr(v reflect.Value) (elem *dtype.Type, size int, err error) {
	if v.Kind() != reflect.String {
		return nil, 0, errclass.Invalid(`want a string such as "<f4", got %s`, typeName(v))
	}
	s := v.String()
	if len(s) < 3 || !strings.ContainsAny(s[:1], "<>|=") {
		return nil, 0, errclass.Invalid(`%.40q is not a byte order, a kind and a size, as "<f4" is`, s)
	}
	if elem = typestrs[s[1:]]; elem != nil {
		if s[0] == '>' && elem.Size() > 1 {
			return nil, 0, errclass.Unsupported("%q is big-endian, and the device is little-endian; swap the bytes first", s)
		}
		return elem, elem.Size(), nil
	}
	if size, err := strconv.Atoi(s[2:]); s[1] == 'V' && err == nil && size > 0 {
		if size > maxRecord {
			return nil, 0, errclass.Unsupported("%.40q takes more than %d bytes", s, maxRecord)
		}
		return nil, size, nil
	}
	return nil, 0, errclass.Unsupported("%.40q is none of the bool, integer, float, complex or structured types that a kernel can take", s)
}

// recordOf reads a list of fields, each a name, a type and perhaps a shape. An unnamed one is padding.
func recordOf(descr reflect.Value, depth int, fields *int) (*ctype.Type, error) {
	switch {
	case !isList(descr):
		return nil, errclass.Invalid("want a list of fields, got %s", typeName(descr))
	case depth > maxDepth:
		return nil, errclass.Invalid("the fields nest more than %d deep", maxDepth)
	case descr.Len() > maxFields-*fields:
		return nil, errclass.Unsupported("there are more than %d fields", maxFields)
	}
	*fields += descr.Len()
	record := &ctype.Type{Kind: ctype.Struct}
	for i := range descr.Len() {
		field := concrete(descr.Index(i))
		if !isList(field) || field.Len() < 2 || field.Len() > 3 || concrete(field.Index(0)).Kind() != reflect.String {
			return nil, errclass.Invalid("field %d is not a name, a type and perhaps a shape", i)
		}
		t, err := fieldType(field, depth, fields)
		if err != nil {
			return nil, err
		}
		if name := concrete(field.Index(0)).String(); name != "" {
			record.Fields = append(record.Fields, ctype.Field{Name: name, Offset: record.Size, Type: t})
		}
		if record.Size += t.Size; record.Size > maxRecord {
			return nil, errclass.Unsupported("the fields take more than %d bytes", maxRecord)
		}
	}
	return record, nil
}

func fieldType(field reflect.Value, depth int, fields *int) (t *ctype.Type, err error) {
	if spelled := concrete(field.Index(1)); isList(spelled) {
		if t, err = recordOf(spelled, depth+1, fields); err != nil {
			return nil, err
		}
	} else {
		elem, size, err := parseTypestr(spelled)
		if err != nil {
			return nil, err
		}
		if t = (&ctype.Type{Kind: ctype.Opaque, Size: size}); elem != nil {
			t = elem.C()
		}
	}
	if field.Len() == 2 {
		return t, nil
	}
	shape, err := integers(field.Index(2))
	if err != nil {
		return nil, err
	}
	if _, _, bytes, _, err := strides.Check(t.Size, shape, nil); err != nil || bytes > maxRecord {
		return nil, errclass.Invalid("a field cannot have the shape %v", shape)
	}
	for _, n := range slices.Backward(shape) {
		t = &ctype.Type{Kind: ctype.Array, Size: n * t.Size, Elem: t, Len: n}
	}
	return t, nil
}
