package blas_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/multierr"

	"github.com/gocudacore/cuda"
	"github.com/gocudacore/cuda/cudatest"
	"github.com/gocudacore/cuda/sci"
	"github.com/gocudacore/cuda/sci/blas"
	"github.com/gocudacore/cuda/sci/internal/mattest"
)

// With a shared handle, a product would land on another goroutine's stream, and overtake its own slow fill.
func TestStreamsDoNotShareAHandle(t *testing.T) {
	mattest.Concurrently(t, 16, func(f *fixture) {
		k := map[bool]int{true: 1 << 8, false: 1 << 20}[f.Stream.Device().IsCPU()]
		a, c := f.Must(f.Stream.Alloc(f.Type, 4, k)), f.Out(4, 4)
		for range 10 {
			value := f.Rand.IntN(4)
			f.OK(f.Stream.Fill(a, value))
			f.OK(blas.Gemm(f.Stream, blas.NoTrans, blas.Trans, 1, a, a, 0, c))
			f.Near("c", mattest.Matrix(4, 4, func(int, int) complex128 { return complex(float64(k*value*value), 0) }), f.Get(c))
		}
	})
}

// Goroutines that share a stream share its handle, whose pointer mode a reduction changes.
func TestOneStreamManyGoroutines(t *testing.T) {
	f := mattest.New(t, cuda.Float64)
	x, errs := f.Dense(mattest.Vector(3, 4)), make(chan error)
	var sums, norms []*cuda.Buffer
	for range 8 {
		sum, norm := f.Dense(mattest.Zeros(2)), f.Dense(mattest.Zeros())
		sums, norms = append(sums, sum), append(norms, norm)
		go func() {
			var err error
			for range 20 {
				_, normErr := blas.Nrm2(f.Stream, norm, x)
				err = multierr.Combine(err, normErr, blas.Axpy(f.Stream, 0.5, x, sum))
			}
			errs <- err
		}()
	}
	for range sums {
		f.OK(<-errs)
	}
	for i := range sums {
		f.Near("sum", mattest.Vector(30, 40), f.Get(sums[i]))
		f.Near("norm", mattest.Scalar(5), f.Get(norms[i]))
	}
}

func TestCapture(t *testing.T) {
	mattest.Sweep(t, 1, func(f *fixture) {
		// A long inner dimension makes cuBLAS use its workspace.
		a, b, c, y, norm := f.Out(5, 3000), f.Out(3000, 5), f.Out(5, 5), f.Out(5), f.Real().Out()
		x := f.Random(5)
		onDevice := f.In(x)
		var product array
		f.Replay(func(s *cuda.Stream) error {
			err := multierr.Combine(blas.Gemm(s, blas.NoTrans, blas.NoTrans, 2, a, b, 0, c), blas.Gemv(s, blas.ConjTrans, 1, c, onDevice, 0, y))
			_, normErr := blas.Nrm2(s, norm, y)
			return multierr.Append(err, normErr)
		}, func() {
			left, right := f.Random(5, 3000), f.Random(3000, 5)
			product = left.Times(right).Scaled(2)
			f.Set(a, left)
			f.Set(b, right)
		}, func() {
			want := product.H().Times(x.Reshape(5, 1))
			f.Near("y", want.Reshape(5), f.Get(y))
			f.Near("norm", want.SingularValues().Reshape(), f.Get(norm))
		})
	})
}

func TestACapturedCallIsOneNodeThatCanBeReplaced(t *testing.T) {
	f := mattest.New(t, cuda.Float32)
	cudatest.RequireGPU(t, f.Stream.Device()) // the CPU device adds copies
	left, right := f.Random(5, 3000), f.Random(3000, 5)
	a, b, c := f.Must(f.Stream.Alloc(f.Type, 5, 3000)), f.Must(f.Stream.Alloc(f.Type, 3000, 5)), f.Must(f.Stream.Alloc(f.Type, 5, 5))
	f.Set(a, left)
	f.Set(b, right)
	times := func(alpha int) func(*cuda.Stream) error {
		return func(s *cuda.Stream) error { return blas.Gemm(s, blas.NoTrans, blas.NoTrans, alpha, a, b, 0, c) }
	}
	g, err := f.Stream.Device().Capture(times(1))
	f.OK(err)
	defer g.Close()
	require.Len(t, g.Nodes(), 1)
	f.OK(g.Replace(g.Nodes()[0], times(3)))
	f.OK(f.Stream.LaunchGraph(g))
	f.Near("product", left.Times(right).Scaled(3), f.Get(c))
}

func TestMoreThan2To31Elements(t *testing.T) {
	f := mattest.Large(t, 9)
	const cols = 1<<16 + 1
	s, x := f.Stream, f.Must(f.Stream.Alloc(f.Type, cols<<15))
	n := x.Len()
	f.OK(s.Fill(x, 1))
	f.OK(s.Fill(f.Must(x.Slice(n-1, n)), 5))
	f.OK(blas.Scal(s, 2, x))
	assert.EqualValues(t, n-1, real(f.Take(blas.Iamax(s, nil, x)).Data[0]))

	a, ones, sums := f.Must(x.Reshape(-1, cols)), f.Must(x.Slice(0, cols)), f.Must(s.Alloc(f.Type, 1<<15))
	ends := f.Must(sums.SliceAxis(0, 0, 1<<15, 1<<15-1))
	f.OK(blas.Gemv(s, blas.NoTrans, 0.25, a, ones, 0, sums))
	f.Within(0, "Gemv", mattest.Vector(cols, cols+4), f.Get(ends))
	f.OK(blas.Gemm(s, blas.NoTrans, blas.NoTrans, 0.5, a, f.Must(ones.Reshape(-1, 1)), 0, f.Must(sums.Reshape(-1, 1))))
	f.Within(0, "Gemm", mattest.Vector(2*cols, 2*cols+8), f.Get(ends))
}

