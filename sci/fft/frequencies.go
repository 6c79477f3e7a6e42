package fft

import (
	"github.com/gocudacore/cuda"
	"github.com/gocudacore/cuda/sci/internal/dense"
)

// Frequencies returns the frequency of each element that [FFT] makes of n samples taken spacing apart:
// 0, the positive ones, and then the negative ones.
func Frequencies(n int, spacing float64) []float64 {
	f := make([]float64, max(0, n))
	for i := range f {
		f[i] = float64((i+n/2)%n-n/2) / (float64(n) * spacing)
	}
	return f
}

// RealFrequencies is [Frequencies] for [RFFT].
func RealFrequencies(n int, spacing float64) []float64 {
	var f []float64
	for i := 0; n > 0 && i <= n/2; i++ {
		f = append(f, float64(i)/(float64(n)*spacing))
	}
	return f
}

// Shift rolls a spectrum along axes, or along all if none are given, so that frequency 0 is in the middle.
func Shift(s *cuda.Stream, dst *cuda.Buffer, a any, axes ...int) (*cuda.Buffer, error) {
	return roll(dense.Begin(s, "fft.Shift"), dst, a, axes, func(n int) int { return n / 2 })
}

// Unshift is the inverse of [Shift].
func Unshift(s *cuda.Stream, dst *cuda.Buffer, a any, axes ...int) (*cuda.Buffer, error) {
	return roll(dense.Begin(s, "fft.Unshift"), dst, a, axes, func(n int) int { return n - n/2 })
}

func roll(c *dense.Call, dst *cuda.Buffer, a any, axes []int, distance func(n int) int) (*cuda.Buffer, error) {
	in := c.Input("a", a)
	shape := in.Shape()
	if axes = distinctAxes(c, len(shape), axes); axes == nil {
		for axis := range shape {
			axes = append(axes, axis)
		}
	}
	dst = c.Output(dst, in.DType(), shape, in)
	var copyBlocks func(to, from *cuda.Buffer, axes []int)
	copyBlocks = func(to, from *cuda.Buffer, axes []int) {
		if len(axes) == 0 || !c.OK() || from.Len() == 0 {
			c.Copy(to, from)
			return
		}
		axis := axes[0]
		n, k := shape[axis], distance(shape[axis])
		copyBlocks(c.Range(to, axis, k, n), c.Range(from, axis, 0, n-k), axes[1:])
		copyBlocks(c.Range(to, axis, 0, k), c.Range(from, axis, n-k, n), axes[1:])
	}
	copyBlocks(dst, in, axes)
	return c.Return(dst)
}
