package api_test

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gocudacore/cuda"
)

func TestASlowCloseSaysWhatItWaitsFor(t *testing.T) {
	t.Parallel()
	if !inChild(t) { // where the held stream holds up no other test
		return
	}
	log := new(keptLog)
	f := setUpWith(t, cuda.DeviceOptions{Logger: slog.New(slog.NewTextHandler(log, nil))})
	f.stream()
	release, done := f.hold(f.s), make(chan error, 1)
	go func() { done <- f.dev.Close() }()
	require.Eventually(t, func() bool { return strings.Contains(log.String(), "WARN") }, 20*time.Second, time.Millisecond)
	assert.Regexp(t, `WARN.*CloseContext.*waiting_for="the work on the Device's stream \(lately given kernel hold\), and pending releases: \d+ \(.*Buffer`, log.String())
	assert.Empty(t, done)
	release()
	assert.NoError(t, <-done)
}

func TestCloseContextNamesWhatRunsAndGoesOnClosing(t *testing.T) {
	f := setUp(t)
	side, x, out := f.stream(), f.upload([]int32{0}), must(f.s.AllocPinned(cuda.Int32))
	result, got := must(cuda.HostSlice[int32](out)), make(chan int32, 1)
	failure := errors.New("the late failure")
	release := f.hold(side)
	f.ok(f.run(side, "bump", x, 5), side.Copy(out, x), side.Call(buffers(out), nil, func() error {
		got <- result[0]
		return failure
	}))

	var err error
	require.Eventually(t, func() bool { // Idle streams take a moment to close.
		err = f.dev.CloseContext(briefly(t))
		return err == nil || !strings.Contains(err.Error(), "the Device's stream")
	}, 20*time.Second, time.Millisecond)
	require.ErrorIs(t, err, context.DeadlineExceeded)
	require.ErrorContains(t, err, "cuda: Device.Close: still waiting for the work on a stream (lately given kernel bump and hold)")
	require.ErrorIs(t, f.dev.Sync(), cuda.ErrClosed)
	require.NoError(t, f.dev.Close(), "a deferred Close must not wait")

	releaseSoon(release)
	require.ErrorIs(t, f.dev.CloseContext(t.Context()), failure)
	assert.EqualValues(t, 5, <-got)
	assert.True(t, watch(f.dev).released())
	assert.NoError(t, f.dev.CloseContext(t.Context()))
}

func TestAFailureAfterCloseContextGaveUpIsLogged(t *testing.T) {
	log, proceed := new(keptLog), make(chan struct{})
	dev := openDevice(t, cuda.DeviceOptions{Logger: slog.New(slog.NewTextHandler(log, nil))})
	check(dev.Stream().Call(nil, nil, func() error {
		<-proceed
		return errors.New("the late failure")
	}))
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	require.ErrorIs(t, dev.CloseContext(ended), context.Canceled)
	close(proceed)
	require.Eventually(t, func() bool { return strings.Contains(log.String(), "closing a Device failed") }, 20*time.Second, time.Millisecond)
	assert.Contains(t, log.String(), "the late failure")
}

func TestCloseContextIsRefusedWhereCloseIs(t *testing.T) {
	dev := testDevice(t)
	must(dev.Capture(func(*cuda.Stream) error {
		assert.ErrorIs(t, dev.CloseContext(t.Context()), cuda.ErrInvalid)
		return nil
	}))
	check(dev.Stream().Call(nil, nil, func() error { return dev.CloseContext(t.Context()) }))
	require.ErrorIs(t, dev.Sync(), cuda.ErrInvalid)
	assert.NoError(t, dev.Err())
}

// A deviceCloser is Local state that closes its own Device.
type deviceCloser struct{ dev *cuda.Device }

func (c deviceCloser) Close() error { return c.dev.CloseContext(context.Background()) }

func TestCloseContextDoesNotWaitForItsOwnCaller(t *testing.T) {
	dev := testDevice(t)
	must(dev.Stream().Local(t, func() (io.Closer, error) { return deviceCloser{dev}, nil }))
	assert.NoError(t, dev.CloseContext(patiently(t)))
}
