package fft_test

import (
	"fmt"
	"math"
	"math/cmplx"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"gonum.org/v1/gonum/dsp/fourier"

	"github.com/gocudacore/cuda"
	"github.com/gocudacore/cuda/sci"
	"github.com/gocudacore/cuda/sci/fft"
	"github.com/gocudacore/cuda/sci/internal/mattest"
	"github.com/gocudacore/cuda/sci/internal/scitest"
)

type (
	fixture = mattest.Fixture
	array   = mattest.Array
)

// along replaces each line of an axis by the n elements that f makes of it.
func along(a array, axis, n int, f func(line []complex128, k int) complex128) array {
	shape := slices.Clone(a.Shape)
	shape[axis] = n
	result, have, inner := mattest.Zeros(shape...), a.Shape[axis], scitest.Count(shape[axis+1:])
	for at := range result.Data {
		line := make([]complex128, have)
		for j := range line {
			line[j] = a.Data[(at/inner/n*have+j)*inner+at%inner]
		}
		result.Data[at] = f(line, at/inner%n)
	}
	return result
}

// byDefinition sums the series, without scaling.
func byDefinition(kind fft.Kind, a array, axes, sizes []int) array {
	sign := map[bool]float64{true: 1, false: -1}[kind == fft.Inverse || kind == fft.RealInverse]
	for i, axis := range axes {
		n, halved := sizes[i], i == len(axes)-1
		in, out := n, n
		if halved && kind == fft.RealForward {
			out = n/2 + 1
		} else if halved && kind == fft.RealInverse {
			in = n/2 + 1
		}
		a = along(a, axis, out, func(line []complex128, k int) (sum complex128) {
			for j, v := range line[:min(in, len(line))] {
				if v *= cmplx.Rect(1, sign*2*math.Pi*float64(j*k%n)/float64(n)); !halved || kind != fft.RealInverse {
					sum += v
				} else if sum += complex(real(v), 0); j != 0 && 2*j != n {
					sum += complex(real(v), 0)
				}
			}
			return sum
		})
	}
	return a
}

var transforms = []func(*cuda.Stream, *cuda.Buffer, any, *fft.Options) (*cuda.Buffer, error){fft.FFT, fft.IFFT, fft.RFFT, fft.IRFFT}

func TestAgainstTheDefinition(t *testing.T) {
	mattest.SweepTypes(t, []cuda.DType{cuda.Float32, cuda.Complex128}, 24, func(f *fixture) {
		shape := make([]int, 1+f.Rand.IntN(4))
		for i := range shape {
			shape[i] = mattest.Choose(f, 1, 2, 3, 4, 5, 6, 8, 11)
		}
		opts := &fft.Options{Axes: f.Rand.Perm(len(shape))[:1+f.Rand.IntN(min(3, len(shape)))], Scaling: fft.Scaling(f.Rand.IntN(4))}
		if f.Stream.Device().IsCPU() {
			opts.Scaling = fft.ScaleNone // Scaling compiles a kernel for each layout. TestScaling covers it.
		}
		points := 1.0
		for _, axis := range opts.Axes {
			opts.Sizes = append(opts.Sizes, mattest.Choose(f, shape[axis], shape[axis], shape[axis], 1+f.Rand.IntN(9)))
			points *= float64(opts.Sizes[len(opts.Sizes)-1])
		}
		for i, transform := range transforms {
			kind, in, out := fft.Kind(i), f.Complex(), f.Complex()
			switch kind {
			case fft.RealForward:
				in = f.Real()
			case fft.RealInverse:
				out = f.Real()
			}
			a := in.Random(shape...)
			power := [2][4]float64{{0, 0.5, 1, 0}, {1, 0.5, 0, 0}}[i%2][opts.Scaling]
			want := byDefinition(kind, a, opts.Axes, opts.Sizes).Scaled(complex(math.Pow(points, -power), 0))
			src, dst := in.In(a), out.Dst(want.Shape...)
			f.Near(fmt.Sprintf("kind %d with %+v, of %v%v into %v", kind, *opts, shape, src.Strides(), dst.Strides()),
				want, f.Take(transform(f.Stream, dst, src, opts)))
		}
	})
}

func TestColumnMajorResult(t *testing.T) {
	f := mattest.New(t, cuda.Complex64)
	opts := &fft.Options{Sizes: []int{6, 9}, Scaling: fft.ScaleNone}
	for kind, in := range []*fixture{f, f, f.Real()} {
		a := in.Random(7, 8)
		want := byDefinition(fft.Kind(kind), a, []int{0, 1}, opts.Sizes)
		f.Near("the result", want, f.Take(transforms[kind](f.Stream, f.Place(scitest.Transposed, f.Type, want.Shape...), in.In(a), opts)))
	}
}

