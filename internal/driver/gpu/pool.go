//go:build linux && cgo

package gpu

// #include "calls.h"
import "C"

import (
	"context"
	"errors"
	"maps"
	"math"
	"math/bits"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
	"unsafe"

	"go.uber.org/multierr"

	"github.com/gocudacore/cuda/internal/driver"
	"github.com/gocudacore/cuda/internal/driver/gpu/gate"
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

	// most is the driver's limit, or 0. reusable is set for as long as nothing else sets the driver's pool apart.
	most     int
	reusable atomic.Bool

	mu sync.Mutex
	// freed has an event after the latest free on each stream. Those that are done are dropped when it has pruneAt.
	freed   map[uintptr]*freeMark
	pruneAt int
}

// A freeMark is locked while it is recorded, which blocks if its stream's queue is full. Its event is nil once it is dropped.
type freeMark struct {
	sync.Mutex
	*event
}

const (
	// poolChunk is the step in which the driver's pools grow.
	poolChunk = 32 << 20
	// Destroying a pool races with every wait in the process, and we can exclude only our own. So up to maxIdlePools of each
	// size are kept, empty.
	maxIdlePools = 32
	// Each pool takes hundreds of gigabytes of address space. With maxClosedPools waiting to be destroyed, NewPool waits for
	// that for up to closedPoolsWait.
	maxClosedPools  = 32
	closedPoolsWait = 20 * time.Millisecond
)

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
	p := &pool{c: c, config: config, most: int(properties.maxSize), freed: map[uintptr]*freeMark{}}
	if !config.Shareable {
		var reused bool
		if p.handle, reused = c.idlePools.take(p.most); reused {
			p.reusable.Store(true)
			return p, nil
		}
	}
	if c.closedPools.Load() >= maxClosedPools {
		ctx, cancel := context.WithTimeout(context.Background(), closedPoolsWait)
		logFailure(c.gate.Flush(ctx))
		cancel()
	}
	var handle C.CUmemoryPool
	if err := c.check("cuMemPoolCreate", C.gc_cuMemPoolCreate(c.handle, &handle, &properties)); err != nil {
		if config.Kind == driver.Pinned && c.lost() == nil && !errors.Is(err, errclass.ErrOutOfMemory) {
			err = errclass.Unsupported("this driver cannot share pinned memory; share device memory: %v", err)
		}
		return nil, err
	}
	p.handle = handle
	if err = c.configurePool(handle); err == nil && config.Kind == driver.Pinned {
		err = p.SetAccess(c.properties.Ordinal, true)
	}
	if err == nil && config.Shareable {
		p.file, err = p.export()
	}
	if err != nil {
		return nil, multierr.Append(err, p.Destroy())
	}
	p.reusable.Store(!config.Shareable)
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
		properties.maxSize = poolChunk << bits.Len(uint(4*limit/poolChunk+2))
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
	ptr, err := s.(*stream).allocFrom(p.handle, bytes)
	if err == nil && p.config.Kind != driver.Device {
		if err = s.Sync(context.Background()); err != nil {
			return 0, multierr.Append(err, p.Free(s, ptr, bytes))
		}
	}
	return ptr, err
}

func (p *pool) Free(s driver.Stream, ptr driver.Ptr, _ int) error {
	if p.config.Shareable {
		if d, described := p.descriptors.LoadAndDelete(ptr); described {
			p.described.Delete(d)
		}
	}
	if err := s.(*stream).freeToPool(ptr); err != nil {
		return p.c.unlessLost(err)
	}
	return p.c.unlessLost(p.markFree(s))
}

func (p *pool) markFree(s driver.Stream) error {
	for {
		mark, prune, err := p.markOf(s)
		if err != nil {
			return err
		}
		mark.Lock()
		if mark.event != nil {
			err = s.Record(mark.event)
			if mark.Unlock(); prune {
				err = multierr.Append(err, p.observeFrees(0))
			}
			return err
		}
		mark.Unlock()
	}
}