func TestMistakes(t *testing.T) {
	f := mattest.New(t, cuda.Float32)
	s := f.Stream
	a, square, x := f.Dense(f.Random(2, 3)), f.Dense(f.Random(3, 3)), f.Dense(f.Random(3))
	c, z := f.Dense(f.Random(2, 3)), f.Complex().Dense(f.Random(3, 3))
	closed := f.Upload([]float32{1, 2, 3})
	f.OK(closed.Close())
	_, empty := blas.Iamax(s, nil, []float32{})
	const n = blas.NoTrans
	for _, test := range []struct {
		err, class error
		words      string
	}{
		{blas.Gemm(s, n, n, 1, square, a, 0, c), sci.ErrShape, "blas.Gemm: cannot multiply 3×3 by 2×3 into 2×3"},
		{blas.Gemm(s, n, n, 1, a, square, 0, a), sci.ErrOverlap, "c is written"},
		{blas.Gemm(s, n, n, 1, a, z, 0, c), sci.ErrType, "float32 and another complex64"},
		{blas.Gemm(s, n, n, 1i, a, square, 0, c), sci.ErrType, "alpha is (0+1i)"},
		{blas.Gemm(s, n, 7, 1, a, square, 0, c), cuda.ErrInvalid, "the Op is 7"},
		{blas.Gemm(s, n, n, 1, a, square, 0, f.Must(x.Broadcast(2, 3))), sci.ErrOverlap, "broadcast"},
		{blas.Gemm(s, n, n, 1, a, x, 0, c), sci.ErrShape, "at least 2 axes"},
		{blas.Gemm(s, n, n, 1, a, square, 0, nil), cuda.ErrInvalid, "c: "},
		{blas.Gemm(nil, n, n, 1, a, square, 0, c), cuda.ErrInvalid, "Stream is nil"},
		{blas.GemmBatched(s, n, n, 1, f.Must(a.Broadcast(4, 2, 3)), square, 0, c), sci.ErrShape, "a has shape [4 2 3]"},
		{blas.GemmEx(s, 9, n, n, 1, a, square, 0, c), cuda.ErrInvalid, "Precision is 9"},
		{blas.GemmEx(s, blas.TF32, n, n, 1, [][]float64{{1}}, [][]float64{{1}}, 0, f.Upload([][]float64{{1}})), sci.ErrType, "use Exact"},
		{blas.Axpy(s, 1, closed, x), cuda.ErrClosed, "x: "},
		{blas.Axpy(s, 1, []float32{1}, x), sci.ErrShape, "y has shape [3]"},
		{blas.Scal(s, 2, f.Upload([]int32{1})), sci.ErrType, "array.Cast"},
		{blas.Swap(s, x, x), sci.ErrOverlap, "y is written"},
		{blas.Gbmv(s, n, -1, 0, 1, a, x, 0, x), cuda.ErrInvalid, "negative"},
		{blas.Tpsv(s, blas.Lower, n, blas.Unit, []float32{1, 2}, x), sci.ErrShape, "[6]"},
		{blas.Herk(s, blas.Lower, blas.Trans, 1, z, 0, f.Complex().Out(3, 3)), cuda.ErrInvalid, "NoTrans or ConjTrans"},
		{blas.Trsm(s, blas.Left, blas.Lower, n, blas.Unit, 1, square, c), sci.ErrShape, "[2 2]"},
		{empty, sci.ErrShape, "empty"},
	} {
		require.ErrorIs(t, test.err, test.class)
		assert.ErrorContains(t, test.err, test.words)
	}
}

func TestConstantsOutOfRange(t *testing.T) {
	const op, left, lower, unit = blas.NoTrans, blas.Left, blas.Lower, blas.Unit
	f := mattest.New(t, cuda.Float32)
	s, a, c, x, y := f.Stream, f.In(f.Random(3, 3)), f.In(f.Random(3, 3)), f.In(f.Random(3)), f.In(f.Random(3))
	for _, n := range []int{-1, 2} {
		side, uplo, diag := blas.Side(n), blas.Uplo(n), blas.Diag(n)
		for words, errs := range map[string][]error{
			"Side is %d, and must be Left or Right": {
				blas.Symm(s, side, lower, 1, a, a, 0, c), blas.Trmm(s, side, lower, op, unit, 1, a, c), blas.Dgmm(s, side, a, x, c),
			},
			"Uplo is %d, and must be Lower or Upper": {
				blas.Symv(s, uplo, 1, a, x, 0, y), blas.Hbmv(s, uplo, 1, a, x, 0, y), blas.Trsv(s, uplo, op, unit, a, y), blas.Her(s, uplo, 1, x, c),
				blas.Hemm(s, left, uplo, 1, a, a, 0, c), blas.Syrk(s, uplo, op, 1, a, 0, c), blas.Trsm(s, left, uplo, op, unit, 1, a, c),
			},
			"Diag is %d, and must be NonUnit or Unit": {blas.Trmv(s, lower, op, diag, a, y), blas.Trsm(s, left, lower, op, diag, 1, a, c)},
		} {
			for _, err := range errs {
				require.ErrorIs(t, err, cuda.ErrInvalid)
				assert.ErrorContains(t, err, fmt.Sprintf(words, n))
			}
		}
	}
}
