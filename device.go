package cuda

import (
	"context"
	"io"
	"log/slog"
	"reflect"
	"runtime"
	"slices"
	"time"
	"unsafe"

	"go.uber.org/multierr"

	"github.com/gocudacore/cuda/internal/core"
	"github.com/gocudacore/cuda/internal/core/inspect"
	"github.com/gocudacore/cuda/internal/driver"
	"github.com/gocudacore/cuda/internal/driver/gpu"
	"github.com/gocudacore/cuda/internal/errclass"
	"github.com/gocudacore/cuda/internal/sys/locate"
	"github.com/gocudacore/cuda/internal/sys/nvtx"
)

// A Device is a GPU, or the CPU device. It owns all that is made from it.
//
// Devices opened on one GPU share its primary context, with each other and with other libraries in the process:
// they can use each other's buffers and kernels, and are lost together. Each CPU device stands alone.
//
// The collector closes a Device once neither it nor anything made from it is reachable, unless the program has taken
// a raw address or handle of something that is still open.
type Device struct{ h core.DeviceHandle }

func (d *Device) core() *core.DeviceHandle { return cast[core.DeviceHandle](d) }

// state is the zero value for a nil or zero Device. The caller keeps d reachable for as long as it needs it open.
func (d *Device) state() *core.Device {
	if d == nil {
		return new(core.Device)
	}
	return orZero(d.h.State)
}

// DeviceOptions configure a Device. nil is the same as the zero value.
type DeviceOptions struct {
	// DetectRaces reports unordered use of memory by two streams, or by a stream and the host, as a [RaceError],
	// where by default the missing wait is added.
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

	// StackBytes is each thread's room for recursion and alloca. With 0, a program that has either gets 16 KiB when its
	// first kernel is loaded, and other programs cost nothing. A GPU reserves it for all the threads that it can run at once.
	StackBytes int
	// HeapBytes is the room for malloc and new in kernels. 0 is 8 MiB.
	HeapBytes int
	// PrintBytes is the room for what kernels print between two waits, at 256 bytes or more for each printf. 0 is 128 MiB.
	// Further calls print nothing, and the stream's next Sync returns [ErrInvalid].
	//
	// On a GPU these three belong to the process, and only ever grow. HeapBytes and PrintBytes are fixed by the first
	// kernel that uses them, and asking for more after that is [ErrInvalid]. [Device.Limits] gives the sizes in force.
	PrintBytes int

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
	d, err := core.GPU(ordinal).Open((*core.Options)(opts))
	return cast[Device](d), failed("Open", err)
}

// OpenCPU opens a device that runs kernels on the CPU, checking each memory access. It needs g++ or clang++.
func OpenCPU(opts *DeviceOptions) (*Device, error) {
	d, err := core.CPU().Open((*core.Options)(opts))
	return cast[Device](d), failed("OpenCPU", err)
}

// OpenDefault opens the device that the environment variable GOCUDA_DEVICE names: gpu, gpu:N or cpu.
// If that is unset it opens GPU 0 or, where there is no driver or no GPU, the CPU device, and logs one line
// saying so. A driver that is present but broken is an error.
func OpenDefault(opts *DeviceOptions) (*Device, error) {
	d, err := core.OpenNamed(locate.ChosenDevice(), (*core.Options)(opts))
	return cast[Device](d), failed("OpenDefault", err)
}

// Diagnose reports, for a person to read, each library and header that this package can use: the file and the version
// found, or else where it was looked for and what to install. It loads those libraries, which can take a second or two.
func Diagnose() string { return inspect.Diagnose() }

// Name returns the GPU's product name, or the CPU device's.
func (d *Device) Name() string { return d.Properties().Name }

// IsCPU reports whether this is the CPU device.
func (d *Device) IsCPU() bool { return d.state().IsCPU() }

// String gives a GPU's ordinal, name, architecture and memory, or the CPU device's name.
func (d *Device) String() string { return d.state().String() }

// Stream returns the Device's own stream, which is never CUDA's default stream. It closes with the Device, and
// its Close does nothing.
func (d *Device) Stream() *Stream {
	if d == nil || d.h.State == nil {
		return nil
	}
	return cast[Stream](&d.h.Stream)
}

