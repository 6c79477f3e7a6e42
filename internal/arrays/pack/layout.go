package pack

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/gocudacore/cuda/internal/arrays/dtype"
	"github.com/gocudacore/cuda/internal/errclass"
	"github.com/gocudacore/cuda/internal/object/ctype"
)

// sameLayout says how elem differs from t in the kinds and offsets of its scalars, and how to mend that.
func sameLayout(t *ctype.Type, elem *dtype.Type) error {
	if t.Kind == ctype.Union || t.Kind == ctype.Struct && len(t.Fields) == 0 {
		switch {
		case t.Kind == ctype.Struct && !elem.IsComposite() && (!elem.IsComplex() || !namedComplex(t)):
			return errclass.Invalid("got %s; pass a struct laid out as %s is", goName(elem), t)
		case t.Size != 0 && t.Size != elem.Size():
			return errclass.Invalid("%s has %d bytes, and %s has %d; pass a struct or array of that size", goName(elem), elem.Size(), t, t.Size)
		}
		return nil
	}
	if t.Members() > ctype.MaxMembers {
		return errclass.Invalid("%.200s has more than %d fields, counting each element of an array of structs, so its layout cannot be checked; pass the Buffer's Ptr",
			t, ctype.MaxMembers)
	}
	problem := firstDifference(membersOf(nil, t, "", 0), membersOf(nil, elem.C(), "", 0))
	switch extra := elem.Size() - t.Size; {
	case problem == "" && extra == 0:
		return nil
	case !elem.IsComposite() || isScalar(t):
		return errclass.Invalid("got %s; pass %s", goName(elem), wanted(t, t.Size))
	case problem == "" && extra < 0:
		problem = fmt.Sprintf("it has %d bytes in Go and %d on the device; add the padding `_ [%d]byte` at its end", elem.Size(), t.Size, -extra)
	case problem == "":
		problem = fmt.Sprintf("it has %d bytes in Go and %d on the device; take %d bytes of padding from its end", elem.Size(), t.Size, extra)
	}
	return errclass.Invalid("%s is not laid out as %s is: %s. This would fit: %s", elem, t, problem, mirrorName(t))
}

// A member is a field that is a scalar, or a dense array of them.
type member struct {
	dtype.Run
	path string
	t    *ctype.Type
	// loose means that Go may fill these bytes as it likes.
	loose bool
}

// spelledPadding matches the names of fields that C++ declares only to take up room, for which Go has _.
var spelledPadding = regexp.MustCompile(`(?i)^_*((pad|padding|reserved|unused)[_0-9]*)?$`)

func membersOf(members []member, t *ctype.Type, path string, offset int) []member {
	if t == nil || t.Size <= 0 {
		return members
	}
	m := member{Run: dtype.Run{Kind: t.Kind, Size: t.Size, Offset: offset, Count: 1}, path: strings.TrimPrefix(path, "."), t: t}
	switch {
	case t.Kind == ctype.Struct && len(t.Fields) > 0:
		fields := slices.Clone(t.Fields)
		slices.SortStableFunc(fields, func(a, b ctype.Field) int { return a.Offset - b.Offset })
		for _, f := range fields {
			if f.Type != nil && f.Type.Size > 0 && isPacked(t, f) {
				bytes := dtype.Run{Kind: ctype.Opaque, Size: f.Type.Size, Offset: offset + f.Offset, Count: 1}
				members = append(members, member{Run: bytes, path: strings.TrimPrefix(path+"."+f.Name, "."), t: f.Type, loose: true})
				continue
			}
			first := len(members)
			members = membersOf(members, f.Type, path+"."+f.Name, offset+f.Offset)
			if f.Name != "" && spelledPadding.MatchString(f.Name) {
				for i := range members[first:] {
					members[first+i].loose = true
				}
			}
		}
		return members
	case t.Kind == ctype.View:
		for _, r := range dtype.RunsOf(t) {
			m.Run = r
			m.Offset += offset
			members = append(members, m)
		}
		return members
	case (t.Kind == ctype.Array || t.Kind == ctype.Vector) && t.Elem != nil && t.Len > 0:
		inner := t.Innermost()
		if inner.Kind == ctype.Struct || inner.Kind == ctype.View {
			for i := range t.Len {
				members = membersOf(members, t.Elem, fmt.Sprintf("%s[%d]", path, i), offset+i*t.Elem.Size)
			}
			return members
		}
		if isScalar(inner) {
			m.Kind, m.Size, m.Count = inner.Kind, inner.Size, t.Size/inner.Size
		}
	}
	m.loose = dtype.Scalar(m.Kind, m.Size) == nil
	return append(members, m)
}

