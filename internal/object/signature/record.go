package signature

import (
	"cmp"
	"debug/dwarf"
	"encoding/binary"
	"math/bits"
	"slices"
	"strings"

	"github.com/gocudacore/cuda/internal/object/ctype"
)

// record converts a struct, class or union.
func (r *Reader) record(e *dwarf.Entry, how reach) *ctype.Type {
	t := &ctype.Type{Kind: ctype.Struct, Name: r.name(e), Size: number(e, dwarf.AttrByteSize)}
	if e.Tag == dwarf.TagUnionType {
		t.Kind = ctype.Union
	}
	if known := libraryType(t.Name); known != nil && (t.Size == 0 || t.Size == known.Size) && r.couldBe(e, known) {
		return known
	}
	if how == nameOnly || t.Size == 0 {
		return &ctype.Type{Kind: t.Kind, Name: t.Name}
	}
	members := r.members(e)
	if view := r.view(t, members, how); view != nil {
		return view
	}
	for _, m := range members {
		if !r.addMember(t, m) || len(t.Fields) > ctype.MaxNodes || r.err != nil {
			return opaque(t.Name, t.Size)
		}
	}
	slices.SortStableFunc(t.Fields, func(a, b ctype.Field) int { return cmp.Compare(a.Offset, b.Offset) })
	t.Align = cmp.Or(number(e, dwarf.AttrAlignment), impliedAlignment(t))
	return t
}

// couldBe tells CUDA's vector types from a user's that has the same name in a scope that was not recorded.
func (r *Reader) couldBe(e *dwarf.Entry, known *ctype.Type) bool {
	members := r.members(e)
	if known.Kind != ctype.Vector || len(members) < 2 {
		return true
	}
	return len(members) == known.Len && !slices.ContainsFunc(members, func(m *dwarf.Entry) bool {
		lane := r.typeOf(m, nameOnly)
		return lane.Size != known.Elem.Size || lane.Kind != known.Elem.Kind && lane.Kind != ctype.Integer
	})
}

// members lists the bases and the fields that take room in each object.
func (r *Reader) members(e *dwarf.Entry) []*dwarf.Entry {
	return slices.DeleteFunc(r.children(e), func(m *dwarf.Entry) bool {
		return m.Tag != dwarf.TagMember && m.Tag != dwarf.TagInheritance || flag(m, dwarf.AttrDeclaration) || flag(m, dwarf.AttrExternal)
	})
}

// view returns nil unless t is a gocuda::view.
func (r *Reader) view(t *ctype.Type, members []*dwarf.Entry, how reach) *ctype.Type {
	template, _, _ := strings.Cut(t.Name, "<")
	_, scopeKnown := r.qualified[template]
	unscoped := template == "view" && r.qualified != nil && !scopeKnown
	names := make([]string, len(members))
	for i, m := range members {
		names[i] = text(m, dwarf.AttrName)
	}
	if template != viewTemplate && !unscoped || !slices.Equal(names, []string{"data", "shape", "strides"}) {
		return nil
	}
	data, shape := r.typeOf(members[0], how), r.typeOf(members[1], inside)
	if data.Kind != ctype.Pointer || shape.Kind != ctype.Array || t.Size != ctype.ViewSize(shape.Len) {
		return nil
	}
	return viewOf(data.Elem, shape.Len)
}

// addMember reports false for a member whose place is not fixed, as a virtual base's is not.
func (r *Reader) addMember(t *ctype.Type, m *dwarf.Entry) bool {
	name, member := text(m, dwarf.AttrName), r.typeOf(m, inside)
	offset, ok := memberOffset(m)
	switch {
	case !ok:
		return false
	case m.AttrField(dwarf.AttrBitSize) != nil:
		// A bit field is listed as the unit that holds it. In a packed struct, that unit can overhang.
		t.Kind = ctype.Union
		offset += number(m, dwarf.AttrDataBitOffset) / 8 / max(member.Size, 1) * member.Size
		if offset+member.Size > t.Size {
			return true
		}
	case isBase(m, name) && member.Kind == ctype.Struct:
		r.fail(r.spend(len(member.Fields)))
		for _, f := range member.Fields {
			t.Fields = append(t.Fields, ctype.Field{Name: f.Name, Offset: offset + f.Offset, Type: f.Type})
		}
		return true
	case isBase(m, name):
		name = ""
	}
	if stated := number(m, dwarf.AttrAlignment); stated > member.Align {
		aligned := *member
		aligned.Align, member = stated, &aligned
	}
	t.Fields = append(t.Fields, ctype.Field{Name: name, Offset: offset, Type: member})
	return true
}

// isBase also knows NVRTC's way, which is to make each base class a field.
func isBase(m *dwarf.Entry, name string) bool {
	return m.Tag == dwarf.TagInheritance || strings.HasPrefix(name, "__b_")
}

func memberOffset(m *dwarf.Entry) (int, bool) {
	const opPlusConstant = 0x23
	expression, ok := m.Val(dwarf.AttrDataMemberLoc).([]byte)
	if !ok {
		return number(m, dwarf.AttrDataMemberLoc), true
	}
	if len(expression) == 0 || expression[0] != opPlusConstant {
		return 0, false
	}
	offset, n := binary.Uvarint(expression[1:])
	return int(offset), n > 0 && n == len(expression)-1 && offset <= ctype.MaxSize
}

// impliedAlignment returns the least alignment that explains t's layout. An alignas that adds no padding
// leaves no trace.
func impliedAlignment(t *ctype.Type) int {
	limit := 1 << bits.TrailingZeros(uint(t.Size))
	align, end := 1, 0
	explain := func(position int) {
		for a := align; a <= limit && end < position; a *= 2 {
			if (end+a-1)/a*a == position {
				align = a
				return
			}
		}
	}
	for _, f := range t.Fields {
		own := max(f.Type.Align, 1)
		if f.Offset%own != 0 || own > limit {
			return 1 // packed
		}
		align = max(align, own)
		explain(f.Offset)
		end = max(end, f.Offset+f.Type.Size)
	}
	explain(t.Size)
	return align
}
