package cuda

import (
	"context"
	"fmt"
	"log/slog"
	"sync/atomic"

	"go.uber.org/multierr"

	"github.com/gocudacore/cuda/internal/driver"
	"github.com/gocudacore/cuda/internal/sys/tasks"
)

// A Device is a GPU, or the CPU device. It owns all that is made from it.
//
// Devices opened on one GPU share its primary context, with each other and with other libraries in the process:
// they can use each other's buffers and kernels, and are lost together. Each CPU device stands alone.
type Device struct {
	ctx        driver.Context
	space      *space
	properties driver.Properties
	options    DeviceOptions
	stream     *Stream
	// private allocates and frees on behalf of others. It never waits for another stream, and it outlives Close
	// for as long as anything is left to free. It is made at the start, so that no free can fail for want of it.
	private *Stream

	registry registry
	// closing ends when Close begins, for the waits that hold nothing of the Device.
	closing      context.Context
	startClosing context.CancelFunc
	// self is held by each call that uses ctx without a stream.
	self      resource
	abandoned abandoned
	// chores counts the releases that wait only for this Device's own work, and so that Close waits for.
	chores tasks.Counter

	buffers, bytesInUse atomic.Int64
}

// Stats is what a Device's buffers hold. A closed buffer counts for as long as a [Graph] holds it.
type Stats struct {
	// Buffers counts those that own memory, so not views, and BytesInUse is the sum of their sizes.
	Buffers, BytesInUse int
}

func newDevice(ctx driver.Context, space *space, options DeviceOptions) (*Device, error) {
	d := &Device{ctx: ctx, space: space, properties: ctx.Properties(), options: options}
	d.closing, d.startClosing = context.WithCancel(context.Background())
	if err := d.register(&d.self, "Device", releaseFunc(d.self.retire)); err != nil {
		return nil, err
	}
	if err := d.openStreams(); err != nil {
		return nil, multierr.Append(err, d.close())
	}
	space.devices.Store(d, nil)
	return d, nil
}

func (d *Device) openStreams() error {
	private, err := d.ctx.NewStream(0)
	if err != nil {
		return err
	}
	q := newQueue(private)
	q.dev, q.kind, q.owner, q.idle = d, "Stream", q, nil
	d.private = &Stream{q: q, kept: true}
	if d.stream, err = d.newStream(0, nil); err == nil {
		d.stream.kept = true
	}
	return err
}

// Name returns the GPU's product name, or the CPU device's.
func (d *Device) Name() string {
	if d == nil {
		return ""
	}
	return d.properties.Name
}

// IsCPU reports whether this is the CPU device.
func (d *Device) IsCPU() bool { return d != nil && d.properties.Ordinal < 0 }

// String gives a GPU's ordinal, name, architecture and memory, or the CPU device's name.
func (d *Device) String() string {
	switch {
	case d == nil || d.ctx == nil:
		return "no device"
	case d.IsCPU():
		return d.properties.Name
	}
	p := &d.properties
	return fmt.Sprintf("GPU %d: %s, sm_%d%d, %d MiB", p.Ordinal, p.Name, p.Major, p.Minor, p.TotalMemory>>20)
}

// Stream returns the Device's own stream, which is never CUDA's default stream. It closes with the Device, and
// its Close does nothing.
func (d *Device) Stream() *Stream {
	if d == nil {
		return nil
	}
	return d.stream
}

// Stats returns what the Device's buffers hold now.
func (d *Device) Stats() Stats {
	if d == nil {
		return Stats{}
	}
	return Stats{Buffers: int(d.buffers.Load()), BytesInUse: int(d.bytesInUse.Load())}
}

// LiveBuffers describes each open buffer that owns memory, oldest first. Under DetectRaces that includes the
// line that made it.
func (d *Device) LiveBuffers() []string {
	if d == nil {
		return nil
	}
	var live []string
	for _, r := range d.registry.snapshot() {
		if a, ok := r.owner.(*allocation); ok && a.counted && a.source != (outputMemory{}) && !r.uses.Closed() {
			live = append(live, a.String())
		}
	}
	return live
}

