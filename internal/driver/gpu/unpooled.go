//go:build linux && cgo

package gpu

// #include "calls.h"
import "C"

import (
	"math/bits"
	"os"
	"syscall"
	"unsafe"

	"go.uber.org/multierr"

	"github.com/gocudacore/cuda/internal/driver"
	"github.com/gocudacore/cuda/internal/errclass"
)

// The driver waits for every stream to free memory that no pool has, so such blocks are reused while their release is queued.

const (
	maxCachedPinned = 256 << 20
	// From mapsFrom on we map pinned memory ourselves. The driver would hold its lock while the kernel clears the pages, for
	// ten times as long as it takes to pin them.
	mapsFrom = 2 << 20
)

// sizeClass rounds a size up, by at most an eighth or 32 MiB, so that similar sizes share blocks. It leaves a class as it is.
func sizeClass(bytes int) int {
	step := min(max(512, 1<<bits.Len(uint(bytes))>>4), 32<<20)
	return max(bytes, (bytes+step-1)/step*step)
}

// An unpooledBlock implements driver.Releaser.
type unpooledBlock struct {
	c     *Context
	kind  driver.MemoryKind
	ptr   driver.Ptr
	bytes int
}

func blockKey(kind driver.MemoryKind, class int) driver.ReuseKey {
	return driver.ReuseKey{Kind: kind.String(), Size: class}
}

func (c *Context) allocPinned(bytes int) (driver.Ptr, error) {
	if p, ok := c.idlePinned.take(sizeClass(bytes)); ok {
		return p, nil
	}
	return c.allocUnpooled(driver.Pinned, bytes)
}

func (c *Context) allocUnpooled(kind driver.MemoryKind, bytes int) (driver.Ptr, error) {
	class := sizeClass(bytes)
	if b, ok := c.gate.Reuse(blockKey(kind, class)).(unpooledBlock); ok {
		if kind != driver.Managed {
			return b.ptr, nil
		}
		if err := c.forgetAdvice(b.ptr, class); err != nil {
			c.freeLater(kind, b.ptr, class)
			return 0, err
		}
		return b.ptr, nil
	}
	var p C.CUdeviceptr
	switch {
	case kind == driver.Device:
		status := c.slow.do(func() C.CUresult { return C.gc_cuMemAlloc(c.handle, &p, C.size_t(class)) })
		return driver.Ptr(p), c.check("cuMemAlloc", status)
	case kind == driver.Managed:
		status := c.slow.do(func() C.CUresult {
			return C.gc_cuMemAllocManaged(c.handle, &p, C.size_t(class), C.CU_MEM_ATTACH_GLOBAL)
		})
		return driver.Ptr(p), c.check("cuMemAllocManaged", status)
	case c.maps(class):
		return c.mapPinned(class)
	}
	var host C.HostAddress
	status := c.pinning.do(func() C.CUresult {
		return C.gc_cuMemHostAlloc(c.handle, &host, C.size_t(class), C.CU_MEMHOSTALLOC_PORTABLE|C.CU_MEMHOSTALLOC_DEVICEMAP)
	})
	return driver.Ptr(host), c.check("cuMemHostAlloc", status)
}

func (c *Context) maps(bytes int) bool { return c.registers && bytes >= mapsFrom }

func (c *Context) mapPinned(bytes int) (driver.Ptr, error) {
	c.pinning <- struct{}{}
	defer func() { <-c.pinning }()
	memory, err := syscall.Mmap(-1, 0, bytes, syscall.PROT_READ|syscall.PROT_WRITE, syscall.MAP_PRIVATE|syscall.MAP_ANON)
	if err != nil {
		return 0, errclass.Errorf(errclass.ErrOutOfMemory, "mapping host memory: %w", err)
	}
	_ = syscall.Madvise(memory, syscall.MADV_HUGEPAGE) // Small pages are only slower.
	for i := 0; i < bytes; i += os.Getpagesize() {
		memory[i] = 0
	}
	host := unsafe.Pointer(&memory[0])
	if err := c.register(host, bytes); err != nil {
		return 0, multierr.Append(err, syscall.Munmap(memory))
	}
	return driver.Ptr(host), nil
}

func (c *Context) register(host unsafe.Pointer, bytes int) error {
	return c.check("cuMemHostRegister", C.gc_cuMemHostRegister(c.handle, host, C.size_t(bytes), C.CU_MEMHOSTREGISTER_PORTABLE|C.CU_MEMHOSTREGISTER_DEVICEMAP))
}

func (c *Context) unregister(host unsafe.Pointer) error {
	return c.released("cuMemHostUnregister", C.gc_cuMemHostUnregister(c.handle, host))
}

func (c *Context) freePinned(blocks []hostBlock) {
	for _, b := range blocks {
		c.freeLater(driver.Pinned, b.ptr, b.bytes)
	}
}

func (c *Context) freeLater(kind driver.MemoryKind, p driver.Ptr, bytes int) {
	class := sizeClass(bytes)
	c.gate.Later(driver.Release{Object: unpooledBlock{c, kind, p, class}, Key: blockKey(kind, class), Bytes: class})
}

func (b unpooledBlock) Release() error {
	c := b.c
	switch {
	case b.kind != driver.Pinned:
		return c.released("cuMemFree", C.gc_cuMemFree(c.handle, C.CUdeviceptr(b.ptr)))
	case !c.maps(b.bytes):
		return c.released("cuMemFreeHost", C.gc_cuMemFreeHost(c.handle, C.HostAddress(b.ptr)))
	}
	memory := b.ptr.HostBytes(b.bytes)
	// After a fault nothing waits for a host function, which may still be using the memory.
	err := c.unregister(unsafe.Pointer(&memory[0]))
	if c.lost() != nil {
		return nil
	}
	return multierr.Append(err, syscall.Munmap(memory))
}
