//go:build linux && cgo

package gpu

// #include "calls.h"
import "C"

import (
	"github.com/gocudacore/cuda/internal/driver"
	"github.com/gocudacore/cuda/internal/sys/usecount"
)

const maxIdleEvents = 1024

type event struct {
	c      *Context
	handle C.CUevent
	// reusable events go back to the context's idle list.
	reusable bool
	// uses delays the free while the poller still watches the event, as it may after a cancelled wait and Destroy.
	uses usecount.Count
}

// NewEvent implements driver.Context. An untimed event may hold an old recording until its first Record.
func (c *Context) NewEvent(timing bool) (driver.Event, error) {
	e, err := c.newEvent(timing)
	if err != nil {
		return nil, err
	}
	return e, nil
}

func (c *Context) newEvent(timing bool) (*event, error) {
	var flags C.uint
	if !timing {
		if handle, ok := c.idleEvents.take(0); ok {
			return &event{c: c, handle: handle, reusable: true}, nil
		}
		flags = C.CU_EVENT_DISABLE_TIMING
	}
	var handle C.CUevent
	status := c.brief.do(func() C.CUresult { return C.gc_cuEventCreate(c.handle, &handle, flags) })
	if err := c.check("cuEventCreate", status); err != nil {
		return nil, err
	}
	return &event{c: c, handle: handle, reusable: !timing}, nil
}

func (e *event) Handle() uintptr { return uintptr(e.handle) }

func (e *event) Done() (bool, error) {
	return e.c.ready("cuEventQuery", e.spin(0))
}

func (e *event) Since(start driver.Event) (int64, error) {
	var milliseconds C.float
	status := C.gc_cuEventElapsedTime(e.c.handle, &milliseconds, C.CUevent(start.Handle()), e.handle)
	return int64(float64(milliseconds) * 1e6), e.c.check("cuEventElapsedTime", status)
}

func (e *event) Destroy() error {
	if _, last := e.uses.Close(); last {
		return e.free()
	}
	return nil
}

func (e *event) free() error {
	if e.reusable && e.c.idleEvents.put(0, e.handle, maxIdleEvents) {
		return nil
	}
	return e.c.released("cuEventDestroy", e.c.brief.do(func() C.CUresult {
		return e.c.besideWaits(func() C.CUresult { return C.gc_cuEventDestroy(e.c.handle, e.handle) })
	}))
}
