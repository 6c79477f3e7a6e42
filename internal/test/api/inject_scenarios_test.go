//go:build linux && cgo

package api_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/gocudacore/cuda"
	"github.com/gocudacore/cuda/internal/compile/link"
	"github.com/gocudacore/cuda/internal/driver/gpu"
	"github.com/gocudacore/cuda/internal/object"
)

// An upload that can have no word of pinned memory to watch, or cannot have it written, asks the driver instead.
const uploadFallbacks = "cuMemHostAlloc cuStreamWriteValue32"

var scenarios = slices.Concat(deviceScenarios, memoryScenarios, kernelScenarios, graphScenarios, sharingScenarios)

var deviceScenarios = []scenario{
	{name: "Open", keeps: map[string]int{"primary context": 1, "pool": 1, "module": 3, "stream": 1}, play: func(r *trial) {
		r.begin()
		r.dev = r.open(0, cuda.DeviceOptions{})
		// A start that got by without the built-in kernels shows here.
		s := r.dev.Stream()
		b := r.alloc(s, 4)
		r.fill(s, must(b.SliceAxis(0, 0, 4, 2)), 1)
	}},
	{name: "a larger stack", needsGPUs: 1, play: func(r *trial) {
		larger := must(r.dev.Limits()).StackBytes + 16
		r.begin()
		if got := get(r, r.open(0, cuda.DeviceOptions{StackBytes: larger}).Limits).StackBytes; got < larger {
			r.errorf("the stack has %d bytes, not %d", got, larger)
		}
	}},
	{name: "queries", play: func(r *trial) {
		r.begin()
		get(r, func() (int, error) { return r.dev.Attribute("warp_size") })
		r.do(func() error { _, _, err := r.dev.MemoryInfo(); return err })
		get(r, r.dev.Limits)
		r.do(func() error { _, err := r.dev.GraphMemory(); return err })
	}},
	{name: "Close", play: func(r *trial) {
		s, other, k := r.stream(), r.stream(), r.kernel("scale")
		in, out, pinned := r.upload(s, oneToFour...), r.allocFrom(s, r.pool(cuda.PoolOptions{})), get(r, func() (*cuda.Buffer, error) { return s.AllocPinned(cuda.Int32, 4) })
		g := r.capture(func(s *cuda.Stream) error { return s.Launch(k, fourThreads, in, out, 2) })
		get(r, func() (*cuda.Event, error) { return s.Record(nil) })
		r.launchGraph(other, g)
		r.do(func() error { return other.Copy(pinned, out) })
		r.begin()
		r.do(r.dev.Close)
	}},
	{name: "streams and events", trims: true, play: func(r *trial) {
		r.begin()
		s := r.stream()
		urgent := get(r, func() (*cuda.Stream, error) {
			return r.dev.NewStream(&cuda.StreamOptions{Priority: r.dev.Properties().GreatestPriority})
		})
		e := get(r, func() (*cuda.Event, error) { return s.Record(nil) })
		r.do(func() error { return urgent.Wait(e) })
		r.do(func() error { return s.WaitStream(urgent) })
		get(r, e.Ready)
		<-e.Done()
		r.do(e.Sync)
		get(r, func() (time.Duration, error) { return s.Time(func() error { return nil }) })
		r.do(r.dev.Sync)
		if e.Handle() == 0 || r.dev.Err() != nil {
			r.errorf("the event or the Device has ended")
		}
	}},
	{name: "host functions", play: func(r *trial) {
		s := r.stream()
		var calls atomic.Int32
		r.begin()
		r.do(func() error { return s.Call(nil, nil, func() error { calls.Add(1); return nil }) })
		r.do(s.Sync)
		r.same([]int32{calls.Load()}, 1)
	}},
	{name: "Parallel", play: func(r *trial) {
		s := r.stream()
		a, b := r.alloc(s, 1), r.alloc(s, 1)
		r.begin()
		r.do(func() error {
			return s.Parallel(func(s *cuda.Stream) error { return s.Fill(a, 1) }, func(s *cuda.Stream) error { return s.Fill(b, 2) })
		})
		r.expect(s, b, 2)
	}},
	{name: "Native and Local", play: func(r *trial) {
		s := r.stream()
		b := r.alloc(s, 1)
		closed := make(chan struct{})
		r.begin()
		r.do(func() error {
			_, err := s.Local(r, func() (io.Closer, error) { return closerFunc(func() error { close(closed); return nil }), nil })
			return err
		})
		r.do(func() error { return s.Native(nil, []*cuda.Buffer{b}, func(uintptr) error { return nil }) })
		r.do(s.Close)
		<-closed
	}},
	{name: "a borrowed stream", play: func(r *trial) {
		owner := r.stream()
		handle := owner.Handle()
		r.begin()
		s := get(r, func() (*cuda.Stream, error) { return r.dev.WrapStream(handle) })
		b := r.alloc(s, 2)
		r.fill(s, b, 3)
		r.do(s.Sync)
		r.expect(owner, b, 3, 3)
	}},
	{name: "launches on a borrowed stream", play: func(r *trial) {
		owner, k := r.stream(), r.kernel("scale")
		s := get(r, func() (*cuda.Stream, error) { return r.dev.WrapStream(owner.Handle()) })
		in, out := r.upload(s, oneToFour...), r.alloc(s, 4)
		r.begin()
		for factor := range 3 {
			r.do(func() error { return s.Launch(k, fourThreads, in, out, factor) })
		}
		r.expect(s, out, 2, 4, 6, 8)
	}},
	{name: "Split", needsGPUs: 1, spares: "cuStreamQuery", keeps: map[string]int{"green context": 1, "stream": 1}, play: func(r *trial) {
		r.begin()
		r.devices = append(r.devices, get(r, func() ([]*cuda.Device, error) { return r.dev.Split(8) })...)
	}},
	{name: "a share's graph", needsGPUs: 1, absorbs: "Executable.SetLaunch cuGraphExecKernelNodeSetParams", play: func(r *trial) {
		s, k := r.stream(), r.kernel("scale")
		in, out := r.upload(s, oneToFour...), r.alloc(s, 4)
		r.begin()
		shares := get(r, func() ([]*cuda.Device, error) { return r.dev.Split(8, 0) })
		r.dev, r.devices = shares[0], append(r.devices, shares...)
		g := r.capture(func(s *cuda.Stream) error { return s.Launch(k, fourThreads, in, out, 2) })
		r.do(func() error { return g.SetArg(g.Nodes()[0], 2, 3) })
		r.launchGraph(r.dev.Stream(), g)
		r.expect(r.dev.Stream(), out, 3, 6, 9, 12)
	}},
	{name: "two GPUs", needsGPUs: 2, play: func(r *trial) {
		other := r.open(1, cuda.DeviceOptions{})
		s, pool := r.stream(), r.pool(cuda.PoolOptions{})
		here, there := r.alloc(s, 4), r.upload(other.Stream(), oneToFour...)
		r.begin()
		r.do(func() error { return s.Copy(here, there) })
		r.expect(s, here, oneToFour...)
		r.do(func() error { return s.Copy(here, there.CUDAArrayInterface()) })
		r.expect(s, there, oneToFour...)
		if get(r, func() (bool, error) { return other.CanAccess(r.dev) }) {
			r.do(func() error { return other.EnableAccess(r.dev) })
			r.do(func() error { return pool.SetAccess(other, true) })
		}
	}},
}

