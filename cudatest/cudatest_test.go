package cudatest_test

import (
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"path"
	"runtime"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gocudacore/cuda"
	"github.com/gocudacore/cuda/cudatest"
)

const source = `
template <class T> __global__ void twice(T *x) { x[threadIdx.x] *= 2; }
__global__ void overrun(int *x, int spins) {
    for (volatile int i = 0; i < spins; i++) {}
    x[1] = 0;
}`

func TestDeviceNamesLeakedBuffers(t *testing.T) {
	var dev *cuda.Device
	var leaked *cuda.Buffer
	var line int
	r := record(t, func(t testing.TB) {
		dev = cudatest.Device(t)
		closed, err := dev.Stream().Alloc(cuda.Int32, 1)
		require.NoError(t, errors.Join(err, closed.Close()))
		_, _, line, _ = runtime.Caller(0)
		leaked, err = dev.Stream().Alloc(cuda.Float32, 4)
		assert.NoError(t, err)
	})
	runtime.KeepAlive(leaked)
	assert.True(t, r.failed)
	require.Len(t, r.messages, 1)
	assert.Contains(t, r.output(), fmt.Sprintf("cudatest_test.go:%d", line+1))
	assert.ErrorIs(t, dev.Sync(), cuda.ErrClosed)
}

// dropBuffer returns once the collector has closed it.
func dropBuffer(t testing.TB, dev *cuda.Device) {
	_, err := dev.Stream().Alloc(cuda.Float32, 7)
	require.NoError(t, err)
	require.Eventually(t, func() bool { runtime.GC(); return dev.Stats().Buffers == 0 }, time.Minute, time.Millisecond)
}

func TestDeviceNamesALeakThatTheCollectorFoundFirst(t *testing.T) {
	r := record(t, func(t testing.TB) { dropBuffer(t, cudatest.DeviceWith(t, nil)) })
	assert.True(t, r.failed)
	require.Len(t, r.messages, 1)
	assert.Contains(t, r.output(), "left open: float32[7]")
}

func TestDeviceNamesADroppedBufferWhoseAddressWasTakenOnce(t *testing.T) {
	r := record(t, func(t testing.TB) {
		dev := cudatest.DeviceWith(t, &cuda.DeviceOptions{MemoryLimit: 1 << 20, Logger: slog.New(slog.DiscardHandler)})
		b, err := dev.Stream().Alloc(cuda.Float32, 5)
		require.NoError(t, err)
		require.NotZero(t, b.Ptr())
		// An allocation that fails first waits for what the collector finds.
		_, err = dev.Stream().Alloc(cuda.Uint8, 1<<20)
		require.ErrorIs(t, err, cuda.ErrOutOfMemory)
	})
	require.Len(t, r.messages, 1)
	assert.Contains(t, r.output(), "left open: float32[5]")
}

func TestDeviceMayBeClosedByTheTest(t *testing.T) {
	r := record(t, func(t testing.TB) {
		dev := cudatest.DeviceWith(t, nil)
		dropBuffer(t, dev)
		assert.NoError(t, dev.Close())
	})
	assert.False(t, r.failed)
	assert.Empty(t, r.output())
}

func TestDeviceReportsFaults(t *testing.T) {
	t.Setenv("GOCUDA_DEVICE", "cpu")
	for _, waits := range []bool{false, true} {
		r := record(t, func(t testing.TB) {
			dev := cudatest.Device(t)
			s := dev.Stream()
			x, err := s.Alloc(cuda.Int32, 1)
			require.NoError(t, err)
			defer x.Close()
			one := cuda.LaunchConfig{Grid: cuda.Dim3{X: 1}, Block: cuda.Dim3{X: 1}}
			require.NoError(t, s.Launch(cudatest.Kernel(t, dev, source, "overrun"), one, x, 0))
			if waits {
				assert.ErrorIs(t, s.Sync(), cuda.ErrDeviceLost)
			}
		})
		assert.Contains(t, r.output(), "overrun")
		if waits {
			assert.False(t, r.failed, r.output())
		}
	}
}

func TestKernel(t *testing.T) {
	dev := cudatest.Device(t)
	x := []float32{1, 2, 3}
	cfg := cuda.LaunchConfig{Grid: cuda.Dim3{X: 1}, Block: cuda.Dim3{X: 3}}
	require.NoError(t, dev.Stream().Launch(cudatest.Kernel(t, dev, source, "twice<float>"), cfg, x))
	assert.Equal(t, []float32{2, 4, 6}, x)

	for _, c := range []struct{ source, name, message string }{
		{source, "thrice", "thrice"},
		{"__global__ void k() { undeclared_name = 1; }", "k", "undeclared_name"},
	} {
		r := record(t, func(t testing.TB) { cudatest.Kernel(t, dev, c.source, c.name) })
		assert.True(t, r.failed && !r.finished)
		assert.Contains(t, r.output(), c.message)
	}
}

