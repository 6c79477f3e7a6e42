package api_test

import (
	"runtime"
	"runtime/metrics"
	"slices"
	"sync"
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

// showGarbage has the collector find what n calls of drop leave, as callers wait for no collection before that.
func showGarbage(t *testing.T, dev *cuda.Device, n int, drop func() error) {
	t.Helper()
	for range n {
		require.NoError(t, drop())
	}
	collectUntil(t, func() bool { return dev.Stats().BytesInUse == 0 })
}

// requireCollected waits for the pacer, and starts no collection itself.
func requireCollected(t *testing.T, devices ...*cuda.Device) {
	t.Helper()
	require.Eventually(t, func() bool {
		return slices.ContainsFunc(devices, func(d *cuda.Device) bool { return len(d.CollectedBuffers()) > 0 })
	}, 30*time.Second, time.Millisecond)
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
			showGarbage(t, dev, 15, c.drop)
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
	drop := func() error {
		return must(dev.Stream().AllocFrom(must(dev.NewPool(nil)), cuda.Uint8, pacedBytes)).Close()
	}
	resources := len(watch(dev).state.Resources())
	showGarbage(t, dev, 4, drop)
	collectUntil(t, func() bool { return len(watch(dev).state.Resources()) == resources })
	before := forcedCollections()
	for range 64 {
		check(drop())
	}
	assert.GreaterOrEqual(t, settledCollections()-before, 3)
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
	requireCollected(t, s.Device())
}

func TestAnOldPeakDoesNotHideDroppedMemory(t *testing.T) {
	if !inChild(t, "GOGC=100") {
		return
	}
	s := testDevice(t).Stream()
	peak := must(s.Alloc(cuda.Uint8, 2<<30))
	require.Eventually(t, func() bool { return settledCollections() == 1 }, 30*time.Second, time.Millisecond)
	check(peak.Close())
	for range 400 << 20 / pacedBytes {
		must(s.Alloc(cuda.Uint8, pacedBytes))
	}
	requireCollected(t, s.Device())
}

func TestGarbageThatIsSpreadOverDevicesIsCollected(t *testing.T) {
	if !inChild(t, "GOGC=100") {
		return
	}
	const bytes = 240 << 20
	devices := []*cuda.Device{testDevice(t), testDevice(t), testDevice(t)}
	for _, dev := range devices {
		check(must(dev.Stream().Alloc(cuda.Uint8, bytes)).Close())
	}
	for _, dev := range devices {
		must(dev.Stream().Alloc(cuda.Uint8, bytes))
	}
	requireCollected(t, devices...)
}

// A lockedResource is a MemoryResource with a mutex.
type lockedResource struct {
	*cuda.Pool
	mu sync.Mutex
	// blocked is closed when Deallocate is first called.
	blocked chan struct{}
	once    sync.Once
	// first runs at the start of Allocate, under the mutex, unless it is nil.
	first func()
}

func (r *lockedResource) Allocate(s *cuda.Stream, bytes int) (cuda.Ptr, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.first != nil {
		r.first()
	}
	return r.Pool.Allocate(s, bytes)
}

func (r *lockedResource) Deallocate(s *cuda.Stream, p cuda.Ptr, bytes int) error {
	r.once.Do(func() { close(r.blocked) })
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.Pool.Deallocate(s, p, bytes)
}

// stallCollections makes a Buffer from r. If drop is called under r's mutex, each collection then lasts 2 s.
func stallCollections(t *testing.T, dev *cuda.Device, bytes int) (r *lockedResource, drop func()) {
	r = &lockedResource{Pool: must(dev.NewPool(nil)), blocked: make(chan struct{})}
	b := must(dev.Stream().AllocFrom(r, cuda.Uint8, bytes))
	t.Cleanup(func() { // Deallocate needs the Device open.
		collectUntil(t, func() bool { return must(r.Stats()).BytesInUse == 0 })
	})
	return r, func() {
		runtime.KeepAlive(b)
		b = nil
		runtime.GC()
		<-r.blocked
	}
}

// requireNoWait has grow pass the threshold of a collection by far. While collections are stalled only one
// can begin, unless grow waits for its end.
func requireNoWait(t *testing.T, grow func()) {
	t.Helper()
	before := forcedCollections()
	for range 4 {
		grow()
	}
	require.LessOrEqual(t, settledCollections()-before, 1)
}

func TestAProgramThatClosesItsBuffersWaitsForNoCollection(t *testing.T) {
	if !inChild(t, "GOGC=100") {
		return
	}
	dev := testDevice(t)
	r, drop := stallCollections(t, dev, 1)
	r.mu.Lock()
	defer r.mu.Unlock()
	drop()
	var model []*cuda.Buffer
	requireNoWait(t, func() { model = append(model, must(dev.Stream().Alloc(cuda.Uint8, 300<<20))) })
	check(cuda.Close(model))
}

func TestAMemoryResourceWaitsForNoCollectionUnderItsLock(t *testing.T) {
	if !inChild(t, "GOGC=100") {
		return
	}
	dev := testDevice(t)
	r, drop := stallCollections(t, dev, 200<<20)
	r.first = func() {
		drop()
		var slabs []*cuda.Buffer
		requireNoWait(t, func() { slabs = append(slabs, must(dev.Stream().Alloc(cuda.Uint8, 300<<20))) })
		check(cuda.Close(slabs))
	}
	check(must(dev.Stream().AllocFrom(r, cuda.Uint8, 1)).Close())
}

func TestOpenDoesNotWaitForTheWorkOfADroppedDevice(t *testing.T) {
	if !inChild(t, "GOGC=100") {
		return
	}
	proceed := make(chan struct{})
	defer close(proceed)
	for range 8 {
		check(must(cuda.OpenDefault(nil)).Stream().Call(nil, nil, func() error { <-proceed; return nil }))
	}
	start := time.Now()
	for range 36 {
		testDevice(t)
		require.Less(t, time.Since(start), 1800*time.Millisecond, "a wait for those would take 2 s")
		start = time.Now()
	}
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
