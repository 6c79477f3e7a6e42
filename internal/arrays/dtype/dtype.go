// Package dtype describes the elements of arrays, and relates them to Go's types and the device's.
package dtype

import (
	"path"
	"reflect"
	"strings"
	"sync"

	"github.com/gocudacore/cuda/internal/errclass"
	"github.com/gocudacore/cuda/internal/object/ctype"
)

// A Type is an element type. Types are interned, so they compare by pointer.
type Type struct {
	name   string
	goType reflect.Type
	c      *ctype.Type
	runs   func() []Run
}

// The scalar types.
var (
	Bool       = scalar[bool]("bool", ctype.Bool)
	Int8       = scalar[int8]("int8", ctype.Int)
	Int16      = scalar[int16]("int16", ctype.Int)
	Int32      = scalar[int32]("int32", ctype.Int)
	Int64      = scalar[int64]("int64", ctype.Int)
	Uint8      = scalar[uint8]("uint8", ctype.Uint)
	Uint16     = scalar[uint16]("uint16", ctype.Uint)
	Uint32     = scalar[uint32]("uint32", ctype.Uint)
	Uint64     = scalar[uint64]("uint64", ctype.Uint)
	Float16    = scalar[half]("float16", ctype.Half)
	BFloat16   = scalar[bhalf]("bfloat16", ctype.BFloat16)
	Float32    = scalar[float32]("float32", ctype.Float)
	Float64    = scalar[float64]("float64", ctype.Float)
	Complex64  = complexOf[complex64](Float32)
	Complex128 = complexOf[complex128](Float64)
	// Pointer is a device address.
	Pointer = scalar[address]("pointer", ctype.Pointer)
)

// These stand in until Register names the public types.
type (
	half    uint16
	bhalf   uint16
	address uint64
)

var (
	byKind = map[reflect.Kind]*Type{
		reflect.Bool: Bool, reflect.Int: Int64, reflect.Uint: Uint64, reflect.Uintptr: Uint64,
		reflect.Int8: Int8, reflect.Int16: Int16, reflect.Int32: Int32, reflect.Int64: Int64,
		reflect.Uint8: Uint8, reflect.Uint16: Uint16, reflect.Uint32: Uint32, reflect.Uint64: Uint64,
		reflect.Float32: Float32, reflect.Float64: Float64,
		reflect.Complex64: Complex64, reflect.Complex128: Complex128,
	}
	// byName holds other libraries' 16-bit floats: Arrow's, x448/float16 and GoMLX's.
	byName = map[string]*Type{"float16.Num": Float16, "float16.Float16": Float16, "bfloat16.BFloat16": BFloat16}

	interned sync.Map // reflect.Type to *Type
)

// Register makes goType the Go form of t, a scalar type that Go lacks. Call it only during initialisation.
func Register(goType reflect.Type, t *Type) {
	t.goType = goType
	interned.Store(goType, t)
}

// RegisterPointer makes goType the Go form of Pointer.
func RegisterPointer(goType reflect.Type) { Register(goType, Pointer) }

// Of returns the element type that has goType's layout.
func Of(goType reflect.Type) (*Type, error) {
	if goType == nil {
		return nil, errclass.Invalid("nil has no element type")
	}
	if t, ok := interned.Load(goType); ok {
		return t.(*Type), nil
	}
	t, err := describe(goType)
	if err != nil {
		return nil, err
	}
	first, _ := interned.LoadOrStore(goType, t)
	return first.(*Type), nil
}

// Size is an element's size in bytes.
func (t *Type) Size() int { return t.c.Size }

// Align is the alignment that the device needs of a scalar, and Go's alignment of a struct or array.
func (t *Type) Align() int { return t.c.Align }

// GoType is the Go type of an element.
func (t *Type) GoType() reflect.Type { return t.goType }

// C describes t as a kernel's parameter. The result is shared and must not be changed.
func (t *Type) C() *ctype.Type { return t.c }

// Runs lists the scalars in t. The result is shared and must not be changed.
func (t *Type) Runs() []Run { return t.runs() }

// IsComplex reports whether t is Complex64 or Complex128.
func (t *Type) IsComplex() bool { return t == Complex64 || t == Complex128 }

// IsComposite reports whether t is a Go struct or array.
func (t *Type) IsComposite() bool { return t.c.Kind == ctype.Struct || t.c.Kind == ctype.Array }

func (t *Type) String() string {
	if t == nil {
		return "untyped"
	}
	return t.name
}

func describe(goType reflect.Type) (*Type, error) {
	if t := byName[path.Base(goType.PkgPath())+"."+goType.Name()]; t != nil && goType.Size() == 2 {
		return t, nil
	}
	if t := byKind[goType.Kind()]; t != nil {
		if t.Size() != int(goType.Size()) {
			return nil, errclass.Unsupported("%s is not 64 bits wide here; use a type with a size", goType)
		}
		return t, nil
	}
	if goType.Size() == 0 {
		return nil, errclass.Invalid("%s takes no bytes, so it cannot be an element", goType)
	}
	c := &ctype.Type{Name: unmangle(goType.String()), Size: int(goType.Size()), Align: goType.Align()}
	switch goType.Kind() {
	case reflect.Array:
		elem, err := Of(goType.Elem())
		if err != nil {
			return nil, err
		}
		c.Kind, c.Elem, c.Len = ctype.Array, elem.c, goType.Len()
	case reflect.Struct:
		c.Kind = ctype.Struct
		for i := range goType.NumField() {
			f := goType.Field(i)
			if f.Type.Size() == 0 {
				continue
			}
			name := unmangle(f.Name)
			field, err := Of(f.Type)
			if err != nil {
				return nil, errclass.Invalid("field %s of %s: %w", name, c.Name, err)
			}
			if name != "_" {
				c.Fields = append(c.Fields, ctype.Field{Name: name, Offset: int(f.Offset), Type: field.c})
			}
		}
	default:
		return nil, errclass.Invalid("%s refers to Go memory, which the device cannot follow; use numbers, and cuda.Ptr for a device address", goType)
	}
	if c.Members() > ctype.MaxMembers {
		return nil, errclass.Invalid("%.200s has more than %d fields, counting each element of an array of structs; use a slice of those structs",
			c.Name, ctype.MaxMembers)
	}
	return newType(goType, c), nil
}

// unmangle drops the mark with which gophernotes exports a cell's lower-case field names.
func unmangle(name string) string { return strings.ReplaceAll(name, "\U00012038", "") }

func newType(goType reflect.Type, c *ctype.Type) *Type {
	return &Type{name: c.Name, goType: goType, c: c, runs: sync.OnceValue(func() []Run { return RunsOf(c) })}
}

func scalar[T any](name string, kind ctype.Kind) *Type {
	goType := reflect.TypeFor[T]()
	c := &ctype.Type{Kind: kind, Name: name, Size: int(goType.Size()), Align: int(goType.Size())}
	if kind == ctype.Pointer {
		c.Elem = &ctype.Type{Kind: ctype.Void, Name: "void"}
	}
	t := newType(goType, c)
	interned.Store(goType, t)
	return t
}

func complexOf[T any](part *Type) *Type {
	goType, size := reflect.TypeFor[T](), 2*part.Size()
	return newType(goType, &ctype.Type{Kind: ctype.Vector, Name: goType.Name(), Size: size, Align: size, Elem: part.c, Len: 2})
}
