package api_test

import (
	_ "embed"
	"math"
	"math/rand/v2"
	"reflect"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gocudacore/cuda"
)

//go:embed testdata/textures.cu
var texturesSource string

// A point is x, y, z or a layer, and a mipmap level.
type point = [4]float32

func (f *fixture) textureArray(texels any, opts *cuda.TextureArrayOptions, shape ...int) *cuda.TextureArray {
	f.t.Helper()
	a, err := f.dev.NewTextureArray(must(cuda.DTypeOf(reflect.ValueOf(texels).Index(0).Interface())), opts, shape...)
	f.ok(err, f.s.CopyToTextureArray(a, texels))
	return a
}

func sample[T any](f *fixture, kernel string, texture *cuda.Texture, at ...point) []T {
	f.t.Helper()
	out := make([]T, len(at))
	f.ok(f.s.Launch(f.kernel(kernel), cuda.LaunchConfig{Grid: one.Grid, Block: cuda.Dim3{X: len(at)}}, texture, at, out))
	return out
}

func TestTexturesOfEveryShape(t *testing.T) {
	f := gpuFixture(t, texturesSource)
	values, layered := randomFloats(1, 60), &cuda.TextureArrayOptions{Layered: true}
	padded := must(must(f.s.Alloc(cuda.Float32, 6, 32)).SliceAxis(1, 0, 10, 1))
	f.ok(f.s.Copy(padded, values))
	for _, c := range []struct {
		kernel string
		source interface {
			NewTexture(*cuda.TextureOptions) (*cuda.Texture, error)
		}
		width, height int
	}{
		{"fetch", f.upload(values), 60, 1},
		{"sample2", padded, 10, 6},
		{"sample2", f.upload(values, 1, 60), 60, 1},
		{"sample1", f.textureArray(values, nil, 60), 60, 1},
		{"sample2", f.textureArray(values, nil, 6, 10), 10, 6},
		{"sample3", f.textureArray(values, nil, 3, 4, 5), 5, 4},
		{"sample_layer1", f.textureArray(values, layered, 6, 10), 10, 6},
		{"sample_layer2", f.textureArray(values, layered, 3, 4, 5), 5, 4},
	} {
		at := make([]point, len(values))
		for i := range at {
			at[i] = point{float32(i%c.width) + 0.5, float32(i/c.width%c.height) + 0.5, float32(i/c.width/c.height) + 0.5}
		}
		assert.Equal(t, values, sample[float32](f, c.kernel, must(c.source.NewTexture(nil)), at...), c.kernel)
	}

	cube := f.textureArray(values[:6], &cuda.TextureArrayOptions{Cubemap: true}, 6, 1, 1)
	assert.Equal(t, values[:6], sample[float32](f, "sample_cube", must(cube.NewTexture(&cuda.TextureOptions{SeamlessCubemap: true})),
		point{1}, point{-1}, point{1: 1}, point{1: -1}, point{2: 1}, point{2: -1}))
	square := f.textureArray([]float32{1, 2, 3, 4}, &cuda.TextureArrayOptions{Gather: true}, 2, 2)
	assert.Equal(t, []point{{3, 4, 2, 1}}, sample[point](f, "gather", must(square.NewTexture(nil)), point{1, 1}))
}

func TestLinearFilteringMatchesTheFormula(t *testing.T) {
	f := gpuFixture(t, texturesSource)
	const side = 8
	values, r := randomFloats(2, side*side), rand.New(rand.NewPCG(2, 2))
	at, want := make([]point, 200), make([]float32, 200)
	for i := range at {
		x, y, u, v := r.IntN(side-1), r.IntN(side-1), float32(r.IntN(16))/16, float32(r.IntN(16))/16
		near := values[y*side+x:]
		at[i] = point{float32(x) + u + 0.5, float32(y) + v + 0.5}
		want[i] = (1-v)*((1-u)*near[0]+u*near[1]) + v*((1-u)*near[side]+u*near[side+1])
	}
	texture := must(f.textureArray(values, nil, side, side).NewTexture(&cuda.TextureOptions{Linear: true}))
	assert.InDeltaSlice(t, want, sample[float32](f, "sample2", texture, at...), 1e-3)
}

func TestAddressModes(t *testing.T) {
	f := gpuFixture(t, texturesSource)
	floats, integers := f.textureArray([]float32{1, 2, 3, 4}, nil, 1, 4), f.textureArray([]int16{1, 2, 3, 4}, nil, 1, 4)
	outside := []point{{-0.375, 0.5}, {1.375, 0.5}}
	for mode, want := range map[cuda.AddressMode][]float32{
		cuda.AddressClamp: {1, 4}, cuda.AddressWrap: {3, 2}, cuda.AddressMirror: {2, 3}, cuda.AddressBorder: {-7, -7},
	} {
		opts := &cuda.TextureOptions{Address: [3]cuda.AddressMode{mode}, NormalizedCoordinates: true, BorderColor: [4]float64{-7}}
		assert.Equal(t, want, sample[float32](f, "sample2", must(floats.NewTexture(opts)), outside...), mode)
		assert.Equal(t, []int32{int32(want[0]), int32(want[1])}, sample[int32](f, "sample_int", must(integers.NewTexture(opts)), outside...), mode)
	}
	border := must(floats.NewTexture(&cuda.TextureOptions{Address: [3]cuda.AddressMode{1: cuda.AddressBorder}, BorderColor: [4]float64{9}}))
	assert.Equal(t, []float32{4, 9}, sample[float32](f, "sample2", border, point{7, 0}, point{0, 2}))
}

