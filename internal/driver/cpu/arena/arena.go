// Package arena is the CPU device's memory: one sparse file, which the worker maps at the same address.
//
// After the memory, the file holds a table with a uint16 for each granule: how many bytes from the granule's start
// kernels may touch. Every allocation starts a granule and is followed by a gap, so that the table is exact and an
// overrun reaches no other allocation. Freed addresses are not used again soon, so that a late use is caught too.
package arena

import (
	"cmp"
	"encoding/binary"
	"math"
	"os"
	"slices"
	"sync"

	"github.com/gocudacore/cuda/internal/driver"
	"github.com/gocudacore/cuda/internal/errclass"
	"github.com/gocudacore/cuda/internal/sys/hostmem"
)

// Granule is the unit of the table of valid bytes.
const Granule = 4096

const (
	minGap, maxGap = 256 << 10, 256 << 20
	// With more than manyAllocations, the gaps between them shrink to save address space.
	manyAllocations = 16 << 10
	// A freed block keeps its pages, and is reused once this many blocks, or bytes, of its size were freed after it.
	quarantineBlocks, quarantineBytes = 16, 32 << 20
	maxCachedBytes                    = 256 << 20
	minAddressSpace                   = min(64<<30, math.MaxInt)
)

// An Arena is safe for concurrent use, but its memory must not be touched after Close.
type Arena struct {
	mapping
	total int

	mu sync.Mutex
	// blocks are in the order of their addresses, and include those in cached.
	blocks []*block
	// cached holds freed blocks by their size in pages, oldest first.
	cached            map[int][]*block
	used, cachedBytes int
	// cursor is where the search for room starts.
	cursor int
	closed bool
}

// An Allocation is a run of memory that Alloc returned.
type Allocation struct {
	Base  driver.Ptr
	Bytes int
	Kind  driver.MemoryKind
	Freed bool
}

type block struct {
	Allocation
	// span includes the gap.
	offset, span int
}

// New returns an arena that holds as much as the machine does. It commits no memory.
func New() (*Arena, error) {
	total := hostmem.Physical()
	m, err := newMapping(max(4*total, minAddressSpace))
	if err != nil {
		return nil, err
	}
	return &Arena{mapping: m, total: min(total, len(m.memory)/2), cached: map[int][]*block{}, cursor: minGap}, nil
}

// File is what another process maps.
func (a *Arena) File() *os.File { return a.file }

// Extent is the range of addresses that allocations come from.
func (a *Arena) Extent() (base driver.Ptr, bytes int) { return a.base, len(a.memory) }

// Bytes returns the memory at p, which must lie in the arena.
func (a *Arena) Bytes(p driver.Ptr, bytes int) []byte { return a.memory[p-a.base:][:bytes:bytes] }

// Usage says how much more can be allocated, and how much in all.
func (a *Arena) Usage() (free, total int) {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.total - a.used, a.total
}

// Alloc returns memory that starts a page. Its contents are unspecified.
func (a *Arena) Alloc(kind driver.MemoryKind, bytes int) (driver.Ptr, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.closed {
		return 0, errclass.Errorf(errclass.ErrClosed, "the CPU device is closed")
	}
	var b *block
	if bytes > 0 && bytes <= a.total-a.used {
		b = a.take(pages(bytes))
	}
	if b == nil {
		return 0, errclass.Errorf(errclass.ErrOutOfMemory, "out of memory: cannot allocate %d bytes on the CPU device, which has %d of %d free",
			bytes, a.total-a.used, a.total)
	}
	b.Allocation = Allocation{Base: a.base + driver.Ptr(b.offset), Bytes: bytes, Kind: kind}
	a.used += bytes
	a.mark(b.offset, bytes, true)
	return b.Base, nil
}

func (a *Arena) take(size int) *block {
	if queue := a.cached[size]; len(queue) > 0 && (len(queue) > quarantineBlocks || (len(queue)-1)*size >= quarantineBytes) {
		a.cached[size], a.cachedBytes = queue[1:], a.cachedBytes-size
		return queue[0]
	}
	if len(a.blocks) < manyAllocations {
		if b := a.carve(size + min(max(size, minGap), maxGap)); b != nil {
			return b
		}
	}
	if b := a.carve(size + pages(1)); b != nil {
		return b
	}
	a.trim()
	return a.carve(size + pages(1))
}

