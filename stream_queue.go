package cuda

import (
	"context"
	"errors"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/multierr"

	"github.com/gocudacore/cuda/internal/core/race"
	"github.com/gocudacore/cuda/internal/core/turnstile"
	"github.com/gocudacore/cuda/internal/driver"
	"github.com/gocudacore/cuda/internal/sys/usecount"
)

// A queue is the record behind a Stream. It lasts until the stream is closed and its work is done, so that
// whatever the stream used can still be ordered after that work.
type queue struct {
	resource
	stream   driver.Stream
	handle   uintptr
	priority int
	borrowed *borrowedTail // nil for our own streams
	capture  *branch       // nil unless the stream records a graph
	parent   *queue        // of a branch of Parallel
	timeline *race.Timeline
	// A companion only lends its handle to a capture. It runs nothing, and waiting for it would break the capture.
	companion bool
	// conditionals counts the calls that are recording bodies to run on the stream.
	conditionals atomic.Int32

	// solo serves the call that finds no other in progress. crowd takes the work of many.
	solo    work
	express express
	crowd   driver.Enqueuer
	// generation changes whenever kept is handed on or the stream is waited for.
	generation atomic.Uint64

	// alive guards stream, and is closed once the last work is done. idle is closed when stream is gone.
	alive usecount.Count
	idle  chan struct{}
	// releasing is set once the stream is closed and no call uses it.
	releasing atomic.Bool

	arrivals arrivals
	locals   locals

	mu sync.Mutex
	// kept holds Go values that enqueued work depends on.
	kept     []any
	branches []*Stream // idle, for Parallel
	failure  error     // of a host function, not yet reported
}

func newQueue(stream driver.Stream) *queue {
	return &queue{stream: stream, handle: stream.Handle(), idle: make(chan struct{}), crowd: turnstile.New(stream)}
}

func describeNewStream(d *Device) string {
	if d.stream == nil {
		return "the Device's stream"
	}
	return "the stream made at " + race.CallSite()
}

// private reports whether q is the Device's private stream, which is never closed.
func (q *queue) private() bool { return q.idle == nil }

// finished reports whether the stream is closed and all its work is done.
func (q *queue) finished() bool { return q.alive.Closed() }

// wait blocks until the work that was enqueued through q is done.
func (q *queue) wait(ctx context.Context) error {
	q.generation.Add(1)
	m := q.mark()
	err := q.syncWork(ctx)
	if err == nil {
		q.dev.hostSaw(m)
	}
	return err
}

func (q *queue) syncWork(ctx context.Context) error {
	return q.whileAlive(func() error {
		if q.borrowed != nil {
			return q.borrowed.withEvent(q.dev, func(e driver.Event) error { return e.Sync(ctx) })
		}
		return q.stream.Sync(ctx)
	})
}

// precede makes next wait for the work that was enqueued through q.
func (q *queue) precede(next driver.Stream) error {
	return q.whileAlive(func() error {
		if q.borrowed != nil {
			return q.borrowed.withEvent(q.dev, next.Wait)
		}
		return link(q.dev.ctx, q.stream, next)
	})
}

// after calls f, which must not block, once the work that was enqueued through q is done or lost.
func (q *queue) after(f func()) {
	if q.borrowed == nil {
		watching := false
		q.dev.report("watching a stream", q.whileAlive(func() error {
			err := q.stream.After(f)
			watching = err == nil
			return err
		}))
		if watching {
			return
		}
	}
	go func() {
		q.outlastWork()
		f()
	}()
}

// outlastWork is a wait that memory is freed after, so it does not give up at the first failure, nor while the
// driver has no memory to wait with.
func (q *queue) outlastWork() {
	const attempts = 3
	err := q.syncWork(context.Background())
	q.dev.report("waiting for a stream", err)
	for failures := 1; unlessLost(err) != nil && (failures < attempts || errors.Is(err, ErrOutOfMemory)); failures++ {
		time.Sleep(time.Millisecond)
		err = q.syncWork(context.Background())
	}
}

// whileAlive calls f with the driver's stream held, unless all work is done already.
func (q *queue) whileAlive(f func() error) error {
	if !q.alive.Acquire() {
		return nil
	}
	defer q.releaseAlive()
	return f()
}

func (q *queue) releaseAlive() {
	if q.alive.Release() {
		go q.destroy()
	}
}

func (q *queue) releaseResource() (err error) {
	q.releasing.Store(true)
	q.mu.Lock()
	branches := q.branches
	q.branches = nil
	q.mu.Unlock()
	for _, b := range branches {
		err = multierr.Append(err, b.q.close())
	}
	// Watching records an event, for which a full queue has no room.
	go q.after(func() {
		if q.timeline != nil {
			q.dev.space.finished.Wait(q.mark())
		}
		if _, last := q.alive.Close(); last {
			go q.destroy()
		}
	})
	return err
}

func (q *queue) destroy() {
	defer close(q.idle)
	d := q.dev
	// What the stream used points to other streams, and so on through every one that there has been.
	clear(q.express.known[:])
	if q.parent == nil && !d.registry.closing.Load() { // Device.Close returns it
		d.report("a host function on a closed stream", q.takeFailure())
	}
	q.locals.close(q, func() {
		if q.timeline != nil {
			d.space.races.CloseStream(q.handle)
		}
		err := multierr.Combine(q.arrivals.destroy(), q.borrowed.destroy(), q.stream.Destroy(), q.retire())
		d.report("closing a Stream", err)
	})
}

// keepInterval is how often kept values are handed to the poller; doing it at each launch would cost an event.
const keepInterval = 5 * time.Millisecond

// keep holds values until the work enqueued so far is done.
func (q *queue) keep(values []any) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.kept) == 0 {
		time.AfterFunc(keepInterval, q.watchKept)
	}
	q.kept = append(q.kept, values...)
}

func (q *queue) watchKept() {
	q.mu.Lock()
	kept := q.kept
	q.kept = nil
	q.generation.Add(1)
	q.mu.Unlock()
	q.after(func() { runtime.KeepAlive(kept) })
}

// fail leaves err for the next wait on the stream.
func (q *queue) fail(err error) {
	q = q.trunk()
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.failure == nil {
		q.failure = err
	} else if !errors.Is(q.failure, err) {
		q.dev.report("a host function", err)
	}
}

// trunk is the stream that q is a branch of, which has the failures of both.
func (q *queue) trunk() *queue {
	for q.parent != nil {
		q = q.parent
	}
	return q
}

func (q *queue) takeFailure() error {
	q = q.trunk()
	q.mu.Lock()
	defer q.mu.Unlock()
	err := q.failure
	q.failure = nil
	return err
}