// Properties are the facts about a Device that never change. The CPU device reports those of the GPU it imitates.
type Properties struct {
	// Name is the product's. UUID and PCIBusID identify the card to other tools, such as nvidia-smi.
	Name, UUID, PCIBusID string
	// Ordinal is the number given to [Open], or -1 for the CPU device.
	Ordinal int
	// DriverVersion is the CUDA version that the driver supports, as 1000*major + 10*minor; 0 on the CPU device.
	DriverVersion int
	// Major and Minor are the compute capability.
	Major, Minor int
	// TotalMemory is the device's memory, in bytes.
	TotalMemory int

	// Multiprocessors counts the units that run blocks, and WarpSize the threads that run in step.
	Multiprocessors, WarpSize int
	// MaxThreadsPerBlock bounds a launch's block, and MaxThreadsPerMultiprocessor the threads running on each unit.
	MaxThreadsPerBlock, MaxThreadsPerMultiprocessor int
	// MaxBlock and MaxGrid bound each axis of a [LaunchConfig].
	MaxBlock, MaxGrid Dim3
	// MaxSharedBytesPerBlock counts static and dynamic shared memory together. The blocks that run on one unit
	// divide SharedBytesPerMultiprocessor between them.
	MaxSharedBytesPerBlock, SharedBytesPerMultiprocessor int
	// RegistersPerBlock is the most that a block's threads have in all. ConstantBytes is the room for __constant__
	// variables, and L2CacheBytes the size of the cache that all units share.
	RegistersPerBlock, ConstantBytes, L2CacheBytes int
	// LeastPriority and GreatestPriority bound [StreamOptions.Priority]. A lower number is more urgent.
	LeastPriority, GreatestPriority int

	// ManagedMemory, CooperativeLaunch and ClusterLaunch say whether the device supports [Stream.AllocManaged],
	// [LaunchConfig.Cooperative] and [LaunchConfig.Cluster].
	ManagedMemory, CooperativeLaunch, ClusterLaunch bool
}

// Properties returns the Device's fixed facts.
func (d *Device) Properties() Properties {
	p := &d.state().Properties
	return Properties{
		Name: p.Name, UUID: p.UUID, PCIBusID: p.PCIBusID,
		Ordinal: p.Ordinal, DriverVersion: p.DriverVersion,
		Major: p.Major, Minor: p.Minor, TotalMemory: p.TotalMemory,

		Multiprocessors: p.Multiprocessors, WarpSize: p.WarpSize,
		MaxThreadsPerBlock: p.MaxThreadsPerBlock, MaxThreadsPerMultiprocessor: p.MaxThreadsPerMultiprocessor,
		MaxBlock: dim3(p.MaxBlock), MaxGrid: dim3(p.MaxGrid),
		MaxSharedBytesPerBlock: p.MaxSharedPerBlock, SharedBytesPerMultiprocessor: p.SharedPerMultiprocessor,
		RegistersPerBlock: p.RegistersPerBlock, ConstantBytes: p.ConstantMemory, L2CacheBytes: p.L2CacheBytes,
		LeastPriority: p.LeastPriority, GreatestPriority: p.GreatestPriority,

		ManagedMemory: p.ManagedMemory, CooperativeLaunch: p.CooperativeLaunch, ClusterLaunch: p.ClusterLaunch,
	}
}

// Attribute reads any of the driver's device attributes. Its name is that of the CU_DEVICE_ATTRIBUTE constant, in
// lower case and without the prefix, as in "max_blocks_per_multiprocessor". A yes or no is 1 or 0. One that this
// driver or device lacks is [ErrNotSupported].
func (d *Device) Attribute(name string) (value int, err error) {
	return get(d.core(), "Attribute", func(d *core.Device) (int, error) {
		id := slices.Index(driver.AttributeNames[:], name)
		if id <= 0 {
			return 0, errclass.Invalid("there is no attribute %q; Device.Attributes lists them", name)
		}
		return d.Ctx.Attribute(id)
	})
}

// Attributes reads all the attributes that this driver and device have, by the names of [Device.Attribute].
func (d *Device) Attributes() (map[string]int, error) {
	return get(d.core(), "Attributes", (*core.Device).Attributes)
}

// MemoryInfo returns the device's free and total bytes, over all processes. Memory that closed buffers left in
// this process's caches counts as used until [Device.Trim].
func (d *Device) MemoryInfo() (free, total int, err error) {
	err = call(d.core(), "MemoryInfo", func(d *core.Device) (err error) {
		free, total, err = d.Ctx.MemoryInfo()
		return err
	})
	return free, total, err
}

