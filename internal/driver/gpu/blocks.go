//go:build linux && cgo

package gpu

import (
	"slices"
	"sync"
	"sync/atomic"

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

	// freed is set by each free that reaches the driver, and mark follows those that a trim last knew of.
	freed atomic.Bool
	mark  *event
	// listed is set while the context's caches has the stream.
	listed atomic.Bool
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
		s.list()
	}
	for i := len(c.blocks) - 1; i >= 0; i-- {
		if b := c.blocks[i]; b.bytes == bytes {
			c.blocks = append(c.blocks[:i], c.blocks[i+1:]...)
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

func (s *stream) list() {
	if !s.borrowed && !s.blocks.listed.Swap(true) {
		s.c.caches.Store(s, nil)
	}
}

// flushBlocks frees the cached blocks, and makes the frees that are done count for a trim. The driver notices
// those when it is asked to wait, which we otherwise never do, and not when it is polled.
func (s *stream) flushBlocks(last bool) error {
	c := &s.blocks
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.listed.Load() {
		return nil
	}
	err := multierr.Append(s.evictBlocks(0), c.observeMark())
	if c.freed.Swap(false) {
		err = multierr.Append(err, s.markFrees())
	}
	if last {
		c.listed.Store(false)
		s.c.caches.Delete(s)
		if c.mark != nil {
			err = multierr.Append(err, c.mark.Destroy())
		}
	}
	return s.c.unlessLost(err)
}

func (s *stream) markFrees() (err error) {
	c := &s.blocks
	if c.mark == nil {
		if c.mark, err = s.c.newEvent(false); err != nil {
			return err
		}
	}
	if err := s.Record(c.mark); err != nil {
		return err
	}
	return c.observeMark()
}

func (c *blockCache) observeMark() error {
	if c.mark == nil {
		return nil
	}
	_, err := c.mark.observe(spinTime)
	return err
}

// evictBlocks runs under the cache's lock, which keeps Destroy from taking the stream away meanwhile.
func (s *stream) evictBlocks(keep int) (err error) {
	c := &s.blocks
	for len(c.blocks) > keep || c.bytes > maxCachedBlockBytes {
		oldest := c.blocks[0]
		c.blocks = slices.Delete(c.blocks, 0, 1)
		c.bytes -= oldest.bytes
		err = multierr.Append(err, s.freeBlock(oldest.p, oldest.bytes))
	}
	return err
}
