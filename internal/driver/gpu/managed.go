//go:build linux && cgo

package gpu

// #include "calls.h"
import "C"

import (
	"unsafe"

	"go.uber.org/multierr"

	"github.com/gocudacore/cuda/internal/driver"
)

var advices = map[driver.Advice]C.CUmem_advise{
	driver.ReadMostly:          C.CU_MEM_ADVISE_SET_READ_MOSTLY,
	driver.NotReadMostly:       C.CU_MEM_ADVISE_UNSET_READ_MOSTLY,
	driver.PreferLocation:      C.CU_MEM_ADVISE_SET_PREFERRED_LOCATION,
	driver.NoPreferredLocation: C.CU_MEM_ADVISE_UNSET_PREFERRED_LOCATION,
	driver.AccessedBy:          C.CU_MEM_ADVISE_SET_ACCESSED_BY,
	driver.NotAccessedBy:       C.CU_MEM_ADVISE_UNSET_ACCESSED_BY,
}

// Advise implements driver.Migrator.
func (c *Context) Advise(p driver.Ptr, bytes int, advice driver.Advice, place int) error {
	c.advised.Store(true)
	return c.check("cuMemAdvise", C.gc_cuMemAdvise(c.handle, C.CUdeviceptr(p), C.size_t(bytes), advices[advice], location(place)))
}

// Prefetch implements driver.Migrator.
func (c *Context) Prefetch(s driver.Stream, p driver.Ptr, bytes, place int) error {
	return enqueueOn(s, "cuMemPrefetchAsync", func(stream C.CUstream) C.CUresult {
		return C.gc_cuMemPrefetchAsync(c.handle, C.CUdeviceptr(p), C.size_t(bytes), location(place), 0, stream)
	})
}

// Placement implements driver.Migrator. The driver numbers the host and nowhere as package driver does.
func (c *Context) Placement(p driver.Ptr, bytes int) (driver.Placement, error) {
	gpus, err := Count()
	read := func(attribute C.CUmem_range_attribute, n int) []int32 {
		values := make([]int32, n)
		status := C.gc_cuMemRangeGetAttribute(c.handle, unsafe.Pointer(&values[0]), C.size_t(4*n), attribute, C.CUdeviceptr(p), C.size_t(bytes))
		err = multierr.Append(err, c.check("cuMemRangeGetAttribute", status))
		return values
	}
	placement := driver.Placement{
		ReadMostly:   read(C.CU_MEM_RANGE_ATTRIBUTE_READ_MOSTLY, 1)[0] != 0,
		Preferred:    int(read(C.CU_MEM_RANGE_ATTRIBUTE_PREFERRED_LOCATION, 1)[0]),
		LastPrefetch: int(read(C.CU_MEM_RANGE_ATTRIBUTE_LAST_PREFETCH_LOCATION, 1)[0]),
	}
	for _, place := range read(C.CU_MEM_RANGE_ATTRIBUTE_ACCESSED_BY, gpus+1) {
		if place != driver.Nowhere {
			placement.AccessedBy = append(placement.AccessedBy, int(place))
		}
	}
	return placement, err
}

// forgetAdvice makes a block that is reused like a new one.
func (c *Context) forgetAdvice(p driver.Ptr, bytes int) error {
	if !c.advised.Load() {
		return nil
	}
	gpus, err := Count()
	err = multierr.Combine(err, c.Advise(p, bytes, driver.NotReadMostly, driver.Host), c.Advise(p, bytes, driver.NoPreferredLocation, driver.Host))
	for place := driver.Host; place < gpus; place++ {
		err = multierr.Append(err, c.Advise(p, bytes, driver.NotAccessedBy, place))
	}
	return err
}
