package cpu

import (
	"cmp"
	"context"
	"sync"
	"sync/atomic"

	"github.com/gocudacore/cuda/internal/driver"
	"github.com/gocudacore/cuda/internal/errclass"
)

// An operation is one step of a stream's work. It holds all that it needs, and never changes once enqueued.
type operation interface {
	// run returns when the step is complete, or the device is lost. An error loses the device.
	run(d *device) error
}

// A notification is an operation that runs even on a lost device, since something waits for it.
type notification interface {
	operation
	notifies()
}

// A stream runs its operations in turn, on a goroutine that exists only while there are some.
type stream struct {
	device *device
	handle uintptr
	// parent is the handle of the stream whose conditional this one runs, or 0.
	parent atomic.Uintptr
	// pendingFrees counts the frees in the queue.
	pendingFrees atomic.Int64

	mu      sync.Mutex
	queue   []operation
	running bool
}

var lastHandle atomic.Uintptr

// newHandle is unique in the process, and looks like the address that a GPU's would be.
func newHandle() uintptr { return 0x10000 + lastHandle.Add(16) }

// NewStream ignores the priority, since no stream ever waits for another's turn.
func (d *device) NewStream(int) (driver.Stream, error) {
	if err := d.Err(); err != nil {
		return nil, err
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if n := len(d.idleStreams); n > 0 {
		s := d.idleStreams[n-1]
		d.idleStreams = d.idleStreams[:n-1]
		s.parent.Store(0)
		d.toldOfLoss.Delete(s.handle)
		return s, nil
	}
	s := &stream{device: d, handle: newHandle()}
	d.streams[s.handle] = s
	return s, nil
}

func (d *device) BorrowStream(handle uintptr) (driver.Stream, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	s := d.streams[handle]
	if s == nil {
		return nil, errclass.Invalid("%#x is not the handle of a stream of this CPU device", handle)
	}
	return borrowedStream{s}, nil
}

type borrowedStream struct{ *stream }

func (borrowedStream) Destroy() error { return nil }

func (s *stream) ID() uintptr                  { return s.handle }
func (s *stream) Handle(bool) (uintptr, error) { return s.handle, nil }
func (s *stream) Native(f func() error) error  { return s.device.Bind(f) }
func (s *stream) MayWait()                     {}

func (s *stream) Capturing() (bool, error) { return false, nil }

// Destroy keeps the stream for reuse, as the GPU does: its handle may live on in an array interface.
func (s *stream) Destroy() error {
	s.device.mu.Lock()
	defer s.device.mu.Unlock()
	s.device.idleStreams = append(s.device.idleStreams, s)
	return nil
}

func (s *stream) reportsTo() uintptr { return cmp.Or(s.parent.Load(), s.handle) }

func (s *stream) Sync(ctx context.Context) error {
	if s.parent.Load() != 0 { // a GPU runs a conditional with no wait
		return s.mark().wait(ctx)
	}
	return s.mark().waitForOutput(ctx)
}

func (s *stream) After(f func()) error {
	if err := s.device.Err(); err != nil {
		return err
	}
	s.enqueueNow(callback(f))
	return nil
}

// A callback starts a function, and does not wait for it.
type callback func()

func (f callback) run(*device) error {
	go f()
	return nil
}

func (callback) notifies() {}

// enqueue does not wait.
func (s *stream) enqueue(op operation) error {
	if err := s.device.Err(); err != nil {
		return err
	}
	if s.claim(op) {
		go s.drain(op)
	}
	return nil
}

// enqueueNow runs op on the caller's goroutine if the stream is idle. op must be brief, or one that the caller waits for.
func (s *stream) enqueueNow(op operation) {
	if !s.claim(op) {
		return
	}
	s.execute(op)
	if next := s.next(); next != nil {
		go s.drain(next)
	}
}

// claim reports whether the stream was idle, and the caller must now run it, starting with op.
func (s *stream) claim(op operation) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.running {
		s.queue = append(s.queue, op)
		return false
	}
	d := s.device
	if d.use() != nil {
		s.execute(op)
		return false
	}
	s.running = true
	d.mu.Lock()
	defer d.mu.Unlock()
	d.busy[s] = struct{}{}
	return true
}

// next returns nil, and leaves the stream idle, if the queue is empty.
func (s *stream) next() operation {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.queue) > 0 {
		op := s.queue[0]
		s.queue[0], s.queue = nil, s.queue[1:]
		return op
	}
	s.running = false
	d := s.device
	d.mu.Lock()
	defer d.mu.Unlock()
	delete(d.busy, s)
	d.users.Done()
	return nil
}

func (s *stream) drain(op operation) {
	for ; op != nil; op = s.next() {
		s.execute(op)
	}
}

func (s *stream) execute(op operation) {
	if _, always := op.(notification); !always && s.device.Err() != nil {
		return
	}
	if err := op.run(s.device); err != nil {
		s.device.lose(errclass.Errorf(errclass.ErrDeviceLost, "device lost: %w", err))
	}
}