// carve finds room after the cursor, and then from the start.
func (a *Arena) carve(span int) *block {
	for _, at := range []int{a.cursor, minGap} {
		for i := a.firstAfter(at - 1); ; i++ {
			if i > 0 {
				at = max(at, a.blocks[i-1].offset+a.blocks[i-1].span)
			}
			limit := len(a.memory)
			if i < len(a.blocks) {
				limit = a.blocks[i].offset
			}
			if limit-at >= span {
				a.blocks, a.cursor = slices.Insert(a.blocks, i, &block{offset: at, span: span}), at+span
				return a.blocks[i]
			}
			if i == len(a.blocks) {
				break
			}
		}
	}
	return nil
}

// firstAfter is the index of the first block that starts after offset.
func (a *Arena) firstAfter(offset int) int {
	i, _ := slices.BinarySearchFunc(a.blocks, offset+1, func(b *block, offset int) int { return cmp.Compare(b.offset, offset) })
	return i
}

// Free reports whether p was the start of an allocation.
func (a *Arena) Free(p driver.Ptr) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	i := a.firstAfter(int(p-a.base)) - 1
	if i < 0 || a.blocks[i].Base != p || a.blocks[i].Freed {
		return false
	}
	b := a.blocks[i]
	size := pages(b.Bytes)
	if a.cachedBytes+size > maxCachedBytes {
		a.trim()
	}
	b.Freed = true
	a.used -= b.Bytes
	a.mark(b.offset, b.Bytes, false)
	a.cached[size], a.cachedBytes = append(a.cached[size], b), a.cachedBytes+size
	if size > maxCachedBytes {
		a.discard(b.offset, size)
	}
	return true
}

// Trim gives the pages of freed memory back to the system.
func (a *Arena) Trim() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.trim()
}

func (a *Arena) trim() {
	a.blocks = slices.DeleteFunc(a.blocks, func(b *block) bool {
		if b.Freed {
			a.discard(b.offset, pages(b.Bytes))
		}
		return b.Freed
	})
	clear(a.cached)
	a.cachedBytes = 0
}

// Nearest returns the allocation, live or lately freed, that holds p or that p is most likely an overrun of.
func (a *Arena) Nearest(p driver.Ptr) (Allocation, bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	offset := int(p - a.base)
	if offset < 0 || offset >= len(a.memory) {
		return Allocation{}, false
	}
	i := a.firstAfter(offset)
	nearest, distance := Allocation{}, maxGap
	if i > 0 && offset < a.blocks[i-1].offset+a.blocks[i-1].span {
		nearest, distance = a.blocks[i-1].Allocation, offset-a.blocks[i-1].offset-a.blocks[i-1].Bytes
	}
	if i < len(a.blocks) && a.blocks[i].offset-offset < min(distance, minGap) {
		nearest = a.blocks[i].Allocation
	}
	return nearest, nearest.Base != 0
}

// Allow lets kernels touch part of an allocation, and whatever precedes it in its first granule.
func (a *Arena) Allow(p driver.Ptr, bytes int) {
	a.mu.Lock()
	defer a.mu.Unlock()
	within := int(p-a.base) % Granule
	a.mark(int(p-a.base)-within, within+bytes, true)
}

// Forbid keeps kernels from part of an allocation, and whatever follows it in its last granule.
func (a *Arena) Forbid(p driver.Ptr, bytes int) {
	a.mu.Lock()
	defer a.mu.Unlock()
	within := int(p-a.base) % Granule
	a.mark(int(p-a.base)-within, within+bytes, false)
	a.mark(int(p-a.base)-within, within, true)
}

// mark updates the table for the bytes from offset, which must start a granule.
func (a *Arena) mark(offset, bytes int, valid bool) {
	if a.closed {
		return
	}
	entries := a.table[offset/Granule*2:][:(bytes+Granule-1)/Granule*2]
	if !valid {
		clear(entries)
		return
	}
	for ; bytes > 0; bytes, entries = bytes-Granule, entries[2:] {
		binary.LittleEndian.PutUint16(entries, uint16(min(bytes, Granule)))
	}
}

// Close frees everything.
func (a *Arena) Close() error {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.closed {
		return nil
	}
	a.closed, a.blocks = true, nil
	return a.unmap()
}

// A mapping is the arena's file in this process.
type mapping struct {
	file          *os.File
	base          driver.Ptr
	memory, table []byte
}

// pages rounds bytes up to whole pages.
func pages(bytes int) int {
	page := os.Getpagesize()
	return (bytes + page - 1) / page * page
}
