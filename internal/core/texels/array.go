// Package texels has what the texture units and the tensor memory accelerator read: texture arrays, their textures and
// surfaces, and tensor maps.
package texels

import (
	"cmp"
	"context"
	"fmt"

	"github.com/gocudacore/cuda/internal/arrays/dtype"
	"github.com/gocudacore/cuda/internal/arrays/strides"
	"github.com/gocudacore/cuda/internal/core"
	"github.com/gocudacore/cuda/internal/core/transfer"
	"github.com/gocudacore/cuda/internal/driver"
	"github.com/gocudacore/cuda/internal/driver/texture"
	"github.com/gocudacore/cuda/internal/errclass"
)

// An Array is a texture array, or a view of one of its levels.
type Array struct {
	// Memory stands for the array in lifetimes and race detection. Its address is only an offset.
	Memory *core.Buffer
	array  driver.Array
	shape  driver.ArrayShape
	level  int // or driver.AllLevels, for the array that owns them
}

func texturerOf(d *core.Device) (driver.Texturer, error) {
	if texturer, ok := d.Ctx.(driver.Texturer); ok {
		return texturer, nil
	}
	return nil, errclass.Unsupported("the CPU device has no texture hardware")
}

// NewArray allocates an array.
func NewArray(d *core.Device, t *dtype.Type, extents []int, opts texture.ArrayOptions) (*Array, error) {
	if t == nil {
		return nil, core.ErrNoDType
	}
	shape, shapeErr := texture.Array(t, extents, opts)
	texturer, err := texturerOf(d)
	if err = cmp.Or(shapeErr, err); err != nil {
		return nil, err
	}
	a := &Array{shape: shape, level: driver.AllLevels}
	first, err := strides.RowMajor(t.Size(), a.Shape())
	if err != nil {
		return nil, err
	}
	if first.Len()*t.Size() > d.Capacity(core.DeviceMemory{}) {
		return nil, errclass.Errorf(errclass.ErrOutOfMemory, "%v%v is more than the Device can hold", t, first.Shape)
	}
	texels := a.texelsBefore(shape.Levels)
	bytes := texels * t.Size()
	obtain := func() (err error) {
		if err = d.Reserve(bytes); err != nil {
			return err
		}
		if a.array, err = texturer.NewArray(shape); err != nil {
			d.Unreserve(bytes)
		}
		return err
	}
	if err := d.Reclaim(obtain(), obtain); err != nil {
		return nil, fmt.Errorf("%v%v: %w", t, first.Shape, err)
	}
	destroy := core.OwnerFunc(a.array.Destroy)
	if a.Memory, err = core.Collectable(d.Adopt(&core.Allocation{Owner: destroy, Bytes: bytes, Texels: true}, t, first)); err != nil {
		return nil, err
	}
	// LiveBuffers shows the first level's shape, but the Buffer spans all the levels, end to end.
	a.Memory.Count, a.Memory.Layout = texels, flat(t, texels)
	return a, nil
}

func flat(t *dtype.Type, count int) strides.Layout {
	return strides.Layout{Shape: []int{count}, Strides: []int{t.Size()}, Elem: t.Size()}
}

// Shape is that of the first level.
func (a *Array) Shape() []int { return texture.LevelShape(a.shape, max(a.level, 0)) }

// Levels is 0 for a nil or zero Array.
func (a *Array) Levels() int {
	switch {
	case a == nil || a.Memory == nil:
		return 0
	case a.level != driver.AllLevels:
		return 1
	}
	return a.shape.Levels
}

// Check refuses a nil, zero or closed Array.
func (a *Array) Check() error {
	switch {
	case a == nil || a.Memory == nil:
		return errclass.Zero("TextureArray")
	case a.Memory.Life.Uses.Closed():
		return errclass.Closed("TextureArray")
	}
	return nil
}

// Level returns a view of one level.
func (a *Array) Level(level int) (*Array, error) {
	switch err := a.Check(); {
	case err != nil:
		return nil, err
	case level < 0 || level >= a.Levels():
		return nil, errclass.Invalid("there is no level %d: the array has %d, numbered from 0", level, a.Levels())
	case a.level != driver.AllLevels:
		return a, nil
	}
	t, first := a.Memory.DType, a.texelsBefore(level)
	memory := a.Memory.At(driver.Ptr(first*t.Size()), t, flat(t, a.texelsBefore(level+1)-first))
	return &Array{Memory: memory, array: a.array, shape: a.shape, level: level}, nil
}

func (a *Array) texelsBefore(level int) (texels int) {
	for earlier := range level {
		width, height, depth := a.shape.Level(earlier)
		texels += width * max(height, 1) * max(depth, 1)
	}
	return texels
}

// Copy copies between whole's first level and another array, which recognise describes.
func Copy(w *core.Work, whole *Array, toArray bool, recognise func() (core.Operand, error)) error {
	a, err := whole.Level(0)
	if err != nil {
		return err
	}
	if life := a.Memory.Life; !life.Dev.SharesMemory(w.Queue.Dev) {
		return life.ErrOtherDevice("TextureArray")
	}
	if c := w.Queue.Capture; c != nil && c.InConditional() {
		return errclass.Unsupported("the body of a conditional cannot copy a TextureArray; use a kernel and a Surface")
	}
	other, err := recognise()
	if err != nil {
		return err
	}
	texels := a.Memory.Operand()
	if toArray {
		err = transfer.Use(w, &texels, &other)
	} else {
		err = transfer.Use(w, &other, &texels)
	}
	if err == nil && other.Buffer != nil {
		err = other.Buffer.CheckAddress()
	}
	if err != nil {
		return err
	}
	// The driver copies only dense memory, and would wait for the stream to reach any but the device's.
	dense, err := transfer.PrepareDense(w, &other, other.Kind != driver.Device || !other.Contiguous || !other.Reachable)
	if err != nil {
		return err
	}
	if toArray {
		return a.store(w, dense, &other)
	}
	return a.load(w, &other, dense)
}

func (a *Array) store(w *core.Work, dense, src *core.Operand) (err error) {
	if src.Host != nil {
		err = transfer.FromHost(w, dense, src)
	} else if dense != src {
		err = transfer.Move(w, dense, src)
	}
	if err == nil {
		err = a.move(w, dense, true)
	}
	if err != nil || src.Host == nil {
		return err
	}
	return w.Sync(context.Background())
}

func (a *Array) load(w *core.Work, dst, dense *core.Operand) error {
	switch err := a.move(w, dense, false); {
	case err != nil || dense == dst:
		return err
	case dst.Host != nil:
		return w.Blocking(func() error { return transfer.ToHost(w, dst, dense) })
	}
	return transfer.Move(w, dst, dense)
}

// move is recorded in a graph as a C library's call would be.
func (a *Array) move(w *core.Work, dense *core.Operand, toArray bool) error {
	return w.OnRealQueue(func(q *core.Queue) error { return a.array.Copy(q.Driver, a.level, dense.Ptr, toArray) })
}
