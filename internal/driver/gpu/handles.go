//go:build linux && cgo

package gpu

// #include "calls.h"
import "C"

import (
	"unsafe"

	"go.uber.org/multierr"

	"github.com/gocudacore/cuda/internal/driver"
)

// AllocExportable implements driver.Handles.
func (c *Context) AllocExportable(bytes int) (driver.Ptr, error) {
	// Small allocations share a page, and a handle would open the neighbours too.
	const page = 2 << 20
	var p C.CUdeviceptr
	err := c.check("cuMemAlloc", C.gc_cuMemAlloc(c.handle, &p, (C.size_t(bytes)+page-1)/page*page))
	return driver.Ptr(p), err
}

// FreeExportable implements driver.Handles. It is not reused, as another process may still have it open.
func (c *Context) FreeExportable(p driver.Ptr) error {
	found, err := c.Locate(p)
	c.gate.Later(driver.Release{Object: unpooledBlock{c: c, kind: driver.Device, ptr: p}, Bytes: found.Bytes})
	return c.unlessLost(err)
}

// DescribeMemory implements driver.Handles.
func (c *Context) DescribeMemory(p driver.Ptr) (d driver.Descriptor, err error) {
	err = c.check("cuIpcGetMemHandle", C.gc_cuIpcGetMemHandle(c.handle, (*C.CUipcMemHandle)(unsafe.Pointer(&d)), C.CUdeviceptr(p)))
	return d, err
}

// Import implements driver.Handles. The driver counts these imports itself.
func (c *Context) Import(d driver.Descriptor) (driver.Ptr, int, error) {
	var address C.CUdeviceptr
	status := C.gc_cuIpcOpenMemHandle(c.handle, &address, *(*C.CUipcMemHandle)(unsafe.Pointer(&d)), C.CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS)
	if err := c.checkImport("cuIpcOpenMemHandle", "another running process's memory", status); err != nil {
		return 0, 0, err
	}
	p := driver.Ptr(address)
	bytes, err := c.extent(p, driver.Device)
	if err != nil {
		return 0, 0, multierr.Append(err, c.Unimport(p))
	}
	return p, bytes, nil
}

// Unimport implements driver.Handles.
func (c *Context) Unimport(p driver.Ptr) error {
	c.gate.Later(driver.Release{Object: driver.ReleaseFunc(func() error {
		return c.released("cuIpcCloseMemHandle", C.gc_cuIpcCloseMemHandle(c.handle, C.CUdeviceptr(p)))
	})})
	return nil
}

// NewSharedEvent implements driver.Handles.
func (c *Context) NewSharedEvent() (driver.Event, driver.Descriptor, error) {
	var handle C.CUevent
	var d driver.Descriptor
	if err := c.check("cuEventCreate", C.gc_cuEventCreate(c.handle, &handle, C.CU_EVENT_INTERPROCESS|C.CU_EVENT_DISABLE_TIMING)); err != nil {
		return nil, d, err
	}
	e := &event{c: c, handle: handle}
	if err := c.check("cuIpcGetEventHandle", C.gc_cuIpcGetEventHandle(c.handle, (*C.CUipcEventHandle)(unsafe.Pointer(&d)), handle)); err != nil {
		return nil, d, multierr.Append(err, e.Destroy())
	}
	return e, d, nil
}

// ImportEvent implements driver.Handles.
func (c *Context) ImportEvent(d driver.Descriptor) (driver.Event, error) {
	var handle C.CUevent
	status := C.gc_cuIpcOpenEventHandle(c.handle, &handle, *(*C.CUipcEventHandle)(unsafe.Pointer(&d)))
	if err := c.checkImport("cuIpcOpenEventHandle", "another running process's event", status); err != nil {
		return nil, err
	}
	return &event{c: c, handle: handle}, nil
}

var _ interface {
	driver.Handles
	driver.Pooler
	driver.Fencer
	driver.Reserver
	driver.Migrator
	driver.MultiGPU
} = (*Context)(nil)
