//go:build linux && cgo

package gpu

// #include "calls.h"
import "C"

import (
	"github.com/gocudacore/cuda/internal/driver"
	"github.com/gocudacore/cuda/internal/driver/gpu/gate"
	"github.com/gocudacore/cuda/internal/sys/tasks"
)

// A limit bounds the threads inside a kind of driver call. Go starts a thread for each goroutine that is kept
// waiting in C, and the driver's own locks are enough to keep thousands waiting.
type limit chan struct{}

// threads are one GPU's limits. Each GPU has its own, because one may stay busy until another is given work.
type threads struct {
	// slow calls can take milliseconds.
	slow limit
	// brief calls are those that any number of waiting goroutines make at once.
	brief limit
	// pinning has a limit of its own, so that slow calls hold up no copy.
	pinning limit
	// enqueues block if the driver's queue fills despite depth. Only streams that are oneOfMany keep to this limit, which is reached
	// only when all of the GPU's own queues are full.
	enqueues *tasks.Semaphore
	// probing asks whether the context is lost.
	probing limit
}

func newThreads() threads {
	return threads{
		slow: make(limit, 8), brief: make(limit, 8), pinning: make(limit, 4), enqueues: tasks.NewSemaphore(hardwareQueues),
		probing: make(limit, 1),
	}
}

func (l limit) do(call func() C.CUresult) C.CUresult {
	l <- struct{}{}
	status := call()
	<-l
	return status
}

// fewStreams can each have a thread in the driver, which spares their calls the cost of a limit.
const fewStreams = 16

// enter begins a call that enqueues, and leave ends it. They bound the threads in such calls, on all streams together.
func (s *stream) enter(kind gate.Kind) (C.CUstream, error) {
	on, err := s.admit(kind)
	// A Call sets this and then waits for the calls in progress, so at least one side sees the other.
	if s.calls.ahead.Load() && err == nil {
		s.leave()
		return s.enterAfterCalls()
	}
	return on, err
}

func (s *stream) admit(kind gate.Kind) (C.CUstream, error) {
	handle, err := s.gate.Enter(kind)
	if s.oneOfMany && err == nil {
		s.c.enqueues.Acquire()
	}
	return C.CUstream(handle), err
}

func (s *stream) leave() {
	if s.oneOfMany {
		s.c.enqueues.Release()
	}
	s.gate.Leave()
}

func (s *stream) enqueue(kind gate.Kind, name string, call func(C.CUstream) C.CUresult) error {
	on, err := s.enter(kind)
	if err != nil {
		return err
	}
	status := call(on)
	if s.borrowed && kind == gate.Work {
		s.awaitRecord()
	}
	s.leave()
	return s.c.check(name, status)
}

// inTurn is enqueue for one thread of the stream at a time, so that a full stream cannot use up the limit.
func (s *stream) inTurn(kind gate.Kind, name string, call func(C.CUstream) C.CUresult) error {
	if kind == gate.Work {
		if err := s.makeRoom(); err != nil {
			return err
		}
	}
	s.turn.Lock()
	defer s.turn.Unlock()
	return s.enqueue(kind, name, call)
}

// enqueueOn gives work to one of this back end's streams.
func enqueueOn(s driver.Stream, name string, call func(C.CUstream) C.CUresult) error {
	return s.(*stream).inTurn(gate.Work, name, call)
}
