package api_test

import (
	"errors"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gocudacore/cuda"
)

func TestPoolOfEachKind(t *testing.T) {
	const n, limit = 1 << 14, 3 << 16
	for _, opts := range []cuda.PoolOptions{{}, {Shareable: true}, {Kind: cuda.PinnedMemory}, {Kind: cuda.ManagedMemory}} {
		t.Run(fmt.Sprint(opts), func(t *testing.T) {
			f := setUpWith(t, cuda.DeviceOptions{DetectRaces: true})
			opts.MaxBytes = limit
			pool := must(f.dev.NewPool(&opts))
			x, y, sum := must(f.s.AllocFrom(pool, cuda.Float32, n)), must(f.s.AllocFrom(pool, cuda.Float32, n)), must(f.s.AllocFrom(pool, cuda.Float32, n))
			_, err := f.s.AllocFrom(pool, cuda.Uint8, 1)
			require.ErrorIs(t, err, cuda.ErrOutOfMemory)
			require.ErrorContains(t, err, "MaxBytes")
			_, kind, err := f.s.Describe(foreign(x))
			f.ok(err)
			assert.Equal(t, []cuda.MemoryKind{opts.Kind, opts.Kind, opts.Kind}, []cuda.MemoryKind{pool.Kind(), x.Kind(), kind})

			a, b, want := randomFloats(1, n), randomFloats(2, n), make([]float32, n)
			for i := range want {
				want[i] = a[i] + b[i]
			}
			if f.ok(f.s.Copy(x, a)); opts.Kind == cuda.DeviceMemory {
				f.ok(f.s.Copy(y, b))
			} else {
				copy(must(y.HostSlice()).([]float32), b)
			}
			f.ok(f.s.Launch(f.kernel("add"), cuda.Cover(n), x, y, sum, n), x.Close(), y.Close())
			stats := must(pool.Stats())
			assert.Equal(t, []int{4 * n, limit}, []int{stats.BytesInUse, stats.PeakBytesInUse})
			assert.GreaterOrEqual(t, stats.PeakBytesReserved, limit)

			f.ok(pool.Close(), pool.Close())
			_, err = f.s.AllocFrom(pool, cuda.Uint8, 1)
			require.ErrorIs(t, err, cuda.ErrClosed)
			assert.Equal(t, want, read[float32](t, f.s, sum))
			f.ok(sum.Close())
			assert.Zero(t, f.dev.Stats())
		})
	}
}

func TestPoolTrim(t *testing.T) {
	f := setUp(t)
	for _, kind := range []cuda.MemoryKind{cuda.DeviceMemory, cuda.PinnedMemory, cuda.ManagedMemory} {
		pool := must(f.dev.NewPool(&cuda.PoolOptions{Kind: kind}))
		f.ok(f.frame(pool, 1).Close(), f.s.Sync(), pool.Trim(1<<30))
		if !f.dev.IsCPU() {
			assert.Positive(t, must(pool.Stats()).BytesReserved, kind)
		}
		require.Eventually(t, func() bool { return pool.Trim(0) == nil && must(pool.Stats()).BytesReserved == 0 }, 5*time.Second, time.Millisecond, kind)
		require.ErrorIs(t, pool.Trim(-1), cuda.ErrInvalid)
	}
}

func TestPoolNeverReusesMemoryUnderWork(t *testing.T) {
	f := setUp(t)
	for _, kind := range []cuda.MemoryKind{cuda.DeviceMemory, cuda.PinnedMemory} {
		pool, slow := must(f.dev.NewPool(&cuda.PoolOptions{Kind: kind})), f.stream()
		first, result := f.frame(pool, 1), f.frame(pool, 0)
		f.ok(f.frame(pool, 0).Close(), f.s.Sync())
		release := f.hold(slow)
		f.ok(slow.Copy(result, first), first.Close(), f.frame(pool, 2).Close(), f.s.Sync())
		release()
		assert.Equal(t, repeat[int32](1, frameLen), read[int32](t, slow, result))
	}
}

