package api_test

import (
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gocudacore/cuda"
)

func TestTensorMapsLoadBoxes(t *testing.T) {
	f := gpuFixture(t, hopperSource)
	const depth, height, pitch, width = 3, 20, 48, 37
	values := randomFloats(1, depth*height*pitch)
	tensor := must(f.upload(values, depth, height, pitch).SliceAxis(2, 4, 4+width, 1))
	for name, c := range map[string]struct {
		cuda.TensorMapOptions
		x, y, z int
	}{
		"inside":   {cuda.TensorMapOptions{Box: []int{2, 5, 8}, L2Promotion: 128}, 4, 3, 1},
		"outside":  {cuda.TensorMapOptions{Box: []int{2, 8, 16}}, 28, -2, 2},
		"NaN":      {cuda.TensorMapOptions{Box: []int{1, 8, 16}, FillNaN: true, FlushToZero: true}, 28, 15, 0},
		"steps":    {cuda.TensorMapOptions{Box: []int{3, 12, 4}, Steps: []int{2, 3, 1}, TF32: true}, 0, 1, 0},
		"swizzled": {cuda.TensorMapOptions{Box: []int{1, 16, 32}, Swizzle: 128}, 0, 0, 1},
	} {
		steps := append(c.Steps, 1, 1) //nolint:gocritic // nil stands for ones
		var want []float32
		for z := c.z; z < c.z+c.Box[0]; z += steps[0] {
			for y := c.y; y < c.y+c.Box[1]; y += steps[1] {
				for i := range c.Box[2] {
					x := c.x + i
					if c.Swizzle != 0 {
						x ^= y % 8 * 4
					}
					switch {
					case x < width && y >= 0 && y < height && z < depth:
						want = append(want, values[(z*height+y)*pitch+4+x])
					case c.FillNaN:
						want = append(want, float32(math.NaN()))
					default:
						want = append(want, 0)
					}
				}
			}
		}
		m, got := must(tensor.TensorMap(&c.TensorMapOptions)), make([]float32, len(want))
		f.ok(f.run(f.s, "load_box", m, c.x, c.y, c.z, got, 4*len(got)))
		assert.InDeltaSlice(t, want, got, 0, name)
	}
}

func TestTensorMapsOfEveryWidth(t *testing.T) {
	f := gpuFixture(t, hopperSource)
	raw := must(f.upload(randomFloats(2, 16), 1, 1, 16).View(cuda.Uint8))
	for _, elem := range []cuda.DType{
		cuda.Bool, cuda.Int8, cuda.Int16, cuda.Uint16, cuda.Float16, cuda.BFloat16, cuda.Int32, cuda.Uint32, cuda.Int64, cuda.Float64, cuda.Complex64,
	} {
		m, got := must(must(raw.View(elem)).TensorMap(&cuda.TensorMapOptions{Box: []int{1, 1, 32 / elem.Size()}})), make([]uint8, 32)
		f.ok(f.run(f.s, "load_box", m, 16/elem.Size(), 0, 0, got, 32))
		assert.Equal(t, read[uint8](t, f.s, raw)[16:48], got, elem)
	}
	_, err := must(raw.Reshape(2, 1, 32)).TensorMap(&cuda.TensorMapOptions{Box: []int{1, 1, 16}, Interleave: 32, Swizzle: 32})
	require.NoError(t, err)
}