// Sync waits for the work so far on all of this Device's streams, closed ones too. It never disturbs a capture.
func (d *Device) Sync() error { return d.SyncContext(context.Background()) }

// SyncContext is Sync with a context, which cancels the wait and not the work.
func (d *Device) SyncContext(ctx context.Context) error {
	if ctx == nil {
		return failed("Device.Sync", errZero("context"))
	}
	return d.call("Device.Sync", func() error { return d.sync(ctx, true) })
}

// sync can also collect the errors that host functions left on the streams.
func (d *Device) sync(ctx context.Context, collect bool) (failures error) {
	for _, q := range d.registry.liveQueues() {
		if err := q.wait(ctx); err != nil {
			return multierr.Append(err, failures)
		}
		if collect {
			failures = multierr.Append(failures, q.takeFailure())
		}
	}
	d.hostSaw(d.space.finished.Mark())
	return failures
}

// Err returns the first fatal error, which matches [ErrDeviceLost], or nil while the Device is healthy.
// It waits for no work, and for the driver 100 ms at most, so it can serve as a health check.
// A closed Device returns [ErrClosed].
func (d *Device) Err() error {
	return d.call("Device.Err", func() error { return d.ctx.Err() })
}

// Close waits for the Device's work, and closes all that was made from it. Memory that another Device's work or
// another process still uses is freed when they let go. Close is refused while a capture or a Native call runs.
func (d *Device) Close() error {
	if d == nil || d.ctx == nil {
		return failed("Device.Close", errZero("Device"))
	}
	if inHostFunction() {
		return failed("Device.Close", errHostFunction)
	}
	return failed("Device.Close", d.close())
}

func (d *Device) close() error {
	resources, err := d.registry.close()
	if resources == nil {
		return err
	}
	d.startClosing()
	// Streams go last, so that memory is freed in their order. The Device itself is the oldest resource, and
	// keeps the context until the end.
	var queues []*queue
	for _, r := range resources[1:] {
		if q, ok := r.owner.(*queue); ok {
			queues = append(queues, q)
		} else {
			err = multierr.Append(err, r.close())
		}
	}
	for _, q := range queues {
		err = multierr.Append(err, q.close())
	}
	// The backstop may have got to something first, and be half way through releasing it.
	<-d.abandoned.working.Zero()
	for _, q := range d.registry.liveQueues() {
		err = multierr.Append(err, unlessLost(q.wait(context.Background())))
	}
	<-d.chores.Zero()
	for _, q := range queues {
		// One that is still held, perhaps by our own caller, is released when that hold ends.
		if q.releasing.Load() {
			<-q.idle
		}
		err = multierr.Append(err, q.takeFailure())
	}
	<-d.chores.Zero()
	return multierr.Append(err, d.self.close())
}

// finish runs when the Device is closed and the last thing made from it is gone.
func (d *Device) finish() (err error) {
	d.space.devices.Delete(d)
	if d.stream != nil {
		d.stream.cleanup.Stop() // It refers to the Device, and so to the stream, and would keep both for ever.
	}
	if d.private != nil {
		q := d.private.q
		err = multierr.Combine(q.wait(context.Background()), q.arrivals.destroy(), q.stream.Destroy())
	}
	return multierr.Append(unlessLost(err), d.ctx.Release())
}

// enter starts a call that uses the context; leave must follow.
func (d *Device) enter() error {
	if d == nil || d.ctx == nil {
		return errZero("Device")
	}
	if err := d.self.acquire(); err != nil {
		return err
	}
	if d.registry.closing.Load() {
		d.leave()
		return errClosed("Device")
	}
	return nil
}

func (d *Device) leave() { d.self.release() }

// call runs a public method's body between enter and leave.
func (d *Device) call(name string, f func() error) error {
	if err := d.enter(); err != nil {
		return failed(name, err)
	}
	defer d.leave()
	return failed(name, f())
}

func (d *Device) logger() *slog.Logger {
	if d.options.Logger != nil {
		return d.options.Logger
	}
	return slog.Default()
}

// report logs a failure that no caller is left to receive.
func (d *Device) report(doing string, err error) {
	if unlessLost(err) != nil {
		d.logger().Error("cuda: "+doing+" failed", "device", d.Name(), "error", err)
	}
}
