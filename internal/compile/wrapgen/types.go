package wrapgen

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/gocudacore/cuda/internal/object/ctype"
)

// goTypes spells C++ types in Go, and collects the declarations that the spellings need.
type goTypes struct {
	Structs  []goStruct
	Elements []*element

	prefix   string
	names    scope
	structs  map[goStruct]string // the name of each struct that is declared
	elements map[string]*element // by Go type
}

type goStruct struct {
	Name, Source, Body string
	Size               int
}

// An element is a type that kernels take arrays of. It gets a Buffer type, and for each rank an interface
// and a slice type.
type element struct {
	Type, Stem string
	Buffer     string
	Alloc      string
	Upload     string
	Ranks      []rank
}

type rank struct {
	Array, Slice string
	// Brackets has a "[]" for each axis.
	Brackets string
}

// A spelling is a Go type with the layout of a C++ one.
type spelling struct {
	text string
	// stem starts the names of things that are made for the type.
	stem  string
	align int
}

func newGoTypes(prefix string, names scope) *goTypes {
	return &goTypes{prefix: prefix, names: names, structs: make(map[goStruct]string), elements: make(map[string]*element)}
}

// parameter returns the type of a wrapper's parameter. It is any where the launcher alone can judge the argument.
func (g *goTypes) parameter(t *ctype.Type) string {
	switch {
	case t.Kind == ctype.Pointer || t.Kind == ctype.View:
		if t.Elem.Size == 0 || t.Elem.Kind == ctype.Opaque {
			return "any"
		}
		return g.array(t.Elem, max(t.Len, 1))
	case t.Kind == ctype.Opaque, t.Kind == ctype.Integer && t.Size == ctype.PointerSize, slices.Contains(handles, t.Name):
		return "any"
	case t.Kind == ctype.Half || t.Kind == ctype.BFloat16:
		return "float32" // the launcher rounds it
	case t.IsNumber() && slices.Contains(lengths, strings.TrimPrefix(t.Name, "std::")):
		return "int"
	}
	return g.mirror(t).text
}

var (
	// handles stand for objects that have their own Go types.
	handles = []string{"CUtensorMap", "cudaTextureObject_t", "cudaSurfaceObject_t", "CUtexObject", "CUsurfObject", "cudaGraphConditionalHandle"}
	// lengths are what Go counts in int.
	lengths = []string{"size_t", "ptrdiff_t", "ssize_t"}
)

// array returns the name of the interface for arrays of elem.
func (g *goTypes) array(elem *ctype.Type, axes int) string {
	s := g.mirror(elem)
	e := g.elements[s.text]
	if e == nil {
		stem := g.prefix + s.stem
		e = &element{Type: s.text, Stem: stem, Buffer: g.names.claim(stem + "Buffer"), Alloc: g.names.claim("Alloc" + stem), Upload: g.names.claim("Upload" + stem)}
		g.elements[s.text], g.Elements = e, append(g.Elements, e)
	}
	brackets := strings.Repeat("[]", axes)
	i := slices.IndexFunc(e.Ranks, func(r rank) bool { return r.Brackets == brackets })
	if i < 0 {
		suffix := ""
		if axes > 1 {
			suffix = fmt.Sprintf("%dD", axes)
		}
		i, e.Ranks = len(e.Ranks), append(e.Ranks, rank{g.names.claim(e.Stem + "Array" + suffix), g.names.claim(e.Stem + "Slice" + suffix), brackets})
	}
	return e.Ranks[i].Array
}

// mirror spells the Go type that has t's layout in memory.
func (g *goTypes) mirror(t *ctype.Type) spelling {
	named := func(text string, align int) spelling {
		return spelling{text, exported(strings.TrimPrefix(text, "cuda.")), align}
	}
	switch t.Kind {
	case ctype.Bool:
		return named("bool", 1)
	case ctype.Integer:
		if t.Size == 1 {
			return named("uint8", 1) // text is bytes in Go
		}
		return named(fmt.Sprint("int", 8*t.Size), t.Size)
	case ctype.Int, ctype.Uint, ctype.Float:
		return named(fmt.Sprint(t.Kind, 8*t.Size), t.Size)
	case ctype.Half:
		return named("cuda.Half", 2)
	case ctype.BFloat16:
		return named("cuda.BHalf", 2)
	case ctype.Pointer:
		return named("cuda.Ptr", ctype.PointerSize)
	case ctype.Vector, ctype.Array:
		if t.Kind == ctype.Vector && t.Len == 2 && t.Elem.Kind == ctype.Float && strings.Contains(strings.ToLower(t.Name), "complex") {
			return named(fmt.Sprint("complex", 8*t.Size), t.Elem.Size)
		}
		elem := g.mirror(t.Elem)
		return spelling{fmt.Sprintf("[%d]%s", t.Len, elem.text), fmt.Sprintf("%sx%d", elem.stem, t.Len), elem.align}
	case ctype.View:
		text := fmt.Sprintf("struct {\nData cuda.Ptr\nShape, Strides [%d]int64\n}", t.Len)
		return spelling{text, fmt.Sprintf("View%dD", t.Len), ctype.PointerSize}
	case ctype.Struct:
		return g.mirrorStruct(t)
	case ctype.Union:
		return g.declare(t, "Bytes "+bytesOf(t.Size).text+" // Go has no unions or bit fields\n", 1)
	}
	return bytesOf(t.Size)
}

func (g *goTypes) mirrorStruct(t *ctype.Type) spelling {
	var body strings.Builder
	names, end, align := newScope(), 0, 1
	padTo := func(offset int) {
		if offset > end {
			fmt.Fprintf(&body, "_ [%d]byte\n", offset-end)
		}
	}
	for _, f := range t.Fields {
		// A field that takes no room may share its place with another.
		if f.Type.Size == 0 || f.Offset < end || f.Type.Kind == ctype.Struct && len(f.Type.Fields) == 0 {
			continue
		}
		field, note := g.mirror(f.Type), ""
		if f.Offset%field.align != 0 || t.Size%field.align != 0 {
			field, note = bytesOf(f.Type.Size), " // a packed "+comment(f.Type.String())
		}
		padTo(f.Offset)
		fmt.Fprintf(&body, "%s %s%s\n", names.claim(exported(cmp.Or(f.Name, "Anonymous"))), field.text, note)
		end, align = f.Offset+f.Type.Size, max(align, field.align)
	}
	padTo(t.Size)
	return g.declare(t, body.String(), align)
}

// declare gives each distinct struct one name.
func (g *goTypes) declare(t *ctype.Type, body string, align int) spelling {
	s := goStruct{Source: cmp.Or(t.Name, "unnamed "+string(t.Kind)), Body: body, Size: t.Size}
	name, ok := g.structs[s]
	if !ok {
		name = g.names.claim(g.prefix + exported(s.Source))
		g.structs[s] = name
		s.Name = name
		g.Structs = append(g.Structs, s)
	}
	return spelling{name, strings.TrimPrefix(name, g.prefix), align}
}

func bytesOf(n int) spelling {
	return spelling{fmt.Sprintf("[%d]byte", n), fmt.Sprint("Bytes", n), 1}
}
