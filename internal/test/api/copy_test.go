package api_test

import (
	"bytes"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gocudacore/cuda"
)

func allocators(s *cuda.Stream) map[cuda.MemoryKind]func(cuda.DType, ...int) (*cuda.Buffer, error) {
	return map[cuda.MemoryKind]func(cuda.DType, ...int) (*cuda.Buffer, error){
		cuda.DeviceMemory: s.Alloc, cuda.PinnedMemory: s.AllocPinned, cuda.ManagedMemory: s.AllocManaged,
	}
}

func TestCopiesBetweenEveryKindOfMemory(t *testing.T) {
	f := setUp(t)
	want := randomFloats(3, 1000)
	for from, allocFrom := range allocators(f.s) {
		for to, allocTo := range allocators(f.s) {
			src, dst := must(allocFrom(cuda.Float32, 1000)), must(allocTo(cuda.Float32, 10, 100))
			f.ok(f.s.Copy(src, want), f.s.Copy(dst, src), src.Close())
			assert.Equal(t, want, read[float32](t, f.s, dst), "%v to %v", from, to)
			assert.Equal(t, to, dst.Kind())
			_, kind, err := f.s.Describe(foreign(dst))
			f.ok(err, dst.Close())
			assert.Equal(t, to, kind)
		}
	}
	got := make([]float32, 1000)
	f.ok(f.s.Copy(got, want))
	assert.Equal(t, want, got)
}

func TestCopiesBetweenBuffersDoNotWait(t *testing.T) {
	f := setUp(t)
	var buffers []*cuda.Buffer
	for _, alloc := range allocators(f.s) {
		buffers = append(buffers, must(alloc(cuda.Int32, 64)), must(alloc(cuda.Int32, 64)))
	}
	defer f.hold(f.s)()
	for _, dst := range buffers {
		for _, src := range buffers {
			f.ok(f.s.Copy(dst, src))
		}
	}
	assert.False(t, must(must(f.s.Record(nil)).Ready()))
}

// A modelView is a view, and the index in its owner of each of its elements, worked out with no strides.
type modelView struct {
	*cuda.Buffer
	indices []int
}

func randomView(r *rand.Rand, b *cuda.Buffer, shape [3]int) modelView {
	extents, whole := b.Shape(), b
	var picks [3][]int
	axes := r.Perm(3)
	b = must(b.Transpose(axes...))
	for axis, n := range shape {
		step := 1 + r.IntN(2)
		lo := r.IntN(extents[axes[axis]] - (n-1)*step)
		for i := range n {
			picks[axis] = append(picks[axis], lo+i*step)
		}
		hi := lo + (n-1)*step + 1
		if r.IntN(3) == 0 {
			step = -step
			slices.Reverse(picks[axis])
		}
		b = must(b.SliceAxis(axis, lo, hi, step))
	}
	v := modelView{Buffer: b}
	for _, i := range picks[0] {
		for _, j := range picks[1] {
			for _, k := range picks[2] {
				var at [3]int
				at[axes[0]], at[axes[1]], at[axes[2]] = i, j, k
				v.indices = append(v.indices, (at[0]*whole.Shape()[1]+at[1])*whole.Shape()[2]+at[2])
			}
		}
	}
	return v
}

func testStridedWork[T comparable](t *testing.T, f *fixture, value func(int) T) {
	r := rand.New(rand.NewPCG(4, 4))
	model := make([]T, 8*9*10)
	for i := range model {
		model[i] = value(i)
	}
	b := f.upload(model, 8, 9, 10)
	for round := range 24 {
		shape := [3]int{1 + r.IntN(4), 1 + r.IntN(4), 1 + r.IntN(4)}
		dst := randomView(r, b, shape)
		r.Shuffle(3, func(i, j int) { shape[i], shape[j] = shape[j], shape[i] })
		src := randomView(r, b, shape)
		values := make([]T, len(src.indices))
		for i, index := range src.indices {
			values[i] = model[index]
		}
		switch round % 4 {
		case 0, 1: // the two may overlap, and differ in shape
			f.ok(f.s.Copy(dst.Buffer, src.Buffer))
		case 2:
			require.Equal(t, values, read[T](t, f.s, src.Buffer))
			f.ok(f.s.Copy(dst.Buffer, values))
		case 3:
			values = repeat(value(1000+round), len(values))
			f.ok(f.s.Fill(dst.Buffer, values[0]))
		}
		for i, index := range dst.indices {
			model[index] = values[i]
		}
		require.Equal(t, model, read[T](t, f.s, b), "%T, round %d", model, round)
	}
}

