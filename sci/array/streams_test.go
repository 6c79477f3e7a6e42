package array_test

import (
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gocudacore/cuda"
	"github.com/gocudacore/cuda/cudatest"
	"github.com/gocudacore/cuda/sci/array"
	"github.com/gocudacore/cuda/sci/internal/scitest"
)

const chainLength = 40000

// chain runs each kind of kernel on the last one's result, and leaves (2x+1)·chainLength·(chainLength+1)/2 in total.
func chain(s *cuda.Stream, total, x, last *cuda.Buffer) error {
	ones, err := array.Ones(s, cuda.Float32, chainLength)
	if err != nil {
		return err
	}
	defer ones.Close()
	for range 2 {
		if _, err := array.Add(s, ones, ones, x); err != nil {
			return err
		}
	}
	if _, err := array.CumSum(s, ones, ones, 0); err != nil {
		return err
	}
	if _, err := array.Sum(s, total, ones); err != nil {
		return err
	}
	picked, err := array.Take(s, nil, total, last, 0, array.WrapIndices)
	if err != nil {
		return err
	}
	defer picked.Close()
	return s.Copy(total, picked)
}

func chainResult(x int) []float64 {
	return []float64{float64(2*x+1) * chainLength * (chainLength + 1) / 2}
}

func TestFirstUseInACapture(t *testing.T) {
	t.Parallel()
	f := scitest.New(t)
	s, x, total, last := f.Stream, f.Upload([]float32{0}), f.Upload([]float32{0}), f.Upload([]int{-1})
	graph, err := s.Device().Capture(func(s *cuda.Stream) error {
		f.Refuse(cuda.ErrInvalid, "use WrapIndices")(array.Take(s, nil, x, last, 0, array.CheckIndices))
		return chain(s, total, x, last)
	})
	require.NoError(t, err)
	defer graph.Close()
	for i := range 3 {
		require.NoError(t, s.Fill(x, i))
		require.NoError(t, s.LaunchGraph(graph))
		cudatest.AllClose(t, s, chainResult(i), total, 1e-7)
	}
}

func TestGoroutinesOnTheirOwnStreams(t *testing.T) {
	t.Parallel()
	dev := cudatest.Device(t)
	var group sync.WaitGroup
	for i := range 8 {
		s, err := dev.NewStream(nil)
		require.NoError(t, err)
		f := scitest.On(t, s)
		x, total, last := f.Upload([]float32{float32(i)}), f.Upload([]float32{0}), f.Upload([]int{-1})
		group.Add(1)
		go func() {
			defer group.Done()
			assert.NoError(t, chain(s, total, x, last))
			cudatest.AllClose(t, s, chainResult(i), total, 1e-7)
		}()
	}
	group.Wait()
}

func TestMoreElementsThan32BitsCount(t *testing.T) {
	f := scitest.New(t)
	s := f.Stream
	needLargeGPU(t, s.Device())
	const n = 1<<32 + 1<<20 + 2
	a := f.Must(array.Ones(s, cuda.Uint8, n))
	f.Must(array.Add(s, a, a, 1))
	backwards := f.Must(a.SliceAxis(0, 0, n, -1))
	f.Must(array.Eval(s, backwards, "a + (index() == 1)", map[string]any{"a": backwards}))
	require.NoError(t, array.Put(s, a, []int{1 << 31}, 0, 0, array.CheckIndices))

	f.Want(cuda.Uint8, []uint8{2, 0, 3, 2}, 0)(array.Take(s, nil, a, []int{0, 1 << 31, n - 2, n - 1}, 0, array.CheckIndices))
	f.Want(cuda.Uint64, []uint64{2*n - 1}, 0)(array.Sum(s, nil, a))
	f.Want(cuda.Int64, []int{n - 2}, 0)(array.ArgMax(s, nil, a))
	f.Want(cuda.Int64, []int{n - 1 - 1<<31}, 0)(array.ArgMin(s, nil, backwards))
	f.Want(cuda.Uint64, []uint64{n - 1, n}, 0)(array.Sum(s, nil, f.Must(a.Reshape(-1, 2)), 0))
	f.Want(cuda.Uint64, []uint64{n - 2, n + 1}, 0)(array.Sum(s, nil, f.Must(a.Reshape(2, -1)), 1))
}

func TestCumSumOfManyChunks(t *testing.T) {
	f := scitest.New(t)
	needLargeGPU(t, f.Stream.Device())
	const n = 1<<29 + 1 // 4 GiB of results
	ones := f.Must(f.Upload([]uint8{1}).Broadcast(n))
	vars := map[string]any{"sums": f.Must(array.CumSum(f.Stream, nil, ones, 0))}
	f.Want(cuda.Bool, []bool{true}, 0)(array.EvalReduce(f.Stream, nil, array.OpAll, "sums == index() + 1", vars))
}

func needLargeGPU(t *testing.T, dev *cuda.Device) {
	t.Helper()
	cudatest.RequireGPU(t, dev)
	free, _, err := dev.MemoryInfo()
	require.NoError(t, err)
	if free < 6<<30 {
		t.Skip("needs 6 GiB of free memory")
	}
}
