package core

import (
	"context"
	"runtime"
	"slices"
	"sync/atomic"
	"time"
)

// A launchGuard lets one launch at a time on a stream use resources without counting a hold on each, which would take
// two atomic writes apiece. It covers only resources that already list the stream among their users.
//
// The launch makes turns odd, and then reads each resource's closed bit. Close sets that bit, and then reads the turns
// of the resource's users. Both are sequentially consistent, so at least one sees the other: either the launch is
// refused, or the release is put off until the launch has ended.
//
// In the same way the launch then reads its timeline's period, in which it records its accesses, while a mark ends that
// period and then reads turns. So the mark's event can be recorded after the launch. Other calls that only enqueue take
// the guard for that alone.
type launchGuard struct {
	turns atomic.Uint64
	// paused is set from when the launch runs users' code until it has read the period again.
	paused  atomic.Bool
	enabled bool
	// deferred is the calls that wait for a launch to end, the latest first.
	deferred atomic.Pointer[deferredCall]
	// watch is the one that waiters for the present turn share.
	watch atomic.Pointer[turnWatch]
}

// A deferredCall is to run once turns has moved past turn.
type deferredCall struct {
	turn uint64
	run  func()
	next *deferredCall
}

func (g *launchGuard) enter() bool {
	turn := g.turns.Load()
	return g.enabled && turn%2 == 0 && g.turns.CompareAndSwap(turn, turn+1)
}

func (g *launchGuard) leave() {
	if g.turns.Add(1); g.deferred.Load() != nil {
		g.runDeferred()
	}
}

func (g *launchGuard) busy() bool { return g.turns.Load()%2 == 1 }

// awaitEnqueue waits until the call that has the guard, if any, has ended or paused.
func (g *launchGuard) awaitEnqueue(ctx context.Context) error {
	const spins = 200
	turn := g.turns.Load()
	for i := 0; g.enqueuing(turn); i++ {
		if w := g.watch.Load(); i < spins && (w == nil || w.turn != turn) {
			runtime.Gosched()
			continue
		}
		select {
		case <-g.watchTurn(turn):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

func (g *launchGuard) enqueuing(turn uint64) bool {
	return turn%2 == 1 && g.turns.Load() == turn && !g.paused.Load()
}

// A turnWatch serves all who wait for one turn, as thousands may behind a full queue.
type turnWatch struct {
	turn uint64
	done chan struct{}
}

// watchTurn returns a channel that is closed once the turn has ended or paused.
func (g *launchGuard) watchTurn(turn uint64) <-chan struct{} {
	const pauseInterval = 10 * time.Millisecond
	old := g.watch.Load()
	if old != nil && old.turn == turn {
		return old.done
	}
	w, ended := &turnWatch{turn, make(chan struct{})}, make(chan struct{})
	g.watch.CompareAndSwap(old, w)
	go func() {
		defer close(w.done)
		go g.runAfter(&deferredCall{turn: turn, run: func() { close(ended) }}) // It may run other calls, which can block.
		for g.enqueuing(turn) {
			select {
			case <-ended:
			case <-time.After(pauseInterval):
			}
		}
		g.watch.CompareAndSwap(w, nil) // A turn that has paused may go on to enqueue, so later waiters need a new watch.
	}()
	return w.done
}

// afterLaunch calls run when the launch in progress has ended, or now if there is none.
func (g *launchGuard) afterLaunch(run func()) {
	g.runAfter(&deferredCall{turn: g.turns.Load(), run: run})
}

func (g *launchGuard) runAfter(call *deferredCall) {
	turn := call.turn
	if turn%2 == 0 || g.turns.Load() != turn {
		call.run()
		return
	}
	for call.next = g.deferred.Load(); !g.deferred.CompareAndSwap(call.next, call); {
		call.next = g.deferred.Load()
	}
	if g.turns.Load() != turn { // The launch may have ended before it could see the call.
		g.runDeferred()
	}
}

// runDeferred puts back any call that waits for a later launch.
func (g *launchGuard) runDeferred() {
	for call := g.deferred.Swap(nil); call != nil; {
		next := call.next
		g.runAfter(call)
		call = next
	}
}

// covers reports whether the work is guarded, and r is open and has the stream as its latest user.
func (w *Work) covers(r *Resource) bool { return r.latest.Load() == w.guardedOn && !r.Uses.Closed() }

// coversShared is covers for a resource that another stream has used since. It remembers such resources, so that
// streams that share a kernel or a constant table take no lock, and do not keep replacing each other as its latest user.
func (w *Work) coversShared(r *Resource) bool {
	q := w.Queue
	if !w.Guarded() {
		return false
	}
	if !slices.Contains(q.known[:], r) {
		if !r.hasUser(q) {
			return false
		}
		copy(q.known[1:], q.known[:])
		q.known[0] = r
	}
	return !r.Uses.Closed()
}
