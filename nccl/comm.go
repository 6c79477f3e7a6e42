package nccl

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/gocudacore/cuda"
	"github.com/gocudacore/cuda/internal/errclass"
	"github.com/gocudacore/cuda/internal/unexposed"
	"github.com/gocudacore/cuda/nccl/internal/libnccl"
	"github.com/gocudacore/cuda/nccl/internal/lifetime"
	"github.com/gocudacore/cuda/nccl/internal/rendezvous"
)

// A Comm is one rank of a communicator, on one Device, and closes with that Device. It is safe for concurrent
// use: calls take turns, so it is for the program to give them the same order on all ranks.
type Comm struct {
	dev        *cuda.Device
	rank, size int
	handle     libnccl.Comm // 0 on the CPU device
	life       *lifetime.Life
	session    *rendezvous.Session // nil unless it was made by Join, with others
	// serial is the order in which a group enters its communicators, which keeps two groups from deadlocking.
	serial uint64
	// streams counts the streams that ran an operation. drain waits on it if the Device is closing, and so cannot Sync.
	streams *lifetime.Counter
	// work lets an abort fail the streams whose operations it ends early.
	work unexposed.Abortable

	// These are guarded by life.Enter.
	lastStream *cuda.Stream
	single     batch
}

const (
	closeTimeout = 30 * time.Second
	// holdLimit is how long other work is held back for a call that loads or frees, and may be waiting for other ranks.
	holdLimit          = 5 * time.Second
	devicePollInterval = 100 * time.Millisecond
)

var (
	serials         atomic.Uint64
	errZeroComm     = errclass.Invalid("the Comm is nil or zero; get one from Join")
	errInsideAGroup = errclass.Invalid("it waits, and so cannot be part of a Group; call it after Group returns")
)

func newComm(dev *cuda.Device, rank, size int, session *rendezvous.Session) *Comm {
	c := &Comm{dev: dev, rank: rank, size: size, life: lifetime.New(), session: session, serial: serials.Add(1), streams: new(lifetime.Counter)}
	c.work = unexposed.NewAbortable(c.life.Failed(), dev)
	c.life.BeforeAbort = c.work.FailUnfinished
	gate := unexposed.Gate(dev)
	c.life.WhenIdle = func(ctx context.Context, f func()) error { return gate.WhenIdle(ctx, "NCCL", holdLimit, f) }
	if session != nil {
		c.life.Follow(session.Lost())
		context.AfterFunc(c.life.Failed(), func() { session.Leave(c.life.Failure()) })
	}
	return c
}

// open starts a goroutine that closes or fails c when its Device does. It is not the one that life runs, because a call that
// is stuck in the driver must not delay an abort.
func (c *Comm) open() *Comm {
	go func() {
		ticker := time.NewTicker(devicePollInterval)
		defer ticker.Stop()
		for {
			select {
			case <-c.life.Freed():
				return
			case <-ticker.C:
			}
			if err := c.dev.Err(); errors.Is(err, cuda.ErrClosed) {
				if err := c.Close(); err != nil {
					slog.Error("nccl: closing a communicator with its Device failed", "error", err)
				}
				return
			} else if err != nil {
				_ = c.life.Fail(err) // Later calls return it.
				return
			}
		}
	}()
	return c
}

// Rank returns this rank's number, from 0 up to Size.
func (c *Comm) Rank() int {
	if c == nil {
		return 0
	}
	return c.rank
}

// Size returns the number of ranks.
func (c *Comm) Size() int {
	if c == nil {
		return 0
	}
	return c.size
}

// Device returns the Device whose streams the operations take.
func (c *Comm) Device() *cuda.Device {
	if c == nil {
		return nil
	}
	return c.dev
}

// String says which rank this is, of how many, and on which device.
func (c *Comm) String() string {
	if c.isZero() {
		return "no communicator"
	}
	return fmt.Sprintf("rank %d of %d on %s", c.rank, c.size, c.dev.Name())
}

// Err returns nil while the communicator is usable, and else [ErrAborted] with its cause, or [cuda.ErrClosed].
// It never waits.
func (c *Comm) Err() error {
	if c.isZero() {
		return failed("Err", errZeroComm)
	}
	return failed("Err", c.life.Err())
}

// reported passes on the error of a call on s, or with nil on the Device. If that is c's failure, no wait repeats it.
func (c *Comm) reported(s *cuda.Stream, err error) error {
	if err != nil && errors.Is(err, c.life.Failure()) {
		c.work.Reported(s)
	}
	return err
}

func (c *Comm) isZero() bool { return c == nil || c.life == nil }

func (c *Comm) checkStream(s *cuda.Stream) error {
	switch {
	case c.isZero():
		return errZeroComm
	case s.Device() == nil:
		return errclass.Invalid("the Stream is nil or zero")
	case s.Device() != c.dev:
		return errclass.Invalid("the Stream is of another Device than the communicator; use one of Comm.Device")
	}
	return nil
}
