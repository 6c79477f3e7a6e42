//go:build linux && cgo

package gpu

// #include "calls.h"
import "C"

import (
	"context"
	"errors"
	"log/slog"
	"runtime"
	"sync"
	"time"

	"go.uber.org/multierr"

	"github.com/gocudacore/cuda/internal/driver/poll"
)

// spinTime is how long a waiter keeps its thread before it parks on the poller.
const spinTime = 200 * time.Microsecond

// With maxParked goroutines on the poller the device is far behind, and spinning would only delay their deadlines.
const maxParked = 128

// maxSpinners leaves a processor for other goroutines, however many wait.
var maxSpinners = int32(max(1, min(runtime.GOMAXPROCS(0)-1, 16)))

// streamWaits is the state of a stream's Sync and After. The zero value is ready.
type streamWaits struct {
	// marking is held while an event is recorded for the poller. It is a channel so that a deadline can end the wait for it.
	marking     chan struct{}
	makeMarking sync.Once
	// detached counts the waits that may have outlived their callers, and still use the handle.
	detached sync.WaitGroup
	// closing keeps Destroy and whenDoneOrDestroyed apart.
	closing   sync.RWMutex
	destroyed bool
}

func (s *stream) Sync(ctx context.Context) error {
	// The owner of a borrowed stream may destroy it as soon as we return.
	if ctx.Done() == nil || s.borrowed {
		rest, err := s.startSync(ctx)
		return rest.Finish(ctx, err)
	}
	s.waits.detached.Add(1)
	return poll.Detach(ctx, func() (poll.Rest, error) {
		defer s.waits.detached.Done()
		return s.startSync(ctx)
	})
}

func (s *stream) startSync(ctx context.Context) (poll.Rest, error) {
	if call := s.calls.hidden.Load(); call != nil {
		return func(ctx context.Context) error {
			select {
			case <-call.done:
			case <-ctx.Done():
				if !call.isDone() {
					return ctx.Err()
				}
			}
			return s.c.lost()
		}, nil
	}
	if s.c.printers.Load() == 0 {
		done, err := s.query(func(on C.CUstream) C.CUresult {
			return s.c.spinning(ctx, func(budget C.long) C.CUresult { return s.c.spinOnStream(on, budget) })
		})
		if done || err != nil {
			return nil, err
		}
		return s.joinPoller(ctx)
	}
	steps := s.prints.steps.Load()
	rest, err := s.joinPoller(ctx)
	if rest == nil && err == nil {
		s.prints.covered.Store(steps &^ 1) // an odd count is a launch in progress
	}
	return rest, err
}

// query asks whether the work that the driver has is done.
func (s *stream) query(ask func(C.CUstream) C.CUresult) (bool, error) {
	on := s.gate.BeginQuery()
	if on == 0 {
		return true, s.c.lost()
	}
	defer s.gate.EndQuery()
	return s.c.ready("cuStreamQuery", ask(C.CUstream(on)))
}

// Idle implements driver.Idler.
func (s *stream) Idle() (bool, error) {
	if call := s.calls.hidden.Load(); call != nil {
		return call.isDone(), s.c.lost()
	}
	return s.query(func(on C.CUstream) C.CUresult { return s.c.spinOnStream(on, 0) })
}

func (s *stream) joinPoller(ctx context.Context) (rest poll.Rest, err error) {
	e, err := s.mark(ctx, func(e *event) { rest = s.c.poller.Join(s.id, e.watch()) })
	if err != nil {
		return nil, err
	}
	defer func() { logFailure(e.Destroy()) }()
	return e.withOutput(ctx, rest, nil)
}

func (s *stream) After(f func()) error {
	if call := s.calls.hidden.Load(); call != nil {
		go func() {
			<-call.done
			f()
		}()
		return nil
	}
	if s.gate.BeginQuery() == 0 {
		go f()
		return nil
	}
	defer s.gate.EndQuery()
	e, err := s.mark(context.Background(), func(e *event) { s.c.poller.After(s.id, backgroundEvent{e.watch()}, f) })
	if err == nil {
		logFailure(e.Destroy())
	}
	return err
}

// whenDone is After for a stream that may be borrowed, and destroyed by its owner.
func (s *stream) whenDone(f func()) error {
	if !s.borrowed {
		return s.c.unlessLost(s.After(f))
	}
	if e, ok := s.latest.watch(); ok {
		s.c.poller.After(uintptr(e.handle), backgroundEvent{e}, f)
	} else {
		f()
	}
	return nil
}

// whenDoneOrDestroyed is for a caller that does not hold the stream. The core destroys one only after its work.
func (s *stream) whenDoneOrDestroyed(f func()) error {
	s.waits.closing.RLock()
	defer s.waits.closing.RUnlock()
	if s.waits.destroyed {
		f()
		return nil
	}
	return s.whenDone(f)
}

