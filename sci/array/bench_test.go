package array_test

import (
	"testing"

	"github.com/gocudacore/cuda/cudatest"
	"github.com/gocudacore/cuda/sci/array"
	"github.com/gocudacore/cuda/sci/internal/scitest"
)

func BenchmarkAddSmall(b *testing.B) {
	f := scitest.On(b, cudatest.DeviceWith(b, nil).Stream())
	x := f.Upload(f.Normal(64, 64), 64, 64)
	b.ReportAllocs()
	cudatest.Benchmark(b, f.Stream, 3*4*x.Len(), func() error {
		sum, err := array.Add(f.Stream, nil, x, x)
		if err != nil {
			return err
		}
		return sum.Close()
	})
}
