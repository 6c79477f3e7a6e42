// Package gate keeps the driver's calls that wait for the whole GPU from holding up anyone but their caller. Such a call
// takes a lock that every launch needs, and then waits for all enqueued work. So it is made only when there is none.
//
// For that the Gate must know every stream, and so it also hands out the driver's streams, of which it keeps few.
package gate

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gocudacore/cuda/internal/sys/goroutine"
)

// A Driver makes the calls that a Gate needs. A stream whose device is lost is idle.
type Driver interface {
	CreateStream(Class) (handle uintptr, err error)
	DestroyStream(handle uintptr) error
	// Idle does not block. If fixed is set, C code may be recording a graph on the stream.
	Idle(handle uintptr, fixed bool) bool
	// Wait returns when the stream's work so far is done, or ctx ends.
	Wait(ctx context.Context, handle uintptr)
	// Follow makes next wait for the work so far on first.
	Follow(next, first uintptr) error
	// Reserve makes the driver's tables grow until they have that much free. The GPU is idle.
	Reserve(Room) error
	// Report takes a failure that no caller is left to receive.
	Report(error)
}

// A Gate serves one GPU.
type Gate struct {
	driver Driver
	// closed sends every call the slow way, where it learns whether it is held.
	closed atomic.Bool
	// turn lets one goroutine at a time close the gate, and owner is that one.
	turn  chan struct{}
	owner atomic.Uintptr

	mu    sync.Mutex
	phase phase
	// slow has the streams that did not drain at once.
	slow map[*Stream]struct{}
	// heldSince is when holdingAll last began. If that held anyone, it does not begin again before openUntil.
	heldSince, openUntil time.Time
	opened               signal
	// waiting counts each goroutine's calls that wait for the turn, or have it.
	waiting  map[uintptr]int
	sections map[*section]struct{}
	borrowed map[*Stream]struct{}

	pool     pool
	releases releases
	room     headroom
}

// A phase says whose calls are held. Each holds all that the one before does.
type phase uint8

const (
	holdingNone phase = iota
	// holdingSlow holds the work of slow streams.
	holdingSlow
	// holdingWaits also holds recordings, and the work of streams that may wait for the program.
	holdingWaits
	holdingAll
)

// New returns an open Gate.
func New(d Driver) *Gate {
	return &Gate{
		driver: d, turn: make(chan struct{}, 1), slow: map[*Stream]struct{}{}, waiting: map[uintptr]int{},
		sections: map[*section]struct{}{}, borrowed: map[*Stream]struct{}{}, pool: newPool(),
	}
}

// longestHold is when a task stops holding all calls.
const longestHold = 3 * time.Millisecond

// Run calls task when no stream has work, and holds new work back meanwhile. It fails only if ctx ends before that.
// The task may use streams, and call Run. One that may wait for another goroutine needs a limit, after which the gate
// opens and the task goes on like any call.
func (g *Gate) Run(ctx context.Context, limit time.Duration, task func()) error {
	if g.inTask() {
		task()
		return nil
	}
	return g.whenDrained(ctx, g.drain, func(end func()) {
		defer time.AfterFunc(limit, end).Stop()
		g.runTask(task)
	})
}

func (g *Gate) inTask() bool { return g.owner.Load() == goroutine.ID() }

// whenDrained calls f with every call held, if drain succeeds. f may end its turn early.
func (g *Gate) whenDrained(ctx context.Context, drain func(context.Context) error, f func(end func())) error {
	self := goroutine.ID()
	g.countWaiting(self, 1)
	stopWaiting := sync.OnceFunc(func() { g.countWaiting(self, -1) })
	defer stopWaiting()
	inTurn := func(end func()) {
		f(func() {
			stopWaiting()
			end()
		})
	}
	for {
		if err := g.takeTurn(ctx, drain, inTurn); !errors.Is(err, errYielded) {
			return err
		}
	}
}

func (g *Gate) countWaiting(self uintptr, delta int) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.waiting[self] += delta; g.waiting[self] == 0 {
		delete(g.waiting, self)
	}
}

var errYielded = errors.New("a recording goes first")

func (g *Gate) takeTurn(ctx context.Context, drain func(context.Context) error, f func(end func())) error {
	select {
	case g.turn <- struct{}{}:
	case <-ctx.Done():
		return ctx.Err()
	}
	g.owner.Store(goroutine.ID())
	end := sync.OnceFunc(func() {
		g.hold(holdingNone)
		g.owner.Store(0)
		<-g.turn
	})
	defer end()
	if err := drain(ctx); err != nil {
		return err
	}
	if g.othersRecord() {
		return errYielded
	}
	f(end)
	return nil
}

// othersRecord reports whether a goroutine waits for its turn in the middle of a recording, which the owner's task could
// break. An owner that is recording too only loads code.
func (g *Gate) othersRecord() (others bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	for c := range g.sections {
		if c.stream.recording && g.waiting[c.goroutine] > 0 {
			if c.goroutine == g.owner.Load() {
				return false
			}
			others = true
		}
	}
	return others
}

// runTask lets short work go on beside a task that takes long. The driver may then wait for that work, but not for long.
func (g *Gate) runTask(task func()) {
	g.mu.Lock()
	ended, since := false, g.heldSince
	timer := time.AfterFunc(time.Until(since.Add(longestHold)), func() {
		g.mu.Lock()
		defer g.mu.Unlock()
		if !ended && g.heldSince.Equal(since) && g.phase == holdingAll {
			g.setPhase(holdingWaits)
		}
	})
	g.mu.Unlock()
	defer func() {
		timer.Stop()
		g.mu.Lock()
		defer g.mu.Unlock()
		ended = true
	}()
	task()
}

// hold changes the phase, and adds to the slow streams.
func (g *Gate) hold(p phase, slow ...*Stream) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if rest := time.Until(g.openUntil); p == holdingAll && rest > 0 {
		g.mu.Unlock()
		time.Sleep(rest)
		g.mu.Lock()
	}
	for _, s := range slow {
		g.slow[s] = struct{}{}
	}
	g.setPhase(p)
}

// setPhase needs the lock.
func (g *Gate) setPhase(p phase) {
	switch now := time.Now(); {
	case p == holdingAll:
		g.heldSince = now
	case g.phase == holdingAll && g.opened.awaited():
		g.openUntil = now.Add(min(max(now.Sub(g.heldSince), briefHold), longestHold))
	}
	if p == holdingNone {
		clear(g.slow)
	}
	if p < g.phase {
		g.opened.wake()
	}
	g.phase = p
	g.closed.Store(p != holdingNone)
}

// holds needs the lock.
func (g *Gate) holds(s *Stream, kind Kind) bool {
	_, slow := g.slow[s]
	switch {
	case g.phase == holdingAll:
		return true
	case kind == Brief:
		return false
	}
	return slow || g.phase == holdingWaits && (kind == Recording || s.mayWait.Load())
}

// awaitOpen returns when a call of that kind may go on. It needs the lock, and lets go of it meanwhile.
func (g *Gate) awaitOpen(s *Stream, kind Kind) {
	for g.holds(s, kind) && !g.inTask() {
		opened := g.opened.next()
		g.mu.Unlock()
		<-opened
		g.mu.Lock()
	}
}

// A signal wakes those who wait for a change. Its user guards it.
type signal struct{ c chan struct{} }

func (s *signal) next() <-chan struct{} {
	if s.c == nil {
		s.c = make(chan struct{})
	}
	return s.c
}

func (s *signal) wake() {
	if s.c != nil {
		close(s.c)
		s.c = nil
	}
}

func (s *signal) awaited() bool { return s.c != nil }
