package api_test

import (
	"runtime/metrics"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gocudacore/cuda"
)

// These tests each have a process, as pacing is the process's. They touch none of the memory that they allocate.

const pacedBytes = 16 << 20

func forcedCollections() int {
	sample := []metrics.Sample{{Name: "/gc/cycles/forced:gc-cycles"}}
	metrics.Read(sample)
	return int(sample[0].Value.Uint64())
}

// settledCollections gives a collection in the background the time to end.
func settledCollections() int {
	time.Sleep(50 * time.Millisecond)
	return forcedCollections()
}

func TestDroppedMemoryIsBounded(t *testing.T) {
	if !inChild(t, "GOGC=100") {
		return
	}
	dev := testDevice(t)
	s, pool := dev.Stream(), must(dev.NewPool(nil))
	for _, c := range []struct {
		name string
		most int
		drop func() error
	}{
		{"device", 640 << 20, func() error { return errorOf(s.Alloc(cuda.Uint8, pacedBytes)) }},
		{"pinned", 640 << 20, func() error { return errorOf(s.AllocPinned(cuda.Uint8, pacedBytes)) }},
		{"managed", 640 << 20, func() error { return errorOf(s.AllocManaged(cuda.Uint8, pacedBytes)) }},
		{"pooled", 640 << 20, func() error { return errorOf(s.AllocFrom(pool, cuda.Uint8, pacedBytes)) }},
		{"grown", 640 << 20, func() error { return errorOf(s.Grow(must(s.AllocGrowable(pacedBytes, cuda.Uint8, 0)), pacedBytes)) }},
		{"texture array", 640 << 20, func() error { return errorOf(dev.NewTextureArray(cuda.Float32, nil, 2048, 2048)) }},
		{"closed, and held by a graph", 640 << 20, func() error {
			b := must(s.Alloc(cuda.Uint8, pacedBytes))
			defer b.Close()
			return errorOf(dev.Capture(func(s *cuda.Stream) error { return s.Fill(b, 0) }))
		}},
		{"held by a graph", 1280 << 20, func() error { // which takes two collections
			return errorOf(dev.Capture(func(s *cuda.Stream) error { return s.Fill(must(s.Alloc(cuda.Uint8, pacedBytes)), 0) }))
		}},
	} {
		t.Run(c.name, func(t *testing.T) {
			if c.name == "texture array" {
				needGPU(t, dev)
			}
			for range 3 * c.most / pacedBytes {
				require.NoError(t, c.drop())
				require.LessOrEqual(t, dev.Stats().BytesInUse, c.most)
			}
			collectUntil(t, func() bool { return dev.Stats().BytesInUse == 0 })
		})
	}
}

func errorOf[T any](_ T, err error) error { return err }

func TestDroppedPoolsAreCollectedForWhatTheyCache(t *testing.T) {
	if !inChild(t, "GOGC=100") {
		return
	}
	dev := testDevice(t)
	for range 64 {
		check(must(dev.Stream().AllocFrom(must(dev.NewPool(nil)), cuda.Uint8, pacedBytes)).Close())
	}
	assert.GreaterOrEqual(t, settledCollections(), 3)
	require.NoError(t, dev.Sync())
	assert.Eventually(t, func() bool { return len(watch(dev).state.Resources()) < 24 }, 30*time.Second, time.Millisecond)
}

func TestAModelOnTheDeviceDoesNotHideDroppedPinnedMemory(t *testing.T) {
	if !inChild(t, "GOGC=100") {
		return
	}
	s := testDevice(t).Stream()
	model := must(s.Alloc(cuda.Uint8, 1<<30))
	defer model.Close()
	require.Eventually(t, func() bool { return settledCollections() == 1 }, 30*time.Second, time.Millisecond)
	for range 320 << 20 / pacedBytes {
		must(s.AllocPinned(cuda.Uint8, pacedBytes))
	}
	assert.Eventually(t, func() bool { return len(s.Device().CollectedBuffers()) > 0 }, 30*time.Second, time.Millisecond)
}

func TestAProgramThatClosesItsBuffersSeesFewCollections(t *testing.T) {
	if !inChild(t, "GOGC=100") {
		return
	}
	s := testDevice(t).Stream()
	for range 200 {
		check(must(s.Alloc(cuda.Uint8, pacedBytes)).Close())
	}
	assert.Zero(t, settledCollections(), "with one buffer at a time")

	loadAndClose := func() {
		dev := must(cuda.OpenDefault(nil))
		model := make([]*cuda.Buffer, 1<<30/pacedBytes)
		for i := range model {
			model[i] = must(dev.Stream().Alloc(cuda.Uint8, pacedBytes))
			must(dev.Stream().Record(nil)) // Dropping what holds no memory changes nothing.
		}
		check(cuda.Close(model, dev))
	}
	for range 20 {
		loadAndClose()
	}
	assert.InDelta(t, 3, settledCollections(), 2, "on the way to 1 GiB, however often")
}

func TestGOGCOffStartsNoCollection(t *testing.T) {
	if !inChild(t, "GOGC=off") {
		return
	}
	dev := testDevice(t)
	for range 640 << 20 / pacedBytes {
		must(dev.Stream().Alloc(cuda.Uint8, pacedBytes))
	}
	assert.Zero(t, settledCollections())
	assert.Equal(t, 640<<20, dev.Stats().BytesInUse)
}
