//go:build linux && cgo

package gpu

// #include "calls.h"
import "C"

import (
	"os"
	"unsafe"

	"go.uber.org/multierr"

	"github.com/gocudacore/cuda/internal/driver"
	"github.com/gocudacore/cuda/internal/sys/shm"
)

// fences are shared host memory, which the GPU's front end writes and polls without running a kernel.
type fences struct {
	c        *Context
	counters shm.Counters
	address  C.CUdeviceptr
}

// MapFences implements driver.Fencer.
func (c *Context) MapFences(file *os.File, bytes int) (driver.Fences, error) {
	counters, err := shm.MapCounters(file, bytes)
	if err != nil {
		return nil, err
	}
	host := unsafe.Pointer(&counters[0])
	if err := c.register(host, bytes); err != nil {
		return nil, multierr.Append(err, counters.Unmap())
	}
	var address C.CUdeviceptr
	err = c.check("cuMemHostGetDevicePointer", C.gc_cuMemHostGetDevicePointer(c.handle, &address, host, 0))
	f := &fences{c: c, counters: counters, address: address}
	if err != nil {
		return nil, multierr.Append(err, f.Unmap())
	}
	return f, nil
}

func (f *fences) Signal(s driver.Stream, slot int, value uint32) error {
	return enqueueOn(s, "cuStreamWriteValue32", func(stream C.CUstream) C.CUresult {
		return C.gc_cuStreamWriteValue32(f.c.handle, stream, f.address+C.CUdeviceptr(4*slot), C.uint32_t(value), C.CU_STREAM_WRITE_VALUE_DEFAULT)
	})
}

func (f *fences) Await(s driver.Stream, slot int, value uint32) error {
	s.MayWait()
	return enqueueOn(s, "cuStreamWaitValue32", func(stream C.CUstream) C.CUresult {
		return C.gc_cuStreamWaitValue32(f.c.handle, stream, f.address+C.CUdeviceptr(4*slot), C.uint32_t(value), C.CU_STREAM_WAIT_VALUE_GEQ)
	})
}

func (f *fences) Unmap() error {
	f.c.gate.Later(driver.Release{Object: driver.ReleaseFunc(func() error {
		return multierr.Append(f.c.unregister(unsafe.Pointer(&f.counters[0])), f.counters.Unmap())
	})})
	return nil
}
