package sci_test

import (
	"errors"
	"math"
	"math/cmplx"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/mat"

	"github.com/gocudacore/cuda"
	"github.com/gocudacore/cuda/cudatest"
	"github.com/gocudacore/cuda/sci/array"
	"github.com/gocudacore/cuda/sci/blas"
	"github.com/gocudacore/cuda/sci/fft"
	"github.com/gocudacore/cuda/sci/linalg"
	"github.com/gocudacore/cuda/sci/random"
)

// twoStreams has a Device with default options. Its tests place no wait between the streams.
type twoStreams struct {
	*testing.T
	first, second *cuda.Stream
}

func newTwoStreams(t *testing.T) twoStreams {
	dev := cudatest.DeviceWith(t, nil)
	second, err := dev.NewStream(nil)
	require.NoError(t, err)
	return twoStreams{t, dev.Stream(), second}
}

func (f twoStreams) ok(err error) {
	f.Helper()
	cudatest.SkipIfUnsupported(f, err)
	require.NoError(f, err)
}

func (f twoStreams) keep(b *cuda.Buffer, err error) *cuda.Buffer {
	f.Helper()
	f.ok(err)
	f.Cleanup(func() { f.ok(b.Close()) })
	return b
}

// rounds runs test with the first stream held up, so that the second overtakes it unless it is made to wait. The first
// round only loads code, which waits for every stream.
func (f twoStreams) rounds(test func(delay func(), values func(n int) []float64)) {
	source := rand.New(rand.NewPCG(1, 2))
	for range 3 {
		test(func() {
			f.ok(f.first.Call(nil, nil, func() error {
				time.Sleep(50 * time.Millisecond)
				return nil
			}))
		}, func(n int) []float64 {
			values := make([]float64, n)
			for i := range values {
				values[i] = source.NormFloat64()
			}
			return values
		})
	}
}

func TestFactorsServeAnotherStream(t *testing.T) {
	const n = 5
	f := newTwoStreams(t)
	f.rounds(func(delay func(), values func(int) []float64) {
		a, b := mat.NewDense(n, n, values(n*n)), mat.NewVecDense(n, values(n))
		lu, err := linalg.LU(f.second, a)
		f.ok(err)
		source, side := f.keep(f.first.Upload(b)), f.keep(array.Zeros(f.first, cuda.Float64, n))
		delay()
		f.ok(blas.Axpy(f.first, 1, source, side))
		x := f.keep(lu.Solve(f.second, nil, side))
		f.ok(lu.Close())
		var want mat.VecDense
		f.ok(want.SolveVec(a, b))
		cudatest.AllClose(t, f.first, &want, x, 1e-9)
	})
}

func TestAnInputOutlastsItsReader(t *testing.T) {
	const n = 130 // too large for the library's own kernel
	f := newTwoStreams(t)
	f.rounds(func(delay func(), values func(int) []float64) {
		a, b := mat.NewDense(n, 2, values(2*n)), mat.NewDense(2, n, values(2*n))
		left, right := f.keep(f.first.Upload(a)), f.keep(f.first.Upload(b))
		delay()
		product := f.keep(linalg.MatMul(f.first, nil, left, right))
		f.ok(blas.Scal(f.second, 0, f.keep(left.Reshape(-1))))
		var want mat.Dense
		want.Mul(a, b)
		cudatest.AllClose(t, f.second, &want, product, 1e-12)
	})
}

func TestAPlanAndItsWorkAreaServeTwoStreams(t *testing.T) {
	const n = 257 // a prime, for which cuFFT wants a work area
	f := newTwoStreams(t)
	plan, err := fft.NewPlan(f.first, fft.Forward, cuda.Float64, []int{n}, &fft.Options{Scaling: fft.ScaleNone})
	f.ok(err)
	work := f.keep(f.first.Alloc(cuda.Uint8, plan.WorkBytes()+1))
	f.rounds(func(delay func(), values func(int) []float64) {
		signals, streams := [][]float64{values(n), values(n)}, []*cuda.Stream{f.first, f.second}
		spectra, both := make([]*cuda.Buffer, 2), f.keep(f.first.Upload(signals))
		delay()
		for i, s := range streams {
			spectra[i] = f.keep(plan.ExecuteWith(s, nil, f.keep(f.keep(both.Slice(i, i+1)).Reshape(n)), work))
		}
		for i, signal := range signals {
			want := make([]complex128, n)
			for k := range want {
				for j, x := range signal {
					want[k] += cmplx.Rect(x, -2*math.Pi*float64(j*k)/n)
				}
			}
			cudatest.AllClose(t, streams[1-i], want, spectra[i], 1e-9)
		}
	})
	f.ok(plan.Close())
}

