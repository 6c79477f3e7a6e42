package driver

import "github.com/gocudacore/cuda/internal/object/ctype"

// A Texturer is a Context with texture hardware.
type Texturer interface {
	NewArray(a ArrayShape) (Array, error)
	NewTexture(source TextureSource, s Sampling) (Binding, error)
	NewSurface(a Array, level int) (Binding, error)
}

// A Texel is 1, 2 or 4 channels of one scalar type.
type Texel struct {
	Kind           ctype.Kind
	Size, Channels int
}

// Bytes is the size of all the channels.
func (t Texel) Bytes() int { return t.Size * t.Channels }

// An ArrayShape describes an Array. Height and Depth are 0 where there is no such axis, and Depth also counts
// layers and faces.
type ArrayShape struct {
	Texel                             Texel
	Width, Height, Depth, Levels      int
	Layered, Cubemap, Surface, Gather bool
}

// Level returns the extents of a mipmap level.
func (a ArrayShape) Level(level int) (width, height, depth int) {
	halve := func(extent int) int { return max(min(extent, 1), extent>>level) }
	if a.Layered || a.Cubemap {
		return halve(a.Width), halve(a.Height), a.Depth
	}
	return halve(a.Width), halve(a.Height), halve(a.Depth)
}

// An Array is memory in the hardware's own layout.
type Array interface {
	// Copy enqueues a copy between a whole level and dense memory.
	Copy(on Stream, level int, dense Ptr, toArray bool) error
	// Destroy may block until running kernels end.
	Destroy() error
}

// A TextureSource is levels of an Array or, without one, Height rows of ordinary memory. Height 0 is a single
// row that can only be indexed.
type TextureSource struct {
	Array Array
	// Level is one level, or AllLevels.
	Level int

	Ptr                  Ptr
	Texel                Texel
	Width, Height, Pitch int
}

// AllLevels stands for the whole of an Array.
const AllLevels = -1

// An AddressMode says what lies outside a texture.
type AddressMode int

// The address modes, in the order of package cuda's.
const (
	Clamp AddressMode = iota
	Wrap
	Mirror
	Border
)

// Sampling is how a texture is read.
type Sampling struct {
	Address [3]AddressMode
	// Border holds the bits of each channel as a kernel would read it.
	Border                                           [4]uint32
	Linear, MipmapLinear, ExactTrilinear             bool
	NormalizedCoordinates, AsInteger, SRGB, Seamless bool
	MaxAnisotropy                                    int
	LevelBias, MinLevel, MaxLevel                    float32
}

// A Binding is a texture or surface object.
type Binding interface {
	Handle() uint64
	// Destroy may block until running kernels end.
	Destroy() error
}
