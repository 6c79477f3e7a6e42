package cuda

import (
	"errors"
	"io"
	"log/slog"
	"strconv"
	"strings"
	"time"

	"github.com/gocudacore/cuda/internal/driver/cpu"
	"github.com/gocudacore/cuda/internal/driver/gpu"
	"github.com/gocudacore/cuda/internal/sys/locate"
)

// DeviceOptions configure a Device. nil is the same as the zero value.
type DeviceOptions struct {
	// DetectRaces reports unordered use of memory by two streams, or by a stream and the host, as a [RaceError].
	// It also fills new memory with 0xFF bytes, and records where each object was made.
	DetectRaces bool
	// Logger gets the failures that no caller is left to receive. nil is [slog.Default].
	Logger *slog.Logger
	// MemoryLimit is the most bytes that the Device's buffers may hold. 0 is no limit.
	MemoryLimit int
	// Output receives what kernels print, by the time that a wait for them returns. It must not call this package.
	// nil is [os.Stdout], whatever that is at the time. NVIDIA's driver does not say which kernel printed what, so
	// when several Devices print on GPUs at once, the text goes to the one that launched last.
	Output io.Writer

	// KernelTimeout makes a kernel that runs longer a fault, on the CPU device. 0 is no limit.
	KernelTimeout time.Duration
	// AllowSharedRaces makes the CPU device log a race on shared memory, which is otherwise a fault.
	AllowSharedRaces bool
}

// Count returns the number of GPUs. Without a driver it returns 0 and [ErrNoDriver].
func Count() (int, error) {
	n, err := gpu.Count()
	return n, failed("Count", err)
}

// Open opens a GPU, counting from 0. It never falls back to the CPU device.
func Open(ordinal int, opts *DeviceOptions) (*Device, error) {
	d, err := openGPU(ordinal, opts)
	return d, failed("Open", err)
}

// OpenCPU opens a device that runs kernels on the CPU, checking each memory access. It needs g++ or clang++.
func OpenCPU(opts *DeviceOptions) (*Device, error) {
	d, err := openCPU(opts)
	return d, failed("OpenCPU", err)
}

// OpenDefault opens the device that the environment variable GOCUDA_DEVICE names: gpu, gpu:N or cpu.
// If that is unset it opens GPU 0 or, where there is no driver or no GPU, the CPU device, and logs one line
// saying so. A driver that is present but broken is an error.
func OpenDefault(opts *DeviceOptions) (*Device, error) {
	d, err := openNamed(locate.ChosenDevice(), opts)
	return d, failed("OpenDefault", err)
}

func openNamed(name string, opts *DeviceOptions) (*Device, error) {
	switch kind, number, numbered := strings.Cut(name, ":"); {
	case kind == "" && !numbered:
		return openAny(opts)
	case kind == "cpu" && !numbered:
		return openCPU(opts)
	case kind == "gpu" && !numbered:
		return openGPU(0, opts)
	case kind == "gpu":
		if ordinal, err := strconv.Atoi(number); err == nil && ordinal >= 0 {
			return openGPU(ordinal, opts)
		}
	}
	return nil, invalid("GOCUDA_DEVICE is %q; want gpu, gpu:N or cpu", name)
}

func openAny(opts *DeviceOptions) (*Device, error) {
	d, err := openGPU(0, opts)
	reason := ErrNoDriver
	if errors.Is(err, ErrNoDevice) {
		reason = ErrNoDevice
	}
	if !errors.Is(err, reason) {
		return d, err
	}
	d, cpuErr := openCPU(opts)
	if cpuErr != nil {
		return nil, errors.Join(cpuErr, err)
	}
	d.logger().Info("cuda: running kernels on the CPU device", "reason", reason.Error())
	return d, nil
}

func openGPU(ordinal int, opts *DeviceOptions) (*Device, error) {
	options, err := opts.checked()
	if err != nil {
		return nil, err
	}
	ctx, err := gpu.Open(ordinal)
	if err != nil {
		return nil, err
	}
	return newDevice(ctx, spaceOfGPU(ordinal), options)
}

func openCPU(opts *DeviceOptions) (*Device, error) {
	options, err := opts.checked()
	if err != nil {
		return nil, err
	}
	ctx, err := cpu.Open(cpu.Options{
		KernelTimeout:    options.KernelTimeout,
		AllowSharedRaces: options.AllowSharedRaces,
		Logger:           options.Logger,
		Output:           options.Output,
		NewFault:         newFaultError,
	})
	if err != nil {
		return nil, err
	}
	return newDevice(ctx, newSpace(), options)
}

func (o *DeviceOptions) checked() (DeviceOptions, error) {
	switch {
	case o == nil:
		return DeviceOptions{}, nil
	case o.MemoryLimit < 0:
		return *o, invalid("MemoryLimit is %d; want a number of bytes, or 0 for no limit", o.MemoryLimit)
	case o.KernelTimeout < 0:
		return *o, invalid("KernelTimeout is %v; want a duration, or 0 for no limit", o.KernelTimeout)
	}
	return *o, nil
}
