package api_test

import (
	"bytes"
	"log/slog"
	"strings"
	"sync"
	"testing"
	"weak"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gocudacore/cuda"
)

func TestProperties(t *testing.T) {
	dev := testDevice(t)
	p := dev.Properties()
	assert.Equal(t, 32, p.WarpSize)
	assert.Equal(t, cuda.Dim3{X: 1024, Y: 1024, Z: 64}, p.MaxBlock)
	assert.Contains(t, dev.String(), dev.Name())
	free, total, err := dev.MemoryInfo()
	require.NoError(t, err)
	assert.Positive(t, free)
	assert.LessOrEqual(t, free, total)
	if !dev.IsCPU() {
		assert.Regexp(t, `^GPU-[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$`, p.UUID)
		_, err := cuda.Open(must(cuda.Count()), nil)
		require.ErrorIs(t, err, cuda.ErrNoDevice)
	}
}

func TestOpenDefaultObeysTheEnvironment(t *testing.T) {
	t.Setenv("GOCUDA_DEVICE", "cpu")
	assert.True(t, testDevice(t).IsCPU())
	for _, bad := range []string{"tpu", "gpu:", "gpu:-1", "cpu:0", "0"} {
		t.Setenv("GOCUDA_DEVICE", bad)
		_, err := cuda.OpenDefault(nil)
		require.ErrorIs(t, err, cuda.ErrInvalid, bad)
	}
	_, err := cuda.OpenCPU(&cuda.DeviceOptions{MemoryLimit: -1})
	require.ErrorIs(t, err, cuda.ErrInvalid)
}

func TestWithNoGPUOnlyOpenDefaultFallsBack(t *testing.T) {
	if !inChild(t, "GOCUDA_DEVICE=", "CUDA_VISIBLE_DEVICES=") {
		return
	}
	n, _ := cuda.Count() // an error with no driver, and none with no GPU
	assert.Zero(t, n)
	_, err := cuda.Open(0, nil)
	require.Error(t, err)
	var log bytes.Buffer
	assert.True(t, openDevice(t, cuda.DeviceOptions{Logger: slog.New(slog.NewTextHandler(&log, nil))}).IsCPU())
	assert.Equal(t, 1, strings.Count(log.String(), "\n"))
	assert.Contains(t, log.String(), "CPU device")
}

func TestCloseWaitsForWorkAndEndsEverything(t *testing.T) {
	f := setUp(t)
	s, b, k, ran := f.stream(), f.upload([]int32{0}), f.kernel("bump"), false
	release := f.hold(s)
	f.ok(s.Call(nil, nil, func() error { ran = true; return nil }), s.Close())
	assert.Len(t, f.dev.LiveBuffers(), 2)
	releaseSoon(release)
	f.ok(f.dev.Close(), f.dev.Close(), b.Close())
	assert.True(t, ran)
	assert.Zero(t, f.dev.Stats())
	require.ErrorIs(t, f.s.Launch(k, one, b, 1), cuda.ErrClosed)
	require.ErrorIs(t, f.dev.Err(), cuda.ErrClosed)
}

func TestAClosedDeviceIsCollected(t *testing.T) {
	dev := must(cuda.OpenDefault(nil))
	remains := weak.Make(dev)
	require.NoError(t, dev.Stream().Parallel(func(s *cuda.Stream) error { return s.Fill(must(s.Alloc(cuda.Int32)), 1) }))
	require.NoError(t, dev.Close())
	collectUntil(t, func() bool { return remains.Value() == nil })
}

func TestCloseRacingWithEverything(t *testing.T) {
	for range 10 {
		dev := testDevice(t)
		var wg sync.WaitGroup
		for range 4 {
			wg.Add(1)
			go func() {
				defer wg.Done()
				for {
					s, err := dev.NewStream(nil)
					if err == nil {
						_, err = s.Upload([]int32{1})
					}
					if err == nil {
						_, err = s.Record(nil)
					}
					if err != nil {
						assert.ErrorIs(t, err, cuda.ErrClosed)
						return
					}
				}
			}()
		}
		must(dev.Stream().Upload([]int32{1}))
		require.NoError(t, dev.Close())
		wg.Wait()
		assert.Zero(t, dev.Stats())
	}
}

func TestDevicesOnOneGPUShareMemoryAndKernels(t *testing.T) {
	f := setUp(t)
	needGPU(t, f.dev)
	other := testDevice(t)
	x, result := must(other.Stream().Upload([]int32{1})), f.upload([]int32{0})
	f.ok(f.run(other.Stream(), "bump", x, 1), other.Sync())
	release := f.hold(f.s)
	f.ok(f.s.Copy(result, x), other.Close())
	release()
	assert.Equal(t, int32(2), f.int32(result))
}

func TestAFaultWakesEveryWaiterWithTheFirstError(t *testing.T) {
	if !inChild(t) {
		return
	}
	f := setUp(t)
	crash, other, b := f.kernel("crash"), f.stream(), f.upload([]int32{0})
	release := f.hold(f.s)
	f.ok(f.s.Launch(crash, one, nil), f.s.Call(nil, nil, func() error { t.Error("ran after a fault"); return nil }), other.WaitStream(f.s))
	e := must(f.s.Record(nil))
	errs := make(chan error)
	waits := []func() error{f.s.Sync, other.Sync, e.Sync, f.dev.Sync, func() error { <-e.Done(); return e.Sync() }}
	for _, wait := range waits {
		go func() { errs <- wait() }()
	}
	releaseSoon(release)
	for range waits {
		require.ErrorIs(t, <-errs, cuda.ErrDeviceLost)
	}
	first := f.dev.Err()
	require.ErrorIs(t, first, cuda.ErrDeviceLost)
	_, err := f.s.Alloc(cuda.Int32, 1)
	require.ErrorIs(t, err, cuda.ErrDeviceLost)
	require.ErrorIs(t, f.s.Fill(b, 1), cuda.ErrDeviceLost)
	assert.Equal(t, first.Error(), f.dev.Err().Error())
	if f.dev.IsCPU() {
		var fault *cuda.FaultError
		require.ErrorAs(t, first, &fault)
		assert.Equal(t, []string{"crash", "kernels.cu"}, []string{fault.Kernel, fault.File})
	}
	f.ok(cuda.Close(b, e, other, f.program))
}

func TestErrNoticesAFaultThatNobodyWaitsFor(t *testing.T) {
	if inChild(t) {
		f := setUp(t)
		f.ok(f.dev.Err(), f.run(f.s, "crash", nil))
		collectUntil(t, func() bool { return f.dev.Err() != nil })
		require.ErrorIs(t, f.dev.Err(), cuda.ErrDeviceLost)
	}
}