func TestTexelFormats(t *testing.T) {
	f := gpuFixture(t, texturesSource)
	for want, texels := range map[int32]any{-3: []int8{-3}, 200: []uint8{200}, 60000: []uint16{60000}, -1 << 30: []int32{-1 << 30}, 7: []uint32{7}} {
		assert.Equal(t, []int32{want}, sample[int32](f, "sample_int", must(f.textureArray(texels, nil, 1, 1).NewTexture(nil)), point{}))
	}
	half := f.textureArray([]cuda.Half{cuda.NewHalf(1.5)}, nil, 1, 1)
	assert.Equal(t, []float32{1.5}, sample[float32](f, "sample2", must(half.NewTexture(nil)), point{}))

	type rgba struct{ R, G, B, A uint8 }
	colour := f.textureArray([]rgba{{0, 51, 255, 102}}, nil, 1, 1)
	got := sample[point](f, "sample_colour", must(colour.NewTexture(&cuda.TextureOptions{NormalizedValues: true})), point{})[0]
	assert.InDeltaSlice(t, []float32{0, 0.2, 1, 0.4}, got[:], 1e-6)
	got = sample[point](f, "sample_colour", must(colour.NewTexture(&cuda.TextureOptions{NormalizedValues: true, SRGB: true})), point{})[0]
	assert.InDeltaSlice(t, []float64{0, math.Pow((0.2+0.055)/1.055, 2.4), 1, 0.4}, got[:], 2e-3)
}

func TestMipmaps(t *testing.T) {
	f := gpuFixture(t, texturesSource)
	mipmap := must(f.dev.NewTextureArray(cuda.Float32, &cuda.TextureArrayOptions{Levels: 4, Surface: true}, 2, 9))
	assert.Equal(t, cuda.Stats{Buffers: 1, BytesInUse: 4 * (18 + 4 + 2 + 1)}, f.dev.Stats())
	for i, shape := range [][]int{{2, 9}, {1, 4}, {1, 2}, {1, 1}} {
		level := must(mipmap.Level(i))
		require.Equal(t, shape, level.Shape())
		f.ok(f.s.CopyToTextureArray(level, repeat(float32(10*i), shape[0]*shape[1])), level.Close())
	}
	_, err := mipmap.Level(4)
	require.ErrorIs(t, err, cuda.ErrInvalid)

	levels := []point{{3: 0}, {3: 1.25}, {3: 3}}
	opts := &cuda.TextureOptions{NormalizedCoordinates: true}
	assert.Equal(t, []float32{0, 10, 30}, sample[float32](f, "sample_level", must(mipmap.NewTexture(opts)), levels...))
	opts.MipmapLinear, opts.ExactTrilinear, opts.MinLevel, opts.MaxLevel = true, true, 1, 2
	assert.Equal(t, []float32{10, 12.5, 20}, sample[float32](f, "sample_level", must(mipmap.NewTexture(opts)), levels...))

	second := must(mipmap.Level(2))
	f.ok(f.run(f.s, "scale_surface", must(second.NewSurface()), 2))
	assert.Equal(t, []float32{40, 20}, sample[float32](f, "sample2", must(second.NewTexture(nil)), point{0}, point{1}))
}

func TestTextureArraysCopyWithEveryKindOfArray(t *testing.T) {
	f := gpuFixture(t, texturesSource)
	a := must(f.dev.NewTextureArray(must(cuda.DTypeOf([2]float32{})), nil, 2, 3, 5))
	kinds := []func() *cuda.Buffer{
		func() *cuda.Buffer { return must(f.s.Alloc(cuda.Float32, 60)) },
		func() *cuda.Buffer { return must(f.s.AllocPinned(cuda.Float32, 30, 2)) },
		func() *cuda.Buffer { return must(f.s.AllocManaged(cuda.Float32, 60)) },
		func() *cuda.Buffer { return must(must(f.s.Alloc(cuda.Float32, 6, 10)).Transpose()) },
	}
	for i, kind := range kinds {
		f.directlyAndCaptured(func(run func(func(*cuda.Stream) error) error) {
			want, src, dst, got := randomFloats(uint64(i), 60), kind(), kind(), make([]float32, 60)
			f.ok(f.s.CopyToTextureArray(a, got), f.s.Copy(src, want), run(func(s *cuda.Stream) error {
				f.ok(s.CopyToTextureArray(a, src))
				return s.CopyFromTextureArray(dst, a)
			}))
			assert.Equal(t, want, read[float32](t, f.s, dst))
			f.ok(f.s.CopyFromTextureArray(got, a))
			assert.Equal(t, want, got)
		})
	}
	require.ErrorContains(t, f.s.CopyToTextureArray(a, make([]float32, 59)), "59")
	require.ErrorContains(t, f.s.CopyFromTextureArray(make([]int32, 60), a), "never converts")
}

