package gate

import (
	"context"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"github.com/gocudacore/cuda/internal/driver/poll"
	"github.com/gocudacore/cuda/internal/sys/goroutine"
)

// A Stream is a sequence of work. It has one of the driver's streams for as long as it has work, and may then lose that to
// another Stream.
type Stream struct {
	state  atomic.Uint64
	handle atomic.Uintptr
	g      *Gate
	class  Class
	// mayWait is set once it has had work that may wait for the program.
	mayWait atomic.Bool
	// foreign is set for another library's stream.
	foreign Foreign

	// The Gate's lock guards the rest.
	on *pooled
	// moving is set during moveOut, and closed at its end.
	moving chan struct{}
	// fixed is set once C code may have the handle, and recording while that code's work is being recorded.
	fixed, recording bool
	// lease is the room that it took to be fixed.
	lease Lease
	// idleAt is 1 plus the count of calls when it was last seen to be idle.
	idleAt uint64
}

// The parts of Stream.state: three flags, the queries and calls in progress, and the calls that have ever begun.
const (
	unbound  = 1 << 0
	shared   = 1 << 1
	moving   = 1 << 2
	oneQuery = 1 << 3
	oneCall  = 1 << 16
	oneBegun = 1 << 32

	flags      = oneQuery - 1
	queries    = oneCall - oneQuery
	calls      = oneBegun - oneCall
	inProgress = oneBegun - oneQuery
)

// A Foreign is another library's stream, of whose work we know only our own.
type Foreign interface {
	Idle() bool
	Wait(context.Context)
}

// A Kind says what a call adds to its stream.
type Kind uint8

// The Kinds.
const (
	// Work may take any time.
	Work Kind = iota
	// Waiting is a wait for an event, and is held as Work is.
	Waiting
	// Brief is an event, an allocation or a free.
	Brief
	// Recording is for a graph. Some tasks would break the recording.
	Recording
)

// Borrow returns a Stream that always has that handle.
func (g *Gate) Borrow(handle uintptr, f Foreign) *Stream {
	s := &Stream{g: g, foreign: f, fixed: true}
	s.handle.Store(handle)
	g.mu.Lock()
	defer g.mu.Unlock()
	g.borrowed[s] = struct{}{}
	return s
}

// MayWait says that the stream's next work may wait for what the program does later.
func (s *Stream) MayWait() { s.mayWait.Store(true) }

// Enter returns the handle to enqueue on, until Leave.
func (s *Stream) Enter(kind Kind) (uintptr, error) {
	// The Gate sets closed and then reads the count, so at least one side sees the other.
	if s.state.Add(oneBegun+oneCall)&flags == 0 && !s.g.closed.Load() {
		return s.handle.Load(), nil
	}
	return s.enterSlowly(kind)
}

// Leave undoes Enter.
func (s *Stream) Leave() { s.state.Add(^uint64(oneCall - 1)) }

func (s *Stream) enterSlowly(kind Kind) (uintptr, error) {
	s.Leave()
	if err := s.bind(); err != nil {
		return 0, err
	}
	defer s.EndQuery()
	g := s.g
	g.mu.Lock()
	defer g.mu.Unlock()
	for g.awaitOpen(s, kind); s.moving != nil; g.awaitOpen(s, kind) {
		moved := s.moving
		g.mu.Unlock()
		<-moved
		g.mu.Lock()
	}
	if s.state.Load()&shared != 0 {
		g.vacate(s.on, s)
	}
	s.state.Add(oneBegun + oneCall)
	if s.state.Load()&shared != 0 && kind != Brief && s.mayWait.Load() {
		if err := s.moveOut(); err != nil {
			s.Leave()
			return 0, err
		}
	}
	return s.handle.Load(), nil
}

// AwaitCalls returns when no call is between Enter and Leave.
func (s *Stream) AwaitCalls() {
	for start := time.Now(); s.state.Load()&calls != 0; {
		poll.Pause(time.Since(start))
	}
}

// BeginQuery returns the handle to ask about, until EndQuery. If it returns 0, the stream has no work and needs no EndQuery.
func (s *Stream) BeginQuery() uintptr {
	if s.state.Add(oneQuery)&unbound == 0 {
		return s.handle.Load()
	}
	s.EndQuery()
	return 0
}

// EndQuery undoes BeginQuery.
func (s *Stream) EndQuery() { s.state.Add(^uint64(oneQuery - 1)) }

const (
	// A task waits this long for C code, which may be waiting for that task. It waits longer if it could break a recording.
	sectionPatience   = time.Second
	recordingPatience = 10 * time.Second
)

// A section is C code that enqueues on a stream by itself.
type section struct {
	stream    *Stream
	goroutine uintptr
	since     time.Time
}

// BeginSection is Enter for C code, which may call back. The stream's handle must be fixed.
func (s *Stream) BeginSection(kind Kind) (end func()) {
	g := s.g
	g.mu.Lock()
	defer g.mu.Unlock()
	if !s.recording {
		g.awaitOpen(s, kind)
	}
	c := &section{s, goroutine.ID(), time.Now()}
	g.sections[c], s.recording = struct{}{}, s.recording || kind == Recording
	return func() {
		g.mu.Lock()
		defer g.mu.Unlock()
		delete(g.sections, c)
		s.recording = s.recording && kind != Recording
	}
}

// busyOf keeps the streams that have work, or a call that is giving them some. It needs the lock.
func (g *Gate) busyOf(streams []*Stream) []*Stream {
	inSection, waitsInSection := map[*Stream]bool{}, map[*Stream]bool{}
	for c := range g.sections {
		patience := sectionPatience
		if c.stream.recording {
			patience = recordingPatience
		}
		if g.waiting[c.goroutine] > 0 {
			waitsInSection[c.stream] = true
		} else if time.Since(c.since) < patience {
			inSection[c.stream] = true
		}
	}
	// A stream's other sections are likely to be waiting for a library's handle, which the waiting one has locked.
	maps.DeleteFunc(inSection, func(s *Stream, _ bool) bool { return waitsInSection[s] && !s.recording })
	return slices.DeleteFunc(streams, func(s *Stream) bool { return !inSection[s] && s.idle(s.state.Load()) })
}

// idle needs the lock.
func (s *Stream) idle(state uint64) bool {
	begun := state/oneBegun + 1
	switch {
	case state&calls != 0:
		return false
	case s.foreign != nil:
		return s.foreign.Idle()
	case s.on == nil || s.recording || s.idleAt == begun && !s.fixed:
		return true
	case !s.g.driver.Idle(s.on.handle, s.fixed):
		return false
	}
	s.idleAt = begun
	return true
}

// wait returns when the work so far is done.
func (s *Stream) wait(ctx context.Context) {
	if s.foreign != nil {
		s.foreign.Wait(ctx)
		return
	}
	g := s.g
	g.mu.Lock()
	p := s.on
	if p == nil || s.recording || g.driver.Idle(p.handle, s.fixed) {
		g.mu.Unlock()
		return
	}
	p.watchers++
	g.mu.Unlock()
	// A full queue blocks the driver's call, which must not delay the end of ctx.
	done := make(chan struct{})
	go func() {
		defer close(done)
		g.driver.Wait(ctx, p.handle)
		g.mu.Lock()
		defer g.mu.Unlock()
		p.watchers--
	}()
	select {
	case <-done:
	case <-ctx.Done():
	}
}
