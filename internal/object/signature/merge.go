package signature

import (
	"cmp"
	"slices"

	"github.com/gocudacore/cuda/internal/object"
	"github.com/gocudacore/cuda/internal/object/ctype"
)

// Merge adds the types of a debug compile to what FromImage found in the real one. The real image decides
// what exists, under which symbols and with which sizes, because source can tell the two compiles apart.
// No argument is changed.
func Merge(realKernels []ctype.Kernel, realGlobals []ctype.Global, debugKernels []ctype.Kernel, debugGlobals []ctype.Global) ([]ctype.Kernel, []ctype.Global) {
	kernels, globals := slices.Clone(realKernels), slices.Clone(realGlobals)

	// The symbols of static things hold a hash of the compile, so those are matched by what they spell.
	spelling := func(k ctype.Kernel) string { return FromSymbol(k.Symbol).String() }
	for i, debug := range pair(realKernels, debugKernels, kernelSymbol, spelling) {
		kernels[i] = refine(kernels[i], debug)
	}
	for i, debug := range pair(realGlobals, debugGlobals, globalSymbol, func(g ctype.Global) string { return g.Name }) {
		globals[i].Type = refineType(globals[i].Type, debug.Type)
	}
	return kernels, globals
}

// Reconcile checks k against the sizes of its parameters, as the driver reports them. A parameter of another
// size becomes Opaque, and all do if their number differs or k is Untyped. It does not change k.
func Reconcile(k ctype.Kernel, sizes []int) ctype.Kernel {
	sized := k
	sized.Untyped, sized.Params = false, nil
	for _, size := range sizes {
		sized.Params = append(sized.Params, ctype.Param{Type: opaque("", size)})
	}
	return refine(sized, k)
}

// refine returns certain, with the parameters' names and types taken from detailed wherever they fit it.
func refine(certain, detailed ctype.Kernel) ctype.Kernel {
	switch {
	case detailed.Untyped:
	case certain.Untyped:
		certain.Params, certain.Untyped = detailed.Params, false
	case len(certain.Params) == len(detailed.Params):
		certain.Params = slices.Clone(certain.Params)
		for i, p := range detailed.Params {
			own := &certain.Params[i]
			own.Name, own.Type = cmp.Or(p.Name, own.Name), refineType(own.Type, p.Type)
		}
	}
	return certain
}

func refineType(certain, detailed *ctype.Type) *ctype.Type {
	switch {
	case detailed == nil:
		return certain
	case certain == nil || certain.Size == 0:
		return detailed
	case detailed.Kind == ctype.Opaque && (detailed.Size == 0 || detailed.Size == certain.Size):
		named := *certain
		named.Name = cmp.Or(detailed.Name, certain.Name)
		return &named
	case detailed.Size != certain.Size, certain.Kind == ctype.Float && detailed.Kind != ctype.Float:
		return certain
	case certain.Align > detailed.Align && detailed.Kind == ctype.Struct: // PTX knows alignments that DWARF omits
		aligned := *detailed
		aligned.Align = certain.Align
		return &aligned
	}
	return detailed
}

// pair finds, for each index of items, the one candidate with the same symbol, or else the same name.
func pair[T any](items, candidates []T, symbol, name func(T) string) map[int]T {
	pairs := make(map[int]T)
	bySymbol := index(candidates, symbol)
	var byName map[string]int
	for i, item := range items {
		j, ok := bySymbol[symbol(item)]
		if !ok {
			if byName == nil {
				byName = index(candidates, name)
			}
			j, ok = byName[name(item)]
		}
		if ok {
			pairs[i] = candidates[j]
		}
	}
	return pairs
}

// index maps each key that only one item has to that item's position.
func index[T any](items []T, key func(T) string) map[string]int {
	positions, seen := make(map[string]int, len(items)), make(map[string]bool, len(items))
	for i, item := range items {
		if k := key(item); seen[k] {
			delete(positions, k)
		} else {
			positions[k], seen[k] = i, true
		}
	}
	return positions
}

func kernelSymbol(k ctype.Kernel) string { return k.Symbol }
func globalSymbol(g ctype.Global) string { return g.Symbol }

// AddAliases gives further names to the image's kernel or variable of that symbol, if it has one.
func AddAliases(image *object.Image, symbol string, names ...string) {
	var aliases *[]string
	if i := slices.IndexFunc(image.Kernels, func(k ctype.Kernel) bool { return k.Symbol == symbol }); i >= 0 {
		aliases = &image.Kernels[i].Aliases
	} else if i := slices.IndexFunc(image.Globals, func(g ctype.Global) bool { return g.Symbol == symbol }); i >= 0 {
		aliases = &image.Globals[i].Aliases
	} else {
		return
	}
	for _, name := range names {
		if !slices.Contains(*aliases, name) {
			*aliases = append(slices.Clip(*aliases), name)
		}
	}
}
