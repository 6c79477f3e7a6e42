package pack

import (
	"sync"
	"sync/atomic"

	"github.com/gocudacore/cuda/internal/arrays/dtype"
	"github.com/gocudacore/cuda/internal/errclass"
	"github.com/gocudacore/cuda/internal/object/ctype"
)

// Elements checks that an array of elem may go to a pointer to pointee, or a view of it, and returns the alignment
// that its address needs. A nil elem is unknown, and accepted.
func Elements(pointee *ctype.Type, elem *dtype.Type) (align int, err error) {
	switch {
	case pointee == nil:
		return 1, nil
	case elem == nil || pointee.Kind == ctype.Void || pointee.Kind == ctype.Opaque:
		return alignOf(pointee), nil
	case pointee.Size == elem.Size() && pointee.Kind == elem.C().Kind && elem.C().Elem == nil && !elem.IsComposite():
		return pointee.Size, nil
	}
	c := compatibilityOf(pointee, elem)
	return c.align, c.asElement
}

// A compatibility says how one Go type may stand for one device type.
type compatibility struct {
	align     int
	asElement error
	byValue   error
	// part is set where a number passed by value must be converted to a pair of this type.
	part *ctype.Type
}

type typePair struct {
	device *ctype.Type
	host   *dtype.Type
}

// maxCached bounds compatibilities, which would otherwise keep the types of every program that was ever compiled.
const maxCached = 1 << 13

var (
	compatibilities sync.Map // typePair to *compatibility
	cachedCount     atomic.Uint64
)

func compatibilityOf(t *ctype.Type, elem *dtype.Type) *compatibility {
	if v, ok := compatibilities.Load(typePair{t, elem}); ok {
		return v.(*compatibility)
	}
	v := &compatibility{align: alignOf(t), byValue: sameLayout(t, elem)}
	if v.byValue != nil && !tiles(t, elem) {
		v.asElement = v.byValue
		if !elem.IsComposite() || isScalar(t) {
			v.asElement = errclass.Invalid("got an array of %s; pass one of %s", goName(elem), mirrorName(t))
		}
	}
	if !elem.IsComposite() && (elem.IsComplex() || namedComplex(t)) && v.byValue != nil && t.Members() <= 2 {
		if runs := dtype.RunsOf(t); len(runs) == 1 && isFloat(runs[0].Kind) && runs[0].Count == 2 && runs[0].End() == t.Size {
			if part := dtype.Scalar(runs[0].Kind, runs[0].Size); part != nil {
				v.part, v.byValue = part.C(), nil
			}
		}
	}
	if cachedCount.Add(1)%maxCached == 0 {
		compatibilities.Clear()
	}
	compatibilities.Store(typePair{t, elem}, v)
	return v
}

// tiles reports whether several of one type make up the other, as four floats do a float4.
func tiles(t *ctype.Type, elem *dtype.Type) bool {
	fits := func(t *ctype.Type, elem *dtype.Type) bool {
		_, err := Elements(t, elem)
		return err == nil
	}
	if elem.C().Kind == ctype.Array && t.Size > 0 && elem.Size()%t.Size == 0 {
		if inner, err := dtype.Of(elem.GoType().Elem()); err == nil && fits(t, inner) {
			return true
		}
	}
	switch t.Kind {
	case ctype.Array, ctype.Vector:
		return t.Elem != nil && t.Elem.Size >= elem.Size() && fits(t.Elem, elem)
	case ctype.Union:
		return elem == dtype.Uint8
	}
	return false
}

// alignOf falls back on the usual rules where the compiler did not say.
func alignOf(t *ctype.Type) int {
	switch {
	case t == nil:
		return 1
	case t.Align > 0:
		return t.Align
	case isScalar(t), t.Kind == ctype.Vector:
		return max(min(t.Size&-t.Size, 16), 1)
	case t.Kind == ctype.Array:
		return alignOf(t.Elem)
	}
	align := 1
	for _, f := range t.Fields {
		a := alignOf(f.Type)
		if f.Offset%a != 0 || t.Size%a != 0 {
			return 1 // packed
		}
		align = max(align, a)
	}
	return align
}