var memoryScenarios = []scenario{
	{name: "Alloc", play: func(r *trial) {
		s, other := r.stream(), r.stream()
		r.begin()
		alone, shared := r.alloc(s, 4), r.alloc(s, 2)
		r.fill(s, alone, 1)
		r.fill(other, shared, 2)
		r.expect(other, shared, 2, 2)
		r.do(alone.Close)
		r.do(shared.Close)
		r.alloc(s, 40<<20/4) // too large for a stream to cache
		r.do(r.dev.Trim)
	}},
	{name: "closing a Buffer under work", play: func(r *trial) {
		owner := r.stream()
		borrowed := get(r, func() (*cuda.Stream, error) { return r.dev.WrapStream(owner.Handle()) })
		var buffers []*cuda.Buffer
		for range 2 {
			buffers = append(buffers, get(r, func() (*cuda.Buffer, error) { return owner.AllocPinned(cuda.Int32, 1) }))
		}
		var freedEarly atomic.Bool
		started := make(chan struct{})
		r.do(func() error {
			return owner.Call(nil, buffers[:1], func() error {
				<-started
				time.Sleep(3 * time.Millisecond)
				freedEarly.Store(strings.Count(fmt.Sprint(unreleased(r.dev)), "Buffer") < len(buffers))
				return nil
			})
		})
		r.do(func() error { return borrowed.Native(nil, buffers[1:], func(uintptr) error { return nil }) })
		r.begin()
		for _, b := range buffers {
			r.attempt(b.Close)
		}
		close(started)
		if r.do(owner.Sync); freedEarly.Load() {
			r.errorf("a Buffer was freed under its work")
		}
	}},
	{name: "DetectRaces", play: func(r *trial) {
		r.dev = r.open(0, cuda.DeviceOptions{DetectRaces: true})
		s, other := r.stream(), r.stream()
		r.begin()
		b := r.alloc(s, 2)
		r.fill(s, b, 1)
		r.do(func() error { return other.WaitStream(s) })
		r.expect(other, b, 1, 1)
	}},
	{name: "pinned and managed", trims: true, play: func(r *trial) {
		s := r.stream()
		r.begin()
		pinned := get(r, func() (*cuda.Buffer, error) { return s.AllocPinned(cuda.Int32, 2) })
		managed := get(r, func() (*cuda.Buffer, error) { return s.AllocManaged(cuda.Int32, 2) })
		r.do(func() error { return managed.Advise(cuda.ReadMostly, cuda.Nowhere) })
		r.do(func() error { return s.Prefetch(managed, r.dev.Location()) })
		if r.gpus > 0 {
			get(r, managed.Placement)
		}
		r.fill(s, managed, 5)
		r.do(func() error { return s.Copy(pinned, managed) })
		r.do(func() error {
			return pinned.WithHost(context.Background(), func(slice any) error { r.same(slice.([]int32), 5, 5); return nil })
		})
	}},
	{name: "growable", play: func(r *trial) {
		r.dev = r.open(0, cuda.DeviceOptions{DetectRaces: true})
		s := r.stream()
		r.begin()
		b := get(r, func() (*cuda.Buffer, error) { return s.AllocGrowable(8<<20, cuda.Int32, 2) })
		r.fill(s, b, 6)
		grown := get(r, func() (*cuda.Buffer, error) { return s.Grow(b, 1<<20) })
		r.expect(s, must(grown.Slice(0, 2)), 6, 6)
	}},
	poolScenario("a pool of device memory", cuda.PoolOptions{}),
	poolScenario("a pool of pinned memory", cuda.PoolOptions{Kind: cuda.PinnedMemory}),
	poolScenario("a pool of managed memory", cuda.PoolOptions{Kind: cuda.ManagedMemory}),
	poolScenario("a shareable pool of pinned memory", cuda.PoolOptions{Kind: cuda.PinnedMemory, Shareable: true}),
	{name: "a MemoryResource", play: func(r *trial) {
		s, other, resource := r.stream(), r.stream(), struct{ *cuda.Pool }{r.pool(cuda.PoolOptions{})}
		r.begin()
		alone, shared := r.allocFrom(s, resource), r.allocFrom(s, resource)
		r.fill(s, alone, 1)
		r.fill(other, shared, 2)
		r.expect(other, shared, 2, 2, 2, 2)
	}},
	{name: "small copies", absorbs: uploadFallbacks, play: func(r *trial) {
		s := r.stream()
		r.begin()
		a, b := r.upload(s, oneToFour...), r.alloc(s, 4)
		r.do(func() error { return s.Copy(b, a) })
		r.expect(s, b, oneToFour...)
		r.fill(s, must(b.View(cuda.Int16)), 0x0102)
		r.fill(s, must(a.View(cuda.Uint8)), 0)
		r.expect(s, a, 0, 0, 0, 0)
	}},
	// Threads that get no staging memory leave the work to those that do.
	{name: "large copies", absorbs: uploadFallbacks + " cuEventCreate cuMemHostRegister", play: func(r *trial) {
		s, values := r.stream(), largeValues()
		b, back := r.alloc(s, len(values)), make([]int32, 1<<17)
		r.begin()
		r.do(func() error { return s.Copy(b, values) })
		r.do(func() error { return s.Copy(back, must(b.Slice(len(values)-len(back), len(values)))) })
		r.same(back, values[len(values)-len(back):]...)
	}},
	{name: "strided copies", absorbs: uploadFallbacks, play: func(r *trial) {
		s := r.stream()
		b := r.upload(s, oneToFour...)
		even := must(b.SliceAxis(0, 0, 4, 2))
		r.begin()
		r.fill(s, even, 7)
		r.do(func() error { return s.Copy(even, []int32{8, 9}) })
		r.expect(s, even, 8, 9)
		r.do(func() error { return s.Copy(must(b.Slice(1, 4)), must(b.Slice(0, 3))) })
		r.expect(s, b, 8, 8, 2, 9)
	}},
	{name: "CopyBatch", play: func(r *trial) {
		s := r.stream()
		src, a, b := r.upload(s, 1, 2), r.alloc(s, 2), r.alloc(s, 2)
		r.begin()
		r.do(func() error { return s.CopyBatch(cuda.CopyPair{Dst: a, Src: src}, cuda.CopyPair{Dst: b, Src: src}) })
		r.expect(s, b, 1, 2)
	}},
	{name: "a foreign array", play: func(r *trial) {
		producer, s := r.stream(), r.stream()
		array := r.upload(producer, oneToFour...).CUDAArrayInterface()
		r.closers = append(r.closers, r.dev) // a view has no Close of its own
		r.begin()
		wrapped := get(r, func() (*cuda.Buffer, error) { return s.Wrap(array) })
		r.fill(s, wrapped, 2)
		r.expect(s, array, 2, 2, 2, 2)
	}},
	{name: "DLPack", play: func(r *trial) {
		s, consumer := r.stream(), r.stream()
		b := r.upload(s, oneToFour...)
		r.begin()
		imported := get(r, func() (*cuda.Buffer, error) {
			tensor, err := b.ExportDLPack(&cuda.DLPackOptions{Stream: consumer.Handle()})
			if err != nil {
				return nil, err
			}
			return r.dev.ImportDLPack(tensor)
		})
		r.expect(s, imported, oneToFour...)
	}},
}

