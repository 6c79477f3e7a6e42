package cpu

import (
	"context"
	"crypto/rand"
	"encoding/binary"
	"os"
	"sync"

	"go.uber.org/multierr"

	"github.com/gocudacore/cuda/internal/driver"
	"github.com/gocudacore/cuda/internal/errclass"
	"github.com/gocudacore/cuda/internal/sys/shm"
)

// A pool caches nothing, so that a use after free is still caught.
//
// A shareable one is a sparse file in which no offset is used twice. Each allocation follows a header that holds
// its descriptor: offset, size, kind and a random tail. An importer believes only what the header confirms.
type pool struct {
	d    *device
	kind driver.MemoryKind
	file *os.File // nil unless shareable

	mu          sync.Mutex
	descriptors map[driver.Ptr]driver.Descriptor
	end         int64
	held, peak  int
	// frees counts the frees that are still enqueued, which keep the file open.
	frees     int
	destroyed bool
}

const (
	poolFileBytes = 1 << 56
	// headerBytes is a whole number of pages everywhere.
	headerBytes = 64 << 10
)

func (d *device) NewPool(config driver.PoolConfig) (_ driver.Pool, err error) {
	p := &pool{d: d, kind: config.Kind, descriptors: map[driver.Ptr]driver.Descriptor{}}
	if err = d.Err(); err == nil && config.Shareable {
		p.file, err = shm.Sealed("gocuda-pool", poolFileBytes)
	}
	return p, err
}

func (p *pool) Alloc(_ driver.Stream, bytes int) (ptr driver.Ptr, err error) {
	if p.file == nil {
		ptr, err = p.d.alloc(p.kind, bytes)
	} else {
		ptr, err = p.allocShared(bytes)
	}
	if err != nil {
		return 0, err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.held += bytes
	p.peak = max(p.peak, p.held)
	return ptr, nil
}

func (p *pool) allocShared(bytes int) (driver.Ptr, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	offset := p.end + headerBytes
	if int64(bytes) > poolFileBytes-offset {
		return 0, errclass.Errorf(errclass.ErrOutOfMemory, "out of memory: the pool has no room for %d bytes", bytes)
	}
	var d driver.Descriptor
	binary.LittleEndian.PutUint64(d[0:], uint64(offset))
	binary.LittleEndian.PutUint64(d[8:], uint64(bytes))
	d[16] = byte(p.kind)
	rand.Read(d[17:])
	ptr, err := p.d.mapShared(p.kind, bytes, p.file, offset)
	if err != nil {
		return 0, err
	}
	if _, err := p.file.WriteAt(d[:], p.end); err != nil {
		return 0, multierr.Append(err, p.d.unmapShared(ptr))
	}
	p.end += int64(span(bytes))
	p.descriptors[ptr] = d
	return ptr, nil
}

// span is the room that an allocation takes in the file, with its header.
func span(bytes int) int { return (bytes + 2*headerBytes - 1) / headerBytes * headerBytes }

func parseDescriptor(d driver.Descriptor) (offset int64, bytes int, kind driver.MemoryKind) {
	return int64(binary.LittleEndian.Uint64(d[0:])), int(binary.LittleEndian.Uint64(d[8:])), driver.MemoryKind(d[16])
}

func (p *pool) Free(s driver.Stream, ptr driver.Ptr, bytes int) error {
	p.mu.Lock()
	p.frees++
	p.mu.Unlock()
	ownStream(s).enqueueNow(poolRelease{p, ptr, bytes})
	return nil
}

// A poolRelease frees a pool's memory.
type poolRelease struct {
	pool  *pool
	ptr   driver.Ptr
	bytes int
}

// A poolRelease runs even on a lost device, because the last one closes the file.
func (poolRelease) notifies() {}

func (r poolRelease) run(d *device) (err error) {
	p := r.pool
	p.mu.Lock()
	defer p.mu.Unlock()
	p.held, p.frees = p.held-r.bytes, p.frees-1
	if p.file == nil {
		d.arena.Free(r.ptr)
		return nil
	}
	offset, _, _ := parseDescriptor(p.descriptors[r.ptr])
	delete(p.descriptors, r.ptr)
	return multierr.Combine(d.unmapShared(r.ptr), shm.Discard(p.file, offset-headerBytes, span(r.bytes)), p.closeIfDone())
}

func (p *pool) closeIfDone() error {
	if p.destroyed && p.frees == 0 && p.file != nil {
		return p.file.Close()
	}
	return nil
}

func (p *pool) Reserved() (now, peak int, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.held, p.peak, nil
}

func (p *pool) Trim(int) error { return p.d.Trim(context.Background()) }

func (p *pool) SetAccess(int, bool) error {
	return errclass.Unsupported("a CPU device stands alone")
}

func (p *pool) Export() (*os.File, error) { return shm.Duplicate(p.file) }

func (p *pool) Describe(ptr driver.Ptr) (driver.Descriptor, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.descriptors[ptr], nil
}

func (p *pool) Destroy() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.destroyed = true
	return p.closeIfDone()
}

// An importedPool maps each import afresh, so there is nothing to count.
type importedPool struct {
	d    *device
	kind driver.MemoryKind
	file *os.File

	// As on a GPU, an allocation that is imported twice has one address.
	mu        sync.Mutex
	addresses map[driver.Descriptor]driver.Ptr
	imports   map[driver.Ptr]*poolImport
}

type poolImport struct {
	descriptor driver.Descriptor
	count      int
}

func (d *device) ImportPool(file *os.File, config driver.PoolConfig) (driver.ImportedPool, error) {
	if err := shm.Check(file, poolFileBytes); err != nil {
		return nil, errclass.Invalid("the handle is not of a CPU device's pool: %w", err)
	}
	own, err := shm.Duplicate(file)
	return &importedPool{d: d, kind: config.Kind, file: own, addresses: map[driver.Descriptor]driver.Ptr{}, imports: map[driver.Ptr]*poolImport{}}, err
}

func (p *importedPool) Import(d driver.Descriptor) (driver.Ptr, int, error) {
	offset, bytes, kind := parseDescriptor(d)
	var header driver.Descriptor
	_, err := p.file.ReadAt(header[:], offset-headerBytes)
	switch {
	case err != nil || header != d || offset%headerBytes != 0 || bytes <= 0 || int64(bytes) > poolFileBytes-offset:
		return 0, 0, errclass.Invalid("the handle is not of a live allocation of this pool")
	case kind != p.kind:
		return 0, 0, errclass.Invalid("the shared memory is not of the kind that was claimed, device or pinned")
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	ptr, mapped := p.addresses[d]
	if !mapped {
		if ptr, err = p.d.mapShared(kind, bytes, p.file, offset); err != nil {
			return 0, 0, err
		}
		p.addresses[d], p.imports[ptr] = ptr, &poolImport{descriptor: d}
	}
	p.imports[ptr].count++
	return ptr, bytes, nil
}

func (p *importedPool) Unimport(ptr driver.Ptr) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	imported := p.imports[ptr]
	if imported.count--; imported.count > 0 {
		return nil
	}
	delete(p.addresses, imported.descriptor)
	delete(p.imports, ptr)
	return p.d.unmapShared(ptr)
}

func (p *importedPool) Destroy() error { return p.file.Close() }
