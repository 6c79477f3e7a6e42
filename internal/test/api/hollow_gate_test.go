//go:build linux && cgo

package api_test

import (
	"cmp"
	"context"
	"io"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gocudacore/cuda"
	"github.com/gocudacore/cuda/internal/driver/gpu/gate"
	"github.com/gocudacore/cuda/internal/test/inject"
)

func TestReleasesWaitForAnIdleGPUAndAreReusedMeanwhile(t *testing.T) {
	t.Setenv("HOLLOW_NO_POOLS", "1")
	if !onHollowDriver(t) {
		return
	}
	dev, counts := openGPU(t, 0), must(inject.OpenHollowCounts())
	s, program := must(dev.NewStream(nil)), must(dev.Compile(scenarioSource, nil))
	condition, closed := must(s.Alloc(cuda.Int32, 1)), make(closeSignal)
	t.Run("beside a stream that waits", func(t *testing.T) {
		holdUp(t, dev.Stream()).spares(func() error {
			for _, alloc := range []func(cuda.DType, ...int) (*cuda.Buffer, error){s.Alloc, s.AllocManaged} {
				addresses := map[cuda.Ptr]bool{}
				require.True(t, eventually(func() bool {
					b := must(alloc(cuda.Uint8, 40<<20))
					reused := addresses[b.Ptr()]
					addresses[b.Ptr()] = true
					closeAndWait(t, dev, b)
					return reused
				}))
			}
			const conditionals = 500 // more than there is room for
			for range conditionals {
				require.NoError(t, s.If(condition, func(s *cuda.Stream) error { return s.Fill(condition, 0) }, nil))
			}
			assert.Less(t, counts.Executables.Load(), int64(conditionals/2))
			must(s.Local(0, func() (io.Closer, error) { return closed, nil }))
			ctx, cancel := context.WithTimeout(t.Context(), 3*settle)
			defer cancel()
			_, err := dev.CompileContext(ctx, scenarioSource, nil)
			require.ErrorIs(t, err, context.DeadlineExceeded)
			return cuda.Close(program, must(dev.NewTextureArray(cuda.Int32, nil, 4)), s)
		})
	})
	<-closed
	require.NoError(t, dev.Trim())
	assert.Zero(t, counts.Stalls.Load())
}

type closeSignal chan struct{}

func (c closeSignal) Close() error {
	close(c)
	return nil
}

func TestTheDriversStreamsAreBounded(t *testing.T) {
	if !onHollowDriver(t) {
		return
	}
	dev, counts := openGPU(t, 0), must(inject.OpenHollowCounts())
	before, streams := counts.Streams.Load(), make([]*cuda.Stream, 1000)
	for i := range streams {
		streams[i] = must(dev.NewStream(nil))
		require.NoError(t, must(streams[i].Record(nil)).Close())
	}
	assert.LessOrEqual(t, counts.Streams.Load(), before+gate.MaxStreams)
	require.NoError(t, cuda.Close(streams))
	assert.True(t, eventually(func() bool { return counts.Streams.Load() < before+16 }))
}

func TestOnlyAPoolThatCannotBeReusedIsDestroyed(t *testing.T) {
	if !onHollowDriver(t) {
		return
	}
	dev, counts := openGPU(t, 0), must(inject.OpenHollowCounts())
	for _, shareable := range []bool{false, false, true} {
		require.NoError(t, must(dev.NewPool(&cuda.PoolOptions{Shareable: shareable})).Close())
	}
	require.NoError(t, dev.Trim())
	assert.True(t, eventually(func() bool { return counts.PoolsDestroyed.Load() == 1 }))
}

func TestTheLastCloseGivesTheContextBack(t *testing.T) {
	if !onHollowDriver(t) {
		return
	}
	first, second, counts := must(cuda.Open(0, nil)), must(cuda.Open(0, nil)), must(inject.OpenHollowCounts())
	retains := counts.Retains[0].Load
	must(first.CanAccess(openGPU(t, 1)))
	require.NoError(t, first.Close())
	assert.EqualValues(t, 1, retains())
	require.NoError(t, second.Close())
	assert.Zero(t, retains())

	require.NoError(t, must(cuda.Open(0, nil)).Close())
	assert.True(t, eventually(func() bool { return retains() == 0 }), "for a program that opens it again, it lingers")

	counts.Exclusive.Store(3)
	require.NoError(t, must(cuda.Open(0, nil)).Close())
	assert.Zero(t, retains(), "in exclusive mode it never lingers")

	dev := must(cuda.Open(0, nil))
	counts.Retains[0].Add(1)
	require.NoError(t, dev.Close())
	assert.EqualValues(t, 2, retains(), "while another library holds it, so do we")
}

