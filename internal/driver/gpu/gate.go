//go:build linux && cgo

package gpu

// #include "calls.h"
import "C"

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"go.uber.org/multierr"

	"github.com/gocudacore/cuda/internal/driver"
	"github.com/gocudacore/cuda/internal/driver/gpu/gate"
)

var _ driver.Gated = (*Context)(nil)

// WhenIdle implements driver.Gated.
func (c *Context) WhenIdle(ctx context.Context, what string, limit time.Duration, task func()) error {
	stop := warnIfSlow(what)
	defer stop()
	return c.gate.Run(ctx, limit, func() {
		stop()
		task()
	})
}

// whenIdle is WhenIdle for a task that can fail.
func (c *Context) whenIdle(ctx context.Context, what string, task func() error) (err error) {
	if ended := c.WhenIdle(ctx, what, driver.NoLimit, func() { err = task() }); ended != nil {
		return ended
	}
	return err
}

// warnIfSlow explains what would otherwise look like a hang.
func warnIfSlow(what string) (stop func() bool) {
	const patience = 10 * time.Second
	return time.AfterFunc(patience, func() {
		slog.Warn("cuda: " + what + " is waiting for the GPU's work to end; if that work waits for this call, make the call first")
	}).Stop
}

// firstUses has the key of each FirstUse that has succeeded.
type firstUses struct {
	mu   sync.RWMutex
	keys map[uint64]struct{}
}

const maxFirstUses = 1 << 16

// FirstUse implements driver.Gated.
func (c *Context) FirstUse(key uint64, what string, task func() error) error {
	u := &c.firstUses
	u.mu.RLock()
	_, known := u.keys[key]
	if u.mu.RUnlock(); known {
		return task()
	}
	err := c.whenIdle(context.Background(), what, task)
	if err == nil {
		u.mu.Lock()
		defer u.mu.Unlock()
		if u.keys == nil || len(u.keys) == maxFirstUses {
			u.keys = map[uint64]struct{}{}
		}
		u.keys[key] = struct{}{}
	}
	return err
}

// Later implements driver.Gated.
func (c *Context) Later(r driver.Release) { c.gate.Later(r) }

// Reuse implements driver.Gated.
func (c *Context) Reuse(key driver.ReuseKey) driver.Releaser { return c.gate.Reuse(key) }

// gateDriver implements gate.Driver.
type gateDriver struct{ *Context }

func (c gateDriver) CreateStream(class gate.Class) (uintptr, error) {
	var handle C.CUstream
	name, priority := "cuStreamCreate", C.int(class.Priority)
	status := c.brief.do(func() C.CUresult {
		if class.Share == 0 {
			return C.gc_cuStreamCreateWithPriority(c.handle, &handle, C.CU_STREAM_NON_BLOCKING, priority)
		}
		name = "cuGreenCtxStreamCreate"
		return C.gc_cuGreenCtxStreamCreate(c.handle, &handle, C.CUgreenCtx(class.Share), C.CU_STREAM_NON_BLOCKING, priority)
	})
	return uintptr(handle), c.check(name, status)
}

func (c gateDriver) DestroyStream(handle uintptr) error {
	return c.released("cuStreamDestroy", c.brief.do(func() C.CUresult { return C.gc_cuStreamDestroy(c.handle, C.CUstream(handle)) }))
}

func (c gateDriver) Idle(handle uintptr, fixed bool) bool {
	if fixed { // A query would break the recording.
		if recording, err := c.capturing(C.CUstream(handle)); c.ended(recording, err) {
			return true
		}
	}
	return c.ended(c.ready("cuStreamQuery", c.spinOnStream(C.CUstream(handle), 0)))
}

func (c gateDriver) Wait(ctx context.Context, handle uintptr) {
	e, err := c.newEvent(false)
	if err == nil {
		status := C.gc_cuEventRecord(c.handle, e.handle, C.CUstream(handle))
		if err = c.check("cuEventRecord", status); err == nil {
			done := make(chan struct{})
			c.poller.After(uintptr(e.handle), backgroundEvent{e.watch()}, func() { close(done) })
			select {
			case <-done:
			case <-ctx.Done():
			}
		}
		err = multierr.Append(err, e.Destroy())
	}
	c.ended(true, err)
}

func (c gateDriver) Follow(next, first uintptr) error {
	e, err := c.newEvent(false)
	if err != nil {
		return err
	}
	if err = c.check("cuEventRecord", C.gc_cuEventRecord(c.handle, e.handle, C.CUstream(first))); err == nil {
		err = c.check("cuStreamWaitEvent", C.gc_cuStreamWaitEvent(c.handle, C.CUstream(next), e.handle, 0))
	}
	return multierr.Append(err, e.Destroy())
}

// Reserve instantiates a graph of that size and destroys it, which takes a fifth of the memory that streams would.
func (c gateDriver) Reserve(room gate.Room) error {
	if c.mover.err != nil || c.lost() != nil {
		return nil
	}
	one := [3]uint32{1, 1, 1}
	launch := &driver.Launch{Function: c.mover.function, Grid: one, Block: one, Args: make([]byte, c.mover.function.(*function).argumentBytes)}
	g := &driver.Graph{Nodes: make([]driver.Node, max(room.Streams, room.Nodes))}
	for i := range g.Nodes {
		if g.Nodes[i] = (driver.Node{ID: i, Ops: []driver.Op{launch}}); i >= room.Streams {
			g.Nodes[i].After = []int{i - 1}
		}
	}
	b, err := c.build(g)
	if err != nil {
		return err
	}
	var handle C.CUgraphExec
	if err := c.check("cuGraphInstantiate", C.gc_cuGraphInstantiateWithFlags(c.handle, &handle, b.root, 0)); err != nil {
		return multierr.Append(err, c.destroyGraph(b.root))
	}
	return (&executable{built: b, c: c.Context, handle: handle}).destroy()
}

func (gateDriver) Report(err error) { logFailure(err) }
