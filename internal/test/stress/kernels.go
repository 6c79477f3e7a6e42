package main

import (
	_ "embed"

	"github.com/gocudacore/cuda"
)

//go:embed kernels.cu
var source string

var one = cuda.LaunchConfig{Grid: cuda.Dim3{X: 1}, Block: cuda.Dim3{X: 1}}

type kernels struct{ hold, spin, store *cuda.Kernel }

func loadKernels(dev *cuda.Device) (k kernels, err error) {
	program, err := dev.Compile(source, nil)
	if err != nil {
		return k, err
	}
	for name, kernel := range map[string]**cuda.Kernel{"hold": &k.hold, "spin": &k.spin, "store": &k.store} {
		if *kernel, err = program.Kernel(name); err != nil {
			return k, err
		}
	}
	return k, nil
}
