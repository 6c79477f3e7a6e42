package core

import (
	"context"
	"errors"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/multierr"

	"github.com/gocudacore/cuda/internal/core/launch"
	"github.com/gocudacore/cuda/internal/core/order"
	"github.com/gocudacore/cuda/internal/core/turnstile"
	"github.com/gocudacore/cuda/internal/driver"
	"github.com/gocudacore/cuda/internal/errclass"
	"github.com/gocudacore/cuda/internal/sys/usecount"
)

// A Queue is the state behind a Stream. It lasts until the stream is closed and its work is done, so that
// whatever the stream used can still be ordered after that work.
type Queue struct {
	Resource
	// What a launch reads comes first, to span few cache lines.
	guard    launchGuard
	Driver   driver.Stream
	Borrowed *borrowedEvent // nil for our own streams
	Capture  Capture        // nil unless the stream records a graph
	// waiting is set while the latest call has needed a wait. So will the next, in a pipeline, which then spares itself the guard.
	waiting     atomic.Bool
	allocEvents allocEvents
	// launchWork serves the guarded launch, and idleWork the call that finds no other in progress.
	launchWork, idleWork Work
	// known belongs to the guarded launch. It holds resources of which q is a user, but not the latest.
	known [16]*Resource
	// recentUses belongs to whoever has the guard.
	recentUses order.Recent
	// generation changes whenever the stream or one of its events is waited for, or kept is handed to the poller.
	generation *atomic.Uint64

	// handle is 0 until Handle has returned it, unless the stream is borrowed.
	handle   atomic.Uintptr
	lasting  atomic.Bool
	Priority int
	parent   *Queue // of a branch of Parallel
	// shared has no timeline in a capture.
	shared      *sharedStream
	checkpoints checkpoints
	// capture numbers a capture's queue. Another has that of the one whose function made it, or 0.
	capture uint64
	// These count the calls that found another in progress.
	overlapsBegun, overlapsEnded atomic.Uint64
	// A native queue only gives C libraries a handle during a capture. Waiting for it would break the capture.
	native bool
	// serialized is Driver for one caller at a time.
	serialized driver.Enqueuer

	// alive guards Driver, and is closed once the last work is done. destroyed is closed when Driver is gone.
	alive     usecount.Count
	destroyed chan struct{}
	// releasing is set once the stream is closed and no call uses it.
	releasing     atomic.Bool
	locals        locals
	latestKernels latestKernels

	mu sync.Mutex
	// kept holds Go values that enqueued work depends on.
	kept     []any
	branches []*Stream // idle, for Parallel
	failures failures
}

func newQueue(stream driver.Stream) *Queue {
	return &Queue{Driver: stream, generation: new(atomic.Uint64), destroyed: make(chan struct{}), serialized: turnstile.New(stream)}
}

// NewQueue makes a stream of our own.
func (d *Device) NewQueue(priority int) (*Queue, error) { return d.newOwnQueue(priority, nil) }

func (d *Device) newOwnQueue(priority int, parent *Queue) (*Queue, error) {
	if err := launch.CheckPriority(&d.Properties, priority); err != nil {
		return nil, err
	}
	stream, err := MakeRoomFor(context.Background(), d, func() (driver.Stream, error) { return d.Ctx.NewStream(priority) })
	if err != nil {
		return nil, err
	}
	q := newQueue(stream)
	q.Priority, q.parent = priority, parent
	return q, d.openQueue(q)
}

// BorrowQueue wraps another library's stream.
func (d *Device) BorrowQueue(handle uintptr) (*Queue, error) {
	stream, err := d.Ctx.BorrowStream(handle)
	if err != nil {
		return nil, err
	}
	q := newQueue(stream)
	q.Borrowed = &borrowedEvent{}
	q.handle.Store(stream.ID())
	return q, d.openQueue(q)
}

func (d *Device) openQueue(q *Queue) error {
	name := "the Device's stream"
	if d.Options.DetectRaces && d.Stream != nil {
		name = "the stream made at " + order.CallSite()
	}
	if capturing, inside := Capturing.Current(); inside {
		q.capture = capturing.capture
	}
	q.Dev = d
	d.gpu.streams.open(q, name)
	q.launchWork = Work{Name: "Launch", Queue: q, guardedOn: q, Target: q.Driver, timeline: q.shared.Timeline}
	q.guard.enabled = q.shared.Quick() && !d.Options.DetectRaces && !q.native
	if err := d.Register(&q.Resource, "Stream", q); err != nil {
		return err
	}
	q.latest.Store(q) // so that its own release waits for a guarded launch too
	return nil
}

