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
	// watchers counts those who have its handle without being users.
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
	p, err := g.takeUnused(s.class)
	if err == nil {
		g.pool.attach(s, p)
	}
	return err
}

// takeUnused counts what it returns as movable. It needs the lock, and may let go of it.
func (g *Gate) takeUnused(class Class) (*pooled, error) {
	g.pool.movable++
	if p := g.pool.takeSpare(class); p != nil {
		return p, nil
	}
	g.mu.Unlock()
	handle, err := g.driver.CreateStream(class)
	g.mu.Lock()
	if err != nil {
		g.pool.movable--
		return nil, err
	}
	return &pooled{handle: handle, class: class}, nil
}

// moveOut keeps work that may wait for the program from holding up those that s shares with. It takes a stream beyond
// MaxStreams, if there is room. The caller has entered and has the lock, which moveOut may let go of.
func (s *Stream) moveOut() error {
	g := s.g
	s.moving = make(chan struct{})
	s.state.Or(moving)
	defer func() {
		s.state.And(^uint64(moving))
		close(s.moving)
		s.moving = nil
	}()
	g.mu.Unlock()
	for start := time.Now(); s.state.Load()&calls != oneCall; {
		poll.Pause(time.Since(start))
	}
	lease, hasRoom := g.take(Room{Streams: 1})
	g.mu.Lock()
	if !hasRoom {
		return nil
	}
	s.lease = s.lease.join(lease)
	p, err := g.takeUnused(s.class)
	if err != nil {
		return err
	}
	first := s.on.handle
	g.mu.Unlock()
	err = g.driver.Follow(p.handle, first)
	g.mu.Lock()
	if err != nil {
		g.pool.retire(p, true)
		return err
	}
	left := s.on
	left.watchers++
	g.pool.detach(s)
	g.pool.attach(s, p)
	go s.watchUntilQueried(left)
	return nil
}

// watchUntilQueried keeps p, which s has left, for the queries that may still have its handle.
func (s *Stream) watchUntilQueried(p *pooled) {
	for start := time.Now(); s.state.Load()&queries != 0; {
		poll.Pause(time.Since(start))
	}
	s.g.mu.Lock()
	defer s.g.mu.Unlock()
	p.watchers--
}

// takeSpare prefers an exposed one, so that no more become so than have to.
func (o *pool) takeSpare(class Class) *pooled {
	best := -1
	for i, p := range slices.Backward(o.spare) {
		if p.class == class && p.watchers == 0 && (best < 0 || p.exposed) {
			best = i
			if p.exposed {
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

func (o *pool) attach(s *Stream, p *pooled) {
	s.on, p.users = p, append(p.users, s)
	if len(p.users) == 1 {
		o.inUse = append(o.inUse, p)
	} else {
		for _, each := range p.users {
			each.state.Or(shared)
		}
	}
	s.handle.Store(p.handle)
	s.state.And(^uint64(unbound))
}

// detach is for a Stream that nothing can enter by the quick way.
func (o *pool) detach(s *Stream) {
	p := s.on
	s.on, p.users = nil, slices.DeleteFunc(p.users, func(each *Stream) bool { return each == s })
	s.state.And(^uint64(shared))
	switch len(p.users) {
	case 1:
		p.users[0].state.And(^uint64(shared))
	case 0:
		o.retire(p, !s.fixed)
	}
}

func (o *pool) retire(p *pooled, movable bool) {
	o.inUse = slices.DeleteFunc(o.inUse, func(each *pooled) bool { return each == p })
	o.spare, o.stuck = append(o.spare, p), false
	if movable {
		o.movable--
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
	o.stuck = o.stuck || stuck
	switch {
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
			o.attach(s, p)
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

// Fix returns a handle that is the Stream's alone until Close. If exposed is set, it stays valid afterwards too.
func (s *Stream) Fix(exposed bool) (uintptr, error) {
	g := s.g
	for start := time.Now(); ; poll.Pause(time.Since(start)) {
		fixed, needsRoom, err := s.tryFix(exposed)
		if needsRoom { // It no longer counts among MaxStreams, so another may be made in its place.
			var lease Lease
			lease, err = g.WithRoom(context.Background(), Room{Streams: 1}, nil, func() error { return nil })
			g.mu.Lock()
			s.lease = s.lease.join(lease)
			g.mu.Unlock()
		}
		if fixed || err != nil {
			return s.handle.Load(), err
		}
	}
}

// tryFix fails while s shares a stream that has work.
func (s *Stream) tryFix(exposed bool) (fixed, needsRoom bool, err error) {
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
		if s.on != nil {
			s.on.exposed = s.on.exposed || exposed
		}
		return true, false, nil
	}
	if s.on == nil {
		if err := g.attachSpare(s); err != nil {
			return false, false, err
		}
	}
	p := s.on
	g.vacate(p, s)
	if len(p.users) > 1 || s.moving != nil {
		return false, false, nil
	}
	g.pool.movable--
	s.fixed, needsRoom, p.exposed = true, !p.exposed, p.exposed || exposed
	return true, needsRoom, nil
}

// Close does not wait. No call may be in progress.
func (s *Stream) Close() {
	g := s.g
	g.mu.Lock()
	delete(g.borrowed, s)
	s.state.Or(unbound)
	lease := s.lease
	if s.on != nil {
		if s.on.exposed { // Its room is taken for good.
			lease = Lease{}
		}
		g.pool.detach(s)
	}
	g.mu.Unlock()
	g.destroySurplus(false)
	if lease != (Lease{}) {
		g.Return(lease, Room{})
	}
}

// DestroySpareStreams leaves those that are exposed, and reports which shares still have streams.
func (g *Gate) DestroySpareStreams() (shares map[uintptr]bool) {
	g.destroySurplus(true)
	g.mu.Lock()
	defer g.mu.Unlock()
	shares = map[uintptr]bool{}
	for _, p := range slices.Concat(g.pool.spare, g.pool.inUse) {
		shares[p.class.Share] = true
	}
	return shares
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
