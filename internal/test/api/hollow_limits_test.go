//go:build linux && cgo

package api_test

import (
	"bytes"
	"log/slog"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gocudacore/cuda"
	"github.com/gocudacore/cuda/internal/driver"
	"github.com/gocudacore/cuda/internal/driver/printlimit"
	"github.com/gocudacore/cuda/internal/test/inject"
)

func TestAGPUsLimitsOnlyGrow(t *testing.T) {
	if !onHollowDriver(t) {
		return
	}
	dev := openGPU(t, 0)
	want := cuda.Limits{StackBytes: 1 << 10, HeapBytes: 8 << 20, PrintBytes: 128 << 20}
	assert.Equal(t, want, must(dev.Limits()))

	_, err := cuda.Open(0, &cuda.DeviceOptions{StackBytes: 128 << 10})
	require.ErrorIs(t, err, cuda.ErrOutOfMemory)
	require.ErrorContains(t, err, "StackBytes")
	_, err = cuda.Open(0, &cuda.DeviceOptions{HeapBytes: 1 << 30})
	require.ErrorContains(t, err, "allows at most 536870912")
	assert.Equal(t, want, must(dev.Limits()))

	frugal := must(cuda.Open(0, &cuda.DeviceOptions{StackBytes: 2 << 10}))
	defer frugal.Close()
	for _, step := range []struct {
		dev   *cuda.Device
		stack int
	}{{split(t, frugal, 8)[0], 2 << 10}, {dev, 16 << 10}, {frugal, 16 << 10}} {
		must(must(step.dev.Compile(recursiveSource, nil)).Kernel("recurse"))
		assert.Equal(t, step.stack, must(dev.Limits()).StackBytes)
	}
	must(dev.Compile(printSource, nil))
	checkLimitsAreFixed(t, dev)
}

func TestGoMemoryNeedsNoPTXCompiler(t *testing.T) {
	t.Setenv("CUDA_DISABLE_PTX_JIT", "1")
	if !onHollowDriver(t) {
		return
	}
	dev := openGPU(t, 0)
	k, x := must(must(dev.Compile(`__global__ void k(char *a, const char *b, size_t n) {}`, nil)).Kernel("k")), []int8{1, 2, 3, 4}
	require.NoError(t, dev.Stream().Launch(k, one, x[1:], []int8{5}, 3))
	assert.Equal(t, []int8{1, 2, 3, 4}, x)
}

func TestLostOutputReachesTheStreamsThatPrinted(t *testing.T) {
	if !onHollowDriver(t) {
		return
	}
	var log sharedText
	dev := must(cuda.Open(0, &cuda.DeviceOptions{Output: new(bytes.Buffer), Logger: slog.New(slog.NewTextHandler(&log, nil))}))
	defer dev.Close()
	k := must(must(dev.Compile(printSource, nil)).Kernel("say"))
	const droppedAt = 256 // in count.cuh
	dropped := &driver.Ptr(must(inject.OpenHollowCounts()).Stored.Load()).HostBytes(printlimit.MemoryBytes)[droppedAt]
	first, second, earlier := must(dev.NewStream(nil)), split(t, dev, 8)[0].Stream(), dev.Stream()
	for _, s := range []*cuda.Stream{first, second, earlier} {
		require.NoError(t, s.Launch(k, one, nil, nil, 1))
	}
	require.NoError(t, earlier.Sync())
	*dropped++
	require.NoError(t, earlier.Sync())
	for _, s := range []*cuda.Stream{first, second} {
		require.ErrorContains(t, s.Sync(), "PrintBytes")
		require.NoError(t, s.Sync())
	}

	before := len(unreleased(dev))
	require.NoError(t, first.Launch(k, one, nil, nil, 1))
	require.NoError(t, first.Close())
	require.True(t, eventually(func() bool { return len(unreleased(dev)) < before }))
	*dropped++
	require.NoError(t, earlier.Sync())
	assert.True(t, eventually(func() bool { return strings.Contains(log.take(), "PrintBytes") }))
}
