//go:build linux && cgo

package gpu

// #include "calls.h"
import "C"

import (
	"context"
	"errors"
	"maps"
	"os"
	"slices"
	"sync"
	"syscall"
	"unsafe"

	"go.uber.org/multierr"

	"github.com/gocudacore/cuda/internal/driver"
	"github.com/gocudacore/cuda/internal/errclass"
	"github.com/gocudacore/cuda/internal/sys/shm"
)

// A pool is a CUmemoryPool that this process created.
type pool struct {
	c      *Context
	handle C.CUmemoryPool
	config driver.PoolConfig
	// described maps descriptors to live allocations, for peers in this very process.
	described sync.Map
	// descriptors is the reverse.
	descriptors sync.Map
	// file is exported at the start, as the driver describes no allocation before that. nil unless shareable.
	file *os.File

	mu sync.Mutex
	// freed has an event after the latest free on each stream.
	freed map[uintptr]*freeMark
}

// A freeMark is locked while it is recorded, which blocks if its stream's queue is full.
type freeMark struct {
	sync.Mutex
	*event
}

// poolChunk is the step in which the driver's pools grow.
const poolChunk = 32 << 20

// NewPool implements driver.Pooler.
func (c *Context) NewPool(config driver.PoolConfig) (driver.Pool, error) {
	if err := c.lost(); err != nil {
		return nil, err
	}
	if config.Kind != driver.Device && !config.Shareable {
		return newHostPool(c, config), nil
	}
	properties, err := c.poolProperties(config)
	if err != nil {
		return nil, err
	}
	var handle C.CUmemoryPool
	if err := c.check("cuMemPoolCreate", C.gc_cuMemPoolCreate(c.handle, &handle, &properties)); err != nil {
		if config.Kind == driver.Pinned && c.lost() == nil && !errors.Is(err, errclass.ErrOutOfMemory) {
			err = errclass.Unsupported("this driver cannot share pinned memory; share device memory: %v", err)
		}
		return nil, err
	}
	p := &pool{c: c, handle: handle, config: config, freed: map[uintptr]*freeMark{}}
	if err = c.configurePool(handle); err == nil && config.Kind == driver.Pinned {
		err = p.SetAccess(c.properties.Ordinal, true)
	}
	if err == nil && config.Shareable {
		p.file, err = p.export()
	}
	if err != nil {
		return nil, multierr.Append(err, p.Destroy())
	}
	if config.Shareable {
		ownPools.Store(poolKey{c, config.ID}, p)
	}
	return p, nil
}

func (c *Context) poolProperties(config driver.PoolConfig) (C.CUmemPoolProps, error) {
	properties := C.CUmemPoolProps{allocType: C.CU_MEM_ALLOCATION_TYPE_PINNED, location: location(c.properties.Ordinal)}
	if c.pool == 0 {
		return properties, errclass.Unsupported("%s has no memory pools", c.properties.Name)
	}
	// A limit spares address space. It leaves room for memory that is closed and cannot be reused yet.
	if limit := config.MaxBytes; limit > 0 && limit < c.properties.TotalMemory {
		properties.maxSize = C.size_t((4*limit/poolChunk + 3) * poolChunk)
	}
	if !config.Shareable {
		return properties, nil
	}
	properties.handleTypes = C.CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR
	types, err := c.Attribute(C.CU_DEVICE_ATTRIBUTE_MEMPOOL_SUPPORTED_HANDLE_TYPES)
	if err == nil && types&C.CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR == 0 {
		err = errclass.Unsupported("%s cannot share a pool between processes", c.properties.Name)
	}
	if err == nil && config.Kind == driver.Pinned {
		var node int
		node, err = c.Attribute(C.CU_DEVICE_ATTRIBUTE_HOST_NUMA_ID)
		properties.location = C.CUmemLocation{_type: C.CU_MEM_LOCATION_TYPE_HOST_NUMA, id: C.int(max(node, 0))}
	}
	return properties, err
}

func (p *pool) Alloc(s driver.Stream, bytes int) (driver.Ptr, error) {
	var ptr C.CUdeviceptr
	status := inTurn(s, func(stream C.CUstream) C.CUresult {
		return C.gc_cuMemAllocFromPoolAsync(p.c.handle, &ptr, C.size_t(bytes), p.handle, stream)
	})
	err := p.c.check("cuMemAllocFromPoolAsync", status)
	if err == nil && p.config.Kind != driver.Device {
		if err = s.Sync(context.Background()); err != nil {
			return 0, multierr.Append(err, p.Free(s, driver.Ptr(ptr), bytes))
		}
	}
	return driver.Ptr(ptr), err
}

func (p *pool) Free(s driver.Stream, ptr driver.Ptr, _ int) error {
	if p.config.Shareable {
		if d, described := p.descriptors.LoadAndDelete(ptr); described {
			p.described.Delete(d)
		}
	}
	status := inTurn(s, func(stream C.CUstream) C.CUresult { return C.gc_cuMemFreeAsync(p.c.handle, C.CUdeviceptr(ptr), stream) })
	if err := p.c.check("cuMemFreeAsync", status); err != nil {
		return p.c.unlessLost(err)
	}
	return p.c.unlessLost(p.markFree(s))
}