func largeValues() []int32 {
	values := make([]int32, 3<<18+1<<16) // more than is uploaded directly
	for i := range values {
		values[i] = int32(i)
	}
	return values
}

func poolScenario(name string, opts cuda.PoolOptions) scenario {
	return scenario{name: name, play: func(r *trial) {
		s := r.stream()
		r.begin()
		pool := r.pool(opts)
		b := r.allocFrom(s, pool)
		r.fill(s, b, 4)
		r.expect(s, b, 4, 4, 4, 4)
		r.do(b.Close)
		r.do(func() error { return pool.Trim(0) })
		if stats := get(r, pool.Stats); stats.BytesInUse != 0 {
			r.errorf("the pool has %+v", stats)
		}
	}}
}

const (
	printSource   = `extern "C" __global__ void say(const int *in, int *out, long long n) { printf("%lld\n", n); }`
	textureSource = `extern "C" __global__ void fetch(cudaTextureObject_t t, int *out, cudaSurfaceObject_t s) {
		out[threadIdx.x] = tex2D<int>(t, threadIdx.x, 0) + surf2Dread<int>(s, 0, 0);
	}`
)

var kernelScenarios = []scenario{
	{name: "Compile and Launch", play: func(r *trial) {
		s := r.stream()
		in, out := r.upload(s, oneToFour...), r.alloc(s, 4)
		r.begin()
		program := get(r, func() (*cuda.Program, error) { return r.dev.Compile(scenarioSource, nil) })
		k := get(r, func() (*cuda.Kernel, error) { return program.Kernel("scale") })
		r.fill(s, get(r, func() (*cuda.Buffer, error) { return program.Global("table") }), 10)
		for by := range 3 { // the later ones take the express way
			r.do(func() error { return s.Launch(k, fourThreads, in, out, by) })
		}
		r.expect(s, out, 12, 14, 16, 18)
		if program.Warnings() != "" {
			r.errorf("the compiler said %s", program.Warnings())
		}
	}},
	{name: "Load", trims: true, needsGPUs: 1, play: func(r *trial) {
		code := must(cuda.Compile(scenarioSource, nil))
		forgetKernels(code)
		r.begin()
		r.do(get(r, func() (*cuda.Program, error) { return r.dev.Load(code) }).Close)
		r.do(r.dev.Trim)
	}},
	{name: "the driver's linker", needsGPUs: 1, play: func(r *trial) {
		image := must(cuda.Compile(scenarioSource, &cuda.CompileOptions{Relocatable: true})).Images()[0]
		p := r.dev.Properties()
		job := link.Job{
			Settings: link.Settings{Arch: fmt.Sprintf("sm_%d%d", p.Major, p.Minor)},
			Inputs:   []link.Input{{Name: "scenario", Image: object.Image{Format: object.PTX, Data: append(image.Data, 0)}}},
		}
		r.begin()
		r.do(func() error { _, _, err := gpu.Link(job); return err })
		r.do(r.dev.Sync)
	}},
	{name: "Go slices as arguments", absorbs: uploadFallbacks, play: func(r *trial) {
		s, k, out := r.stream(), r.kernel("scale"), make([]int32, 4)
		r.begin()
		r.do(func() error { return s.Launch(k, fourThreads, oneToFour, out, 3) })
		r.same(out, 3, 6, 9, 12)
	}},
	// With no room on the device for a second copy, the host keeps it.
	{name: "a long Go slice as an argument", absorbs: uploadFallbacks + " Stream.Alloc cuMemAllocFromPoolAsync", play: func(r *trial) {
		s, k, out := r.stream(), r.kernel("scale"), make([]int32, 1<<14)
		r.begin()
		r.do(func() error { return s.Launch(k, fourThreads, oneToFour, out, 2) })
		r.same(out[:4], 2, 4, 6, 8)
	}},
	{name: "occupancy", play: func(r *trial) {
		s, k := r.stream(), r.kernel("scale")
		in, out := r.upload(s, oneToFour...), r.alloc(s, 4)
		cfg := fourThreads
		cfg.SharedBytes, cfg.Cooperative = 50<<10, r.gpus > 0
		r.begin()
		r.do(func() error { return s.Launch(k, cfg, in, out, 2) })
		get(r, func() (int, error) { return k.ActiveBlocks(32, 0) })
		get(r, k.Attributes)
		r.do(func() error { return k.SetSharedCarveout(50) })
		r.expect(s, out, 2, 4, 6, 8)
	}},
	{name: "clusters and tensor maps", needsGPUs: 1, play: func(r *trial) {
		k, b := r.kernel("scale"), r.alloc(r.dev.Stream(), 4, 4)
		cfg := cuda.LaunchConfig{Grid: cuda.Dim3{X: 2}, Block: cuda.Dim3{X: 4}, Cluster: cuda.Dim3{X: 2}}
		if r.begin(); !r.dev.Properties().ClusterLaunch || k.Handle() == 0 {
			r.t.Skip("needs compute capability 9.0")
		}
		r.do(func() error { return k.SetNonPortableClusters(true) })
		r.do(func() error { return k.SetClusterScheduling(cuda.ClusterSpread) })
		get(r, func() (int, error) { return k.MaxClusterSize(cfg) })
		get(r, func() (int, error) { return k.ActiveClusters(cfg) })
		get(r, func() (*cuda.TensorMap, error) { return b.TensorMap(&cuda.TensorMapOptions{Box: []int{4, 4}}) })
		r.capture(func(s *cuda.Stream) error {
			cfg.Programmatic = true
			return errors.Join(s.Launch(k, cfg, b, b, 1), s.Launch(k, cfg, b, b, 1))
		})
	}},
	{name: "printf", trims: true, play: func(r *trial) {
		var output sharedText
		r.dev = r.open(0, cuda.DeviceOptions{Output: &output})
		s := r.stream()
		r.begin()
		k := r.kernelOf(printSource, "say")
		r.do(func() error { return s.Launch(k, one, nil, nil, 42) })
		r.do(s.Sync)
		r.same([]int32{int32(strings.Count(output.take(), "42\n"))}, 1)
	}},
	{name: "textures", trims: true, needsGPUs: 1, absorbs: uploadFallbacks, play: func(r *trial) {
		s, k := r.stream(), r.kernelOf(textureSource, "fetch")
		out := r.alloc(s, 4)
		r.begin()
		array := get(r, func() (*cuda.TextureArray, error) {
			return r.dev.NewTextureArray(cuda.Int32, &cuda.TextureArrayOptions{Surface: true}, 1, 4)
		})
		r.do(func() error { return s.CopyToTextureArray(array, oneToFour) })
		texture, surface := get(r, func() (*cuda.Texture, error) { return array.NewTexture(nil) }), get(r, array.NewSurface)
		r.do(func() error { return s.Launch(k, fourThreads, texture, out, surface) })
		r.expect(s, out, 2, 3, 4, 5)
	}},
	{name: "mipmaps and linear textures", trims: true, needsGPUs: 1, play: func(r *trial) {
		s := r.stream()
		in, out := r.upload(s, oneToFour...), r.alloc(s, 4)
		r.begin()
		get(r, func() (*cuda.Texture, error) { return in.NewTexture(nil) })
		mipmap := get(r, func() (*cuda.TextureArray, error) {
			return r.dev.NewTextureArray(cuda.Int32, &cuda.TextureArrayOptions{Levels: 2}, 2, 2)
		})
		r.do(func() error { return s.CopyToTextureArray(mipmap, in) })
		r.launchGraph(s, r.capture(func(s *cuda.Stream) error { return s.CopyFromTextureArray(out, mipmap) }))
		r.expect(s, out, oneToFour...)
	}},
}

