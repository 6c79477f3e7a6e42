package gate

import (
	"context"
	"slices"
	"time"

	"go.uber.org/multierr"

	"github.com/gocudacore/cuda/internal/driver/poll"
)

// Each of the driver's streams takes half a megabyte for good, and slows every allocation until it is destroyed.
const (
	// MaxStreams bounds the driver's streams, apart from those with fixed handles. A GPU runs no more kernels at once.
	MaxStreams = 128
	// spareStreams are kept when none is in use.
	spareStreams = 8
	// stuckAfter is how long all of the driver's streams must be busy for two Streams to share one.
	stuckAfter = 100 * time.Millisecond
)

// A Class says which of the driver's streams can stand in for each other.
type Class struct {
	// Share is the green context, or 0.
	Share    uintptr
	Priority int
}

// A pooled is one of the driver's streams.
type pooled struct {
	handle uintptr
	class  Class
	users  []*Stream
	// An exposed one is never destroyed, as its handle may live on in an array interface.
	exposed bool
	// watchers counts the Gate's waits for it.
	watchers int
}

// The Gate's lock guards a pool, apart from binding.
type pool struct {
	// inUse is in the order in which to look for an idle one.
	inUse, spare []*pooled
	// movable counts those in use, or being made, whose handles are not fixed.
	movable int
	// stuck is set while none has been idle for stuckAfter.
	stuck bool
	// binding lets Streams look for one in turn.
	binding chan struct{}
}

func newPool() pool { return pool{binding: make(chan struct{}, 1)} }

// NewStream never waits for work.
func (g *Gate) NewStream(class Class) (*Stream, error) {
	s := &Stream{g: g, class: class}
	s.state.Store(unbound)
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.pool.movable < MaxStreams {
		return s, g.attachSpare(s)
	}
	return s, nil
}

// attachSpare gives s one of the driver's streams that nobody is using. It needs the lock, and may let go of it.
func (g *Gate) attachSpare(s *Stream) error {
	o := &g.pool
	o.movable++
	p := o.takeSpare(s.class)
	if p == nil {
		g.mu.Unlock()
		handle, err := g.driver.CreateStream(s.class)
		g.mu.Lock()
		if err != nil {
			o.movable--
			return err
		}
		p = &pooled{handle: handle, class: s.class}
	}
	o.inUse = append(o.inUse, p)
	p.attach(s)
	return nil
}

// takeSpare prefers an exposed one, so that no more become so than have to.
func (o *pool) takeSpare(class Class) *pooled {
	best := -1
	for i, p := range slices.Backward(o.spare) {
		if p.class == class && p.watchers == 0 && (best < 0 || p.exposed) {
			if best = i; p.exposed {
				break
			}
		}
	}
	if best < 0 {
		return nil
	}
	p := o.spare[best]
	o.spare = slices.Delete(o.spare, best, best+1)
	return p
}

func (p *pooled) attach(s *Stream) {
	if s.on, p.users = p, append(p.users, s); len(p.users) > 1 {
		for _, each := range p.users {
			each.state.Or(shared)
		}
	}
	s.handle.Store(p.handle)
	s.state.And(^uint64(unbound))
}

// detach follows the setting of s's flag unbound.
func (o *pool) detach(s *Stream) {
	p := s.on
	s.on, p.users = nil, slices.DeleteFunc(p.users, func(each *Stream) bool { return each == s })
	switch s.state.And(^uint64(shared)); len(p.users) {
	case 1:
		p.users[0].state.And(^uint64(shared))
	case 0:
		o.inUse, o.spare = slices.DeleteFunc(o.inUse, func(each *pooled) bool { return each == p }), append(o.spare, p)
		if o.stuck = false; !s.fixed {
			o.movable--
		}
	}
}

// vacate takes p from those of its users, other than keep, that have no work. It needs the lock.
func (g *Gate) vacate(p *pooled, keep *Stream) {
	for _, s := range slices.Clone(p.users) {
		state := s.state.Load()
		if s == keep || s.fixed || state&inProgress != 0 {
			continue
		}
		if !s.idle(state) {
			return
		}
		if s.state.CompareAndSwap(state, state|unbound) {
			g.pool.detach(s)
		}
	}
}

// bind gives s one of the driver's streams, and begins a query so that it keeps it.
func (s *Stream) bind() error {
	if s.BeginQuery() != 0 {
		return nil
	}
	g := s.g
	g.pool.binding <- struct{}{}
	defer func() { <-g.pool.binding }()
	defer g.destroySurplus(false)
	for start := time.Now(); ; poll.Pause(time.Since(start)) {
		if bound, err := s.tryBind(time.Since(start) > stuckAfter); bound || err != nil {
			return err
		}
	}
}

