package cuda

import (
	"context"
	"runtime"
	"time"

	"go.uber.org/multierr"

	"github.com/gocudacore/cuda/internal/driver"
)

// A Stream is a queue of work on a Device. Work runs in the order that it was enqueued, and most calls return
// before it has. Two streams are unordered until one waits for the other.
type Stream struct {
	q *queue
	// kept streams belong to a Device or to another Stream, so their Close does nothing.
	kept    bool
	cleanup runtime.Cleanup
}

// StreamOptions configure a Stream. nil is the same as the zero value.
type StreamOptions struct {
	// Priority is from [Properties.GreatestPriority], the most urgent, up to [Properties.LeastPriority], which is 0.
	Priority int
}

// NewStream makes a stream that does not wait for CUDA's default stream.
func (d *Device) NewStream(opts *StreamOptions) (s *Stream, err error) {
	err = d.call("NewStream", func() error {
		priority := 0
		if opts != nil {
			priority = opts.Priority
		}
		if err := d.checkPriority(priority); err != nil {
			return err
		}
		s, err = d.newStream(priority, nil)
		return err
	})
	return s, err
}

func (d *Device) checkPriority(priority int) error {
	if p := &d.properties; priority < p.GreatestPriority || priority > p.LeastPriority {
		return invalid("Priority is %d; this device's run from %d, the most urgent, to %d", priority, p.GreatestPriority, p.LeastPriority)
	}
	return nil
}

func (d *Device) newStream(priority int, parent *queue) (*Stream, error) {
	stream, err := withRoom(context.Background(), d, func() (driver.Stream, error) { return d.ctx.NewStream(priority) })
	if err != nil {
		return nil, err
	}
	q := newQueue(stream)
	q.priority, q.parent = priority, parent
	return d.openStream(q)
}

// WrapStream borrows another library's CUstream; 0 and 1 are CUDA's legacy default stream. The owner may destroy
// it whenever no call on the Stream is running, and must not have it recording a graph during one.
func (d *Device) WrapStream(handle uintptr) (s *Stream, err error) {
	err = d.call("WrapStream", func() error {
		stream, err := d.ctx.BorrowStream(handle)
		if err != nil {
			return err
		}
		q := newQueue(stream)
		q.borrowed = &borrowedTail{}
		s, err = d.openStream(q)
		return err
	})
	return s, err
}

func (d *Device) openStream(q *queue) (*Stream, error) {
	if d.options.DetectRaces {
		q.timeline = d.space.races.OpenStream(q.handle, describeNewStream(d))
	}
	if err := d.register(&q.resource, "Stream", q); err != nil {
		return nil, err
	}
	// A queue counts among its own users, so that its release waits for an express launch as any other does.
	q.latest.Store(q)
	q.express.open = q.timeline == nil && q.borrowed == nil && !q.companion
	s := &Stream{q: q}
	s.cleanup = backstop(s, &q.resource)
	return s, nil
}

// Device returns the Device that the stream was made from.
func (s *Stream) Device() *Device {
	if s == nil || s.q == nil {
		return nil
	}
	return s.q.dev
}

// Handle returns the CUstream, or 0 once the stream is closed. Work enqueued through it is not tracked, nor
// recorded by a capture, except inside [Stream.Native].
func (s *Stream) Handle() uintptr {
	if s == nil || s.q == nil || s.q.uses.Closed() {
		return 0
	}
	if s.q.capture != nil {
		q, err := s.q.capture.realStream()
		if s.q.dev.report("making a capture's stream", err); err != nil {
			return 0
		}
		return q.handle
	}
	return s.q.handle
}

// Priority returns the priority that the stream was made with.
func (s *Stream) Priority() int {
	if s == nil || s.q == nil {
		return 0
	}
	return s.q.priority
}

// Sync waits for the work enqueued so far. The goroutine waits without holding a thread.
func (s *Stream) Sync() error { return s.SyncContext(context.Background()) }

// SyncContext is Sync with a context, which cancels the wait and not the work.
func (s *Stream) SyncContext(ctx context.Context) error {
	w, err := s.begin("Sync")
	if err != nil {
		return err
	}
	if ctx == nil {
		return w.end(errZero("context"))
	}
	if err := w.refuseCapture("waiting"); err != nil {
		return w.end(err)
	}
	return w.end(w.sync(ctx))
}

// WaitStream makes later work on s wait for the work enqueued on other so far. It does not block.
func (s *Stream) WaitStream(other *Stream) error {
	w, err := s.begin("WaitStream")
	if err != nil {
		return err
	}
	return w.end(w.waitStream(other))
}

func (w *work) waitStream(other *Stream) error {
	if other == nil || other.q == nil {
		return errZero("Stream to wait for")
	}
	from := other.q
	if err := from.acquire(); err != nil {
		return err
	}
	defer runtime.KeepAlive(other)
	defer from.release()
	if err := w.q.canWaitFor(from.dev); err != nil || from == w.q {
		return err
	}
	if w.q.capture != nil || from.capture != nil {
		return w.q.capture.waitFor(from.capture)
	}
	if err := from.checkOwnerCapture(); err != nil {
		return err
	}
	if err := w.prepare(); err != nil {
		return err
	}
	m := from.mark()
	if err := link(from.dev.ctx, from.stream, w.q.stream); err != nil {
		return err
	}
	w.q.follows(from.dev, m)
	return nil
}

func (q *queue) canWaitFor(other *Device) error {
	if other.space != q.dev.space && (other.IsCPU() || q.dev.IsCPU()) {
		return invalid("a CPU device stands alone, and cannot be ordered with another device; use Sync")
	}
	return nil
}

// link makes to wait for the work so far on from, which is a stream of ctx.
func link(ctx driver.Context, from, to driver.Stream) error {
	e, err := ctx.NewEvent(false)
	if err != nil {
		return err
	}
	if err = from.Record(e); err == nil {
		err = to.Wait(e)
	}
	return multierr.Append(err, e.Destroy())
}

// Time calls f, waits for what it enqueued on s, and returns how long that took on the device.
func (s *Stream) Time(f func() error) (elapsed time.Duration, err error) {
	if f == nil {
		return 0, failed("Time", errZero("function"))
	}
	timing := &EventOptions{Timing: true}
	start, err := s.Record(timing)
	if err != nil {
		return 0, err
	}
	defer multierr.AppendInvoke(&err, multierr.Close(start))
	if err := f(); err != nil {
		return 0, err
	}
	stop, err := s.Record(timing)
	if err != nil {
		return 0, err
	}
	defer multierr.AppendInvoke(&err, multierr.Close(stop))
	if err := stop.Sync(); err != nil {
		return 0, err
	}
	if err := s.q.takeFailure(); err != nil {
		return 0, failed("Time", err)
	}
	return stop.Since(start)
}

// Close refuses further work. It never blocks, and what is enqueued still runs.
func (s *Stream) Close() error {
	if s == nil || s.q == nil {
		return failed("Stream.Close", errZero("Stream"))
	}
	if s.kept {
		return nil
	}
	s.cleanup.Stop()
	defer runtime.KeepAlive(s)
	return failed("Stream.Close", s.q.close())
}
