package cuda

import (
	"sync"
	"sync/atomic"

	"go.uber.org/multierr"

	"github.com/gocudacore/cuda/internal/driver"
)

// Memory is allocated in a stream's order: until the stream reaches that point, the bytes may still belong to a
// closed buffer whose work is running. So the first use of a buffer on another stream waits for that point, its
// arrival, and for nothing after it.
//
// Allocations with no work between them arrive together, at one event, which is recorded only when work follows.
type arrivals struct {
	pending atomic.Bool // allocations are waiting for their event
	mu      sync.Mutex
	next    uint64
	// events holds the latest few. An older arrival uses the oldest of these, which is later but safe.
	events [32]driver.Event
}

type arrival struct {
	queue  *queue
	number uint64
}

// arrive is called after an allocation on q.
func (q *queue) arrive() arrival {
	a := &q.arrivals
	a.mu.Lock()
	defer a.mu.Unlock()
	a.pending.Store(true)
	return arrival{q, a.next}
}

// sealArrivals is called before q is given work.
func (q *queue) sealArrivals() error {
	if !q.arrivals.pending.Load() {
		return nil
	}
	q.arrivals.mu.Lock()
	defer q.arrivals.mu.Unlock()
	return q.recordArrivals()
}

func (q *queue) recordArrivals() error {
	a := &q.arrivals
	if !a.pending.Load() {
		return nil
	}
	slot := &a.events[a.next%uint64(len(a.events))]
	if *slot == nil {
		e, err := q.dev.ctx.NewEvent(false)
		if err != nil {
			return err
		}
		*slot = e
	}
	if err := q.stream.Record(*slot); err != nil {
		return err
	}
	a.next++
	a.pending.Store(false)
	return nil
}

// precede makes other wait for the arrival.
func (at arrival) precede(other *queue) error {
	q := at.queue
	if q == other {
		return nil
	}
	return q.whileAlive(func() error {
		a := &q.arrivals
		a.mu.Lock()
		defer a.mu.Unlock()
		if at.number == a.next {
			if err := q.recordArrivals(); err != nil {
				return err
			}
		}
		ring := uint64(len(a.events))
		return other.stream.Wait(a.events[max(at.number, max(a.next, ring)-ring)%ring])
	})
}

func (a *arrivals) destroy() (err error) {
	for _, e := range a.events {
		if e != nil {
			err = multierr.Append(err, e.Destroy())
		}
	}
	return err
}