func (p *pool) markOf(s driver.Stream) (mark *freeMark, prune bool, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.freed[s.ID()] == nil {
		e, err := p.c.newEvent(false)
		if err != nil {
			return nil, false, err
		}
		p.freed[s.ID()] = &freeMark{event: e}
		if prune = len(p.freed) > max(p.pruneAt, gate.MaxStreams); prune {
			p.pruneAt = math.MaxInt
		}
	}
	return p.freed[s.ID()], prune, nil
}

// observeFrees lets a trim release the frees that are done within patience, and drops their marks. The driver notices them
// when it is asked to wait, and not when it is polled.
func (p *pool) observeFrees(patience time.Duration) (err error) {
	p.mu.Lock()
	marks := maps.Clone(p.freed)
	p.mu.Unlock()
	for id, mark := range marks {
		if !mark.TryLock() {
			continue // its latest free is not done
		}
		if mark.event != nil {
			done, failure := mark.observe(patience)
			if err = multierr.Append(err, failure); done {
				p.mu.Lock()
				delete(p.freed, id)
				p.mu.Unlock()
				err, mark.event = multierr.Append(err, mark.Destroy()), nil
			}
		}
		mark.Unlock()
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.pruneAt = 2 * len(p.freed)
	return p.c.unlessLost(err)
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
	return multierr.Append(p.observeFrees(spinTime), p.c.released("cuMemPoolTrimTo", C.gc_cuMemPoolTrimTo(p.c.handle, p.handle, C.size_t(keep))))
}

func (p *pool) SetAccess(ordinal int, allowed bool) error {
	p.reusable.Store(false)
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
func (p *pool) Destroy() error {
	ownPools.Delete(poolKey{p.c, p.config.ID})
	err := p.observeFrees(spinTime)
	if len(p.freed) == 0 {
		return multierr.Append(err, p.retire())
	}
	drop := p.c.holdInBackground()
	go func() {
		defer drop()
		// Unless its frees are observed, the driver keeps the pool's memory and descriptor.
		for _, mark := range p.freed {
			err := mark.Sync(context.Background())
			if err == nil {
				err = mark.synchronize()
			}
			logFailure(multierr.Append(p.c.unlessLost(err), mark.Destroy()))
		}
		logFailure(p.retire())
	}()
	return err
}

func (p *pool) retire() (err error) {
	c := p.c
	if p.reusable.Load() {
		var peak uint64
		err = multierr.Append(c.released("cuMemPoolTrimTo", C.gc_cuMemPoolTrimTo(c.handle, p.handle, 0)), c.released("cuMemPoolSetAttribute",
			C.gc_cuMemPoolSetAttribute(c.handle, p.handle, C.CU_MEMPOOL_ATTR_RESERVED_MEM_HIGH, unsafe.Pointer(&peak))))
		if err == nil && c.idlePools.put(p.most, p.handle, maxIdlePools) {
			return nil
		}
	}
	reserved, _, failure := p.Reserved()
	c.closedPools.Add(1)
	c.gate.Later(driver.Release{Object: p, Bytes: reserved, Exclusive: true})
	return multierr.Append(err, c.unlessLost(failure))
}

// Release implements driver.Releaser.
func (p *pool) Release() error {
	defer p.c.closedPools.Add(-1)
	err := p.c.destroyPool(p.handle)
	if p.file != nil {
		err = multierr.Append(err, p.file.Close())
	}
	return err
}

// destroyPool is for an Exclusive release.
func (c *Context) destroyPool(handle C.CUmemoryPool) error {
	return c.released("cuMemPoolDestroy", c.withoutWaits(func() C.CUresult { return C.gc_cuMemPoolDestroy(c.handle, handle) }))
}

// destroyOwnPools is for a context that is no longer in use, and may be gone. Pools belong to the GPU, and outlive it.
func (c *Context) destroyOwnPools() (err error) {
	handles := slices.Concat(slices.Collect(maps.Values(c.idlePools.drain()))...)
	if c.pool != 0 {
		handles = append(handles, c.pool)
	}
	for _, handle := range handles {
		err = multierr.Append(err, statusError("cuMemPoolDestroy", C.gc_cuMemPoolDestroy(0, handle)))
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