func TestScaling(t *testing.T) {
	f := mattest.New(t, cuda.Complex64)
	a := f.Random(4, 9)
	for scaling, factors := range [][2]complex128{{1, 1. / 36}, {1. / 6, 1. / 6}, {1. / 36, 1}, {1, 1}} {
		for kind, factor := range factors {
			f.Near("scaled", byDefinition(fft.Kind(kind), a, []int{0, 1}, a.Shape).Scaled(factor),
				f.Take(transforms[kind](f.Stream, nil, f.Dense(a), &fft.Options{Axes: []int{-1, 0}, Scaling: fft.Scaling(scaling)})))
		}
	}
}

func TestDefaultsAgainstGonum(t *testing.T) {
	f := mattest.New(t, cuda.Float64)
	for _, n := range []int{2, 64, 100, 1009} {
		signal := f.Random(n)
		samples := f.Slice(signal).([]float64)
		spectrum := f.Must(fft.RFFT(f.Stream, nil, samples, nil))
		f.Within(1e-10, "RFFT", array{Shape: []int{n/2 + 1}, Data: fourier.NewFFT(n).Coefficients(nil, samples)}, f.Get(spectrum))
		back := f.Take(fft.IRFFT(f.Stream, nil, spectrum, nil))
		if assert.Equal(t, []int{n / 2 * 2}, back.Shape); n%2 == 0 {
			f.Near("IRFFT", signal, back)
		}
		for i, frequency := range fft.Frequencies(n, 0.5) {
			assert.InDelta(t, fourier.NewCmplxFFT(n).Freq(i)*2, frequency, 1e-15)
		}
		for i, frequency := range fft.RealFrequencies(n, 0.5) {
			assert.InDelta(t, fourier.NewFFT(n).Freq(i)*2, frequency, 1e-15)
		}
	}
}

func TestOtherTypesAndInPlace(t *testing.T) {
	f := mattest.New(t, cuda.Complex128)
	f.Want(cuda.Complex128, []complex128{10, -2 + 2i, -2, -2 - 2i}, 1e-14)(fft.FFT(f.Stream, nil, []int32{1, 2, 3, 4}, nil))
	f.Want(cuda.Complex64, []complex64{3, -1}, 1e-6)(fft.FFT(f.Stream, nil, []float32{1, 2}, nil))
	for range 8 {
		a := f.Random(6, 5)
		b := f.InOut(a)
		f.Near("in place", byDefinition(fft.Forward, a, []int{0}, []int{6}), f.Take(fft.FFT(f.Stream, b, b, &fft.Options{Axes: []int{0}})))
	}
}

func TestEmpty(t *testing.T) {
	f := mattest.New(t, cuda.Float32)
	for _, test := range []struct{ in, complex, half, real []int }{
		{[]int{0}, []int{0}, []int{0}, []int{0}},
		{[]int{0, 5}, []int{0, 5}, []int{0, 3}, []int{0, 8}},
		{[]int{5, 0}, []int{5, 0}, []int{5, 0}, []int{5, 0}},
	} {
		for kind, want := range [][]int{test.complex, test.complex, test.half, test.real} {
			assert.Equal(t, want, f.Take(transforms[kind](f.Stream, nil, f.Out(test.in...), nil)).Shape)
		}
	}
	f.Near("padded", mattest.Zeros(2, 3), f.Take(fft.RFFT(f.Stream, nil, f.Out(2, 0), &fft.Options{Sizes: []int{4}})))
}

// cuFFT uses the spectrum as scratch space.
func TestInverseRealKeepsItsInput(t *testing.T) {
	f := mattest.New(t, cuda.Float32)
	for _, shape := range [][]int{{4096}, {4095}, {64, 48}, {33, 45}, {16, 12, 10}, {9, 10, 11}} {
		signal, opts := f.Random(shape...), &fft.Options{Sizes: shape}
		spectrum := f.Must(fft.RFFT(f.Stream, nil, f.Dense(signal), opts))
		before := f.Get(spectrum)
		for _, opts.Overwrite = range []bool{false, false, true} {
			f.Within(0, "the spectrum", before, f.Get(spectrum))
			f.Near("the signal", signal, f.Take(fft.IRFFT(f.Stream, nil, spectrum, opts)))
		}
	}
}

// Real data must be aligned as complex data is.
func TestRealSliceFromElementOne(t *testing.T) {
	mattest.Sweep(t, 1, func(f *fixture) {
		f = f.Real()
		signal, opts := f.Random(64), &fft.Options{Scaling: fft.ScaleNone}
		spectrum := f.Must(fft.RFFT(f.Stream, nil, f.Arrange(scitest.Misaligned, f.Slice(signal), 64), opts))
		f.Near("back", signal.Scaled(64), f.Take(fft.IRFFT(f.Stream, f.Place(scitest.Misaligned, f.Type, 64), spectrum, opts)))
	})
}

