package nccl

import (
	"context"
	"errors"

	"github.com/gocudacore/cuda"
	"github.com/gocudacore/cuda/nccl/internal/lifetime"
)

// Abort makes this rank's operations and blocked calls give up, and frees the communicator in the background. It
// never blocks. To put one deadline on all that a job does, use context.AfterFunc(ctx, comm.Abort).
func (c *Comm) Abort() {
	if !c.isZero() {
		_ = c.life.Fail(lifetime.ErrRequested) // Later calls return it.
	}
}

// Close is [Comm.Shutdown] with a limit of 30 seconds.
func (c *Comm) Close() error {
	ctx, cancel := context.WithTimeout(context.Background(), closeTimeout)
	defer cancel()
	return failed("Close", c.shutdown(ctx))
}

// Shutdown refuses further operations, waits for the Device's work so far, and frees the communicator. If ctx
// ends first, it aborts. Graphs that recorded operations can still be launched, and waited for with [Comm.Wait];
// the freeing then follows the last one's Close, in the background. So close the graphs first if the process is to
// exit, or a rank that is still receiving may fail. It is also left until later if other work keeps the GPU busy.
// Shutdown returns the communicator's failure, unless that was [Comm.Abort]. A second call does nothing.
func (c *Comm) Shutdown(ctx context.Context) error {
	if ctx == nil {
		return failed("Shutdown", checkContext(ctx))
	}
	return failed("Shutdown", c.shutdown(ctx))
}

func (c *Comm) shutdown(ctx context.Context) error {
	if c.isZero() {
		return errZeroComm
	}
	err := c.life.Close(ctx, c.drain)
	if failure := c.life.Failure(); failure != nil && c.session != nil {
		c.session.Leave(failure)
	}
	return c.reported(nil, err)
}

func (c *Comm) drain(ctx context.Context) error {
	c.lastStream = nil
	err := c.dev.SyncContext(ctx)
	if errors.Is(err, cuda.ErrClosed) {
		err = nil
		for _, users := range []*lifetime.Counter{c.streams, &c.life.Graphs} {
			select {
			case <-users.Zero():
			case <-ctx.Done():
			}
		}
	}
	if c.session != nil && ctx.Err() == nil {
		c.session.Leave(c.life.Failure())
	}
	return err
}
