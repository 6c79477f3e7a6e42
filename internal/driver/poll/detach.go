package poll

import (
	"context"
	"time"
)

// A Rest is the second half of a wait, which blocks on the poller. It must be called, and it makes no call of C.
type Rest func(context.Context) error

// Finish calls r. If r is nil, the wait ended in its first half, and Finish returns that half's err.
func (r Rest) Finish(ctx context.Context, err error) error {
	if r == nil {
		return err
	}
	return r(ctx)
}

// grace is how long Detach still waits for start after ctx ends, so that finished work reads as finished under any context.
const grace = 200 * time.Microsecond

// Detach starts a wait on another goroutine and finishes it, or returns ctx's error soon after ctx ends, even if start
// is stuck in C. start then goes on by itself, so it must hold whatever it uses.
func Detach(ctx context.Context, start func() (Rest, error)) error {
	started := make(chan func() error, 1)
	go func() {
		rest, err := start()
		started <- func() error { return rest.Finish(ctx, err) }
	}()
	select {
	case finish := <-started:
		return finish()
	case <-ctx.Done():
	}
	select {
	case finish := <-started:
		return finish()
	case <-time.After(grace):
		go func() { _ = (<-started)() }() // the caller has its answer
		return ctx.Err()
	}
}
