package api_test

import (
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gocudacore/cuda"
)

func split(t *testing.T, dev *cuda.Device, counts ...int) []*cuda.Device {
	t.Helper()
	shares, err := dev.Split(counts...)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, cuda.Close(shares)) })
	return shares
}

// visited lists the multiprocessors that ran the blocks which run launches.
func visited(t *testing.T, dev *cuda.Device, run func(marks *cuda.Buffer) error) (ids []int) {
	t.Helper()
	marks := must(dev.Stream().Upload(make([]int32, 1024)))
	defer marks.Close()
	require.NoError(t, run(marks))
	for id, mark := range read[int32](t, dev.Stream(), marks) {
		if mark != 0 {
			ids = append(ids, id)
		}
	}
	return ids
}

func TestSharesUseOnlyTheirOwnMultiprocessors(t *testing.T) {
	f := gpuFixture(t, multiprocessorsSource)
	wide, visit := cuda.Cover(1<<20), f.kernel("visit")
	directly := func(dev *cuda.Device, s *cuda.Stream, k *cuda.Kernel) []int {
		return visited(t, dev, func(marks *cuda.Buffer) error {
			f.ok(s.Launch(k, wide, marks, 1))
			return s.Sync()
		})
	}
	var all []int
	shares := split(t, f.dev, 1, 17, 0)
	assert.GreaterOrEqual(t, shares[1].Properties().Multiprocessors, 17)
	for _, share := range shares {
		s, own := share.Stream(), loadFixture(t, share, multiprocessorsSource).kernel("visit")
		ids := directly(share, s, visit)
		t.Log(share.Properties().Multiprocessors, ids)
		assert.Len(t, ids, share.Properties().Multiprocessors)
		assert.Len(t, ids, must(share.Attribute("multiprocessor_count")))
		assert.Equal(t, ids, directly(share, must(share.NewStream(&cuda.StreamOptions{Priority: -1})), own))
		all = append(all, ids...)

		var g *cuda.Graph
		record := func(marks *cuda.Buffer) func(*cuda.Stream) error {
			return func(s *cuda.Stream) error { return s.Launch(visit, wide, marks, 1) }
		}
		assert.Equal(t, ids, visited(t, share, func(marks *cuda.Buffer) error {
			g = must(share.Capture(record(marks)))
			return s.LaunchGraph(g)
		}), "in a graph")
		assert.Equal(t, ids, visited(t, share, func(marks *cuda.Buffer) error {
			f.ok(g.Update(record(marks)))
			return s.LaunchGraph(g)
		}), "after Update")
		assert.Equal(t, ids, visited(t, share, func(marks *cuda.Buffer) error {
			f.ok(g.SetArg(g.Nodes()[0], 0, marks))
			return s.LaunchGraph(g)
		}), "after SetArg")
		require.ErrorIs(t, f.s.LaunchGraph(g), cuda.ErrInvalid)
		yes := must(s.Upload([]int32{1}))
		assert.Equal(t, ids, visited(t, share, func(marks *cuda.Buffer) error { return s.If(yes, record(marks), nil) }), "in a conditional")
	}
	assert.ElementsMatch(t, directly(f.dev, f.s, visit), all)

	halves := split(t, shares[1], 1, 0)
	assert.ElementsMatch(t, directly(shares[1], shares[1].Stream(), visit),
		append(directly(halves[0], halves[0].Stream(), visit), directly(halves[1], halves[1].Stream(), visit)...))
}

func TestSharesAreDevicesOnOneGPU(t *testing.T) {
	f := setUpWith(t, cuda.DeviceOptions{DetectRaces: true})
	needGPU(t, f.dev)
	shares := split(t, f.dev, 8, 8)
	a, b := shares[0].Stream(), shares[1].Stream()
	x := must(a.Upload([]int32{0}))
	f.ok(f.run(a, "append", x, 1))
	var race *cuda.RaceError
	require.ErrorAs(t, f.run(b, "append", x, 2), &race)
	f.ok(b.WaitStream(a), f.run(b, "append", x, 2))
	f.ok(f.run(f.s, "append", x.CUDAArrayInterface(), 3), f.s.Sync())
	assert.Equal(t, []int32{123}, read[int32](t, b, x))

	var running sync.WaitGroup
	for range 8 {
		running.Add(1)
		go func() {
			defer running.Done()
			s := must(shares[0].NewStream(nil))
			matrix := must(s.Upload([]int32{1, 2, 3, 4}, 2, 2))
			g := must(shares[0].Capture(func(s *cuda.Stream) error { return s.Copy(matrix, must(matrix.Transpose())) }))
			for range 21 {
				assert.NoError(t, s.LaunchGraph(g))
			}
			assert.Equal(t, []int32{1, 3, 2, 4}, must(cuda.ToSlice[int32](s, matrix)))
		}()
	}
	running.Wait()
}

func TestACooperativeGridMustFitItsShare(t *testing.T) {
	whole := gpuFixture(t, schedulingSource)
	f := loadFixture(t, split(t, whole.dev, 16)[0], schedulingSource)
	cfg := cuda.LaunchConfig{Block: cuda.Dim3{X: 1024}}
	cfg.Grid.X = must(f.kernel("reverse_blocks").ActiveBlocks(1024, 0)) * f.dev.Properties().Multiprocessors
	f.checkLargestCooperativeGrid(whole.kernel("reverse_blocks"), cfg)
	if f.dev.Properties().ClusterLaunch {
		cfg.Cluster.X = 2
		clusters := must(f.kernel("reverse_blocks").ActiveClusters(cfg))
		require.LessOrEqual(t, 2*clusters, cfg.Grid.X)
		cfg.Grid.X = 2 * clusters
		f.checkLargestCooperativeGrid(whole.kernel("reverse_blocks"), cfg)
	}
}

func TestSplitRefusals(t *testing.T) {
	dev := testDevice(t)
	for _, counts := range [][]int{nil, {-1}, {0, 8}} {
		_, err := dev.Split(counts...)
		require.ErrorIs(t, err, cuda.ErrInvalid)
	}
	if _, err := dev.Split(dev.Properties().Multiprocessors, 1); dev.IsCPU() {
		require.ErrorIs(t, err, cuda.ErrNotSupported)
	} else {
		require.ErrorContains(t, err, "do not fit")
	}
}
