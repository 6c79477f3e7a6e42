package launch

import (
	"cmp"
	"fmt"

	"github.com/gocudacore/cuda/internal/driver"
	"github.com/gocudacore/cuda/internal/errclass"
)

// A Dim is cuda.Dim3.
type Dim [3]int

func (d Dim) String() string { return fmt.Sprintf("(%d, %d, %d)", d[0], d[1], d[2]) }

// extent reads a zero on y or z as one.
func (d *Dim) extent() Dim { return Dim{d[0], cmp.Or(d[1], 1), cmp.Or(d[2], 1)} }

func (d *Dim) within(limit *[3]int) bool {
	return uint(d[0]-1) < uint(limit[0]) && uint(d[1]-1) < uint(limit[1]) && uint(d[2]-1) < uint(limit[2])
}

func (d *Dim) narrow() [3]uint32 { return [3]uint32{uint32(d[0]), uint32(d[1]), uint32(d[2])} }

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

// Equal is ==, which the compiler would turn into several calls because of the padding.
func (cfg *Config) Equal(other *Config) bool {
	return cfg.Extent == other.Extent && cfg.Covered == other.Covered && cfg.Grid == other.Grid && cfg.Block == other.Block &&
		cfg.Cluster == other.Cluster && cfg.SharedBytes == other.SharedBytes && cfg.Cooperative == other.Cooperative &&
		cfg.Priority == other.Priority && cfg.Programmatic == other.Programmatic
}

// Configure checks cfg against the kernel and the device that runs it, and writes it to l. An empty launch has no threads.
func (k *Kernel) Configure(ctx driver.Context, device *driver.Properties, l *driver.Launch, cfg *Config) (empty bool, err error) {
	grid, block, cluster := cfg.Grid.extent(), cfg.Block.extent(), Dim(k.Limits.Cluster)
	if cfg.Cluster != (Dim{}) {
		if cluster, err = k.checkCluster(cfg.Cluster); err != nil {
			return false, err
		}
	}
	if cfg.Covered > 0 && cfg.Block == (Dim{}) {
		block = k.pickBlock(cfg)
	}
	if !block.within(&device.MaxBlock) {
		return false, errExtent("Block", block, device.MaxBlock)
	}
	threads := block[0] * block[1] * block[2]
	if threads > k.Limits.MaxThreads {
		return false, errclass.Invalid("Block %v has %d threads, and this kernel can have %d", block, threads, k.Limits.MaxThreads)
	}
	if cfg.Covered > 0 {
		if empty, err = cfg.cover(&grid, &block, &cluster); empty || err != nil {
			return empty, err
		}
	}
	if !grid.within(&device.MaxGrid) {
		return false, errExtent("Grid", grid, device.MaxGrid)
	}
	if cluster[0] != 0 {
		err = k.checkClusteredGrid(grid, cluster)
	}
	if cfg.SharedBytes != 0 && err == nil {
		err = k.allowShared(cfg.SharedBytes)
	}
	if cfg.Priority != 0 && err == nil {
		err = CheckPriority(device, cfg.Priority)
	}
	l.Function, l.Grid, l.Block, l.Cluster = k.Function, grid.narrow(), block.narrow(), cluster.narrow()
	l.SharedBytes, l.Priority, l.Cooperative = uint32(cfg.SharedBytes), int32(cfg.Priority), cfg.Cooperative
	l.Programmatic, l.Pointers = cfg.Programmatic && device.Major >= 9, k.pointers
	if cfg.Cooperative && err == nil {
		err = checkCooperative(ctx, device, l, threads)
	}
	return false, err
}

// Repeatable reports whether Configure, having accepted l, always will. The rest depends on the kernel's settings.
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

func (cfg *Config) cover(grid, block, cluster *Dim) (empty bool, err error) {
	if cfg.Grid != (Dim{}) {
		return false, errclass.Invalid("the config comes from Cover, which works out Grid, and also sets Grid to %v", cfg.Grid)
	}
	for axis, extent := range &cfg.Extent {
		if extent < 0 {
			return false, errclass.Invalid("Cover was given %d threads", extent)
		}
		whole := max(1, cluster[axis])
		if grid[axis], empty = whole, empty || extent == 0; extent > block[axis]*whole {
			grid[axis] = ((extent-1)/(block[axis]*whole) + 1) * whole
		}
	}
	return empty, nil
}

func (k *Kernel) checkCluster(asked Dim) (Dim, error) {
	switch cluster, fixed := asked.extent(), Dim(k.Limits.Cluster); {
	case !cluster.within(&k.Device.MaxBlock):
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
