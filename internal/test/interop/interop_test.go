package interop

import (
	"errors"
	"fmt"
	"log"
	"math/rand/v2"
	"os"
	"slices"
	"testing"

	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/float16"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/mat"
	"gorgonia.org/tensor"

	"github.com/gocudacore/cuda"
)

const source = `
#include <gocuda/view.h>
#define I (blockIdx.x * (long long)blockDim.x + threadIdx.x)

__global__ void readAll(double *out, const double *x, long long n) { if (I < n) out[I] = x[I]; }
__global__ void add(double *x, const double *y, long long n) { if (I < n) x[I] += y[I]; }

template <int N> __global__ void readView(double *out, gocuda::view<const double, N> x) { if (I < x.size()) out[I] = x[I]; }
template <int N> __global__ void addView(gocuda::view<double, N> x, const double *y) { if (I < x.size()) x[I] += y[I]; }

__global__ void matmul(gocuda::view<double, 2> c, gocuda::view<const double, 2> a, gocuda::view<const double, 2> b) {
	if (I >= c.size()) return;
	long long i = I / c.shape[1], j = I % c.shape[1];
	double sum = 0;
	for (long long k = 0; k < a.shape[1]; k++) sum += a(i, k) * b(k, j);
	c(i, j) = sum;
}`

var (
	stream  *cuda.Stream
	program *cuda.Program
)

func TestMain(m *testing.M) {
	dev, err := cuda.OpenDefault(&cuda.DeviceOptions{DetectRaces: true})
	if err != nil {
		log.Fatal(err)
	}
	stream = dev.Stream()
	program, err = dev.Compile(source, &cuda.CompileOptions{
		Instantiate: []string{"readView<1>", "readView<2>", "readView<3>", "addView<1>", "addView<2>", "addView<3>"},
	})
	if err != nil {
		log.Fatal(err)
	}
	code := m.Run()
	if err := dev.Close(); err != nil {
		log.Fatal(err)
	}
	os.Exit(code)
}

func launch(t *testing.T, name string, threads int, args ...any) error {
	t.Helper()
	k, err := program.Kernel(name)
	require.NoError(t, err)
	return stream.Launch(k, cuda.Cover(threads), args...)
}

func ofRank(name string, rank int) string { return fmt.Sprintf("%s<%d>", name, rank) }

func random(seed uint64, n int) []float64 {
	rng, data := rand.New(rand.NewPCG(seed, 0)), make([]float64, n)
	for i := range data {
		data[i] = rng.NormFloat64()
	}
	return data
}

func forSamples(t *testing.T, test func(t *testing.T, s sample, backing []float64)) {
	for name, build := range samples {
		t.Run(name, func(t *testing.T) {
			backing := random(1, 24)
			test(t, build(t, backing), backing)
		})
	}
}

func TestDescribe(t *testing.T) {
	forSamples(t, func(t *testing.T, s sample, _ []float64) {
		a, kind, err := stream.Describe(s.array)
		require.NoError(t, err)
		assert.Equal(t, cuda.GoMemory, kind)
		assert.Equal(t, cuda.Float64, a.DType)
		assert.Equal(t, s.shape, append([]int{}, a.Shape...))
		assert.Equal(t, s.readOnly, a.ReadOnly)
	})
}

func TestReading(t *testing.T) {
	forSamples(t, func(t *testing.T, s sample, backing []float64) {
		want := s.values()
		n := len(want)
		check := func(how string, read func(out []float64) error) {
			out := make([]float64, n)
			require.NoError(t, read(out), how)
			assert.Equal(t, want, out, how)
		}
		check("const double*", func(out []float64) error { return launch(t, "readAll", n, out, s.array, n) })
		if rank := len(s.shape); rank > 0 {
			check("view", func(out []float64) error { return launch(t, ofRank("readView", rank), n, out, s.array) })
		}
		check("Copy", func(out []float64) error { return stream.Copy(out, s.array) })
		check("Upload", func(out []float64) error {
			b, err := stream.Upload(s.array)
			if err != nil {
				return err
			}
			assert.Equal(t, s.shape, append([]int{}, b.Shape()...))
			return errors.Join(stream.Copy(out, b), b.Close())
		})
		assert.Equal(t, random(1, 24), backing)
	})
}

