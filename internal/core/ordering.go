package core

import (
	"context"
	"slices"
	"sync"
	"time"

	"go.uber.org/multierr"

	"github.com/gocudacore/cuda/internal/core/order"
	"github.com/gocudacore/cuda/internal/driver"
	"github.com/gocudacore/cuda/internal/errclass"
)

// A work's accesses are recorded in one of two ways. If none needs a wait and the work only enqueues, it records them at
// once, and keeps the stream's launchGuard until it has enqueued. Any other work is an order.Call from Prepare to its end.

// tryAccesses is the first way. The caller has the guard.
func (w *Work) tryAccesses(period order.Stamp) bool {
	for i := range w.call.Accesses {
		if !w.timeline.TryUse(period, &w.call.Accesses[i], &w.Queue.recentUses) {
			return false
		}
	}
	return true
}

// orderGuarded reports whether a guarded launch can go on.
func (w *Work) orderGuarded() bool {
	if w.paused {
		w.guardedOn.guard.paused.Store(false)
		if w.paused = false; w.timeline.Period() != w.period {
			return false
		}
	}
	if len(w.producers) > 0 || !w.tryAccesses(w.period) {
		return false
	}
	empty(&w.call.Accesses)
	w.needsOrder = false
	return true
}

// PauseForUser must come before a work calls users' code. A mark does not wait for a guarded launch that has paused.
func (w *Work) PauseForUser() {
	if w.Guarded() && !w.paused {
		w.paused, w.needsOrder = true, true
		w.guardedOn.guard.paused.Store(true)
	}
}

// Follows says that the work, once enqueued, comes after a mark that was made on from. Prepare adds no wait for
// what it knows the work to follow.
func (w *Work) Follows(from *Device, m order.Mark) {
	if from.gpu.streams == w.Queue.Dev.gpu.streams {
		w.call.Follows, w.needsOrder = append(w.call.Follows, m), true
	}
}

// waitOnRequest enqueues a wait for m that the program asked for. It counts only afterwards: an event that another
// goroutine records meanwhile may come before it.
func (w *Work) waitOnRequest(from *Device, m order.Mark, enqueue func() error) error {
	if err := enqueue(); err != nil {
		return err
	}
	w.Follows(from, m)
	w.timeline.AskedToWait(m)
	return nil
}

// ForgetFollows undoes Follows, for a work that will not enqueue those waits.
func (w *Work) ForgetFollows() { empty(&w.call.Follows) }

// order makes the stream wait for the earlier uses that the work conflicts with, or under DetectRaces refuses the work.
func (w *Work) order() error {
	q, c := w.Queue, &w.call
	if c.Stalls {
		q.Driver.MayWait()
	}
	if w.LongCopy && q.shared.awaited.Load() {
		if err := q.checkpoint(); err != nil {
			return err
		}
	}
	if len(c.Accesses) == 0 {
		if w.Kernel != nil && q.waiting.Load() {
			q.waiting.Store(false)
		}
		if c.Stalls {
			defer w.timeline.Stall()
			return q.checkpoint()
		}
		return nil
	}
	w.needsOrder = true
	if !w.Blocks && c.Kind == order.Plain && !c.Stalls && !w.unguarded && !q.waiting.Load() && q.guard.enter() {
		if w.hasGuard = w.tryAccesses(w.timeline.Period()); w.hasGuard {
			return nil
		}
		q.guard.leave()
	}
	if q.Dev.Options.DetectRaces {
		c.Op = &order.Op{Name: w.Title(), Site: order.CallSite()}
	}
	c.Timeline = w.timeline
	// Conflicting calls wait while this one is open. If its stream is waiting for the program, such a call could keep the
	// program from ever releasing it. So the long wait comes first, with the call closed.
	if w.Blocks && q.Dev.gpu.streams.MayStall() {
		if err := w.beginCall(); err != nil {
			return err
		}
		_ = c.End(order.Dropped) // Only a call that completed has an error.
		if err := q.sync(context.Background()); err != nil {
			return err
		}
	}
	return w.beginCall()
}

