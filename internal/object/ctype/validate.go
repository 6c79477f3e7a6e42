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
	_, err := new(Checker).Check(t)
	return err
}

// A Checker validates types that share their parts, and visits each struct only once. Its zero value is ready.
type Checker struct{ structs map[*Type]extent }

type extent struct{ depth, nodes int }

// Check is Validate, and also counts the types in t as MaxNodes does.
func (c *Checker) Check(t *Type) (nodes int, err error) {
	e, err := c.measure(t, 1)
	return e.nodes, err
}

func (c *Checker) measure(t *Type, level int) (extent, error) {
	e, known := c.structs[t]
	if !known {
		e = extent{depth: 1, nodes: 1}
	}
	switch {
	case t == nil:
		return e, errors.New("a type is missing")
	case level-1+e.depth > MaxDepth:
		return e, fmt.Errorf("a type is nested more than %d deep", MaxDepth)
	case known:
		return e, nil
	}
	add := func(part *Type) error {
		inner, err := c.measure(part, level+1)
		if e = (extent{max(e.depth, 1+inner.depth), e.nodes + inner.nodes}); err == nil && e.nodes > MaxNodes {
			return fmt.Errorf("a type has more than %d parts", MaxNodes)
		}
		return err
	}
	if t.Elem != nil {
		if err := add(t.Elem); err != nil {
			return e, err
		}
	}
	for _, f := range t.Fields {
		if err := add(f.Type); err != nil {
			return e, err
		}
		if f.Offset < 0 || f.Offset > t.Size || f.Type.Size > t.Size-f.Offset || f.Type.Kind == Void {
			return e, fmt.Errorf("field %q does not fit in type %q", f.Name, t.Name)
		}
	}
	if !t.consistent() {
		return e, fmt.Errorf("type %q cannot be of kind %q with size %d, alignment %d and length %d", t.Name, t.Kind, t.Size, t.Align, t.Len)
	}
	if len(t.Fields) > 0 {
		if c.structs == nil {
			c.structs = make(map[*Type]extent)
		}
		c.structs[t] = e
	}
	return e, nil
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
