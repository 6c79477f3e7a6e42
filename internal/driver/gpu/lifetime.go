//go:build linux && cgo

package gpu

// #include "calls.h"
import "C"

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/multierr"

	"github.com/gocudacore/cuda/internal/driver"
	"github.com/gocudacore/cuda/internal/driver/gpu/gate"
	"github.com/gocudacore/cuda/internal/errclass"
)

// lifetime counts the reasons to keep a context. Its GPU's lock guards it.
type lifetime struct {
	gpu *gpuSlot
	// opens counts Devices. holds counts those, other GPUs' contexts that use this one, and work in the background.
	opens, holds int
	// siblings are the other GPUs' contexts that it holds while it is open.
	siblings []*Context
	// lingering gives the context back, unless it is held again first.
	lingering *time.Timer
}

// A gpuSlot has one GPU's context, while there is one. Its lock is held to start that and to give it back.
type gpuSlot struct {
	sync.Mutex
	context   *Context
	givenBack time.Time
	// lingers is set once a context was started soon after the last was given back.
	lingers bool
}

var gpuSlots sync.Map // by ordinal

// lingerTime spares a program that opens one Device after another most of a second for each.
const lingerTime = 2 * time.Second

// Open returns the primary context of a GPU, with its limits raised to at least those given.
func Open(ordinal int, limits driver.Limits) (driver.Context, error) {
	c, err := holdPrimary(ordinal)
	if err != nil {
		return nil, err
	}
	if err = c.Err(); err == nil {
		err = c.applyLimits(limits)
	}
	if err == nil {
		c.reopen(1)
	}
	if err = multierr.Append(err, c.drop()); err != nil {
		return nil, err
	}
	return c, nil
}

// holdPrimary starts the context if need be. The caller must drop it.
func holdPrimary(ordinal int) (*Context, error) {
	if err := initialised(); err != nil {
		return nil, err
	}
	n, err := Count()
	if err != nil {
		return nil, err
	}
	if ordinal < 0 || ordinal >= n {
		return nil, errclass.Errorf(errclass.ErrNoDevice, "there is no GPU %d: the driver sees %d, numbered from 0", ordinal, n)
	}
	found, _ := gpuSlots.LoadOrStore(ordinal, new(gpuSlot))
	gpu := found.(*gpuSlot)
	gpu.Lock()
	defer gpu.Unlock()
	if gpu.context == nil {
		gpu.lingers = gpu.lingers || time.Since(gpu.givenBack) < lingerTime
		if gpu.context, err = retainPrimary(ordinal); err != nil {
			return nil, err
		}
		gpu.context.gpu = gpu
	}
	gpu.context.holds++
	return gpu.context, nil
}

func retainPrimary(ordinal int) (*Context, error) {
	device, properties, err := readProperties(ordinal)
	if err != nil {
		return nil, err
	}
	var handle C.CUcontext
	if err := statusError("cuDevicePrimaryCtxRetain", C.gc_cuDevicePrimaryCtxRetain(0, &handle, device)); err != nil {
		return nil, err
	}
	c := &Context{handle: handle, device: device, properties: properties, fault: new(atomic.Pointer[error]), threads: newThreads()}
	c.whole, c.gate = c, gate.New(gateDriver{c})
	if err := c.start(); err != nil {
		return nil, multierr.Append(err, c.undoStart())
	}
	return c, nil
}

// undoStart destroys what a failed start made, as another library may keep the context from being reset.
func (c *Context) undoStart() (err error) {
	for _, b := range []builtin{c.mover, c.setCondition, c.watcher} {
		if b.module != nil {
			err = multierr.Append(err, b.module.Release())
		}
	}
	return multierr.Combine(err, c.destroyOwnPools(), statusError("cuDevicePrimaryCtxRelease", C.gc_cuDevicePrimaryCtxRelease(0, c.device)))
}

// reopen adds openings to a context that the caller holds.
func (c *Context) reopen(n int) {
	c.gpu.Lock()
	defer c.gpu.Unlock()
	c.opens, c.holds = c.opens+n, c.holds+n
}