func TestStridedCopiesAndFillsMatchAModel(t *testing.T) {
	f := setUp(t)
	type odd struct{ A, B, C int16 }
	type wide struct{ A, B, C float64 }
	testStridedWork(t, f, func(i int) uint8 { return uint8(i) })
	testStridedWork(t, f, func(i int) int16 { return int16(i) })
	testStridedWork(t, f, func(i int) float32 { return float32(i) })
	testStridedWork(t, f, func(i int) int64 { return int64(i) << 35 })
	testStridedWork(t, f, func(i int) complex128 { return complex(float64(i), -1) })
	testStridedWork(t, f, func(i int) odd { return odd{int16(i), 1, 2} })
	testStridedWork(t, f, func(i int) wide { return wide{1, float64(i), 2} })
}

func TestBroadcastViewsAreOnlyRead(t *testing.T) {
	f := setUp(t)
	rows := must(f.upload([]int32{1, 2, 3}).Broadcast(2, 3))
	assert.Equal(t, []int32{1, 2, 3, 1, 2, 3}, read[int32](t, f.s, rows))
	require.ErrorIs(t, f.s.Copy(rows, make([]int32, 6)), cuda.ErrInvalid)
	_, err := f.s.Download(must(rows.Broadcast(1<<40, 2, 3)))
	require.ErrorIs(t, err, cuda.ErrOutOfMemory)
}

func TestDenseFills(t *testing.T) {
	f := setUp(t)
	for _, c := range []struct{ value, want any }{
		{true, repeat(true, 37)},
		{-2, repeat[int8](-2, 37)},
		{0x1234, repeat[uint16](0x1234, 37)},
		{1.5, repeat(cuda.NewHalf(1.5), 37)},
		{2, repeat[float32](2, 37)},
		{-1, repeat[int64](-1, 37)},
		{0.1, repeat(0.1, 37)},
		{1 + 1i, repeat[complex64](1+1i, 37)},
		{3, repeat[complex128](3, 37)},
	} {
		b := must(f.s.Alloc(f.upload(c.want).DType(), 37))
		f.ok(f.s.Fill(b, c.value))
		assert.Equal(t, c.want, must(f.s.Download(b)))
	}
	small := must(f.s.Alloc(cuda.Uint8, 4))
	for _, bad := range []any{256, -1, 0.5, "1", nil, []uint8{1}} {
		require.ErrorIs(t, f.s.Fill(small, bad), cuda.ErrInvalid, "%v", bad)
	}
}

func TestCopiesRefuseMismatches(t *testing.T) {
	f := setUp(t)
	b := f.upload([]float32{1, 2, 3})
	for says, src := range map[string]any{
		"source 2":       []float32{9, 9},
		"source int32":   []int32{9, 9, 9},
		"the source":     "text",
		"no size":        b.Ptr(),
		"nil or a zero ": (*cuda.Buffer)(nil),
	} {
		err := f.s.Copy(b, src)
		require.ErrorIs(t, err, cuda.ErrInvalid)
		require.ErrorContains(t, err, says)
	}
	_, err := cuda.ToSlice[float64](f.s, b)
	require.ErrorIs(t, err, cuda.ErrInvalid)
	_, err = f.s.Upload([]float32{1, 2, 3}, 2, 2)
	require.ErrorIs(t, err, cuda.ErrInvalid)
	assert.Equal(t, []float32{1, 2, 3}, read[float32](t, f.s, b))
	assert.Equal(t, cuda.Stats{Buffers: 1, BytesInUse: 12}, f.dev.Stats())
}