func (w *Work) beginCall() error {
	q, c := w.Queue, &w.call
	if err := begin(context.Background(), c, w.Lock); err != nil {
		return err
	}
	if waits := len(c.Needs) > 0; waits != q.waiting.Load() {
		q.waiting.Store(waits)
	}
	if c.Stalls || len(c.Needs) > 0 || len(c.Hosts) > 0 {
		if err := q.checkpoint(); err != nil {
			return err
		}
	}
	for _, p := range c.Needs {
		if from := q.Dev.gpu.streams.find(p.Timeline); from != nil {
			m, err := from.precede(p, q.Driver)
			if err != nil {
				return err
			}
			if q.Dev.Options.DetectRaces { // In its clock, a wait that the program did not ask for would hide races.
				q.inheritAborts(m)
			} else {
				w.timeline.Wait(m)
			}
		}
	}
	for _, ended := range c.Hosts {
		task := w.NewTask()
		wait := &driver.HostFunc{Run: func() {
			select {
			case <-ended:
				task.Done(nil)
			case <-time.After(userWait):
				task.Done(errUserWait)
			}
		}}
		if err := q.Driver.Call(wait); err != nil {
			return err
		}
	}
	return nil
}

// userWait is how long a call waits for another goroutine's function for Native or WithHost, which may be waiting for it.
const userWait = 10 * time.Second

var errUserWait = errclass.Invalid("another goroutine's Native or WithHost function has been using the same memory for %v, "+
	"and may be waiting for this call; Buffer.Unordered leaves a use out of ordering", userWait)

// begin opens c, and waits until no conflicting call is in progress. It lets go of held meanwhile, unless that is nil.
// If c is open afterwards, the caller must End it.
func begin(ctx context.Context, c *order.Call, held sync.Locker) error {
	if conflict := c.Begin(); conflict != nil {
		return NewRaceError(conflict, "")
	}
	if c.Busy != nil && held != nil {
		held.Unlock()
		defer held.Lock()
	}
	for ; c.Busy != nil; c.Resume() {
		var timeout <-chan time.Time
		if c.Busy.InUsersCode {
			timeout = time.After(userWait)
		}
		select {
		case <-c.Busy.Changed:
		case <-ctx.Done():
			return ctx.Err()
		case <-timeout:
			return errUserWait
		}
	}
	return nil
}

// endAccesses follows all that the work enqueues. It passes err on, with any failure that a blocking work is to report.
func (w *Work) endAccesses(err error) error {
	c := &w.call
	if err == nil && w.Prepared {
		for _, m := range c.Follows {
			w.timeline.Wait(m)
		}
	}
	switch {
	case w.paused:
		w.paused = false
		w.guardedOn.guard.paused.Store(false)
	case w.hasGuard:
		w.hasGuard = false
		w.Queue.guard.leave()
	case c.Open():
		how := order.Dropped
		if w.completed {
			if how = order.Completed; slices.ContainsFunc(c.Accesses, func(a order.Access) bool { return a.Mode&order.Replace == 0 }) {
				err = multierr.Append(err, w.Queue.Dev.abortFailure(w.Queue))
			}
		} else if w.Prepared {
			how = order.Enqueued
		}
		err = multierr.Append(err, c.End(how))
		if c.InsideHost && how == order.Enqueued && err == nil { // The function of WithHost goes on using the memory.
			err = w.Queue.sync(context.Background())
		}
	}
	if err != nil {
		for _, o := range c.Outcomes {
			o.Settle(nil)
		}
	}
	c.Reset()
	w.needsOrder = false
	return err
}

// MarkEnd is for a prepared work that has enqueued all its uses of memory. It returns a Mark that includes them.
func (w *Work) MarkEnd() (m order.Mark, err error) {
	if q := w.Queue; q.Borrowed != nil {
		err = q.Borrowed.record(q)
	}
	err = w.endAccesses(err)
	return w.Queue.Mark(), err
}

// NoteLateWrite has a prepared work count as writing a Buffer that it has made since.
func (w *Work) NoteLateWrite(b *Buffer) error {
	w.NoteWrite(b)
	return w.order()
}

// Touch orders the stream as if for a use of the holds' memory, and records that use. It must not be called between
// the work's own uses and their MarkEnd.
func (w *Work) Touch(holds []Hold) error {
	if len(holds) == 0 {
		return nil
	}
	for _, h := range holds {
		w.note(h)
	}
	err := w.Prepare()
	if err == nil {
		_, err = w.MarkEnd()
	}
	return err
}

// Alone returns a function that reports whether the work has been the stream's only call from now until then.
// It must be called before Prepare.
func (w *Work) Alone() func() bool {
	q := w.Queue
	turns, begun := q.guard.turns.Load(), q.overlapsBegun.Load()
	alone := turns%2 == 0 && w == &q.idleWork && q.overlapsEnded.Load() == begun
	w.unguarded = true // or its own turn would count
	return func() bool {
		return alone && q.guard.turns.Load() == turns && q.overlapsBegun.Load() == begun && len(*q.shared.queues.Load()) == 1
	}
}
