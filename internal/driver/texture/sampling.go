package texture

import (
	"math"

	"github.com/gocudacore/cuda/internal/driver"
	"github.com/gocudacore/cuda/internal/errclass"
	"github.com/gocudacore/cuda/internal/object/ctype"
)

const maxAnisotropy = 16

// Options are package cuda's TextureOptions.
type Options struct {
	Address                                       [3]driver.AddressMode
	BorderColor                                   [4]float64
	Linear, MipmapLinear, ExactTrilinear          bool
	NormalizedCoordinates, NormalizedValues, SRGB bool
	SeamlessCubemap                               bool
	MaxAnisotropy                                 int
	LevelBias, MinLevel, MaxLevel                 float64
}

// A Sampled is what the rules need to know of a texture's source.
type Sampled struct {
	Texel   driver.Texel
	Levels  int
	Cubemap bool
	// Indexed is set for one row of ordinary memory.
	Indexed bool
}

// Sampling checks the options against a source.
func Sampling(source Sampled, o Options) (driver.Sampling, error) {
	asInteger := isInteger(source.Texel) && !o.NormalizedValues
	if o.MaxLevel == 0 {
		o.MaxLevel = max(float64(source.Levels-1), o.MinLevel)
	}
	s := driver.Sampling{
		Address: o.Address, Linear: o.Linear, MipmapLinear: o.MipmapLinear, ExactTrilinear: o.ExactTrilinear,
		NormalizedCoordinates: o.NormalizedCoordinates, AsInteger: asInteger, SRGB: o.SRGB, Seamless: o.SeamlessCubemap,
		MaxAnisotropy: o.MaxAnisotropy, LevelBias: float32(o.LevelBias), MinLevel: float32(o.MinLevel), MaxLevel: float32(o.MaxLevel),
	}
	for i, value := range o.BorderColor {
		if s.Border[i] = math.Float32bits(float32(value)); asInteger {
			if !holds(source.Texel, value) {
				return s, errclass.Invalid("BorderColor has %v, which the texture's integers cannot hold", value)
			}
			s.Border[i] = uint32(int64(value))
		}
	}
	if err := o.checkCoordinates(source); err != nil {
		return s, err
	}
	return s, o.checkValues(source.Texel, asInteger)
}

func (o *Options) checkCoordinates(source Sampled) error {
	for _, mode := range o.Address {
		switch {
		case mode < driver.Clamp || mode > driver.Border:
			return errclass.Invalid("%d is not an AddressMode", mode)
		case (mode == driver.Wrap || mode == driver.Mirror) && !o.NormalizedCoordinates:
			return errclass.Invalid("AddressWrap and AddressMirror need NormalizedCoordinates")
		}
	}
	switch {
	case source.Indexed && (o.Linear || o.NormalizedCoordinates || o.Address != [3]driver.AddressMode{}):
		return errclass.Invalid("a Buffer of one axis is read by index, with no Linear, Address or NormalizedCoordinates; give it two axes, or use a TextureArray")
	case source.Levels > 1 && !o.NormalizedCoordinates:
		return errclass.Invalid("a mipmap needs NormalizedCoordinates; or make the texture of one Level")
	case o.SeamlessCubemap && !source.Cubemap:
		return errclass.Invalid("SeamlessCubemap needs a Cubemap array")
	case o.MaxAnisotropy < 0 || o.MaxAnisotropy > maxAnisotropy:
		return errclass.Invalid("MaxAnisotropy is %d; want 0 to %d", o.MaxAnisotropy, maxAnisotropy)
	case o.MinLevel < 0 || o.MinLevel > o.MaxLevel || math.IsNaN(o.MinLevel+o.MaxLevel+o.LevelBias):
		return errclass.Invalid("MinLevel is %v, MaxLevel %v and LevelBias %v; want numbers, with 0 <= MinLevel <= MaxLevel", o.MinLevel, o.MaxLevel, o.LevelBias)
	}
	return nil
}

func (o *Options) checkValues(texel driver.Texel, asInteger bool) error {
	switch {
	case o.NormalizedValues && (!isInteger(texel) || texel.Size > 2):
		return errclass.Invalid("NormalizedValues needs integers of 8 or 16 bits")
	case asInteger && (o.Linear || o.MipmapLinear):
		return errclass.Invalid("integers cannot be interpolated; set NormalizedValues, or use floats")
	case o.SRGB && (!o.NormalizedValues || texel.Kind != ctype.Uint || texel.Size != 1):
		return errclass.Invalid("SRGB needs uint8 channels and NormalizedValues")
	}
	return nil
}

func holds(t driver.Texel, value float64) bool {
	span, least := math.Ldexp(1, 8*t.Size), 0.0
	if t.Kind == ctype.Int {
		least = -span / 2
	}
	return value == math.Trunc(value) && value >= least && value < least+span
}
