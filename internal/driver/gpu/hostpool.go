//go:build linux && cgo

package gpu

import (
	"math"
	"os"
	"sync"

	"go.uber.org/multierr"

	"github.com/gocudacore/cuda/internal/driver"
	"github.com/gocudacore/cuda/internal/errclass"
)

// A hostPool keeps freed pinned or managed blocks by size. The driver's own pools of these need CUDA 13, and
// would have the host wait for a stream before it touches new memory.
type hostPool struct {
	c    *Context
	kind driver.MemoryKind
	idle hostCache
	// maxIdle bounds the bytes in idle. Without it, a pool that has a limit could cache that much in every size.
	maxIdle int

	mu             sync.Mutex
	reserved, peak int
}

func newHostPool(c *Context, config driver.PoolConfig) *hostPool {
	p := &hostPool{c: c, kind: config.Kind, maxIdle: math.MaxInt}
	if limit := config.MaxBytes; limit > 0 && limit < math.MaxInt/2 {
		p.maxIdle = max(2*limit, poolChunk)
	}
	return p
}

func (p *hostPool) Alloc(_ driver.Stream, bytes int) (driver.Ptr, error) {
	class := sizeClass(bytes)
	if ptr, ok := p.idle.take(class); ok {
		return ptr, nil
	}
	ptr, err := p.c.AllocHost(p.kind, class)
	if err == nil {
		p.count(class)
	}
	return ptr, err
}

func (p *hostPool) Free(_ driver.Stream, ptr driver.Ptr, bytes int) (err error) {
	for _, b := range p.idle.put(ptr, sizeClass(bytes), p.maxIdle) {
		p.count(-b.bytes)
		err = multierr.Append(err, p.c.FreeHost(p.kind, b.ptr, b.bytes))
	}
	return err
}

func (p *hostPool) count(bytes int) (reserved int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.reserved += bytes
	p.peak = max(p.peak, p.reserved)
	return p.reserved
}

func (p *hostPool) Reserved() (now, peak int, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.reserved, p.peak, nil
}

func (p *hostPool) Trim(keep int) error {
	for _, b := range p.idle.drain() {
		if p.count(0)-b.bytes < keep {
			p.idle.put(b.ptr, b.bytes, math.MaxInt)
		} else {
			p.count(-b.bytes)
			p.c.freeLater(p.kind, b.ptr, b.bytes)
		}
	}
	return nil
}

func (p *hostPool) SetAccess(_ int, allowed bool) error {
	if !allowed {
		return errclass.Unsupported("every GPU can always reach pinned and managed memory")
	}
	return nil
}

var errUnshared = errclass.Invalid("the pool is not shareable")

func (p *hostPool) Export() (*os.File, error) { return nil, errUnshared }

func (p *hostPool) Describe(driver.Ptr) (driver.Descriptor, error) {
	return driver.Descriptor{}, errUnshared
}

func (p *hostPool) Destroy() error { return p.Trim(0) }
