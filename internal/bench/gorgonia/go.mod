module github.com/gocudacore/cuda/internal/bench/gorgonia

go 1.24.0

require (
	github.com/gocudacore/cuda v0.0.0
	gorgonia.org/cu v0.9.6
)

replace github.com/gocudacore/cuda => ../../..
