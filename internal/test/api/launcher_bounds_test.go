package api_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gocudacore/cuda"
	"github.com/gocudacore/cuda/cudatest"
)

func TestOverrunOfAGoSliceFaults(t *testing.T) {
	t.Setenv("GOCUDA_DEVICE", "cpu")
	const source = `__global__ void poke(float *a, float *b, int i, int j) { a[i] = b[j]; }`
	// 64 floats end exactly where a following array could start.
	for _, c := range []struct{ length, i, j int }{{4, 4, 0}, {4, 0, 4}, {64, 64, 0}, {64, 0, -1}} {
		dev := cudatest.Device(t)
		one := cuda.LaunchConfig{Grid: cuda.Dim3{X: 1}, Block: cuda.Dim3{X: 1}}
		err := dev.Stream().Launch(cudatest.Kernel(t, dev, source, "poke"), one, make([]float32, c.length), make([]float32, c.length), c.i, c.j)
		var fault *cuda.FaultError
		require.ErrorAs(t, err, &fault, "%+v", c)
		assert.Equal(t, 1, fault.Line)
	}
}