// holdInBackground keeps a context that the caller holds until the returned function is called.
func (c *Context) holdInBackground() (drop func()) {
	c.gpu.Lock()
	defer c.gpu.Unlock()
	c.holds++
	return func() { logFailure(c.drop()) }
}

// sibling returns another GPU's context, which lasts for as long as c is open.
func (c *Context) sibling(ordinal int) (*Context, error) {
	other, err := holdPrimary(ordinal)
	if err != nil {
		return nil, err
	}
	c.gpu.Lock()
	held := other == c || slices.Contains(c.siblings, other)
	if !held {
		c.siblings = append(c.siblings, other)
	}
	if c.gpu.Unlock(); held {
		return other, other.drop()
	}
	return other, nil
}

// Release implements driver.Context.
func (c *Context) Release() (err error) {
	var siblings []*Context
	c.gpu.Lock()
	if c.opens--; c.opens == 0 {
		siblings, c.siblings = c.siblings, nil
	}
	c.gpu.Unlock()
	for _, held := range append([]*Context{c}, siblings...) {
		err = multierr.Append(err, held.drop())
	}
	return err
}

func (c *Context) drop() error {
	c.gpu.Lock()
	defer c.gpu.Unlock()
	if c.holds--; c.holds > 0 {
		return nil
	}
	// No stream is left to wait for.
	err := c.Trim(context.Background())
	// A new context would lack peer access, and after a fault it could not be relied on.
	if c.permanent.Load() || c.lost() != nil {
		return err
	}
	mode, failure := c.Attribute(C.CU_DEVICE_ATTRIBUTE_COMPUTE_MODE)
	if !c.gpu.lingers || mode != C.CU_COMPUTEMODE_DEFAULT {
		return multierr.Combine(err, failure, c.giveBack())
	}
	if c.lingering != nil {
		c.lingering.Reset(lingerTime)
		return err
	}
	c.lingering = time.AfterFunc(lingerTime, func() {
		c.gpu.Lock()
		defer c.gpu.Unlock()
		if c.holds == 0 && c.gpu.context == c && !c.permanent.Load() {
			logFailure(c.giveBack())
		}
	})
	return multierr.Append(err, failure)
}

var errGivenBack = errclass.Closed("Device")

// giveBack releases the context, which destroys all that is in it. If another library holds it too, it takes it again
// and keeps what it has there, such as streams whose handles that library may have.
func (c *Context) giveBack() error {
	err := c.gate.Flush(context.Background())
	return c.whenIdle(context.Background(), "giving the GPU back", func() error {
		err = multierr.Append(err, c.destroyShares())
		c.waits.Lock()
		defer c.waits.Unlock()
		survived, failure := c.releasePrimary()
		if err = multierr.Append(err, failure); survived {
			return err
		}
		err = multierr.Append(err, c.destroyOwnPools())
		c.fault.Store(&errGivenBack)
		c.gone, c.gpu.context, c.gpu.givenBack = true, nil, time.Now()
		return err
	})
}

// releasePrimary reports whether the same context is still there, and retained.
func (c *Context) releasePrimary() (survived bool, err error) {
	var before, after C.ulonglong
	if err := c.check("cuCtxGetId", C.gc_cuCtxGetId(0, c.handle, &before)); err != nil {
		return true, err
	}
	release := func() error {
		return statusError("cuDevicePrimaryCtxRelease", C.gc_cuDevicePrimaryCtxRelease(0, c.device))
	}
	var (
		flags  C.uint
		active C.int = 1 // If the driver does not say, the ID will.
		handle C.CUcontext
	)
	err = multierr.Append(release(), statusError("cuDevicePrimaryCtxGetState", C.gc_cuDevicePrimaryCtxGetState(0, c.device, &flags, &active)))
	if active == 0 {
		return false, err
	}
	if failure := statusError("cuDevicePrimaryCtxRetain", C.gc_cuDevicePrimaryCtxRetain(0, &handle, c.device)); failure != nil {
		return false, multierr.Append(err, failure)
	}
	if err = multierr.Append(err, statusError("cuCtxGetId", C.gc_cuCtxGetId(0, handle, &after))); after != before {
		return false, multierr.Append(err, release())
	}
	return true, err
}
