// Package cudatest helps to test CUDA kernels with go test. Its helpers use a GPU where there is one and the
// CPU device where there is not, so the same test runs on a laptop, in CI and on a server.
//
// A test gets a device from [Device] and a kernel from [Kernel], launches it, and checks the result with [AllClose].
// It also fails for a race between streams, and for a Buffer left open. [EachDevice] runs it on every device
// present, and [Benchmark] measures the time on the device.
//
// Setting GOCUDA_DEVICE to gpu or gpu:N makes a missing GPU a failure, so that a job meant for one cannot
// pass by skipping. Setting it to cpu leaves the GPUs alone.
package cudatest

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"go.uber.org/multierr"

	"github.com/gocudacore/cuda"
	"github.com/gocudacore/cuda/internal/sys/locate"
)

// Device opens the default device with DetectRaces and closes it when the test ends. It then fails the test
// for each Buffer left open, naming the line that made it, for a fault in work that nothing waited for, and for
// work that is still running after a minute, or after a second if the test has failed.
func Device(t testing.TB) *cuda.Device {
	t.Helper()
	return DeviceWith(t, &cuda.DeviceOptions{DetectRaces: true})
}

// DeviceWith is Device with the caller's options. With nil it leaves race detection off, as a benchmark should,
// and as a test must that relies on automatic order.
func DeviceWith(t testing.TB, opts *cuda.DeviceOptions) *cuda.Device {
	t.Helper()
	dev, err := cuda.OpenDefault(opts)
	return adopt(t, dev, err)
}

// EachDevice runs f in a subtest for every device present, opened as by Device: "gpu0", "gpu1" and so on, then
// "cpu". The last is skipped on a machine that has a GPU but cannot run the CPU device.
func EachDevice(t *testing.T, f func(t *testing.T, dev *cuda.Device)) {
	t.Helper()
	opts := &cuda.DeviceOptions{DetectRaces: true}
	gpus := countGPUs(t)
	for ordinal := range gpus {
		t.Run(fmt.Sprint("gpu", ordinal), func(t *testing.T) {
			dev, err := cuda.Open(ordinal, opts)
			f(t, adopt(t, dev, err))
		})
	}
	t.Run("cpu", func(t *testing.T) {
		dev, err := cuda.OpenCPU(opts)
		if gpus > 0 && (errors.Is(err, cuda.ErrNotSupported) || errors.Is(err, cuda.ErrNoDevice)) {
			t.Skipf("cudatest: %v", err)
		}
		f(t, adopt(t, dev, err))
	})
}

// Program compiles source, or fails the test with the compiler's log. On the CPU device it skips the test
// if the source uses what that device cannot run, such as inline PTX.
func Program(t testing.TB, dev *cuda.Device, source string, opts *cuda.CompileOptions) *cuda.Program {
	t.Helper()
	prog, err := dev.Compile(source, opts)
	if err == nil {
		return prog
	}
	if dev.IsCPU() {
		SkipIfUnsupported(t, err)
	}
	var compile *cuda.CompileError
	if errors.As(err, &compile) && !strings.Contains(err.Error(), strings.TrimSpace(compile.Log)) {
		t.Fatalf("cudatest: %v\n%s", err, compile.Log)
	}
	t.Fatalf("cudatest: %v", err)
	return nil
}

// Kernel compiles source as Program does and returns the named kernel. A name with template arguments, as in
// "saxpy<float>", is instantiated.
func Kernel(t testing.TB, dev *cuda.Device, source, name string) *cuda.Kernel {
	t.Helper()
	var opts cuda.CompileOptions
	if strings.Contains(name, "<") {
		opts.Instantiate = []string{name}
	}
	kernel, err := Program(t, dev, source, &opts).Kernel(name)
	check(t, err)
	return kernel
}

// RequireGPU skips the test on the CPU device. If GOCUDA_DEVICE names a GPU and there is none, it fails instead.
func RequireGPU(t testing.TB, dev *cuda.Device) {
	t.Helper()
	if dev == nil {
		t.Fatalf("cudatest: RequireGPU needs a device, but got nil")
		return
	}
	if dev.IsCPU() {
		countGPUs(t)
		t.Skipf("cudatest: this test needs a GPU, and is running on the CPU device")
	}
}

// SkipIfUnsupported skips the test if err is cuda.ErrNotSupported. Any other error is left for the caller to check.
func SkipIfUnsupported(t testing.TB, err error) {
	t.Helper()
	if errors.Is(err, cuda.ErrNotSupported) {
		t.Skipf("cudatest: %v", err)
	}
}

// adopt ties a device that has just been opened to the test.
func adopt(t testing.TB, dev *cuda.Device, err error) *cuda.Device {
	t.Helper()
	check(t, err)
	t.Cleanup(func() {
		t.Helper()
		// A test may provoke a fault, so one that has already come to light is only logged.
		if known := dev.Err(); errors.Is(known, cuda.ErrClosed) {
			return // and its buffers with it
		} else if known != nil {
			t.Logf("cudatest: the device was lost: %v", known)
		} else if !awaitWork(t, dev) {
			return
		}
		// A test that stopped early had no chance to close its buffers.
		if !t.Failed() && !t.Skipped() {
			for _, buffer := range append(dev.LiveBuffers(), dev.CollectedBuffers()...) {
				t.Errorf("cudatest: a buffer was left open: %s", buffer)
			}
		}
		if err := dev.Close(); err != nil && !errors.Is(err, cuda.ErrDeviceLost) {
			t.Errorf("cudatest: %v", err)
		}
	})
	return dev
}

// awaitWork waits for what the test left running. If that takes too long it starts to close dev, and returns false:
// a test's messages and its panic are printed only after its cleanup.
func awaitWork(t testing.TB, dev *cuda.Device) (ended bool) {
	t.Helper()
	limit := time.Minute
	if t.Failed() { // perhaps before it could tell a kernel to stop
		limit = time.Second
	}
	ctx, cancel := context.WithTimeout(context.Background(), limit)
	defer cancel()
	switch err := dev.SyncContext(ctx); {
	case ctx.Err() != nil && errors.Is(err, ctx.Err()):
		// This is time for idle streams to close, so that the error names only the others.
		closing, cancel := context.WithTimeout(context.Background(), 200*time.Millisecond)
		defer cancel()
		t.Errorf("cudatest: %v", multierr.Append(fmt.Errorf("work was still running %v after the test", limit), dev.CloseContext(closing)))
		return false
	case err != nil && !errors.Is(err, cuda.ErrClosed):
		t.Errorf("cudatest: work that the test did not wait for failed: %v", err)
	}
	return true
}

// countGPUs returns how many GPUs tests may use, and fails the test if one was asked for and is missing.
func countGPUs(t testing.TB) int {
	t.Helper()
	asked := locate.ChosenDevice()
	if asked == "cpu" {
		return 0
	}
	if asked != "" {
		dev, err := cuda.OpenDefault(nil)
		if err != nil {
			t.Fatalf("cudatest: GOCUDA_DEVICE=%s asks for a device that cannot be opened: %v", asked, err)
		}
		check(t, dev.Close())
	}
	count, err := cuda.Count()
	if !errors.Is(err, cuda.ErrNoDriver) && !errors.Is(err, cuda.ErrNoDevice) {
		check(t, err)
	}
	return count
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("cudatest: %v", err)
	}
}