// Handle returns the driver's, for C code. lasting is for code that may keep it after the stream is closed, which is any
// but ours. The caller holds q.
func (q *Queue) Handle(lasting bool) (uintptr, error) {
	if handle := q.handle.Load(); handle != 0 && (!lasting || q.lasting.Load()) {
		return handle, nil
	}
	handle, err := q.Driver.Handle(lasting)
	if err == nil {
		if q.Borrowed == nil {
			q.Dev.gpu.streams.alias(q.shared, handle)
		}
		q.handle.Store(handle)
		q.lasting.CompareAndSwap(false, lasting)
	}
	return handle, err
}

// HandleIfOpen is Handle for a caller that does not hold q, which may be a capture's.
func (q *Queue) HandleIfOpen() (handle uintptr, err error) {
	if q, err = q.Real(); err == nil {
		err = q.whileAlive(func() (err error) {
			handle, err = q.Handle(true)
			return err
		})
	}
	return handle, err
}

// TypeName implements State.
func (*Queue) TypeName() string { return "Stream" }

// Stream returns a Stream whose Close does nothing.
func (q *Queue) Stream() *Stream { return &Stream{State: q, life: &q.Resource} }

// IsPrivate reports whether q is its Device's private stream, which is never closed.
func (q *Queue) IsPrivate() bool { return q == q.Dev.Private.State }

// finished reports whether the stream is closed and all its work is done.
func (q *Queue) finished() bool { return q.alive.Closed() }

// Idle reports whether the work that was enqueued through q is known to be done.
func (q *Queue) Idle() bool {
	if InHostFunction() { // which must not call the driver
		return false
	}
	idle := true
	err := q.whileAlive(func() (err error) {
		if q.Borrowed != nil {
			return q.Borrowed.with(q.Dev, func(e driver.Event) (err error) {
				idle, err = e.Done()
				return err
			})
		}
		idler, ok := q.Driver.(driver.Idler)
		if idle = ok; ok {
			idle, err = idler.Idle()
		}
		return err
	})
	return idle && err == nil
}

// Wait blocks until the work that was enqueued through q is done.
func (q *Queue) Wait(ctx context.Context) error {
	q.generation.Add(1)
	return q.whileAlive(func() error {
		m, err := q.shared.markContext(ctx)
		if m = q.ownPart(m); err == nil {
			err = q.syncWork(ctx)
		}
		if err == nil {
			q.hostSaw(m)
		}
		return err
	})
}

// ownPart returns as much of a mark of q's timeline as Wait and Precede cover. For a borrowed stream they go only as far
// as its own last call.
func (q *Queue) ownPart(m order.Mark) order.Mark {
	switch {
	case q.Borrowed != nil && q.Dev.Options.DetectRaces:
		return q.Borrowed.latestMark()
	case q.Borrowed == nil && (!q.finished() || q.Dev.Options.DetectRaces):
		return m
	case q.finished() || len(*q.shared.queues.Load()) > 1:
		return order.Mark{}
	}
	return order.Mark{Point: m.Point}
}

// sync is Wait for a caller that holds q, and includes a borrowed stream's other work.
func (q *Queue) sync(ctx context.Context) error {
	return q.noteWaitBy(ctx, func() error { return q.Driver.Sync(ctx) })
}

// noteWaitBy runs wait, which returns when the work so far is done.
func (q *Queue) noteWaitBy(ctx context.Context, wait func() error) error {
	q.generation.Add(1)
	m, err := q.shared.markContext(ctx)
	if err == nil {
		err = wait()
	}
	if err == nil {
		q.hostSaw(m)
	}
	return err
}

// hostSaw follows a wait for m, a mark of q. The aborts come first, as they may keep the wait from counting.
func (q *Queue) hostSaw(m order.Mark) {
	q.inheritAborts(m)
	m.HostSaw()
}

func (q *Queue) syncWork(ctx context.Context) error {
	return q.whileAlive(func() error {
		if q.Borrowed != nil {
			return q.Borrowed.with(q.Dev, func(e driver.Event) error { return e.Sync(ctx) })
		}
		return q.Driver.Sync(ctx)
	})
}

