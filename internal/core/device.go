package core

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"weak"

	"go.uber.org/multierr"

	"github.com/gocudacore/cuda/internal/driver"
	"github.com/gocudacore/cuda/internal/errclass"
	"github.com/gocudacore/cuda/internal/sys/tasks"
)

// A Device is one opening of a GPU or of the CPU device.
type Device struct {
	Ctx        driver.Context
	gpu        *gpuState
	Properties driver.Properties
	Options    Options
	// Stream does not keep the Device open, so the program gets DeviceHandle.Stream instead.
	Stream *Stream
	// Private allocates and frees on behalf of other streams. It never waits for one, and it outlives Close for as long
	// as anything is left to free. It is made at the start, so that no free can fail for want of it.
	Private *Stream

	// handle is weak, so that the collector can tell when the program has dropped the Device.
	handle   weak.Pointer[DeviceHandle]
	registry registry
	// Closing ends when Close begins, for the waits that hold nothing of the Device.
	Closing      context.Context
	startClosing context.CancelFunc
	closeResult  closeResult
	// self is held by each call that uses Ctx without a stream.
	self        Resource
	unreachable unreachableQueue
	// PendingReleases counts the releases that wait only for this Device's own work. Close waits for them.
	PendingReleases tasks.Counter

	Buffers, BytesInUse atomic.Int64
	meters              meters
	// syncs counts the calls of Sync in progress that will return failures.
	syncs atomic.Int32
}

// A gpuState is shared by the Devices that can use each other's memory: those of one GPU, or one CPU device.
type gpuState struct {
	streams *streamGroup
	// captures keeps captures apart from the closing of libraries' state: destroying a cuBLAS or cuSOLVER handle
	// waits for the whole context, which breaks every capture on it.
	captures tasks.Gate
	// frees counts released allocations, so that a caller short of memory can tell whether to try again.
	frees atomic.Int64
	// collecting and trimming are shared, as thousands of goroutines may run out of memory together.
	collecting, trimming tasks.Shared
	// devices has each Device as a key, from its opening until all that it made is released.
	devices sync.Map
}

// processDevices is gpuState.devices for the whole process.
var processDevices sync.Map

func allDevices() (all []*Device) {
	for d := range processDevices.Range {
		all = append(all, d.(*Device))
	}
	return all
}

func newDevice(ctx driver.Context, gpu *gpuState, options Options) (*DeviceHandle, error) {
	d := &Device{Ctx: ctx, gpu: gpu, Properties: ctx.Properties(), Options: options}
	d.registry.queues, d.closeResult.done = map[*Queue]struct{}{}, make(chan struct{})
	d.Closing, d.startClosing = context.WithCancel(context.Background())
	if err := d.Register(&d.self, "Device", ReleaseFunc(d.self.Retire)); err != nil {
		return nil, err
	}
	if err := d.openStreams(); err != nil {
		return nil, multierr.Append(err, d.Close())
	}
	h := d.newHandle()
	gpu.devices.Store(d, nil)
	processDevices.Store(d, nil)
	d.checkGrowth(deviceCount)
	return h, nil
}

func (d *Device) openStreams() error {
	private, err := d.Ctx.NewStream(0)
	if err != nil {
		return err
	}
	q := newQueue(private)
	q.Dev, q.Noun, q.owner = d, "Stream", q
	d.gpu.streams.open(q, "the stream that allocates and frees")
	d.Private = q.Stream()
	if q, err = d.NewQueue(0); err == nil {
		d.Stream = q.Stream()
	}
	return err
}

// IsCPU reports whether this is the CPU device.
func (d *Device) IsCPU() bool { return d.Properties.Ordinal < 0 }

// SharesMemory reports whether the two are on one GPU, or are one CPU device.
func (d *Device) SharesMemory(other *Device) bool { return d.gpu == other.gpu }

// An Address is a pointer together with the memory that it points into, as a key for the whole process.
type Address struct {
	gpu *gpuState
	ptr driver.Ptr
}

// Address is the same for all the Devices that share d's memory.
func (d *Device) Address(p driver.Ptr) Address { return Address{d.gpu, p} }

func (d *Device) String() string {
	switch {
	case d == nil || d.Ctx == nil:
		return "no device"
	case d.IsCPU():
		return d.Properties.Name
	}
	p := &d.Properties
	return fmt.Sprintf("GPU %d: %s, sm_%d%d, %d MiB", p.Ordinal, p.Name, p.Major, p.Minor, p.TotalMemory>>20)
}

// Hold starts a call that uses the context, and Release ends it. It refuses a nil or zero Device.
func (d *Device) Hold() (*Device, error) {
	if d == nil || d.Ctx == nil {
		return nil, errclass.Zero("Device")
	}
	if err := d.self.Acquire(); err != nil {
		return nil, err
	}
	if d.registry.closing.Load() {
		d.Release()
		return nil, errclass.Closed("Device")
	}
	return d, nil
}

// Release undoes Hold.
func (d *Device) Release() { d.self.Release() }

// Attributes reads the named attributes, and leaves out those that the device lacks.
func (d *Device) Attributes() (map[string]int, error) {
	values := map[string]int{}
	for id, name := range driver.AttributeNames {
		if name == "" {
			continue
		}
		if value, err := d.Ctx.Attribute(id); err == nil {
			values[name] = value
		} else if !errors.Is(err, errclass.ErrNotSupported) {
			return nil, err
		}
	}
	return values, nil
}

// LiveBuffers describes the open buffers that are the user's to close.
func (d *Device) LiveBuffers() (live []string) {
	for _, r := range d.Resources() {
		if a, ok := r.owner.(*Allocation); ok && a.counted && a.Owner != (GraphOutput{}) && !r.Uses.Closed() {
			live = append(live, a.String())
		}
	}
	return live
}

// Sync waits for every stream. With takeFailures it also returns the failures of their tasks.
func (d *Device) Sync(ctx context.Context, takeFailures bool) (failures error) {
	if takeFailures {
		d.syncs.Add(1)
		defer d.syncs.Add(-1)
	}
	for _, q := range d.Queues() {
		if err := q.Wait(ctx); err != nil {
			return multierr.Append(err, failures)
		}
		if takeFailures {
			failures = multierr.Append(failures, q.TakeFailures())
		}
	}
	d.gpu.streams.SawFinished()
	return failures
}

// finish runs when the Device is closed and the last thing made from it is gone.
func (d *Device) finish() (err error) {
	d.gpu.devices.Delete(d)
	processDevices.Delete(d)
	if d.Private != nil {
		q := d.Private.State
		err = q.Wait(context.Background())
		d.gpu.streams.close(q)
		err = multierr.Combine(err, q.checkpoints.destroy(), q.allocEvents.destroy(), q.Driver.Destroy())
	}
	return multierr.Append(errclass.UnlessLost(err), d.Ctx.Release())
}
