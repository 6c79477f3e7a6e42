package api_test

import (
	"math"
	"testing"

	"github.com/gocudacore/cuda"
)

func TestWarmLaunchesRefuseBadConfigs(t *testing.T) {
	cover := func(cfg cuda.LaunchConfig) edit { return func(l *testLaunch) { l.cfg = cfg } }
	shared := func(bytes int) edit { return func(l *testLaunch) { l.cfg.SharedBytes = bytes } }
	cooperative := func(l *testLaunch) { l.cfg.Cooperative = true }
	crowd := func(l *testLaunch) {
		l.cfg.Grid.X = must(l.k.ActiveBlocks(l.cfg.Block.X, 0))*l.dev.Properties().Multiprocessors + 1
	}
	replayRefusals(t, []refusal{
		{name: "zero", says: "Block is (0, 1, 1)", spoil: cover(cuda.LaunchConfig{})},
		{name: "no blocks", says: "Grid is (0, 1, 1)", spoil: func(l *testLaunch) { l.cfg.Grid.X = 0 }},
		{name: "grid that wraps to the good one", says: "Grid is (4294967298", spoil: func(l *testLaunch) { l.cfg.Grid.X += 1 << 32 }},
		{name: "negative grid", says: "Grid is (2, -1, 1)", spoil: func(l *testLaunch) { l.cfg.Grid.Y = -1 }},
		{name: "deep grid", says: "Grid is (2, 1, 65536)", spoil: func(l *testLaunch) { l.cfg.Grid.Z = 1 << 16 }},
		{name: "no threads", says: "Block is (0, 1, 1)", spoil: func(l *testLaunch) { l.cfg.Block.X = 0 }},
		{name: "too many threads", says: "has 2048 threads", spoil: func(l *testLaunch) { l.cfg.Block.Y = 32 }},
		{name: "deep block", says: "Block is (64, 1, 65)", spoil: func(l *testLaunch) { l.cfg.Block.Z = 65 }},
		{name: "another kernel's block", says: "can have 32", spoil: useKernel("narrow")},
		{name: "negative shared memory", says: "SharedBytes is -1", spoil: shared(-1)},
		{name: "too much shared memory", says: "SharedBytes is 1048576", prepare: shared(1024), spoil: shared(1 << 20)},
		{name: "priority", says: "Priority is 99", spoil: func(l *testLaunch) { l.cfg.Priority = 99 }},
		{name: "cooperative grid grows", says: "all its blocks at once", prepare: edits(cover(one), cooperative), spoil: crowd},
		{name: "large grid turns cooperative", says: "all its blocks at once", prepare: crowd, spoil: cooperative},
		{name: "negative cluster", says: "Cluster is (-1, 0, 0)", spoil: func(l *testLaunch) { l.cfg.Cluster.X = -1 }},
		{name: "negative Cover", says: "given -1", prepare: cover(cuda.Cover(1)), spoil: cover(cuda.Cover(-1))},
		{name: "negative Cover2D", says: "given -1", prepare: cover(cuda.Cover2D(1, 1)), spoil: cover(cuda.Cover2D(1, -1))},
		{name: "negative Cover3D", says: "given -1", prepare: cover(cuda.Cover3D(1, 1, 1)), spoil: cover(cuda.Cover3D(1, 1, -1))},
		{name: "huge Cover", says: "Grid is (3602879", prepare: cover(cuda.Cover(1)), spoil: cover(cuda.Cover(math.MaxInt64))},
		{name: "Cover with a grid", says: "also sets Grid", prepare: cover(cuda.Cover(1)), spoil: func(l *testLaunch) { l.cfg.Grid.X = 1 }},
		{name: "Cover with a bad block", says: "Block is (2048", prepare: cover(cuda.Cover(1)), spoil: func(l *testLaunch) { l.cfg.Block.X = 2048 }},
		{name: "no threads and a bad argument", says: "string", prepare: cover(cuda.Cover(1)), spoil: edits(cover(cuda.Cover(0)), setArg(argOut, ""))},
	})
}

func TestWarmLaunchesRefuseBadClusters(t *testing.T) {
	clusters := func(blocks, cluster int) edit { return func(l *testLaunch) { l.cfg = inClusters(blocks, cluster) } }
	if !testDevice(t).Properties().ClusterLaunch {
		replayRefusals(t, []refusal{
			{name: "no clusters", says: "compute capability 9.0", class: cuda.ErrNotSupported, prepare: clusters(2, 0), spoil: clusters(2, 2)},
		})
		return
	}
	allowLarge := func(allowed bool) edit { return func(l *testLaunch) { l.ok(l.k.SetNonPortableClusters(allowed)) } }
	largest := func(l *testLaunch) {
		most := must(l.k.MaxClusterSize(inClusters(0, 0)))
		if most <= 8 {
			l.t.Skip("needs clusters of more than 8 blocks")
		}
		l.cfg = inClusters(most, most)
	}
	replayRefusals(t, []refusal{
		{name: "grid changes", says: "whole number of clusters", prepare: clusters(4, 2), spoil: clusters(3, 2)},
		{name: "cluster appears", says: "whole number of clusters", prepare: clusters(3, 0), spoil: clusters(3, 2)},
		{name: "cluster grows", says: "SetNonPortableClusters", prepare: clusters(16, 8), spoil: clusters(16, 16)},
		{
			name: "large clusters are forbidden again", says: "SetNonPortableClusters",
			prepare: edits(allowLarge(true), largest), spoil: allowLarge(false), mend: allowLarge(true),
		},
	})
}