// A plan has one stream and one work area. A prime length makes cuFFT use that.
func TestOneShapeOnManyStreams(t *testing.T) {
	mattest.Concurrently(t, 4, func(f *fixture) {
		n := map[bool]int{true: 127, false: 65537}[f.Stream.Device().IsCPU()]
		signal, opts := f.Complex().Random(2, n), &fft.Options{Scaling: fft.ScaleBoth}
		b := f.Complex().Dense(signal)
		for range 5 {
			f.Must(fft.IFFT(f.Stream, b, f.Must(fft.FFT(f.Stream, nil, b, opts)), opts))
		}
		f.Near("round trips", signal, f.Get(b))
	})
}

func TestMoreShapesThanTheCacheHolds(t *testing.T) {
	f := mattest.New(t, cuda.Complex64)
	kept, err := fft.NewPlan(f.Stream, fft.Forward, f.Type, []int{2}, nil)
	f.Own(err, kept)
	for batch := range 80 {
		a := f.Random(batch%40+1, 4)
		f.Near("FFT", byDefinition(fft.Forward, a, []int{1}, []int{4}), f.Take(fft.FFT(f.Stream, nil, f.Dense(a), nil)))
	}
	f.Near("the plan", mattest.Vector(3, -1), f.Take(kept.Execute(f.Stream, nil, []complex64{1, 2})))
}

func TestPlan(t *testing.T) {
	f := mattest.New(t, cuda.Float32)
	other, err := f.Stream.Device().NewStream(nil)
	f.Own(err, other)
	shape, opts := []int{3, 131, 6}, &fft.Options{Axes: []int{1, 2}}
	plan, err := fft.NewPlan(other, fft.RealForward, f.Type, shape, opts)
	f.OK(err)
	opts.Axes[0] = 0 // The plan has its own copy.
	a := f.Random(shape...)
	want, work := byDefinition(fft.RealForward, a, []int{1, 2}, shape[1:]), f.Must(f.Stream.Alloc(cuda.Uint8, plan.WorkBytes()))
	f.Near("its stream", want, f.Take(func() (*cuda.Buffer, error) {
		b, err := plan.Execute(other, nil, f.Dense(a))
		f.OK(f.Stream.WaitStream(other))
		return b, err
	}()))
	f.Near("another stream", want, f.Take(plan.Execute(f.Stream, nil, f.In(a))))
	f.Near("our work area", want, f.Take(plan.ExecuteWith(f.Stream, nil, f.Dense(a), work)))
	if plan.WorkBytes() > 0 {
		f.Refuse(sci.ErrShape, "work has 1 bytes")(plan.ExecuteWith(f.Stream, nil, f.Dense(a), f.Must(work.Slice(0, 1))))
	}
	f.Refuse(sci.ErrShape, "[3 131 6]")(plan.Execute(f.Stream, nil, f.Out(3)))
	f.OK(plan.Close())
	f.OK(plan.Close())
	f.Refuse(cuda.ErrClosed, "Plan is closed")(plan.Execute(f.Stream, nil, f.Dense(a)))

	orphan, err := fft.NewPlan(other, fft.Inverse, f.Type, shape, nil)
	f.OK(err)
	f.OK(other.Close())
	f.OK(orphan.Close())
}

func TestCapture(t *testing.T) {
	f := mattest.New(t, cuda.Float32)
	in, out, opts := f.Dense(mattest.Zeros(131, 10)), f.Dense(mattest.Zeros(131, 10)), &fft.Options{Axes: []int{0, 1}}
	var signal array
	f.Replay(func(s *cuda.Stream) error {
		spectrum, err := fft.RFFT(s, nil, in, opts)
		if err != nil {
			return err
		}
		defer spectrum.Close()
		_, err = fft.IRFFT(s, out, spectrum, opts)
		return err
	}, func() {
		signal = f.Random(131, 10)
		f.Set(in, signal)
	}, func() { f.Near("round trip", signal, f.Get(out)) })
}

func TestShift(t *testing.T) {
	f := mattest.New(t, cuda.Float64)
	a := f.In(mattest.Vector(0, 1, 2, 3, 4, 5).Reshape(2, 3))
	all := f.Must(fft.Shift(f.Stream, nil, a))
	f.Near("Shift", mattest.Vector(5, 3, 4, 2, 0, 1).Reshape(2, 3), f.Get(all))
	f.Near("one axis", mattest.Vector(2, 0, 1, 5, 3, 4).Reshape(2, 3), f.Take(fft.Shift(f.Stream, f.Out(2, 3), a, -1)))
	f.Near("Unshift", f.Get(a), f.Take(fft.Unshift(f.Stream, nil, all)))
}