// Precede makes next wait for the work that was enqueued through q.
func (q *Queue) Precede(next driver.Stream) error {
	return q.whileAlive(func() error {
		if q.Borrowed != nil {
			return q.Borrowed.with(q.Dev, next.Wait)
		}
		return orderAfter(q.Dev.Ctx, q.Driver, next)
	})
}

// orderAfter makes next wait for the work so far on first, which is a stream of ctx.
func orderAfter(ctx driver.Context, first, next driver.Stream) error {
	e, err := ctx.NewEvent(false)
	if err != nil {
		return err
	}
	if err = first.Record(e); err == nil {
		err = next.Wait(e)
	}
	return multierr.Append(err, e.Destroy())
}

// after calls f, which must not block, once the work that was enqueued through q is done or lost.
func (q *Queue) after(f func()) {
	if q.Borrowed == nil {
		watching := false
		q.Dev.Report("watching a stream", q.whileAlive(func() error {
			err := q.Driver.After(f)
			watching = err == nil
			return err
		}))
		if watching {
			return
		}
	}
	go func() {
		q.WaitPersistently()
		f()
	}()
}

// WaitPersistently is the wait before memory is freed. It does not give up at the first failure, nor while the
// driver has no memory to wait with.
func (q *Queue) WaitPersistently() {
	const attempts = 3
	err := q.syncWork(context.Background())
	q.Dev.Report("waiting for a stream", err)
	for failures := 1; errclass.UnlessLost(err) != nil && (failures < attempts || errors.Is(err, errclass.ErrOutOfMemory)); failures++ {
		time.Sleep(time.Millisecond)
		err = q.syncWork(context.Background())
	}
}

// whileAlive calls f with the driver's stream held, unless all work is done already.
func (q *Queue) whileAlive(f func() error) error {
	if !q.alive.Acquire() {
		return nil
	}
	defer q.releaseAlive()
	return f()
}

func (q *Queue) releaseAlive() {
	if q.alive.Release() {
		go q.destroy()
	}
}

// ReleaseResource implements Releaser.
func (q *Queue) ReleaseResource() (err error) {
	q.releasing.Store(true)
	q.mu.Lock()
	branches := q.branches
	q.branches = nil
	q.mu.Unlock()
	for _, b := range branches {
		err = multierr.Append(err, b.State.Close())
	}
	// after records an event, which blocks while the driver's queue is full.
	go q.after(func() {
		if q.Dev.Options.DetectRaces {
			q.Dev.gpu.streams.Finished(q.ownPart(q.shared.Mark()))
		}
		if _, last := q.alive.Close(); last {
			go q.destroy()
		}
	})
	return err
}

func (q *Queue) destroy() {
	defer close(q.destroyed)
	d := q.Dev
	// These resources point to other queues, whose own known would in turn keep every queue that there has been.
	clear(q.known[:])
	q.recentUses = order.Recent{}
	// Buffers may point to q for long, which would keep its last kernel and arguments. Those stay only if a launch is
	// being refused at this moment.
	if q.idleWork = (Work{}); q.guard.enter() {
		w := &q.launchWork
		w.Request, w.checkedKernel, w.block, w.recent, w.call = driver.Launch{}, 0, nil, nil, order.Call{}
		q.guard.leave()
	}
	if q.parent == nil && !d.registry.closing.Load() { // Device.Close returns them
		q.logFailures(q.removeFailures(false)...)
	}
	q.locals.close(d)
	d.gpu.streams.close(q)
	q.report(multierr.Combine(q.checkpoints.destroy(), q.allocEvents.destroy(), q.Borrowed.destroy(), q.Driver.Destroy(), q.Retire()))
}

// keepInterval is how often kept values are handed to the poller; doing it at each launch would cost an event.
const keepInterval = 5 * time.Millisecond

// keep holds values until the work enqueued so far is done, and that of any guarded launch in this generation.
func (q *Queue) keep(values ...any) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.kept) == 0 {
		time.AfterFunc(keepInterval, q.watchKept)
	}
	q.kept = append(q.kept, values...)
}

func (q *Queue) watchKept() {
	q.mu.Lock()
	kept := q.kept
	q.kept = nil
	q.generation.Add(1)
	q.mu.Unlock()
	// A guarded launch in progress may have seen the old generation, and so rely on kept for work not yet enqueued.
	q.guard.afterLaunch(func() { go q.after(func() { runtime.KeepAlive(kept) }) })
}
