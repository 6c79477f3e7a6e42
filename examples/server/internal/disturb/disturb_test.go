package disturb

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

func TestOnlyTheChosenRun(t *testing.T) {
	chosen, err := Choose("events,streams")
	require.NoError(t, err)
	report, err := During(t.Context(), cudatest.DeviceWith(t, nil), chosen, func(context.Context) error { return nil })
	require.NoError(t, err)
	assert.Regexp(t, `^disturbance .*\nevents .*\nstreams .*\n$`, report)
}

func TestAFailureEndsTheRun(t *testing.T) {
	broken := errors.New("broken")
	third := Disturbance{"third", time.Millisecond, func(_ *cuda.Stream, n int) error { return map[int]error{2: broken}[n] }}
	_, err := During(t.Context(), cudatest.DeviceWith(t, nil), []Disturbance{third}, func(ctx context.Context) error {
		<-ctx.Done()
		return ctx.Err()
	})
	require.ErrorIs(t, err, broken)
	assert.ErrorContains(t, err, "disturbance third")
}