func (p *pool) markFree(s driver.Stream) error {
	mark, err := p.markOf(s)
	if err != nil {
		return err
	}
	mark.Lock()
	defer mark.Unlock()
	return s.Record(mark.event)
}

func (p *pool) markOf(s driver.Stream) (*freeMark, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.freed[s.Handle()] == nil {
		e, err := p.c.newEvent(false)
		if err != nil {
			return nil, err
		}
		p.freed[s.Handle()] = &freeMark{event: e}
	}
	return p.freed[s.Handle()], nil
}

// observeFrees lets a trim release the frees that are done. The driver notices them when it is asked to wait, and not when
// it is polled.
func (p *pool) observeFrees() error {
	p.mu.Lock()
	marks := slices.Collect(maps.Values(p.freed))
	p.mu.Unlock()
	for _, mark := range marks {
		if !mark.TryLock() {
			continue // its latest free is not done
		}
		err := mark.observe()
		if mark.Unlock(); err != nil {
			return p.c.unlessLost(err)
		}
	}
	return nil
}

func (p *pool) Reserved() (now, peak int, err error) {
	read := func(attribute C.CUmemPool_attribute) int {
		var value uint64
		err = multierr.Append(err,
			p.c.check("cuMemPoolGetAttribute", C.gc_cuMemPoolGetAttribute(p.c.handle, p.handle, attribute, unsafe.Pointer(&value))))
		return int(value)
	}
	now, peak = read(C.CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT), read(C.CU_MEMPOOL_ATTR_RESERVED_MEM_HIGH)
	return now, peak, err
}

func (p *pool) Trim(keep int) error {
	return multierr.Append(p.observeFrees(), p.c.released("cuMemPoolTrimTo", C.gc_cuMemPoolTrimTo(p.c.handle, p.handle, C.size_t(keep))))
}

func (p *pool) SetAccess(ordinal int, allowed bool) error {
	return p.c.setPoolAccess(p.handle, ordinal, allowed)
}

func (c *Context) setPoolAccess(pool C.CUmemoryPool, ordinal int, allowed bool) error {
	access := accessBy(ordinal)
	if !allowed {
		access.flags = C.CU_MEM_ACCESS_FLAGS_PROT_NONE
	}
	return c.check("cuMemPoolSetAccess", C.gc_cuMemPoolSetAccess(c.handle, pool, &access, 1))
}

func (p *pool) Export() (*os.File, error) { return shm.Duplicate(p.file) }

func (p *pool) export() (*os.File, error) {
	var fd C.int
	status := C.gc_cuMemPoolExportToShareableHandle(p.c.handle, unsafe.Pointer(&fd), p.handle, C.CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR, 0)
	if err := p.c.check("cuMemPoolExportToShareableHandle", status); err != nil {
		return nil, err
	}
	syscall.CloseOnExec(int(fd))
	return os.NewFile(uintptr(fd), "CUDA memory pool"), nil
}

func (p *pool) Describe(ptr driver.Ptr) (driver.Descriptor, error) {
	if d, described := p.descriptors.Load(ptr); described {
		return d.(driver.Descriptor), nil
	}
	var d driver.Descriptor
	status := C.gc_cuMemPoolExportPointer(p.c.handle, (*C.CUmemPoolPtrExportData)(unsafe.Pointer(&d)), C.CUdeviceptr(ptr))
	if err := p.c.check("cuMemPoolExportPointer", status); err != nil {
		return d, err
	}
	first, _ := p.descriptors.LoadOrStore(ptr, d)
	p.described.Store(first, ptr)
	return first.(driver.Descriptor), nil
}

// Destroy finishes on another goroutine if some frees are still queued, as their streams may be busy for long.
func (p *pool) Destroy() (err error) {
	ownPools.Delete(poolKey{p.c, p.config.ID})
	for _, e := range p.freed {
		done, failure := e.Done()
		if err = multierr.Append(err, p.c.unlessLost(failure)); !done && failure == nil {
			go func() { logFailure(p.destroyAfterFrees()) }()
			return err
		}
	}
	return multierr.Append(err, p.destroyAfterFrees())
}

// destroyAfterFrees waits for the frees and observes them, or the driver would keep the pool's memory and descriptor.
func (p *pool) destroyAfterFrees() (err error) {
	for _, e := range p.freed {
		err = multierr.Combine(err, p.c.unlessLost(multierr.Append(e.Sync(context.Background()), e.observe())), e.Destroy())
	}
	err = multierr.Append(err, p.c.released("cuMemPoolDestroy", C.gc_cuMemPoolDestroy(p.c.handle, p.handle)))
	if p.file != nil {
		err = multierr.Append(err, p.file.Close())
	}
	return err
}

// location is the driver's name for a GPU, or for driver.Host.
func location(place int) C.CUmemLocation {
	if place < 0 {
		return C.CUmemLocation{_type: C.CU_MEM_LOCATION_TYPE_HOST}
	}
	return C.CUmemLocation{_type: C.CU_MEM_LOCATION_TYPE_DEVICE, id: C.int(place)}
}

func accessBy(ordinal int) C.CUmemAccessDesc {
	return C.CUmemAccessDesc{location: location(ordinal), flags: C.CU_MEM_ACCESS_FLAGS_PROT_READWRITE}
}
