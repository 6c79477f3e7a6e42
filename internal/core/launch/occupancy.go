package launch

import (
	"cmp"
	"math"
	"sort"

	"github.com/gocudacore/cuda/internal/driver"
	"github.com/gocudacore/cuda/internal/errclass"
)

// ActiveBlocks is how many such blocks one multiprocessor runs at once, or 0 if one is too large to launch.
func (k *Kernel) ActiveBlocks(threads, sharedBytes int) (int, error) {
	switch {
	case threads < 1 || sharedBytes < 0:
		return 0, errclass.Invalid("a block cannot have %d threads and %d bytes of shared memory", threads, sharedBytes)
	case threads > k.Limits.MaxThreads || sharedBytes > k.MaxShared():
		return 0, nil
	}
	// The driver answers 0 above the limit that a launch would raise.
	if err := k.allowShared(sharedBytes); err != nil {
		return 0, err
	}
	return k.Function.ResidentBlocks(threads, sharedBytes)
}

// BestBlockSize tries each number of warps, from the most down.
func (k *Kernel) BestBlockSize(limit int, sharedBytes func(threads int) int) (threads, blocks int, err error) {
	if limit < 0 {
		return 0, 0, errclass.Invalid("the limit is %d; want a number of threads, or 0 for none", limit)
	}
	warp := k.Device.WarpSize
	for size := min(cmp.Or(limit, math.MaxInt), k.Limits.MaxThreads); size > 0; size = (size - 1) / warp * warp {
		shared := 0
		if sharedBytes != nil {
			shared = sharedBytes(size)
		}
		each, err := k.ActiveBlocks(size, shared)
		if err != nil {
			return 0, 0, err
		}
		if all := each * k.Device.Multiprocessors; size*all > threads*blocks {
			threads, blocks = size, all
		}
	}
	if threads == 0 {
		return 0, 0, errclass.Invalid("no block fits: each wants more than the %d bytes of shared memory that this kernel can have", k.MaxShared())
	}
	return threads, blocks, nil
}

// AvailableSharedBytes searches, so that its answer allows for the memory that the system reserves in each block.
func (k *Kernel) AvailableSharedBytes(blocks, threads int) (int, error) {
	most, err := k.ActiveBlocks(threads, 0)
	if err == nil && (blocks < 1 || blocks > most) {
		return 0, errclass.Invalid("asked for %d blocks of %d threads, and a multiprocessor runs at most %d", blocks, threads, most)
	}
	bytes := sort.Search(k.MaxShared(), func(fits int) bool {
		if err == nil {
			most, err = k.ActiveBlocks(threads, fits+1)
		}
		return err != nil || most < blocks
	})
	return bytes, err
}

// MaxClusterSize is the most blocks that a cluster can have.
func (k *Kernel) MaxClusterSize(cfg Config) (int, error) {
	cfg.Cluster = Dim{}
	counter, l, err := k.oneCluster(cfg)
	if err != nil {
		return 0, err
	}
	most, err := counter.LargestCluster(l)
	if l.Cluster[0] != 0 {
		most = min(most, int(volume(l.Cluster))) // the driver overlooks a shape that the source fixes
	}
	return most, err
}

// ActiveClusters is how many clusters the device runs at once.
func (k *Kernel) ActiveClusters(cfg Config) (int, error) {
	counter, l, err := k.oneCluster(cfg)
	if err != nil {
		return 0, err
	}
	if l.Cluster[0] == 0 {
		return 0, errclass.Invalid("neither the config nor the kernel's source has a Cluster")
	}
	return counter.ResidentClusters(l)
}

// oneCluster configures a launch of one cluster of cfg's blocks, as the grid makes no difference to occupancy.
func (k *Kernel) oneCluster(cfg Config) (driver.ClusterCounter, *driver.Launch, error) {
	counter, ok := k.ctx.(driver.ClusterCounter)
	if !ok || !k.Device.ClusterLaunch {
		return nil, nil, k.errNoClusters()
	}
	if cfg.Covered > 0 && cfg.Block == (Dim{}) {
		cfg.Block = k.pickBlock(&cfg)
	}
	l := new(driver.Launch)
	_, err := k.Configure(k.ctx, k.Device, l, &Config{Block: cfg.Block, Cluster: cfg.Cluster, SharedBytes: cfg.SharedBytes, Covered: 1, Extent: Dim{1, 1, 1}})
	return counter, l, err
}
