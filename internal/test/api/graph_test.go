package api_test

import (
	"errors"
	"io"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gocudacore/cuda"
)

// digits appends each digit to x.
func (f *fixture) digits(x *cuda.Buffer, digits ...int) func(*cuda.Stream) error {
	return func(s *cuda.Stream) (err error) {
		for _, digit := range digits {
			err = errors.Join(err, f.run(s, "append", x, digit))
		}
		return err
	}
}

// replay launches g with x at zero, and returns x.
func (f *fixture) replay(g *cuda.Graph, x *cuda.Buffer) int32 {
	f.t.Helper()
	f.ok(f.s.Fill(x, 0), f.s.LaunchGraph(g))
	return f.int32(x)
}

func TestAFunctionGivesTheSameResultDirectlyAndCaptured(t *testing.T) {
	f := setUpRaces(t)
	const n = 24
	x, y, result := randomFloats(5, n), f.upload(randomFloats(6, n), 4, 6), must(f.s.AllocPinned(cuda.Float32, n))
	input, yes := f.upload(x), f.upload([]bool{true})
	work := func(s *cuda.Stream) error {
		a, b := must(s.Alloc(cuda.Float32, n)), must(s.Alloc(cuda.Float32, n))
		defer cuda.Close(a, b)
		return errors.Join(
			s.Parallel(
				func(s *cuda.Stream) error { return s.Copy(a, must(y.Transpose())) },
				func(s *cuda.Stream) error {
					return errors.Join(s.Fill(b, 1), s.Fill(must(b.SliceAxis(0, 0, n, 2)), 3))
				}),
			s.Copy(a, must(a.SliceAxis(0, 0, n, -1))),
			s.If(yes, func(s *cuda.Stream) error { return s.Launch(f.kernel("saxpy"), cuda.Cover(n), 2, input, a, n) }, nil),
			s.Launch(f.kernel("add"), cuda.Cover(n), a, b, b, n),
			s.Copy(result, b))
	}
	want, rows := make([]float32, n), randomFloats(6, n)
	for i := range want {
		j := n - 1 - i
		want[i] = rows[j%4*6+j/4] + 2*x[i] + float32(3-2*(i%2))
	}
	f.ok(work(f.s))
	assert.Equal(t, want, read[float32](t, f.s, result))

	f.ok(f.s.Fill(result, 0))
	g := must(f.dev.Capture(work))
	assert.Equal(t, make([]float32, n), read[float32](t, f.s, result), "capturing ran something")
	f.ok(f.s.UploadGraph(g), f.s.LaunchGraph(g))
	assert.Equal(t, want, read[float32](t, f.s, result))
}

func TestAGraphKeepsAllThatItUses(t *testing.T) {
	f := setUp(t)
	result := f.upload([]int32{0})
	var calls, collected atomic.Int32
	state := new(countedCloser)
	g := func() *cuda.Graph {
		program, x := must(f.dev.Compile(sharedSource, sharedOptions)), f.upload([]int32{5})
		dropped, array := f.upload([]int32{0}), foreign(result)
		runtime.AddCleanup(array, func(int) { collected.Add(1) }, 0)
		defer cuda.Close(program, x)
		return must(f.dev.Capture(func(s *cuda.Stream) error {
			must(s.Local("key", state.create))
			return errors.Join(s.Launch(must(program.Kernel("bump")), one, x, 1), s.Copy(dropped, x), s.Copy(array, dropped),
				s.Call(nil, nil, func() error { calls.Add(1); return nil }))
		}))
	}()
	for round := range int32(3) {
		collectTwice()
		f.ok(f.upload([]int32{-1}).Close(), f.s.LaunchGraph(g))
		assert.Equal(t, 6+round, f.int32(result))
	}
	assert.Zero(t, collected.Load()+state.closes.Load())

	release := f.hold(f.s)
	f.ok(f.s.LaunchGraph(g), g.Close(), g.Close())
	require.ErrorIs(t, f.s.LaunchGraph(g), cuda.ErrClosed)
	collectTwice()
	assert.Zero(t, collected.Load()+state.closes.Load())
	release()
	assert.Equal(t, int32(9), f.int32(result))
	assert.EqualValues(t, 4, calls.Load())
	collectUntil(t, func() bool { return collected.Load() == 1 && state.closes.Load() == 1 })
	assert.Equal(t, 2, f.dev.Stats().Buffers, "the result and the flag")
	runtime.KeepAlive(result)
}

