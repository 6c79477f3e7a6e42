package dtype

import (
	"slices"

	"github.com/gocudacore/cuda/internal/object/ctype"
)

// A Run is Count adjacent scalars of one kind and size. A union or opaque member is a run of Opaque bytes.
type Run struct {
	Kind                ctype.Kind
	Size, Offset, Count int
}

// End is the offset just past the run.
func (r Run) End() int { return r.Offset + r.Size*r.Count }

// Equivalent reports whether a and b have one size, and the same kinds of scalar at the same offsets.
func Equivalent(a, b *Type) bool {
	if a == b || a == nil || b == nil {
		return a == b
	}
	return a.Size() == b.Size() && slices.Equal(a.Runs(), b.Runs())
}

// RunsOf flattens t into the longest runs possible, in the order of their offsets.
func RunsOf(t *ctype.Type) []Run { return appendRuns(nil, t, 0) }

func appendRuns(runs []Run, t *ctype.Type, offset int) []Run {
	if t == nil || t.Size <= 0 {
		return runs
	}
	switch t.Kind {
	case ctype.Struct:
		fields := slices.Clone(t.Fields)
		slices.SortStableFunc(fields, func(a, b ctype.Field) int { return a.Offset - b.Offset })
		for _, f := range fields {
			runs = appendRuns(runs, f.Type, offset+f.Offset)
		}
		return runs
	case ctype.Array, ctype.Vector:
		one := RunsOf(t.Elem)
		if len(one) == 0 {
			return runs
		}
		if r := one[0]; len(one) == 1 && r.Size*r.Count == t.Elem.Size {
			return extend(runs, Run{r.Kind, r.Size, offset, r.Count * t.Len})
		}
		for i := range t.Len {
			for _, r := range one {
				r.Offset += offset + i*t.Elem.Size
				runs = extend(runs, r)
			}
		}
		return runs
	case ctype.View:
		runs = extend(runs, Run{ctype.Pointer, 8, offset, 1})
		return extend(runs, Run{ctype.Int, 8, offset + 8, 2 * t.Len})
	case ctype.Union, ctype.Opaque:
		return extend(runs, Run{ctype.Opaque, 1, offset, t.Size})
	}
	return extend(runs, Run{t.Kind, t.Size, offset, 1})
}

func extend(runs []Run, r Run) []Run {
	if r.Count <= 0 {
		return runs
	}
	if n := len(runs) - 1; n >= 0 && runs[n].Kind == r.Kind && runs[n].Size == r.Size && runs[n].End() == r.Offset {
		runs[n].Count += r.Count
		return runs
	}
	return append(runs, r)
}
