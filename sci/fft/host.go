package fft

import (
	"math/cmplx"

	"gonum.org/v1/gonum/dsp/fourier"

	"github.com/gocudacore/cuda"
	"github.com/gocudacore/cuda/sci/internal/dense"
)

// onHost is the CPU device's cuFFT.
func (f *transform) onHost(c *dense.Call, out, in *cuda.Buffer) {
	last := len(f.sizes) - 1
	n, inWidth, outWidth := f.sizes[last], dense.Extent(in, 1), dense.Extent(out, 1)
	c.HostValues([]*cuda.Buffer{in}, []*cuda.Buffer{out}, func(values [][]complex128) {
		from, to := values[0], values[1]
		for axis, stride := last-1, inWidth; axis >= 0; axis-- {
			f.alongAxis(from, f.sizes[axis], stride)
			stride *= f.sizes[axis]
		}
		line, apply := make([]complex128, n), f.lineTransform(n)
		for i := range len(from) / inWidth {
			for j := copy(line, from[i*inWidth:][:inWidth]); j < n; j++ {
				line[j] = cmplx.Conj(line[n-j])
			}
			copy(to[i*outWidth:][:outWidth], apply(line, line))
		}
	})
}

// alongAxis transforms in place each line of n elements that are stride apart.
func (f *transform) alongAxis(x []complex128, n, stride int) {
	line, apply := make([]complex128, n), f.lineTransform(n)
	for i := range len(x) / n {
		start := x[i/stride*n*stride+i%stride:]
		for j := range line {
			line[j] = start[j*stride]
		}
		for j, v := range apply(line, line) {
			start[j*stride] = v
		}
	}
}

func (f *transform) lineTransform(n int) func(dst, src []complex128) []complex128 {
	if f.inverse() {
		return fourier.NewCmplxFFT(n).Sequence
	}
	return fourier.NewCmplxFFT(n).Coefficients
}
