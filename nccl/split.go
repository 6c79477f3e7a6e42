package nccl

import (
	"context"
	"math"

	"github.com/gocudacore/cuda/internal/errclass"
	"github.com/gocudacore/cuda/nccl/internal/libnccl"
	"github.com/gocudacore/cuda/nccl/internal/lifetime"
)

// Split divides the communicator, and waits for all its ranks to call it. Those that give one color form a new
// communicator, in order of key and then of their rank here. A negative color joins none, and returns nil.
// The parts are closed on their own, but aborted with c. If ctx ends first, c is aborted.
func (c *Comm) Split(ctx context.Context, color, key int) (*Comm, error) {
	part, err := c.split(ctx, color, key)
	return part, failed("Split", err)
}

func (c *Comm) split(ctx context.Context, color, key int) (*Comm, error) {
	if err := checkContext(ctx); err != nil {
		return nil, err
	}
	if err := c.checkWaiting(ctx, c.Device().Stream()); err != nil {
		return nil, err
	}
	if color > math.MaxInt32 || key > math.MaxInt32 || key < math.MinInt32 {
		return nil, errclass.Invalid("color is %d and key is %d, and each must fit in 32 bits", color, key)
	}
	var part *Comm
	adopt := func(handle lifetime.Handle, rank, size int) {
		ready := make(chan struct{})
		close(ready)
		part = newComm(c.dev, rank, size, nil)
		part.handle, _ = handle.(libnccl.Comm)
		part.life.Own(handle, ready)
		part.life.Follow(c.life.Failed())
		part.open()
	}
	err := c.await(ctx, c.dev.Stream(), "waiting for all ranks to split", func() error {
		if c.dev.IsCPU() {
			if color >= 0 {
				adopt(nil, 0, 1)
			}
			return nil
		}
		handle, rank, size, err := c.handle.Split(color, key)
		if handle != 0 {
			adopt(handle, rank, size)
		}
		return err
	}, func() {})
	if err != nil {
		return nil, err
	}
	return part, nil
}
