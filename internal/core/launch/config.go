package launch

import (
	"fmt"
	"unsafe"

	"github.com/gocudacore/cuda/internal/driver"
	"github.com/gocudacore/cuda/internal/errclass"
)

// A Dim is cuda.Dim3.
type Dim [3]int

func (d Dim) String() string { return fmt.Sprintf("(%d, %d, %d)", d[0], d[1], d[2]) }

// extent reads a zero on y or z as one.
func (d *Dim) extent() Dim { return Dim{d[0], orOne(d[1]), orOne(d[2])} }

func orOne(n int) int {
	if n == 0 {
		return 1
	}
	return n
}

func within(x, y, z int, limit *[3]int) bool {
	return uint(x-1) < uint(limit[0]) && uint(y-1) < uint(limit[1]) && uint(z-1) < uint(limit[2])
}

func (d *Dim) narrow() [3]uint32 { return [3]uint32{uint32(d[0]), uint32(d[1]), uint32(d[2])} }

// Widen returns an extent of a driver.Launch.
func Widen(e [3]uint32) Dim { return Dim{int(e[0]), int(e[1]), int(e[2])} }

func volume(e [3]uint32) int64 { return int64(e[0]) * int64(e[1]) * int64(e[2]) }

// A Config is cuda.LaunchConfig, field for field: package cuda casts one to the other.
type Config struct {
	Grid, Block, Cluster Dim
	SharedBytes          int
	Cooperative          bool
	Priority             int
	Programmatic         bool
	Covered              int
	Extent               Dim
}

// SameBlocks reports whether the configs differ at most in what SetGrid alone reads.
func (cfg *Config) SameBlocks(other *Config) bool {
	return cfg.Block == other.Block && cfg.Cluster == other.Cluster && cfg.SharedBytes == other.SharedBytes && cfg.Cooperative == other.Cooperative &&
		cfg.Priority == other.Priority && cfg.Programmatic == other.Programmatic && cfg.Covered == other.Covered &&
		cfg.Extent[1] == other.Extent[1] && cfg.Extent[2] == other.Extent[2]
}

// Bytes lets configs be compared in one step. Equal ones may differ in their padding.
func (cfg *Config) Bytes() *[unsafe.Sizeof(Config{})]byte {
	return (*[unsafe.Sizeof(Config{})]byte)(unsafe.Pointer(cfg))
}

// Configure checks cfg against the kernel and the device that runs it, and writes it to l. An empty launch has no threads.
func (k *Kernel) Configure(ctx driver.Context, device *driver.Properties, l *driver.Launch, cfg *Config) (empty bool, err error) {
	block, cluster := cfg.Block.extent(), Dim(k.Limits.Cluster)
	if cfg.Cluster != (Dim{}) {
		if cluster, err = k.checkCluster(cfg.Cluster); err != nil {
			return false, err
		}
	}
	if cfg.Covered > 0 && cfg.Block == (Dim{}) {
		block = k.pickBlock(cfg)
	}
	if !within(block[0], block[1], block[2], &device.MaxBlock) {
		return false, errExtent("Block", block, device.MaxBlock)
	}
	threads := block[0] * block[1] * block[2]
	if threads > k.Limits.MaxThreads {
		return false, errclass.Invalid("Block %v has %d threads, and this kernel can have %d", block, threads, k.Limits.MaxThreads)
	}
	l.Function, l.Block, l.Cluster = k.Function, block.narrow(), cluster.narrow()
	if empty, err = k.SetGrid(l, cfg); empty || err != nil {
		return empty, err
	}
	if cluster[0] != 0 {
		err = k.checkClusteredGrid(Widen(l.Grid), cluster)
	}
	if cfg.SharedBytes != 0 && err == nil {
		err = k.allowShared(cfg.SharedBytes)
	}
	if cfg.Priority != 0 && err == nil {
		err = CheckPriority(device, cfg.Priority)
	}
	l.SharedBytes, l.Priority, l.Cooperative = uint32(cfg.SharedBytes), int32(cfg.Priority), cfg.Cooperative
	l.Programmatic, l.Pointers = cfg.Programmatic && device.Major >= 9, k.pointers
	if cfg.Cooperative && err == nil {
		err = checkCooperative(ctx, device, l, threads)
	}
	return false, err
}

// Repeatable reports whether Configure, having accepted l, always will, whatever its grid.
// Whether a cooperative launch or a cluster fits depends on settings of the kernel that can change.
func Repeatable(l *driver.Launch) bool { return !l.Cooperative && l.Cluster[0] == 0 }

// CheckPriority checks that of a stream or a launch.
func CheckPriority(p *driver.Properties, priority int) error {
	if priority < p.GreatestPriority || priority > p.LeastPriority {
		return errclass.Invalid("Priority is %d; this device's run from %d, the most urgent, to %d", priority, p.GreatestPriority, p.LeastPriority)
	}
	return nil
}

var defaultBlocks = [...]Dim{1: {256, 1, 1}, 2: {32, 8, 1}, 3: {32, 4, 2}}

