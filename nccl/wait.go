package nccl

import (
	"context"
	"errors"
	"time"

	"go.uber.org/multierr"

	"github.com/gocudacore/cuda"
	"github.com/gocudacore/cuda/internal/errclass"
)

// Wait waits for the work on s, a graph's too, and aborts the communicator if ctx ends first. Unlike
// [cuda.Stream.Sync], it returns the communicator's failure even if that work had finished.
func (c *Comm) Wait(ctx context.Context, s *cuda.Stream) error { return failed("Wait", c.wait(ctx, s)) }

func (c *Comm) wait(ctx context.Context, s *cuda.Stream) error {
	if ctx == nil {
		return checkContext(ctx)
	}
	if err := c.checkWaiting(ctx, s); err != nil {
		return err
	}
	if ctx.Done() == nil {
		err := s.Sync()
		return c.reported(s, c.withFailure(err))
	}
	stop := c.life.FailWhenDone(ctx, "waiting for other ranks")
	err := s.SyncContext(ctx)
	stop()
	return c.reported(s, c.withFailure(err))
}

// Barrier returns when every rank has called it and the work on its s is done. It waits as [Comm.Wait] does.
func (c *Comm) Barrier(ctx context.Context, s *cuda.Stream) error {
	if err := checkContext(ctx); err != nil {
		return failed("Barrier", err)
	}
	if err := c.checkWaiting(ctx, s); err != nil {
		return failed("Barrier", err)
	}
	token, err := s.Alloc(cuda.Int32)
	if err != nil {
		return failed("Barrier", err)
	}
	if err = c.issue(ctx, &operation{kind: allReduce, stream: s, dst: token, src: token}); err == nil {
		err = c.wait(ctx, s)
	}
	return failed("Barrier", multierr.Append(err, token.Close()))
}

// await runs a call that waits for all ranks, and then finally. It returns when ctx ends, whatever NCCL does.
func (c *Comm) await(ctx context.Context, s *cuda.Stream, doing string, call func() error, finally func()) error {
	if err := c.life.Enter(ctx); err != nil {
		finally()
		return err
	}
	stop := c.life.FailWhenDone(ctx, doing)
	done := make(chan struct{})
	go func() {
		defer close(done)
		defer c.life.Leave()
		defer finally()
		// Native makes the context current, but keeps the Device from closing; so it must not outlast an abort by long.
		if err := s.Native(nil, nil, func(uintptr) (err error) {
			_ = c.life.WhenIdle(c.life.Failed(), func() { err = call() }) // Only a failure, which is read below, ends its wait.
			return err
		}); err != nil {
			_ = c.life.Fail(err) // Read below.
		}
	}()
	select {
	case <-done:
	case <-c.life.Failed().Done():
		select {
		case <-done:
		case <-time.After(unwindTimeout):
		}
	}
	stop()
	return c.life.Failure()
}

// unwindTimeout is how long an aborted call is given to return.
const unwindTimeout = time.Second

func (c *Comm) checkWaiting(ctx context.Context, s *cuda.Stream) error {
	if err := c.checkStream(s); err != nil {
		return err
	}
	if s.Capturing() {
		return errclass.Invalid("waiting cannot be recorded in a graph; wait for the stream that launches it")
	}
	if g := groupOf(ctx); g != nil && g.isOpen() {
		return errInsideAGroup
	}
	return nil
}

// withFailure adds the communicator's failure to what a wait returned, which may be a Call's that is never given again.
func (c *Comm) withFailure(err error) error {
	failure := c.life.Failure()
	if errors.Is(failure, err) {
		return failure
	} else if errors.Is(err, failure) {
		return err
	}
	return multierr.Append(failure, err)
}
