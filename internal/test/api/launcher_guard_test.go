package api_test

import (
	"runtime"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gocudacore/cuda"
)

// A scriptedArray runs a function of the test's in the middle of a launch.
type scriptedArray struct {
	cuda.ArrayInterface
	during func()
}

func (a *scriptedArray) CUDAArrayInterface() cuda.ArrayInterface {
	a.during()
	return a.ArrayInterface
}

func TestAnArrayThatEndsItsGoroutineLeavesTheStreamUsable(t *testing.T) {
	f := setUp(t)
	x := f.upload([]int32{0})
	f.ok(f.run(f.s, "bump", x, 1))
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		t.Error("the launch returned", f.run(f.s, "bump", &scriptedArray{during: runtime.Goexit}, 1))
	}()
	<-ended
	f.ok(f.run(f.s, "bump", x, 1))
	assert.Equal(t, int32(2), f.int32(x))
	f.ok(x.Close())
	assert.Zero(t, f.dev.Stats().Buffers)
}

func TestAnArrayThatPanicsLeavesTheStreamUsable(t *testing.T) {
	if !inChild(t, "GODEBUG=panicnil=1") { // as in a program whose go.mod is old
		return
	}
	f := setUp(t)
	x := f.upload([]int32{0})
	for _, value := range []any{"broken", nil} {
		f.ok(f.run(f.s, "bump", x, 1))
		require.ErrorContains(t, f.run(f.s, "bump", &scriptedArray{during: func() { panic(value) }}, 1), "panicked")
	}
	assert.Equal(t, int32(2), f.int32(x))
	f.ok(x.Close())
	assert.Zero(t, f.dev.Stats().Buffers)
}

func TestABufferClosedDuringAWarmLaunchLastsForIt(t *testing.T) {
	f := setUp(t)
	x, y := f.upload([]float32{1}), f.upload([]float32{10})
	f.ok(f.run(f.s, "saxpy", 2, x, y, 1))
	closing := &scriptedArray{foreign(y).ArrayInterface, func() {
		f.ok(x.Close())
		assert.Equal(t, 2, f.dev.Stats().Buffers)
	}}
	f.ok(f.run(f.s, "saxpy", 2, x, closing, 1))
	assert.Equal(t, 1, f.dev.Stats().Buffers)
	assert.Equal(t, []float32{14}, read[float32](t, f.s, y))
}

func TestAnArrayFreedAfterAnEventIsRefused(t *testing.T) {
	t.Setenv("GOCUDA_DEVICE", "cpu") // A GPU's pool still knows freed memory.
	f := setUp(t)
	for range 10 {
		b := f.upload([]int32{0})
		described := foreign(b).ArrayInterface
		f.ok(f.run(f.s, "bump", described, 1), f.run(f.s, "bump", described, 1), b.Close(), must(f.s.Record(nil)).Sync())
		require.ErrorIs(t, f.run(f.s, "bump", described, 1), cuda.ErrInvalid)
	}
}
