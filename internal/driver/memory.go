package driver

import "os"

// The interfaces here are optional: package cuda asserts them of a Context or a Stream.

// A Pooler is a Context that makes pools.
type Pooler interface {
	NewPool(config PoolConfig) (Pool, error)
	// ImportPool opens what Pool.Export gave, and leaves file to the caller. A nonzero config.ID lets the back
	// end recognise a pool that this process has open already.
	ImportPool(file *os.File, config PoolConfig) (ImportedPool, error)
}

// PoolConfig describes a pool. A shareable one is of Device or Pinned memory.
type PoolConfig struct {
	Kind      MemoryKind
	Shareable bool
	// MaxBytes is a limit that the caller enforces, or 0 for none.
	MaxBytes int
	ID       [16]byte
}

// A Descriptor names memory or an event to another process. Only a back end can read it.
type Descriptor [64]byte

// A Pool allocates memory. Device memory is allocated and freed in a stream's order. For the other kinds the caller passes
// an idle stream, the host may use the memory once Alloc returns, and Free is called only after all work that uses it, and
// may block.
type Pool interface {
	Alloc(s Stream, bytes int) (Ptr, error)
	Free(s Stream, p Ptr, bytes int) error
	// Reserved is the memory that the pool holds, in use or not, now and at its most.
	Reserved() (now, peak int, err error)
	Trim(keep int) error
	// SetAccess lets another GPU's kernels use the pool, or stops them.
	SetAccess(ordinal int, allowed bool) error
	// Export and Describe need a shareable pool. The caller closes the file.
	Export() (*os.File, error)
	Describe(p Ptr) (Descriptor, error)
	// Destroy comes after the last Free was called. It may block.
	Destroy() error
}

// An ImportedPool is another process's pool.
type ImportedPool interface {
	Importer
	Destroy() error
}

// An Importer maps other processes' allocations. It trusts no descriptor, and counts imports of one allocation.
type Importer interface {
	// Import returns the allocation's real extent.
	Import(d Descriptor) (p Ptr, bytes int, err error)
	// Unimport comes after all work that uses p. It may block.
	Unimport(p Ptr) error
}

// A Fencer is a Context whose streams can set and wait for counters in memory that processes share.
type Fencer interface {
	// MapFences maps a file of 32-bit counters, and leaves file to the caller.
	MapFences(file *os.File, bytes int) (Fences, error)
}

// Fences order streams across processes. Unlike a wait for a shared event, a wait for a counter can be ended by
// the host, when the process that should have advanced it is gone.
type Fences interface {
	// Signal sets a counter after s's work so far.
	Signal(s Stream, slot int, value uint32) error
	// Await holds s until the counter is at or cyclically past value.
	Await(s Stream, slot int, value uint32) error
	// Unmap comes after all that was enqueued. It may block.
	Unmap() error
}

// An Idler is a Stream that can tell at once whether it has work.
type Idler interface{ Idle() (bool, error) }

// A Reserver is a Context with virtual memory.
type Reserver interface {
	// Reserve reserves addresses for Device memory, and allocates nothing.
	Reserve(bytes int) (Region, error)
}

// A Region is a range of addresses, of which a leading part has memory. Calls do not overlap.
type Region interface {
	Base() Ptr
	// Commit makes the first bytes usable at once, keeping what they held. bytes never shrinks.
	Commit(bytes int) error
	// Release may block.
	Release() error
}

// Handles is a Context with CUDA's older handles for memory and events.
type Handles interface {
	Importer
	AllocExportable(bytes int) (Ptr, error)
	// FreeExportable may block.
	FreeExportable(p Ptr) error
	// DescribeMemory takes the base of an allocation.
	DescribeMemory(p Ptr) (Descriptor, error)
	NewSharedEvent() (Event, Descriptor, error)
	ImportEvent(d Descriptor) (Event, error)
}

// A Migrator is a Context whose managed memory moves. A place is a GPU's ordinal, Host or Nowhere.
type Migrator interface {
	Advise(p Ptr, bytes int, advice Advice, place int) error
	Placement(p Ptr, bytes int) (Placement, error)
	Prefetch(s Stream, p Ptr, bytes, place int) error
}

// The places that are not GPUs.
const (
	Host    = -1
	Nowhere = -2
)

// Advice is a hint about managed memory.
type Advice int

// The hints, in the order of package cuda's.
const (
	ReadMostly Advice = iota + 1
	NotReadMostly
	PreferLocation
	NoPreferredLocation
	AccessedBy
	NotAccessedBy
)

// Placement is the advice that holds for the whole of a range.
type Placement struct {
	ReadMostly              bool
	Preferred, LastPrefetch int
	AccessedBy              []int
}

// A Batcher is a Stream that takes many copies at once. No destination overlaps any other range.
type Batcher interface {
	CopyBatch(copies []LinearCopy) error
}

// MemoryUse is what an allocator has given out and what it has taken from the system, now and at most.
type MemoryUse struct{ BytesInUse, PeakBytesInUse, BytesReserved, PeakBytesReserved int }

// MultiGPU is a Context that knows of other GPUs.
type MultiGPU interface {
	CanAccess(ordinal int) (bool, error)
	// EnableAccess lets this context's kernels use the other GPU's plain and growable memory, and its own pool.
	EnableAccess(ordinal int) error
	// Sibling returns the other GPU's context, for its streams and events. It needs no Release.
	Sibling(ordinal int) (Context, error)
	// CopyAcross is Stream.Copy for ranges that this context's kernels may not reach.
	CopyAcross(s Stream, dst, src Ptr, bytes int) error
}

// CopyEach enqueues copies one at a time.
func CopyEach(to Enqueuer, copies []LinearCopy) error {
	for _, c := range copies {
		if err := to.Copy(c.Dst, c.Src, c.Bytes); err != nil {
			return err
		}
	}
	return nil
}