func TestPoolOptionsAreChecked(t *testing.T) {
	dev := testDevice(t)
	for opts, want := range map[cuda.PoolOptions]error{
		{Kind: cuda.GoMemory}: cuda.ErrInvalid, {MaxBytes: -1}: cuda.ErrInvalid, {Kind: cuda.ManagedMemory, Shareable: true}: cuda.ErrNotSupported,
	} {
		_, err := dev.NewPool(&opts)
		require.ErrorIs(t, err, want)
	}
}

// A tally is a user's MemoryResource.
type tally struct {
	*cuda.Pool
	claim     cuda.MemoryKind
	shortfall int

	mu   sync.Mutex
	live int
}

func (r *tally) Kind() cuda.MemoryKind { return r.claim }

func (r *tally) add(n int) int {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.live += n
	return r.live
}

func (r *tally) Allocate(s *cuda.Stream, bytes int) (cuda.Ptr, error) {
	r.add(1)
	return r.Pool.Allocate(s, bytes-r.shortfall)
}

func (r *tally) Deallocate(s *cuda.Stream, p cuda.Ptr, bytes int) error {
	defer r.add(-1)
	return r.Pool.Deallocate(s, p, bytes-r.shortfall)
}

func TestOwnMemoryResource(t *testing.T) {
	f := setUp(t)
	r := &tally{Pool: must(f.dev.NewPool(nil))}
	alloc := func() *cuda.Buffer { return must(f.s.AllocFrom(r, cuda.Int32, 4)) }
	b := alloc()
	f.ok(f.s.Fill(b, 3))
	assert.Equal(t, repeat[int32](3, 4), read[int32](t, f.s, b))
	f.ok(b.Close())
	assert.Zero(t, r.add(0))

	b, other := alloc(), f.stream()
	release := f.hold(other)
	f.ok(other.Fill(b, 1), b.Close())
	assert.Equal(t, 1, r.add(0), "another stream has work on it")
	release()
	alloc()
	collectUntil(t, func() bool { return r.add(0) == 0 })
	requireEmpty(t, r.Pool)

	b = alloc()
	f.ok(f.dev.Close(), b.Close())
	assert.Zero(t, r.add(0))
}

type brokenResource struct {
	*cuda.Pool
	allocate func() (cuda.Ptr, error)
}

func (r brokenResource) Allocate(*cuda.Stream, int) (cuda.Ptr, error) { return r.allocate() }

func TestFaultyMemoryResourceIsCaught(t *testing.T) {
	f := setUp(t)
	pool, refusal := must(f.dev.NewPool(nil)), errors.New("no")
	for want, r := range map[string]cuda.MemoryResource{
		"says that it holds pinned": &tally{Pool: pool, claim: cuda.PinnedMemory},
		"holds Go memory":           &tally{Pool: pool, claim: cuda.GoMemory},
		"spans bytes":               &tally{Pool: pool, shortfall: 1 << 19},
		"is not memory":             brokenResource{pool, func() (cuda.Ptr, error) { return 0, nil }},
		": no":                      brokenResource{pool, func() (cuda.Ptr, error) { return 0, refusal }},
		"panicked":                  brokenResource{pool, func() (cuda.Ptr, error) { panic("oops") }},
		"is nil":                    (*tally)(nil),
	} {
		_, err := f.s.AllocFrom(r, cuda.Uint8, 1<<20)
		require.ErrorContains(t, err, want)
	}
	assert.Zero(t, f.dev.Stats())
	requireEmpty(t, pool)
}

func TestRawPoolAllocations(t *testing.T) {
	f := setUp(t)
	pool := must(f.dev.NewPool(nil))
	p := must(pool.Allocate(f.s, 64))
	must(pool.Allocate(f.s, 32)) // goes with the Device
	_, err := pool.Allocate(f.s, -1)
	require.ErrorIs(t, err, cuda.ErrInvalid)
	require.ErrorContains(t, pool.Deallocate(f.s, p, 63), "64 bytes")
	f.ok(pool.Close(), pool.Deallocate(f.s, p, 64))
	require.ErrorContains(t, pool.Deallocate(f.s, p, 64), "deallocated already")
}

