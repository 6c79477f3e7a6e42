package api_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gocudacore/cuda"
)

func TestDeviceAttributes(t *testing.T) {
	dev := testDevice(t)
	p, all := dev.Properties(), must(dev.Attributes())
	for name, want := range map[string]int{
		"warp_size": 32, "multiprocessor_count": p.Multiprocessors, "compute_capability_major": p.Major,
		"max_grid_dim_y": p.MaxGrid.Y, "max_shared_memory_per_block_optin": p.MaxSharedBytesPerBlock, "unified_addressing": 1,
	} {
		assert.Equal(t, want, must(dev.Attribute(name)), name)
		assert.Equal(t, want, all[name], name)
	}
	for _, name := range []string{"", "WarpSize"} {
		_, err := dev.Attribute(name)
		require.ErrorIs(t, err, cuda.ErrInvalid)
	}
	if _, err := dev.Attribute("maximum_texture2d_width"); dev.IsCPU() {
		require.ErrorIs(t, err, cuda.ErrNotSupported)
	} else {
		require.NoError(t, err)
		assert.Greater(t, len(all), 125)
	}
}

func TestKernelAttributesAndParameters(t *testing.T) {
	f := loadFixture(t, testDevice(t), schedulingSource)
	k, p := f.kernel("bounded"), f.dev.Properties()
	assert.Equal(t, []cuda.Parameter{
		{Name: "c", Type: "char", Size: 1}, {Name: "in", Type: "const float*", Offset: 8, Size: 8},
		{Name: "pair", Type: "Pair", Offset: 16, Size: 16}, {Name: "out", Type: "float*", Offset: 32, Size: 8},
	}, k.Parameters())
	a := must(k.Attributes())
	assert.Equal(t, []int{192, 768, p.MaxSharedBytesPerBlock - 768, -1}, []int{a.MaxThreadsPerBlock, a.StaticSharedBytes, a.MaxSharedBytes, a.SharedCarveout})
	require.ErrorIs(t, k.SetSharedCarveout(101), cuda.ErrInvalid)
	assert.Equal(t, f.dev.IsCPU(), k.Handle() == 0)
	if !f.dev.IsCPU() {
		assert.Positive(t, a.Registers)
		assert.Equal(t, 10*p.Major+p.Minor, a.BinaryVersion)
		f.ok(k.SetSharedCarveout(25))
		assert.Equal(t, 25, must(k.Attributes()).SharedCarveout)
	}
}

func TestOccupancy(t *testing.T) {
	f := loadFixture(t, testDevice(t), schedulingSource)
	k, p := f.kernel("bounded"), f.dev.Properties()
	assert.Equal(t, p.MaxThreadsPerMultiprocessor/128, must(k.ActiveBlocks(128, 0)))
	assert.Zero(t, must(k.ActiveBlocks(193, 0)))
	assert.Zero(t, must(k.ActiveBlocks(32, 1<<30)))

	assert.Equal(t, must(k.Attributes()).MaxSharedBytes, must(k.AvailableSharedBytes(1, 64)))
	for _, blocks := range []int{2, 3, 7} {
		bytes := must(k.AvailableSharedBytes(blocks, 64))
		assert.Equal(t, blocks, must(k.ActiveBlocks(64, bytes)))
		assert.Less(t, must(k.ActiveBlocks(64, bytes+1)), blocks)
	}

	perThread := func(threads int) int { return 300 * threads }
	for _, limit := range []int{0, 100, 5} {
		threads, blocks, err := k.BestBlockSize(limit, perThread)
		require.NoError(t, err)
		assert.Equal(t, must(k.ActiveBlocks(threads, perThread(threads)))*p.Multiprocessors, blocks)
		assert.True(t, limit == 0 || threads <= limit)
		for other := 32; other <= 192 && (limit == 0 || other <= limit); other += 32 {
			assert.LessOrEqual(t, other*must(k.ActiveBlocks(other, perThread(other)))*p.Multiprocessors, threads*blocks)
		}
	}

	_, noThreads := k.ActiveBlocks(0, 0)
	_, tooMany := k.AvailableSharedBytes(1000, 64)
	_, _, noneFits := k.BestBlockSize(0, func(int) int { return 1 << 30 })
	_, _, negative := k.BestBlockSize(-1, nil)
	for _, err := range []error{noThreads, tooMany, noneFits, negative} {
		require.ErrorIs(t, err, cuda.ErrInvalid)
	}
}
