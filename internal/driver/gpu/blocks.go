//go:build linux && cgo

package gpu

import (
	"slices"
	"sync"

	"go.uber.org/multierr"

	"github.com/gocudacore/cuda/internal/driver"
)

const (
	maxCachedBlocks     = 32
	maxCachedBlockBytes = 64 << 20
)

// A blockCache holds the last few blocks freed on a stream. Later work on that stream may reuse one at once,
// so a loop that allocates and frees the same sizes never calls the driver.
type blockCache struct {
	mu sync.Mutex
	// wanted is set by the first Alloc: a stream that only frees would never reuse anything.
	wanted bool
	blocks []block // oldest first
	bytes  int
}

type block struct {
	p     driver.Ptr
	bytes int
}

func (s *stream) takeBlock(bytes int) driver.Ptr {
	c := &s.blocks
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.wanted && !s.borrowed {
		c.wanted = true
		s.c.caches.Store(s, nil)
	}
	for i, b := range slices.Backward(c.blocks) {
		if b.bytes == bytes {
			c.blocks = slices.Delete(c.blocks, i, i+1)
			c.bytes -= bytes
			return b.p
		}
	}
	return 0
}

func (s *stream) keepBlock(p driver.Ptr, bytes int) (kept bool, err error) {
	c := &s.blocks
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.wanted || bytes > maxCachedBlockBytes/2 {
		return false, nil
	}
	c.blocks = append(c.blocks, block{p, bytes})
	c.bytes += bytes
	return true, s.evictBlocks(maxCachedBlocks)
}

func (s *stream) flushBlocks() error {
	s.blocks.mu.Lock()
	defer s.blocks.mu.Unlock()
	return s.evictBlocks(0)
}

// evictBlocks runs under the cache's lock, which keeps Destroy from taking the stream away meanwhile.
func (s *stream) evictBlocks(keep int) (err error) {
	c := &s.blocks
	for len(c.blocks) > keep || c.bytes > maxCachedBlockBytes {
		oldest := c.blocks[0]
		c.blocks = slices.Delete(c.blocks, 0, 1)
		c.bytes -= oldest.bytes
		err = multierr.Append(err, s.freeBlock(oldest.p))
	}
	return err
}
