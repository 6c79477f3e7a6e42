//go:build linux && cgo

package gpu

import (
	"context"
	_ "embed" // for the PTX
	"sync/atomic"

	"go.uber.org/multierr"

	"github.com/gocudacore/cuda/internal/driver"
	"github.com/gocudacore/cuda/internal/object/usage"
)

// The driver sets up the print buffer and the heap at the first launch that could use each. No stream then runs until all
// earlier work has ended. So a kernel of ours is that launch, when the first such program is loaded.

var (
	//go:embed print.ptx
	printPTX []byte
	//go:embed heap.ptx
	heapPTX []byte
)

// warmUp is for a task of the gate.
func (c *Context) warmUp(uses usage.Usage) (err error) {
	if uses.NeedsPrintBuffer {
		err = c.launchOnce(&c.hasPrintBuffer, printPTX)
	}
	if uses.NeedsHeap && err == nil {
		err = c.launchOnce(&c.hasHeap, heapPTX)
	}
	return err
}

func (c *Context) launchOnce(done *atomic.Bool, ptx []byte) error {
	if done.Load() {
		return nil
	}
	var b builtin
	err := b.load(c, ptx, "gocuda_warm")
	if b.err == nil {
		one := [3]uint32{1, 1, 1}
		if err = c.probe.Launch(&driver.Launch{Function: b.function, Grid: one, Block: one, Args: make([]byte, 8)}); err == nil {
			err = c.probe.Sync(context.Background())
		}
	}
	if b.module != nil {
		err = multierr.Append(err, b.module.Unload())
	}
	done.Store(err == nil)
	return err
}
