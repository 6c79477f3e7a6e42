//go:build linux && cgo

package gpu

// #include "calls.h"
import "C"

import (
	"context"
	"sync"
	"sync/atomic"

	"go.uber.org/multierr"

	"github.com/gocudacore/cuda/internal/driver"
	"github.com/gocudacore/cuda/internal/driver/gpu/gate"
)

// The driver runs all of its own host functions on one thread. Ours run on goroutines, and each then writes a word of
// pinned memory, for which later work waits.

// hostCalls are a stream's. A stream that waits for a word takes up one of the GPU's few queues, so that wait is
// enqueued only when other work follows. Until then the Calls are hidden from the driver.
type hostCalls struct {
	// ahead sends calls that enqueue through enterAfterCalls.
	ahead atomic.Bool
	// hidden is the Call with which the stream's work ends, if the driver does not know of it.
	hidden atomic.Pointer[hostCall]

	// mu is held to change those and the rest, and so while the wait is enqueued.
	mu     sync.Mutex
	latest *hostCall
	// ended is a word that counts the Calls that have ended.
	ended driver.Ptr

	// unfinished has a token for each Call that has not.
	unfinished     chan struct{}
	makeUnfinished sync.Once
}

// maxUnfinishedCalls bounds a stream's goroutines, as a full queue would.
const maxUnfinishedCalls = 2048

type hostCall struct {
	number uint32
	done   chan struct{}
}

func (call *hostCall) isDone() bool {
	select {
	case <-call.done:
		return true
	default:
		return false
	}
}

func (s *stream) Call(f *driver.HostFunc) error {
	if err := s.c.lost(); err != nil {
		return err
	}
	h := &s.calls
	if h.hidden.Load() == nil { // One wait will serve this Call and those that follow it directly.
		if err := s.makeRoom(); err != nil {
			return err
		}
	}
	h.makeUnfinished.Do(func() { h.unfinished = make(chan struct{}, maxUnfinishedCalls) })
	h.unfinished <- struct{}{}
	if err := s.addCall(f); err != nil {
		<-h.unfinished
		return err
	}
	if s.fixed.Load() == 0 {
		return nil
	}
	return s.revealCalls() // C code can enqueue without us.
}

func (s *stream) addCall(f *driver.HostFunc) (err error) {
	h := &s.calls
	s.turn.Lock()
	defer s.turn.Unlock()
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.ended == 0 {
		if h.ended, err = s.c.takeSignal(); err != nil {
			return err
		}
	}
	var reached *event
	if h.hidden.Load() == nil {
		h.ahead.Store(true)
		s.gate.AwaitCalls()
		if reached, err = s.recordForCall(); err != nil {
			return err
		}
	}
	previous, call := h.latest, &hostCall{number: 1, done: make(chan struct{})}
	if previous != nil {
		call.number += previous.number
	}
	h.latest = call
	h.hidden.Store(call)
	go func(ended *atomic.Uint32) {
		defer func() { <-h.unfinished }()
		defer close(call.done)
		defer ended.Store(call.number)
		if previous != nil {
			<-previous.done
		}
		if reached != nil {
			persist(func() error { return s.c.unlessLost(reached.Sync(context.Background())) })
			logFailure(reached.Destroy())
		}
		if s.c.lost() == nil {
			f.Run()
		}
	}(wordAt(h.ended))
	return nil
}

func (s *stream) recordForCall() (*event, error) {
	e, err := s.c.newEvent(false)
	if err != nil {
		return nil, err
	}
	on, err := s.admit(gate.Brief)
	if err == nil {
		err = s.c.check("cuEventRecord", s.record(on, e))
		s.leave()
	}
	if err != nil {
		return nil, multierr.Append(err, e.Destroy())
	}
	return e, nil
}

// enterAfterCalls is enter for a stream with hidden Calls.
func (s *stream) enterAfterCalls() (C.CUstream, error) {
	h := &s.calls
	h.mu.Lock()
	defer h.mu.Unlock()
	on, err := s.admit(gate.Work)
	if err != nil {
		return 0, err
	}
	if call := h.hidden.Load(); call != nil && !call.isDone() {
		status := C.gc_cuStreamWaitValue32(s.c.handle, on, C.CUdeviceptr(h.ended), C.uint32_t(call.number), C.CU_STREAM_WAIT_VALUE_GEQ)
		if err := s.c.check("cuStreamWaitValue32", status); err != nil {
			s.leave()
			return 0, err
		}
		if s.borrowed {
			s.awaitRecord()
		}
	}
	h.hidden.Store(nil)
	h.ahead.Store(false)
	return on, nil
}

// revealCalls makes whatever is enqueued through the handle wait for the Calls so far.
func (s *stream) revealCalls() error {
	if !s.calls.ahead.Load() {
		return nil
	}
	_, err := s.enterAfterCalls()
	if err == nil {
		s.leave()
	}
	return err
}

// awaitCalls spares a copy that will wait anyway from revealing them.
func (s *stream) awaitCalls() {
	if call := s.calls.hidden.Load(); call != nil {
		<-call.done
	}
}

// releaseCalls gives the word back, once nothing writes it or waits for it.
func (s *stream) releaseCalls() error {
	if s.calls.ended == 0 {
		return nil
	}
	return s.whenDone(func() {
		if s.c.lost() == nil { // Otherwise a Call may be running still.
			s.c.putSignal(s.calls.ended)
		}
	})
}
