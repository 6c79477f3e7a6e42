package random_test

import (
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/stat/distuv"

	"github.com/gocudacore/cuda"
	"github.com/gocudacore/cuda/cudatest"
	"github.com/gocudacore/cuda/sci"
	"github.com/gocudacore/cuda/sci/internal/scitest"
	"github.com/gocudacore/cuda/sci/random"
)

func download[T any](f *scitest.Fixture, b *cuda.Buffer) []T {
	values, err := cuda.ToSlice[T](f.Stream, b)
	require.NoError(f.T, err)
	return values
}

// The words are from curandGenerate, on a host generator of cuRAND 10.4 with this seed.
func TestWordsAreThoseOfCuRAND(t *testing.T) {
	t.Parallel()
	f, g := scitest.New(t), random.New(0x123456789abcdef)
	for _, run := range []struct {
		offset uint64
		want   [3]uint32
	}{
		{0, [...]uint32{0xb850222e, 0x0590ff83, 0xbce689f9}},
		{5, [...]uint32{0x6c10844b, 0x4f1c02a1, 0x89d8300f}},
		{300001, [...]uint32{0xdac40f89, 0xfa6b323e, 0x2eb6a20e}},
		{1 << 52, [...]uint32{0xac5a0fa5, 0x235f4c22, 0x8c69cd14}},
	} {
		g.SetOffset(run.offset)
		for i, count := range []int{7, 600001, 12} {
			words := f.Must(f.Stream.Alloc(cuda.Uint32, count))
			require.NoError(t, g.Bits(f.Stream, words))
			assert.Equal(t, run.want[i], download[uint32](f, words)[0])
		}
		assert.Equal(t, run.offset+600020, g.Offset())
	}
}

func TestNumbersDependOnNeitherLayoutNorCalls(t *testing.T) {
	t.Parallel()
	f := scitest.New(t)
	s := f.Stream
	whole := f.Must(s.Alloc(cuda.Float32, 2*7*9))
	require.NoError(t, random.New(3).Normal(s, whole, 0, 1))
	for _, layout := range scitest.Layouts {
		g := random.New(3)
		for half := range 2 {
			dst := f.Place(layout, cuda.Float32, 7, 9)
			require.NoError(t, g.Normal(s, dst, 0, 1))
			require.NoError(t, g.Normal(s, f.Must(dst.Slice(0, 0)), 0, 1))
			cudatest.AllClose(t, s, f.Must(whole.Slice(63*half, 63*half+63)), dst, 0)
		}
	}
	pairs := f.Place(scitest.Gapped, cuda.Complex64, 63)
	require.NoError(t, random.New(3).Normal(s, pairs, 0, 1))
	cudatest.AllClose(t, s, f.Must(whole.View(cuda.Complex64)), pairs, 0)
	require.NoError(t, random.New(4).Normal(s, pairs, 0, 1))
	assert.NotEqual(t, download[float32](f, whole)[0], real(download[complex64](f, pairs)[0]))
}

// Kolmogorov and Smirnov's test, at a level of about 0.001.
func TestDistributions(t *testing.T) {
	t.Parallel()
	const n = 20000
	f, g := scitest.New(t), random.New(1)
	s := f.Stream
	singles, doubles, integers := f.Must(s.Alloc(cuda.Float32, n)), f.Must(s.Alloc(cuda.Float64, n)), f.Must(s.Alloc(cuda.Int64, n))
	check := func(err error, dst *cuda.Buffer, cdf func(float64) float64) {
		t.Helper()
		require.NoError(t, err)
		var values []float64
		switch dst {
		case singles:
			values = widen(download[float32](f, dst))
		case integers:
			values = widen(download[int64](f, dst))
		default:
			values = download[float64](f, dst)
		}
		slices.Sort(values)
		for i, x := range values {
			if i == n-1 || values[i+1] != x {
				require.InDelta(t, cdf(x), float64(i+1)/n, 1.95/math.Sqrt(n), "at %v", x)
			}
		}
	}
	for _, dst := range []*cuda.Buffer{singles, doubles} {
		check(g.Uniform(s, dst, -3, 5), dst, distuv.Uniform{Min: -3, Max: 5}.CDF)
		check(g.Normal(s, dst, 2, 3), dst, distuv.Normal{Mu: 2, Sigma: 3}.CDF)
	}
	check(g.LogNormal(s, singles, 1, 0.5), singles, distuv.LogNormal{Mu: 1, Sigma: 0.5}.CDF)
	check(g.Exponential(s, doubles, 4), doubles, distuv.Exponential{Rate: 0.25}.CDF)
	check(g.Bernoulli(s, singles, 0.3), singles, distuv.Bernoulli{P: 0.3}.CDF)
	check(g.Integers(s, integers, -2, 3), integers, func(x float64) float64 { return (x + 3) / 5 })
	check(g.Integers(s, integers, math.MinInt64, 1<<62), integers, distuv.Uniform{Min: math.MinInt64, Max: 1 << 62}.CDF)
	for _, mean := range []float64{0.5, 9.9, 10, 5000} {
		check(g.Poisson(s, integers, mean), integers, distuv.Poisson{Lambda: mean}.CDF)
	}
	check(g.Poisson(s, doubles, 3), doubles, distuv.Poisson{Lambda: 3}.CDF)
}

