package driver

import "fmt"

// MemoryKind says where memory lives.
type MemoryKind int

// The kinds of memory, in the order of package cuda's.
const (
	Device MemoryKind = iota
	Pinned
	Managed
	Unknown
)

// A Location is what an address points into.
type Location struct {
	Kind MemoryKind
	// Base and Bytes bound the allocation, or a mapping that holds it. Bytes is 0 when that is not known.
	Base  Ptr
	Bytes int
	// Ordinal is the GPU that holds Device memory.
	Ordinal int
	// Reachable reports whether this context's kernels can use the address.
	Reachable bool
}

// Properties are a device's fixed facts.
type Properties struct {
	Name, UUID, PCIBusID string
	// Ordinal is -1 for the CPU device.
	Ordinal int
	// DriverVersion is 1000*major + 10*minor of the CUDA version that the driver supports; 0 with no driver.
	DriverVersion int
	Major, Minor  int
	TotalMemory   int

	Multiprocessors, WarpSize                       int
	MaxThreadsPerBlock, MaxThreadsPerMultiprocessor int
	MaxBlock, MaxGrid                               [3]int
	// SharedPerBlock needs no opting in; MaxSharedPerBlock does.
	SharedPerBlock, MaxSharedPerBlock, SharedPerMultiprocessor int
	RegistersPerBlock, ConstantMemory, L2CacheBytes            int
	// A lower priority is more urgent.
	LeastPriority, GreatestPriority int

	ManagedMemory, CooperativeLaunch, ClusterLaunch bool
}

// A Slot is a parameter's place in a block of arguments.
type Slot struct{ Offset, Size int }

// FunctionLimits are what a kernel's code demands of a launch.
type FunctionLimits struct {
	MaxThreads, StaticShared, Registers, LocalBytes int
	// Cluster is the shape that the source fixes, or zeros.
	Cluster [3]int
}

// A Launch is one run of a kernel. Grid counts blocks; a Cluster of zeros is none.
type Launch struct {
	Function             Function
	Grid, Block, Cluster [3]uint32
	SharedBytes          uint32
	// Priority 0 is the stream's own.
	Priority     int32
	Cooperative  bool
	Programmatic bool
	Args         []byte
	// Pointers lists the offsets in Args that hold addresses.
	Pointers []int
}

// A StridedCopy moves Elem bytes for each index of Shape. Strides are in bytes and may be negative, and the
// source's may be zero. The operands do not overlap. There are at most MaxRank axes.
type StridedCopy struct {
	Dst, Src                      Ptr
	Elem                          int
	Shape, DstStrides, SrcStrides []int
}

// A StridedFill writes Pattern, one element, at each index of Shape. The back end does not keep its slices.
type StridedFill struct {
	Dst            Ptr
	Pattern        []byte
	Shape, Strides []int
}

// MaxRank is the most axes that an array may have.
const MaxRank = 16

// A Fault is a kernel's mistake, where a back end can place it.
type Fault struct {
	Reason        string
	Kernel, File  string
	Line          int
	Block, Thread [3]int
}

// Go is the kind of an array in ordinary host memory, which to a back end is Unknown.
const Go = Unknown

func (k MemoryKind) String() string {
	if k < Device || k > Go {
		return fmt.Sprintf("MemoryKind(%d)", int(k))
	}
	return [...]string{"device", "pinned", "managed", "Go"}[k] + " memory"
}

// DefaultStream is the handle of CUDA's legacy default stream, on every GPU.
const DefaultStream = 1
