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
	mu sync.Mutex
	// open is the arrival of the next allocation. pending is set while it has members, and so needs its event.
	open    *arrival
	pending atomic.Bool
	// spare is an arrival that nothing needs any more, with its event.
	spare  *arrival
	closed bool
}

type arrival struct {
	queue   *queue
	event   driver.Event
	members int
}

// arrive is called after an allocation on q, which must leave the arrival when it is released.
func (q *queue) arrive() *arrival {
	a := &q.arrivals
	a.mu.Lock()
	if a.open == nil {
		if a.open, a.spare = a.spare, nil; a.open == nil {
			a.open = &arrival{queue: q}
		}
	}
	at := a.open
	if at.members++; !a.pending.Load() {
		a.pending.Store(true)
	}
	a.mu.Unlock()
	return at
}

func (at *arrival) leave() (err error) {
	a := &at.queue.arrivals
	a.mu.Lock()
	switch at.members--; {
	case at.members > 0 || at == a.open:
	case a.spare == nil && !a.closed:
		a.spare = at
	default:
		err = at.destroy()
	}
	a.mu.Unlock()
	return err
}

// sealArrivals is called before q is given work.
func (q *queue) sealArrivals() error {
	if !q.arrivals.pending.Load() {
		return nil
	}
	return q.lockAndRecordArrivals()
}

func (q *queue) lockAndRecordArrivals() error {
	q.arrivals.mu.Lock()
	defer q.arrivals.mu.Unlock()
	return q.recordArrivals()
}

func (q *queue) recordArrivals() (err error) {
	a := &q.arrivals
	if at := a.open; at != nil && at.members > 0 {
		if at.event == nil {
			if at.event, err = q.dev.ctx.NewEvent(false); err != nil {
				return err
			}
		}
		if err := q.stream.Record(at.event); err != nil {
			return err
		}
		a.open = nil
	}
	a.pending.Store(false)
	return nil
}

// precede makes other wait for the arrival, of which the caller holds a member.
func (at *arrival) precede(other *queue) error {
	q := at.queue
	if q == other {
		return nil
	}
	return q.whileAlive(func() error {
		if err := at.seal(); err != nil {
			return err
		}
		return other.stream.Wait(at.event) // outside the lock, as other's queue may be full
	})
}

// seal gives the arrival its event, which then stays as it is for as long as there are members.
func (at *arrival) seal() error {
	q := at.queue
	q.arrivals.mu.Lock()
	defer q.arrivals.mu.Unlock()
	if at != q.arrivals.open {
		return nil
	}
	return q.recordArrivals()
}

// destroy leaves the arrivals that have members to the last of those.
func (a *arrivals) destroy() (err error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, at := range []*arrival{a.open, a.spare} {
		if at != nil && at.members == 0 {
			err = multierr.Append(err, at.destroy())
		}
	}
	a.open, a.spare, a.closed = nil, nil, true
	return err
}

func (at *arrival) destroy() error {
	if at.event == nil {
		return nil
	}
	return at.event.Destroy()
}
