package api_test

import (
	_ "embed"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gocudacore/cuda"
)

var (
	//go:embed testdata/hopper.cu
	hopperSource string
	//go:embed testdata/scheduling.cu
	schedulingSource string
	//go:embed testdata/multiprocessors.cu
	multiprocessorsSource string
)

// loadFixture is setUp for another source.
func loadFixture(t *testing.T, dev *cuda.Device, source string) *fixture {
	t.Helper()
	program, err := dev.Compile(source, nil)
	require.NoError(t, err)
	return &fixture{t, dev, dev.Stream(), program}
}

func gpuFixture(t *testing.T, source string) *fixture {
	t.Helper()
	dev := openDevice(t, cuda.DeviceOptions{DetectRaces: true})
	needGPU(t, dev)
	if source == hopperSource && !dev.Properties().ClusterLaunch {
		t.Skip("needs compute capability 9.0")
	}
	return loadFixture(t, dev, source)
}

// directlyAndCaptured calls test with each way of running work.
func (f *fixture) directlyAndCaptured(test func(run func(work func(*cuda.Stream) error) error)) {
	test(func(work func(*cuda.Stream) error) error { return work(f.s) })
	test(func(work func(*cuda.Stream) error) error {
		g, err := f.dev.Capture(work)
		if err != nil {
			return err
		}
		defer g.Close()
		return f.s.LaunchGraph(g)
	})
}

func inClusters(blocks, cluster int) cuda.LaunchConfig {
	return cuda.LaunchConfig{Grid: cuda.Dim3{X: blocks}, Block: cuda.Dim3{X: 32}, Cluster: cuda.Dim3{X: cluster}}
}

func (f *fixture) checkRotation(kernel string, cfg cuda.LaunchConfig, cluster int) {
	f.t.Helper()
	in := randomFloats(uint64(cluster), cfg.Grid.X)
	var want []float32
	for group := range slices.Chunk(in, cluster) {
		want = append(append(want, group[1:]...), group[0])
	}
	f.directlyAndCaptured(func(run func(func(*cuda.Stream) error) error) {
		x, out := f.upload(in), must(f.s.Alloc(cuda.Float32, len(in)))
		f.ok(run(func(s *cuda.Stream) error { return s.Launch(f.kernel(kernel), cfg, x, out) }))
		assert.Equal(f.t, want, read[float32](f.t, f.s, out))
		f.ok(cuda.Close(x, out))
	})
}

func TestBlocksOfAClusterShareMemory(t *testing.T) {
	f := gpuFixture(t, hopperSource)
	for _, cluster := range []int{1, 2, 3, 8} {
		f.checkRotation("rotate", inClusters(48, cluster), cluster)
	}
	require.ErrorContains(t, f.s.Launch(f.kernel("rotate"), inClusters(7, 2), nil, nil), "whole number of clusters")
}

func TestAClusterThatTheSourceFixes(t *testing.T) {
	f := gpuFixture(t, hopperSource)
	f.checkRotation("rotate4", inClusters(12, 0), 4)
	f.checkRotation("rotate4", inClusters(12, 4), 4)
	k := f.kernel("rotate4")
	require.ErrorContains(t, f.s.Launch(k, inClusters(12, 2), nil, nil), "fixes it at (4, 1, 1)")
	require.ErrorContains(t, f.s.Launch(k, inClusters(6, 0), nil, nil), "whole number of clusters")
	assert.Equal(t, cuda.Dim3{X: 4, Y: 1, Z: 1}, must(k.Attributes()).Cluster)
	assert.True(t, must(k.Attributes()).NeedsCluster)
	assert.Equal(t, 4, must(k.MaxClusterSize(cuda.Cover(1000))))
	assert.Positive(t, must(k.ActiveClusters(cuda.Cover(1000))))
}

