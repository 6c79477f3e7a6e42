// Package mattest helps the tests of blas, lapack, linalg and fft. Only tests import it.
package mattest

import (
	"fmt"
	"math"
	"math/cmplx"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gocudacore/cuda"
	"github.com/gocudacore/cuda/cudatest"
	"github.com/gocudacore/cuda/sci/internal/dense"
	"github.com/gocudacore/cuda/sci/internal/scitest"
)

// Types are the four that every routine takes.
var Types = []cuda.DType{cuda.Float32, cuda.Float64, cuda.Complex64, cuda.Complex128}

// A Fixture makes random problems of one element type, and places them in random layouts.
type Fixture struct {
	*scitest.Fixture
	Type cuda.DType
}

// New opens the default device.
func New(t testing.TB, elements cuda.DType) *Fixture { return &Fixture{scitest.New(t), elements} }

// Sweep runs test for each type, on a stream of its own, this many times with other random numbers.
func Sweep(t *testing.T, rounds int, test func(f *Fixture)) { SweepTypes(t, Types, rounds, test) }

// SweepTypes is Sweep with fewer types on the CPU device, where each costs compiles.
func SweepTypes(t *testing.T, types []cuda.DType, rounds int, test func(f *Fixture)) {
	dev := cudatest.Device(t)
	if !dev.IsCPU() {
		types = Types
	}
	for _, elements := range types {
		t.Run(elements.String(), func(t *testing.T) {
			t.Parallel()
			s, err := dev.NewStream(nil)
			require.NoError(t, err)
			defer s.Close()
			for round := 0; round < rounds && !t.Failed(); round++ {
				t.Run(fmt.Sprint(round), func(t *testing.T) {
					f := &Fixture{scitest.On(t, s), elements}
					f.Rand = rand.New(rand.NewPCG(uint64(round), uint64(slices.Index(Types, elements))))
					test(f)
				})
			}
		})
	}
}

// As returns the fixture for another element type.
func (f *Fixture) As(elements cuda.DType) *Fixture { return &Fixture{f.Fixture, elements} }

// Real and Complex return the fixture for the real or complex type of the same precision.
func (f *Fixture) Real() *Fixture { return f.As(dense.RealOf(f.Type)) }

// Complex is described at Real.
func (f *Fixture) Complex() *Fixture { return f.As(dense.ComplexOf(f.Type)) }

// OK requires that a call worked.
func (f *Fixture) OK(err error) {
	f.T.Helper()
	require.NoError(f.T, err)
}

// Flip tosses a coin.
func (f *Fixture) Flip() bool { return f.Rand.IntN(2) == 0 }

// Choose returns one of the options.
func Choose[T any](f *Fixture, options ...T) T { return options[f.Rand.IntN(len(options))] }

// Extent returns a small size, which is sometimes 0 or 1.
func (f *Fixture) Extent() int { return Choose(f, 0, 1, 1, 2, 3, 3, 4, 5, 5, 7, 8, 13) }

// Number returns a random number that the type holds exactly.
func (f *Fixture) Number() complex128 {
	z := complex(float32(f.Rand.NormFloat64()), 0)
	if dense.IsComplex(f.Type) {
		z += complex(0, float32(f.Rand.NormFloat64()))
	}
	return complex128(z)
}

// Random returns an array of random numbers.
func (f *Fixture) Random(shape ...int) Array {
	a := Zeros(shape...)
	for i := range a.Data {
		a.Data[i] = f.Number()
	}
	return a
}

// Orthonormal returns a matrix with random orthonormal columns.
func (f *Fixture) Orthonormal(rows, cols int) Array {
	q := Eye(rows).Block(rows, cols)
	for range min(rows, 6) {
		v := f.Random(rows, 1)
		q = q.Plus(-2/v.H().Times(v).Data[0], v.Times(v.H().Times(q)))
	}
	return q
}

// WithValues returns a random matrix with these singular values, and zeros for the rest.
func (f *Fixture) WithValues(rows, cols, count int, value func(i int) float64) Array {
	sigma := Diagonal(count, count, func(i int) complex128 { return complex(value(i), 0) })
	return f.Orthonormal(rows, count).Times(sigma).Times(f.Orthonormal(cols, count).H())
}

// Regular returns a random matrix of full rank, whose condition number is below 3.
func (f *Fixture) Regular(rows, cols int) Array {
	return f.WithValues(rows, cols, min(rows, cols), func(int) float64 { return 0.5 + f.Rand.Float64() })
}

// Definite returns a random positive definite matrix.
func (f *Fixture) Definite(n int) Array {
	a := f.Regular(n, n)
	return a.Times(a.H())
}

// Slice returns a's values as a Go slice of the fixture's type.
func (f *Fixture) Slice(a Array) any {
	slice := reflect.MakeSlice(reflect.SliceOf(f.Type.GoType()), len(a.Data), len(a.Data))
	for i, v := range a.Data {
		switch element := slice.Index(i); {
		case f.Type == cuda.Float16:
			element.SetUint(uint64(cuda.NewHalf(real(v))))
		case f.Type == cuda.BFloat16:
			element.SetUint(uint64(cuda.NewBHalf(real(v))))
		case element.CanComplex():
			element.SetComplex(v)
		case element.CanInt():
			element.SetInt(int64(real(v)))
		default:
			element.SetFloat(real(v))
		}
	}
	return slice.Interface()
}

// Dense uploads a in row-major order.
func (f *Fixture) Dense(a Array) *cuda.Buffer {
	return f.Must(f.Upload(f.Slice(a)).Reshape(a.Shape...))
}

