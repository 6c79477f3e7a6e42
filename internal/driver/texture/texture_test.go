package texture

import (
	"math"
	"reflect"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gocudacore/cuda/internal/arrays/dtype"
	"github.com/gocudacore/cuda/internal/arrays/strides"
	"github.com/gocudacore/cuda/internal/driver"
	"github.com/gocudacore/cuda/internal/errclass"
	"github.com/gocudacore/cuda/internal/object/ctype"
)

func TestLevelsHalveEveryAxisButLayers(t *testing.T) {
	for _, c := range []struct {
		options      ArrayOptions
		shape, third []int
	}{
		{ArrayOptions{}, []int{9}, []int{2}},
		{ArrayOptions{}, []int{12, 3, 8}, []int{3, 1, 2}},
		{ArrayOptions{Layered: true}, []int{12, 8}, []int{12, 2}},
		{ArrayOptions{Layered: true, Cubemap: true}, []int{12, 8, 8}, []int{12, 2, 2}},
	} {
		c.options.Levels = 3
		a, err := Array(dtype.Float32, c.shape, c.options)
		require.NoError(t, err)
		assert.Equal(t, c.shape, LevelShape(a, 0))
		assert.Equal(t, c.third, LevelShape(a, 2))
	}
}

func TestRefusals(t *testing.T) {
	three, err := dtype.Of(reflect.TypeFor[[3]uint8]())
	require.NoError(t, err)
	failure := func(_ any, err error) error { return err }
	bytes := Sampled{Texel: driver.Texel{Kind: ctype.Uint, Size: 1, Channels: 1}, Levels: 1}
	floats := Sampled{Texel: driver.Texel{Kind: ctype.Float, Size: 4, Channels: 1}, Levels: 1}
	for says, err := range map[string]error{
		"cannot be a float64":  failure(Array(dtype.Float64, []int{1}, ArrayOptions{})),
		"want 1, 2 or 4":       failure(Array(three, []int{1}, ArrayOptions{})),
		"shape is []":          failure(Array(dtype.Int8, nil, ArrayOptions{})),
		"shape is [2 0]":       failure(Array(dtype.Int8, []int{2, 0}, ArrayOptions{})),
		"a cubemap's":          failure(Array(dtype.Int8, []int{12, 2, 2}, ArrayOptions{Cubemap: true})),
		"a Layered array's":    failure(Array(dtype.Int8, []int{2}, ArrayOptions{Layered: true})),
		"Gather needs":         failure(Array(dtype.Int8, []int{2}, ArrayOptions{Gather: true})),
		"has room for 2":       failure(Array(dtype.Int8, []int{64, 3}, ArrayOptions{Layered: true, Levels: 3})),
		"want 1 or 2 extents":  failure(Linear(0, dtype.Int8, strides.Layout{Elem: 1})),
		"want dense rows":      failure(Linear(0, dtype.Int8, strides.Layout{Shape: []int{2, 2}, Strides: []int{0, 1}, Elem: 1})),
		"not an AddressMode":   failure(Sampling(floats, Options{Address: [3]driver.AddressMode{2: 4}})),
		"AddressMirror need":   failure(Sampling(floats, Options{Address: [3]driver.AddressMode{driver.Wrap}})),
		"read by index":        failure(Sampling(Sampled{Indexed: true}, Options{Linear: true})),
		"a mipmap needs":       failure(Sampling(Sampled{Levels: 2}, Options{})),
		"needs a Cubemap":      failure(Sampling(floats, Options{SeamlessCubemap: true})),
		"MaxAnisotropy is 17":  failure(Sampling(floats, Options{MaxAnisotropy: 17})),
		"MinLevel is 2":        failure(Sampling(floats, Options{MinLevel: 2, MaxLevel: 1})),
		"LevelBias NaN":        failure(Sampling(floats, Options{LevelBias: math.NaN()})),
		"of 8 or 16 bits":      failure(Sampling(floats, Options{NormalizedValues: true})),
		"be interpolated":      failure(Sampling(bytes, Options{Linear: true})),
		"SRGB needs":           failure(Sampling(bytes, Options{SRGB: true})),
		"BorderColor has 256,": failure(Sampling(bytes, Options{BorderColor: [4]float64{256}})),
	} {
		require.ErrorIs(t, err, errclass.ErrInvalid, says)
		require.ErrorContains(t, err, says)
	}
}
