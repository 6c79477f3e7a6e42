package nvlib

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gocudacore/cuda"
	"github.com/gocudacore/cuda/cudatest"
)

func TestPlanningHoldsUpRecordingOnItsOwnGPUAlone(t *testing.T) {
	dev := cudatest.Device(t)
	own, other := recordingOn(dev.Properties().Ordinal), recordingOn(dev.Properties().Ordinal+1)
	other.Lock()
	defer other.Unlock()
	captured := make(chan error, 1)
	require.NoError(t, Prepare(dev.Stream(), func() error {
		go func() {
			_, err := dev.Capture(func(s *cuda.Stream) error { return Native(s, nil, nil, func(uintptr) error { return nil }) })
			captured <- err
		}()
		// A reader is refused once a writer waits.
		for own.TryRLock() {
			own.RUnlock()
			time.Sleep(time.Millisecond)
		}
		assert.Empty(t, captured)
		return nil
	}))
	assert.NoError(t, <-captured)
}
