package compile

import (
	"context"
	"fmt"
	"runtime"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gocudacore/cuda/internal/compile/diskcache"
	"github.com/gocudacore/cuda/internal/object"
)

func TestCancelledCompilesLeaveTheQueue(t *testing.T) {
	needNVRTC(t)
	defer holdSlots(t)()
	before := runtime.NumGoroutine()
	for i := range 20 {
		ctx, cancel := context.WithTimeout(t.Context(), 3*time.Millisecond)
		_, err := Compile(ctx, object.Request{Source: object.Source{Text: fmt.Sprint(saxpy, "//", i)}, NoCache: i%2 == 0}, 0)
		cancel()
		require.ErrorIs(t, err, context.DeadlineExceeded)
		require.EqualError(t, err, "kernel.cu: context deadline exceeded")
	}
	// Eventually has a goroutine of its own.
	require.Eventually(t, func() bool { return runtime.NumGoroutine() <= before+1 }, time.Minute, time.Millisecond)
	assert.Empty(t, inProgress.byKey)
}

func TestALaterCallerDoesNotWaitForACancelledCompile(t *testing.T) {
	key := diskcache.NewKey([]string{t.Name()})
	ctx, cancel := context.WithCancel(t.Context())
	told := make(chan struct{})
	_, err := buildShared(ctx, key, func(ctx context.Context) (*result, error) {
		cancel()
		<-ctx.Done()
		close(told)
		<-t.Context().Done() // It does not stop.
		return nil, ctx.Err()
	})
	require.ErrorIs(t, err, context.Canceled)
	<-told
	want := new(result)
	got, err := buildShared(t.Context(), key, func(context.Context) (*result, error) { return want, nil })
	require.NoError(t, err)
	assert.Same(t, want, got)
}

// The types come from one more run of NVRTC, and the counting of printf from another. A compile outlives either's failure.
func TestACancelledCompileCachesNothingIncomplete(t *testing.T) {
	needNVRTC(t)
	req := object.Request{Source: object.Source{Text: `extern "C" __global__ void k(const float *x) { printf("%f", *x); }`}, Arch: "sm_80", NoCache: true}
	start := time.Now()
	want, err := Compile(t.Context(), req, 0)
	require.NoError(t, err)
	whole := time.Since(start)
	req.NoCache = false
	for eighths := range time.Duration(8) {
		ctx, cancel := context.WithTimeout(t.Context(), whole*eighths/8)
		_, err := Compile(ctx, req, 0)
		cancel()
		if err != nil {
			require.ErrorIs(t, err, context.DeadlineExceeded)
		}
	}
	got, err := Compile(t.Context(), req, 0)
	require.NoError(t, err)
	assert.Equal(t, want.Log, got.Log)
	assert.Equal(t, kernel(t, want, "k"), kernel(t, got, "k"))
}
