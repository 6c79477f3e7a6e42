module github.com/gocudacore/cuda/internal/bench/gorgonia

go 1.24.0

require (
	github.com/gocudacore/cuda v0.0.0
	gorgonia.org/cu v0.9.6
)

require (
	github.com/google/uuid v1.1.1 // indirect
	github.com/pkg/errors v0.9.1 // indirect
	go.uber.org/multierr v1.11.0 // indirect
	golang.org/x/exp v0.0.0-20250620022241-b7579e27df2b // indirect
	golang.org/x/text v0.34.0 // indirect
)

replace github.com/gocudacore/cuda => ../../..
