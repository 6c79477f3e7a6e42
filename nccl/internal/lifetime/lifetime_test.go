package lifetime

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gocudacore/cuda"
	"github.com/gocudacore/cuda/cudatest"
)

// A handle reports each step of its end.
type handle struct {
	steps      chan string
	background chan error
	destroyErr error
}

func (h *handle) Err() error {
	select {
	case err := <-h.background:
		return err
	default:
		return nil
	}
}

func (h *handle) Abort(waitUnused func()) error {
	h.steps <- "aborted"
	waitUnused()
	h.steps <- "freed"
	return nil
}

func (h *handle) Destroy() error {
	h.steps <- "destroyed"
	return h.destroyErr
}

// expect wants the steps to come, and then no other for a while.
func (h *handle) expect(t *testing.T, steps ...string) {
	t.Helper()
	for _, want := range steps {
		select {
		case got := <-h.steps:
			require.Equal(t, want, got)
		case <-time.After(time.Minute):
			require.Fail(t, "never "+want)
		}
	}
	time.Sleep(3 * pollInterval)
	require.Empty(t, h.steps)
}

func start(t *testing.T) (*Life, *handle) {
	t.Parallel()
	l, h, ready := New(), &handle{steps: make(chan string, 4), background: make(chan error, 1)}, make(chan struct{})
	close(ready)
	l.Own(h, ready)
	return l, h
}

func TestCloseLeavesFreeingUntilTheGPUIsIdle(t *testing.T) {
	t.Parallel()
	l, h, idle := New(), &handle{steps: make(chan string, 1)}, make(chan struct{})
	l.WhenIdle = func(_ context.Context, f func()) error {
		<-idle
		f()
		return nil
	}
	l.Own(h, nil)
	require.NoError(t, l.Close(t.Context(), drained))
	h.expect(t)
	close(idle)
	h.expect(t, "destroyed")
}

func drained(context.Context) error { return nil }

func soon(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), pollInterval)
	t.Cleanup(cancel)
	return ctx
}

func graphOf(t *testing.T, l *Life) *cuda.Graph {
	graph, err := cudatest.Device(t).Capture(func(s *cuda.Stream) error { return errors.Join(l.Graphs.Add(s), l.Graphs.Add(s)) })
	require.NoError(t, err)
	return graph
}

func TestCloseWaitsForTheCall(t *testing.T) {
	l, h := start(t)
	h.destroyErr = errors.New("mine")
	require.NoError(t, l.Enter(t.Context()))
	closed := make(chan error)
	go func() { closed <- l.Close(t.Context(), drained) }()
	require.ErrorIs(t, l.Enter(t.Context()), cuda.ErrClosed)
	h.expect(t)
	l.Leave()
	require.ErrorIs(t, <-closed, h.destroyErr)
	h.expect(t, "destroyed")
	require.NoError(t, l.Close(t.Context(), drained))
}

func TestGraphDelaysFreeing(t *testing.T) {
	l, h := start(t)
	graph := graphOf(t, l)
	require.NoError(t, l.Close(t.Context(), drained))
	h.expect(t)
	require.NoError(t, graph.Close())
	h.expect(t, "destroyed")
}

func TestClosedCanStillFail(t *testing.T) {
	l, h := start(t)
	graph, cause := graphOf(t, l), errors.New("mine")
	require.NoError(t, l.Close(t.Context(), drained))
	h.background <- cause
	h.expect(t, "aborted")
	require.ErrorIs(t, l.Err(), cause)
	require.ErrorIs(t, l.Err(), ErrAborted)
	require.NoError(t, graph.Close())
	h.expect(t, "freed")
}

func TestDeadlineOfABlockedCall(t *testing.T) {
	l, h := start(t)
	require.NoError(t, l.Enter(soon(t)))
	h.expect(t, "aborted")
	require.ErrorIs(t, l.Enter(t.Context()), context.DeadlineExceeded)
	l.Leave()
	h.expect(t, "freed")
	require.ErrorIs(t, l.Close(t.Context(), drained), ErrAborted)
}

func TestDeadlineOutsideACallIsHarmless(t *testing.T) {
	l, h := start(t)
	ctx, cancel := context.WithCancel(t.Context())
	require.NoError(t, l.Enter(ctx))
	require.ErrorIs(t, l.Enter(soon(t)), context.DeadlineExceeded)
	l.Leave()
	cancel()
	h.expect(t)
	require.NoError(t, l.Close(t.Context(), drained))
}

func TestDeadlineOfClose(t *testing.T) {
	l, h := start(t)
	err := l.Close(soon(t), func(ctx context.Context) error {
		<-ctx.Done()
		return ctx.Err()
	})
	require.ErrorIs(t, err, context.DeadlineExceeded)
	h.expect(t, "aborted", "freed")
}

func TestFollow(t *testing.T) {
	l, h := start(t)
	leader := New()
	l.Follow(leader.Failed())
	failure := leader.Fail(errors.New("first"))
	h.expect(t, "aborted", "freed")
	assert.Equal(t, failure, l.Fail(errors.New("second")))
}
