//go:build linux && cgo

package api_test

import (
	"context"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gocudacore/cuda"
)

// hollowRoom is ROOM in hollow.c.
const hollowRoom = 32

// onHollowDriver is true in a child process that has the hollow driver, in which it runs the test again.
func onHollowDriver(t *testing.T) bool {
	if inSweep() {
		return true
	}
	r := gpuRig(t)
	if !r.hollow {
		t.Skip("needs the hollow driver")
	}
	childOutput(t, "GOCUDA_DRIVER="+r.driver)
	return false
}

func openGPU(t *testing.T, ordinal int) *cuda.Device {
	dev := must(cuda.Open(ordinal, &cuda.DeviceOptions{Logger: failOnError(t)}))
	t.Cleanup(func() { assert.NoError(t, dev.Close()) })
	return dev
}

// A holdup keeps streams busy until the test ends, or has waited far too long.
type holdup struct {
	t       *testing.T
	lasting context.Context
	blocked sync.WaitGroup
}

// settle is long enough for a call on another goroutine to reach the driver.
const settle = 100 * time.Millisecond

func holdUp(t *testing.T, streams ...*cuda.Stream) *holdup {
	ctx, release := context.WithTimeout(context.Background(), 20*time.Second)
	h := &holdup{t: t, lasting: ctx}
	t.Cleanup(func() {
		release()
		h.blocked.Wait()
	})
	for _, s := range streams {
		require.NoError(t, s.Call(nil, nil, func() error { <-ctx.Done(); return nil }))
		require.NoError(t, must(s.Record(nil)).Close()) // Only now is the driver told to wait.
	}
	time.Sleep(settle)
	return h
}

// fill brings the operations in the held stream's queue up to so many. holdUp has put one there.
func (h *holdup) fill(s *cuda.Stream, operations int) {
	for range operations - 1 {
		require.NoError(h.t, must(s.Record(nil)).Close())
	}
}

// block starts calls that are to wait for the streams.
func (h *holdup) block(calls ...func() error) {
	for _, call := range calls {
		h.blocked.Add(1)
		go func() {
			defer h.blocked.Done()
			assert.NoError(h.t, call())
		}()
	}
	time.Sleep(settle)
}

// spares makes a call that must not wait for them.
func (h *holdup) spares(call func() error) {
	h.t.Helper()
	require.NoError(h.t, call())
	require.NoError(h.t, h.lasting.Err(), "the call waited for a stream that it has no use for")
}
