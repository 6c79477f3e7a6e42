//go:build linux && (amd64 || arm64)

package cpu_test

import (
	"context"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gocudacore/cuda/internal/driver"
	"github.com/gocudacore/cuda/internal/driver/cpu"
	"github.com/gocudacore/cuda/internal/errclass"
)

// hold keeps s busy, with more blocks than there are cores, until the result is called.
func (r *rig) hold(s driver.Stream) (release func()) {
	flag, host := r.pinnedInt()
	require.NoError(r, s.Launch(r.prepare("wait_for", 64, 1, flag)))
	return func() { atomic.StoreInt32(host, 1) }
}

func (r *rig) record(s driver.Stream) driver.Event {
	e, err := r.device.NewEvent(true)
	require.NoError(r, err)
	require.NoError(r, s.Record(e))
	return e
}

func TestSpinningKernelStopsOnlyItsStream(t *testing.T) {
	r := openWith(t, "scheduling.cu", cpu.Options{})
	held := r.newStream()
	flag := r.ints(1)
	require.NoError(t, held.Launch(r.prepare("wait_for", 64, 1, flag)))
	cancelled, cancel := context.WithCancel(context.Background())
	cancel()
	require.ErrorIs(t, held.Sync(cancelled), context.Canceled)

	first := r.module
	r.load(r.source)
	require.NoError(t, first.Unload())
	one := r.ints(1)
	r.run("store", 1, 1, one, 1)
	require.NoError(t, r.stream.Copy(flag, one, 4))
	require.NoError(t, held.Sync(context.Background()))
}

func TestEventsOrderStreams(t *testing.T) {
	r := openWith(t, "scheduling.cu", cpu.Options{})
	producer, p, q := r.newStream(), r.ints(1), r.ints(1)
	start := r.record(producer)
	release := r.hold(producer)
	require.NoError(t, producer.Launch(r.prepare("busy", 1, 32, int64(5*time.Millisecond))))
	require.NoError(t, producer.Launch(r.prepare("store", 1, 1, p, 7)))
	stored := r.record(producer)
	called := make(chan struct{})
	require.NoError(t, producer.After(func() { close(called) }))
	require.NoError(t, producer.Destroy())

	require.NoError(t, r.stream.Wait(stored))
	require.NoError(t, r.stream.Copy(q, p, 4))
	done, err := r.record(r.stream).Done()
	require.NoError(t, err)
	assert.False(t, done)
	_, err = stored.Since(start)
	require.ErrorIs(t, err, errclass.ErrInvalid)
	select {
	case <-called:
		t.Error("After did not wait")
	default:
	}

	release()
	assert.Equal(t, []int32{7}, download[int32](r, q, 1))
	<-called
	elapsed, err := stored.Since(start)
	require.NoError(t, err)
	assert.GreaterOrEqual(t, elapsed, int64(5*time.Millisecond))
}

func TestFreeWaitsForTheStream(t *testing.T) {
	r := openWith(t, "scheduling.cu", cpu.Options{})
	p := r.ints(1)
	release := r.hold(r.stream)
	require.NoError(t, r.stream.Launch(r.prepare("store", 1, 1, p, 7)))
	require.NoError(t, r.stream.Free(p, 4))
	release()
	require.NoError(t, r.stream.Sync(context.Background()))
	at, err := r.device.Locate(p)
	require.NoError(t, err)
	assert.Equal(t, driver.Unknown, at.Kind)
	require.ErrorIs(t, r.stream.Free(p, 4), errclass.ErrInvalid)
}

func TestBorrowStream(t *testing.T) {
	r, other := open(t, cpu.Options{}), open(t, cpu.Options{})
	borrowed, err := r.device.BorrowStream(r.stream.ID())
	require.NoError(t, err)
	require.NoError(t, borrowed.Destroy())
	_, err = r.device.BorrowStream(r.stream.ID())
	require.NoError(t, err)
	require.NoError(t, r.stream.Destroy())
	_, err = r.device.BorrowStream(r.stream.ID())
	require.NoError(t, err, "a handle outlives its stream, as on a GPU")
	for _, handle := range []uintptr{0, 1, 2, other.stream.ID()} {
		_, err = r.device.BorrowStream(handle)
		require.ErrorIs(t, err, errclass.ErrInvalid)
	}
}