func TestLargeClustersNeedOptingIn(t *testing.T) {
	f := gpuFixture(t, hopperSource)
	k := f.kernel("rotate")
	assert.Equal(t, 8, must(k.MaxClusterSize(inClusters(0, 0))))
	require.ErrorContains(t, f.s.Launch(k, inClusters(32, 16), nil, nil), "SetNonPortableClusters")

	f.ok(k.SetNonPortableClusters(true), k.SetClusterScheduling(cuda.ClusterSpread))
	a := must(k.Attributes())
	assert.True(t, a.NonPortableClusters)
	assert.Equal(t, cuda.ClusterSpread, a.ClusterScheduling)
	most := must(k.MaxClusterSize(inClusters(0, 0)))
	require.GreaterOrEqual(t, most, 8)
	f.checkRotation("rotate", inClusters(2*most, most), most)
	require.ErrorIs(t, f.s.Launch(k, inClusters(64, 64), nil, nil), cuda.ErrInvalid)

	require.ErrorIs(t, k.SetClusterScheduling(3), cuda.ErrInvalid)
	_, err := k.ActiveClusters(inClusters(0, 0))
	require.ErrorIs(t, err, cuda.ErrInvalid)
	f.ok(k.SetNonPortableClusters(false))
	require.ErrorIs(t, f.s.Launch(k, inClusters(32, 16), nil, nil), cuda.ErrInvalid)
}

// checkLargestCooperativeGrid runs a grid of that size, and one a step larger.
func (f *fixture) checkLargestCooperativeGrid(k *cuda.Kernel, cfg cuda.LaunchConfig) {
	f.t.Helper()
	cfg.Cooperative = true
	in := randomFloats(5, cfg.Grid.X)
	want := slices.Clone(in)
	slices.Reverse(want)
	f.directlyAndCaptured(func(run func(func(*cuda.Stream) error) error) {
		x, between, out := f.upload(in), must(f.s.Alloc(cuda.Float32, len(in))), must(f.s.Alloc(cuda.Float32, len(in)))
		f.ok(run(func(s *cuda.Stream) error { return s.Launch(k, cfg, x, between, out) }))
		assert.Equal(f.t, want, read[float32](f.t, f.s, out))
		larger := cfg
		larger.Grid.X += max(1, cfg.Cluster.X)
		err := run(func(s *cuda.Stream) error { return s.Launch(k, larger, x, between, out) })
		require.ErrorIs(f.t, err, cuda.ErrInvalid)
		require.ErrorContains(f.t, err, "all its blocks at once")
		f.ok(cuda.Close(x, between, out))
	})
}

func TestACooperativeGridSynchronisesOrIsRefused(t *testing.T) {
	f := loadFixture(t, testDevice(t), schedulingSource)
	k := f.kernel("reverse_blocks")
	cfg := cuda.LaunchConfig{Block: cuda.Dim3{X: 64}, SharedBytes: 60 << 10}
	cfg.Grid.X = must(k.ActiveBlocks(64, cfg.SharedBytes)) * f.dev.Properties().Multiprocessors
	f.checkLargestCooperativeGrid(k, cfg)
	if f.dev.Properties().ClusterLaunch {
		cfg.Cluster.X = 8
		cfg.Grid.X = 8 * must(k.ActiveClusters(cfg))
		f.checkLargestCooperativeGrid(k, cfg)
	}
}