func (k *Kernel) pickBlock(cfg *Config) Dim {
	block := defaultBlocks[cfg.Covered]
	// A grid is short on y and z, so a tall problem needs tall blocks.
	for axis := 1; axis < cfg.Covered; axis++ {
		for cfg.Extent[axis] > block[axis]*k.Device.MaxGrid[axis] && block[0] > 1 && block[axis] < k.Device.MaxBlock[axis] {
			block[0], block[axis] = block[0]/2, block[axis]*2
		}
	}
	for axis := 2; block[0]*block[1]*block[2] > k.Limits.MaxThreads && axis >= 0; {
		if block[axis] > 1 {
			block[axis] /= 2
		} else {
			axis--
		}
	}
	return block
}

// SetGrid is the part of Configure that gives l, which has its Block and Cluster, its Grid. If it fails or is empty, l is unchanged.
func (k *Kernel) SetGrid(l *driver.Launch, cfg *Config) (empty bool, err error) {
	x, y, z := cfg.Grid[0], orOne(cfg.Grid[1]), orOne(cfg.Grid[2])
	if cfg.Covered > 0 {
		switch least := min(cfg.Extent[0], cfg.Extent[1], cfg.Extent[2]); {
		case cfg.Grid != Dim{}:
			return false, errclass.Invalid("the config comes from Cover, which works out Grid, and also sets Grid to %v", cfg.Grid)
		case least < 0:
			return false, errclass.Invalid("Cover was given %d threads", least)
		case least == 0:
			return true, nil
		}
		x, y, z = cover(cfg.Extent[0], l.Block[0], l.Cluster[0]), cover(cfg.Extent[1], l.Block[1], l.Cluster[1]), cover(cfg.Extent[2], l.Block[2], l.Cluster[2])
	}
	if !within(x, y, z, &k.Device.MaxGrid) {
		return false, errExtent("Grid", Dim{x, y, z}, k.Device.MaxGrid)
	}
	l.Grid[0], l.Grid[1], l.Grid[2] = uint32(x), uint32(y), uint32(z)
	return false, nil
}

// cover returns the blocks, in whole clusters, that have at least so many threads along an axis.
func cover(threads int, block, cluster uint32) int {
	whole := max(1, int(cluster))
	if each := int(block) * whole; threads > each {
		return ((threads-1)/each + 1) * whole
	}
	return whole
}

func (k *Kernel) checkCluster(asked Dim) (Dim, error) {
	switch cluster, fixed := asked.extent(), Dim(k.Limits.Cluster); {
	case !within(cluster[0], cluster[1], cluster[2], &k.Device.MaxBlock):
		return cluster, errExtent("Cluster", asked, k.Device.MaxBlock)
	case !k.Device.ClusterLaunch:
		return cluster, k.errNoClusters()
	case fixed[0] != 0 && fixed != cluster:
		return cluster, errclass.Invalid("Cluster is %v, and the kernel's source fixes it at %v", asked, fixed)
	default:
		return cluster, nil
	}
}

// portableCluster is the most blocks that a cluster can have on every GPU with clusters.
const portableCluster = 8

func (k *Kernel) checkClusteredGrid(grid, cluster Dim) error {
	if grid[0]%cluster[0] != 0 || grid[1]%cluster[1] != 0 || grid[2]%cluster[2] != 0 {
		return errclass.Invalid("Grid %v counts blocks, and is not a whole number of clusters of %v", grid, cluster)
	}
	if blocks := cluster[0] * cluster[1] * cluster[2]; blocks > portableCluster && !k.nonPortable.Load() {
		return errclass.Invalid("Cluster %v has %d blocks; more than %d needs Kernel.SetNonPortableClusters", cluster, blocks, portableCluster)
	}
	return nil
}

func (k *Kernel) allowShared(bytes int) error {
	allowed := k.sharedAllowed.Load()
	if bytes >= 0 && int64(bytes) <= allowed {
		return nil
	}
	if most := k.MaxShared(); bytes < 0 || bytes > most {
		return errclass.Invalid("SharedBytes is %d; beside its %d static bytes, this kernel can have from 0 to %d", bytes, k.Limits.StaticShared, most)
	}
	if err := k.Function.AllowShared(bytes); err != nil {
		return err
	}
	for allowed < int64(bytes) && !k.sharedAllowed.CompareAndSwap(allowed, int64(bytes)) {
		allowed = k.sharedAllowed.Load()
	}
	return nil
}

func checkCooperative(ctx driver.Context, device *driver.Properties, l *driver.Launch, threads int) error {
	if !device.CooperativeLaunch {
		return errclass.Unsupported("%s cannot run a cooperative launch", device.Name)
	}
	each, err := l.Function.ResidentBlocks(threads, int(l.SharedBytes))
	most := int64(each * device.Multiprocessors)
	if counter, ok := ctx.(driver.ClusterCounter); ok && err == nil && l.Cluster[0] != 0 {
		// A cluster cannot straddle two groups of multiprocessors, so some may stay empty.
		each, err = counter.ResidentClusters(l)
		most = min(most, int64(each)*volume(l.Cluster))
	}
	if err == nil && volume(l.Grid) > most {
		return errclass.Invalid("a cooperative launch runs all its blocks at once; Grid has %d, and %d of this size fit", volume(l.Grid), most)
	}
	return err
}

func errExtent(field string, got, limit Dim) error {
	return errclass.Invalid("%s is %v, and must be from (1, 1, 1) to %v", field, got, limit)
}
