package api_test

import (
	"context"
	"errors"
	"math"
	"math/bits"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gocudacore/cuda"
)

func TestBufferShapesAndViews(t *testing.T) {
	f := setUp(t)
	b := f.upload([]int32{0, 1, 2, 3, 4, 5}, 2, -1)
	assert.Equal(t, "int32[2 3] in device memory", b.String())
	assert.Equal(t, []int{12, 4}, b.Strides())
	assert.Equal(t, 1, must(f.s.Alloc(cuda.Int8)).Len())
	assert.Equal(t, []int32{3, 4, 5}, read[int32](t, f.s, must(b.Slice(1, 2))))
	assert.Equal(t, []int32{0, 3, 1, 4, 2, 5}, read[int32](t, f.s, must(b.Transpose())))
	assert.Equal(t, []int{3, 2}, must(b.Reshape(-1, 2)).Shape())
	assert.Equal(t, []int64{1 << 32}, read[int64](t, f.s, must(must(must(b.Reshape(6)).Slice(0, 2)).View(cuda.Int64))))
	left, right := must(b.SliceAxis(1, 0, 1, 1)), must(b.SliceAxis(1, 1, 3, 1))
	assert.False(t, left.Overlaps(right))
	assert.True(t, left.Overlaps(b))

	second := func(_ *cuda.Buffer, err error) error { return err }
	for i, err := range []error{
		second(b.Slice(1, 3)), second(b.Slice(-1, 1)), second(b.SliceAxis(2, 0, 1, 1)), second(b.SliceAxis(0, 0, 1, 0)),
		second(b.Reshape(4)), second(must(b.Transpose()).Reshape(6)), second(b.Transpose(0, 0)), second(b.View(cuda.Int64)),
		second(b.View(cuda.DType{})), second(b.Broadcast(4)), second(f.s.Alloc(cuda.DType{}, 1)), second(f.s.Alloc(cuda.Int8, -1)),
		second(f.s.Alloc(cuda.Int64, math.MaxInt64/2)), second(f.s.Alloc(cuda.Int8, 1<<32, 1<<32)),
	} {
		require.ErrorIs(t, err, cuda.ErrInvalid, "case %d", i)
	}

	f.ok(left.Close(), f.s.Fill(left, 9), b.Close(), b.Close())
	assert.Zero(t, b.Ptr())
	require.ErrorIs(t, f.s.Fill(right, 9), cuda.ErrClosed)
	require.ErrorIs(t, second(right.Slice(0, 1)), cuda.ErrClosed)
}

func TestMemoryIsNotFreedUnderAnotherStreamsWork(t *testing.T) {
	const n = 1 << 16
	for name, drop := range map[string]func(*fixture, *cuda.Buffer, *cuda.Stream){
		"closed":        func(f *fixture, b *cuda.Buffer, _ *cuda.Stream) { f.ok(b.Close()) },
		"stream closed": func(f *fixture, b *cuda.Buffer, s *cuda.Stream) { f.ok(s.Close(), b.Close()) },
		"collected":     func(*fixture, *cuda.Buffer, *cuda.Stream) {},
	} {
		t.Run(name, func(t *testing.T) {
			f := setUp(t)
			for _, alloc := range []func(cuda.DType, ...int) (*cuda.Buffer, error){f.s.Alloc, f.s.AllocPinned} {
				writer := f.stream()
				release := f.hold(writer)
				x := must(alloc(cuda.Int32, n))
				f.ok(writer.Fill(x, 1))
				drop(f, x, writer)
				collectTwice()
				y := must(alloc(cuda.Int32, n))
				f.ok(f.s.Fill(y, 2), f.s.Sync())
				release()
				f.ok(f.dev.Sync())
				assert.Equal(t, repeat[int32](2, n), read[int32](t, f.s, y))
			}
		})
	}
}

// y may get x's bytes while the held stream has yet to use them.
func TestNewMemoryIsSafeOnAnyStream(t *testing.T) {
	f := setUp(t)
	other, early, kept := f.stream(), must(f.s.Alloc(cuda.Int32, 256)), must(f.s.Alloc(cuda.Int32, 256))
	x := f.upload(repeat[int32](1, 256))
	release := f.hold(f.s)
	for range 100 {
		f.ok(f.s.Fill(must(f.s.Alloc(cuda.Int32)), 0))
	}
	f.ok(f.s.Copy(kept, x), x.Close())
	// What was allocated before the stream was held does not wait for it.
	f.ok(other.Fill(early, 3), other.Sync())
	y := must(f.s.Alloc(cuda.Int32, 256))
	f.ok(other.Fill(y, 2))
	releaseSoon(release)
	f.ok(f.dev.Sync())
	assert.Equal(t, repeat[int32](1, 256), read[int32](t, f.s, kept))
	assert.Equal(t, repeat[int32](2, 256), read[int32](t, f.s, y))
}

func TestBuffersMayBeClosedOnAnyThread(t *testing.T) {
	f := setUp(t)
	for i := range 2000 {
		b, done := must(f.s.Alloc(cuda.Uint8, 1<<20+i)), make(chan error)
		go func() {
			runtime.LockOSThread() // and never unlocked, so that each thread is new
			done <- b.Close()
		}()
		f.ok(<-done)
	}
	assert.Zero(t, f.dev.Stats())
	f.ok(f.dev.Trim())
}

func TestTheBackstopSparesWhatIsStillSeen(t *testing.T) {
	f := setUp(t)
	view := must(f.upload([]int32{1, 2}).Slice(1, 2))
	slice := must(must(f.s.AllocPinned(cuda.Int32, 4)).HostSlice()).([]int32)
	f.upload(make([]int32, 100))
	collectUntil(t, func() bool { return f.dev.Stats().Buffers == 2 })
	collectTwice()
	slice[3] = 1
	assert.Equal(t, cuda.Stats{Buffers: 2, BytesInUse: 24}, f.dev.Stats())
	assert.Equal(t, int32(2), f.int32(view))
}

