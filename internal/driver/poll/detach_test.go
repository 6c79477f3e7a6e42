package poll

import (
	"context"
	"io"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestDetachGivesTheWaitsResult(t *testing.T) {
	require.ErrorIs(t, Detach(t.Context(), func() (Rest, error) { return nil, io.EOF }), io.EOF)
	require.ErrorIs(t, Detach(t.Context(), func() (Rest, error) { return func(context.Context) error { return io.EOF }, nil }), io.EOF)
}

func TestDetachLeavesAStuckStartToFinishAlone(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), time.Millisecond)
	defer cancel()
	unstick, finished := make(chan struct{}), make(chan error)
	err := Detach(ctx, func() (Rest, error) {
		<-unstick
		return func(ctx context.Context) error {
			finished <- ctx.Err()
			return nil
		}, nil
	})
	require.ErrorIs(t, err, context.DeadlineExceeded)
	close(unstick)
	require.ErrorIs(t, <-finished, context.DeadlineExceeded)
}
