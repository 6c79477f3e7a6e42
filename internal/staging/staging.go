// Package staging copies between Go memory and a device through pinned memory, on several threads.
//
// The driver stages pageable memory on one thread, so it runs at the speed of one memcpy. Here each thread has a
// lane of two pinned halves, and fills one while the device drains the other.
package staging

import (
	"context"
	"sync"
	"sync/atomic"

	"go.uber.org/multierr"

	"github.com/gocudacore/cuda/internal/driver"
)

// Upload copies src to dst in s's order, and returns when that is complete.
func (p *Pool) Upload(s driver.Stream, dst driver.Ptr, src []byte) error {
	return p.transfer(&transfer{stream: s, host: src, device: dst}, (*transfer).upload)
}

// Download copies src to dst in s's order, and returns when that is complete.
func (p *Pool) Download(s driver.Stream, dst []byte, src driver.Ptr) error {
	if len(dst) <= slotBytes {
		if done, err := p.downloadSmall(s, dst, src); done {
			return err
		}
	}
	return p.transfer(&transfer{stream: s, host: dst, device: src}, (*transfer).download)
}

// downloadSmall queues the copy straight behind the stream's work, so that there is one wait and not two.
func (p *Pool) downloadSmall(s driver.Stream, dst []byte, src driver.Ptr) (done bool, err error) {
	slot, err := p.slots.tryTake()
	if slot == nil {
		return err != nil, err
	}
	defer p.slots.put(slot)
	if err := s.Copy(slot.address, src, len(dst)); err != nil {
		return true, err
	}
	if err := s.Sync(context.Background()); err != nil {
		return true, err
	}
	copy(dst, slot.bytes)
	return true, nil
}

// A transfer is cut into pieces, which its threads claim one at a time.
type transfer struct {
	stream  driver.Stream
	host    []byte
	device  driver.Ptr
	piece   int
	deliver func(dst, src []byte)
	claimed atomic.Int64
}

func (p *Pool) transfer(t *transfer, work func(*transfer, *lane) error) error {
	// Lanes are few, so none is held while earlier work runs.
	if err := t.stream.Sync(context.Background()); err != nil {
		return err
	}
	var threads int
	threads, t.piece = p.tuning.split(len(t.host))
	if t.deliver = p.tuning.Stream; t.deliver == nil || len(t.host) < streamBytes {
		t.deliver = func(dst, src []byte) { copy(dst, src) }
	}
	first, err := p.lanes.take()
	if err != nil {
		return err
	}
	var (
		helpers sync.WaitGroup
		errs    = make([]error, threads)
	)
	run := func(i int, l *lane) {
		defer p.lanes.put(l)
		if errs[i] = work(t, l); errs[i] != nil {
			t.claimed.Store(int64(len(t.host)))
			// The lane must be quiet before anyone else gets it.
			errs[i] = multierr.Append(errs[i], t.stream.Sync(context.Background()))
		}
	}
	for i := 1; i < threads; i++ {
		helpers.Add(1)
		go func() {
			defer helpers.Done()
			// A helper that gets no lane only makes the copy slower.
			if l, _ := p.lanes.tryTake(); l != nil {
				run(i, l)
			}
		}()
	}
	run(0, first)
	helpers.Wait()
	for _, err := range errs {
		if err != nil {
			return err
		}
	}
	return nil
}

// claim returns the next piece, which is empty when none is left.
func (t *transfer) claim() ([]byte, driver.Ptr) {
	start := min(int(t.claimed.Add(int64(t.piece)))-t.piece, len(t.host))
	return t.host[start:min(start+t.piece, len(t.host))], t.device + driver.Ptr(start)
}

func (t *transfer) upload(l *lane) error {
	var busy [2]bool
	for side := 0; ; side ^= 1 {
		host, device := t.claim()
		if len(host) == 0 {
			if !busy[side^1] {
				return nil
			}
			return l.wait(side ^ 1) // the later of the two
		}
		if busy[side] {
			if err := l.wait(side); err != nil {
				return err
			}
		}
		pinned, address := l.half(side, t.piece)
		copy(pinned, host)
		if err := t.enqueue(device, address, len(host), l.drained[side]); err != nil {
			return err
		}
		busy[side] = true
	}
}

func (t *transfer) download(l *lane) error {
	var previous []byte
	for side := 0; ; side ^= 1 {
		host, device := t.claim()
		if len(host) > 0 {
			_, address := l.half(side, t.piece)
			if err := t.enqueue(address, device, len(host), l.drained[side]); err != nil {
				return err
			}
		}
		if len(previous) > 0 {
			if err := l.wait(side ^ 1); err != nil {
				return err
			}
			pinned, _ := l.half(side^1, t.piece)
			t.deliver(previous, pinned)
		}
		if len(host) == 0 {
			return nil
		}
		previous = host
	}
}

func (t *transfer) enqueue(dst, src driver.Ptr, bytes int, done driver.Event) error {
	if err := t.stream.Copy(dst, src, bytes); err != nil {
		return err
	}
	return t.stream.Record(done)
}
