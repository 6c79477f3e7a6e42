package api_test

import (
	"errors"
	"runtime/debug"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gocudacore/cuda"
)

func after(nodes ...*cuda.Node) []*cuda.Node { return nodes }

func TestADefinitionWithEveryKindOfNode(t *testing.T) {
	f := setUpRaces(t)
	x, result, def := f.upload([]int32{0}), f.upload([]int32{0}), must(f.dev.NewGraphDefinition())
	var calls atomic.Int32
	child := must(f.dev.Capture(f.digits(x, 3)))
	cooperative := one
	cooperative.Cooperative = true
	cooperative.Priority = f.dev.Properties().GreatestPriority

	fill := must(def.Fill(nil, x, 1))
	launch := must(def.Launch(after(fill), f.kernel("append"), cooperative, x, 2))
	call := must(def.Call(after(fill), nil, nil, func() error { calls.Add(1); return nil }))
	join := must(def.Empty(after(launch, call, call)))
	embedded := must(def.Child(after(join), child))
	last := must(def.Capture(after(embedded), func(s *cuda.Stream) error { return s.If(x, f.digits(x, 4), nil) }))
	must(def.Copy(last, result, x))
	must(def.Launch(nil, f.kernel("nothing"), cuda.Cover(0)))

	var kinds []string
	for _, node := range def.Nodes() {
		kinds = append(kinds, node.Kind().String())
	}
	assert.Equal(t, []string{"fill", "kernel", "call", "empty", "child", "if", "kernel", "copy", "empty"}, kinds)
	assert.Len(t, def.Edges(), 7)
	f.ok(x.Close(), child.Close())
	g := must(def.Instantiate())
	f.ok(def.Close())
	assert.Equal(t, int32(1234), f.replay(g, result))
	assert.EqualValues(t, 1, calls.Load())
	f.ok(g.Close(), result.Close())
	assert.Zero(t, f.dev.Stats())
}

func TestAClusterNode(t *testing.T) {
	f := setUp(t)
	def, out := must(f.dev.NewGraphDefinition()), must(f.s.Alloc(cuda.Uint32, 6))
	cfg := cuda.Cover(257 * 2)
	cfg.Cluster.X = 2
	_, err := def.Launch(nil, f.kernel("geometry"), cfg, out)
	if !f.dev.Properties().ClusterLaunch {
		require.ErrorIs(t, err, cuda.ErrNotSupported)
		return
	}
	f.ok(err, f.s.LaunchGraph(must(def.Instantiate())))
	assert.Equal(t, []uint32{4, 1, 1, 256, 1, 1}, read[uint32](t, f.s, out))
}

func TestEditingEdges(t *testing.T) {
	f := setUp(t)
	x, def := f.upload([]int32{0}), must(f.dev.NewGraphDefinition())
	add := func(digit int, earlier ...*cuda.Node) *cuda.Node {
		return must(def.Launch(earlier, f.kernel("append"), one, x, digit))
	}
	edge := func(from, to *cuda.Node) cuda.Edge { return cuda.Edge{From: from, To: to} }
	a := add(1)
	b := add(2, a)
	c := add(3, b)
	first := must(def.Instantiate())

	f.ok(def.RemoveEdges(edge(b, c), edge(c, b)), def.AddEdges(edge(c, a), edge(a, b)))
	assert.Equal(t, int32(312), f.replay(must(def.Instantiate()), x))
	stranger := must(must(f.dev.NewGraphDefinition()).Empty(nil))
	for _, bad := range []cuda.Edge{edge(b, c), edge(a, a), edge(a, stranger), edge(nil, a)} {
		require.ErrorIs(t, def.AddEdges(edge(c, b), bad), cuda.ErrInvalid)
		assert.Equal(t, []cuda.Edge{edge(c, a), edge(a, b)}, def.Edges())
	}
	_, err := def.Launch(after(a), f.kernel("append"), one, x, "four")
	require.ErrorIs(t, err, cuda.ErrInvalid)

	f.ok(def.Remove(a), def.Remove(a), def.AddEdges(edge(b, c)))
	require.ErrorIs(t, def.AddEdges(edge(a, b)), cuda.ErrInvalid)
	assert.Equal(t, after(b, c), def.Nodes())
	assert.Equal(t, int32(123), f.replay(first, x))
	f.ok(first.UpdateFrom(def))
	assert.Equal(t, int32(23), f.replay(first, x))
}

