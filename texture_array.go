package cuda

import (
	"fmt"

	"github.com/gocudacore/cuda/internal/arrays/strides"
	"github.com/gocudacore/cuda/internal/driver"
	"github.com/gocudacore/cuda/internal/driver/texture"
	"github.com/gocudacore/cuda/internal/errclass"
)

// A TextureArray is device memory in the layout that texture hardware prefers: CUDA's array, or mipmapped array.
// It has no address. Kernels reach it through a [Texture] or a [Surface], and others by copying.
// It counts as a buffer in [Device.Stats] and against [DeviceOptions.MemoryLimit].
type TextureArray struct {
	// memory stands for the array in lifetimes and race detection. Its address is only an offset.
	memory *Buffer
	array  driver.Array
	shape  driver.ArrayShape
	level  int // or driver.AllLevels, for the array that owns them
}

// TextureArrayOptions configure a TextureArray. nil is the same as the zero value.
type TextureArrayOptions struct {
	// Levels above 1 makes a mipmap, whose levels are each half the size of the one before. You fill each.
	Levels int
	// Layered makes the first axis count separate images. Cubemap makes it count faces, six to a cube.
	// Surface allows [TextureArray.NewSurface], and Gather allows tex2Dgather.
	Layered, Cubemap, Surface, Gather bool
}

// NewTextureArray returns an uninitialised array of one to three axes, in row-major order, so that x is the last.
// An element has 1, 2 or 4 channels of float16, float32 or an integer of up to 32 bits; for several, use the
// [DTypeOf] a Go array or struct, such as [4]uint8.
func (d *Device) NewTextureArray(t DType, opts *TextureArrayOptions, shape ...int) (a *TextureArray, err error) {
	if opts == nil {
		opts = new(TextureArrayOptions)
	}
	err = d.call("NewTextureArray", func() error {
		if err := t.check(); err != nil {
			return err
		}
		described, err := texture.Array(t.t, shape, texture.ArrayOptions(*opts))
		if err == nil {
			a, err = d.newTextureArray(t, described)
		}
		return err
	})
	return a, err
}

func (d *Device) newTextureArray(t DType, shape driver.ArrayShape) (*TextureArray, error) {
	texturer, err := d.texturer()
	if err != nil {
		return nil, err
	}
	a := &TextureArray{shape: shape, level: driver.AllLevels}
	first, err := strides.RowMajor(t.Size(), a.Shape())
	if err != nil {
		return nil, err
	}
	if first.Len()*t.Size() > d.capacity(deviceMemory{}) {
		return nil, errclass.Errorf(ErrOutOfMemory, "%v%v is more than the Device can hold", t, first.Shape)
	}
	texels := a.texelsBefore(shape.Levels)
	m := &allocation{bytes: texels * t.Size(), dtype: t, shape: first.Shape, counted: true}
	obtain := func() (err error) {
		if err = d.reserve(m.bytes); err != nil {
			return err
		}
		if a.array, err = texturer.NewArray(shape); err != nil {
			d.unreserve(m.bytes)
		}
		return err
	}
	if err := d.reclaiming(obtain(), obtain); err != nil {
		return nil, fmt.Errorf("%v%v: %w", t, first.Shape, err)
	}
	m.source = arrayMemory{a.array}
	if a.memory, err = d.ownedBuffer(m, t, strides.Layout{Shape: []int{texels}, Strides: []int{t.Size()}, Elem: t.Size()}); err != nil {
		return nil, err
	}
	a.memory.tie()
	return a, nil
}

// DType returns the type of the elements.
func (a *TextureArray) DType() DType {
	if a == nil {
		return DType{}
	}
	return a.memory.DType()
}

// Shape returns the extent of each axis, in a new slice. For a mipmap it is the first level's.
func (a *TextureArray) Shape() []int {
	if a == nil {
		return nil
	}
	return texture.LevelShape(a.shape, max(a.level, 0))
}

// Levels returns the number of mipmap levels, which is 1 for a plain array.
func (a *TextureArray) Levels() int {
	switch {
	case a == nil || a.memory == nil:
		return 0
	case a.level != driver.AllLevels:
		return 1
	}
	return a.shape.Levels
}

// Level returns a view of one mipmap level, counting from 0.
func (a *TextureArray) Level(level int) (*TextureArray, error) {
	view, err := a.view(level)
	return view, failed("Level", err)
}

func (a *TextureArray) view(level int) (*TextureArray, error) {
	switch err := a.check(); {
	case err != nil:
		return nil, err
	case level < 0 || level >= a.Levels():
		return nil, invalid("there is no level %d: the array has %d, numbered from 0", level, a.Levels())
	case a.level != driver.AllLevels:
		return a, nil
	}
	memory, err := a.memory.Slice(a.texelsBefore(level), a.texelsBefore(level+1))
	if err != nil {
		return nil, err
	}
	return &TextureArray{memory: memory, array: a.array, shape: a.shape, level: level}, nil
}

func (a *TextureArray) texelsBefore(level int) (texels int) {
	for earlier := range level {
		width, height, depth := a.shape.Level(earlier)
		texels += width * max(height, 1) * max(depth, 1)
	}
	return texels
}

// Close ends the array and its levels. The memory is freed after the work that uses it, once no texture, surface
// or graph holds it. Close waits for no more than [Buffer.Close] does. A level's Close does nothing.
func (a *TextureArray) Close() error {
	if a == nil || a.memory == nil {
		return failed("TextureArray.Close", errZero("TextureArray"))
	}
	return a.memory.Close()
}

func (a *TextureArray) check() error {
	switch {
	case a == nil || a.memory == nil:
		return errZero("TextureArray")
	case a.memory.life.uses.Closed():
		return errClosed("TextureArray")
	}
	return nil
}

func (w *work) checkSameGPU(r *resource, kind string) error {
	if r.dev.space != w.q.dev.space {
		return invalid("the %s was made on another device (%v)", kind, r.dev)
	}
	return nil
}

func (d *Device) texturer() (driver.Texturer, error) {
	if texturer, ok := d.ctx.(driver.Texturer); ok {
		return texturer, nil
	}
	return nil, unsupported("the CPU device has no texture hardware")
}

// arrayMemory owns the memory of a TextureArray.
type arrayMemory struct{ array driver.Array }

func (m arrayMemory) free(a *allocation) error {
	a.afterUsers(m.array.Destroy)
	return nil
}
