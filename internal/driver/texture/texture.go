// Package texture checks arrays and ways of sampling them against the rules of texture hardware. The driver has one
// error code for some of those rules, and breaks the others silently.
package texture

import (
	"math/bits"
	"slices"

	"github.com/gocudacore/cuda/internal/arrays/dtype"
	"github.com/gocudacore/cuda/internal/arrays/strides"
	"github.com/gocudacore/cuda/internal/driver"
	"github.com/gocudacore/cuda/internal/errclass"
	"github.com/gocudacore/cuda/internal/object/ctype"
)

const cubeFaces = 6

// ArrayOptions are package cuda's TextureArrayOptions.
type ArrayOptions struct {
	Levels                            int
	Layered, Cubemap, Surface, Gather bool
}

// Array describes an array of a row-major shape.
func Array(t *dtype.Type, shape []int, o ArrayOptions) (driver.ArrayShape, error) {
	a := driver.ArrayShape{Levels: max(o.Levels, 1), Layered: o.Layered, Cubemap: o.Cubemap, Surface: o.Surface, Gather: o.Gather}
	var err error
	if a.Texel, err = texelOf(t); err != nil {
		return a, err
	}
	rank := len(shape)
	switch {
	case rank < 1 || rank > 3 || slices.Min(shape) < 1:
		return a, errclass.Invalid("the shape is %v; want 1 to 3 extents above zero", shape)
	case o.Cubemap && (rank != 3 || shape[1] != shape[2] || shape[0]%cubeFaces != 0 || shape[0] > cubeFaces && !o.Layered):
		return a, errclass.Invalid("the shape is %v; a cubemap's is (6, n, n), or (6*layers, n, n) if it is Layered", shape)
	case o.Layered && rank == 1:
		return a, errclass.Invalid("the shape is %v; a Layered array's is (layers, width) or (layers, height, width)", shape)
	case o.Gather && (rank != 2 || o.Layered):
		return a, errclass.Invalid("Gather needs a plain array of two axes, and the shape is %v", shape)
	}
	spatial := shape
	if o.Layered || o.Cubemap {
		a.Depth, spatial = shape[0], shape[1:]
	}
	for i, extent := range spatial {
		*[...]*int{&a.Width, &a.Height, &a.Depth}[len(spatial)-1-i] = extent
	}
	if most := bits.Len(uint(slices.Max(spatial))); o.Levels < 0 || o.Levels > most {
		return a, errclass.Invalid("Levels is %d, and shape %v has room for %d", o.Levels, shape, most)
	}
	return a, nil
}

// LevelShape returns the row-major shape of a mipmap level.
func LevelShape(a driver.ArrayShape, level int) []int {
	width, height, depth := a.Level(level)
	return slices.DeleteFunc([]int{depth, height, width}, func(extent int) bool { return extent == 0 })
}

// Linear describes ordinary memory at ptr as a texture's source.
func Linear(ptr driver.Ptr, t *dtype.Type, l strides.Layout) (driver.TextureSource, error) {
	texel, err := texelOf(t)
	if err != nil {
		return driver.TextureSource{}, err
	}
	rank := len(l.Shape)
	if rank < 1 || rank > 2 || l.Len() == 0 {
		return driver.TextureSource{}, errclass.Invalid("the Buffer has shape %v; want 1 or 2 extents above zero, or else copy it to a TextureArray", l.Shape)
	}
	source := driver.TextureSource{Ptr: ptr, Texel: texel, Width: l.Shape[rank-1]}
	if rank == 2 {
		source.Height, source.Pitch = l.Shape[0], l.Strides[0]
	}
	if source.Width > 1 && l.Strides[rank-1] != l.Elem || source.Height > 1 && source.Pitch < source.Width*l.Elem {
		return source, errclass.Invalid("the Buffer has strides %v; want dense rows, each after the one before", l.Strides)
	}
	return source, nil
}

func texelOf(t *dtype.Type) (driver.Texel, error) {
	if runs := t.Runs(); len(runs) == 1 && runs[0].End() == t.Size() && runs[0].Offset == 0 {
		texel := driver.Texel{Kind: runs[0].Kind, Size: runs[0].Size, Channels: runs[0].Count}
		number := isInteger(texel) || texel.Kind == ctype.Half || texel.Kind == ctype.Float
		if number && texel.Size <= 4 && slices.Contains([]int{1, 2, 4}, texel.Channels) {
			return texel, nil
		}
	}
	return driver.Texel{}, errclass.Invalid("a texel cannot be a %v; want 1, 2 or 4 of float16, float32 or one integer type of up to 32 bits", t)
}

func isInteger(t driver.Texel) bool { return t.Kind == ctype.Int || t.Kind == ctype.Uint }