func TestManyStreamsAtOnce(t *testing.T) {
	r := openWith(t, "speed.cu", cpu.Options{})
	const streams, launches, n = 16, 20, 512
	ones := upload(r, tabulate(n, func(int) float32 { return 1 }))
	total := r.ints(1)
	l := r.prepare("reduce", n/256, 256, ones, total, n)
	var wg sync.WaitGroup
	for range streams {
		s := r.newStream()
		wg.Add(1)
		go func() {
			defer wg.Done()
			for range launches {
				assert.NoError(t, s.Launch(l))
			}
			assert.NoError(t, s.Sync(context.Background()))
		}()
	}
	wg.Wait()
	assert.Equal(t, []float32{streams * launches * n}, download[float32](r, total, 1))
}

func TestStridedCopyAndFill(t *testing.T) {
	r := open(t, cpu.Options{})
	src, dst := upload(r, tabulate(12, func(i int) int32 { return int32(i) })), r.ints(12)
	for _, c := range []struct {
		first   driver.Ptr
		strides []int
		want    []int32
	}{
		{0, []int{16, 4}, []int32{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11}},
		{0, []int{4, 12}, []int32{0, 3, 6, 9, 1, 4, 7, 10, 2, 5, 8, 11}},
		{32, []int{-16, 4}, []int32{8, 9, 10, 11, 4, 5, 6, 7, 0, 1, 2, 3}},
		{4, []int{4, 0}, []int32{1, 1, 1, 1, 2, 2, 2, 2, 3, 3, 3, 3}},
	} {
		require.NoError(t, r.stream.CopyStrided(driver.StridedCopy{
			Dst: dst, Src: src + c.first, Elem: 4, Shape: []int{3, 4}, DstStrides: []int{16, 4}, SrcStrides: c.strides,
		}))
		assert.Equal(t, c.want, download[int32](r, dst, 12))
	}
	require.NoError(t, r.stream.Fill(driver.StridedFill{Dst: src + 4, Pattern: bytesOf([]int32{-1}), Shape: []int{2, 3}, Strides: []int{24, 4}}))
	assert.Equal(t, []int32{0, -1, -1, -1, 4, 5, 6, -1, -1, -1, 10, 11}, download[int32](r, src, 12))

	const n = 100_000
	large := upload(r, make([][3]byte, n))
	require.NoError(t, r.stream.Fill(driver.StridedFill{Dst: large, Pattern: []byte{1, 2, 3}, Shape: []int{n}, Strides: []int{3}}))
	assert.Equal(t, tabulate(n, func(int) [3]byte { return [3]byte{1, 2, 3} }), download[[3]byte](r, large, n))

	for _, err := range []error{r.stream.Copy(dst+4, src, 48), r.stream.Upload(dst-4, make([]byte, 8)), r.stream.Download(make([]byte, 1), 16)} {
		require.ErrorIs(t, err, errclass.ErrInvalid)
	}
}

func TestOutOfMemory(t *testing.T) {
	r := openWith(t, "scheduling.cu", cpu.Options{})
	_, total, err := r.device.MemoryInfo()
	require.NoError(t, err)
	most := total / 4 * 3
	p, err := r.stream.Alloc(most)
	require.NoError(t, err)
	_, err = r.device.AllocHost(driver.Managed, most)
	require.ErrorIs(t, err, errclass.ErrOutOfMemory)

	// What the stream is yet to free is there for its next allocation.
	require.NoError(t, r.stream.Launch(r.prepare("busy", 1, 1, int64(10*time.Millisecond))))
	require.NoError(t, r.stream.Free(p, most))
	p, err = r.stream.Alloc(most)
	require.NoError(t, err)
	r.run("store", 1, 1, p+driver.Ptr(most&^3-4), 1)
}
