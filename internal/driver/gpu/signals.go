//go:build linux && cgo

package gpu

import (
	"math"
	"sync/atomic"
	"unsafe"

	"github.com/gocudacore/cuda/internal/driver"
)

// takeSignal returns a word of pinned memory that is 0, on a cache line of its own.
func (c *Context) takeSignal() (p driver.Ptr, err error) {
	const page, line = 4096, 64
	p, ok := c.idleSignals.take(0)
	if !ok {
		if p, err = c.allocPinned(page); err != nil {
			return 0, err
		}
		for offset := line; offset < page; offset += line {
			c.putSignal(p + driver.Ptr(offset))
		}
	}
	wordAt(p).Store(0)
	return p, nil
}

// putSignal takes one that no work will touch again, or 0.
func (c *Context) putSignal(p driver.Ptr) {
	if p != 0 {
		c.idleSignals.put(0, p, math.MaxInt)
	}
}

func wordAt(p driver.Ptr) *atomic.Uint32 { return (*atomic.Uint32)(unsafe.Pointer(&p.HostBytes(4)[0])) }