func TestTexturesAndSurfacesHoldTheirMemory(t *testing.T) {
	f := gpuFixture(t, texturesSource)
	at, out, other := f.upload([]point{{1, 0}}), f.upload([]float32{0}), f.stream()
	before := f.dev.Stats()
	a := f.textureArray([]float32{1, 2}, &cuda.TextureArrayOptions{Surface: true}, 1, 2)
	texture, surface := must(a.NewTexture(nil)), must(a.NewSurface())
	scale := func(s *cuda.Stream) error {
		return s.Launch(f.kernel("scale_surface"), cuda.LaunchConfig{Grid: one.Grid, Block: cuda.Dim3{X: 2}}, surface, 3)
	}
	f.ok(scale(f.s))
	var race *cuda.RaceError
	require.ErrorAs(t, f.run(other, "sample2", texture, at, out), &race)
	require.ErrorAs(t, other.CopyFromTextureArray(make([]float32, 2), a), &race)

	f.ok(a.Close(), f.run(f.s, "by_handle", []uint64{texture.Handle()}, 0, out))
	assert.Equal(t, []float32{3}, read[float32](t, f.s, out))
	g := must(f.dev.Capture(func(s *cuda.Stream) error {
		f.ok(scale(s))
		return f.run(s, "sample2", texture, at, out)
	}))
	assert.Empty(t, must(g.Describe(g.Nodes()[0])).Writes, "the array has no address, so it must not pass for a Buffer")
	f.ok(cuda.Close(texture, surface), f.s.LaunchGraph(g))
	assert.Equal(t, []float32{18}, read[float32](t, f.s, out))
	require.ErrorIs(t, scale(f.s), cuda.ErrClosed)
	assert.Equal(t, before.Buffers+1, f.dev.Stats().Buffers)
	f.ok(g.Close())
	collectUntil(t, func() bool { return f.dev.Stats() == before })

	must(f.textureArray([]float32{1}, nil, 1).NewTexture(nil))
	collectUntil(t, func() bool { return f.dev.Stats() == before })
	f.ok(cuda.Close(at, out))
}

func TestTextureMistakes(t *testing.T) {
	f := gpuFixture(t, texturesSource)
	a := f.textureArray([]float32{1}, &cuda.TextureArrayOptions{Surface: true}, 1, 1)
	texture, surface, memory := must(a.NewTexture(nil)), must(a.NewSurface()), must(f.s.Alloc(cuda.Float32, 4, 33))
	failure := func(_ any, err error) error { return err }
	for says, err := range map[string]error{
		"got a Surface":       f.run(f.s, "sample2", surface, nil, nil),
		"got a Texture":       f.run(f.s, "scale_surface", texture, 1),
		"argument 0":          f.run(f.s, "by_handle", texture, 0, nil),
		"argument 1":          f.run(f.s, "by_handle", nil, texture, nil),
		"Texture is nil":      f.run(f.s, "sample2", new(cuda.Texture), nil, nil),
		"without the Surface": failure(f.textureArray([]float32{1}, nil, 1).NewSurface()),
		"maximum_texture":     failure(f.dev.NewTextureArray(cuda.Uint8, nil, 1<<24)),
		"132 bytes apart":     failure(memory.NewTexture(nil)),
		"must be aligned":     failure(must(memory.Slice(1, 2)).NewTexture(nil)),
	} {
		require.ErrorIs(t, err, cuda.ErrInvalid, says)
		require.ErrorContains(t, err, says)
	}
	require.ErrorIs(t, failure(f.dev.NewTextureArray(cuda.Float32, nil, 1<<14, 1<<14, 1<<14)), cuda.ErrOutOfMemory)
	copyIn := func(s *cuda.Stream) error { return s.CopyToTextureArray(a, memory) }
	require.ErrorIs(t, f.s.If(f.upload([]int32{1}), copyIn, nil), cuda.ErrNotSupported)
	limited := openDevice(t, cuda.DeviceOptions{MemoryLimit: 1000})
	kept := must(limited.NewTextureArray(cuda.Uint8, nil, 600))
	require.ErrorIs(t, failure(limited.NewTextureArray(cuda.Uint8, nil, 600)), cuda.ErrOutOfMemory)
	f.ok(kept.Close())
}

func TestTheCPUDeviceRefusesTextures(t *testing.T) {
	dev := testDevice(t)
	if !dev.IsCPU() {
		t.Skip("is about the CPU device")
	}
	_, err := dev.NewTextureArray(cuda.Float32, nil, 2, 2)
	require.ErrorIs(t, err, cuda.ErrNotSupported)
	_, err = must(dev.Stream().Alloc(cuda.Float32, 4)).NewTexture(nil)
	require.ErrorIs(t, err, cuda.ErrNotSupported)
}