func TestAProgrammaticLaunchStartsEarlyAndStillSeesResults(t *testing.T) {
	f := gpuFixture(t, hopperSource)
	produce, consume, early := f.kernel("produce"), f.kernel("consume"), one
	early.Programmatic = true
	started, value, overlapped, result := f.upload([]int32{0}), f.upload([]int32{0}), f.upload([]int32{0}), f.upload([]int32{0})
	const patient, brief = 4e9, 1e7
	pair := func(cfg cuda.LaunchConfig, cycles int) func(*cuda.Stream) error {
		return func(s *cuda.Stream) error {
			f.ok(s.Fill(started, 0), s.Fill(value, 0), s.Fill(overlapped, 0))
			f.ok(s.Launch(produce, one, started, value, overlapped, cycles), s.Launch(consume, cfg, started, value))
			return s.Copy(result, value)
		}
	}
	expect := func(err error, wantResult, wantOverlap int32) {
		t.Helper()
		require.NoError(t, err)
		assert.Equal(t, []int32{wantResult, wantOverlap}, []int32{f.int32(result), f.int32(overlapped)})
	}
	f.directlyAndCaptured(func(run func(func(*cuda.Stream) error) error) {
		expect(run(pair(one, brief)), 42, 0)
		expect(run(pair(early, patient)), 42, 1)
	})
	expect(f.s.If(f.upload([]int32{1}), pair(early, brief), nil), 42, 0)

	// An edit leaves no early edge to a node that does not wait by itself.
	g := must(f.dev.Capture(pair(early, brief)))
	assert.True(t, must(g.Describe(g.KernelNodes(consume)[0])).Config.Programmatic)
	f.ok(g.SetEnabled(g.KernelNodes(consume)[0], false))
	expect(f.s.LaunchGraph(g), 41, 0)
	f.ok(g.Update(pair(early, patient)))
	expect(f.s.LaunchGraph(g), 42, 1)
	first, second := g.KernelNodes(produce)[0], g.KernelNodes(consume)[0]
	f.ok(g.SetEnabled(first, false))
	expect(f.s.LaunchGraph(g), 1, 0)
	f.ok(g.SetEnabled(first, true), g.SetArg(first, 3, brief))
	f.ok(g.Replace(second, func(s *cuda.Stream) error { return s.Launch(consume, one, started, value) }))
	expect(f.s.LaunchGraph(g), 42, 0)
}

func TestAnUrgentKernelOvertakesWaitingBlocks(t *testing.T) {
	f := gpuFixture(t, multiprocessorsSource)
	k, p := f.kernel("take_ticket"), f.dev.Properties()
	// Two blocks fill a multiprocessor, so the crowd runs in many waves.
	crowd := cuda.LaunchConfig{Grid: cuda.Dim3{X: 400 * p.Multiprocessors}, Block: cuda.Dim3{X: 1024}}
	urgent := crowd
	urgent.Grid.X, urgent.Priority = 8*p.Multiprocessors, p.GreatestPriority
	f.directlyAndCaptured(func(run func(func(*cuda.Stream) error) error) {
		next, lastOfCrowd, lastUrgent := f.upload([]int32{0}), f.upload([]int32{0}), f.upload([]int32{0})
		f.ok(run(func(s *cuda.Stream) error {
			return s.Parallel(
				func(s *cuda.Stream) error { return s.Launch(k, crowd, next.Ptr(), lastOfCrowd, 1e6) },
				func(s *cuda.Stream) error { return s.Launch(k, urgent, next.Ptr(), lastUrgent, 1e6) })
		}))
		assert.Less(t, f.int32(lastUrgent), f.int32(lastOfCrowd))
		f.ok(cuda.Close(next, lastOfCrowd, lastUrgent))
	})
}

func TestHintsAreDroppedAndClustersRefusedWhereThereAreNone(t *testing.T) {
	f := setUp(t)
	k, hinted := f.kernel("nothing"), one
	hinted.Programmatic, hinted.Priority = true, f.dev.Properties().GreatestPriority
	f.ok(f.s.Launch(k, hinted), k.SetSharedCarveout(50), f.s.Sync())
	if f.dev.Properties().ClusterLaunch {
		return
	}
	_, sizeErr := k.MaxClusterSize(one)
	_, countErr := k.ActiveClusters(inClusters(2, 2))
	for _, err := range []error{
		f.s.Launch(k, inClusters(2, 2)), sizeErr, countErr, k.SetNonPortableClusters(true), k.SetClusterScheduling(cuda.ClusterSpread),
	} {
		require.ErrorIs(t, err, cuda.ErrNotSupported)
		require.ErrorContains(t, err, "compute capability 9.0")
	}
}