func TestEmptyArraysWorkEverywhere(t *testing.T) {
	f := setUp(t)
	for _, shape := range [][]int{{0}, {0, 5}, {5, 0}} {
		for _, alloc := range allocators(f.s) {
			b := must(alloc(cuda.Float32, shape...))
			assert.Equal(t, shape, b.Shape())
			assert.Zero(t, b.Ptr())
			wrapped := must(f.s.Wrap(foreign(b)))
			f.ok(f.s.Fill(b, 1), f.s.Copy(b, []float32{}), f.s.Copy(wrapped, must(b.Transpose())),
				f.s.Launch(f.kernel("saxpy"), cuda.Cover(0), 1, b, wrapped, 0), f.run(f.s, "saxpy", 1, []float32{}, b, 0))
			assert.Equal(t, []float32{}, must(f.s.Download(b)))
			f.ok(must(f.s.Upload(b)).Close(), b.Close())
		}
	}
	assert.Zero(t, f.dev.Stats())
}

func randomBytes(seed byte, n int) []byte {
	data := make([]byte, n)
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(data) // it never fails
	return data
}

// The sizes straddle each change of method, and the copies compete for the staging memory.
func TestLargeSlicesRoundTrip(t *testing.T) {
	f := setUp(t)
	var wg sync.WaitGroup
	for i, n := range []int{64 << 10, 64<<10 + 1, 256 << 10, 256<<10 + 1, 1<<20 + 3, 5<<20 - 1, 33<<20 + 17, 40 << 20} {
		wg.Add(1)
		go func() {
			defer wg.Done()
			want, s := randomBytes(byte(i), n), f.stream()
			b := must(s.Upload(want))
			// Pinned memory shows what really arrived, by another path than the staged one.
			pinned := must(s.AllocPinned(cuda.Uint8, n))
			assert.NoError(t, s.Copy(pinned, b))
			assert.True(t, bytes.Equal(want, must(cuda.ToSlice[byte](s, b))), "%d bytes down", n)
			assert.True(t, bytes.Equal(want, must(pinned.HostSlice()).([]byte)), "%d bytes up", n)
		}()
	}
	wg.Wait()
}

func TestCopiesWithGoMemoryWaitForTheStream(t *testing.T) {
	f := setUp(t)
	other := f.stream()
	for _, n := range []int{16, 1 << 20} {
		b, src := must(f.s.Alloc(cuda.Int32, n)), repeat[int32](5, n)
		f.ok(f.s.Copy(b, src), f.s.Copy(src, b)) // pinning staging memory may wait for a held stream
		release := f.hold(f.s)
		f.ok(f.s.Fill(b, 1))
		releaseSoon(release)
		f.ok(f.s.Copy(b, src))
		clear(src)
		assert.Equal(t, repeat[int32](5, n), read[int32](t, other, b))

		release = f.hold(f.s)
		f.ok(f.s.Fill(b, 2))
		releaseSoon(release)
		assert.Equal(t, repeat[int32](2, n), read[int32](t, f.s, b))
	}
}

func TestSizesPast32Bits(t *testing.T) {
	f := setUp(t)
	needGPU(t, f.dev)
	if free, _, err := f.dev.MemoryInfo(); err != nil || free < 9<<30 {
		t.Skip("needs 9 GiB of free memory")
	}
	ends := func(b *cuda.Buffer) *cuda.Buffer { return must(b.SliceAxis(0, 0, b.Len(), b.Len()-1)) }
	for _, n := range []int{1<<31 + 1, 1<<32 - 127, 1<<32 + 1} {
		b := must(f.s.Alloc(cuda.Uint8, n))
		f.ok(f.s.Fill(b, 1), f.s.Launch(f.kernel("flip_bytes"), cuda.Cover(n), b, n))
		assert.Equal(t, []uint8{254, 254}, read[uint8](t, f.s, ends(b)))
		f.ok(f.s.Fill(must(b.SliceAxis(0, 0, n, -1)), 7))
		assert.Equal(t, []uint8{7, 7}, read[uint8](t, f.s, ends(b)))
		f.ok(b.Close(), f.dev.Trim())
	}
	words, copied := must(f.s.Alloc(cuda.Float32, 1<<29+1)), must(f.s.Alloc(cuda.Float32, 1<<29+1))
	f.ok(f.s.Fill(words, 1.5), f.s.Copy(copied, words))
	assert.Equal(t, []float32{1.5, 1.5}, read[float32](t, f.s, ends(copied)))
}
