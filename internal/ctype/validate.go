package ctype

import (
	"errors"
	"fmt"
	"strconv"
)

// Limits on a Type, so that code which walks one needs none of its own.
const (
	MaxDepth = 64                           // levels of nesting
	MaxNodes = 1 << 16                      // types in the whole tree, each counted as often as it occurs
	MaxSize  = 1<<(strconv.IntSize*3/4) - 1 // bytes: 48 bits of address
	MaxRank  = 64                           // axes of a View
)

// MaxParamSize bounds the size of a kernel's parameter. CUDA allows a little less, for all of them together.
const MaxParamSize = 1 << 15

// PointerSize is the size of a device pointer, and of each extent and stride of a View.
const PointerSize = 8

// ViewSize returns the size of a View with rank axes.
func ViewSize(rank int) int { return PointerSize * (1 + 2*rank) }

// Validate checks that t is a finite tree within the limits, that each kind has the parts and a size that
// it should, and that elements and fields lie within what holds them.
func (t *Type) Validate() error {
	nodes := 0
	return t.validate(1, &nodes)
}

func (t *Type) validate(depth int, nodes *int) error {
	*nodes++
	switch {
	case t == nil:
		return errors.New("a type is missing")
	case depth > MaxDepth:
		return fmt.Errorf("a type is nested more than %d deep", MaxDepth)
	case *nodes > MaxNodes:
		return fmt.Errorf("a type has more than %d parts", MaxNodes)
	}
	if t.Elem != nil {
		if err := t.Elem.validate(depth+1, nodes); err != nil {
			return err
		}
	}
	for _, f := range t.Fields {
		if err := f.Type.validate(depth+1, nodes); err != nil {
			return err
		}
		if f.Offset < 0 || f.Offset > t.Size || f.Type.Size > t.Size-f.Offset || f.Type.Kind == Void {
			return fmt.Errorf("field %q does not fit in type %q", f.Name, t.Name)
		}
	}
	if !t.consistent() {
		return fmt.Errorf("type %q cannot be of kind %q with size %d, alignment %d and length %d", t.Name, t.Kind, t.Size, t.Align, t.Len)
	}
	return nil
}

func (t *Type) consistent() bool {
	hasElem := t.Kind == Pointer || t.Kind == Array || t.Kind == Vector || t.Kind == View
	if t.Size < 0 || t.Size > MaxSize || t.Len < 0 || t.Len > MaxSize || t.Align < 0 || t.Align > MaxSize || t.Align&(t.Align-1) != 0 ||
		hasElem != (t.Elem != nil) || len(t.Fields) > 0 && t.Kind != Struct && t.Kind != Union {
		return false
	}
	switch t.Kind {
	case Opaque, Struct, Union:
		return true
	case Void:
		return t.Size == 0
	case Bool:
		return t.Size == 1
	case Int, Uint, Integer:
		return t.Size == 1 || t.Size == 2 || t.Size == 4 || t.Size == 8
	case Float:
		return t.Size == 4 || t.Size == 8
	case Half, BFloat16:
		return t.Size == 2
	case Pointer:
		return t.Size == PointerSize
	case View:
		return t.Len <= MaxRank && t.Size == ViewSize(t.Len)
	case Vector:
		return t.Len > 0 && t.Elem.IsNumber() && t.Size == t.Len*t.Elem.Size
	case Array:
		if t.Elem.Size == 0 {
			return t.Size == 0 && t.Elem.Kind != Void
		}
		return t.Size%t.Elem.Size == 0 && t.Size/t.Elem.Size == t.Len
	}
	return false
}

// IsNumber reports whether t is a bool, an integer, an enum or a floating-point type.
func (t *Type) IsNumber() bool {
	switch t.Kind {
	case Bool, Int, Uint, Integer, Float, Half, BFloat16:
		return true
	}
	return false
}