func TestALoadDoesNotWaitForALocalsClose(t *testing.T) {
	if !onHollowDriver(t) {
		return
	}
	dev := openGPU(t, 0)
	s, closing, loaded := must(dev.NewStream(nil)), make(closeSignal), make(chan struct{})
	defer close(loaded)
	must(s.Local(0, func() (io.Closer, error) {
		return closerFunc(func() error {
			defer func() { <-loaded }()
			return closing.Close()
		}), nil
	}))
	require.NoError(t, s.Close())
	<-closing
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	_, err := dev.CompileContext(ctx, scenarioSource, nil)
	require.NoError(t, err)
}

func TestALocalWaitsForAnIdleGPUAfterACapture(t *testing.T) {
	if !onHollowDriver(t) {
		return
	}
	dev, closed := openGPU(t, 0), make(closeSignal)
	s := must(dev.NewStream(nil))
	must(s.Local(0, func() (io.Closer, error) { return closed, nil }))
	t.Run("beside a stream that waits", func(t *testing.T) {
		capturing, finish, finished := make(closeSignal), make(chan error), make(chan error)
		go func() {
			g, err := dev.Capture(func(*cuda.Stream) error {
				close(capturing)
				return <-finish
			})
			finished <- cmp.Or(err, g.Close())
		}()
		<-capturing
		require.NoError(t, s.Close())
		time.Sleep(settle)
		holdUp(t, dev.Stream())
		close(finish)
		require.NoError(t, <-finished)
		select {
		case <-closed:
			assert.Fail(t, "it was closed while the GPU had work")
		case <-time.After(3 * settle):
		}
	})
	<-closed
}

func TestACaptureDoesNotWaitForLocalsThatWaitForAnIdleGPU(t *testing.T) {
	if !onHollowDriver(t) {
		return
	}
	dev, streams := openGPU(t, 0), make([]*cuda.Stream, 250) // If each took 100 ms, they would outlast holdUp.
	for i := range streams {
		streams[i] = must(dev.NewStream(nil))
		must(streams[i].Local(0, func() (io.Closer, error) { return make(closeSignal), nil }))
	}
	holdUp(t, dev.Stream()).spares(func() error {
		first := must(dev.Capture(func(*cuda.Stream) error {
			defer time.Sleep(settle)
			return cuda.Close(streams)
		}))
		return cuda.Close(first, must(dev.Capture(func(*cuda.Stream) error { return nil })))
	})
}

func TestSteadyCapturesLetALocalClose(t *testing.T) {
	if !onHollowDriver(t) {
		return
	}
	dev, closed := openGPU(t, 0), make(closeSignal)
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	var capturing sync.WaitGroup
	defer capturing.Wait()
	defer cancel()
	for range 4 {
		capturing.Add(1)
		go func() {
			defer capturing.Done()
			for ctx.Err() == nil {
				assert.NoError(t, must(dev.Capture(func(*cuda.Stream) error {
					time.Sleep(time.Millisecond)
					return nil
				})).Close())
			}
		}()
	}
	s := must(dev.NewStream(nil))
	must(s.Local(0, func() (io.Closer, error) { return closed, nil }))
	time.Sleep(settle)
	require.NoError(t, s.Close())
	<-closed
	assert.NoError(t, ctx.Err(), "it was closed only when the captures ended")
}

func TestFinishedCallsLeaveAStreamsQueueEmpty(t *testing.T) {
	if !onHollowDriver(t) {
		return
	}
	s := openGPU(t, 0).Stream()
	b := must(s.Alloc(cuda.Int32, 1))
	for range 1200 {
		recorded := make(closeSignal)
		require.NoError(t, s.Call(nil, nil, func() error { <-recorded; return nil }))
		require.NoError(t, cmp.Or(must(s.Record(nil)).Close(), recorded.Close(), s.Sync()))
	}
	holdUp(t, s).spares(func() error { return s.Fill(b, 0) })
}

func TestNoLoadMeetsAWrappedStreamsWork(t *testing.T) {
	if !onHollowDriver(t) {
		return
	}
	dev, counts := openGPU(t, 0), must(inject.OpenHollowCounts())
	s, code := must(dev.WrapStream(1)), must(cuda.Compile(scenarioSource, &cuda.CompileOptions{Arch: "sm_90"}))
	ctx, cancel := context.WithTimeout(t.Context(), 5*settle)
	defer cancel()
	loaded := make(chan struct{})
	go func() {
		defer close(loaded)
		for ctx.Err() == nil {
			assert.NoError(t, must(dev.Load(code)).Close())
		}
	}()
	for ctx.Err() == nil {
		require.NoError(t, cmp.Or(s.Call(nil, nil, func() error { return nil }), s.Sync()))
	}
	<-loaded
	assert.Zero(t, counts.Stalls.Load())
}
