package core

import (
	"cmp"
	"context"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/multierr"

	"github.com/gocudacore/cuda/internal/core/order"
	"github.com/gocudacore/cuda/internal/driver"
	"github.com/gocudacore/cuda/internal/errclass"
	"github.com/gocudacore/cuda/internal/sys/tasks"
)

// An Event is the state behind a cuda.Event.
type Event struct {
	Resource
	driver driver.Event
	Timing bool
	// Point is set instead of driver for an event in a capture.
	Point CapturePoint
	// generation is that of the stream that recorded the event, or nil.
	generation *atomic.Uint64

	// A graph can record the event again, which replaces mark and done.
	mu   sync.Mutex
	mark order.Mark
	done chan struct{}
}

// TypeName implements State.
func (*Event) TypeName() string { return "Event" }

// Record returns a new Event after the work so far.
func (w *Work) Record(timing bool) (*Event, error) {
	q := w.Queue
	if q.Capture != nil {
		if timing {
			return nil, w.RefuseCapture("timing")
		}
		e := &Event{Point: q.Capture.Point()}
		return e, q.Dev.Register(&e.Resource, "Event", e)
	}
	event, err := q.Dev.Ctx.NewEvent(timing)
	if err != nil {
		return nil, err
	}
	return q.RecordNew(event, timing)
}

// RecordNew records an event that was just made. It takes the event over, even if it fails.
func (q *Queue) RecordNew(event driver.Event, timing bool) (*Event, error) {
	e := &Event{driver: event, Timing: timing, mark: q.Mark(), generation: q.generation}
	if err := q.Driver.Record(event); err != nil {
		return nil, multierr.Append(err, event.Destroy())
	}
	return e, q.Dev.Register(&e.Resource, "Event", e)
}

// AdoptEvent takes over an event that another process records, even if it fails.
func (d *Device) AdoptEvent(event driver.Event) (*Event, error) {
	e := &Event{driver: event}
	return e, d.Register(&e.Resource, "Event", e)
}

// WaitEvent orders later work after an event.
func (w *Work) WaitEvent(h *Handle[*Event]) error {
	e, err := h.Hold()
	if err != nil {
		return err
	}
	defer h.Release()
	q := w.Queue
	if err := q.Dev.CheckOrderable(e.Dev); err != nil {
		return err
	}
	if q.Capture != nil || e.Point != nil {
		return q.waitAt(e.Point)
	}
	if err := w.Prepare(); err != nil {
		return err
	}
	return w.waitOnRequest(e.Dev, e.Mark(), func() error { return q.Driver.Wait(e.driver) })
}

// WaitStream orders later work after the work so far on other.
func (w *Work) WaitStream(other *Stream) error {
	if other == nil || other.State == nil {
		return errclass.Zero("Stream to wait for")
	}
	from, q := other.State, w.Queue
	if other.Closed() {
		return other.life.closedError()
	}
	if err := from.Acquire(); err != nil {
		return err
	}
	defer runtime.KeepAlive(other)
	defer from.Release()
	switch err := q.Dev.CheckOrderable(from.Dev); {
	case err != nil || from == q:
		return err
	case from.Capture != nil:
		return q.waitAt(from.Capture.Point())
	case q.Capture != nil:
		return q.waitAt(nil)
	}
	if err := from.checkOwnerCapture(); err != nil {
		return err
	}
	if err := w.Prepare(); err != nil {
		return err
	}
	return w.waitOnRequest(from.Dev, from.Mark(), func() error { return orderAfter(from.Dev.Ctx, from.Driver, q.Driver) })
}

// Driver returns the back end's event, which one that was recorded in a capture lacks.
func (e *Event) Driver() (driver.Event, error) {
	if e.Point != nil {
		return nil, errclass.Invalid("the Event was recorded in a capture, so it marks a place in a graph and never completes")
	}
	return e.driver, nil
}

// Wait blocks until the event completes.
func (e *Event) Wait(ctx context.Context) error {
	_, err := e.observe(func(event driver.Event) (bool, error) { return true, event.Sync(ctx) })
	return err
}

// Ready reports whether the event has completed.
func (e *Event) Ready() (bool, error) { return e.observe(driver.Event.Done) }

// observe notes that the host has waited, if ask finds the event complete.
func (e *Event) observe(ask func(driver.Event) (bool, error)) (bool, error) {
	event, err := e.Driver()
	if err != nil {
		return false, err
	}
	m := e.Mark()
	if done, err := ask(event); !done || err != nil {
		return false, err
	}
	if e.generation != nil {
		e.generation.Add(1)
	}
	m.HostSaw()
	return true, nil
}

// Done returns a channel that is closed when Wait would return.
func (e *Event) Done() <-chan struct{} {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.done != nil {
		return e.done
	}
	if e.driver == nil || !e.Uses.Acquire() {
		return tasks.Done
	}
	done := make(chan struct{})
	e.done = done
	go func() {
		defer e.Release()
		defer close(done)
		e.Dev.Report("waiting for an Event", e.Wait(context.Background()))
	}()
	return done
}

// Since returns the device's time from start to e. The caller holds both.
func (e *Event) Since(start *Event) (time.Duration, error) {
	if start.Dev.Ctx != e.Dev.Ctx {
		return 0, errclass.Invalid("the events are from different devices, whose clocks differ")
	}
	for _, each := range []*Event{start, e} {
		event, err := each.Driver()
		if err != nil {
			return 0, err
		}
		if !each.Timing {
			return 0, errclass.Invalid("an event has no timing; record it with EventOptions{Timing: true}")
		}
		if done, err := event.Done(); !done || err != nil {
			return 0, cmp.Or(err, errclass.Invalid("an event has not completed; Sync it first"))
		}
	}
	nanoseconds, err := e.driver.Since(start.driver)
	return time.Duration(nanoseconds), err
}

// Mark is the point that the event stands for.
func (e *Event) Mark() order.Mark {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.mark
}

// RecordedAgain notes that a graph's launch records the event at m.
func (e *Event) RecordedAgain(m order.Mark) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.mark, e.done = m, nil
}

// ReleaseResource implements Releaser.
func (e *Event) ReleaseResource() error {
	switch {
	case e.driver == nil:
		return e.Retire()
	case e.latest.Load() != nil: // a graph's node uses it
		return e.AfterUsers(e.driver.Destroy)
	}
	return multierr.Append(e.driver.Destroy(), e.Retire())
}
