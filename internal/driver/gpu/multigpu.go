//go:build linux && cgo

package gpu

// #include "calls.h"
import "C"

import (
	"sync"

	"github.com/gocudacore/cuda/internal/driver"
)

// peerAccess holds, as keys, the pairs that EnableAccess was called for.
var peerAccess sync.Map

type peerPair struct{ user, owner *Context }

// CanAccess implements driver.MultiGPU.
func (c *Context) CanAccess(ordinal int) (bool, error) {
	other, err := c.sibling(ordinal)
	if err != nil {
		return false, err
	}
	var can C.int
	err = c.check("cuDeviceCanAccessPeer", C.gc_cuDeviceCanAccessPeer(0, &can, c.device, other.device))
	return can != 0, err
}

// EnableAccess implements driver.MultiGPU.
func (c *Context) EnableAccess(ordinal int) error {
	owner, err := c.sibling(ordinal)
	if err != nil {
		return err
	}
	if status := C.gc_cuCtxEnablePeerAccess(c.handle, owner.handle, 0); status != C.CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED {
		if err := c.check("cuCtxEnablePeerAccess", status); err != nil {
			return err
		}
	}
	peerAccess.Store(peerPair{c, owner}, nil)
	c.permanent.Store(true)
	owner.permanent.Store(true)
	if owner.pool == 0 {
		return nil
	}
	return owner.setPoolAccess(owner.pool, c.properties.Ordinal, true)
}

// Sibling implements driver.MultiGPU.
func (c *Context) Sibling(ordinal int) (driver.Context, error) {
	other, err := c.sibling(ordinal)
	if err != nil {
		return nil, err
	}
	return other, nil
}

// CopyAcross implements driver.MultiGPU. Without peer access, the plain copy cannot find another GPU's pool memory.
func (c *Context) CopyAcross(s driver.Stream, dst, src driver.Ptr, bytes int) error {
	var owners [2]*Context
	for i, p := range [...]driver.Ptr{dst, src} {
		l, err := c.Locate(p)
		if owners[i] = c; err == nil && l.Kind == driver.Device {
			owners[i], err = c.sibling(l.Ordinal)
		}
		if err != nil {
			return err
		}
	}
	return enqueueOn(s, "cuMemcpyPeerAsync", func(stream C.CUstream) C.CUresult {
		return C.gc_cuMemcpyPeerAsync(c.handle, C.CUdeviceptr(dst), owners[0].handle, C.CUdeviceptr(src), owners[1].handle, C.size_t(bytes), stream)
	})
}
