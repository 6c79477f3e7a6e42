//go:build linux && cgo

package gpu

// #include "calls.h"
import "C"

import (
	"go.uber.org/multierr"

	"github.com/gocudacore/cuda/internal/driver"
	"github.com/gocudacore/cuda/internal/errclass"
)

// A region is reserved addresses, with one mapping for each time that it grew.
type region struct {
	c                    *Context
	properties           C.CUmemAllocationProp
	base                 C.CUdeviceptr
	size, mapped, stride C.size_t
	chunks               []C.size_t
}

// Reserve implements driver.Reserver.
func (c *Context) Reserve(bytes int) (driver.Region, error) {
	if supported, err := c.Attribute(C.CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED); err != nil {
		return nil, err
	} else if supported == 0 {
		return nil, errclass.Unsupported("%s has no virtual memory management", c.properties.Name)
	}
	properties := C.CUmemAllocationProp{_type: C.CU_MEM_ALLOCATION_TYPE_PINNED, location: location(c.properties.Ordinal)}
	var stride C.size_t
	status := C.gc_cuMemGetAllocationGranularity(c.handle, &stride, &properties, C.CU_MEM_ALLOC_GRANULARITY_MINIMUM)
	if err := c.check("cuMemGetAllocationGranularity", status); err != nil {
		return nil, err
	}
	r := &region{c: c, properties: properties, stride: stride}
	r.size = r.round(bytes)
	var base C.CUdeviceptr
	if err := c.check("cuMemAddressReserve", C.gc_cuMemAddressReserve(c.handle, &base, r.size, 0, 0, 0)); err != nil {
		return nil, err
	}
	r.base = base
	return r, nil
}

func (r *region) round(bytes int) C.size_t {
	return (C.size_t(bytes) + r.stride - 1) / r.stride * r.stride
}

func (r *region) Base() driver.Ptr { return driver.Ptr(r.base) }

func (r *region) Commit(bytes int) (err error) {
	if r.round(bytes) <= r.mapped {
		return nil
	}
	c, properties := r.c, r.properties
	at, size := r.base+C.CUdeviceptr(r.mapped), r.round(bytes)-r.mapped
	var memory C.CUmemGenericAllocationHandle
	if err := c.check("cuMemCreate", C.gc_cuMemCreate(c.handle, &memory, size, &properties, 0)); err != nil {
		return err
	}
	// The mapping keeps the memory.
	defer func() { err = multierr.Append(err, c.released("cuMemRelease", C.gc_cuMemRelease(c.handle, memory))) }()
	if err := c.check("cuMemMap", C.gc_cuMemMap(c.handle, at, size, 0, memory, 0)); err != nil {
		return err
	}
	access := []C.CUmemAccessDesc{accessBy(c.properties.Ordinal)}
	for pair := range peerAccess.Range {
		if pair := pair.(peerPair); pair.owner == c {
			access = append(access, accessBy(pair.user.properties.Ordinal))
		}
	}
	if err := c.check("cuMemSetAccess", C.gc_cuMemSetAccess(c.handle, at, size, &access[0], C.size_t(len(access)))); err != nil {
		return multierr.Append(err, r.unmap(at, size))
	}
	r.mapped, r.chunks = r.mapped+size, append(r.chunks, size)
	return nil
}

func (r *region) unmap(at C.CUdeviceptr, size C.size_t) error {
	return r.c.released("cuMemUnmap", C.gc_cuMemUnmap(r.c.handle, at, size))
}

func (r *region) Release() (err error) {
	at := r.base
	for _, size := range r.chunks {
		err = multierr.Append(err, r.unmap(at, size))
		at += C.CUdeviceptr(size)
	}
	return multierr.Append(err, r.c.released("cuMemAddressFree", C.gc_cuMemAddressFree(r.c.handle, r.base, r.size)))
}
