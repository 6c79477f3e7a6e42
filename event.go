package cuda

import (
	"context"
	"runtime"
	"sync"
	"time"

	"go.uber.org/multierr"

	"github.com/gocudacore/cuda/internal/core/race"
	"github.com/gocudacore/cuda/internal/driver"
	"github.com/gocudacore/cuda/internal/sys/tasks"
)

// An Event marks a point in a stream. Other streams and goroutines can wait for it.
type Event struct {
	*eventState
	cleanup runtime.Cleanup
}

type eventState struct {
	resource
	event  driver.Event
	timing bool
	// captured is set instead of event for a point in a capture.
	captured *capturePoint

	// A graph can record the event again, which replaces these.
	state sync.Mutex
	mark  race.Mark
	done  chan struct{}
}

// EventOptions configure an Event. nil is the same as the zero value.
type EventOptions struct {
	// Timing allows [Event.Since], and costs a little more.
	Timing bool
}

// Record returns an Event that completes when the work enqueued so far has. One recorded in a capture can only
// be waited for by that capture's streams.
func (s *Stream) Record(opts *EventOptions) (*Event, error) {
	w, err := s.begin("Record")
	if err != nil {
		return nil, err
	}
	e, err := w.record(opts != nil && opts.Timing)
	if err = w.end(err); err != nil {
		return nil, multierr.Append(err, Close(e))
	}
	return e, nil
}

func (w *work) record(timing bool) (*Event, error) {
	q := w.q
	if q.capture != nil {
		if timing {
			return nil, w.refuseCapture("timing")
		}
		return q.dev.openEvent(&eventState{captured: q.capture.point()})
	}
	event, err := q.dev.ctx.NewEvent(timing)
	if err != nil {
		return nil, err
	}
	return q.recordNew(event, timing)
}

// recordNew records an event that was just made. It takes the event over, even if it fails.
func (q *queue) recordNew(event driver.Event, timing bool) (*Event, error) {
	state := &eventState{event: event, timing: timing, mark: q.mark()}
	if err := q.stream.Record(event); err != nil {
		return nil, multierr.Append(err, event.Destroy())
	}
	return q.dev.openEvent(state)
}

// openEvent takes over state.event, even if it fails.
func (d *Device) openEvent(state *eventState) (*Event, error) {
	if err := d.register(&state.resource, "Event", state); err != nil {
		return nil, err
	}
	e := &Event{eventState: state}
	e.cleanup = backstop(e, &state.resource)
	return e, nil
}

// Wait makes later work on s wait for e, which may be another GPU's. It does not block.
func (s *Stream) Wait(e *Event) error {
	w, err := s.begin("Wait")
	if err != nil {
		return err
	}
	return w.end(w.waitEvent(e))
}

func (w *work) waitEvent(e *Event) error {
	if e == nil || e.eventState == nil {
		return errZero("Event")
	}
	if err := e.acquire(); err != nil {
		return err
	}
	defer runtime.KeepAlive(e)
	defer e.release()
	if err := w.q.canWaitFor(e.dev); err != nil {
		return err
	}
	if w.q.capture != nil || e.captured != nil {
		return w.q.capture.waitAt(e.captured)
	}
	if err := w.prepare(); err != nil {
		return err
	}
	w.q.follows(e.dev, e.currentMark())
	return w.q.stream.Wait(e.event)
}

// Sync waits for the event. The goroutine waits without holding a thread.
func (e *Event) Sync() error { return e.SyncContext(context.Background()) }

// SyncContext is Sync with a context, which cancels the wait and not the work.
func (e *Event) SyncContext(ctx context.Context) error {
	if ctx == nil {
		return failed("Event.Sync", errZero("context"))
	}
	return e.call("Event.Sync", func() error { return e.wait(ctx) })
}

func (e *eventState) wait(ctx context.Context) error {
	m := e.currentMark()
	if err := e.event.Sync(ctx); err != nil {
		return err
	}
	e.dev.hostSaw(m)
	return nil
}

// Ready reports whether the event has completed, without waiting.
func (e *Event) Ready() (ready bool, err error) {
	err = e.call("Event.Ready", func() error {
		m := e.currentMark()
		if ready, err = e.event.Done(); ready && err == nil {
			e.dev.hostSaw(m)
		}
		return err
	})
	return ready && err == nil, err
}

// Done returns a channel that is closed when the event completes, and also when the device is lost or the Event
// cannot be waited for. Sync then says which.
func (e *Event) Done() <-chan struct{} {
	if e == nil || e.eventState == nil {
		return tasks.Done
	}
	defer runtime.KeepAlive(e)
	state := e.eventState
	state.state.Lock()
	defer state.state.Unlock()
	if state.done != nil {
		return state.done
	}
	if state.event == nil || !state.uses.Acquire() {
		return tasks.Done
	}
	done := make(chan struct{})
	state.done = done
	go func() {
		defer state.release()
		defer close(done)
		state.dev.report("waiting for an Event", state.wait(context.Background()))
	}()
	return done
}

// Since returns the device's time from start to e. Both need Timing, and must have completed.
func (e *Event) Since(start *Event) (elapsed time.Duration, err error) {
	err = e.call("Event.Since", func() error {
		if err := start.enter(); err != nil {
			return err
		}
		defer runtime.KeepAlive(start)
		defer start.release()
		if start.dev.ctx != e.dev.ctx {
			return invalid("the events are from different devices, whose clocks differ")
		}
		for _, each := range []*Event{start, e} {
			if !each.timing {
				return invalid("an event has no timing; record it with EventOptions{Timing: true}")
			}
			if done, err := each.event.Done(); err != nil {
				return err
			} else if !done {
				return invalid("an event has not completed; Sync it first")
			}
		}
		nanoseconds, err := e.event.Since(start.event)
		elapsed = time.Duration(nanoseconds)
		return err
	})
	return elapsed, err
}

// Handle returns the CUevent, or 0 once the Event is closed. Keep e reachable while it is used.
func (e *Event) Handle() uintptr {
	if e.enter() != nil {
		return 0
	}
	defer e.release()
	return e.event.Handle()
}

// Close releases the event. Waits that were enqueued or have begun are not affected.
func (e *Event) Close() error {
	if e == nil || e.eventState == nil {
		return failed("Event.Close", errZero("Event"))
	}
	e.cleanup.Stop()
	defer runtime.KeepAlive(e)
	return failed("Event.Close", e.close())
}

func (e *Event) enter() error {
	switch {
	case e == nil || e.eventState == nil:
		return errZero("Event")
	case e.captured != nil:
		return invalid("the Event was recorded in a capture, so it marks a place in a graph and never completes")
	}
	return e.acquire()
}

func (e *Event) call(name string, f func() error) error {
	if err := e.enter(); err != nil {
		return failed(name, err)
	}
	defer runtime.KeepAlive(e)
	defer e.release()
	return failed(name, f())
}

func (e *eventState) currentMark() race.Mark {
	e.state.Lock()
	defer e.state.Unlock()
	return e.mark
}

// recordedAgain is for a graph's launch.
func (e *eventState) recordedAgain(m race.Mark) {
	e.state.Lock()
	defer e.state.Unlock()
	e.mark, e.done = m, nil
}

func (e *eventState) releaseResource() error {
	if e.latest.Load() != nil { // a graph's node
		e.afterUsers(e.destroy)
		return nil
	}
	return multierr.Append(e.destroy(), e.retire())
}

func (e *eventState) destroy() error {
	if e.event == nil {
		return nil
	}
	return e.event.Destroy()
}
