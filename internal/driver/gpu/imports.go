//go:build linux && cgo

package gpu

// #include "calls.h"
import "C"

import (
	"os"
	"sync"
	"unsafe"

	"go.uber.org/multierr"

	"github.com/gocudacore/cuda/internal/driver"
	"github.com/gocudacore/cuda/internal/errclass"
	"github.com/gocudacore/cuda/internal/sys/shm"
)

type poolKey struct {
	c  *Context
	id [16]byte
}

// ownPools holds this process's shareable pools, which it need not import.
var ownPools sync.Map

// imports counts the imports of each allocation. The driver returns the same address for them all, and its first free would
// end them all. Importing and the last free happen under the lock, or one could undo the other.
var imports = struct {
	sync.Mutex
	pools   map[poolKey]*importedPool
	handles map[C.CUmemoryPool]poolHandle
	counts  map[driver.Ptr]int
}{pools: map[poolKey]*importedPool{}, handles: map[C.CUmemoryPool]poolHandle{}, counts: map[driver.Ptr]int{}}

// A poolHandle counts the imports of one pool. The driver returns the same handle for each, and wants it destroyed as many
// times, which releaseImportedPool does when users reaches 0.
type poolHandle struct{ imports, users int }

type importedPool struct {
	poolKey
	handle C.CUmemoryPool
	kind   driver.MemoryKind
	opens  int
}

// ImportPool implements driver.Pooler.
func (c *Context) ImportPool(file *os.File, config driver.PoolConfig) (driver.ImportedPool, error) {
	key := poolKey{c, config.ID}
	if own, ok := ownPools.Load(key); ok {
		return localImport{own.(*pool)}, nil
	}
	imports.Lock()
	defer imports.Unlock()
	if p := imports.pools[key]; p != nil {
		p.opens++
		return p, nil
	}
	var handle C.CUmemoryPool
	err := shm.Control(file, func(fd int) error {
		return c.checkImport("cuMemPoolImportFromShareableHandle", "a pool that this GPU can open",
			C.gc_cuMemPoolImportFromShareableHandle(c.handle, &handle, C.HostAddress(fd), C.CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR, 0))
	})
	if err != nil {
		return nil, err
	}
	known := imports.handles[handle]
	imports.handles[handle] = poolHandle{known.imports + 1, known.users + 1}
	if err := c.setPoolAccess(handle, c.properties.Ordinal, true); err != nil {
		c.releaseImportedPoolLater(handle)
		return nil, err
	}
	p := &importedPool{poolKey: key, handle: handle, kind: config.Kind, opens: 1}
	if config.ID != [16]byte{} {
		imports.pools[key] = p
	}
	return p, nil
}

// checkImport is check for a call that opens another process's handle. It turns any status for a bad one into ErrInvalid.
func (c *Context) checkImport(call, wanted string, status C.CUresult) error {
	err := c.check(call, status)
	if err == nil || c.lost() != nil || statuses[int(status)].class == errclass.ErrOutOfMemory { //nolint:errorlint // the table holds the sentinels themselves
		return err
	}
	return errclass.Invalid("the handle is not of %s: %v", wanted, err)
}

func (p *importedPool) Import(d driver.Descriptor) (driver.Ptr, int, error) {
	imports.Lock()
	defer imports.Unlock()
	var address C.CUdeviceptr
	status := C.gc_cuMemPoolImportPointer(p.c.handle, &address, p.handle, (*C.CUmemPoolPtrExportData)(unsafe.Pointer(&d)))
	if err := p.c.checkImport("cuMemPoolImportPointer", "a live allocation of this pool", status); err != nil {
		return 0, 0, err
	}
	ptr := driver.Ptr(address)
	imports.counts[ptr]++
	bytes, err := p.c.extent(ptr, p.kind)
	if err != nil {
		return 0, 0, multierr.Append(err, p.release(ptr))
	}
	return ptr, bytes, nil
}

// extent is the size of the allocation that starts at p. The driver gets the base of imported pinned memory wrong.
func (c *Context) extent(p driver.Ptr, kind driver.MemoryKind) (int, error) {
	l, err := c.Locate(p)
	if err == nil && l.Kind != kind {
		err = errclass.Invalid("the shared memory is not of the kind that was claimed, device or pinned")
	}
	return l.Bytes, err
}

func (p *importedPool) Unimport(ptr driver.Ptr) error {
	imports.Lock()
	defer imports.Unlock()
	return p.release(ptr)
}

func (p *importedPool) release(ptr driver.Ptr) error {
	if imports.counts[ptr]--; imports.counts[ptr] > 0 {
		return nil
	}
	delete(imports.counts, ptr)
	// For pool memory, cuMemFree does not wait for running kernels.
	return p.c.released("cuMemFree", C.gc_cuMemFree(p.c.handle, C.CUdeviceptr(ptr)))
}

func (p *importedPool) Destroy() error {
	imports.Lock()
	defer imports.Unlock()
	if p.opens--; p.opens > 0 {
		return nil
	}
	delete(imports.pools, p.poolKey)
	p.c.releaseImportedPoolLater(p.handle)
	return nil
}

func (c *Context) releaseImportedPoolLater(handle C.CUmemoryPool) {
	c.gate.Later(driver.Release{Exclusive: true, Object: driver.ReleaseFunc(func() error { return c.releaseImportedPool(handle) })})
}

func (c *Context) releaseImportedPool(handle C.CUmemoryPool) error {
	imports.Lock()
	defer imports.Unlock()
	known := imports.handles[handle]
	if known.users--; known.users > 0 {
		imports.handles[handle] = known
		return nil
	}
	delete(imports.handles, handle)
	for range known.imports {
		if err := c.destroyPool(handle); err != nil {
			return err
		}
	}
	return nil
}

// A localImport is a pool that this process lent to itself.
type localImport struct{ pool *pool }

func (l localImport) Import(d driver.Descriptor) (driver.Ptr, int, error) {
	ptr, ok := l.pool.described.Load(d)
	if !ok {
		return 0, 0, errclass.Invalid("the handle is not of a live allocation of this pool")
	}
	bytes, err := l.pool.c.extent(ptr.(driver.Ptr), l.pool.config.Kind)
	return ptr.(driver.Ptr), bytes, err
}

func (localImport) Unimport(driver.Ptr) error { return nil }
func (localImport) Destroy() error            { return nil }
