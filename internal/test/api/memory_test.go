package api_test

import (
	"context"
	"runtime"
	"sync/atomic"
	"testing"
	"time"
	"weak"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gocudacore/cuda"
)

func TestAnotherStreamCanStopTheFirstKernelOnNewMemory(t *testing.T) {
	f := setUp(t)
	serve := must(must(f.dev.Compile(`__global__ void serve(volatile int *host, volatile int *stop) {
		*stop = 0, host[0] = 1;
		while (!*stop && !host[1]) {}
	}`, nil)).Kernel("serve"))
	other, pinned := f.stream(), must(f.s.AllocPinned(cuda.Int32, 2))
	host := must(cuda.HostSlice[int32](pinned))
	defer atomic.StoreInt32(&host[1], 1)
	f.ok(other.Fill(pinned, 0), other.Sync())
	for range 3 { // the later launches are warm
		atomic.StoreInt32(&host[0], 0)
		stop := must(f.s.Alloc(cuda.Int32, 1))
		f.ok(f.s.Launch(serve, one, pinned, stop))
		require.Eventually(t, func() bool { return atomic.LoadInt32(&host[0]) == 1 }, 10*time.Second, time.Millisecond)
		ctx, cancel := context.WithTimeout(t.Context(), 10*time.Second)
		defer cancel()
		f.ok(other.Fill(stop, 1), f.s.SyncContext(ctx), stop.Close())
	}
}

func TestSlicingEachSliceInTurnKeepsOnlyTheLast(t *testing.T) {
	b := must(testDevice(t).Stream().Alloc(cuda.Uint8, 1000))
	rest, middle := b, weak.Pointer[cuda.Buffer]{}
	for rest.Len() > 0 {
		if rest = must(rest.Slice(1, rest.Len())); rest.Len() == 500 {
			middle = weak.Make(rest)
		}
	}
	runtime.GC()
	assert.Nil(t, middle.Value())
	require.NoError(t, b.Close())
}

func TestSlicesDoNotKeepADroppedBuffer(t *testing.T) {
	for _, detect := range []bool{false, true} {
		f := setUpWith(t, cuda.DeviceOptions{DetectRaces: detect})
		func() {
			b := f.upload(make([]int32, 100))
			for i := range 100 {
				f.ok(f.run(f.s, "bump", must(b.Slice(i, i+1)), i))
			}
			for i, got := range read[int32](t, f.s, b) {
				require.Equal(t, int32(i), got)
			}
			f.ok(f.run(f.s, "bump", must(b.Slice(0, 1)), 1))
		}()
		collectUntil(t, func() bool { return f.dev.Stats().Buffers == 0 })
	}
}

func TestRunningOutOfMemoryCollectsEveryDroppedBufferAtOnce(t *testing.T) {
	const buffers, each = 500, 1 << 10
	dev := openDevice(t, cuda.DeviceOptions{MemoryLimit: buffers * each})
	for range 10 {
		for range buffers {
			must(dev.Stream().Alloc(cuda.Uint8, each))
		}
		require.NoError(t, must(dev.Stream().Alloc(cuda.Uint8, buffers*each)).Close())
	}
}
