package fft

import (
	"github.com/gocudacore/cuda"
	"github.com/gocudacore/cuda/internal/unexposed"
	"github.com/gocudacore/cuda/sci"
	"github.com/gocudacore/cuda/sci/internal/cufft"
	"github.com/gocudacore/cuda/sci/internal/dense"
	"github.com/gocudacore/cuda/sci/internal/nvlib"
)

func (f *transform) onGPU(c *dense.Call, out, in, work *cuda.Buffer) {
	inLayout, _ := f.layoutOf(in) // Both are usable.
	outLayout, _ := f.layoutOf(out)
	cache, plan := acquire(c, f.key(inLayout, outLayout))
	if plan == nil {
		return
	}
	defer cache.release(plan, false)
	reads, writes, direction := []*cuda.Buffer{in}, []*cuda.Buffer{out}, cufft.Forward
	if plan.workBytes > 0 {
		if work == nil {
			work = c.Scratch(cuda.Uint8, plan.workBytes)
		} else if have := work.Len() * work.DType().Size(); have < plan.workBytes {
			c.Failf(sci.ErrShape, "work has %d bytes, and arrays with these strides need %d", have, plan.workBytes)
		}
		writes = append(writes, work)
	}
	if f.inverse() {
		direction = cufft.Inverse
	}
	if f.kind == RealInverse {
		reads, writes = nil, append(writes, in)
	}
	c.Do(func() error {
		return cache.native(c.Stream, reads, writes, func(stream int) error {
			err := cache.frame.Call(cufft.SetStream, plan.handle, stream)
			if err == nil && plan.workBytes > 0 {
				err = cache.frame.Call(cufft.SetWorkArea, plan.handle, int(unexposed.Ptr(work)))
			}
			if err != nil {
				return err
			}
			return cache.owner.FirstUse(nvlib.Key(plan.key)+uint64(direction), cufft.Exec, func() error {
				return cache.frame.Call(cufft.Exec, plan.handle, int(unexposed.Ptr(in)), int(unexposed.Ptr(out)), direction)
			})
		})
	})
}
