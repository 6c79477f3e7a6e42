//go:build linux && cgo

package gpu

// #include "calls.h"
import "C"

import (
	"math/bits"

	"go.uber.org/multierr"

	"github.com/gocudacore/cuda/internal/driver"
)

const maxCachedPinned = 256 << 20

func (c *Context) allocPinned(bytes int) (driver.Ptr, error) {
	class := pinnedClass(bytes)
	if p, ok := c.idlePinned.take(class); ok {
		return p, nil
	}
	var p C.HostAddress
	status := c.pinning.do(func() C.CUresult {
		return C.gc_cuMemHostAlloc(c.handle, &p, C.size_t(class), C.CU_MEMHOSTALLOC_PORTABLE|C.CU_MEMHOSTALLOC_DEVICEMAP)
	})
	return driver.Ptr(p), c.check("cuMemHostAlloc", status)
}

func (c *Context) freePinned(blocks ...hostBlock) (err error) {
	for _, b := range blocks {
		status := c.blocking.do(func() C.CUresult { return C.gc_cuMemFreeHost(c.handle, C.HostAddress(b.ptr)) })
		err = multierr.Append(err, c.released("cuMemFreeHost", status))
	}
	return err
}

// pinnedClass rounds a size up by at most an eighth, so that similar sizes share blocks.
func pinnedClass(bytes int) int {
	if bytes > maxCachedPinned {
		return bytes
	}
	step := max(512, 1<<bits.Len(uint(bytes))>>4)
	return (bytes + step - 1) / step * step
}
