package unittest

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gocudacore/cuda"
	"github.com/gocudacore/cuda/cudatest"
)

func TestSoftmax(t *testing.T) {
	dev := cudatest.Device(t)
	softmax := cudatest.Kernel(t, dev, source, "softmax")

	for _, c := range []struct {
		name     string
		cols     int
		in, want []float32
	}{
		{"one column", 1, []float32{-3, 7}, []float32{1, 1}},
		{"two rows", 2, []float32{0, 0, 0, 1}, []float32{0.5, 0.5, 0.2689414, 0.7310586}},
		{"large values", 2, []float32{1000, 1000}, []float32{0.5, 0.5}},
		{"wider than a warp", 50, make([]float32, 50), slices.Repeat([]float32{0.02}, 50)},
	} {
		t.Run(c.name, func(t *testing.T) {
			got := make([]float32, len(c.in))
			require.NoError(t, dev.Stream().Launch(softmax, warpPerRow(len(c.in)/c.cols), c.in, got, c.cols))
			cudatest.AllClose(t, dev.Stream(), c.want, got, 1e-6)
		})
	}
}

func TestSoftmaxInPlace(t *testing.T) {
	cudatest.EachDevice(t, func(t *testing.T, dev *cuda.Device) {
		s := dev.Stream()
		x, err := s.Upload([]float32{3, 3, 3, 3})
		require.NoError(t, err)
		defer x.Close()

		require.NoError(t, s.Launch(cudatest.Kernel(t, dev, source, "softmax"), warpPerRow(1), x, x, 4))
		cudatest.AllClose(t, s, []float64{0.25, 0.25, 0.25, 0.25}, x, 1e-6)
	})
}

func TestMissingWaitIsCaught(t *testing.T) {
	dev := cudatest.Device(t)
	producer := dev.Stream()
	consumer, err := dev.NewStream(nil)
	require.NoError(t, err)
	x, err := producer.Alloc(cuda.Float32, 4)
	require.NoError(t, err)
	defer x.Close()
	softmax := cudatest.Kernel(t, dev, source, "softmax")

	require.NoError(t, producer.Fill(x, 3))
	var race *cuda.RaceError
	require.ErrorAs(t, consumer.Launch(softmax, warpPerRow(1), x, x, 4), &race)

	require.NoError(t, consumer.WaitStream(producer))
	require.NoError(t, consumer.Launch(softmax, warpPerRow(1), x, x, 4))
}

func BenchmarkSoftmax(b *testing.B) {
	const rows, cols = 1024, 1024
	dev := cudatest.DeviceWith(b, nil)
	s := dev.Stream()
	softmax := cudatest.Kernel(b, dev, source, "softmax")
	x, err := s.Upload(make([]float32, rows*cols))
	require.NoError(b, err)
	defer x.Close()

	cudatest.Benchmark(b, s, 2*4*rows*cols, func() error {
		return s.Launch(softmax, warpPerRow(rows), x, x, cols)
	})
}