// Limits are the sizes of what a device sets aside for kernels.
type Limits struct {
	// StackBytes, HeapBytes and PrintBytes are as in [DeviceOptions].
	StackBytes, HeapBytes, PrintBytes int
}

// Limits returns the sizes in force now. On a GPU, other Devices and libraries may have raised them.
func (d *Device) Limits() (Limits, error) {
	l, err := get(d.core(), "Limits", func(d *core.Device) (driver.Limits, error) { return d.Ctx.Limits() })
	return Limits(l), err
}

// Stats is what a Device's buffers hold. A closed buffer counts for as long as a [Graph] holds it.
type Stats struct {
	// Buffers counts those that own memory, so not views, and BytesInUse is the sum of their sizes.
	Buffers, BytesInUse int
}

// Stats returns what the Device's buffers hold now.
func (d *Device) Stats() Stats {
	state := d.state()
	return Stats{Buffers: int(state.Buffers.Load()), BytesInUse: int(state.BytesInUse.Load())}
}

// LiveBuffers describes each open buffer that owns memory, oldest first. Under DetectRaces that includes the
// line that made it.
func (d *Device) LiveBuffers() []string { return d.state().LiveBuffers() }

// CollectedBuffers describes, as [Device.LiveBuffers] does, the first 100 buffers that became unreachable without
// a Close, and that the collector has therefore closed.
func (d *Device) CollectedBuffers() []string { return d.state().CollectedBuffers() }

// Trim gives the memory that closed buffers left in caches back to the system, for other processes to use.
// It waits up to 2 s for running kernels. Many calls that get [ErrOutOfMemory] trim by themselves.
func (d *Device) Trim() error { return call(d.core(), "Trim", (*core.Device).Trim) }

// Sync waits for the work so far on all of this Device's streams, closed ones too. It never disturbs a capture.
func (d *Device) Sync() error { return d.SyncContext(context.Background()) }

// SyncContext is Sync with a context, which cancels the wait and not the work.
func (d *Device) SyncContext(ctx context.Context) error {
	if ctx == nil {
		return failed("Device.Sync", errNilContext)
	}
	return call(d.core(), "Device.Sync", func(d *core.Device) error { return d.Sync(ctx, true) })
}

// Err returns the first fatal error, which matches [ErrDeviceLost], or nil while the Device is healthy.
// It waits for no work, and for the driver 100 ms at most, so it can serve as a health check.
// A closed Device returns [ErrClosed].
func (d *Device) Err() error {
	return call(d.core(), "Device.Err", func(d *core.Device) error { return d.Ctx.Err() })
}

// CanAccess reports whether d's kernels can use owner's memory, once [Device.EnableAccess] has been called.
// [Stream.Copy] works between any two GPUs, whatever this says.
func (d *Device) CanAccess(owner *Device) (can bool, err error) {
	defer runtime.KeepAlive(owner)
	return get(d.core(), "CanAccess", func(d *core.Device) (bool, error) { return d.CanAccess(owner.state()) })
}

// EnableAccess lets d's kernels use the memory that Alloc and Upload give on owner's GPU, and growable memory that
// is added from now on. It goes one way, and lasts for the life of the process. A Pool has [Pool.SetAccess].
func (d *Device) EnableAccess(owner *Device) error {
	defer runtime.KeepAlive(owner)
	return call(d.core(), "EnableAccess", func(d *core.Device) error {
		if same, err := d.CheckPeer(owner.state()); same || err != nil {
			return err
		}
		return d.Ctx.(driver.MultiGPU).EnableAccess(owner.state().Properties.Ordinal)
	})
}

// Split shares out the GPU's multiprocessors, as green contexts. It returns a Device for each count, whose kernels
// run on multiprocessors that the others' do not. A count is rounded up to what the hardware allows, a multiple of
// 8 on Hopper, and Properties gives the result. A last count of 0 takes all that are left.
//
// The new Devices have d's options, and are closed on their own. Like any Devices on one GPU they can use each
// other's buffers, kernels and events, and d's. A [Graph] runs only on the share that made it. d itself still uses
// all its multiprocessors, and each call deals from the same first one. It needs a driver for CUDA 12.5.
func (d *Device) Split(multiprocessors ...int) (shares []*Device, err error) {
	return get(d.core(), "Split", func(d *core.Device) ([]*Device, error) {
		parts, err := d.Split(multiprocessors)
		shares := castSlice[*Device](parts)
		if err != nil {
			return nil, multierr.Append(err, Close(shares))
		}
		return shares, nil
	})
}

