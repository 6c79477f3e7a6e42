//go:build linux && cgo

package gpu

// #include "calls.h"
import "C"

import (
	"encoding/binary"
	"sync"
	"sync/atomic"

	"github.com/gocudacore/cuda/internal/driver"
	"github.com/gocudacore/cuda/internal/driver/printlimit"
)

// printCounts tells the streams of a context when their kernels have printed too much.
type printCounts struct {
	// counter is made for the first module that counts its calls of printf, and kept.
	counter atomic.Pointer[printlimit.Counter]
	// streams has as a key each stream that has launched a kernel that can print, until it is destroyed.
	streams sync.Map
}

// streamPrints says whether a stream may have printed since its last Sync. The zero value is ready.
type streamPrints struct {
	output atomic.Pointer[driver.Output]
	// steps rises before and after each launch that can print, and covered is what it was when the last Sync began.
	// They differ if a launch has been made since then, or was in progress.
	steps, covered atomic.Uint64
}

// connectCounter gives the context's counter to a module that counts. One from another compiler does not.
func (m *module) connectCounter() error {
	c := m.c
	variable, bytes, status := m.global(printlimit.Symbol)
	if status == C.CUDA_ERROR_NOT_FOUND {
		return nil
	}
	if err := c.check("cuModuleGetGlobal", status); err != nil || bytes < 8 {
		return err
	}
	if c.prints.counter.Load() == nil {
		p, err := c.allocPinned(printlimit.MemoryBytes)
		if err != nil {
			return err
		}
		if !c.prints.counter.CompareAndSwap(nil, printlimit.NewCounter(p.HostBytes(printlimit.MemoryBytes))) {
			logFailure(c.FreeHost(driver.Pinned, p, printlimit.MemoryBytes))
		}
	}
	if err := c.updatePrintLimit(); err != nil {
		return err
	}
	address := binary.LittleEndian.AppendUint64(nil, uint64(c.prints.counter.Load().Address()))
	return c.probe.Upload(variable, address)
}

// updatePrintLimit reads the size of the driver's buffer, which can change until a kernel has used it.
func (c *Context) updatePrintLimit() error {
	counter := c.prints.counter.Load()
	if counter == nil {
		return nil
	}
	bytes, err := c.limit(C.CU_LIMIT_PRINTF_FIFO_SIZE)
	if err == nil {
		counter.SetLimit(bytes)
	}
	return err
}

// beginPrinting and endPrinting enclose a launch in which a kernel can print.
func (s *stream) beginPrinting(o *driver.Output) {
	printing.take(o)
	if s.prints.output.Swap(o) == nil {
		s.c.prints.streams.Store(s, nil)
	}
	s.prints.steps.Add(1)
}

func (s *stream) endPrinting() { s.prints.steps.Add(1) }

// flushOutput has the driver hand over what kernels printed, which it does when it is asked to wait, and not when it is
// polled. The event must be done.
func (e *event) flushOutput() error {
	defer printing.deliver()
	if counter := e.c.prints.counter.Load(); counter != nil {
		return counter.Empty(e.synchronize, e.c.prints.report)
	}
	return e.synchronize()
}

// report tells each stream that may have had a part in a loss, as the count is the whole context's.
func (p *printCounts) report(lost error) {
	told := false
	for key := range p.streams.Range {
		if s := key.(*stream); s.prints.steps.Load() != s.prints.covered.Load() {
			s.prints.output.Load().Lost(s.id, lost)
			told = true
		}
	}
	if !told {
		go printing.logger().Error("cuda: printing on a closed stream failed", "error", lost)
	}
}
