package cuda

import (
	"encoding/binary"
	"runtime"
	"strings"

	"github.com/gocudacore/cuda/internal/driver"
	"github.com/gocudacore/cuda/internal/driver/texture"
	"github.com/gocudacore/cuda/internal/object/ctype"
)

// A Texture lets kernels sample a [TextureArray] or a [Buffer]. Pass it for a cudaTextureObject_t parameter; the
// launch counts as reading that memory. It holds the memory until it is closed, even if the array is closed first.
type Texture struct{ bound *binding }

// A Surface lets kernels read and write a [TextureArray]. Pass it for a cudaSurfaceObject_t parameter; the launch
// counts as writing the array. It holds the memory until it is closed, even if the array is closed first.
type Surface struct{ bound *binding }

// AddressMode says what a texture gives for a coordinate outside it.
type AddressMode int

// The address modes. AddressWrap and AddressMirror need normalized coordinates.
const (
	// AddressClamp repeats the edge.
	AddressClamp AddressMode = iota
	// AddressWrap repeats the texture.
	AddressWrap
	// AddressMirror repeats the texture, reflecting every other copy.
	AddressMirror
	// AddressBorder gives the BorderColor.
	AddressBorder
)

// TextureOptions say how a Texture is sampled. nil or the zero value reads the nearest texel as it is stored, by
// coordinates that count texels and are clamped.
type TextureOptions struct {
	// Address has a mode for each of x, y and z.
	Address [3]AddressMode
	// BorderColor has a value for each channel, as the kernel would read it.
	BorderColor [4]float64
	// Linear interpolates between texels, and MipmapLinear between levels. ExactTrilinear forbids the hardware's
	// shortcuts in the latter.
	Linear, MipmapLinear, ExactTrilinear bool
	// NormalizedCoordinates makes each axis run from 0 to 1. A mipmap needs it.
	NormalizedCoordinates bool
	// NormalizedValues reads integers of 8 or 16 bits as floats from 0, or -1, to 1. SRGB then makes colours linear.
	NormalizedValues, SRGB bool
	// SeamlessCubemap interpolates across the edges of a cube's faces.
	SeamlessCubemap bool
	// MaxAnisotropy is up to 16.
	MaxAnisotropy int
	// LevelBias is added to the mipmap level that a gradient picks, which is then kept from MinLevel to MaxLevel.
	// A MaxLevel of 0 is the last.
	LevelBias, MinLevel, MaxLevel float64
}

// NewTexture returns a texture of a, with all its levels.
func (a *TextureArray) NewTexture(opts *TextureOptions) (*Texture, error) {
	if err := a.check(); err != nil {
		return nil, failed("NewTexture", err)
	}
	sampled := texture.Sampled{Texel: a.shape.Texel, Levels: a.Levels(), Cubemap: a.shape.Cubemap}
	return newTexture(a.memory, driver.TextureSource{Array: a.array, Level: a.level}, sampled, opts)
}

// NewTexture returns a texture of b's own memory, whose elements are as for [Device.NewTextureArray]. With one axis
// it is read by tex1Dfetch, and with two by tex2D. The address and the rows must be multiples of the attributes
// texture_alignment and texture_pitch_alignment.
func (b *Buffer) NewTexture(opts *TextureOptions) (*Texture, error) {
	if err := b.checkAddress(); err != nil {
		return nil, failed("NewTexture", err)
	}
	source, err := texture.Linear(b.ptr, b.dtype.t, b.layout)
	if err != nil {
		return nil, failed("NewTexture", err)
	}
	return newTexture(b, source, texture.Sampled{Texel: source.Texel, Levels: 1, Indexed: source.Height == 0}, opts)
}

func newTexture(memory *Buffer, source driver.TextureSource, sampled texture.Sampled, opts *TextureOptions) (*Texture, error) {
	sampling, err := texture.Sampling(sampled, opts.internal())
	if err != nil {
		return nil, failed("NewTexture", err)
	}
	b, err := bind("Texture", memory, func(t driver.Texturer) (driver.Binding, error) { return t.NewTexture(source, sampling) })
	if err != nil {
		return nil, err
	}
	return &Texture{b}, nil
}

// NewSurface returns a surface of a, or of the first level of a mipmap. The array needs [TextureArrayOptions.Surface].
func (a *TextureArray) NewSurface() (*Surface, error) {
	level, err := a.view(0)
	if err == nil && !a.shape.Surface {
		err = invalid("the array was made without the Surface option")
	}
	if err != nil {
		return nil, failed("NewSurface", err)
	}
	b, err := bind("Surface", level.memory, func(t driver.Texturer) (driver.Binding, error) { return t.NewSurface(level.array, level.level) })
	if err != nil {
		return nil, err
	}
	return &Surface{b}, nil
}

