//go:build linux && cgo

package api_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gocudacore/cuda"
	"github.com/gocudacore/cuda/internal/test/inject"
)

// closeAndWait returns once the memory of buffers is back where it came from.
func closeAndWait(t *testing.T, dev *cuda.Device, buffers ...*cuda.Buffer) {
	before := len(unreleased(dev))
	require.NoError(t, cuda.Close(buffers))
	require.True(t, eventually(func() bool { return len(unreleased(dev)) == before-len(buffers) }))
}

func TestThePinnedCacheMakesRoomForWhatIsInUse(t *testing.T) {
	if !onHollowDriver(t) {
		return
	}
	dev, counts := openGPU(t, 0), must(inject.OpenHollowCounts())
	closeAndWait(t, dev, must(dev.Stream().AllocPinned(cuda.Uint8, 250<<20)))
	for range 20 {
		closeAndWait(t, dev, must(dev.Stream().AllocPinned(cuda.Uint8, 1<<20)))
	}
	assert.EqualValues(t, 2, counts.HostAllocations.Load())
	assert.True(t, eventually(func() bool { return counts.HostFrees.Load() == 1 }))
}

func TestAHostPoolWithALimitDoesNotKeepThatMuchInEverySize(t *testing.T) {
	if !onHollowDriver(t) {
		return
	}
	const limit = 16 << 20
	dev := openGPU(t, 0)
	for _, kind := range []cuda.MemoryKind{cuda.PinnedMemory, cuda.ManagedMemory} {
		pool := must(dev.NewPool(&cuda.PoolOptions{Kind: kind, MaxBytes: limit}))
		for bytes := 1 << 20; bytes <= limit; bytes += bytes / 8 {
			batch := make([]*cuda.Buffer, limit/bytes)
			for i := range batch {
				batch[i] = must(dev.Stream().AllocFrom(pool, cuda.Uint8, bytes))
			}
			closeAndWait(t, dev, batch...)
		}
		assert.InDelta(t, 3*limit/2, must(pool.Stats()).BytesReserved, limit/2, kind)
	}
}

func TestAnotherGPUsArrayIsOrderedWithThatGPUsStream(t *testing.T) {
	if !onHollowDriver(t) {
		return
	}
	here, there, counts := openGPU(t, 0), openGPU(t, 1), must(inject.OpenHollowCounts())
	s, theirs := here.Stream(), must(there.Stream().Alloc(cuda.Int32, 4))
	dst := must(s.Alloc(cuda.Int32, 4))
	array := cuda.ArrayInterface{Ptr: theirs.Ptr(), DType: cuda.Int32, Shape: []int{4}, Stream: 1}
	for _, s := range []*cuda.Stream{s, must(here.WrapStream(1))} {
		for _, src := range []any{array, must(there.Stream().Wrap(array))} {
			require.NoError(t, s.Copy(dst, src))
			assert.EqualValues(t, 1, counts.DefaultStreamRecords[1].Swap(0))
		}
	}
	for _, producer := range []*cuda.Stream{there.Stream(), must(here.NewStream(nil))} {
		array.Stream = producer.Handle()
		require.NoError(t, s.Copy(dst, array))
	}
	require.NoError(t, s.Copy(dst, theirs))
	assert.Equal(t, there.Stream().Handle(), theirs.CUDAArrayInterface().Stream)
	for _, b := range []*cuda.Buffer{must(there.Stream().AllocPinned(cuda.Int32, 4)), must(there.Stream().AllocManaged(cuda.Int32, 4))} {
		require.NoError(t, s.Copy(b, dst))
		require.NoError(t, s.Copy(dst, b.CUDAArrayInterface()))
		require.NoError(t, there.Stream().Copy(theirs, b.CUDAArrayInterface()))
	}
}

func TestNoPlainCopyIsGivenAnotherGPUsMemory(t *testing.T) {
	if !onHollowDriver(t) {
		return
	}
	here, there, counts := openGPU(t, 0), openGPU(t, 1), must(inject.OpenHollowCounts())
	s, theirs := here.Stream(), must(there.Stream().Alloc(cuda.Int32, 4))
	ours, texels := must(s.Alloc(cuda.Int32, 4)), must(here.NewTextureArray(cuda.Int32, nil, 4))
	require.NoError(t, s.Copy(ours, theirs))
	require.NoError(t, s.CopyBatch(cuda.CopyPair{Dst: theirs, Src: ours}))
	require.NoError(t, s.Copy(theirs, oneToFour))
	require.NoError(t, s.CopyToTextureArray(texels, theirs))
	read[int32](t, s, theirs)
	assert.Zero(t, counts.StrayCopies.Load())

	_, err := here.Capture(func(s *cuda.Stream) error { return s.Copy(ours, theirs) })
	require.ErrorIs(t, err, cuda.ErrNotSupported)
	assert.ErrorContains(t, err, "EnableAccess")
}

func TestAWarmLaunchRefusesAnotherGPUsBufferThatItsStreamHasCopied(t *testing.T) {
	if !onHollowDriver(t) {
		return
	}
	here, there := openGPU(t, 0), openGPU(t, 1)
	s, k := here.Stream(), must(must(here.Compile(scenarioSource, nil)).Kernel("scale"))
	ours, theirs := must(s.Alloc(cuda.Int32, 4)), must(there.Stream().Alloc(cuda.Int32, 4))
	require.NoError(t, s.Copy(ours, theirs))
	for range 3 {
		require.NoError(t, s.Launch(k, fourThreads, ours, ours, 1))
	}
	require.ErrorContains(t, s.Launch(k, fourThreads, theirs, ours, 1), "cannot reach")
}

func TestCodeAndGraphsGetTheMemoryThatIsCached(t *testing.T) {
	if !onHollowDriver(t) {
		return
	}
	dev, counts := openGPU(t, 0), must(inject.OpenHollowCounts())
	b := must(dev.Stream().Alloc(cuda.Int32, 4))
	counts.Crowded.Store(1)
	must(dev.Compile(scenarioSource, nil))
	counts.Crowded.Store(1)
	must(dev.Capture(func(s *cuda.Stream) error { return s.Fill(b, 1) }))

	closeAndWait(t, dev, must(dev.Stream().AllocPinned(cuda.Uint8, 1))) // a trim has to wait to free this
	counts.Crowded.Store(1)
	holdUp(t, dev.Stream()).spares(func() error {
		ctx, cancel := context.WithTimeout(t.Context(), 3*settle)
		defer cancel()
		_, err := dev.CompileContext(ctx, scenarioSource, nil)
		require.ErrorIs(t, err, context.DeadlineExceeded)
		return nil
	})
}