func TestEachDevice(t *testing.T) {
	t.Setenv("GOCUDA_DEVICE", "")
	var want, got []string
	gpus, _ := cuda.Count()
	for i := range gpus {
		want = append(want, fmt.Sprint("gpu", i))
	}
	cudatest.EachDevice(t, func(t *testing.T, dev *cuda.Device) {
		got = append(got, path.Base(t.Name()))
		assert.Equal(t, path.Base(t.Name()) == "cpu", dev.IsCPU())

		r := record(t, func(t testing.TB) { cudatest.RequireGPU(t, dev) })
		assert.Equal(t, dev.IsCPU(), r.skipped)
		assert.False(t, r.failed)

		r = record(t, func(t testing.TB) { cudatest.Kernel(t, dev, `__global__ void k() { asm("exit;"); }`, "k") })
		assert.Equal(t, dev.IsCPU(), r.skipped)
		assert.False(t, r.failed, r.output())
	})
	assert.Equal(t, append(want, "cpu"), got)
}

func TestEachDeviceLeavesTheGPUsAloneWhenAsked(t *testing.T) {
	t.Setenv("GOCUDA_DEVICE", " CPU ") // as OpenDefault takes it
	var got []string
	cudatest.EachDevice(t, func(t *testing.T, _ *cuda.Device) { got = append(got, path.Base(t.Name())) })
	assert.Equal(t, []string{"cpu"}, got)
}

func TestMissingGPUFailsWhenAskedFor(t *testing.T) {
	t.Setenv("GOCUDA_DEVICE", "cpu")
	cpu := cudatest.Device(t)
	t.Setenv("GOCUDA_DEVICE", "gpu:99")
	r := record(t, func(t testing.TB) { cudatest.RequireGPU(t, cpu) })
	assert.True(t, r.failed && !r.skipped)
	assert.Contains(t, r.output(), "GOCUDA_DEVICE=gpu:99")
	assert.True(t, record(t, func(t testing.TB) { cudatest.Device(t) }).failed)
}

func TestSkipIfUnsupported(t *testing.T) {
	for err, skips := range map[error]bool{nil: false, cuda.ErrInvalid: false, fmt.Errorf("clusters: %w", cuda.ErrNotSupported): true} {
		r := record(t, func(t testing.TB) { cudatest.SkipIfUnsupported(t, err) })
		assert.Equal(t, skips, r.skipped)
		assert.False(t, r.failed)
	}
}

func TestBenchmark(t *testing.T) {
	const bytes = 1 << 20
	benchtime := flag.Lookup("test.benchtime").Value
	defer func(old string) { assert.NoError(t, benchtime.Set(old)) }(benchtime.String())
	require.NoError(t, benchtime.Set("5x"))

	s := cudatest.DeviceWith(t, nil).Stream()
	x, err := s.Alloc(cuda.Uint8, bytes)
	require.NoError(t, err)
	defer x.Close()
	var calls int
	result := testing.Benchmark(func(b *testing.B) {
		calls = 0
		cudatest.Benchmark(b, s, bytes, func() error {
			calls++
			return s.Fill(x, 1)
		})
	})
	assert.Equal(t, 1+5, calls)
	require.Positive(t, result.Extra["device-ns/op"])
	assert.InEpsilon(t, bytes, result.Extra["GB/s"]*result.Extra["device-ns/op"], 1e-9)
}

func TestAFailedTestEndsBesideAKernelThatDoesNot(t *testing.T) {
	var dev *cuda.Device
	var flag []int32
	r := record(t, func(rt testing.TB) {
		dev = cudatest.Device(rt)
		spin := cudatest.Kernel(t, dev, `__global__ void spin(const volatile int *flag) { while (*flag == 0) __nanosleep(100000); }`, "spin")
		b, err := dev.Stream().AllocPinned(cuda.Int32, 1)
		require.NoError(t, err)
		flag, err = cuda.HostSlice[int32](b)
		require.NoError(t, err)
		flag[0] = 0
		require.NoError(t, dev.Stream().Launch(spin, cuda.Cover(1), b))
		rt.Fatalf("before the flag was set")
	})
	atomic.StoreInt32(&flag[0], 1)
	assert.Regexp(t, "still running 1s after the test.*kernel spin", r.output())
	assert.NoError(t, dev.CloseContext(t.Context()))
}
