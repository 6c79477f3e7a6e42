package array_test

import (
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gocudacore/cuda"
	"github.com/gocudacore/cuda/cudatest"
	"github.com/gocudacore/cuda/sci"
	"github.com/gocudacore/cuda/sci/array"
	"github.com/gocudacore/cuda/sci/internal/scitest"
)

func TestTakeAndPut(t *testing.T) {
	t.Parallel()
	f := scitest.New(t)
	s := f.Stream
	for _, layout := range scitest.Layouts {
		a := f.Arrange(layout, []float32{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11}, 2, 2, 3)
		picked := f.Want(cuda.Float32, []float32{2, 0, 5, 3, 8, 6, 11, 9}, 0)(array.Take(s, nil, a, [][]int{{-1}, {0}}, 2, array.CheckIndices))
		assert.Equal(t, []int{2, 2, 2, 1}, picked.Shape())
		f.Want(cuda.Float32, []float32{6, 7, 8, 9, 10, 11}, 0)(array.Take(s, f.Place(layout, cuda.Float32, 1, 2, 3), a, []int{1}, 0, array.CheckIndices))

		require.NoError(t, array.Put(s, a, []int{2, 0}, []float32{20, 30}, -1, array.CheckIndices))
		require.NoError(t, array.Put(s, a, []int{1}, -1, 0, array.CheckIndices))
		cudatest.AllClose(t, s, []float32{30, 1, 20, 30, 4, 20, -1, -1, -1, -1, -1, -1}, a, 0)
	}
}

func TestBadIndices(t *testing.T) {
	t.Parallel()
	f := scitest.New(t)
	s, a := f.Stream, f.Arrange(scitest.Gapped, []float32{10, 11, 12}, 3)
	wild := []int{1, -3, 3, -4, math.MaxInt64, math.MinInt64}
	f.Want(cuda.Float32, []float32{11, 10, 10, 12, 11, 11}, 0)(array.Take(s, nil, a, wild, 0, array.WrapIndices))
	f.Want(cuda.Float32, []float32{11, 10, 12, 10, 12, 10}, 0)(array.Take(s, nil, a, wild, 0, array.ClipIndices))
	f.Refuse(array.ErrIndex, "position 2")(array.Take(s, nil, a, wild, 0, array.CheckIndices))
	require.ErrorIs(t, array.Put(s, a, wild, 0, 0, array.CheckIndices), array.ErrIndex)
	cudatest.AllClose(t, s, []float32{10, 11, 12}, a, 0)
	require.NoError(t, array.Put(s, a, wild[2:], 7, 0, array.ClipIndices))
	cudatest.AllClose(t, s, []float32{7, 11, 7}, a, 0)

	f.Refuse(array.ErrIndex, "empty")(array.Take(s, nil, []float32{}, wild, 0, array.WrapIndices))
	assert.Equal(t, []int{0}, f.Must(array.Take(s, nil, []float32{}, []int{}, 0, array.CheckIndices)).Shape())
	f.Refuse(sci.ErrType, "pass integers")(array.Take(s, nil, a, a, 0, array.WrapIndices))
	const advice = "1 is a scalar, and an array is needed; pass a slice, such as []int{1}"
	f.Refuse(cuda.ErrInvalid, "indices: "+advice)(array.Take(s, nil, a, 1, 0, array.CheckIndices))
	f.Refuse(cuda.ErrInvalid, advice)(nil, array.Put(s, a, 1, 0, 0, array.CheckIndices))
	f.Refuse(cuda.ErrInvalid, advice)(array.ZerosLike(s, 1))
	f.Refuse(cuda.ErrInvalid, "not an IndexMode")(array.Take(s, nil, a, wild, 0, 7))
	f.Refuse(sci.ErrOverlap, "shares memory")(array.Take(s, a, a, wild[:3], 0, array.WrapIndices))
	require.ErrorIs(t, array.Put(s, a, wild, []float32{1, 2}, 0, array.WrapIndices), sci.ErrShape)
	require.ErrorIs(t, array.Put(s, a, wild, []float64{1}, 0, array.WrapIndices), sci.ErrType)
	require.ErrorIs(t, array.Put(s, a, wild[:3], a, 0, array.WrapIndices), sci.ErrOverlap)
	require.ErrorIs(t, array.Put(s, nil, wild, 1, 0, array.WrapIndices), cuda.ErrInvalid)
}

func TestDiff(t *testing.T) {
	t.Parallel()
	f := scitest.New(t)
	s, cubes := f.Stream, f.Upload([][]float32{{0, 1, 8, 27, 64, 125}, {0, 0, 0, 0, 0, 1}})
	for order, want := range [][]float32{
		{0, 1, 8, 27, 64, 125, 0, 0, 0, 0, 0, 1}, {1, 7, 19, 37, 61, 0, 0, 0, 0, 1}, {6, 12, 18, 24, 0, 0, 0, 1}, {6, 6, 6, 0, 0, 1},
		{0, 0, 0, 1}, {0, 1}, {}, {},
	} {
		f.Want(cuda.Float32, want, 0)(array.Diff(s, nil, cubes, order, -1))
	}
	f.Want(cuda.Float32, []float32{0, -1, -8, -27, -64, -124}, 0)(array.Diff(s, nil, cubes, 1, 0))
	f.Refuse(cuda.ErrInvalid, "negative")(array.Diff(s, nil, cubes, -1, 0))
}
