// Package lifetime decides when a communicator may be called, when it is aborted and when it is freed.
//
// Calls run one at a time, between Enter and Leave, which is called their turn. One goroutine owns the handle: it watches
// for failures, and it alone aborts or destroys, which frees nothing until no call and no graph is left.
package lifetime

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/multierr"

	"github.com/gocudacore/cuda"
)

// A Handle is a communicator of the library.
type Handle interface {
	// Err returns a failure of the work in the background. It may run beside a call.
	Err() error
	// Abort unblocks all calls and kernels, calls waitUnused, and then frees the communicator.
	Abort(waitUnused func()) error
	Destroy() error
}

// ErrAborted is matched by every failure.
var ErrAborted = errors.New("the communicator was aborted")

// ErrRequested is the cause of a failure that the program asked for, and that Close does not report.
var ErrRequested = errors.New("Abort was called")

var errClosed = fmt.Errorf("the communicator is %w", cuda.ErrClosed)

const (
	// pollInterval bounds how late a failure, or the deadline of a blocked call, is noticed.
	pollInterval = 10 * time.Millisecond
	// graphGrace is how long Close waits for graphs that were just closed, which leave Graphs in the background, and for an idle GPU.
	graphGrace = 200 * time.Millisecond
)

// A Life is the state of one communicator.
type Life struct {
	// Graphs counts the graphs that recorded an operation. It may grow only between Enter and Leave.
	Graphs Counter
	// BeforeAbort, if it is set before Own, is called between a failure and the abort.
	BeforeAbort func()
	// WhenIdle, likewise, calls f when the GPU has no work, unless the context ends first. A Destroy would wait for that
	// work while it holds up every stream.
	WhenIdle func(ctx context.Context, f func()) error

	turn chan struct{}
	// callContext is that of the call whose turn it is. Polling it costs a call less than context.AfterFunc would.
	callMu      sync.Mutex
	callContext context.Context

	failed context.Context
	fail   context.CancelCauseFunc
	// refusing is set at the first of Close and Fail.
	refusing, closed atomic.Bool
	closing, drained chan struct{}

	freed chan struct{}
	// freeErr passes the result of freeing to Close, if that is still waiting.
	freeErr    chan error
	closeEnded chan struct{}
	// postponed is closed if freeing has to wait for other work, which Close does not.
	postponed chan struct{}
}

// New returns a Life that has no handle yet.
func New() *Life {
	l := &Life{
		turn: make(chan struct{}, 1), closing: make(chan struct{}), drained: make(chan struct{}),
		freed: make(chan struct{}), freeErr: make(chan error), closeEnded: make(chan struct{}), postponed: make(chan struct{}),
		BeforeAbort: func() {}, WhenIdle: func(_ context.Context, f func()) error {
			f()
			return nil
		},
	}
	l.failed, l.fail = context.WithCancelCause(context.Background())
	return l
}

// Own takes h, which is nil if there is nothing to free. It is called once. Until ready is closed, h is only aborted.
func (l *Life) Own(h Handle, ready <-chan struct{}) {
	go func() {
		err := l.supervise(h, ready)
		close(l.freed)
		if err == nil {
			close(l.freeErr)
			return
		}
		defer close(l.freeErr)
		if l.closed.Load() {
			select {
			case l.freeErr <- err:
				return
			case <-l.closeEnded:
			}
		}
		slog.Error("nccl: freeing a communicator failed", "error", err)
	}()
}

func (l *Life) supervise(h Handle, ready <-chan struct{}) error {
	if h == nil {
		select {
		case <-l.failed.Done():
			l.BeforeAbort()
		case <-l.drained:
		}
		return nil
	}
	ticker := time.NewTicker(pollInterval)
	defer ticker.Stop()
	var ticks <-chan time.Time
	var unused <-chan struct{}
	for drained := l.drained; l.failed.Err() == nil; {
		select {
		case <-l.failed.Done():
		case <-ready:
			ready, ticks = nil, ticker.C
		case <-ticks:
			l.poll(h)
		case <-drained:
			drained, unused = nil, l.Graphs.Zero()
		case <-unused:
			postpone := time.AfterFunc(graphGrace, func() { close(l.postponed) })
			var err error
			if l.WhenIdle(l.failed, func() {
				postpone.Stop()
				err = h.Destroy()
			}) == nil {
				return err
			}
			postpone.Stop()
		}
	}
	l.BeforeAbort()
	return h.Abort(func() {
		l.turn <- struct{}{}
		<-l.turn
		<-l.Graphs.Zero()
	})
}

