//go:build linux && cgo

package gpu

// #include "calls.h"
import "C"

import (
	"math/bits"
	"sync"

	"github.com/gocudacore/cuda/internal/driver"
)

const maxCachedPinned = 256 << 20

// A pinnedCache keeps freed pinned memory, because really freeing it waits for every running kernel.
type pinnedCache struct {
	mu      sync.Mutex
	byClass map[int][]driver.Ptr
	bytes   int
}

func (c *Context) allocPinned(bytes int) (driver.Ptr, error) {
	class := pinnedClass(bytes)
	if p := c.pinned.take(class); p != 0 {
		return p, nil
	}
	var p C.HostAddress
	// Not under blocking: frees that wait there for a kernel must not hold up the copy that it waits for.
	status := C.gc_cuMemHostAlloc(c.handle, &p, C.size_t(class), C.CU_MEMHOSTALLOC_PORTABLE|C.CU_MEMHOSTALLOC_DEVICEMAP)
	return driver.Ptr(p), c.check("cuMemHostAlloc", status)
}

func (c *Context) freePinned(p driver.Ptr) error {
	return c.released("cuMemFreeHost", blocking(func() C.CUresult { return C.gc_cuMemFreeHost(c.handle, C.HostAddress(p)) }))
}

// pinnedClass rounds a size up by at most an eighth, so that similar sizes share blocks.
func pinnedClass(bytes int) int {
	if bytes > maxCachedPinned {
		return bytes
	}
	step := max(512, 1<<bits.Len(uint(bytes))>>4)
	return (bytes + step - 1) / step * step
}

func (c *pinnedCache) take(class int) driver.Ptr {
	c.mu.Lock()
	defer c.mu.Unlock()
	blocks := c.byClass[class]
	if len(blocks) == 0 {
		return 0
	}
	c.byClass[class] = blocks[:len(blocks)-1]
	c.bytes -= class
	return blocks[len(blocks)-1]
}

func (c *pinnedCache) put(p driver.Ptr, class int) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.bytes+class > maxCachedPinned {
		return false
	}
	if c.byClass == nil {
		c.byClass = map[int][]driver.Ptr{}
	}
	c.byClass[class] = append(c.byClass[class], p)
	c.bytes += class
	return true
}

func (c *pinnedCache) drain() (all []driver.Ptr) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, blocks := range c.byClass {
		all = append(all, blocks...)
	}
	c.byClass, c.bytes = nil, 0
	return all
}
