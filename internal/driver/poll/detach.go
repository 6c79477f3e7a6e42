package poll

import (
	"context"
	"time"
)

// A Rest is what is left of a wait once it has joined the poller. It must be called, and makes no call of C.
type Rest func(context.Context) error

// Finish ends a wait whose start gave r, which is nil if nothing is left, and err.
func (r Rest) Finish(ctx context.Context, err error) error {
	if r == nil {
		return err
	}
	return r(ctx)
}

// grace lets a start that is not stuck give its own answer, so that finished work reads as finished under any context.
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
