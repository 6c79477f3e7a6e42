package staging

import (
	"context"
	"runtime"
	"sync"

	"go.uber.org/multierr"

	"github.com/gocudacore/cuda/internal/driver"
)

const (
	slotBytes = 256 << 10
	maxSlots  = 32
	// streamBytes is beyond what a processor's caches hold.
	streamBytes = 32 << 20
)

// Tuning sizes a Pool. It holds at most 2*Threads*MaxPiece bytes, and 8 MiB for small downloads.
type Tuning struct {
	Threads            int
	MinPiece, MaxPiece int
	// BytesPerThread is the least work that is worth waking another thread for.
	BytesPerThread int
	// Stream, if set, copies without filling the caches, for downloads too large to fit in them anyway.
	Stream func(dst, src []byte)
}

// DefaultTuning holds at most 64 MiB.
func DefaultTuning() Tuning {
	return Tuning{Threads: max(2, min(runtime.GOMAXPROCS(0), 14)), MinPiece: 256 << 10, MaxPiece: 2 << 20, BytesPerThread: 512 << 10}
}

func (t Tuning) split(bytes int) (threads, piece int) {
	if threads = min(bytes/t.BytesPerThread, t.Threads); threads < 3 {
		return 1, t.MinPiece // it would be done before others woke, and small pieces stay in its cache
	}
	// Several pieces a thread, or nothing overlaps.
	piece = bytes / (4 * threads) &^ 4095
	return threads, max(t.MinPiece, min(piece, t.MaxPiece))
}

// A Pool is one context's staging memory, allocated as it is first needed.
type Pool struct {
	tuning       Tuning
	lanes, slots *stock
}

// NewPool returns an empty Pool.
func NewPool(c driver.Context, t Tuning) *Pool {
	return &Pool{tuning: t, lanes: newStock(c, t.Threads, 2*t.MaxPiece), slots: newStock(c, maxSlots, slotBytes)}
}

// Trim frees the memory that is not in use.
func (p *Pool) Trim() error { return multierr.Append(p.lanes.trim(), p.slots.trim()) }

// A lane is pinned memory in two halves, with an event for each.
type lane struct {
	address driver.Ptr
	bytes   []byte
	drained [2]driver.Event
}

func (l *lane) half(side, size int) ([]byte, driver.Ptr) {
	return l.bytes[side*size:][:size], l.address + driver.Ptr(side*size)
}

func (l *lane) wait(side int) error { return l.drained[side].Sync(context.Background()) }

// A stock hands out a bounded number of lanes of one size.
type stock struct {
	c     driver.Context
	size  int
	taken chan struct{}
	mu    sync.Mutex
	idle  []*lane
}

func newStock(c driver.Context, count, size int) *stock {
	return &stock{c: c, size: size, taken: make(chan struct{}, count)}
}

func (s *stock) take() (*lane, error) {
	s.taken <- struct{}{}
	return s.supply()
}

// tryTake returns nil if all are taken.
func (s *stock) tryTake() (*lane, error) {
	select {
	case s.taken <- struct{}{}:
		return s.supply()
	default:
		return nil, nil
	}
}

func (s *stock) supply() (*lane, error) {
	s.mu.Lock()
	if n := len(s.idle); n > 0 {
		l := s.idle[n-1]
		s.idle = s.idle[:n-1]
		s.mu.Unlock()
		return l, nil
	}
	s.mu.Unlock()
	l := &lane{}
	var err error
	if l.address, err = s.c.AllocHost(driver.Pinned, s.size); err != nil {
		<-s.taken
		return nil, err
	}
	l.bytes = l.address.HostBytes(s.size)
	for i := range l.drained {
		if l.drained[i], err = s.c.NewEvent(false); err != nil {
			<-s.taken
			return nil, multierr.Append(err, s.destroy(l))
		}
	}
	return l, nil
}

func (s *stock) put(l *lane) {
	s.mu.Lock()
	s.idle = append(s.idle, l)
	s.mu.Unlock()
	<-s.taken
}

func (s *stock) trim() (err error) {
	s.mu.Lock()
	idle := s.idle
	s.idle = nil
	s.mu.Unlock()
	for _, l := range idle {
		err = multierr.Append(err, s.destroy(l))
	}
	return err
}

func (s *stock) destroy(l *lane) error {
	err := s.c.FreeHost(driver.Pinned, l.address, s.size)
	for _, e := range l.drained {
		if e != nil {
			err = multierr.Append(err, e.Destroy())
		}
	}
	return err
}