func TestAnUpdatedGraphWaitsForItsLastLaunchAndNothingAfter(t *testing.T) {
	f := setUp(t)
	first, second, x := f.stream(), f.stream(), f.upload([]int32{0})
	g := must(f.dev.Capture(f.digits(x, 1)))
	release := f.hold(first)
	f.ok(first.LaunchGraph(g))
	releaseRest := f.hold(first)
	defer releaseRest()
	f.ok(g.Update(f.digits(x, 2, 3)), second.LaunchGraph(g))
	releaseSoon(release)
	assert.Equal(t, []int32{123}, read[int32](t, second, x))
}

func TestAGraphKeepsWhatItsLocalStateAllocated(t *testing.T) {
	f := setUp(t)
	var state countedCloser
	var workspace cuda.Ptr
	result, bump := f.upload([]int32{0}), f.kernel("bump")
	g := must(f.dev.Capture(func(s *cuda.Stream) error {
		must(s.Local("key", func() (io.Closer, error) {
			b := must(s.Alloc(cuda.Int32, 1))
			workspace = b.Ptr()
			f.ok(b.Close())
			return state.create()
		}))
		return s.Launch(bump, one, workspace, 1)
	}))
	assert.Len(t, g.Nodes(), 1)
	assert.Equal(t, 2, f.dev.Stats().Buffers)
	array := cuda.ArrayInterface{Ptr: workspace, DType: cuda.Int32, Shape: []int{1}}
	f.ok(f.s.Copy(array, []int32{4}), f.s.LaunchGraph(g), f.s.Copy(result, array))
	assert.EqualValues(t, 5, f.int32(result))
	f.ok(g.Close())
	assert.Equal(t, 1, f.dev.Stats().Buffers)
}

func TestMemoryFromACaptureIsAllocatedOnce(t *testing.T) {
	f := setUp(t)
	var b *cuda.Buffer
	g := must(f.dev.Capture(func(s *cuda.Stream) error {
		b = must(s.Alloc(cuda.Int32, 1<<10))
		return errors.Join(s.Fill(b, 3), must(s.Alloc(cuda.Int32, 0)).Close())
	}))
	for range 1000 {
		f.ok(f.s.LaunchGraph(g))
	}
	assert.Equal(t, int32(3), f.int32(b))
	f.ok(b.Close())
	assert.Equal(t, cuda.Stats{Buffers: 1, BytesInUse: 4 << 10}, f.dev.Stats())
	f.ok(g.Close())
	assert.Zero(t, f.dev.Stats())
}

func TestAFailedCaptureLeavesNothingBehind(t *testing.T) {
	f := setUp(t)
	x, outside := f.upload([]int32{0}), must(f.s.Record(nil))
	second := func(_ any, err error) error { return err }
	var leaked *cuda.Stream
	for i, mistake := range []func(*cuda.Stream) error{
		(*cuda.Stream).Sync,
		func(s *cuda.Stream) error { return s.Copy(x, []int32{1}) },
		func(s *cuda.Stream) error { return second(s.Download(x)) },
		func(s *cuda.Stream) error { return second(s.Upload([]int32{1})) },
		func(s *cuda.Stream) error { return f.run(s, "bump", []int32{1}, 1) },
		func(s *cuda.Stream) error { return second(s.Time(func() error { return nil })) },
		func(s *cuda.Stream) error { return must(s.Record(nil)).Sync() },
		func(s *cuda.Stream) error { return s.Wait(outside) },
		func(s *cuda.Stream) error { return s.WaitStream(f.s) },
		func(s *cuda.Stream) error { return f.s.WaitStream(s) },
		func(s *cuda.Stream) error { return f.s.Wait(must(s.Record(nil))) },
		func(*cuda.Stream) error { return f.dev.Close() },
	} {
		_, err := f.dev.Capture(func(s *cuda.Stream) error {
			leaked = s
			assert.True(t, s.Capturing())
			b := must(s.Alloc(cuda.Int32))
			f.ok(s.Fill(b, 1), b.Close())
			return mistake(s)
		})
		require.ErrorIs(t, err, cuda.ErrInvalid, "mistake %d", i)
	}
	assert.PanicsWithValue(t, "bug", func() {
		_ = f.s.If(x, func(s *cuda.Stream) error {
			b := must(s.Alloc(cuda.Int32))
			f.ok(s.Fill(b, 1), b.Close())
			panic("bug")
		}, nil)
	})
	require.ErrorIs(t, leaked.Fill(x, 1), cuda.ErrClosed)
	assert.Equal(t, 1, f.dev.Stats().Buffers)
	assert.Equal(t, int32(12), f.replay(must(f.dev.Capture(f.digits(x, 1, 2))), x))
}

