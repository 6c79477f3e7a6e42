package core

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/gocudacore/cuda/internal/core/order"
)

// An Abortable stands for a library's state whose enqueued work an abort ends early, with no error from the driver: an
// NCCL communicator. A Task for each call would send all later work on its results the slow way, so Tasks are made only
// at the abort, one for each stream.
type Abortable struct {
	// Token is among the reads of recorded work, so that each launch of the graph finds the Abortable.
	Token  Buffer
	memory Allocation
	// aborted ends with the failure as its cause.
	aborted context.Context
	// doubt lasts until the program has had the failure, on any stream.
	doubt order.Doubt

	mu sync.Mutex
	// latest has a period that includes each stream's latest work.
	latest      map[*order.Timeline]order.Stamp
	tasks       map[*Queue]*Task
	failed      map[*order.Timeline]bool
	allReported bool
}

// NewAbortable returns one that needs no closing.
func (d *Device) NewAbortable(aborted context.Context) *Abortable {
	a := &Abortable{aborted: aborted, latest: map[*order.Timeline]order.Stamp{}, tasks: map[*Queue]*Task{}, failed: map[*order.Timeline]bool{}}
	a.memory.Owner, a.memory.Bytes = a, 1
	a.Token.standFor(d.NewCloser("communicator", nil), &a.memory)
	return a
}

// Free implements Owner.
func (*Abortable) Free(*Allocation) error { return nil }

// Abortable returns the one whose Token h uses, or nil.
func (h Hold) Abortable() (a *Abortable) {
	if h.Buffer != nil && !h.Unused {
		a, _ = h.Buffer.Memory.Owner.(*Abortable)
	}
	return a
}

// Enqueued notes that q has just been given work. The caller must then look for a failure, as FailUnfinished may have run.
func (a *Abortable) Enqueued(q *Queue) {
	if q.Capture != nil {
		return
	}
	t := q.shared.Timeline
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.latest[t] == 0 {
		maps.DeleteFunc(a.latest, func(t *order.Timeline, period order.Stamp) bool { return period < t.FirstUnseen().Period })
	}
	a.latest[t] = t.Period()
}

// CheckAborted returns the first failure in list.
func (w *Work) CheckAborted(list []*Abortable) error {
	for _, a := range list {
		if a.aborted.Err() != nil {
			a.Reported(w.Queue)
			return context.Cause(a.aborted)
		}
	}
	return nil
}

// abortGrace is how long FailUnfinished waits to learn that a stream is done.
const abortGrace = 100 * time.Millisecond

// FailUnfinished must come between the failure and the abort itself. It fails each stream whose work is not
// known to be done. No event marks the end of that work, so a stream that is busy with later work fails too.
func (a *Abortable) FailUnfinished() {
	ctx, cancel := context.WithTimeout(context.Background(), abortGrace)
	defer cancel()
	g := a.Token.Life.Dev.gpu.streams
	a.mu.Lock()
	latest := maps.Clone(a.latest)
	a.mu.Unlock()
	var waits sync.WaitGroup
	for t, period := range latest {
		p := order.Point{Timeline: t, Period: period}
		if p.Seen() {
			continue
		}
		waits.Add(1)
		go func() {
			defer waits.Done()
			// A wait that fails otherwise means that the device is lost, which every call reports.
			if s := g.find(t); s != nil && s.wait(ctx, p) != nil && ctx.Err() != nil && !p.Seen() {
				for _, q := range *s.queues.Load() {
					a.fail(q, t.FirstUnseen())
				}
			}
		}()
	}
	waits.Wait()
}

// Reported notes that a call on q, or with nil on the whole Device, has returned the failure. No wait then repeats it.
func (a *Abortable) Reported(q *Queue) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if q != nil {
		a.taskOf(q).outcome.SetKnown()
		return
	}
	a.allReported = true
	a.doubt.End()
	for _, t := range a.tasks {
		t.outcome.SetKnown()
	}
}

// taskOf needs the lock.
func (a *Abortable) taskOf(q *Queue) *Task {
	if q = q.outermost(); a.tasks[q] == nil {
		a.tasks[q] = &Task{outcome: a.doubt.NewOutcome(), queue: q, once: true}
	}
	return a.tasks[q]
}

func (a *Abortable) fail(q *Queue, from order.Point) {
	a.mu.Lock()
	defer a.mu.Unlock()
	t := a.taskOf(q)
	if a.allReported || t.outcome.Known() || t.outcome.Err() != nil && a.failed[from.Timeline] {
		return
	}
	if t.outcome.Err() == nil { // Branches share their stream's.
		t.Done(fmt.Errorf("the stream's work may be incomplete: %w", context.Cause(a.aborted)))
	}
	a.failed[from.Timeline] = true
	a.doubt.Add(from.Timeline)
	q.Dev.gpu.streams.addAbort(abort{t, a, from})
}

// An abort is a stream's failure, and the point from which its results are in doubt.
type abort struct {
	*Task
	of   *Abortable
	from order.Point
}

func (g *streamGroup) addAbort(added abort) {
	g.mu.Lock()
	defer g.mu.Unlock()
	list := slices.DeleteFunc(slices.Clone(g.loadAborts()), func(a abort) bool { return a.outcome.Known() || a.queue.finished() && a.of.doubt.Ended() })
	list = append(list, added)
	g.aborts.Store(&list)
}

func (g *streamGroup) loadAborts() []abort {
	if list := g.aborts.Load(); list != nil {
		return *list
	}
	return nil
}

// orphanedOn reports whether the stream is one of d's that is closed and done, and nobody has had its failure. Nothing
// waits for such a stream, so all of d's work counts as coming after it.
func (a abort) orphanedOn(d *Device) bool {
	return a.queue.Dev == d && a.queue.finished() && !a.of.doubt.Ended()
}

// inheritAborts fails q too, if its work comes after m and m comes after another stream's abort.
func (q *Queue) inheritAborts(m order.Mark) {
	for _, a := range q.Dev.gpu.streams.loadAborts() {
		if !a.outcome.Known() && (m.Includes(a.from) || a.orphanedOn(q.Dev)) {
			a.of.fail(q, q.shared.FirstUnseen())
		}
	}
}

// abortFailure is for a call that gives the host results from any of these streams. Nothing says which results an
// abort has spoilt, so all such calls fail until the stream's Sync has.
func (d *Device) abortFailure(queues ...*Queue) error {
	for _, a := range d.gpu.streams.loadAborts() {
		if !a.outcome.Known() && (a.orphanedOn(d) || slices.ContainsFunc(queues, func(q *Queue) bool { return q.outermost() == a.queue })) {
			return a.outcome.Err()
		}
	}
	return nil
}
