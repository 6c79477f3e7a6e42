// Quickstart compiles a kernel, runs it on Go slices and on device memory, and checks the result.
// It uses a GPU if there is one, and the CPU device if not.
package main

import (
	"fmt"
	"log"

	"github.com/gocudacore/cuda"
)

const source = `
__global__ void saxpy(float a, const float *x, float *y, size_t n) {
	size_t i = blockIdx.x * (size_t)blockDim.x + threadIdx.x;
	if (i < n) y[i] += a * x[i];
}`

func main() {
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() error {
	dev, err := cuda.OpenDefault(nil)
	if err != nil {
		return err
	}
	defer dev.Close() // and with it all that is made below
	program, err := dev.Compile(source, nil)
	if err != nil {
		return err
	}
	saxpy, err := program.Kernel("saxpy")
	if err != nil {
		return err
	}

	const n = 100_000
	x, y := make([]float32, n), make([]float32, n)
	for i := range x {
		x[i], y[i] = float32(i), 1
	}

	// Go slices are copied in, and y back, since it is not const.
	s := dev.Stream()
	if err := s.Launch(saxpy, cuda.Cover(n), 2, x, y, n); err != nil {
		return err
	}

	// Buffers stay on the device, and launches with only those return at once.
	deviceX, err := s.Upload(x)
	if err != nil {
		return err
	}
	deviceY, err := s.Upload(y)
	if err != nil {
		return err
	}
	for range 3 {
		if err := s.Launch(saxpy, cuda.Cover(n), 1, deviceX, deviceY, n); err != nil {
			return err
		}
	}
	if err := s.Copy(y, deviceY); err != nil {
		return err
	}

	for i, got := range y {
		if want := 5*x[i] + 1; got != want {
			return fmt.Errorf("y[%d] is %v, want %v", i, got, want)
		}
	}
	fmt.Printf("%v on %v: all %d results are right\n", saxpy, dev, n)

	// A wrong argument is an error, and nothing runs.
	fmt.Println(s.Launch(saxpy, cuda.Cover(n), 2, make([]float64, n), y, n))
	return nil
}
