package gate

import (
	"context"
	"sync"

	"github.com/gocudacore/cuda/internal/driver"
)

// Room is space in two of the driver's tables. A stream takes a place in the first, and so does each branch of an executable
// graph. A call that finds a table full waits for the whole GPU, and makes it larger for good.
type Room struct{ Streams, Nodes int }

// reserved is what is kept free, beyond the room for MaxStreams.
var reserved = Room{Streams: 192, Nodes: 2048}

func (r Room) holds(need Room) bool { return need.Streams <= r.Streams && need.Nodes <= r.Nodes }

func (r Room) plus(other Room) Room  { return Room{r.Streams + other.Streams, r.Nodes + other.Nodes} }
func (r Room) minus(other Room) Room { return Room{r.Streams - other.Streams, r.Nodes - other.Nodes} }

// headroom is what is known to be free.
type headroom struct {
	mu   sync.Mutex
	free Room
	// refills counts the times that the driver was asked for more.
	refills uint64
	// planned is set while a refill is among the releases.
	planned bool
	changed signal
}

// A Lease is the room that an object was thought to need.
type Lease struct {
	taken Room
	// refills is 0 if nothing was taken.
	refills uint64
}

// join keeps the later of two that a refill has come between.
func (l Lease) join(later Lease) Lease {
	if l.refills == later.refills {
		later.taken = later.taken.plus(l.taken)
	}
	return later
}

// WithRoom calls create, which takes no more than need. If that is not known to be free, it waits until it is, or runs
// create as a task. It returns at once if instead, which may be nil, finds another way.
func (g *Gate) WithRoom(ctx context.Context, need Room, instead func() bool, create func() error) (Lease, error) {
	for {
		changed := g.room.nextChange()
		if instead != nil && instead() {
			return Lease{}, nil
		}
		if lease, ok := g.take(need); ok {
			err := create()
			if err != nil {
				g.Return(lease, Room{})
			}
			return lease, err
		}
		attempt, cancel := context.WithCancel(ctx)
		if reserved.holds(need) {
			go func() {
				select {
				case <-changed:
					cancel()
				case <-attempt.Done():
				}
			}()
		}
		var err error
		interrupted := g.Run(attempt, driver.NoLimit, func() {
			if err = create(); err == nil {
				g.driver.Report(g.Refill())
			}
		})
		if cancel(); interrupted == nil {
			return Lease{}, err
		} else if ctx.Err() != nil {
			return Lease{}, ctx.Err()
		}
	}
}

func (h *headroom) nextChange() <-chan struct{} {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.changed.next()
}

func (g *Gate) take(need Room) (Lease, bool) {
	h := &g.room
	h.mu.Lock()
	defer h.mu.Unlock()
	if !h.free.holds(need) {
		return Lease{}, false
	}
	h.free = h.free.minus(need)
	if !h.planned && h.low() {
		h.planned = true
		g.Later(driver.Release{Object: driver.ReleaseFunc(g.refillIfLow)})
	}
	return Lease{need, h.refills}, true
}

func (h *headroom) low() bool { return !h.free.holds(Room{reserved.Streams / 2, reserved.Nodes / 2}) }

func (g *Gate) refillIfLow() error {
	h := &g.room
	h.mu.Lock()
	low := h.low()
	h.planned = false
	h.mu.Unlock()
	if !low {
		return nil
	}
	return g.Refill()
}

// Refill restores the reserve. It is for a task, or for a Gate that has no streams yet.
func (g *Gate) Refill() error {
	g.mu.Lock()
	unmade := max(0, MaxStreams-g.pool.movable)
	g.mu.Unlock()
	err := g.driver.Reserve(reserved.plus(Room{Streams: unmade}))
	h := &g.room
	h.mu.Lock()
	defer h.mu.Unlock()
	h.free = reserved // even after a failure, or callers would wait for it again and again
	h.refills++
	h.changed.wake()
	return err
}

// Return gives back the room of an object that is gone. A lease may be for more than the object took, so after a refill
// only surely counts, which is the least that it can have taken.
func (g *Gate) Return(l Lease, surely Room) {
	h := &g.room
	h.mu.Lock()
	defer h.mu.Unlock()
	if l.refills == h.refills {
		surely = l.taken
	}
	h.free = h.free.plus(surely)
	h.changed.wake()
}

// Retry has those who wait in WithRoom try their other way again.
func (g *Gate) Retry() {
	g.room.mu.Lock()
	defer g.room.mu.Unlock()
	g.room.changed.wake()
}
