//go:build linux && cgo

package gpu

// #include "calls.h"
import "C"

import (
	"context"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/multierr"

	"github.com/gocudacore/cuda/internal/driver"
	"github.com/gocudacore/cuda/internal/driver/gpu/gate"
	"github.com/gocudacore/cuda/internal/driver/gpu/staging"
	"github.com/gocudacore/cuda/internal/driver/poll"
)

// A Context is a GPU's primary context.
type Context struct {
	handle     C.CUcontext
	device     C.CUdevice
	properties driver.Properties
	fault      *atomic.Pointer[error]
	// whole is the Context itself, unless that only makes a share's graph nodes.
	whole *Context
	gate  *gate.Gate
	lifetime

	// pool is our own, so that the settings of the default one stay as other libraries left them. 0 if unsupported.
	pool         C.CUmemoryPool
	caches       sync.Map // its keys are the streams that allocate or free
	staging      *staging.Pool
	mover        builtin
	setCondition builtin
	watcher      builtin

	idleEvents  idle[C.CUevent]
	idlePools   idle[C.CUmemoryPool] // by their most bytes
	closedPools atomic.Int32         // that are among the releases
	idlePinned  hostCache
	idleSignals idle[driver.Ptr]
	// registers is set if host memory that we map ourselves can be pinned, and keeps its address.
	registers bool
	// advised is set once any managed memory has been.
	advised   atomic.Bool
	firstUses firstUses

	// waits is read-locked by each query of a stream or event, and guards gone.
	waits sync.RWMutex
	gone  bool
	// updating is read-locked while a closed executable is updated, and locked to unload a module.
	updating sync.RWMutex

	poller   poll.Poller
	spinners atomic.Int32
	threads
	openStreams atomic.Int32
	// probe is an idle stream: asking whether it is done makes the driver report a fault.
	probe *stream
	// printers counts loaded modules that can print.
	printers atomic.Int32
	prints   printCounts
	// These are set by warmUp.
	hasPrintBuffer, hasHeap atomic.Bool
	// permanent is set once peer access is enabled, which lasts for the life of the process.
	permanent atomic.Bool
	// recurses is set once a kernel whose stack is unbounded has been loaded.
	recurses atomic.Bool
	splits   splits
}

// start makes what every context needs, now, because loading code later would wait for running kernels.
func (c *Context) start() error {
	var least, greatest C.int
	if err := c.check("cuCtxGetStreamPriorityRange", C.gc_cuCtxGetStreamPriorityRange(c.handle, &least, &greatest)); err != nil {
		return err
	}
	c.properties.LeastPriority, c.properties.GreatestPriority = int(least), int(greatest)
	if err := c.createPool(); err != nil {
		return err
	}
	if err := c.mover.load(c, movePTX, "gocuda_move"); err != nil {
		return err
	}
	if err := c.setCondition.load(c, conditionPTX, "gocuda_condition"); err != nil {
		return err
	}
	if err := c.watcher.load(c, watchPTX, "gocuda_watch"); err != nil {
		return err
	}
	registers, err := c.Attribute(C.CU_DEVICE_ATTRIBUTE_CAN_USE_HOST_POINTER_FOR_REGISTERED_MEM)
	if c.registers = registers != 0; err != nil {
		return err
	}
	if err := c.gate.Refill(); err != nil {
		return err
	}
	probe, err := gateDriver{c}.CreateStream(gate.Class{})
	if err != nil {
		return err
	}
	c.probe = c.borrow(probe)
	c.staging = staging.NewPool(c, staging.DefaultTuning())
	return nil
}

// Properties implements driver.Context.
func (c *Context) Properties() driver.Properties { return c.properties }

// Attribute implements driver.Context.
func (c *Context) Attribute(id int) (int, error) { return attribute(c.device, id) }

// Bind implements driver.Context.
func (c *Context) Bind(f func() error) (err error) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	var found C.CUcontext
	if err := c.check("cuCtxGetCurrent", C.gc_cuCtxGetCurrent(0, &found)); err != nil {
		return err
	}
	if found != c.handle {
		if err := c.check("cuCtxSetCurrent", C.gc_cuCtxSetCurrent(0, c.handle)); err != nil {
			return err
		}
		if found != 0 {
			defer func() { err = multierr.Append(err, c.check("cuCtxSetCurrent", C.gc_cuCtxSetCurrent(0, found))) }()
		}
	}
	return f()
}

// probeTimeout bounds Err. The driver answers at once, unless a call that waits for every kernel holds up the rest.
const probeTimeout = 100 * time.Millisecond

// Err implements driver.Context.
func (c *Context) Err() error {
	if err := c.lost(); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(context.Background(), probeTimeout)
	defer cancel()
	select {
	case c.probing <- struct{}{}:
	case <-ctx.Done():
		return c.lost()
	}
	// Only a fault counts, which ready records for lost. A probe that times out is not one.
	_ = poll.Detach(ctx, func() (poll.Rest, error) {
		_, err := c.ready("cuStreamQuery", c.spinOnStream(C.CUstream(c.probe.id), 0))
		logFailure(c.unlessLost(err))
		<-c.probing
		return nil, nil
	})
	return c.lost()
}