// A change that the driver refuses to make in place is made by building the graph anew.
const editFallbacks = "Executable.SetLaunch Executable.SetEnabled cuGraphExecKernelNodeSetParams cuGraphNodeSetEnabled cuGraphExecUpdate"

var graphScenarios = []scenario{
	{name: "Capture", play: func(r *trial) {
		s, other, k := r.stream(), r.stream(), r.kernel("scale")
		in, out := r.upload(s, oneToFour...), r.alloc(s, 4)
		r.begin()
		g := r.capture(func(s *cuda.Stream) error {
			between, err := s.Alloc(cuda.Int32, 4)
			if err != nil {
				return err
			}
			return errors.Join(s.Fill(out, 0), s.Launch(k, fourThreads, in, between, 2), s.Copy(out, between), between.Close())
		})
		r.do(func() error { return s.UploadGraph(g) })
		r.launchGraph(s, g)
		r.launchGraph(other, g)
		r.expect(other, out, 2, 4, 6, 8)
	}},
	{name: "a graph's host function", play: func(r *trial) {
		first, second := r.stream(), r.stream()
		mistake := errors.New("the function's own")
		r.begin()
		g := r.capture(func(s *cuda.Stream) error { return s.Call(nil, nil, func() error { return mistake }) })
		// A launch that fails must not take the blame for the next one's function.
		s := second
		r.do(func() error {
			if s == second {
				s = first
			} else {
				s = second
			}
			return s.LaunchGraph(g)
		})
		r.do(func() error {
			switch err := s.Sync(); {
			case errors.Is(err, mistake) || err == nil && r.hollow:
				return nil
			case err != nil:
				return err
			}
			return errors.New("the function's error did not reach its stream")
		})
	}},
	{name: "Native in a capture", play: func(r *trial) {
		s := r.stream()
		b := r.alloc(s, 2)
		r.begin()
		r.launchGraph(s, r.capture(func(s *cuda.Stream) error {
			return s.Native(nil, []*cuda.Buffer{b}, func(uintptr) error { return s.Fill(b, 3) })
		}))
		r.expect(s, b, 3, 3)
	}},
	{name: "conditionals", trims: true, play: func(r *trial) {
		s, k := r.stream(), r.kernel("step")
		left, sum := r.upload(s, 3), r.upload(s, 0)
		step := func(s *cuda.Stream) error { return s.Launch(k, one, left, sum, 10) }
		r.begin()
		r.launchGraph(s, r.capture(func(s *cuda.Stream) error {
			return errors.Join(s.Switch(left, nil, nil, nil, step), s.While(left, step))
		}))
		r.expect(s, sum, 30)
		r.do(func() error { return s.If(left, step, func(s *cuda.Stream) error { return s.Fill(sum, 1) }) })
		r.expect(s, sum, 1)
	}},
	{name: "a definition", play: func(r *trial) {
		s, k := r.stream(), r.kernel("scale")
		in, e := r.upload(s, oneToFour...), get(r, func() (*cuda.Event, error) { return s.Record(nil) })
		child := r.capture(func(s *cuda.Stream) error { return s.Launch(k, fourThreads, in, in, 1) })
		def := get(r, r.dev.NewGraphDefinition)
		var last []*cuda.Node
		add := func(n *cuda.Node, err error) { last = []*cuda.Node{must(n, err)} }
		alloc := func() *cuda.Buffer {
			b, n, err := def.Alloc(last, cuda.Int32, 4)
			add(n, err)
			return b
		}
		add(def.Wait(last, e))
		add(def.Child(last, child))
		temporary, first, second := alloc(), alloc(), alloc()
		add(def.Launch(last, k, fourThreads, in, temporary, 2))
		add(def.Copy(last, first, temporary))
		add(def.Fill(last, second, 0))
		add(def.Free(last, temporary))
		add(def.Record(last, e))
		r.begin()
		g := get(r, def.Instantiate)
		r.do(func() error { return g.UpdateFrom(def) })
		r.launchGraph(s, g)
		r.do(e.Sync)
		r.expect(s, must(g.Output(first)), 2, 4, 6, 8)
	}},
	{name: "changing a graph", absorbs: editFallbacks, play: func(r *trial) {
		s, other, k := r.stream(), r.stream(), r.kernel("scale")
		in, tens, out := r.upload(s, oneToFour...), r.upload(s, 10, 20, 30, 40), r.alloc(s, 4)
		work := func(by int) func(*cuda.Stream) error {
			return func(s *cuda.Stream) error { return errors.Join(s.Launch(k, fourThreads, in, out, by), s.Fill(out, 7)) }
		}
		g := r.capture(work(1))
		r.launchGraph(s, g)
		r.begin()
		r.do(func() error { return g.Update(work(2)) })
		launch, fill := g.Nodes()[0], g.Nodes()[1]
		r.do(func() error { return g.SetArg(launch, 2, 3) })
		r.do(func() error { return g.SetArg(launch, 0, tens) })
		r.do(func() error {
			return g.Replace(fill, func(s *cuda.Stream) error { return s.Fill(must(out.Slice(0, 1)), 1) })
		})
		r.do(func() error { return g.SetEnabled(fill, false) })
		r.launchGraph(other, g)
		r.expect(other, out, 30, 60, 90, 120)
	}},
}

