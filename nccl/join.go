package nccl

import (
	"context"
	"fmt"
	"math"
	"sync"

	"github.com/gocudacore/cuda"
	"github.com/gocudacore/cuda/internal/errclass"
	"github.com/gocudacore/cuda/nccl/internal/libnccl"
	"github.com/gocudacore/cuda/nccl/internal/rendezvous"
)

// Join makes dev one rank of a job's communicator, and waits for all the others. A nil cfg is [FromEnvironment].
// ctx bounds only the joining.
//
// The ranks stay connected to rank 0, so that if one dies, aborts, or exits without [Comm.Close], the rest are
// aborted at once with an error that names it.
func Join(ctx context.Context, dev *cuda.Device, cfg *Config) (*Comm, error) {
	if cfg == nil {
		found, err := FromEnvironment()
		if err != nil {
			return nil, failed("Join", err)
		}
		cfg = &found
	}
	c, err := join(ctx, dev, *cfg)
	return c, failed(fmt.Sprintf("Join: rank %d of %d", cfg.Rank, cfg.Size), err)
}

func join(ctx context.Context, dev *cuda.Device, cfg Config) (*Comm, error) {
	if err := checkJoin(ctx, dev, cfg.Rank, cfg.Size); err != nil {
		return nil, err
	}
	if cfg.Size == 1 {
		id, err := newID(dev)
		if err != nil {
			return nil, err
		}
		return newComm(dev, 0, 1, nil).connect(ctx, id)
	}
	if cfg.Address == "" {
		return nil, errclass.Invalid("nothing says where rank 0 is; set GOCUDA_NCCL_ADDR, or Config.Address, to its host and a free port, " +
			"as in `mpirun -x GOCUDA_NCCL_ADDR=node1:29400`")
	}
	place := rendezvous.Config{Rank: cfg.Rank, Size: cfg.Size, Address: cfg.Address, Secret: cfg.Secret, Job: cfg.Job}
	session, err := rendezvous.Meet(ctx, place, func() ([]byte, error) {
		id, err := newID(dev)
		return id[:], err
	})
	if err != nil {
		return nil, err
	}
	var id ID
	copy(id[:], session.Payload)
	return newComm(dev, cfg.Rank, cfg.Size, session).connect(ctx, id)
}

// JoinID is [Join] without the rendezvous: one process calls [NewID], and gives the id to all ranks by its own means.
// A rank that dies is then noticed only by NCCL or by a deadline.
func JoinID(ctx context.Context, dev *cuda.Device, id ID, rank, size int) (c *Comm, err error) {
	if err = checkJoin(ctx, dev, rank, size); err == nil && id == (ID{}) {
		err = errclass.Invalid("the ID is zero; get one from NewID")
	}
	if err == nil {
		c, err = newComm(dev, rank, size, nil).connect(ctx, id)
	}
	return c, failed(fmt.Sprintf("JoinID: rank %d of %d", rank, size), err)
}

// JoinAll makes a communicator of this process's GPUs, and returns its ranks in the order of devices. Drive each
// from a goroutine of its own, or all from one inside a [Group]. If one is aborted, so are the rest.
func JoinAll(ctx context.Context, devices ...*cuda.Device) ([]*Comm, error) {
	comms, err := joinAll(ctx, devices)
	return comms, failed("JoinAll", err)
}

func joinAll(ctx context.Context, devices []*cuda.Device) ([]*Comm, error) {
	if len(devices) == 0 {
		return nil, errclass.Invalid("no devices were given")
	}
	rankOf := map[int]int{}
	for rank, dev := range devices {
		if err := checkJoin(ctx, dev, rank, len(devices)); err != nil {
			return nil, fmt.Errorf("devices[%d]: %w", rank, err)
		}
		ordinal := dev.Properties().Ordinal
		if earlier, taken := rankOf[ordinal]; taken {
			return nil, errclass.Invalid("devices[%d] and devices[%d] are both GPU %d, and each rank needs its own", earlier, rank, ordinal)
		}
		rankOf[ordinal] = rank
	}
	id, err := newID(devices[0])
	if err != nil {
		return nil, err
	}
	comms := make([]*Comm, len(devices))
	for rank, dev := range devices {
		comms[rank] = newComm(dev, rank, len(devices), nil)
	}
	var joining sync.WaitGroup
	for _, c := range comms {
		for _, other := range comms {
			c.life.Follow(other.life.Failed())
		}
		joining.Add(1)
		go func() {
			defer joining.Done()
			_, _ = c.connect(ctx, id) // An error is c's failure.
		}()
	}
	joining.Wait()
	for _, c := range comms {
		if err := c.life.Failure(); err != nil {
			return nil, err
		}
	}
	return comms, nil
}

func checkJoin(ctx context.Context, dev *cuda.Device, rank, size int) error {
	if err := checkContext(ctx); err != nil {
		return err
	}
	if err := dev.Err(); err != nil {
		return err
	}
	switch {
	case size < 1 || size > math.MaxInt32:
		return errclass.Invalid("the size is %d, and must be from 1 to %d", size, math.MaxInt32)
	case rank < 0 || rank >= size:
		return errclass.Invalid("the rank is %d, and must be from 0 to %d", rank, size-1)
	case dev.IsCPU() && size > 1:
		return errclass.Unsupported("a communicator on the CPU device has one rank, not %d; run one process, or use GPUs", size)
	case dev.IsCPU():
		return nil
	}
	_, err := libnccl.Open()
	return err
}

// connect gives c its handle. If it fails, c is aborted and frees itself.
func (c *Comm) connect(ctx context.Context, id ID) (*Comm, error) {
	if c.dev.IsCPU() {
		c.life.Own(nil, nil)
		return c.open(), nil
	}
	ready := make(chan struct{})
	err := c.await(ctx, c.dev.Stream(), "waiting for all ranks to join", func() error {
		return libnccl.Init(libnccl.ID(id), c.rank, c.size, func(handle libnccl.Comm) {
			c.handle = handle
			c.life.Own(handle, ready)
		})
	}, func() {
		if c.handle == 0 {
			c.life.Own(nil, nil)
		}
	})
	if err != nil {
		return nil, c.life.Fail(err)
	}
	close(ready)
	return c.open(), nil
}