func TestWriting(t *testing.T) {
	forSamples(t, func(t *testing.T, s sample, backing []float64) {
		n := len(s.values())
		increments := random(2, n)
		check := func(how string, write func(sums []float64) error) {
			want, before := s.values(), slices.Clone(backing)
			for i := range want {
				want[i] += increments[i]
			}
			err := write(want)
			if s.readOnly {
				require.ErrorIs(t, err, cuda.ErrInvalid, how)
				require.ErrorContains(t, err, "read-only", how)
				assert.Equal(t, before, backing, how)
				return
			}
			require.NoError(t, err, how)
			assert.Equal(t, want, s.values(), how)
			changed := 0
			for i := range backing {
				if backing[i] != before[i] {
					changed++
				}
			}
			assert.Equal(t, n, changed, "%s must leave the neighbours of a view alone", how)
		}
		check("double*", func([]float64) error { return launch(t, "add", n, s.array, increments, n) })
		if rank := len(s.shape); rank > 0 {
			check("view", func([]float64) error { return launch(t, ofRank("addView", rank), n, s.array, increments) })
		}
		check("Copy from a slice", func(sums []float64) error { return stream.Copy(s.array, sums) })
		check("Copy from a Buffer", func(sums []float64) error {
			b, err := stream.Upload(sums)
			require.NoError(t, err)
			return errors.Join(stream.Copy(s.array, b), b.Close())
		})
	})
}

func TestThreeLibrariesInOneLaunch(t *testing.T) {
	a, b := random(3, 24), random(4, 24)
	var want mat.Dense
	want.Mul(mat.NewDense(4, 6, a), mat.NewDense(4, 6, b).T())

	transposed := dense(b, 4, 6)
	require.NoError(t, transposed.T())
	got := mat.NewDense(6, 6, nil).Slice(1, 5, 2, 6)
	require.NoError(t, launch(t, "matmul", 16, got, arrowMatrix(a, nil).array, transposed))
	assert.True(t, mat.EqualApprox(&want, got, 1e-12), "got\n%v", mat.Formatted(got))
}

func TestViewsOfOneMatrix(t *testing.T) {
	m := mat.NewDense(4, 6, random(5, 24))
	want := mat.DenseCopyOf(m)
	for i := range 4 {
		want.Set(i, 0, 2*(want.At(i, 0)+want.At(i, 1)))
	}
	require.NoError(t, launch(t, "add", 4, m.ColView(0), m.ColView(1), 4))
	require.NoError(t, launch(t, "add", 4, m.ColView(0), m.ColView(0), 4))
	assert.Equal(t, want, m)

	var refusal *cuda.ArgError
	require.ErrorAs(t, launch(t, "add", 4, m.ColView(0), m.RowView(0), 4), &refusal, "packing would part a row from a column")
	assert.Equal(t, want, m)
}

func TestElementTypes(t *testing.T) {
	halves, counts := array.NewFloat16Builder(memory.DefaultAllocator), array.NewUint16Builder(memory.DefaultAllocator)
	halves.Append(float16.New(1.5))
	counts.Append(7)
	for _, c := range []struct{ array, want any }{
		{halves.NewArray(), []cuda.Half{0x3e00}},
		{counts.NewArray(), []uint16{7}},
		{dense([]int{1, -2}, 2), []int64{1, -2}},
		{dense([]bool{true, false}, 2), []bool{true, false}},
		{tensor.New(tensor.FromScalar(float32(2.5))), []float32{2.5}},
		{mat.NewCDense(1, 2, []complex128{1i, 2}).H(), []complex128{-1i, 2}},
	} {
		b, err := stream.Upload(c.array)
		require.NoError(t, err, "%T", c.array)
		got, err := stream.Download(b)
		require.NoError(t, errors.Join(err, b.Close()))
		assert.Equal(t, c.want, got)
	}
}