func TestRunningOutOfMemoryCollectsFirst(t *testing.T) {
	f := setUpWith(t, cuda.DeviceOptions{MemoryLimit: 8 << 20})
	var wg sync.WaitGroup
	for range 4 {
		wg.Add(1)
		go func() {
			defer wg.Done()
			for range 20 {
				_, err := f.s.Alloc(cuda.Uint8, 1<<20)
				assert.NoError(t, err)
			}
		}()
	}
	wg.Wait()
	full := must(f.s.Alloc(cuda.Uint8, 8<<20))
	_, err := f.s.Alloc(cuda.Uint8, 1)
	require.ErrorIs(t, err, cuda.ErrOutOfMemory)
	require.ErrorContains(t, err, "MemoryLimit")
	f.ok(full.Close(), must(f.s.Alloc(cuda.Uint8, 1)).Close())
}

func TestDroppedBuffersMayTotalManyTimesTheDevice(t *testing.T) {
	f := setUp(t)
	if testing.Short() {
		t.Skip("fills the device")
	}
	free, total, err := f.dev.MemoryInfo()
	f.ok(err)
	require.Equal(t, total, f.dev.Properties().TotalMemory)
	for range 12 {
		_, err := f.s.Alloc(cuda.Uint8, free/4)
		f.ok(err)
	}
	for _, alloc := range []func(cuda.DType, ...int) (*cuda.Buffer, error){f.s.Alloc, f.s.AllocPinned} {
		_, err = alloc(cuda.Uint8, 1<<50)
		require.ErrorIs(t, err, cuda.ErrOutOfMemory)
	}
	f.ok(f.dev.Err(), f.upload([]int32{1}).Close())
}

func TestWithHostWaitsForEveryStream(t *testing.T) {
	f := setUp(t)
	for _, b := range []*cuda.Buffer{must(f.s.AllocPinned(cuda.Int32, 2)), must(f.s.AllocManaged(cuda.Int32, 2))} {
		other := f.stream()
		release := f.hold(other)
		f.ok(other.Fill(must(b.Slice(0, 1)), 1), f.s.Fill(must(b.Slice(1, 2)), 2))
		ctx, cancel := context.WithTimeout(t.Context(), time.Millisecond)
		require.ErrorIs(t, b.WithHost(ctx, func(any) error { return errors.New("too early") }), context.DeadlineExceeded)
		cancel()
		releaseSoon(release)
		f.ok(b.WithHost(t.Context(), func(slice any) error {
			f.ok(b.Close())
			assert.Equal(t, []int32{1, 2}, slice)
			return nil
		}))
	}
	_, err := f.upload([]int32{1}).HostSlice()
	require.ErrorIs(t, err, cuda.ErrInvalid)
	_, err = must(must(f.s.AllocPinned(cuda.Int32, 2, 2)).Transpose()).HostSlice()
	require.ErrorIs(t, err, cuda.ErrInvalid)
}

func TestCloseRacingWithUse(t *testing.T) {
	f := setUp(t)
	for range 30 {
		s, b := f.stream(), f.upload([]int32{0})
		var wg sync.WaitGroup
		var unexpected atomic.Value
		for _, action := range []func() error{
			func() error { return f.run(s, "bump", b, 1) }, func() error { return f.s.Fill(b, 0) }, s.Sync, b.Close, b.Close, s.Close,
		} {
			wg.Add(1)
			go func() {
				defer wg.Done()
				for range 3 {
					if err := action(); err != nil && !errors.Is(err, cuda.ErrClosed) {
						unexpected.Store(err.Error())
					}
				}
			}()
		}
		wg.Wait()
		require.Nil(t, unexpected.Load())
	}
	assert.Zero(t, f.dev.Stats())
}

func TestCloseTakesAnyCloser(t *testing.T) {
	f := setUp(t)
	b := f.upload([]int32{1})
	err := cuda.Close(nil, (*cuda.Buffer)(nil), 42, []*cuda.Buffer{nil, b}, []any{f.stream()})
	require.ErrorContains(t, err, "int has no Close")
	assert.Zero(t, f.dev.Stats())
}

func TestTrimGivesMemoryBackToTheSystem(t *testing.T) {
	f := setUp(t)
	needGPU(t, f.dev)
	free, _, err := f.dev.MemoryInfo()
	if f.ok(err); testing.Short() {
		t.Skip("needs the device to itself")
	}
	live, closed := f.stream(), f.stream()
	a, b, shared := must(live.Alloc(cuda.Uint8, free/8)), must(closed.Alloc(cuda.Uint8, free/8)), must(f.s.Alloc(cuda.Uint8, free/8))
	f.ok(live.Fill(must(shared.Slice(0, 1)), 0), cuda.Close(a, b, shared, closed), f.dev.Trim())
	after, _, err := f.dev.MemoryInfo()
	f.ok(err)
	assert.Greater(t, after, free-free/10)
}

func TestLimitOnAxes(t *testing.T) {
	s := testDevice(t).Stream()
	values := randomFloats(1, 1<<16)
	b := must(s.Upload(values, repeat(2, 16)...))
	// Reversing sixteen axes of two reverses the bits of an index.
	for i, v := range read[float32](t, s, must(b.Transpose())) {
		require.Equal(t, values[bits.Reverse16(uint16(i))], v)
	}
	_, err := s.Alloc(cuda.Float32, repeat(1, 17)...)
	require.ErrorIs(t, err, cuda.ErrInvalid)
	require.ErrorContains(t, err, "the most is 16")
}
