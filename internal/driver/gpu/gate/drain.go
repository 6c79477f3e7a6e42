package gate

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/gocudacore/cuda/internal/driver/poll"
)

const (
	// briefHold is how long all streams are first held, to see whether they drain.
	briefHold = time.Millisecond
	// firstLimit bounds the time that a slow stream is held. The bound doubles each time that work takes longer.
	firstLimit = 2 * time.Second
	// waiterLimit bounds that time for a stream that may wait for the program, until its own work has been seen to end.
	waiterLimit = 50 * time.Millisecond
	// After a try has failed, the gate stays open for up to maxRest times as long as that try took.
	maxRest = 50
)

// patience says how long each stream may be held. It goes by how long work has taken while nothing was held, so a kernel
// that waits for a flag earns none.
type patience struct {
	seen           map[*Stream]time.Duration
	longest, limit time.Duration
}

func (p *patience) of(s *Stream) time.Duration {
	took, seen := p.seen[s]
	switch {
	case !s.mayWait.Load():
		return min(2*p.longest, p.limit)
	case seen:
		return min(2*took, p.limit)
	}
	return min(2*p.longest, waiterLimit)
}

// measure waits for the streams' work so far. It times each of the driver's streams by itself.
func (p *patience) measure(ctx context.Context, streams []*Stream) {
	type identity struct {
		handle  uintptr
		foreign Foreign
	}
	sharers := map[identity][]*Stream{}
	for _, s := range streams {
		id := identity{s.handle.Load(), s.foreign}
		sharers[id] = append(sharers[id], s)
	}
	start, ended := time.Now(), make(chan []*Stream)
	for _, same := range sharers {
		go func() {
			same[0].wait(ctx)
			ended <- same
		}()
	}
	p.seen = map[*Stream]time.Duration{}
	for range sharers {
		for _, s := range <-ended {
			p.longest = max(time.Since(start), briefHold)
			p.seen[s] = p.longest
		}
	}
}

// drain returns with every call held and no work left, unless ctx ends.
func (g *Gate) drain(ctx context.Context) error {
	p := &patience{limit: firstLimit}
	for tries := 0; ; tries++ {
		began := time.Now()
		busy := g.tryDrain(ctx, p)
		if len(busy) == 0 {
			return nil
		}
		g.hold(holdingNone)
		opened := time.Now()
		p.measure(ctx, busy)
		if tries > 0 && p.longest > p.limit/2 {
			p.limit *= 2
		}
		select {
		case <-time.After(time.Until(opened.Add(opened.Sub(began) * time.Duration(min(tries, maxRest))))):
		case <-ctx.Done():
		}
		if err := ctx.Err(); err != nil {
			return err
		}
	}
}

// tryDrain returns the streams that are busy when its patience with one of them ends. If there are none, every call is held.
func (g *Gate) tryDrain(ctx context.Context, p *patience) []*Stream {
	// New streams may keep starting slow work while the others drain, so all are held for longer in each round.
	for hold := briefHold; ; hold += hold / 2 {
		g.hold(holdingAll)
		began := time.Now()
		overdue := func(s *Stream) bool { return time.Since(began) > p.of(s) }
		busy := g.awaitIdle(ctx, g.allBusy, func(*Stream) bool { return time.Since(began) > hold })
		if len(busy) == 0 || slices.ContainsFunc(busy, overdue) {
			return busy
		}
		g.hold(holdingSlow, busy...)
		if busy = g.awaitIdle(ctx, g.slowBusy, overdue); len(busy) > 0 {
			return busy
		}
	}
}

// awaitIdle returns the list when it is empty, or one of its streams is overdue, or ctx ends.
func (g *Gate) awaitIdle(ctx context.Context, list func() []*Stream, overdue func(*Stream) bool) []*Stream {
	for start := time.Now(); ; poll.Pause(time.Since(start)) {
		g.mu.Lock()
		busy := list()
		g.mu.Unlock()
		if len(busy) == 0 || ctx.Err() != nil || slices.ContainsFunc(busy, overdue) {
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