func TestChangingOneNode(t *testing.T) {
	f := setUp(t)
	x, seven, def := f.upload([]int32{0}), f.upload([]int32{7}), must(f.dev.NewGraphDefinition())
	fill := must(def.Fill(nil, x, 1))
	launch := must(def.Launch(after(fill), f.kernel("append"), one, x, 2))
	g, twin := must(def.Instantiate()), must(def.Instantiate())
	for i, c := range []struct {
		change func() error
		want   int32
	}{
		{func() error { return def.SetArg(launch, 1, 9) }, 12},
		{func() error { return g.SetArg(launch, 1, 3) }, 13},
		{func() error { return g.SetEnabled(fill, false) }, 3},
		{func() error { return g.Replace(fill, func(s *cuda.Stream) error { return s.Fill(x, 0x0101) }) }, 3},
		{func() error { return g.SetEnabled(fill, true) }, 2573},
		{func() error { return g.Replace(launch, func(s *cuda.Stream) error { return f.run(s, "bump", x, 5) }) }, 262},
		{func() error { return g.SetEnabled(launch, false) }, 257},
	} {
		f.ok(c.change())
		assert.Equal(t, c.want, f.replay(g, x), "change %d", i)
	}
	single := cuda.Dim3{X: 1, Y: 1, Z: 1}
	want := cuda.NodeInfo{Kernel: f.kernel("bump"), Config: cuda.LaunchConfig{Grid: single, Block: single}, Writes: []*cuda.Buffer{x}}
	assert.Equal(t, want, must(g.Describe(launch)))
	require.ErrorIs(t, g.Replace(fill, f.digits(x, 1)), cuda.ErrInvalid)
	require.ErrorIs(t, g.Replace(launch, f.digits(x, 1, 2)), cuda.ErrInvalid)
	require.ErrorIs(t, g.SetArg(fill, 0, 1), cuda.ErrInvalid)
	assert.Equal(t, int32(12), f.replay(twin, x))
	assert.Equal(t, int32(19), f.replay(must(def.Instantiate()), x))

	pair, ran := f.upload([]int32{0, 0}), ""
	note := func(text string) func(*cuda.Stream) error {
		return func(s *cuda.Stream) error { return s.Call(nil, nil, func() error { ran += text; return nil }) }
	}
	g = must(f.dev.Capture(func(s *cuda.Stream) error { return errors.Join(s.Copy(x, seven), note("old")(s)) }))
	f.ok(g.Replace(g.Nodes()[0], func(s *cuda.Stream) error { return s.Copy(pair, f.upload([]int32{5, 6})) }),
		g.Replace(g.Nodes()[1], note("new")), f.s.LaunchGraph(g))
	assert.Equal(t, []int32{5, 6}, read[int32](t, f.s, pair))
	assert.Equal(t, "new", ran)
	require.ErrorIs(t, g.SetEnabled(g.Nodes()[1], false), cuda.ErrInvalid)
}

func TestEventNodesOrderOtherStreams(t *testing.T) {
	f := setUpRaces(t)
	x, before, later, def := f.upload([]int32{0}), f.stream(), f.stream(), must(f.dev.NewGraphDefinition())
	done := must(f.s.Record(nil))
	release := f.hold(before)
	f.ok(f.digits(x, 1)(before))
	ready := must(before.Record(nil))
	launch := must(def.Launch(after(must(def.Wait(nil, ready))), f.kernel("append"), one, x, 2))
	record := must(def.Record(after(launch), must(f.s.Record(nil))))
	g := must(def.Instantiate())
	require.ErrorIs(t, g.SetEvent(launch, done), cuda.ErrInvalid)
	f.ok(g.SetEvent(record, done), ready.Close(), f.s.LaunchGraph(g), later.Wait(done), f.digits(x, 3)(later))
	assert.False(t, must(done.Ready()))
	releaseSoon(release)
	<-done.Done()
	assert.Equal(t, []int32{123}, read[int32](t, later, x))
}

