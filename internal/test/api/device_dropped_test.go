package api_test

import (
	"errors"
	"io"
	"log/slog"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"
	"unsafe"
	"weak"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gocudacore/cuda"
	"github.com/gocudacore/cuda/internal/core"
)

// A watchedDevice follows a Device without keeping it reachable.
type watchedDevice struct {
	state  *core.Device
	public weak.Pointer[cuda.Device]
}

func watch(d *cuda.Device) watchedDevice {
	return watchedDevice{(*core.DeviceHandle)(unsafe.Pointer(d)).State, weak.Make(d)}
}

func (w watchedDevice) open() bool     { return w.state.Closing.Err() == nil }
func (w watchedDevice) released() bool { return len(w.state.Resources()) == 0 }

func kernelOf(d *cuda.Device, name string) *cuda.Kernel {
	return must(must(d.Compile(sharedSource, sharedOptions)).Kernel(name))
}

func intOn(d *cuda.Device) *cuda.Buffer { return must(d.Stream().Upload([]int32{0})) }

func closed[T io.Closer](object T) T {
	check(object.Close())
	return object
}

// A forwardingResource is a user's MemoryResource on a Pool, which notes whether Deallocate found its Device open.
type forwardingResource struct {
	*cuda.Pool
	foundOpen *atomic.Bool
}

func (r forwardingResource) Deallocate(s *cuda.Stream, p cuda.Ptr, bytes int) error {
	r.foundOpen.Store(s.Device().Err() == nil)
	return r.Pool.Deallocate(s, p, bytes)
}

type stepper struct {
	x          *cuda.Buffer
	definition *cuda.GraphDefinition
	graph      *cuda.Graph
}

func (m *stepper) step() error                 { return nil }
func (m *stepper) record(s *cuda.Stream) error { return s.Call(nil, buffers(m.x), m.step) }

func TestAGraphsFunctionsLastAsLongAsTheyCanRun(t *testing.T) {
	dev := testDevice(t)
	s, ran := dev.Stream(), []string(nil)
	call := func(name string) func(*cuda.Stream) error {
		return func(s *cuda.Stream) error {
			return s.Call(nil, nil, func() error { ran = append(ran, name); return nil })
		}
	}
	def := must(dev.NewGraphDefinition())
	first := must(def.Capture(nil, call("replaced")))
	second := must(def.Capture(first, call("defined")))
	must(def.Capture(second, func(s *cuda.Stream) error {
		child := must(dev.Capture(call("child")))
		defer runtime.GC()
		defer child.Close()
		return s.LaunchGraph(child)
	}))
	runtime.GC()
	g := must(def.Instantiate())
	check(errors.Join(def.Close(), g.Replace(first[0], call("new"))))
	runtime.GC()

	proceed := make(chan struct{})
	check(errors.Join(s.Call(nil, nil, func() error { <-proceed; return nil }), s.LaunchGraph(g), g.Close()))
	runtime.GC()
	close(proceed)
	require.NoError(t, s.Sync())
	assert.Equal(t, []string{"new", "defined", "child"}, ran)
}

type bufferError struct{ x *cuda.Buffer }

func (bufferError) Error() string { return "cannot fill the buffer" }

func TestACallsErrorDoesNotKeepItsDevice(t *testing.T) {
	fail := func(dev *cuda.Device) *cuda.Buffer {
		x := intOn(dev)
		check(dev.Stream().Call(nil, buffers(x), func() error { return bufferError{x} }))
		return x
	}
	open := func() *cuda.Device {
		return must(cuda.OpenDefault(&cuda.DeviceOptions{Logger: slog.New(slog.DiscardHandler)}))
	}
	kept, synced, unsynced := open(), open(), open()
	defer kept.Close()
	x := fail(kept)
	fail(synced)
	fail(unsynced)
	require.Error(t, synced.Sync())
	a, b := watch(synced), watch(unsynced)
	collectUntil(t, func() bool { return a.released() && b.released() })

	require.ErrorIs(t, kept.Sync(), bufferError{x}, "a Device that is in use still has the error itself")
	assert.ErrorIs(t, errorOf(kept.Stream().Download(x)), bufferError{x})
}

