package signature

import (
	"slices"

	"github.com/gocudacore/cuda/internal/object"
	"github.com/gocudacore/cuda/internal/object/ctype"
)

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
