package dtype

import (
	"slices"
	"strconv"

	"github.com/gocudacore/cuda/internal/errclass"
	"github.com/gocudacore/cuda/internal/object/ctype"
)

// FromRuns returns the type that another process described: the one of that name and layout if this process has
// met it, and otherwise a struct with a field for each run.
func FromRuns(name string, size int, runs []Run) (found *Type, err error) {
	matches := func(t *Type) bool { return t.name == name && t.Size() == size && slices.Equal(t.Runs(), runs) }
	if len(runs) == 1 {
		for _, t := range [...]*Type{Scalar(runs[0].Kind, runs[0].Size), Complex64, Complex128} {
			if t != nil && matches(t) {
				return t, nil
			}
		}
	}
	for _, t := range interned.Range {
		if t := t.(*Type); matches(t) {
			return t, nil
		}
	}
	c := &ctype.Type{Kind: ctype.Struct, Name: name, Size: size}
	for i, r := range runs {
		scalar := Scalar(r.Kind, r.Size)
		if scalar == nil || r.Count < 1 || r.Offset < 0 || r.Count > (size-r.Offset)/r.Size {
			return nil, errclass.Invalid("run %d of the element type %q is not of numbers that lie inside it", i, name)
		}
		field := scalar.c
		if r.Count > 1 {
			field = &ctype.Type{Kind: ctype.Array, Elem: field, Len: r.Count, Size: r.Count * r.Size}
		}
		c.Fields = append(c.Fields, ctype.Field{Name: "F" + strconv.Itoa(i), Offset: r.Offset, Type: field})
	}
	if found = mirrorStruct(c); found == nil {
		return nil, errclass.Invalid("no Go struct has the layout of the element type %q", name)
	}
	return found, nil
}
