//go:build linux && cgo

package gpu

// #include "calls.h"
import "C"

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"go.uber.org/multierr"

	"github.com/gocudacore/cuda/internal/driver"
	"github.com/gocudacore/cuda/internal/errclass"
)

// errLimitRefused is the driver's answer to a size beyond its range, or to a change that comes too late.
var errLimitRefused = errclass.Invalid("the driver refuses that size")

// Limits implements driver.Context.
func (c *Context) Limits() (l driver.Limits, err error) {
	read := func(id C.CUlimit) int {
		bytes, failure := c.limit(id)
		err = cmp.Or(err, failure)
		return bytes
	}
	l = driver.Limits{
		StackBytes: read(C.CU_LIMIT_STACK_SIZE), HeapBytes: read(C.CU_LIMIT_MALLOC_HEAP_SIZE), PrintBytes: read(C.CU_LIMIT_PRINTF_FIFO_SIZE),
	}
	return l, err
}

func (c *Context) limit(id C.CUlimit) (int, error) {
	var bytes C.size_t
	err := c.check("cuCtxGetLimit", C.gc_cuCtxGetLimit(c.handle, &bytes, id))
	return int(bytes), err
}

// applyLimits runs at each Open. The default print buffer cannot wait for code that prints: its size is fixed by the
// first kernel that can print or assert, whichever library launches it.
func (c *Context) applyLimits(want driver.Limits) error {
	if err := want.Check(c.properties.TotalMemory); err != nil {
		return err
	}
	if err := c.raiseFixed(C.CU_LIMIT_MALLOC_HEAP_SIZE, want.HeapBytes, "HeapBytes", "malloc"); err != nil {
		return err
	}
	err := c.raiseFixed(C.CU_LIMIT_PRINTF_FIFO_SIZE, cmp.Or(want.PrintBytes, driver.DefaultPrintBytes), "PrintBytes", "printf or assert")
	if err != nil && (want.PrintBytes != 0 || !errors.Is(err, errLimitRefused)) {
		return err
	}
	if err := c.updatePrintLimit(); err != nil {
		return err
	}
	return c.raiseStack(want.StackBytes)
}

// raiseFixed raises a limit that the first kernel to use it fixes.
func (c *Context) raiseFixed(id C.CUlimit, bytes int, option, users string) error {
	had, err := c.raise(id, bytes)
	switch {
	case errors.Is(err, errLimitRefused):
		return fmt.Errorf("%s is %d, but GPU %d keeps %d: %w, as it does any change once a kernel that uses %s has been loaded; "+
			"set it on the first Device that the process opens", option, bytes, c.properties.Ordinal, had, err, users)
	case err != nil:
		return fmt.Errorf("setting %s to %d: %w", option, bytes, err)
	}
	return nil
}

// raiseStack waits for running kernels, if the stack has to grow.
func (c *Context) raiseStack(bytes int) error {
	if _, err := c.raise(C.CU_LIMIT_STACK_SIZE, bytes); err != nil {
		threads := c.properties.Multiprocessors * c.properties.MaxThreadsPerMultiprocessor
		return fmt.Errorf("a stack of %d bytes for each of the GPU's %d threads takes %d MiB; DeviceOptions.StackBytes can ask for less: %w",
			bytes, threads, int64(bytes)*int64(threads)>>20, err)
	}
	return nil
}

// raise makes a limit at least bytes, and returns what it was. It never lowers one, as other Devices and libraries share them.
func (c *Context) raise(id C.CUlimit, bytes int) (had int, err error) {
	if bytes == 0 {
		return 0, nil
	}
	// The first look spares a caller that needs no change from waiting behind one that does.
	if had, err = c.limit(id); err != nil || had >= bytes {
		return had, err
	}
	err = c.whenIdle(context.Background(), "raising a limit", func() (err error) {
		had, err = c.raiseNow(id, bytes)
		return err
	})
	return had, err
}

func (c *Context) raiseNow(id C.CUlimit, bytes int) (had int, err error) {
	if had, err = c.limit(id); err != nil || had >= bytes {
		return had, err
	}
	status := C.gc_cuCtxSetLimit(c.handle, id, C.size_t(bytes))
	if status == C.CUDA_ERROR_INVALID_VALUE {
		return had, errLimitRefused
	}
	if err := c.check("cuCtxSetLimit", status); err != nil {
		return had, err
	}
	// The driver cuts some sizes down to its range, and reports success.
	got, err := c.limit(id)
	if err == nil && got < bytes {
		err = multierr.Append(errclass.Invalid("the driver allows at most %d bytes", got),
			c.check("cuCtxSetLimit", C.gc_cuCtxSetLimit(c.handle, id, C.size_t(had))))
	}
	return had, err
}

// frameOverhead covers what the driver adds to a frame.
const frameOverhead = 256

// reserveStack makes room for a kernel's frame, as its first launch would otherwise do while it holds up every stream. If
// the module's stack is unbounded, it adds room for calls. That must come before the kernel is put in a graph, as one that
// is already instantiated gets no benefit from a larger limit.
func (m *module) reserveStack(f *function) error {
	if !m.uses.UnboundedStack {
		if f.limits.LocalBytes == 0 {
			return nil
		}
		_, err := m.c.raise(C.CU_LIMIT_STACK_SIZE, min(f.limits.LocalBytes+frameOverhead, driver.MaxStackBytes))
		if err != nil {
			err = fmt.Errorf("reserving %d bytes of stack for each of the GPU's threads: %w", f.limits.LocalBytes, err)
		}
		return err
	}
	m.c.recurses.Store(true)
	if err := m.c.raiseStack(min(cmp.Or(m.stackBytes, driver.DefaultStackBytes)+max(f.limits.LocalBytes, m.uses.LargestFrame), driver.MaxStackBytes)); err != nil {
		return fmt.Errorf("the program recurses or calls alloca, and %w", err)
	}
	return nil
}