func TestADeviceIsClosedWithItsLastObjectAndNotBefore(t *testing.T) {
	var deallocatedOnOpenDevice atomic.Bool
	makers := map[string]func(d *cuda.Device) any{
		"Device":        func(d *cuda.Device) any { return d },
		"own Stream":    func(d *cuda.Device) any { return d.Stream() },
		"Stream":        func(d *cuda.Device) any { return must(d.NewStream(nil)) },
		"closed Stream": func(d *cuda.Device) any { return closed(must(d.NewStream(nil))) },
		"branch": func(d *cuda.Device) (kept any) {
			check(d.Stream().Parallel(func(s *cuda.Stream) error { kept = s; return nil }))
			return kept
		},
		"capture's Stream": func(d *cuda.Device) (kept any) {
			closed(must(d.Capture(func(s *cuda.Stream) error { kept = s; return nil })))
			return kept
		},
		"Buffer":        func(d *cuda.Device) any { return intOn(d) },
		"closed Buffer": func(d *cuda.Device) any { return closed(intOn(d)) },
		"view":          func(d *cuda.Device) any { return must(must(intOn(d).Slice(0, 1)).Reshape()) },
		"Buffer from a MemoryResource": func(d *cuda.Device) any {
			return must(d.Stream().AllocFrom(forwardingResource{must(d.NewPool(nil)), &deallocatedOnOpenDevice}, cuda.Int32))
		},
		"allocation node": func(d *cuda.Device) any {
			def := must(d.NewGraphDefinition())
			b, _, err := def.Alloc(nil, cuda.Int32, 2)
			return must(must(b, err).Slice(0, 1))
		},
		"Event": func(d *cuda.Device) any { return must(d.Stream().Record(nil)) },
		"Pool":  func(d *cuda.Device) any { return must(d.NewPool(nil)) },
		"Kernel": func(d *cuda.Device) any {
			bump, x, side := kernelOf(d, "bump"), intOn(d), must(d.NewStream(nil))
			for _, s := range slices.Repeat([]*cuda.Stream{d.Stream(), d.Stream(), side}, 3) { // Streams remember launches.
				check(s.Launch(bump, one, x, 1))
			}
			return bump
		},
		"Graph": func(d *cuda.Device) any {
			bump, x := kernelOf(d, "bump"), intOn(d)
			g := must(d.Capture(func(s *cuda.Stream) error {
				return errors.Join(s.Launch(bump, one, x, 1), s.Call(nil, nil, func() error { runtime.KeepAlive(d); return nil }))
			}))
			check(d.Stream().LaunchGraph(g))
			return g
		},
		"GraphDefinition": func(d *cuda.Device) any { return must(d.NewGraphDefinition()) },
		"struct whose method is a Call in its graphs": func(d *cuda.Device) any {
			m := &stepper{x: intOn(d), definition: must(d.NewGraphDefinition())}
			must(m.definition.Capture(nil, m.record))
			m.graph = must(m.definition.Instantiate())
			check(m.graph.Replace(m.graph.Nodes()[0], m.record))
			check(d.Stream().LaunchGraph(m.graph))
			return m
		},
	}
	kept, devices := map[string]any{}, map[string]watchedDevice{}
	for name, create := range makers {
		d := must(cuda.OpenDefault(&cuda.DeviceOptions{Logger: failOnError(t)}))
		kept[name], devices[name] = create(d), watch(d)
	}
	collectTwice()
	collectTwice()
	for name, w := range devices {
		assert.True(t, w.open(), name)
		if object, ok := kept[name].(interface{ Device() *cuda.Device }); ok {
			assert.Same(t, w.public.Value(), object.Device(), name)
			assert.Equal(t, []int32{0}, read[int32](t, object.Device().Stream(), intOn(object.Device())), name)
		}
	}
	clear(kept)
	assert.EventuallyWithT(t, func(t *assert.CollectT) {
		runtime.GC()
		for name, w := range devices {
			assert.True(t, w.released(), name)
		}
	}, 30*time.Second, time.Millisecond)
	assert.True(t, deallocatedOnOpenDevice.Load())
}

func TestADLPackExportKeepsItsDevice(t *testing.T) {
	dev := must(cuda.OpenDefault(nil))
	w := watch(dev)
	tensor, err := intOn(dev).ExportDLPack(nil)
	if errors.Is(err, cuda.ErrNotSupported) {
		t.Skip(err)
	}
	require.NoError(t, err)
	collectTwice()
	assert.True(t, w.open())
	require.NoError(t, tensor.Delete())
	collectUntil(t, w.released)
}