// Close waits for the Device's work, and closes all that was made from it. Memory that another Device's work or
// another process still uses is freed when they let go. Close is refused while a capture or a Native call runs.
//
// The last Close on a GPU gives its context back, unless another library holds it, or after EnableAccess or a fault.
//
// Close has no deadline, so it never returns beside a kernel that never ends. After 3 s it logs what it is waiting for.
func (d *Device) Close() error {
	defer runtime.KeepAlive(d)
	return failed("Device.Close", d.state().Close())
}

// CloseContext is Close with a context, which cancels the wait and not the closing. If ctx ends first, the error
// matches ctx's and says what is unfinished. The Device refuses calls from then on, and goes on closing in the
// background: nothing is freed under running work, and a failure is logged.
//
// A later CloseContext waits for the same closing again. A later Close returns nil at once, so it may be deferred.
func (d *Device) CloseContext(ctx context.Context) error {
	if ctx == nil {
		return failed("Device.Close", errNilContext)
	}
	defer runtime.KeepAlive(d)
	return failed("Device.Close", d.state().CloseContext(ctx))
}

// Close closes each of closers, which may be any [io.Closer] or a slice or array of them. It skips nil, goes on
// after a failure, and combines the errors.
func Close(closers ...any) (err error) {
	for _, c := range closers {
		v := reflect.ValueOf(c)
		if !v.IsValid() || v.Kind() == reflect.Pointer && v.IsNil() {
			continue
		}
		if closer, ok := c.(io.Closer); ok {
			err = multierr.Append(err, closer.Close())
		} else if v.Kind() == reflect.Slice || v.Kind() == reflect.Array {
			for i := range v.Len() {
				err = multierr.Append(err, Close(v.Index(i).Interface()))
			}
		} else {
			err = multierr.Append(err, failed("Close", errclass.Invalid("a %T has no Close method", c)))
		}
	}
	return err
}

// A Range is a named stretch of the host's time, which profilers such as Nsight show beside the work that was
// enqueued during it. It belongs to no goroutine: ranges may overlap, and end anywhere.
type Range struct {
	id      uint64
	started bool
}

// StartRange begins an NVTX range. With no profiler attached it does nothing, and allocates nothing.
func StartRange(name string) Range {
	if !nvtx.Attached() {
		return Range{}
	}
	return Range{nvtx.Start(name), true}
}

// End ends the range. Call it once.
func (r Range) End() {
	if r.started {
		nvtx.End(r.id)
	}
}

// Mark shows a named instant in a profiler. With none attached it does nothing.
func Mark(name string) {
	if nvtx.Attached() {
		nvtx.Mark(name)
	}
}

// Each public type is a struct whose only field is its state, or has the same fields as a type below internal. So cast
// and castSlice convert between the two at no cost, and keep nil and the identity of pointers.
func cast[To, From any](p *From) *To { return (*To)(unsafe.Pointer(p)) }

func castSlice[To, From any](s []From) []To { return *cast[[]To](&s) }

// orZero lets nil read as the zero value.
func orZero[T any](p *T) *T {
	if p == nil {
		return new(T)
	}
	return p
}

// A holder keeps an object's state open from Hold to Release, and the object reachable. Hold refuses one that is nil,
// zero or closed.
type holder[T any] interface {
	Hold() (T, error)
	Release()
}

// get runs the body of the public method with that name, with the object's state held.
func get[T, R any](h holder[T], name string, f func(T) (R, error)) (R, error) {
	var none R
	state, err := h.Hold()
	if err != nil {
		return none, failed(name, err)
	}
	defer h.Release()
	result, err := f(state)
	if err != nil {
		return none, failed(name, err)
	}
	return result, nil
}

// call is get for a method that returns only an error.
func call[T any](h holder[T], name string, f func(T) error) error {
	_, err := get(h, name, func(state T) (struct{}, error) { return struct{}{}, f(state) })
	return err
}

// create is get for a method that makes an object, of the public type P, which owns the state that f returns.
func create[P, T any, S core.State](h holder[T], name string, f func(T) (S, error)) (*P, error) {
	made, err := get(h, name, func(state T) (*core.Handle[S], error) { return core.NewHandle(f(state)) })
	return cast[P](made), err
}
