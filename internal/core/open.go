package core

import (
	"cmp"
	"errors"
	"io"
	"log/slog"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"go.uber.org/multierr"

	"github.com/gocudacore/cuda/internal/driver"
	"github.com/gocudacore/cuda/internal/driver/cpu"
	"github.com/gocudacore/cuda/internal/driver/gpu"
	"github.com/gocudacore/cuda/internal/errclass"
)

// Options are cuda.DeviceOptions.
type Options struct {
	DetectRaces      bool
	Logger           *slog.Logger
	MemoryLimit      int
	Output           io.Writer
	StackBytes       int
	HeapBytes        int
	PrintBytes       int
	KernelTimeout    time.Duration
	AllowSharedRaces bool
}

func (o *Options) limits() driver.Limits {
	return driver.Limits{StackBytes: o.StackBytes, HeapBytes: o.HeapBytes, PrintBytes: o.PrintBytes}
}

// A Backend opens a context, and returns what its Device shares with others.
type Backend func(Options) (driver.Context, *gpuState, error)

var (
	gpuStates  sync.Map // by ordinal
	gpuStreams = newStreamGroup()
)

// GPU is the back end for one of NVIDIA's GPUs.
func GPU(ordinal int) Backend {
	return func(o Options) (driver.Context, *gpuState, error) {
		ctx, err := gpu.Open(ordinal, o.limits())
		if err != nil {
			return nil, nil, err
		}
		state, _ := gpuStates.LoadOrStore(ordinal, &gpuState{streams: gpuStreams})
		return ctx, state.(*gpuState), nil
	}
}

// CPU is the back end for a new CPU device.
func CPU() Backend {
	return func(o Options) (driver.Context, *gpuState, error) {
		state := &gpuState{streams: newStreamGroup()}
		ctx, err := cpu.Open(cpu.Options{
			KernelTimeout: o.KernelTimeout, AllowSharedRaces: o.AllowSharedRaces, Logger: o.Logger, Output: o.Output, NewFault: NewFaultError,
			Limits: o.limits(), OutputLost: state.failStream,
		})
		return ctx, state, err
	}
}

// Through puts wrap between the back end and its Device.
func (open Backend) Through(wrap func(driver.Context) driver.Context) Backend {
	return func(o Options) (driver.Context, *gpuState, error) {
		ctx, state, err := open(o)
		if err != nil {
			return nil, nil, err
		}
		return wrap(ctx), state, nil
	}
}

// Open opens a Device on the back end. opts may be nil.
func (open Backend) Open(opts *Options) (*DeviceHandle, error) {
	o := *cmp.Or(opts, &Options{})
	switch {
	case o.MemoryLimit < 0:
		return nil, errclass.Invalid("MemoryLimit is %d; want a number of bytes, or 0 for no limit", o.MemoryLimit)
	case o.KernelTimeout < 0:
		return nil, errclass.Invalid("KernelTimeout is %v; want a duration, or 0 for no limit", o.KernelTimeout)
	}
	ctx, state, err := open(o)
	// Dropped Devices hold memory, and a CPU device holds address space and a file too. One takes a further collection
	// for each object in a chain that keeps it, as a graph keeps a Buffer from a MemoryResource.
	const collections = 3
	for i := 0; i < collections && (errors.Is(err, errclass.ErrOutOfMemory) || errors.Is(err, syscall.EMFILE)); i++ {
		collect(allDevices())
		awaitDroppedDevices()
		ctx, state, err = open(o)
	}
	if err != nil {
		return nil, err
	}
	return newDevice(ctx, state, o)
}

// OpenNamed opens what a value of GOCUDA_DEVICE names.
func OpenNamed(name string, opts *Options) (*DeviceHandle, error) {
	switch kind, number, numbered := strings.Cut(name, ":"); {
	case kind == "" && !numbered:
		return openAny(opts)
	case kind == "cpu" && !numbered:
		return CPU().Open(opts)
	case kind == "gpu" && !numbered:
		return GPU(0).Open(opts)
	case kind == "gpu":
		if ordinal, err := strconv.Atoi(number); err == nil && ordinal >= 0 {
			return GPU(ordinal).Open(opts)
		}
	}
	return nil, errclass.Invalid("GOCUDA_DEVICE is %q; want gpu, gpu:N or cpu", name)
}

func openAny(opts *Options) (*DeviceHandle, error) {
	d, err := GPU(0).Open(opts)
	reason := errclass.ErrNoDriver
	if errors.Is(err, errclass.ErrNoDevice) {
		reason = errclass.ErrNoDevice
	}
	if !errors.Is(err, reason) {
		return d, err
	}
	d, cpuErr := CPU().Open(opts)
	if cpuErr != nil {
		return nil, errors.Join(cpuErr, err)
	}
	d.State.logger().Info("cuda: running kernels on the CPU device", "reason", reason.Error())
	return d, nil
}

// Split opens a Device on a green context for each count. If it fails, the caller closes those that are not nil.
func (d *Device) Split(multiprocessors []int) (parts []*DeviceHandle, err error) {
	if n := len(multiprocessors); n == 0 || slices.Min(multiprocessors) < 0 || slices.Contains(multiprocessors[:n-1], 0) {
		return nil, errclass.Invalid("the counts are %v; want at least one, each above 0, though the last may be 0 for the rest", multiprocessors)
	}
	splitter, ok := d.Ctx.(driver.Splitter)
	if !ok {
		return nil, errclass.Unsupported("the CPU device has no multiprocessors to share out")
	}
	contexts, err := splitter.Split(multiprocessors)
	for _, ctx := range contexts {
		part, failure := newDevice(ctx, d.gpu, d.Options)
		parts, err = append(parts, part), multierr.Append(err, failure)
	}
	return parts, err
}
