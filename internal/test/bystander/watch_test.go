package bystander

import (
	"io"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gocudacore/cuda"
)

func TestAWatchReportsWhatIsStuckAndGoesOn(t *testing.T) {
	dev, err := cuda.OpenCPU(nil)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, dev.Close()) })
	w := NewWatch(t, dev)
	defer w.Close()
	patience := w.patience

	w.patience = 100 * time.Millisecond
	require.ErrorIs(t, w.Returns(dev.Sync), ErrHeldUp)
	err = w.Returns(func() error { return w.Block(w.loop.stream) })
	require.ErrorContains(t, err, "the bystander is stopped")
	require.ErrorContains(t, err, "(*Loop).run")

	w.patience = patience
	require.NoError(t, w.MayWait(dev.Sync))
	require.NoError(t, w.Returns(dev.Stream().Sync))
	require.ErrorIs(t, w.Returns(func() error { panic(io.EOF) }), io.EOF)
}