// isPacked says that Go could not put f where t has it, and so has to spell it as bytes.
func isPacked(t *ctype.Type, f ctype.Field) bool {
	align := goAlign(f.Type)
	return f.Offset%align != 0 || t.Size%align != 0
}

func goAlign(t *ctype.Type) int {
	if t == nil {
		return 1
	}
	align := 1
	switch t = t.Innermost(); {
	case isScalar(t):
		return max(t.Size, 1)
	case t.Kind == ctype.View:
		return ctype.PointerSize
	case t.Kind == ctype.Struct:
		for _, f := range t.Fields {
			if own := goAlign(f.Type); f.Offset%own == 0 && t.Size%own == 0 {
				align = max(align, own)
			}
		}
	}
	return align
}

// firstDifference pairs the device's scalars with Go's in order. It returns "" if all agree.
func firstDifference(want, got []member) string {
	for len(want) > 0 {
		w := want[0]
		if w.loose && (len(got) == 0 || got[0].Offset >= w.Offset) {
			for len(got) > 0 && got[0].Offset+got[0].Size <= w.End() {
				got = advance(got, (w.End()-got[0].Offset)/got[0].Size)
			}
			want = want[1:]
			continue
		}
		if len(got) == 0 {
			return fmt.Sprintf("Go has nothing at byte %d, for the device's %s", w.Offset, w.describe())
		}
		g := got[0]
		switch {
		case g.Offset < w.Offset && (w.loose || agree(w, g)):
			return fmt.Sprintf("%s is at byte %d in Go and %d on the device; add the padding `_ [%d]byte` before it",
				g.describe(), g.Offset, w.Offset, w.Offset-g.Offset)
		case g.Offset < w.Offset:
			return fmt.Sprintf("Go has %s at byte %d, where the device has padding, which Go spells _", g.describe(), g.Offset)
		case g.Offset > w.Offset:
			return fmt.Sprintf("the device has %s at byte %d, where Go has padding up to byte %d", w.describe(), w.Offset, g.Offset)
		case !agree(w, g):
			return fmt.Sprintf("at byte %d Go has %s, and the device %s", g.Offset, g.describe(), w.describe())
		}
		n := min(w.Count, g.Count)
		want, got = advance(want, n), advance(got, n)
	}
	if len(got) > 0 {
		return fmt.Sprintf("the device has nothing at byte %d, for Go's %s", got[0].Offset, got[0].describe())
	}
	return ""
}

// advance drops up to n scalars from the first member.
func advance(members []member, n int) []member {
	first := &members[0]
	if n >= first.Count {
		return members[1:]
	}
	first.Count -= n
	first.Offset += n * first.Size
	return members
}

func agree(want, got member) bool {
	return want.Size == got.Size && (want.Kind == got.Kind || want.Kind == ctype.Integer && isInteger(got.Kind))
}

func (m member) describe() string {
	if m.path == "" {
		return m.t.String()
	}
	return fmt.Sprintf("field %s (%s)", m.path, m.t)
}

// mirrorName spells a Go type that has t's layout.
func mirrorName(t *ctype.Type) string {
	elem, shape := dtype.FromC(t)
	if t.Size == 0 {
		return "structs laid out as " + t.String() + " is"
	}
	var name strings.Builder
	for _, n := range shape {
		fmt.Fprintf(&name, "[%d]", n)
	}
	return name.String() + goName(elem)
}