func TestGrowKeepsAddressAndContents(t *testing.T) {
	const columns, limit = 1000, 64 << 20
	f := setUpWith(t, cuda.DeviceOptions{DetectRaces: true, MemoryLimit: limit / 2})
	empty := must(f.s.AllocGrowable(limit, cuda.Float32, 0, columns))
	first := must(f.s.Grow(empty, 3))
	values := randomFloats(3, 3*columns)
	f.ok(f.s.Copy(first, values))
	b := first
	for _, rows := range []int{3, 4, 700, 1500} {
		grown := must(f.s.Grow(b, rows))
		more := randomFloats(uint64(rows), rows*columns-b.Len())
		f.ok(f.s.Copy(must(grown.Slice(b.Shape()[0], rows)), more))
		b, values = grown, append(values, more...)
	}
	assert.Equal(t, first.Ptr(), b.Ptr())
	f.ok(f.s.Launch(f.kernel("add"), cuda.Cover(b.Len()), b, b, b, b.Len()))
	for i := range values {
		values[i] *= 2
	}
	assert.Equal(t, values, read[float32](t, f.s, foreign(b)))

	for rows, want := range map[int]error{2: cuda.ErrInvalid, limit / columns: cuda.ErrInvalid, limit / columns / 5: cuda.ErrOutOfMemory} {
		_, err := f.s.Grow(b, rows)
		require.ErrorIs(t, err, want)
	}
	_, err := f.s.Grow(must(b.Slice(0, 1)), 2)
	require.ErrorIs(t, err, cuda.ErrInvalid)
	_, err = f.s.AllocGrowable(4, cuda.Float32, 2)
	require.ErrorIs(t, err, cuda.ErrInvalid)
	assert.Equal(t, cuda.Stats{Buffers: 1, BytesInUse: 4 * len(values)}, f.dev.Stats())

	address := foreign(b)
	f.ok(b.Close())
	require.ErrorIs(t, f.s.Fill(first, 0), cuda.ErrClosed)
	assert.Zero(t, f.dev.Stats())
	require.Eventually(t, func() bool {
		_, _, err := f.s.Describe(address)
		return errors.Is(err, cuda.ErrInvalid)
	}, 10*time.Second, time.Millisecond)
}

func TestManagedAdviceAndPrefetch(t *testing.T) {
	f := setUpWith(t, cuda.DeviceOptions{DetectRaces: true})
	b, here := must(f.s.AllocManaged(cuda.Int32, 1<<14)), f.dev.Location()
	f.ok(b.Advise(cuda.ReadMostly, cuda.Nowhere), b.Advise(cuda.PreferLocation, cuda.OnHost), b.Advise(cuda.AccessedBy, here))
	f.ok(f.s.Prefetch(b, here), f.s.Fill(b, 4), f.run(f.s, "bump", b, 1), f.s.Sync())
	if placement, err := b.Placement(); f.dev.IsCPU() {
		require.ErrorIs(t, err, cuda.ErrNotSupported)
	} else {
		assert.Equal(t, cuda.Placement{ReadMostly: true, Preferred: cuda.OnHost, LastPrefetch: here, AccessedBy: []cuda.Location{here}}, placement)
		f.ok(err, b.Advise(cuda.NotReadMostly, cuda.Nowhere), b.Advise(cuda.NoPreferredLocation, cuda.Nowhere), b.Advise(cuda.NotAccessedBy, here))
		f.ok(f.s.Prefetch(b, cuda.OnHost), f.s.Sync())
		assert.Equal(t, cuda.Placement{Preferred: cuda.Nowhere, LastPrefetch: cuda.OnHost}, must(b.Placement()))
	}
	assert.Equal(t, []int32{5, 4}, must(b.HostSlice()).([]int32)[:2])
	for _, err := range []error{
		b.Advise(0, here), b.Advise(cuda.PreferLocation, cuda.Nowhere), f.s.Prefetch(b, 99), f.s.Prefetch(f.upload([]int32{1}), here),
	} {
		require.ErrorIs(t, err, cuda.ErrInvalid)
	}
}

