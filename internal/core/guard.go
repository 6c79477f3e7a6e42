package core

import (
	"slices"
	"sync"
	"sync/atomic"
)

// A launchGuard lets one launch at a time on a stream use resources without counting a hold on each, which would take
// two atomic writes apiece. It covers only resources that already list the stream among their users.
//
// The launch makes turns odd, and then reads each resource's closed bit. Close sets that bit, and then reads the turns
// of the resource's users. Both are sequentially consistent, so at least one sees the other: either the launch is
// refused, or the release is put off until the launch has ended.
type launchGuard struct {
	turns   atomic.Uint64
	enabled bool
	// anyDeferred is set while deferred is not empty.
	anyDeferred atomic.Bool
	deferred    *deferredCalls
}

type deferredCalls struct {
	mu    sync.Mutex
	calls []deferredCall
}

// A deferredCall is to run once turns has moved past turn.
type deferredCall struct {
	turn uint64
	run  func()
}

func (g *launchGuard) enter() bool {
	turn := g.turns.Load()
	return g.enabled && turn%2 == 0 && g.turns.CompareAndSwap(turn, turn+1)
}

func (g *launchGuard) leave() {
	if g.turns.Add(1); g.anyDeferred.Load() {
		g.runDeferred()
	}
}

func (g *launchGuard) busy() bool { return g.turns.Load()%2 == 1 }

// afterLaunch calls run when the launch in progress has ended, or now if there is none.
func (g *launchGuard) afterLaunch(run func()) {
	turn := g.turns.Load()
	if turn%2 == 0 {
		run()
		return
	}
	g.deferred.mu.Lock()
	g.deferred.calls = append(g.deferred.calls, deferredCall{turn, run})
	g.anyDeferred.Store(true)
	g.deferred.mu.Unlock()
	g.runDeferred() // The launch may have ended before anyDeferred was set.
}

func (g *launchGuard) runDeferred() {
	d := g.deferred
	d.mu.Lock()
	turn, all := g.turns.Load(), d.calls
	d.calls = nil
	var due []func()
	for _, call := range all {
		if call.turn == turn {
			d.calls = append(d.calls, call)
		} else {
			due = append(due, call.run)
		}
	}
	g.anyDeferred.Store(len(d.calls) > 0)
	d.mu.Unlock()
	for _, run := range due {
		run()
	}
}

// covers reports whether the work is guarded, and r is open and has the stream as its latest user.
func (w *Work) covers(r *Resource) bool { return r.latest.Load() == w.guardedOn && !r.Uses.Closed() }

// isKnownUser is hasUser with a cache, for a guarded launch. Streams that share a kernel or a constant table thus take
// no lock, and do not keep replacing each other as its latest user.
func (q *Queue) isKnownUser(r *Resource) bool {
	if slices.Contains(q.known[:], r) {
		return true
	}
	if !r.hasUser(q) {
		return false
	}
	copy(q.known[1:], q.known[:])
	q.known[0] = r
	return true
}
