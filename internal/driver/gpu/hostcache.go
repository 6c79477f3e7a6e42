//go:build linux && cgo

package gpu

import (
	"sync"

	"github.com/gocudacore/cuda/internal/driver"
)

// A hostCache keeps freed pinned or managed blocks by size, as the driver is slow to make and to free them.
// The zero value is empty.
type hostCache struct {
	mu    sync.Mutex
	bytes int
	puts  uint64
	// bySize holds each size's blocks, oldest first.
	bySize map[int][]hostBlock
}

type hostBlock struct {
	ptr   driver.Ptr
	bytes int
	put   uint64
}

func (h *hostCache) take(bytes int) (driver.Ptr, bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	blocks := h.bySize[bytes]
	if len(blocks) == 0 {
		return 0, false
	}
	newest := len(blocks) - 1
	h.removed(bytes, blocks[:newest])
	return blocks[newest].ptr, true
}

// put returns what the caller must free for the cache to stay within limit: the oldest blocks, or p if it is too large.
func (h *hostCache) put(p driver.Ptr, bytes, limit int) (evicted []hostBlock) {
	if bytes > limit {
		return []hostBlock{{ptr: p, bytes: bytes}}
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	for h.bytes > limit-bytes {
		evicted = append(evicted, h.takeOldest())
	}
	if h.bySize == nil {
		h.bySize = map[int][]hostBlock{}
	}
	h.puts++
	h.bytes += bytes
	h.bySize[bytes] = append(h.bySize[bytes], hostBlock{p, bytes, h.puts})
	return evicted
}

func (h *hostCache) takeOldest() hostBlock {
	var oldest []hostBlock
	for _, blocks := range h.bySize {
		if oldest == nil || blocks[0].put < oldest[0].put {
			oldest = blocks
		}
	}
	h.removed(oldest[0].bytes, oldest[1:])
	return oldest[0]
}

// removed records that one block of a size was taken, and that rest are left.
func (h *hostCache) removed(bytes int, rest []hostBlock) {
	h.bytes -= bytes
	if h.bySize[bytes] = rest; len(rest) == 0 {
		delete(h.bySize, bytes)
	}
}

func (h *hostCache) drain() (all []hostBlock) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, blocks := range h.bySize {
		all = append(all, blocks...)
	}
	h.bySize, h.bytes = nil, 0
	return all
}