func TestCopyBatch(t *testing.T) {
	const rows, columns = 40, 8
	f := setUpWith(t, cuda.DeviceOptions{DetectRaces: true})
	values := randomFloats(5, rows*columns)
	src, dst, pinned := f.upload(values, rows, columns), must(f.s.Alloc(cuda.Float32, rows, columns)), must(f.s.AllocPinned(cuda.Float32, columns))
	row := func(b *cuda.Buffer, i int) *cuda.Buffer { return must(b.Slice(i, i+1)) }
	column := must(f.s.Alloc(cuda.Float32, rows))
	pairs := []cuda.CopyPair{{Dst: pinned, Src: row(src, 1)}, {Dst: column, Src: must(src.SliceAxis(1, 2, 3, 1))}, {Dst: must(dst.Slice(0, 0)), Src: must(src.Slice(0, 0))}}
	var reversed, wantColumn []float32
	for i := range rows {
		pairs = append(pairs, cuda.CopyPair{Dst: row(dst, i), Src: row(src, rows-1-i)})
		reversed, wantColumn = append(reversed, values[(rows-1-i)*columns:][:columns]...), append(wantColumn, values[i*columns+2])
	}
	graph := must(f.dev.Capture(func(s *cuda.Stream) error { return s.CopyBatch(pairs...) }))
	for _, run := range []func() error{func() error { return f.s.CopyBatch(pairs...) }, func() error { return f.s.LaunchGraph(graph) }} {
		f.ok(f.s.Fill(dst, 0), f.s.Fill(pinned, 0), f.s.Fill(column, 0), run(), f.s.CopyBatch())
		assert.Equal(t, reversed, read[float32](t, f.s, dst))
		assert.Equal(t, wantColumn, read[float32](t, f.s, column))
		assert.Equal(t, values[columns:][:columns], read[float32](t, f.s, pinned))
	}
	for want, bad := range map[string]cuda.CopyPair{
		"same bytes":     {Dst: row(dst, 0), Src: row(src, 5)},
		"has no order":   {Dst: row(src, 0), Src: row(src, 5)},
		"write and use":  {Dst: pinned, Src: row(dst, 0)},
		"Go memory":      {Dst: row(dst, 1), Src: values[:columns]},
		"has 8 elements": {Dst: row(dst, 1), Src: src},
	} {
		require.ErrorContains(t, f.s.CopyBatch(cuda.CopyPair{Dst: row(dst, 0), Src: row(src, 0)}, bad), want)
	}
	assert.Equal(t, reversed, read[float32](t, f.s, dst))
}

func TestAccessOnOneDevice(t *testing.T) {
	dev, cpu := testDevice(t), must(cuda.OpenCPU(nil))
	pool := must(dev.NewPool(nil))
	assert.True(t, must(dev.CanAccess(dev)))
	assert.False(t, must(dev.CanAccess(cpu)))
	require.NoError(t, errors.Join(dev.EnableAccess(dev), pool.SetAccess(dev, true)))
	require.ErrorIs(t, pool.SetAccess(dev, false), cuda.ErrInvalid)
	require.ErrorIs(t, dev.EnableAccess(cpu), cuda.ErrNotSupported)
	_, err := cpu.Stream().AllocFrom(pool, cuda.Int32, 1)
	require.ErrorIs(t, err, cuda.ErrInvalid)
	require.NoError(t, cpu.Close())
	require.ErrorIs(t, pool.SetAccess(cpu, true), cuda.ErrClosed)
}

func TestTwoGPUs(t *testing.T) {
	f := setUp(t)
	if n, _ := cuda.Count(); n < 2 || f.dev.IsCPU() {
		t.Skip("needs two GPUs")
	}
	second := must(cuda.Open(1-min(1, int(f.dev.Location())), nil))
	defer second.Close()
	s, values := second.Stream(), randomFloats(6, 1000)
	far, near := must(s.Upload(values)), must(f.s.Alloc(cuda.Float32, len(values)))
	f.ok(f.s.Copy(near, far))
	assert.Equal(t, values, read[float32](t, f.s, near))
	if !must(f.dev.CanAccess(second)) {
		return
	}
	pool := must(second.NewPool(nil))
	plain, pooled := must(s.Upload([]int32{1})), must(s.AllocFrom(pool, cuda.Int32, 1))
	f.ok(s.Copy(pooled, []int32{1}), f.dev.EnableAccess(second), pool.SetAccess(f.dev, true))
	f.ok(f.run(f.s, "bump", plain, 1), f.run(f.s, "bump", pooled, 1))
	assert.Equal(t, []int32{2, 2}, []int32{f.int32(plain), f.int32(pooled)})
}