func TestAllocationNodes(t *testing.T) {
	f := setUp(t)
	def := must(f.dev.NewGraphDefinition())
	temporary, allocated, err := def.Alloc(nil, cuda.Int32, 2)
	f.ok(err)
	output, outputAllocated, err := def.Alloc(nil, cuda.Int32, 2)
	f.ok(err)
	second := must(temporary.Slice(1, 2))
	fill := must(def.Fill(after(allocated), temporary, 4))
	launch := must(def.Launch(after(fill), f.kernel("append"), one, second, 2))
	copied := must(def.Copy(after(launch, outputAllocated), output, must(temporary.SliceAxis(0, 0, 2, -1))))
	free := must(def.Free(after(launch), temporary))
	_, err = def.Instantiate()
	require.ErrorContains(t, err, "before its free node")
	f.ok(def.AddEdges(cuda.Edge{From: copied, To: free}))

	a, b := must(def.Instantiate()), must(def.Instantiate())
	f.ok(b.SetArg(launch, 1, 3), b.SetArg(launch, 0, second), f.s.LaunchGraph(a), f.s.LaunchGraph(b), f.s.LaunchGraph(a))
	assert.Equal(t, []int32{42, 4}, read[int32](t, f.s, must(a.Output(output))))
	assert.Equal(t, []int32{43, 4}, read[int32](t, f.s, must(b.Output(output))))
	f.ok(f.s.Fill(must(a.Output(output)), 0), f.s.LaunchGraph(must(f.dev.Capture(func(s *cuda.Stream) error { return s.LaunchGraph(a) }))))
	assert.Equal(t, int32(42), f.int32(must(a.Output(output))))
	assert.Empty(t, f.dev.LiveBuffers())
	stats, err := f.dev.GraphMemory()
	f.ok(err)
	assert.Equal(t, !f.dev.IsCPU(), stats.BytesReserved > 0)
	assert.Equal(t, !f.dev.IsCPU(), stats.PeakBytesInUse > 0)
	assert.GreaterOrEqual(t, stats.PeakBytesReserved, stats.BytesReserved)

	require.ErrorIs(t, f.s.Fill(temporary, 1), cuda.ErrInvalid)
	_, err = a.Output(temporary)
	require.ErrorIs(t, err, cuda.ErrInvalid)
	_, err = def.Free(nil, f.upload([]int32{1}))
	require.ErrorIs(t, err, cuda.ErrInvalid)
	f.ok(def.Remove(allocated))
	_, err = def.Instantiate()
	require.ErrorContains(t, err, "removed")
}

func TestAChildOfTheSameDefinitionHasItsOwnMemory(t *testing.T) {
	f := setUp(t)
	def := must(f.dev.NewGraphDefinition())
	memory, allocated, err := def.Alloc(nil, cuda.Int32)
	f.ok(err)
	filled := must(def.Fill(after(allocated), memory, 1))
	child := must(def.Instantiate())
	must(def.Fill(after(must(def.Child(after(filled), child))), memory, 2))
	parent := must(def.Instantiate())
	f.ok(f.s.LaunchGraph(parent))
	assert.Equal(t, []int32{1, 2}, []int32{f.int32(must(child.Output(memory))), f.int32(must(parent.Output(memory)))})
}

func TestInstantiatingRacesWithClosingTheDevice(t *testing.T) {
	defer debug.SetGCPercent(debug.SetGCPercent(1)) // and with the collector, which closes the graphs that are dropped
	for range 20 {
		dev, started, stopped := testDevice(t), make(chan bool), make(chan error)
		def := must(dev.NewGraphDefinition())
		_, _, err := def.Alloc(nil, cuda.Int32)
		require.NoError(t, err)
		go func() {
			_, err := def.Instantiate()
			for close(started); err == nil; {
				_, err = def.Instantiate()
			}
			stopped <- err
		}()
		<-started
		require.NoError(t, dev.Close())
		require.ErrorIs(t, <-stopped, cuda.ErrClosed)
		assert.Zero(t, dev.Stats())
	}
}

func TestANodeListsEachBufferOnce(t *testing.T) {
	f := setUp(t)
	x, y := f.upload([]float32{1}), f.upload([]float32{2})
	def := must(f.dev.NewGraphDefinition())
	node := must(def.Call(nil, []*cuda.Buffer{x, y, y}, []*cuda.Buffer{x, x}, func() error { return nil }))
	info := must(def.Describe(node))
	assert.Equal(t, []*cuda.Buffer{y}, info.Reads)
	assert.Equal(t, []*cuda.Buffer{x}, info.Writes)
}