func widen[T float32 | int64](values []T) []float64 {
	wide := make([]float64, len(values))
	for i, v := range values {
		wide[i] = float64(v)
	}
	return wide
}

func TestUniformNeverReachesItsUpperBound(t *testing.T) {
	t.Parallel()
	f, g := scitest.New(t), random.New(1)
	halves := f.Must(f.Stream.Alloc(cuda.Float16, 100))
	require.NoError(t, g.Uniform(f.Stream, halves, 2047, 2048))
	cudatest.AllClose(t, f.Stream, slices.Repeat([]float32{2047}, 100), halves, 0)
}

func TestEachReplayDrawsAnew(t *testing.T) {
	t.Parallel()
	f := scitest.New(t)
	s := f.Stream
	direct, replayed := f.Must(s.Alloc(cuda.Float32, 300001)), f.Must(s.Alloc(cuda.Float32, 300001))
	graph, err := s.Device().Capture(func(capturing *cuda.Stream) error {
		// The first use, on another stream, must not disturb the capture.
		done := make(chan error)
		go func() { done <- random.New(9).Uniform(s, direct, 0, 1) }()
		require.NoError(t, <-done)
		return random.New(9).Uniform(capturing, replayed, 0, 1)
	})
	require.NoError(t, err)
	defer graph.Close()
	require.NoError(t, s.LaunchGraph(graph))
	cudatest.AllClose(t, s, direct, replayed, 0)
	seen := map[[2]float32]bool{[2]float32(download[float32](f, replayed)): true}
	for range 3 {
		require.NoError(t, s.LaunchGraph(graph))
		seen[[2]float32(download[float32](f, replayed))] = true
	}
	assert.Len(t, seen, 4)
}

func TestMoreWordsThanAnInt32Counts(t *testing.T) {
	f, g := scitest.New(t), random.New(5)
	s := f.Stream
	cudatest.RequireGPU(t, s.Device())
	const n = 1<<31 + 5
	if free, _, err := s.Device().MemoryInfo(); err != nil || free < 10<<30 {
		t.Skip("needs 10 GiB of free memory")
	}
	words, tail := f.Must(s.Alloc(cuda.Uint32, n)), f.Must(s.Alloc(cuda.Uint32, 9))
	require.NoError(t, g.Bits(s, words))
	g.SetOffset(n - 9)
	require.NoError(t, g.Bits(s, tail))
	cudatest.AllClose(t, s, tail, f.Must(words.Slice(n-9, n)), 0)
}

func TestMistakes(t *testing.T) {
	t.Parallel()
	f, g := scitest.New(t), random.New(1)
	s := f.Stream
	floats, bytes := f.Must(s.Alloc(cuda.Float32, 4)), f.Must(s.Alloc(cuda.Uint8, 4))
	for i, err := range []error{
		g.Uniform(s, floats, 1, 1+1e-9), g.Uniform(s, floats, 0, 1e40), g.Normal(s, floats, 0, -1), g.LogNormal(s, floats, math.NaN(), 1),
		g.Exponential(s, floats, -1), g.Bernoulli(s, floats, 1.5), g.Integers(s, bytes, 0, 257), g.Integers(s, bytes, 3, 3),
		g.Poisson(s, bytes, 250), g.Poisson(s, floats, math.NaN()), g.Bits(s, nil), (*random.Generator)(nil).Bits(s, bytes),
	} {
		require.ErrorIs(t, err, cuda.ErrInvalid, i)
	}
	require.ErrorIs(t, g.Normal(s, bytes, 0, 1), sci.ErrType)
	require.ErrorIs(t, g.Bits(s, floats), sci.ErrType)
	require.ErrorIs(t, g.Bits(s, f.Must(bytes.Broadcast(2, 4))), sci.ErrOverlap)
	assert.Zero(t, g.Offset())
	require.ErrorIs(t, g.Bits(nil, bytes), cuda.ErrInvalid)
}

func ExampleGenerator() {
	dev, err := cuda.OpenDefault(nil)
	if err != nil {
		panic(err)
	}
	defer dev.Close()
	s := dev.Stream()

	dice, err := s.Alloc(cuda.Int64, 8)
	if err != nil {
		panic(err)
	}
	if err := random.New(42).Integers(s, dice, 1, 7); err != nil {
		panic(err)
	}
	fmt.Println(s.Download(dice))
	// Output: [3 3 1 5 4 5 3 4] <nil>
}
