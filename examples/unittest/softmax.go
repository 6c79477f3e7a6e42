// Package unittest shows how to test and benchmark a kernel with go test, with or without a GPU.
// The example is its test file.
package unittest

import (
	_ "embed" // for the kernel's source

	"github.com/gocudacore/cuda"
)

//go:embed softmax.cu
var source string

func warpPerRow(rows int) cuda.LaunchConfig {
	return cuda.LaunchConfig{Grid: cuda.Dim3{X: rows}, Block: cuda.Dim3{X: 32}}
}
