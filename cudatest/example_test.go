package cudatest_test

import (
	"testing"

	"github.com/gocudacore/cuda"
	"github.com/gocudacore/cuda/cudatest"
)

// The body of a test, which the go command would call with its t.
func Example() {
	_ = func(t *testing.T) {
		dev := cudatest.Device(t)
		square := cudatest.Kernel(t, dev, `__global__ void square(float *x, int n) {
			int i = blockIdx.x * blockDim.x + threadIdx.x;
			if (i < n) x[i] *= x[i];
		}`, "square")

		x := []float32{1, 2, 3}
		if err := dev.Stream().Launch(square, cuda.Cover(len(x)), x, len(x)); err != nil {
			t.Fatal(err)
		}
		cudatest.AllClose(t, dev.Stream(), []float32{1, 4, 9}, x, 1e-6)
	}
}
