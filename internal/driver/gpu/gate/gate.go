// Package gate keeps the driver's calls that wait for the whole GPU from holding up anyone but their caller. Such a call
// takes a lock that every launch needs, and then waits for all enqueued work. So it is made only when there is none.
//
// For that the Gate must know every stream, and so it also hands out the driver's streams, of which it keeps few.
package gate

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gocudacore/cuda/internal/driver/poll"
	"github.com/gocudacore/cuda/internal/sys/goroutine"
)

// A Driver makes the calls that a Gate needs. A stream whose device is lost is idle.
type Driver interface {
	CreateStream(Class) (handle uintptr, err error)
	DestroyStream(handle uintptr) error
	// Idle does not block. If exposed is set, others may be recording a graph on the stream.
	Idle(handle uintptr, exposed bool) bool
	// Wait returns when the stream's work so far is done, or ctx ends.
	Wait(ctx context.Context, handle uintptr)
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

	mu sync.Mutex
	// While all is set, every call is held. Otherwise the work of slow streams is, and during a task that of any
	// stream that may wait for the program.
	all, inTask bool
	slow        map[*Stream]struct{}
	// heldSince is when all was last set.
	heldSince time.Time
	opened    signal
	// waiting counts each goroutine's calls of Run.
	waiting  map[uintptr]int
	sections map[*section]struct{}
	borrowed map[*Stream]struct{}

	pool     pool
	releases releases
	room     headroom
}

// New returns an open Gate.
func New(d Driver) *Gate {
	return &Gate{
		driver: d, turn: make(chan struct{}, 1), slow: map[*Stream]struct{}{}, waiting: map[uintptr]int{},
		sections: map[*section]struct{}{}, borrowed: map[*Stream]struct{}{}, pool: newPool(),
	}
}

const (
	// briefHold is how long all streams are held, to see whether they drain.
	briefHold = time.Millisecond
	// longestHold is when a task stops holding the streams that drained that quickly.
	longestHold = 3 * time.Millisecond
	// trustedPatience is the most that a task holds a slow stream, and that a drain does until it has seen that stream's
	// work end several times.
	trustedPatience = 2 * time.Second
	// A task waits this long for C code, which may be waiting for that task. It waits longer if it could break a recording.
	sectionPatience   = time.Second
	recordingPatience = 10 * time.Second
)

// Run calls task when no stream has work, and holds new work back meanwhile. It fails only if ctx ends before that.
// The task may use streams, and call Run.
func (g *Gate) Run(ctx context.Context, task func()) error {
	if g.owner.Load() == goroutine.ID() {
		task()
		return nil
	}
	return g.whenDrained(ctx, g.drain, func() { g.runTask(task) })
}

// whenDrained calls f with every call held, if drain succeeds.
func (g *Gate) whenDrained(ctx context.Context, drain func(context.Context) error, f func()) error {
	self := goroutine.ID()
	if g.owner.Load() == self {
		f()
		return nil
	}
	g.countWaiting(self, 1)
	defer g.countWaiting(self, -1)
	for {
		if err := g.takeTurn(ctx, drain, f); !errors.Is(err, errYielded) {
			return err
		}
	}
}

var errYielded = errors.New("a recording goes first")

func (g *Gate) takeTurn(ctx context.Context, drain func(context.Context) error, f func()) error {
	select {
	case g.turn <- struct{}{}:
	case <-ctx.Done():
		return ctx.Err()
	}
	g.owner.Store(goroutine.ID())
	defer func() {
		g.open()
		g.owner.Store(0)
		<-g.turn
	}()
	if err := drain(ctx); err != nil {
		return err
	}
	if g.othersRecord() {
		return errYielded
	}
	f()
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

func (g *Gate) countWaiting(id uintptr, delta int) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.waiting[id] += delta; g.waiting[id] == 0 {
		delete(g.waiting, id)
	}
}

// runTask lets short work go on beside a task that takes long. The driver may then wait for that work, but not for long.
// In the end it lets all go on, as the task may be waiting for a call that is held.
func (g *Gate) runTask(task func()) {
	g.mu.Lock()
	var timer *time.Timer
	ended := false
	timer = time.AfterFunc(time.Until(g.heldSince.Add(longestHold)), func() {
		g.mu.Lock()
		defer g.mu.Unlock()
		switch {
		case ended:
			return
		case g.all:
			g.all = false
			timer.Reset(trustedPatience)
		default:
			g.inTask = false
			clear(g.slow)
		}
		g.opened.wake()
	})
	g.mu.Unlock()
	defer func() {
		g.mu.Lock()
		defer g.mu.Unlock()
		ended = true
		timer.Stop()
	}()
	task()
}

// drain holds a stream for longer than a moment only after it has seen that stream's work end by itself. So a kernel that
// waits for a flag holds up nobody but the caller.
func (g *Gate) drain(ctx context.Context) error {
	for patience := time.Duration(0); ; {
		busy := g.tryDrain(ctx, patience)
		if len(busy) == 0 {
			return nil
		}
		g.open()
		start := time.Now()
		for _, s := range busy {
			s.wait(ctx)
		}
		time.Sleep(time.Until(start.Add(briefHold))) // so that those who were held get through
		if err := ctx.Err(); err != nil {
			return err
		}
		patience = max(2*patience, min(2*time.Since(start), trustedPatience))
	}
}

// tryDrain returns the streams that were still busy after patience. If there are none, every call is held.
func (g *Gate) tryDrain(ctx context.Context, patience time.Duration) (busy []*Stream) {
	for deadline := time.Now().Add(patience); ; {
		g.holdAll()
		if busy = g.awaitIdle(ctx, time.Now().Add(briefHold), g.allBusy); len(busy) == 0 || time.Now().After(deadline) {
			return busy
		}
		g.holdOnly(busy)
		if busy = g.awaitIdle(ctx, deadline, g.slowBusy); len(busy) > 0 {
			return busy
		}
	}
}

func (g *Gate) awaitIdle(ctx context.Context, deadline time.Time, list func() []*Stream) []*Stream {
	for start := time.Now(); ; poll.Pause(time.Since(start)) {
		g.mu.Lock()
		busy := list()
		g.mu.Unlock()
		if len(busy) == 0 || ctx.Err() != nil || time.Now().After(deadline) {
			return busy
		}
	}
}

// allBusy and slowBusy need the lock.
func (g *Gate) allBusy() []*Stream {
	streams := slices.Collect(maps.Keys(g.borrowed))
	for _, p := range g.pool.inUse {
		streams = append(streams, p.users...)
	}
	return g.busyOf(streams)
}

func (g *Gate) slowBusy() []*Stream { return g.busyOf(slices.Collect(maps.Keys(g.slow))) }

func (g *Gate) holdAll() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.all, g.inTask, g.heldSince = true, true, time.Now()
	g.closed.Store(true)
}

// holdOnly lets all but the slow streams go on, and adds to those.
func (g *Gate) holdOnly(slow []*Stream) {
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, s := range slow {
		g.slow[s] = struct{}{}
	}
	g.all, g.inTask = false, false
	g.opened.wake()
}

func (g *Gate) open() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.closed.Store(false)
	g.all, g.inTask = false, false
	clear(g.slow)
	g.opened.wake()
}

// awaitOpen returns when a call of that kind may go on. It needs the lock, and lets go of it meanwhile.
func (g *Gate) awaitOpen(s *Stream, kind Kind) {
	for g.closed.Load() && g.owner.Load() != goroutine.ID() {
		_, slow := g.slow[s]
		if !g.all && (kind == Brief || !slow && (!g.inTask || kind != Recording && !s.mayWait.Load())) {
			return
		}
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