// tryBind shares only if all seem to be waiting for something. Until one is idle, the caller may wait, as on a full queue.
func (s *Stream) tryBind(stuck bool) (bool, error) {
	g, o := s.g, &s.g.pool
	g.mu.Lock()
	defer g.mu.Unlock()
	for n := len(o.inUse); n > 0 && s.on == nil && o.movable >= MaxStreams; n-- {
		p := o.inUse[0]
		o.inUse = append(o.inUse[1:], p)
		g.vacate(p, nil)
	}
	switch o.stuck = o.stuck || stuck; {
	case s.on != nil:
	case o.movable < MaxStreams:
		if err := g.attachSpare(s); err != nil {
			return false, err
		}
	case !o.stuck:
		return false, nil
	default:
		p := o.leastShared(s.class)
		if p != nil {
			p.attach(s)
		} else if err := g.attachSpare(s); err != nil {
			return false, err
		}
	}
	s.state.Add(oneQuery)
	return true, nil
}

// leastShared avoids those with work that may wait for the program. It returns nil if the share has no movable one.
func (o *pool) leastShared(class Class) (best *pooled) {
	least := 0
	for _, p := range o.inUse {
		cost := len(p.users)
		if slices.ContainsFunc(p.users, func(s *Stream) bool { return s.mayWait.Load() }) {
			cost += 1 << 30
		}
		if p.class.Share == class.Share && !p.users[0].fixed && (best == nil || cost < least) {
			best, least = p, cost
		}
	}
	return best
}

// Fix returns a handle that is the Stream's alone until Close, and stays valid afterwards.
func (s *Stream) Fix() (uintptr, error) {
	g := s.g
	for start := time.Now(); ; poll.Pause(time.Since(start)) {
		fixed, newlyExposed, err := s.tryFix()
		if newlyExposed { // It no longer counts among MaxStreams, so the one that replaces it needs room.
			_, err = g.WithRoom(context.Background(), Room{Streams: 1}, nil, func() error { return nil })
		}
		if fixed || err != nil {
			return s.handle.Load(), err
		}
	}
}

// tryFix fails while s shares a stream that has work.
func (s *Stream) tryFix() (fixed, newlyExposed bool, err error) {
	g := s.g
	if s.BeginQuery() != 0 {
		defer s.EndQuery()
	} else {
		g.pool.binding <- struct{}{}
		defer func() { <-g.pool.binding }()
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	if s.fixed {
		return true, false, nil
	}
	if s.on == nil {
		if err := g.attachSpare(s); err != nil {
			return false, false, err
		}
	}
	p := s.on
	if g.vacate(p, s); len(p.users) > 1 {
		return false, false, nil
	}
	g.pool.movable--
	s.fixed, newlyExposed, p.exposed = true, !p.exposed, true
	return true, newlyExposed, nil
}

// Close does not wait. No call may be in progress.
func (s *Stream) Close() {
	g := s.g
	g.mu.Lock()
	delete(g.borrowed, s)
	if s.state.Or(unbound); s.on != nil {
		g.pool.detach(s)
	}
	g.mu.Unlock()
	g.destroySurplus(false)
}

// DestroySpareStreams leaves those that are exposed, and reports which shares have any.
func (g *Gate) DestroySpareStreams() (exposedIn map[uintptr]bool) {
	g.destroySurplus(true)
	g.mu.Lock()
	defer g.mu.Unlock()
	exposedIn = map[uintptr]bool{}
	for _, p := range slices.Concat(g.pool.spare, g.pool.inUse) {
		exposedIn[p.class.Share] = true
	}
	return exposedIn
}

// destroySurplus keeps about as many spare as are in use, so that a steady load makes no new ones.
func (g *Gate) destroySurplus(all bool) {
	o := &g.pool
	g.mu.Lock()
	keep := min(spareStreams+o.movable, MaxStreams-o.movable)
	if all {
		keep = 0
	}
	var surplus []*pooled
	for i, p := range slices.Backward(o.spare) {
		if p.exposed || p.watchers > 0 {
			continue
		}
		if keep--; keep < 0 {
			surplus, o.spare[i] = append(surplus, p), nil
		}
	}
	if len(surplus) > 0 {
		o.spare = slices.DeleteFunc(o.spare, func(p *pooled) bool { return p == nil })
	}
	g.mu.Unlock()
	var err error
	for _, p := range surplus {
		err = multierr.Append(err, g.driver.DestroyStream(p.handle))
	}
	g.driver.Report(err)
}