func TestAgainstNumPy(t *testing.T) {
	python := scitest.StartPython(t)
	mattest.SweepTypes(t, []cuda.DType{cuda.Float64}, 1, func(f *fixture) {
		for _, shape := range [][]int{{3, 7, 10}, {4, 6, 9}} {
			for options, opts := range map[string]*fft.Options{
				"axes=(-1,)":                        nil,
				"axes=(2, 0), norm='ortho'":         {Axes: []int{2, 0}, Scaling: fft.ScaleBoth},
				"axes=(0, 1, 2), s=(5, 4, 7)":       {Sizes: []int{5, 4, 7}},
				"axes=(1,), s=(8,), norm='forward'": {Axes: []int{1}, Sizes: []int{8}, Scaling: fft.ScaleForward},
			} {
				for kind, name := range []string{"fftn", "ifftn", "rfftn", "irfftn"} {
					in := map[bool]*fixture{true: f.Real(), false: f.Complex()}[name == "rfftn"]
					a := in.Dense(in.Random(shape...))
					python.Agree(f.Fixture, f.Must(transforms[kind](f.Stream, nil, a, opts)), "np.fft."+name+"(a, "+options+")", map[string]any{"a": a}, 200)
				}
			}
		}
	})
}

func TestMoreThan2To31Elements(t *testing.T) {
	f := mattest.Large(t, 26)
	const rows = 1<<23 + 1
	a := f.Must(f.Stream.Alloc(f.Type, rows, 256))
	f.OK(f.Stream.Fill(a, 1))
	f.OK(f.Stream.Fill(f.Must(a.Slice(rows-1, rows)), 2))
	ends := f.Must(f.Must(fft.RFFT(f.Stream, nil, a, nil)).SliceAxis(0, 0, rows, rows-1))
	f.Near("the ends", mattest.Vector(256, 0, 512, 0).Reshape(2, 2), f.Get(f.Must(ends.SliceAxis(1, 0, 2, 1))))
}

func TestMistakes(t *testing.T) {
	f := mattest.New(t, cuda.Complex64)
	s, a := f.Stream, f.Dense(f.Random(4, 4))
	f.Refuse(sci.ErrType, "fft.RFFT: the elements are complex64")(fft.RFFT(s, nil, a, nil))
	f.Refuse(sci.ErrType, "must be numbers")(fft.FFT(s, nil, []struct{ X, Y int32 }{{}}, nil))
	f.Refuse(sci.ErrShape, "no axis 2")(fft.FFT(s, nil, a, &fft.Options{Axes: []int{2}}))
	f.Refuse(sci.ErrShape, "twice")(fft.FFT(s, nil, a, &fft.Options{Axes: []int{1, -1}}))
	f.Refuse(sci.ErrShape, "no axis -1")(fft.FFT(s, nil, f.Out(), nil))
	f.Refuse(sci.ErrShape, "at least 1")(fft.FFT(s, nil, a, &fft.Options{Sizes: []int{-3}}))
	f.Refuse(sci.ErrShape, "2 Sizes for 1 Axes")(fft.FFT(s, nil, a, &fft.Options{Axes: []int{0}, Sizes: []int{1, 2}}))
	f.Refuse(sci.ErrShape, "give Sizes")(fft.IRFFT(s, nil, f.Out(1), nil))
	f.Refuse(sci.ErrShape, "odd length 7, give Options.Sizes")(fft.IRFFT(s, f.Real().Out(4, 7), a, nil))
	f.Refuse(sci.ErrShape, "odd length 7, give Options.Sizes")(fft.IRFFT(s, f.Real().Out(7, 4), a, &fft.Options{Axes: []int{1, 0}}))
	f.Refuse(sci.ErrShape, "pass a dst of that shape")(fft.IRFFT(s, f.Real().Out(4, 9), a, nil))
	f.Refuse(sci.ErrShape, "dst has shape")(fft.FFT(s, f.Out(4), a, nil))
	f.Refuse(sci.ErrOverlap, "shares memory")(fft.FFT(s, f.Must(a.Transpose()), a, nil))
	f.Refuse(cuda.ErrNotSupported, "at most 3")(fft.FFT(s, nil, f.Out(2, 2, 2, 2), &fft.Options{Axes: []int{0, 1, 2, 3}}))
	f.Refuse(cuda.ErrInvalid, "Scaling is 9")(fft.FFT(s, nil, a, &fft.Options{Scaling: 9}))
	f.Refuse(cuda.ErrInvalid, "use NewPlan")(new(fft.Plan).Execute(s, nil, a))
	_, err := fft.NewPlan(s, fft.Forward, f.Type, []int{-1}, nil)
	assert.ErrorIs(t, err, cuda.ErrInvalid)
}
