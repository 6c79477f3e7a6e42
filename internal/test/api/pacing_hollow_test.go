//go:build linux && cgo

package api_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/gocudacore/cuda"
)

func TestAClosedBufferThatADroppedTextureHeldIsGarbage(t *testing.T) {
	if !onHollowDriver(t) {
		return
	}
	dev := openGPU(t, 0)
	drop := func() error {
		b := must(dev.Stream().Alloc(cuda.Float32, pacedBytes/4))
		defer b.Close()
		return errorOf(b.NewTexture(nil))
	}
	showGarbage(t, dev, 15, drop)
	for range 200 {
		require.NoError(t, drop())
		time.Sleep(100 * time.Microsecond) // A Texture is destroyed after the collection, on a goroutine of its own.
		require.LessOrEqual(t, dev.Stats().BytesInUse, 1280<<20)
	}
}
