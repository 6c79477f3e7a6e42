//go:build linux && cgo

package gpu

// #include "calls.h"
import "C"

import (
	"context"
	"math"
	"unsafe"

	"go.uber.org/multierr"

	"github.com/gocudacore/cuda/internal/driver"
	"github.com/gocudacore/cuda/internal/driver/gpu/gate"
)

func (c *Context) createPool() error {
	if supported, err := c.Attribute(C.CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED); err != nil || supported == 0 {
		return err
	}
	properties := C.CUmemPoolProps{
		allocType: C.CU_MEM_ALLOCATION_TYPE_PINNED,
		location:  C.CUmemLocation{_type: C.CU_MEM_LOCATION_TYPE_DEVICE, id: c.device},
	}
	var pool C.CUmemoryPool
	if err := c.check("cuMemPoolCreate", C.gc_cuMemPoolCreate(c.handle, &pool, &properties)); err != nil {
		return err
	}
	c.pool = pool
	return c.configurePool(pool)
}

// configurePool keeps freed memory until a trim, where the default gives it back at every wait, and forbids the
// driver to make one stream wait for another in order to reuse memory.
func (c *Context) configurePool(pool C.CUmemoryPool) error {
	threshold, hiddenWaits := uint64(math.MaxUint64), int32(0)
	return multierr.Append(
		c.check("cuMemPoolSetAttribute",
			C.gc_cuMemPoolSetAttribute(c.handle, pool, C.CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, unsafe.Pointer(&threshold))),
		c.check("cuMemPoolSetAttribute",
			C.gc_cuMemPoolSetAttribute(c.handle, pool, C.CU_MEMPOOL_ATTR_REUSE_ALLOW_INTERNAL_DEPENDENCIES, unsafe.Pointer(&hiddenWaits))),
	)
}

func (s *stream) Alloc(bytes int) (driver.Ptr, error) {
	c := s.c
	if err := c.lost(); err != nil {
		return 0, err
	}
	if p := s.takeBlock(bytes); p != 0 {
		return p, nil
	}
	if c.pool == 0 {
		return c.allocUnpooled(driver.Device, bytes)
	}
	return s.allocFrom(c.pool, bytes)
}

func (s *stream) allocFrom(pool C.CUmemoryPool, bytes int) (driver.Ptr, error) {
	var p C.CUdeviceptr
	err := s.inTurn(gate.Brief, "cuMemAllocFromPoolAsync", func(on C.CUstream) C.CUresult {
		return C.gc_cuMemAllocFromPoolAsync(s.c.handle, &p, C.size_t(bytes), pool, on)
	})
	return driver.Ptr(p), err
}

func (s *stream) freeToPool(p driver.Ptr) error {
	return s.inTurn(gate.Brief, "cuMemFreeAsync", func(on C.CUstream) C.CUresult { return C.gc_cuMemFreeAsync(s.c.handle, C.CUdeviceptr(p), on) })
}

func (s *stream) Free(p driver.Ptr, bytes int) error {
	if kept, err := s.keepBlock(p, bytes); kept {
		return err
	}
	return s.freeBlock(p, bytes)
}

func (s *stream) freeBlock(p driver.Ptr, bytes int) error {
	c := s.c
	if c.pool != 0 {
		s.list()
		defer s.blocks.freed.Store(true)
		return c.unlessLost(s.freeToPool(p))
	}
	drop := c.holdInBackground()
	err := s.After(func() {
		c.freeLater(driver.Device, p, bytes)
		go drop()
	})
	if err != nil {
		drop()
	}
	return c.unlessLost(err)
}

// AllocHost implements driver.Context.
func (c *Context) AllocHost(kind driver.MemoryKind, bytes int) (driver.Ptr, error) {
	if err := c.lost(); err != nil {
		return 0, err
	}
	if kind == driver.Pinned {
		return c.allocPinned(bytes)
	}
	return c.allocUnpooled(kind, bytes)
}

// FreeHost implements driver.Context.
func (c *Context) FreeHost(kind driver.MemoryKind, p driver.Ptr, bytes int) error {
	if kind == driver.Pinned {
		c.freePinned(c.idlePinned.put(p, sizeClass(bytes), maxCachedPinned))
	} else {
		c.freeLater(kind, p, bytes)
	}
	return nil
}

// Locate implements driver.Context.
func (c *Context) Locate(p driver.Ptr) (driver.Location, error) {
	found := C.gc_locate(c.handle, C.CUdeviceptr(p))
	if found.status == C.CUDA_ERROR_INVALID_VALUE {
		return driver.Location{Kind: driver.Unknown}, nil
	}
	l := driver.Location{
		Kind:      driver.Unknown,
		Base:      driver.Ptr(found.base),
		Bytes:     int(found.bytes),
		Ordinal:   int(found.ordinal),
		Reachable: driver.Ptr(found.reachableAs) == p,
	}
	switch {
	case found.managed != 0:
		l.Kind = driver.Managed
	case found._type == C.CU_MEMORYTYPE_DEVICE:
		l.Kind = driver.Device
	case found._type == C.CU_MEMORYTYPE_HOST:
		l.Kind = driver.Pinned
	default:
		l = driver.Location{Kind: driver.Unknown}
	}
	return l, c.check("cuPointerGetAttributes", found.status)
}

// MemoryInfo implements driver.Context.
func (c *Context) MemoryInfo() (free, total int, err error) {
	var f, t C.size_t
	err = c.check("cuMemGetInfo", C.gc_cuMemGetInfo(c.handle, &f, &t))
	return int(f), int(t), err
}

// Trim implements driver.Context.
func (c *Context) Trim(ctx context.Context) error {
	err := c.staging.Trim()
	for s := range c.caches.Range {
		err = multierr.Append(err, s.(*stream).flushBlocks(false))
	}
	c.freePinned(c.idlePinned.drain())
	c.gate.DestroySpareStreams()
	err = multierr.Append(err, c.gate.Flush(ctx))
	if c.pool != 0 {
		err = multierr.Combine(err,
			c.released("cuMemPoolTrimTo", C.gc_cuMemPoolTrimTo(c.handle, c.pool, 0)),
			c.released("cuDeviceGraphMemTrim", C.gc_cuDeviceGraphMemTrim(c.handle, c.device)))
	}
	return err
}