func TestARawAddressOrHandleKeepsADroppedDevice(t *testing.T) {
	for name, expose := range map[string]func(d *cuda.Device){
		"Buffer":         func(d *cuda.Device) { intOn(d).Ptr() },
		"Stream":         func(d *cuda.Device) { d.Stream().Handle() },
		"raw allocation": func(d *cuda.Device) { must(must(d.NewPool(nil)).Allocate(d.Stream(), 4)) },
	} {
		t.Run(name, func(t *testing.T) {
			log := new(keptLog)
			dev := must(cuda.OpenDefault(&cuda.DeviceOptions{Logger: slog.New(slog.NewTextHandler(log, nil))}))
			w := watch(dev)
			expose(dev)
			collectUntil(t, func() bool { return strings.Contains(log.String(), "a dropped Device stays open") })
			assert.Regexp(t, `Device stays open.* object="?`+name, log.String())
			assert.True(t, w.open())
			assert.NoError(t, w.state.Close())
		})
	}
	t.Run("until it is closed", func(t *testing.T) {
		dev := must(cuda.OpenDefault(nil))
		w, x := watch(dev), intOn(dev)
		x.Ptr()
		check(x.Close())
		collectUntil(t, w.released)
	})
}

func TestTheWorkOfADroppedDeviceFinishes(t *testing.T) {
	dev := must(cuda.OpenDefault(&cuda.DeviceOptions{Logger: failOnError(t)}))
	w, s, x, bump := watch(dev), dev.Stream(), intOn(dev), kernelOf(dev, "bump")
	// The collector may reach none of the Device's objects through the test, so the result is read by its address.
	host := must(s.AllocPinned(cuda.Int32))
	result := must((*core.Buffer)(unsafe.Pointer(host)).HostSlice(nil)).([]int32)
	proceed, got := make(chan struct{}), make(chan int32, 1)
	check(errors.Join(
		s.Call(nil, nil, func() error { <-proceed; return nil }),
		s.Launch(bump, one, x, 7), s.Copy(host, x),
		s.Call(buffers(host), nil, func() error { got <- result[0]; return nil })))
	collectUntil(t, func() bool { return !w.open() })
	assert.False(t, w.released())
	close(proceed)
	assert.EqualValues(t, 7, <-got)
	collectUntil(t, w.released)
}

func TestAPeerOutlivesTheDeviceThatLentThroughIt(t *testing.T) {
	ours, theirs := socketPair(t, "unix")
	lender, borrower := must(cuda.NewPeer(ours)), must(cuda.NewPeer(theirs))
	defer cuda.Close(lender, borrower)
	ctx, values, s := patiently(t), randomFloats(1, 16), testDevice(t).Stream()

	dev := must(cuda.OpenDefault(&cuda.DeviceOptions{Logger: failOnError(t)}))
	w := watch(dev)
	pool, err := dev.NewPool(&cuda.PoolOptions{Shareable: true})
	if errors.Is(err, cuda.ErrNotSupported) {
		t.Skip(err)
	}
	b := must(dev.Stream().AllocFrom(must(pool, err), cuda.Float32, len(values)))
	check(errors.Join(dev.Stream().Copy(b, values), lender.Send(ctx, dev.Stream(), b)))
	collectUntil(t, func() bool { return !w.open() })

	borrowed := must(borrower.Receive(ctx, s))
	assert.Equal(t, values, read[float32](t, s, borrowed))
	check(borrowed.Close())
	collectUntil(t, w.released)
}

// A server writes its Device's log.
type server struct {
	io.Writer
	dev     *cuda.Device
	weights *cuda.Buffer
}

func TestAClosedDeviceIsCollectedThoughItsLoggerRefersToIt(t *testing.T) {
	s := &server{Writer: io.Discard}
	s.dev = must(cuda.OpenDefault(&cuda.DeviceOptions{Logger: slog.New(slog.NewTextHandler(s, nil))}))
	s.weights = intOn(s.dev)
	require.NoError(t, s.dev.Close())
	kept := weak.Make(s)
	collectUntil(t, func() bool { return kept.Value() == nil })
}

func TestOpeningAndDroppingDevicesGoesOnForEver(t *testing.T) {
	if !inChild(t, "GOGC=100") {
		return
	}
	var devices []watchedDevice
	for range 8 { // Open waits for no collection until one has found garbage.
		devices = append(devices, watch(must(cuda.OpenDefault(nil))))
	}
	collectUntil(t, func() bool { return !slices.ContainsFunc(devices, watchedDevice.open) })
	for range 150 {
		dev := must(cuda.OpenDefault(nil))
		devices = append(slices.DeleteFunc(devices, func(w watchedDevice) bool { return !w.open() }), watch(dev))
		intOn(dev)
		require.LessOrEqual(t, len(devices), 48)
	}
}