// Handle returns the cudaTextureObject_t, to be put in a struct or in device memory, or 0 once t is closed.
// As with [Buffer.Ptr], use through it is not tracked.
func (t *Texture) Handle() uint64 { return t.binding().handle() }

// Handle is [Texture.Handle] for a surface.
func (s *Surface) Handle() uint64 { return s.binding().handle() }

// Close ends the texture. It is destroyed after the work that uses it, once no graph holds it. Close waits
// for no more than [Buffer.Close] does.
func (t *Texture) Close() error { return t.binding().close("Texture") }

// Close ends the surface. It is destroyed after the work that uses it, once no graph holds it. Close waits
// for no more than [Buffer.Close] does.
func (s *Surface) Close() error { return s.binding().close("Surface") }

func (t *Texture) packArgument(w *work, p *parameter, dst []byte) error {
	return t.binding().pack("Texture", w, p, dst)
}

func (s *Surface) packArgument(w *work, p *parameter, dst []byte) error {
	return s.binding().pack("Surface", w, p, dst)
}

func (t *Texture) binding() *binding {
	if t == nil {
		return nil
	}
	return t.bound
}

func (s *Surface) binding() *binding {
	if s == nil {
		return nil
	}
	return s.bound
}

// A binding is a texture or a surface. Its life holds the memory's.
type binding struct {
	life    *resource
	object  driver.Binding
	memory  *Buffer
	cleanup runtime.Cleanup
}

func bind(kind string, memory *Buffer, create func(driver.Texturer) (driver.Binding, error)) (b *binding, err error) {
	d, held := memory.life.dev, memory.life
	err = d.call("New"+kind, func() error {
		texturer, err := d.texturer()
		if err != nil {
			return err
		}
		if err := held.acquire(); err != nil {
			return err
		}
		object, err := create(texturer)
		if err != nil {
			held.release()
			return err
		}
		life := new(resource)
		destroy := func() error {
			life.afterUsers(func() error {
				defer held.release()
				return object.Destroy()
			})
			return nil
		}
		if err := d.register(life, kind, releaseFunc(destroy)); err != nil {
			return err
		}
		b = &binding{life: life, object: object, memory: memory}
		b.cleanup = backstop(b, life)
		return nil
	})
	return b, err
}

func (b *binding) handle() uint64 {
	if b == nil || b.life.uses.Closed() {
		return 0
	}
	return b.object.Handle()
}

func (b *binding) close(kind string) error {
	if b == nil {
		return failed(kind+".Close", errZero(kind))
	}
	b.cleanup.Stop()
	defer runtime.KeepAlive(b)
	return failed(kind+".Close", b.life.close())
}

func (b *binding) pack(kind string, w *work, p *parameter, dst []byte) error {
	if b == nil {
		return errZero(kind)
	}
	writes := kind == "Surface"
	if !takesHandle(p, writes) {
		return invalid("got a %s, which is for a cuda%sObject_t", kind, kind)
	}
	if err := w.checkSameGPU(b.life, kind); err != nil {
		return err
	}
	if err := w.hold(b.life); err != nil {
		return err
	}
	w.share(hold{resource: b.memory.life, buffer: b.memory, writes: writes})
	binary.LittleEndian.PutUint64(dst, b.object.Handle())
	return w.useSpecial(b.memory, writes)
}

// takesHandle goes by the typedef's name where the code kept it: both kinds of handle are unsigned long long.
func takesHandle(p *parameter, surface bool) bool {
	name := strings.ToLower(p.Type.Name)
	switch {
	case p.Size != 8 || name == "size_t" || p.class != byEither && p.Type.Kind != ctype.Uint:
		return false
	case surface:
		return !strings.Contains(name, "textureobject") && name != "cutexobject"
	}
	return !strings.Contains(name, "surfaceobject") && name != "cusurfobject"
}

func (o *TextureOptions) internal() texture.Options {
	if o == nil {
		return texture.Options{}
	}
	internal := texture.Options{
		BorderColor: o.BorderColor, Linear: o.Linear, MipmapLinear: o.MipmapLinear, ExactTrilinear: o.ExactTrilinear,
		NormalizedCoordinates: o.NormalizedCoordinates, NormalizedValues: o.NormalizedValues, SRGB: o.SRGB,
		SeamlessCubemap: o.SeamlessCubemap, MaxAnisotropy: o.MaxAnisotropy,
		LevelBias: o.LevelBias, MinLevel: o.MinLevel, MaxLevel: o.MaxLevel,
	}
	for axis, mode := range o.Address {
		internal.Address[axis] = driver.AddressMode(mode)
	}
	return internal
}