func TestNothingElsewhereBreaksACapture(t *testing.T) {
	f := setUp(t)
	x, state := f.upload([]int32{0}), new(countedCloser)
	for range 100 {
		f.upload([]int32{1})
		must(f.dev.Capture(f.digits(x, 9)))
	}
	elsewhere := func() {
		s := f.stream()
		must(s.Local("key", state.create))
		program, pinned := must(f.dev.Compile(sharedSource, sharedOptions)), must(s.AllocPinned(cuda.Int32, 1<<20))
		f.ok(s.Fill(pinned, 1), cuda.Close(must(s.Upload([]int32{1})), pinned, program, s), f.dev.Sync(), f.dev.Trim())
		collectTwice()
		assert.Zero(t, state.closes.Load(), "closed during a capture")
	}
	g := must(f.dev.Capture(func(s *cuda.Stream) error {
		return errors.Join(f.digits(x, 1)(s), s.Native(nil, nil, func(uintptr) error {
			elsewhere()
			return nil
		}), f.digits(x, 2)(s))
	}))
	assert.Equal(t, int32(12), f.replay(g, x))
	collectUntil(t, func() bool { return state.closes.Load() == 1 })
}

func TestEveryOperationMayFirstHappenInACapture(t *testing.T) {
	if !inChild(t) {
		return
	}
	dev := testDevice(t)
	writer := must(dev.NewStream(nil))
	x := must(writer.Alloc(cuda.Int32, 2))
	require.NoError(t, writer.Fill(x, 1))
	g := must(dev.Capture(func(s *cuda.Stream) error {
		bump, first := must(must(dev.Compile(sharedSource, sharedOptions)).Kernel("bump")), must(x.Slice(0, 1))
		pinned, managed := must(s.AllocPinned(cuda.Int32, 2)), must(s.AllocManaged(cuda.Int32, 2))
		return errors.Join(s.If(first, func(s *cuda.Stream) error { return s.Launch(bump, one, x, 1) }, nil),
			s.Copy(pinned, must(x.SliceAxis(0, 0, 2, -1))), s.Copy(managed, pinned), s.Copy(x, managed))
	}))
	require.NoError(t, writer.LaunchGraph(g))
	assert.Equal(t, []int32{1, 2}, read[int32](t, writer, x))
}

func TestChildGraphsAreCopies(t *testing.T) {
	f := setUp(t)
	x, yes := f.upload([]int32{0}), f.upload([]int8{1})
	child := must(f.dev.Capture(func(s *cuda.Stream) error { return s.If(yes, f.digits(x, 2, 3), nil) }))
	parent := must(f.dev.Capture(func(s *cuda.Stream) error {
		return errors.Join(f.digits(x, 1)(s), s.LaunchGraph(child), f.digits(x, 4)(s), s.LaunchGraph(child))
	}))
	f.ok(child.SetArg(child.KernelNodes(f.kernel("append"))[0], 1, 9))
	assert.Equal(t, int32(93), f.replay(child, x))
	f.ok(child.Close())
	assert.Equal(t, int32(123423), f.replay(parent, x))
	assert.Len(t, parent.Nodes(), 4)
}

