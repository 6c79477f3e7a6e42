// Command scilinalg times linalg and fft in float32, through their public calls, with results allocated by each
// call. peers.py does the same for CuPy and PyTorch, and prints the same rows.
package main

import (
	"fmt"
	"log"
	"slices"
	"time"

	"go.uber.org/multierr"

	"github.com/gocudacore/cuda"
	"github.com/gocudacore/cuda/sci/fft"
	"github.com/gocudacore/cuda/sci/linalg"
	"github.com/gocudacore/cuda/sci/random"
)

// burst is how many small products are enqueued between waits: too few to fill the driver's queue.
const burst = 200

func main() {
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() (err error) {
	dev, err := cuda.Open(0, nil)
	if err != nil {
		return err
	}
	defer multierr.AppendInvoke(&err, multierr.Close(dev))
	s := dev.Stream()
	var a, b, y, medium, small *cuda.Buffer
	for target, shape := range map[**cuda.Buffer][]int{&a: {4096, 4096}, &b: {4096, 4096}, &y: {4096}, &medium: {1024, 1024}, &small: {64, 64}} {
		if *target, err = normal(s, shape); err != nil {
			return err
		}
	}
	fmt.Println(dev.Name())
	for _, row := range []struct {
		name           string
		repeats, calls int
		work           func() error
	}{
		{"GEMM 4096", 40, 1, func() error { return discard(linalg.MatMul(s, nil, a, b)) }},
		{"solve 4096", 15, 1, func() error { return discard(linalg.Solve(s, nil, a, y)) }},
		{"rfft2 4096", 3000, 1, func() error { return discard(fft.RFFT(s, nil, a, plane)) }},
		{"rfft2, columns", 3000, 1, func() error { return columnMajorFFT(s, a) }},
		{"SVD 1024", 5, 1, func() error {
			u, sigma, vh, err := linalg.SVD(s, medium, nil)
			return multierr.Append(err, cuda.Close(u, sigma, vh))
		}},
		{"GEMM 64, host", 30, burst, func() error { return discard(linalg.MatMul(s, nil, small, small)) }},
	} {
		elapsed, err := median(s, row.repeats, row.calls, row.work)
		if err != nil {
			return err
		}
		fmt.Printf("%-8s %-14s %10.1f µs\n", "gocuda", row.name, elapsed.Seconds()*1e6)
	}
	return nil
}

var plane = &fft.Options{Axes: []int{0, 1}}

// columnMajorFFT makes the result that PyTorch's rfft2 makes of a matrix: a new array, in column-major order.
func columnMajorFFT(s *cuda.Stream, a *cuda.Buffer) error {
	shape := a.Shape()
	memory, err := s.Alloc(cuda.Complex64, shape[1]/2+1, shape[0])
	if err != nil {
		return err
	}
	dst, err := memory.Transpose()
	if err == nil {
		_, err = fft.RFFT(s, dst, a, plane)
	}
	return discard(memory, err)
}

// median times one call and the wait for it, or else the host's share of each call of a burst.
func median(s *cuda.Stream, repeats, calls int, work func() error) (time.Duration, error) {
	const warmUps = 2
	var times []time.Duration
	for range warmUps + repeats {
		start := time.Now()
		for range calls {
			if err := work(); err != nil {
				return 0, err
			}
		}
		elapsed := time.Since(start) / time.Duration(calls)
		if err := s.Sync(); err != nil {
			return 0, err
		}
		if calls == 1 {
			elapsed = time.Since(start)
		}
		times = append(times, elapsed)
	}
	return slices.Sorted(slices.Values(times[warmUps:]))[repeats/2], nil
}

var generator = random.New(1)

func normal(s *cuda.Stream, shape []int) (*cuda.Buffer, error) {
	b, err := s.Alloc(cuda.Float32, shape...)
	if err != nil {
		return nil, err
	}
	return b, generator.Normal(s, b, 0, 1)
}

func discard(b *cuda.Buffer, err error) error { return multierr.Append(err, cuda.Close(b)) }
