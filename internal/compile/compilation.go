package compile

import (
	"context"
	"sync"

	"github.com/gocudacore/cuda/internal/compile/diskcache"
)

// A compilation is one run of a job. It has a goroutine of its own, so that a caller can leave before NVRTC stops.
type compilation struct {
	cancel context.CancelFunc
	done   chan struct{}
	result *result
	err    error
	// callers is guarded by the lock of inProgress.
	callers int
}

func startCompilation(build func(context.Context) (*result, error)) *compilation {
	ctx, cancel := context.WithCancel(context.Background())
	c := &compilation{cancel: cancel, done: make(chan struct{})}
	go func() {
		defer close(c.done)
		c.result, c.err = build(ctx)
	}()
	return c
}

func (c *compilation) wait(ctx context.Context) (*result, error) {
	select {
	case <-c.done:
		return c.result, c.err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// buildAlone runs build for one caller.
func buildAlone(ctx context.Context, build func(context.Context) (*result, error)) (*result, error) {
	c := startCompilation(build)
	defer c.cancel()
	return c.wait(ctx)
}

// inProgress has the shared compilations that some caller waits for.
var inProgress = struct {
	sync.Mutex
	byKey map[diskcache.Key]*compilation
}{byKey: map[diskcache.Key]*compilation{}}

// buildShared runs build once for all the callers that have the same key. The last to leave cancels it, and a later
// caller then starts again.
func buildShared(ctx context.Context, key diskcache.Key, build func(context.Context) (*result, error)) (*result, error) {
	inProgress.Lock()
	c := inProgress.byKey[key]
	if c == nil || c.isDone() { // A header may have changed since a finished one read it.
		c = startCompilation(build)
		inProgress.byKey[key] = c
	}
	c.callers++
	inProgress.Unlock()

	defer func() {
		inProgress.Lock()
		defer inProgress.Unlock()
		if c.callers--; c.callers > 0 {
			return
		}
		c.cancel()
		if inProgress.byKey[key] == c {
			delete(inProgress.byKey, key)
		}
	}()
	return c.wait(ctx)
}

func (c *compilation) isDone() bool {
	select {
	case <-c.done:
		return true
	default:
		return false
	}
}