// On a GPU, the libraries' handles and plans pass from closed streams to new ones.
func TestLibrariesServeNewStreamsAfterManyHaveClosed(t *testing.T) {
	f := newTwoStreams(t)
	a := mat.NewDense(2, 2, []float64{2, 0, 0, 4})
	for range 3 {
		streams := make([]*cuda.Stream, 24)
		for i := range streams {
			s, err := f.first.Device().NewStream(nil)
			f.ok(err)
			streams[i] = s
			cudatest.AllClose(t, s, []float64{4, 0, 0, 16}, f.keep(f.keep(linalg.MatMul(s, nil, a, a)).Reshape(4)), 1e-12)
			cudatest.AllClose(t, s, []float64{1, 2}, f.keep(linalg.Solve(s, nil, a, []float64{2, 8})), 1e-12)
			cudatest.AllClose(t, s, []complex128{3, -1}, f.keep(fft.FFT(s, nil, []complex128{1, 2}, nil)), 1e-12)
		}
		f.ok(cuda.Close(streams))
		time.Sleep(20 * time.Millisecond)
	}
	f.ok(f.first.Device().Trim())
}

func TestAGeneratorServesTwoStreams(t *testing.T) {
	const n = 64
	f := newTwoStreams(t)
	f.rounds(func(delay func(), _ func(int) []float64) {
		want, got := f.keep(f.first.Alloc(cuda.Uint32, 2*n)), f.keep(f.first.Alloc(cuda.Uint32, 2*n))
		f.ok(random.New(7).Bits(f.first, want))
		g := random.New(7)
		delay()
		f.ok(g.Bits(f.first, f.keep(got.Slice(0, n))))
		f.ok(g.Bits(f.second, f.keep(got.Slice(n, 2*n))))
		cudatest.AllClose(t, f.second, want, got, 0)
	})
}

// The two graphs write different memory of the caller's. All that they share is what the capture allocated.
func TestGraphsThatShareScratchMemoryTakeTurns(t *testing.T) {
	f := newTwoStreams(t)
	dev := f.first.Device()
	var scratch *cuda.Buffer
	count, err := dev.Capture(func(s *cuda.Stream) (err error) {
		if scratch, err = s.AllocPinned(cuda.Int32); err != nil {
			return err
		}
		_, err = array.Add(s, scratch, scratch, 1)
		return err
	})
	f.ok(err)
	f.keep(scratch, nil)
	var graphs []*cuda.Graph
	var seen []*cuda.Buffer
	for range 2 {
		out := f.keep(f.first.Alloc(cuda.Int32))
		graph, err := dev.Capture(func(s *cuda.Stream) error { return errors.Join(s.LaunchGraph(count), s.Copy(out, scratch)) })
		f.ok(err)
		graphs, seen = append(graphs, graph), append(seen, out)
	}
	f.rounds(func(delay func(), _ func(int) []float64) {
		f.ok(f.first.Copy(scratch, []int32{0}))
		delay()
		f.ok(f.first.LaunchGraph(graphs[0]))
		f.ok(f.second.LaunchGraph(graphs[1]))
		for i, out := range slices.Backward(seen) {
			cudatest.AllClose(t, f.second, []int{i + 1}, out, 0)
		}
	})
	f.ok(cuda.Close(count, graphs))
}

var errProducer = errors.New("the producer failed")

func TestAFailurePassesThroughARoutineThatWorksInPlace(t *testing.T) {
	f := newTwoStreams(t)
	x := f.keep(f.first.AllocPinned(cuda.Float64, 4))
	f.ok(f.first.Call(nil, []*cuda.Buffer{x}, func() error { return errProducer }))
	f.ok(blas.Scal(f.second, 2, x))
	_, err := f.second.Download(x)
	require.ErrorIs(t, err, errProducer)
	require.ErrorIs(t, f.first.Sync(), errProducer)
}

// Only a GPU has plans to drop.
func TestDroppingAPlanLeavesAFailureForSync(t *testing.T) {
	f := newTwoStreams(t)
	f.ok(f.first.Call(nil, nil, func() error { return errProducer }))
	plan, err := fft.NewPlan(f.first, fft.Forward, cuda.Complex64, []int{8}, nil)
	f.ok(err)
	f.ok(plan.Close())
	require.ErrorIs(t, f.first.Sync(), errProducer)
}
