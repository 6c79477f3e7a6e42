package cuda

import (
	"sync"

	"go.uber.org/multierr"

	"github.com/gocudacore/cuda/internal/driver"
	"github.com/gocudacore/cuda/internal/sys/usecount"
)

// A borrowedTail stands for our last work on another library's stream. The owner may destroy the stream between
// our calls, so an event is recorded at each use, and everything later goes by that.
type borrowedTail struct {
	// recording keeps records in order. It is not mu, which a wait needs, because a full queue blocks a record.
	recording sync.Mutex
	mu        sync.Mutex
	latest    *tailEvent
}

type tailEvent struct {
	driver.Event
	uses usecount.Count
	// watched events are not recorded again, or a busy stream would keep moving a waiter's goal.
	watched bool
}

func (t *borrowedTail) record(q *queue) error {
	t.recording.Lock()
	defer t.recording.Unlock()
	t.mu.Lock()
	latest := t.latest
	reusable := latest != nil && !latest.watched
	t.mu.Unlock()
	if reusable {
		return q.stream.Record(latest.Event)
	}
	e, err := q.dev.ctx.NewEvent(false)
	if err != nil {
		return err
	}
	if err := q.stream.Record(e); err != nil {
		return multierr.Append(err, e.Destroy())
	}
	q.dev.report("closing an event", t.replace(&tailEvent{Event: e}))
	return nil
}

// withEvent calls f with the event, unless the stream was never used.
func (t *borrowedTail) withEvent(d *Device, f func(driver.Event) error) error {
	t.mu.Lock()
	e := t.latest
	if e == nil {
		t.mu.Unlock()
		return nil
	}
	e.watched = true
	e.uses.Retain()
	t.mu.Unlock()
	defer func() {
		if e.uses.Release() {
			d.report("closing an event", e.Destroy())
		}
	}()
	return f(e.Event)
}

func (t *borrowedTail) destroy() error {
	if t == nil {
		return nil
	}
	return t.replace(nil)
}

func (t *borrowedTail) replace(e *tailEvent) error {
	t.mu.Lock()
	old := t.latest
	t.latest = e
	t.mu.Unlock()
	if old != nil {
		if _, last := old.uses.Close(); last {
			return old.Destroy()
		}
	}
	return nil
}

// checkOwnerCapture refuses a borrowed stream that its owner is capturing: that graph could not keep our memory alive.
func (q *queue) checkOwnerCapture() error {
	if q.borrowed == nil {
		return nil
	}
	capturing, err := q.stream.Capturing()
	if err == nil && capturing {
		return unsupported("the stream's owner is recording a graph on it; use Device.Capture to record this library's work")
	}
	return err
}
