// Package fft has discrete Fourier transforms along one to three axes of an array, through cuFFT. On the CPU
// device they run through gonum. The other axes are a batch, and results are NumPy's.
//
// float32 and complex64 are transformed in single precision, as are the 16-bit floats; other types in double.
// Each stream keeps the plans that it used last, so a [Plan] is needed only to pay for planning ahead of time,
// or to supply the work area. Every transform can be recorded in a graph.
package fft

import (
	"github.com/gocudacore/cuda"
	"github.com/gocudacore/cuda/sci/internal/dense"
)

// Options are a transform's settings. nil is the same as the zero value.
type Options struct {
	// Axes are those to transform, and may count from the end. nil is the last axis, or the last len(Sizes).
	// A real transform halves the last one listed.
	Axes []int
	// Sizes are the lengths of the signal along Axes; the input is cut or padded with zeros to fit. IRFFT needs
	// them for an odd length, and otherwise takes 2*(m-1) for m frequencies.
	Sizes []int
	// Scaling says which direction divides by the signal's length.
	Scaling Scaling
	// Overwrite lets IRFFT destroy its input, which saves a copy.
	Overwrite bool
}

// Scaling says how transforms of n points are scaled.
type Scaling int

// The scalings.
const (
	// ScaleInverse divides the inverse by n, as NumPy does.
	ScaleInverse Scaling = iota
	// ScaleBoth divides both directions by √n, which preserves norms.
	ScaleBoth
	// ScaleForward divides the forward transform by n.
	ScaleForward
	// ScaleNone scales neither, like cuFFT and gonum, and so saves a pass over the result.
	ScaleNone
)

// Kind names one of the four transforms, for a [Plan].
type Kind int

// Forward is the transform of [FFT], Inverse of [IFFT], RealForward of [RFFT] and RealInverse of [IRFFT].
const (
	Forward Kind = iota
	Inverse
	RealForward
	RealInverse
)

// FFT returns the complex transform of a. dst may be a itself.
func FFT(s *cuda.Stream, dst *cuda.Buffer, a any, opts *Options) (*cuda.Buffer, error) {
	return once(dense.Begin(s, "fft.FFT"), Forward, dst, a, opts)
}

// IFFT is the inverse of [FFT]. dst may be a itself.
func IFFT(s *cuda.Stream, dst *cuda.Buffer, a any, opts *Options) (*cuda.Buffer, error) {
	return once(dense.Begin(s, "fft.IFFT"), Inverse, dst, a, opts)
}

// RFFT returns the transform of a real array. For n points, the last axis transformed keeps only the n/2+1
// frequencies that are not negative.
func RFFT(s *cuda.Stream, dst *cuda.Buffer, a any, opts *Options) (*cuda.Buffer, error) {
	return once(dense.Begin(s, "fft.RFFT"), RealForward, dst, a, opts)
}

// IRFFT is the inverse of [RFFT]. It ignores any part of a that no real signal could have, such as an imaginary
// part at frequency 0.
func IRFFT(s *cuda.Stream, dst *cuda.Buffer, a any, opts *Options) (*cuda.Buffer, error) {
	return once(dense.Begin(s, "fft.IRFFT"), RealInverse, dst, a, opts)
}

func once(c *dense.Call, kind Kind, dst *cuda.Buffer, a any, opts *Options) (*cuda.Buffer, error) {
	in := c.Input("a", a)
	return c.Return(newTransform(c, kind, in.DType(), in.Shape(), opts).run(c, dst, in, nil))
}