func (l *Life) poll(h Handle) {
	l.callMu.Lock()
	if ctx := l.callContext; ctx != nil && ctx.Err() != nil {
		_ = l.Fail(fmt.Errorf("a call was still waiting for other ranks: %w", ContextError(ctx))) // Later calls return it.
	}
	l.callMu.Unlock()
	if err := h.Err(); err != nil {
		_ = l.Fail(err) // Later calls return it.
	}
}

// Enter waits for the turn. If ctx ends between then and Leave, the communicator fails.
func (l *Life) Enter(ctx context.Context) error {
	select {
	case l.turn <- struct{}{}:
	default:
		select {
		case l.turn <- struct{}{}:
		case <-ctx.Done():
			return fmt.Errorf("waiting for another goroutine's call: %w", ContextError(ctx))
		case <-l.failed.Done():
			return l.Err()
		case <-l.closing:
			return l.Err()
		}
	}
	if l.refusing.Load() {
		<-l.turn
		return l.Err()
	}
	l.setCallContext(ctx)
	return nil
}

// Leave ends the turn.
func (l *Life) Leave() {
	l.setCallContext(nil) //nolint:staticcheck // nil stands for no call.
	<-l.turn
}

func (l *Life) setCallContext(ctx context.Context) {
	l.callMu.Lock()
	l.callContext = ctx
	l.callMu.Unlock()
}

// Fail aborts the communicator in the background, and returns its first failure.
func (l *Life) Fail(cause error) error {
	if !errors.Is(cause, ErrAborted) {
		cause = fmt.Errorf("%w: %w", ErrAborted, cause)
	}
	l.fail(cause)
	l.refusing.Store(true)
	return l.Failure()
}

// Follow makes l fail when ctx ends, with its cause, until l is freed.
func (l *Life) Follow(ctx context.Context) {
	if ctx.Done() == nil {
		return
	}
	go func() {
		select {
		case <-ctx.Done():
			_ = l.Fail(context.Cause(ctx)) // Later calls return it.
		case <-l.freed:
		}
	}()
}

// Failed ends at the first failure, which is its cause.
func (l *Life) Failed() context.Context { return l.failed }

// Freed is closed once the handle is gone.
func (l *Life) Freed() <-chan struct{} { return l.freed }

// Failure returns the first failure, or nil.
func (l *Life) Failure() error {
	if l.failed.Err() == nil {
		return nil
	}
	return context.Cause(l.failed)
}

// Err says why calls are refused, or is nil.
func (l *Life) Err() error {
	if !l.refusing.Load() && l.failed.Err() == nil {
		return nil
	}
	if err := l.Failure(); err != nil {
		return err
	}
	return errClosed
}

// Close refuses new calls, waits for the one in progress and then for drain, and frees the handle, at once or
// after the last graph. If ctx ends first the communicator fails. A second Close does nothing.
func (l *Life) Close(ctx context.Context, drain func(context.Context) error) error {
	if l.closed.Swap(true) {
		return nil
	}
	defer close(l.closeEnded)
	l.refusing.Store(true)
	close(l.closing)

	stop := l.FailWhenDone(ctx, "closing, with work unfinished")
	var err error
	select {
	case l.turn <- struct{}{}:
		<-l.turn
		if l.failed.Err() == nil {
			err = drain(ctx)
		}
	case <-l.failed.Done():
	}
	if stop() {
		return l.unexpected()
	}
	close(l.drained)
	select {
	case <-l.Graphs.Zero():
	case <-time.After(graphGrace):
		return multierr.Combine(l.unexpected(), err)
	}
	select {
	case freeErr := <-l.freeErr:
		return multierr.Combine(l.unexpected(), err, freeErr)
	case <-l.postponed:
		return multierr.Combine(l.unexpected(), err)
	case <-ctx.Done():
		return multierr.Combine(l.unexpected(), err, fmt.Errorf("NCCL is still freeing the communicator, "+
			"which waits for this host's other ranks: %w", ContextError(ctx)))
	}
}

func (l *Life) unexpected() error {
	if err := l.Failure(); !errors.Is(err, ErrRequested) {
		return err
	}
	return nil
}

// FailWhenDone makes l fail if ctx ends before stop is called. stop reports whether it has.
func (l *Life) FailWhenDone(ctx context.Context, doing string) (stop func() (ended bool)) {
	fail := func() { _ = l.Fail(fmt.Errorf("%s: %w", doing, ContextError(ctx))) } // The caller reads Failure.
	cancel := context.AfterFunc(ctx, fail)
	return func() bool {
		if cancel() && ctx.Err() == nil {
			return false
		}
		fail()
		return true
	}
}

// ContextError matches both the error and the cause of a context that has ended.
func ContextError(ctx context.Context) error {
	if cause := context.Cause(ctx); !errors.Is(cause, ctx.Err()) {
		return fmt.Errorf("%w (%w)", ctx.Err(), cause)
	}
	return context.Cause(ctx)
}
