package core

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/multierr"

	"github.com/gocudacore/cuda/internal/core/order"
	"github.com/gocudacore/cuda/internal/sys/goroutine"
)

// A Task is enqueued work that can fail after its call has returned: a Go function, or a wait for another process.
// Its failure goes to the waits for what it writes, and to the stream's next Sync. If neither comes soon, it is logged.
type Task struct {
	outcome *order.Outcome
	queue   *Queue
	// enqueuer is the goroutine that made the call.
	enqueuer uintptr
	// once is set for an abort, which Sync leaves out if another call has returned it.
	once bool
	// lostOutput is set by failStream.
	lostOutput bool
}

// NewTask must be called before Prepare.
func (w *Work) NewTask() *Task {
	t := &Task{outcome: order.NewOutcome(), queue: w.Queue.outermost(), enqueuer: goroutine.Number()}
	w.call.Outcomes, w.call.Stalls, w.needsOrder = append(w.call.Outcomes, t.outcome), true, true
	return t
}

// failures holds what a stream's next Sync returns.
type failures struct {
	mu   sync.Mutex
	list []*failure
	// syncs counts those in progress.
	syncs atomic.Int32
}

type failure struct {
	*Task
	result *order.Result
	logged bool
}

const (
	maxFailures = 64
	// logDelay is how long a failure waits for a caller before it is logged too.
	logDelay = time.Second
)

// Done gives the task its result. It must come before the stream goes on, and does not block.
func (t *Task) Done(err error) {
	result := t.outcome.Settle(err)
	if err == nil {
		return
	}
	q, fs := t.queue, &t.queue.failures
	fs.mu.Lock()
	defer fs.mu.Unlock()
	if len(fs.list) == maxFailures {
		go q.logFailures(fs.list[0])
		fs.list = fs.list[1:]
	}
	f := &failure{Task: t, result: result}
	fs.list = append(fs.list, f)
	q.logLater(f)
}

func (q *Queue) logLater(f *failure) {
	time.AfterFunc(logDelay, func() {
		q.failures.mu.Lock()
		awaited := !f.logged && q.failures.syncs.Load()+q.Dev.syncs.Load() > 0
		if q.failures.mu.Unlock(); awaited {
			q.logLater(f)
		} else {
			q.logFailures(f)
			q.Dev.keepError(f.result)
		}
	})
}

// SyncAndReport waits for the stream, and returns its failures.
func (w *Work) SyncAndReport(ctx context.Context) error {
	return w.Queue.Report(func() error { return w.Sync(ctx) })
}

// Report runs wait, and then returns the stream's failures. None of them is logged meanwhile.
func (q *Queue) Report(wait func() error) error {
	syncs := &q.outermost().failures.syncs
	syncs.Add(1)
	defer syncs.Add(-1)
	if err := wait(); err != nil {
		return err
	}
	return q.TakeFailures()
}

// logFailures logs those that nobody has had.
func (q *Queue) logFailures(list ...*failure) {
	for _, f := range list {
		q.failures.mu.Lock()
		unseen := !f.logged && !f.outcome.Known()
		f.logged = true
		if q.failures.mu.Unlock(); unseen {
			q.Dev.Report("work in a stream", f.result.Err())
		}
	}
}

func (q *Queue) removeFailures(receiving bool) []*failure {
	fs := &q.outermost().failures
	fs.mu.Lock()
	defer fs.mu.Unlock()
	list := fs.list
	fs.list = nil
	for _, f := range list {
		f.logged = f.logged || receiving
	}
	return list
}

// TakeFailures returns those of the stream's tasks since it was last called.
func (q *Queue) TakeFailures() error { return combine(q.removeFailures(true)) }

// takeLostOutput is for a launch that has waited for its kernel. It returns what failStream left.
func (q *Queue) takeLostOutput() (err error) {
	fs := &q.outermost().failures
	fs.mu.Lock()
	defer fs.mu.Unlock()
	fs.list = slices.DeleteFunc(fs.list, func(f *failure) bool {
		if f.lostOutput {
			err, f.logged = f.result.Err(), true
		}
		return f.lostOutput
	})
	return err
}

// takeUnknownFailures leaves out those that a wait for memory has returned.
func (q *Queue) takeUnknownFailures() error {
	return combine(slices.DeleteFunc(q.removeFailures(true), func(f *failure) bool { return f.outcome.Known() }))
}

func combine(list []*failure) (err error) {
	if len(list) == 0 {
		return nil
	}
	caller := goroutine.Number()
	for _, f := range list {
		if f.once && f.outcome.Known() {
			continue
		}
		// Another goroutine's Sync tells the enqueuer nothing, so then what is computed from the memory still fails.
		if f.once || f.enqueuer == caller {
			f.outcome.SetKnown()
		}
		if failure := f.result.Err(); !errors.Is(err, failure) {
			err = multierr.Append(err, failure)
		}
	}
	return err
}

// outermost is q, or the stream that q is a branch of. It keeps the failures of all its branches.
func (q *Queue) outermost() *Queue {
	for q.parent != nil {
		q = q.parent
	}
	return q
}

// failStream leaves err for the next Sync, or launch on Go memory, of the stream with that ID, which may be any of the GPU's Devices'.
func (g *gpuState) failStream(id uintptr, err error) {
	for d := range g.devices.Range {
		for _, q := range d.(*Device).Queues() {
			if q.Driver.ID() == id {
				(&Task{outcome: order.NewOutcome(), queue: q.outermost(), lostOutput: true}).Done(err)
			}
		}
	}
}