// Out returns room for a result, in a random layout whose surroundings must not change.
func (f *Fixture) Out(shape ...int) *cuda.Buffer {
	last := len(shape) - 1
	if last < 1 || f.Rand.IntN(3) == 0 {
		return f.Place(Choose(f, scitest.Layouts...), f.Type, shape...)
	}
	// What the libraries take as it is: either order, padded or not.
	outer, axes, turned := slices.Clone(shape), make([]int, len(shape)), f.Flip()
	for i := range axes {
		axes[i] = i
	}
	if turned {
		slices.Reverse(outer[last-1:])
		slices.Reverse(axes[last-1:])
	}
	width, pad := outer[last], Choose(f, 0, 3)
	outer[last] += pad
	whole := f.Place(scitest.Dense, f.Type, outer...)
	padding := f.Must(whole.SliceAxis(last, width, width+pad, 1))
	f.OK(f.Stream.Fill(padding, 77))
	f.T.Cleanup(func() {
		assert.False(f.T, slices.ContainsFunc(f.Get(padding).Data, func(v complex128) bool { return v != 77 }), "the padding changed")
	})
	return f.Must(f.Must(whole.SliceAxis(last, 0, width, 1)).Transpose(axes...))
}

// InOut places a in a random layout.
func (f *Fixture) InOut(a Array) *cuda.Buffer {
	b := f.Out(a.Shape...)
	f.OK(f.Stream.Copy(b, f.Slice(a)))
	return b
}

// In is InOut for an input: when the test ends, it must not have changed.
func (f *Fixture) In(a Array) *cuda.Buffer {
	b := f.InOut(a)
	before := f.Get(b)
	f.T.Cleanup(func() {
		assert.True(f.T, slices.EqualFunc(before.Data, f.Get(b).Data, func(x, y complex128) bool {
			return x == y || cmplx.IsNaN(x) && cmplx.IsNaN(y)
		}), "the input %v changed", b)
	})
	return b
}

// Dst returns nil, or room for a result.
func (f *Fixture) Dst(shape ...int) *cuda.Buffer { return Choose(f, nil, f.Out(shape...)) }

// Get downloads b.
func (f *Fixture) Get(b *cuda.Buffer) Array {
	f.T.Helper()
	slice, err := f.Stream.Download(b)
	f.OK(err)
	return Array{b.Shape(), dense.Widen(slice)}
}

// Take downloads the result of a call, and closes it with the test.
func (f *Fixture) Take(b *cuda.Buffer, err error) Array {
	f.T.Helper()
	return f.Get(f.Must(b, err))
}

// Own closes a call's results with the test.
func (f *Fixture) Own(err error, results ...any) {
	f.T.Helper()
	f.OK(err)
	f.T.Cleanup(func() { assert.NoError(f.T, cuda.Close(results...)) })
}

// Near wants one shape, and differences within 200 roundings of the larger of 1 and want's largest element.
func (f *Fixture) Near(what string, want, got Array) {
	f.T.Helper()
	f.Within(200*dense.Epsilon(f.Type), what, want, got)
}

// Within is Near with another tolerance. NaN matches only NaN.
func (f *Fixture) Within(tolerance float64, what string, want, got Array) {
	f.T.Helper()
	require.True(f.T, slices.Equal(want.Shape, got.Shape), "%s has shape %v, not %v", what, got.Shape, want.Shape)
	scale := 1.0
	for _, v := range want.Data {
		if size := cmplx.Abs(v); size > scale && !math.IsInf(size, 0) {
			scale = size
		}
	}
	for i, v := range want.Data {
		if g := got.Data[i]; g != v && !(cmplx.Abs(g-v) <= tolerance*scale) && (!cmplx.IsNaN(v) || !cmplx.IsNaN(g)) {
			f.T.Errorf("%s: element %d of %v is %v, not %v", what, i, want.Shape, g, v)
			return
		}
	}
}

// Replay records f's work in a graph, on a stream that has done nothing before, and launches it twice, calling
// prepare before each launch and check after it.
func (f *Fixture) Replay(record func(s *cuda.Stream) error, prepare, check func()) {
	f.T.Helper()
	g, err := f.Stream.Device().Capture(record)
	f.Own(err, g)
	for range 2 {
		prepare()
		f.OK(f.Stream.LaunchGraph(g))
		check()
	}
}

// Set copies a to b, which has the fixture's type.
func (f *Fixture) Set(b *cuda.Buffer, a Array) { f.OK(f.Stream.Copy(b, f.Slice(a))) }

// Concurrently runs test in parallel subtests, each on a stream of its own, of one device.
func Concurrently(t *testing.T, streams int, test func(f *Fixture)) {
	dev := cudatest.Device(t)
	done := make(chan bool)
	for i := range streams {
		go func() {
			done <- t.Run(fmt.Sprint(i), func(t *testing.T) {
				s, err := dev.NewStream(nil)
				f := &Fixture{scitest.On(t, s), cuda.Float32}
				f.Own(err, s)
				f.Rand = rand.New(rand.NewPCG(uint64(i), 0))
				test(f)
			})
		}()
	}
	for range streams {
		<-done
	}
}

// Large returns a fixture for arrays of many gigabytes. It skips the test unless a GPU has that much to spare.
func Large(t *testing.T, gigabytes int) *Fixture {
	f := New(t, cuda.Float32)
	cudatest.RequireGPU(t, f.Stream.Device())
	if testing.Short() || f.Stream.Device().Properties().TotalMemory < 2*gigabytes<<30 {
		t.Skipf("needs %d GiB of device memory, and no -short", 2*gigabytes)
	}
	return f
}

// Under returns the fixture for a subtest, which goes on with the same random numbers.
func (f *Fixture) Under(t testing.TB) *Fixture {
	return &Fixture{&scitest.Fixture{T: t, Stream: f.Stream, Rand: f.Rand}, f.Type}
}