func TestUpdate(t *testing.T) {
	f := setUp(t)
	x, y := f.upload([]int32{0}), f.upload([]int32{0})
	g := must(f.dev.Capture(f.digits(x, 1, 2)))
	stale := g.Nodes()[0]
	release := f.hold(f.s)
	f.ok(f.s.LaunchGraph(g), g.Update(f.digits(y, 3, 4)))
	release()
	assert.Equal(t, int32(12), f.int32(x), "a launch that was enqueued before")
	assert.Equal(t, int32(34), f.replay(g, y))
	require.ErrorIs(t, g.SetArg(stale, 1, 0), cuda.ErrInvalid)
	f.ok(g.SetArg(g.Nodes()[1], 1, 5))
	assert.Equal(t, int32(35), f.replay(g, y))

	f.ok(g.Update(f.digits(y, 6, 7, 8)), x.Close())
	assert.Equal(t, 2, f.dev.Stats().Buffers, "y and the flag")
	failure := errors.New("half way")
	require.ErrorIs(t, g.Update(func(s *cuda.Stream) error { return errors.Join(f.digits(y, 9)(s), failure) }), failure)
	assert.Equal(t, int32(678), f.replay(g, y))
}

func TestSetArgChangesLaterLaunches(t *testing.T) {
	f := setUp(t)
	x, y := f.upload([]int32{0}), f.upload([]int32{0})
	g := must(f.dev.Capture(f.digits(x, 1)))
	node := g.KernelNodes(f.kernel("append"))[0]
	release := f.hold(f.s)
	f.ok(f.s.LaunchGraph(g), g.SetArg(node, 1, 2), f.s.LaunchGraph(g), g.SetArg(node, 0, y), f.s.LaunchGraph(g))
	release()
	assert.Equal(t, []int32{12, 2}, []int32{f.int32(x), f.int32(y)})

	var argErr *cuda.ArgError
	for _, bad := range [][2]any{{1, 2.5}, {0, f.upload([]float32{1})}, {0, []int32{1}}, {2, 1}, {-1, 1}} {
		require.ErrorAs(t, g.SetArg(node, bad[0].(int), bad[1]), &argErr)
	}
	f.ok(x.Close())
	collectUntil(t, func() bool { return f.dev.Stats().Buffers == 2 }) // y and the flag
	assert.Equal(t, int32(2), f.replay(g, y))
}

func TestLaunchesOfOneGraphNeverOverlap(t *testing.T) {
	f := setUp(t)
	x := f.upload([]int32{0})
	bump := func(s *cuda.Stream) error { return f.run(s, "bump", x, 1) }
	g := must(f.dev.Capture(bump))
	var wg sync.WaitGroup
	for i := range 8 {
		wg.Add(1)
		go func() {
			defer wg.Done()
			s := f.stream()
			for range 25 {
				assert.NoError(t, s.LaunchGraph(g))
				if i == 0 {
					assert.NoError(t, g.Update(func(s *cuda.Stream) error { return s.Parallel(bump) }))
				}
			}
		}()
	}
	wg.Wait()
	f.ok(f.dev.Sync())
	assert.Equal(t, int32(200), f.int32(x))
}

func TestDOT(t *testing.T) {
	f := setUp(t)
	x := f.upload([]int32{0})
	g := must(f.dev.Capture(func(s *cuda.Stream) error {
		return errors.Join(s.Fill(x, 1), s.While(x, func(s *cuda.Stream) error { return f.run(s, "echo<int>", x, 0) }))
	}))
	assert.Equal(t, `digraph cuda {
	node [shape=box];
	n0 [label="fill\nint32[1]"];
	n1 [label="while"];
	n0 -> n1;
	subgraph cluster1 {
		label="body";
		n2 [label="echo<int>\ngrid (1, 1, 1), block (1, 1, 1)"];
	}
	n1 -> n2 [style=dotted];
}
`, must(g.DOT()))
}

func TestCallsInsideNativeKeepTheirOrder(t *testing.T) {
	f := setUp(t)
	x := f.upload([]int32{0})
	g := must(f.dev.Capture(func(s *cuda.Stream) error {
		return s.Native(nil, nil, func(uintptr) error { return errors.Join(f.digits(x, 1)(s), s.Parallel(f.digits(x, 2))) })
	}))
	assert.Equal(t, int32(12), f.replay(g, x))
}
