package api_test

import (
	"context"
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gocudacore/cuda"
)

func TestBlocksGivesTheGridAndTheBlock(t *testing.T) {
	dev := testDevice(t)
	shape := must(must(dev.Compile(`__global__ void shape(int *out) {
		if (blockIdx.x + threadIdx.x == 0) out[0] = gridDim.x * gridDim.y * gridDim.z, out[1] = blockDim.x * blockDim.y * blockDim.z;
	}`, nil)).Kernel("shape"))
	got := make([]int32, 2)
	require.NoError(t, dev.Stream().Launch(shape, cuda.Blocks(7, 96), got))
	assert.Equal(t, []int32{7, 96}, got)
	require.ErrorContains(t, dev.Stream().Launch(shape, cuda.Blocks(0, 96), got), "Grid")
	assert.ErrorContains(t, dev.Stream().Launch(shape, cuda.Blocks(7, -1), got), "Block")
}

func TestItemReadsTheOneElement(t *testing.T) {
	f := setUp(t)
	values := randomFloats(3, 12)
	matrix := f.upload(values, 3, 4)
	for i, want := range values {
		element := must(must(matrix.Slice(i/4, i/4+1)).SliceAxis(1, i%4, i%4+1, 1))
		assert.Equal(t, want, must(cuda.Item[float32](f.s, element)))
		assert.Equal(t, any(want), must(f.s.Item(foreign(element))))
	}
	assert.Equal(t, int64(5), must(cuda.Item[int64](f.s, []int64{5})))

	scalar := must(f.s.Alloc(cuda.Int32))
	f.ok(f.s.Fill(scalar, 1), f.run(f.s, "bump", scalar, 1))
	assert.Equal(t, int32(2), must(cuda.Item[int32](f.s, scalar)), "it waits for the stream")

	pair := f.upload([][2]float32{{1, 2}})
	assert.Equal(t, [2]float32{1, 2}, must(f.s.Item(pair)))
	for want, err := range map[string]error{
		"has 12 elements":        second(f.s.Item(matrix)),
		"has 0 elements":         second(cuda.Item[float32](f.s, must(matrix.Slice(0, 0)))),
		"never converts":         second(cuda.Item[float32](f.s, scalar)),
		"int32, not a int64":     second(cuda.Item[int64](f.s, scalar)),
		"float32, not a float32": second(cuda.Item[float32](f.s, pair)),
	} {
		require.ErrorIs(t, err, cuda.ErrInvalid, want)
		assert.ErrorContains(t, err, want)
	}
}

func second[T any](_ T, err error) error { return err }

func TestRankCountsTheAxes(t *testing.T) {
	s := testDevice(t).Stream()
	for rank, shape := range [][]int{{}, {0}, {2, 3}, {1, 1, 1}} {
		assert.Equal(t, rank, must(s.Alloc(cuda.Uint8, shape...)).Rank())
	}
	assert.Zero(t, (*cuda.Buffer)(nil).Rank())
}

func TestGenericHostSliceAndWithHost(t *testing.T) {
	type metres float32
	f := setUp(t)
	values := randomFloats(4, 100)
	pinned := must(f.s.AllocPinned(cuda.Float32, 10, 10))
	copy(must(cuda.HostSlice[float32](pinned)), values)
	assert.Equal(t, values, read[float32](t, f.s, pinned))
	assert.Equal(t, metres(values[10]), must(cuda.HostSlice[metres](must(pinned.Slice(1, 2))))[0])

	release := f.hold(f.s)
	f.ok(f.s.Fill(pinned, 3))
	releaseSoon(release)
	mine := errors.New("mine")
	require.ErrorIs(t, cuda.WithHost(t.Context(), pinned, func(got []float32) error {
		assert.Equal(t, repeat[float32](3, 100), got)
		return mine
	}), mine)

	called := func([]int32) error { return errors.New("called") }
	for want, err := range map[string]error{
		"holds float32, not int32":   cuda.WithHost(context.Background(), pinned, called),
		"holds float32, not float64": second(cuda.HostSlice[float64](pinned)),
		"string":                     second(cuda.HostSlice[string](pinned)),
		"cannot reach device memory": second(cuda.HostSlice[float32](f.upload(values))),
	} {
		require.ErrorIs(t, err, cuda.ErrInvalid, want)
		assert.ErrorContains(t, err, want)
	}
}