var sharingScenarios = []scenario{
	{name: "Send and Reclaim", play: func(r *trial) {
		ctx, s, there := context.Background(), r.stream(), r.open(0, cuda.DeviceOptions{}).Stream()
		lender, borrower := r.peers()
		b := r.allocFrom(s, r.pool(cuda.PoolOptions{Shareable: true}))
		reclaiming := r.stream()
		// Work that is pending at each hand-over makes it use a fence.
		release := r.hold(s)
		r.fill(s, b, 1)
		r.begin()
		r.do(func() error { return lender.Send(ctx, s, b) })
		borrowed := get(r, func() (*cuda.Buffer, error) { return borrower.Receive(within(r.t, patience), there) })
		releaseThere := r.hold(there)
		r.fill(there, must(borrowed.Slice(0, 2)), 2)
		r.do(borrowed.Close)
		release()
		time.AfterFunc(time.Millisecond, releaseThere)
		r.do(func() error { return lender.Reclaim(ctx, reclaiming, b) })
		r.expect(reclaiming, b, 2, 2, 1, 1)
	}},
	{name: "borrowing from another process", trims: true, play: func(r *trial) {
		s, path := r.stream(), r.remote().Path
		r.begin()
		r.expect(s, get(r, func() (*cuda.Buffer, error) {
			peer := must(cuda.DialPeer(context.Background(), path, nil))
			b, err := peer.Receive(context.Background(), s)
			if r.closers = append(r.closers, peer); err != nil {
				return nil, errors.Join(err, peer.Close())
			}
			return b, nil
		}), oneToFour...)
	}},
	{name: "ImportPool", play: func(r *trial) {
		s, lender := r.stream(), r.remote()
		r.begin()
		pool := get(r, func() (*cuda.ImportedPool, error) { return r.dev.ImportPool(lender.pool, cuda.DeviceMemory) })
		r.expect(s, get(r, func() (*cuda.Buffer, error) { return pool.ImportBuffer(lender.Pooled, cuda.Int32, 4) }), oneToFour...)
	}},
	{name: "exporting a pool", trims: true, play: func(r *trial) {
		s := r.stream()
		r.begin()
		pool := r.pool(cuda.PoolOptions{Shareable: true})
		b := r.allocFrom(s, pool)
		get(r, pool.Export)
		get(r, func() (cuda.MemoryHandle, error) { return pool.ExportBuffer(b) })
	}},
	{name: "memory and event handles", trims: true, needsGPUs: 1, play: func(r *trial) {
		s, lender := r.stream(), r.remote()
		r.begin()
		get(r, get(r, func() (*cuda.Buffer, error) { return s.AllocExportable(cuda.Int32, 4) }).ExportMemory)
		get(r, func() (*cuda.Event, error) { e, _, err := s.RecordExportable(); return e, err })
		e := get(r, func() (*cuda.Event, error) { return r.dev.ImportEvent(lender.Event) })
		r.do(func() error { return s.Wait(e) })
		r.expect(s, get(r, func() (*cuda.Buffer, error) { return r.dev.ImportMemory(lender.Legacy, cuda.Int32, 4) }), oneToFour...)
	}},
}
