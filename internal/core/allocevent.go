package core

import (
	"sync"
	"sync/atomic"

	"go.uber.org/multierr"

	"github.com/gocudacore/cuda/internal/driver"
)

// Memory is allocated in a stream's order: until the stream reaches that point, the bytes may still belong to a closed
// buffer whose work is running. So the first use of a buffer on another stream waits for an event at that point.
//
// Allocations with no work between them share one event, which is recorded only when work follows or a wait needs it.
type allocEvents struct {
	// pending is set while open may have members, and so needs recording.
	pending atomic.Bool
	closed  bool
	mu      sync.Mutex
	// open is the event of the next allocation. spare is one that nothing needs any more.
	open, spare *allocEvent
}

type allocEvent struct {
	queue   *Queue
	event   driver.Event // nil until it is first recorded
	members int
}

// joinAllocEvent is called after an allocation on q, which must leave the event when it is released.
func (q *Queue) joinAllocEvent() *allocEvent {
	a := &q.allocEvents
	a.mu.Lock()
	if a.open == nil {
		if a.open, a.spare = a.spare, nil; a.open == nil {
			a.open = &allocEvent{queue: q}
		}
	}
	e := a.open
	if e.members++; !a.pending.Load() {
		a.pending.Store(true)
	}
	a.mu.Unlock()
	return e
}

func (e *allocEvent) leave() (err error) {
	a := &e.queue.allocEvents
	a.mu.Lock()
	switch e.members--; {
	case e.members > 0 || e == a.open:
	case a.spare == nil && !a.closed:
		a.spare = e
	default:
		err = e.destroy()
	}
	a.mu.Unlock()
	return err
}

// record is called before the stream is given work.
func (a *allocEvents) record() error {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.recordOpen()
}

func (a *allocEvents) recordOpen() (err error) {
	if e := a.open; e != nil && e.members > 0 {
		if e.event == nil {
			if e.event, err = e.queue.Dev.Ctx.NewEvent(false); err != nil {
				return err
			}
		}
		if err := e.queue.Driver.Record(e.event); err != nil {
			return err
		}
		a.open = nil
	}
	a.pending.Store(false)
	return nil
}

// precede makes other wait for the event, of which the caller holds a member.
func (e *allocEvent) precede(other *Queue) error {
	q := e.queue
	if q == other {
		return nil
	}
	return q.whileAlive(func() (err error) {
		a := &q.allocEvents
		a.mu.Lock()
		if e == a.open {
			err = a.recordOpen()
		}
		a.mu.Unlock()
		if err != nil {
			return err
		}
		// This needs no lock, and must have none, as other's queue may be full: the event stays while it has members.
		return other.Driver.Wait(e.event)
	})
}

// destroy leaves an event that has members to the last of them.
func (a *allocEvents) destroy() (err error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, e := range []*allocEvent{a.open, a.spare} {
		if e != nil && e.members == 0 {
			err = multierr.Append(err, e.destroy())
		}
	}
	a.open, a.spare, a.closed = nil, nil, true
	return err
}

func (e *allocEvent) destroy() error {
	if e.event == nil {
		return nil
	}
	return e.event.Destroy()
}