// mark records an event and calls watch while it holds marking, so that the poller gets events in the stream's order.
func (s *stream) mark(ctx context.Context, watch func(*event)) (*event, error) {
	w := &s.waits
	w.makeMarking.Do(func() { w.marking = make(chan struct{}, 1) })
	select {
	case w.marking <- struct{}{}:
		defer func() { <-w.marking }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	e, err := s.c.newEvent(false)
	if err != nil {
		return nil, err
	}
	if err := s.Record(e); err != nil {
		return nil, multierr.Append(err, e.Destroy())
	}
	watch(e)
	return e, nil
}

func (e *event) Sync(ctx context.Context) error {
	if ctx.Done() == nil {
		rest, err := e.startSync(ctx)
		return rest.Finish(ctx, err)
	}
	held := e.watch()
	return poll.Detach(ctx, func() (poll.Rest, error) {
		defer held.Release()
		return e.startSync(ctx)
	})
}

func (e *event) startSync(ctx context.Context) (rest poll.Rest, err error) {
	done, err := e.c.ready("cuEventQuery", e.c.spinning(ctx, func(budget C.long) C.CUresult {
		return e.spin(budget)
	}))
	if !done && err == nil {
		rest = e.c.poller.Join(uintptr(e.handle), e.watch())
	}
	return e.withOutput(ctx, rest, err)
}

// withOutput returns rest and err as they are if no loaded module can print. Otherwise it finishes the wait, and writes out
// what kernels printed.
func (e *event) withOutput(ctx context.Context, rest poll.Rest, err error) (poll.Rest, error) {
	if e.c.printers.Load() == 0 {
		return rest, err
	}
	// After a fault, what the kernel printed is still written out, as it helps to find the cause.
	if err = rest.Finish(ctx, err); err != nil && e.c.lost() == nil {
		return nil, err
	}
	return nil, e.flushOutput()
}

// spinning calls query with the time that it may spin for, which is 0 if trySpinning declines.
func (c *Context) spinning(ctx context.Context, query func(nanoseconds C.long) C.CUresult) C.CUresult {
	if status, spun := c.trySpinning(ctx, query); spun {
		return status
	}
	return c.brief.do(func() C.CUresult { return query(0) })
}

// trySpinning calls query only if it may spin.
func (c *Context) trySpinning(ctx context.Context, query func(nanoseconds C.long) C.CUresult) (status C.CUresult, spun bool) {
	if spun = c.spinners.Add(1) <= maxSpinners && ctx.Err() == nil && c.poller.Waiting() < maxParked; spun {
		status = query(C.long(spinTime))
	}
	c.spinners.Add(-1)
	return status, spun
}

func (c *Context) ready(call string, status C.CUresult) (bool, error) {
	if status == C.CUDA_ERROR_NOT_READY || status == C.CUDA_SUCCESS {
		// Work that ended before a fault may still read as done, and its results are gone all the same.
		return status == C.CUDA_SUCCESS, c.lost()
	}
	return false, c.failed(call, status)
}

// A watchedEvent is a poll.Probe that keeps its event from being freed until Release.
type watchedEvent struct{ *event }

func (e *event) watch() watchedEvent {
	e.uses.Retain()
	return watchedEvent{e}
}

func (w watchedEvent) Release() {
	if w.uses.Release() {
		logFailure(w.free())
	}
}

// A backgroundEvent is After's probe. No caller can receive its error, and memory is freed when its watch ends, so Done logs
// a failure and queries once more.
type backgroundEvent struct{ watchedEvent }

func (u backgroundEvent) Done() (bool, error) {
	done, err := u.event.Done()
	if u.c.unlessLost(err) == nil {
		return done, err
	}
	logFailure(err)
	return u.event.Done()
}

// persist is for a call whose failure no caller is left to receive, and that must not be skipped.
func persist(call func() error) {
	for range 3 {
		err := call()
		if logFailure(err); err == nil {
			return
		}
	}
}

// logFailure reports what no caller is left to receive.
func logFailure(err error) {
	if err != nil {
		slog.Error("cuda: a call of the driver failed", "error", err)
	}
}

// observe synchronizes with the event if it is done within patience. Only then can a trim release the frees before it.
func (e *event) observe(patience time.Duration) (done bool, err error) {
	if done, err = e.c.ready("cuEventQuery", e.spin(C.long(patience))); !done || err != nil {
		return false, err
	}
	return true, e.synchronize()
}

// synchronize calls cuEventSynchronize. The event must be done, so that the call does not block.
func (e *event) synchronize() error {
	return e.c.check("cuEventSynchronize", e.c.brief.do(func() C.CUresult {
		return e.c.besideWaits(func() C.CUresult { return C.gc_cuEventSynchronize(e.c.handle, e.handle) })
	}))
}

func (e *event) spin(nanoseconds C.long) C.CUresult {
	return e.c.besideWaits(func() C.CUresult { return C.gc_spin_event(e.c.handle, e.handle, nanoseconds) })
}

func (c *Context) spinOnStream(on C.CUstream, nanoseconds C.long) C.CUresult {
	return c.besideWaits(func() C.CUresult { return C.gc_spin_stream(c.handle, on, nanoseconds) })
}

// besideWaits makes a call that the gate does not hold back, and that an abandoned wait can make at any time.
func (c *Context) besideWaits(call func() C.CUresult) C.CUresult {
	c.waits.RLock()
	defer c.waits.RUnlock()
	if c.gone {
		return C.CUDA_SUCCESS
	}
	return call()
}

// withoutWaits is for an Exclusive release. Driver 580 can crash if a wait meets the destruction of a pool, or the
// unloading of a module whose output it is writing.
func (c *Context) withoutWaits(call func() C.CUresult) C.CUresult {
	c.waits.Lock()
	defer c.waits.Unlock()
	return call()
}

// ended is for the gate, which can do nothing about a failed query but go on.
func (c *Context) ended(done bool, err error) bool {
	if !errors.Is(err, context.Canceled) && !errors.Is(err, context.DeadlineExceeded) {
		logFailure(c.unlessLost(err))
	}
	return done || err != nil
}
