package slots

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// start takes a slot for a call that runs until release, whether or not it is cancelled.
func start(t *testing.T, l *Limit) (cancel, release func()) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	release, err := l.Acquire(ctx)
	require.NoError(t, err)
	return cancel, release
}

func requireFull(t *testing.T, l *Limit) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
	defer cancel()
	_, err := l.Acquire(ctx)
	require.ErrorIs(t, err, context.DeadlineExceeded)
}

func TestCancelledCallsMakeRoomUpToALimit(t *testing.T) {
	l := New(1, 2)
	var releases []func()
	for range 3 {
		cancel, release := start(t, l)
		requireFull(t, l)
		cancel()
		releases = append(releases, release)
	}
	requireFull(t, l)

	releases[0]() // The third takes its place.
	_, release := start(t, l)
	requireFull(t, l)
	release()
	releases[1]()
	releases[2]()
	require.Eventually(t, func() bool { return len(l.wanted)+len(l.cancelled) == 0 }, time.Minute, time.Millisecond)
}

func TestACancelledCallThatFoundNoRoomFreesItsSlot(t *testing.T) {
	l := New(1, 0)
	for range 100 {
		cancel, release := start(t, l)
		cancel()
		release()
	}
}

func TestACancelledCallNeverStarts(t *testing.T) {
	l := New(1, 1)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	for range 100 {
		_, err := l.Acquire(ctx)
		require.ErrorIs(t, err, context.Canceled)
	}
	require.Empty(t, l.wanted)
}