func TestATensorMapIsAUseOfItsBuffer(t *testing.T) {
	f := gpuFixture(t, hopperSource)
	matrix, patch, other := f.upload(make([]float32, 16), 2, 8), f.upload([]float32{1, 2, 3, 4}), f.stream()
	m := must(matrix.TensorMap(&cuda.TensorMapOptions{Box: []int{1, 4}}))
	assert.Len(t, m.Bytes(), 128)
	f.ok(f.run(f.s, "store_box", m, 4, 1, patch, 4))
	var race *cuda.RaceError
	require.ErrorAs(t, other.Copy(make([]float32, 16), matrix), &race)
	assert.Equal(t, append(make([]float32, 12), 1, 2, 3, 4), read[float32](t, f.s, matrix))

	reader := must(must(matrix.Reshape(1, 2, 8)).TensorMap(&cuda.TensorMapOptions{Box: []int{1, 1, 4}, ReadOnly: true}))
	out := must(f.s.Alloc(cuda.Float32, 4))
	f.ok(f.run(f.s, "load_box", reader, 0, 0, 0, out, 16), other.Copy(make([]float32, 16), matrix))

	g := must(f.dev.Capture(func(s *cuda.Stream) error { return f.run(s, "load_box", reader, 4, 1, 0, out, 16) }))
	f.ok(matrix.Close())
	require.ErrorIs(t, f.run(f.s, "store_box", m, 4, 1, patch, 4), cuda.ErrClosed)
	assert.Nil(t, m.Bytes())
	f.upload(repeat(float32(9), 16)) // would take the memory, had it been freed
	f.ok(f.s.LaunchGraph(g))
	assert.Equal(t, []float32{1, 2, 3, 4}, read[float32](t, f.s, out))

	require.ErrorContains(t, f.run(f.s, "rotate", reader, out), "__grid_constant__")
	require.ErrorIs(t, f.run(f.s, "store_box", patch, 0, 0, patch, 4), cuda.ErrInvalid)
	require.ErrorIs(t, f.run(f.s, "store_box", (*cuda.TensorMap)(nil), 0, 0, patch, 4), cuda.ErrInvalid)
}

func TestTensorMapsNameTheRuleThatIsBroken(t *testing.T) {
	dev := testDevice(t)
	matrix := must(dev.Stream().Alloc(cuda.Float32, 8, 64))
	box := func(extents ...int) cuda.TensorMapOptions { return cuda.TensorMapOptions{Box: extents} }
	for says, c := range map[string]struct {
		b    *cuda.Buffer
		opts cuda.TensorMapOptions
	}{
		"Box is []":             {matrix, box()},
		"Box is [257 4]":        {matrix, box(257, 4)},
		"multiple of 16":        {matrix, box(2, 3)},
		"has 262144 bytes":      {matrix, box(256, 256)},
		"has 4 bytes":           {must(matrix.Reshape(2, 4, 64)), cuda.TensorMapOptions{Box: []int{1, 1, 1}, Interleave: 16}},
		"must be dense":         {must(matrix.Transpose()), box(4, 4)},
		"aligned to 16":         {must(matrix.SliceAxis(1, 1, 9, 1)), box(4, 4)},
		"stride of 8 bytes":     {must(matrix.Reshape(256, 2)), box(4, 4)},
		"stride of -256 bytes":  {must(matrix.SliceAxis(0, 0, 8, -1)), box(4, 4)},
		"each extent":           {must(matrix.Slice(0, 0)), box(4, 4)},
		"has 6 axes":            {must(matrix.Reshape(1, 1, 1, 1, 8, 64)), box(1, 1, 1, 1, 4, 4)},
		"complex128 has 16":     {must(matrix.View(cuda.Complex128)), box(4, 4)},
		"more than the 32":      {matrix, cuda.TensorMapOptions{Box: []int{4, 16}, Swizzle: 32}},
		"Swizzle is 3":          {matrix, cuda.TensorMapOptions{Swizzle: 3}},
		"L2Promotion is 1":      {matrix, cuda.TensorMapOptions{L2Promotion: 1}},
		"at least 3 axes":       {matrix, cuda.TensorMapOptions{Interleave: 16}},
		"Steps is [9 1]":        {matrix, cuda.TensorMapOptions{Box: []int{4, 4}, Steps: []int{9, 1}}},
		"along the last axis":   {matrix, cuda.TensorMapOptions{Box: []int{4, 4}, Steps: []int{1, 2}}},
		"FillNaN needs":         {must(matrix.View(cuda.Int32)), cuda.TensorMapOptions{FillNaN: true}},
		"need float32 elements": {must(matrix.View(cuda.Float64)), cuda.TensorMapOptions{TF32: true}},
	} {
		_, err := c.b.TensorMap(&c.opts)
		require.ErrorIs(t, err, cuda.ErrInvalid, says)
		require.ErrorContains(t, err, says)
	}
	if _, err := matrix.TensorMap(&cuda.TensorMapOptions{Box: []int{4, 4}}); dev.Properties().Major < 9 {
		require.ErrorIs(t, err, cuda.ErrNotSupported)
	} else {
		require.NoError(t, err)
	}
}