// deviceMemory is gorgonia's tensor.Memory over a Buffer, as gorgonia.org/cu's allocations are.
type deviceMemory struct{ buffer *cuda.Buffer }

func (m deviceMemory) Uintptr() uintptr { return uintptr(m.buffer.Ptr()) }
func (m deviceMemory) MemSize() uintptr { return uintptr(8 * m.buffer.Len()) }

// deviceEngine makes gorgonia keep a tensor in memory that Go cannot read.
type deviceEngine struct {
	tensor.Engine
	memory deviceMemory
}

func (deviceEngine) AllocAccessible() bool                { return false }
func (e deviceEngine) Alloc(int64) (tensor.Memory, error) { return e.memory, nil }

func TestGorgoniaTensorOnTheDevice(t *testing.T) {
	data := random(6, 24)
	b, err := stream.Upload(data)
	require.NoError(t, err)
	defer b.Close()
	x := tensor.New(tensor.WithEngine(deviceEngine{tensor.StdEng{}, deviceMemory{b}}), tensor.Of(tensor.Float64), tensor.WithShape(4, 6))
	require.False(t, x.IsNativelyAccessible())
	require.NoError(t, x.T())

	a, kind, err := stream.Describe(x)
	require.NoError(t, err)
	assert.Equal(t, cuda.DeviceMemory, kind)
	assert.Equal(t, b.Ptr(), a.Ptr)

	got := mat.NewDense(6, 4, nil)
	require.NoError(t, launch(t, "readView<2>", 24, got, x))
	assert.True(t, mat.Equal(mat.NewDense(4, 6, data).T(), got))
	assert.ErrorIs(t, launch(t, "readAll", 24, got, x, 24), cuda.ErrInvalid, "strided device memory is no plain pointer")
}

func TestRefusals(t *testing.T) {
	masked := tensor.New(tensor.WithBacking([]float64{1, 2}, []bool{true, false}))
	for _, c := range []struct {
		array any
		class error
		want  string
	}{
		{arrowFloats([]float64{1, 2}, []bool{true, false}), cuda.ErrInvalid, "null"},
		{array.NewBooleanBuilder(memory.DefaultAllocator).NewArray(), cuda.ErrNotSupported, "plain numbers"},
		{array.NewStringBuilder(memory.DefaultAllocator).NewArray(), cuda.ErrNotSupported, "plain numbers"},
		{(*array.Float64)(nil), cuda.ErrInvalid, "nil"},
		{(*tensor.Dense)(nil), cuda.ErrInvalid, "nil"},
		{new(tensor.Dense), cuda.ErrInvalid, "tensor.Dense"},
		{masked, cuda.ErrNotSupported, "mask"},
		{tensor.CSRFromCoord(tensor.Shape{2, 2}, []int{0, 1}, []int{0, 1}, []float64{1, 2}), cuda.ErrNotSupported, "sparse"},
		{dense([]string{"a", "b"}, 2), cuda.ErrInvalid, "string"},
		{dense([]float32{1, 2}, 2), cuda.ErrInvalid, "float32"},
		{mat.Dense{}, cuda.ErrInvalid, "mat.Dense"},
	} {
		out := []float64{7}
		err := launch(t, "readAll", 1, out, c.array, 1)
		require.ErrorIs(t, err, c.class, "%T", c.array)
		require.ErrorContains(t, err, c.want)
		var refusal *cuda.ArgError
		require.ErrorAs(t, err, &refusal)
		assert.Equal(t, 1, refusal.Index)
		assert.Equal(t, []float64{7}, out)
	}
}
