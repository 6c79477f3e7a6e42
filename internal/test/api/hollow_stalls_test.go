//go:build linux && cgo

package api_test

import (
	"cmp"
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/multierr"

	"github.com/gocudacore/cuda"
)

// The host functions stand for a collective, which holds one GPU's streams until another GPU joins it.
func TestFullStreamsHoldUpNoOtherGPU(t *testing.T) {
	if !onHollowDriver(t) {
		return
	}
	open := func(ordinal int) (dev *cuda.Device, b *cuda.Buffer, launch func(*cuda.Stream) error) {
		dev = openGPU(t, ordinal)
		scale, b := must(must(dev.Compile(scenarioSource, nil)).Kernel("scale")), must(dev.Stream().Upload(oneToFour))
		return dev, b, func(s *cuda.Stream) error { return s.Launch(scale, fourThreads, b, b, 1) }
	}
	busy, busyBuffer, launchBusy := open(0)
	free, _, launchFree := open(1)

	for name, overflow := range map[string]func(*cuda.Stream) error{
		"launches": launchBusy,
		"uploads":  func(s *cuda.Stream) error { return s.Copy(busyBuffer, oneToFour) },
	} {
		t.Run(name, func(t *testing.T) {
			streams, calls := make([]*cuda.Stream, 48), make([]func() error, 48)
			for i := range streams {
				streams[i] = must(busy.NewStream(nil))
				calls[i] = func() error { return multierr.Append(overflow(streams[i]), streams[i].Close()) }
				require.NoError(t, launchBusy(streams[i])) // so that the overflow is the first thing that needs room
			}
			held := holdUp(t, streams...)
			for _, s := range streams {
				held.fill(s, hollowRoom)
			}
			held.block(calls...)
			s := must(free.NewStream(nil))
			held.spares(func() error { return multierr.Append(launchFree(s), s.Sync()) })
		})
	}
}

func TestAFullStreamHoldsUpNoOther(t *testing.T) {
	if !onHollowDriver(t) {
		return
	}
	t.Run("that allocated what it waits to use", func(t *testing.T) {
		dev := openGPU(t, 0)
		idle, full := must(dev.NewStream(nil)), must(dev.NewStream(nil))
		shared, own := must(idle.Alloc(cuda.Int32, 4)), must(idle.Alloc(cuda.Int32, 4))
		held := holdUp(t, full)
		held.fill(full, hollowRoom)
		held.block(func() error { return full.Fill(shared, 1) })
		held.spares(func() error { return cuda.Close(own, must(idle.Alloc(cuda.Int32, 8))) })
	})
	t.Run("that shares its pool", func(t *testing.T) {
		dev := openGPU(t, 0)
		pool, idle, full := must(dev.NewPool(nil)), must(dev.NewStream(nil)), must(dev.NewStream(nil))
		a, b := must(idle.AllocFrom(pool, cuda.Int32, 4)), must(full.AllocFrom(pool, cuda.Int32, 4))
		held := holdUp(t, full)
		held.fill(full, hollowRoom-1) // the free fits, and the event after it does not
		held.block(b.Close)
		held.spares(a.Close)
		held.spares(func() error { return pool.Trim(0) })
	})
}

func TestDeadlinesHoldBehindAFullWrappedStream(t *testing.T) {
	if !onHollowDriver(t) {
		return
	}
	owner, dev := must(openGPU(t, 0).NewStream(nil)), openGPU(t, 0)
	s, b := must(dev.WrapStream(owner.Handle())), must(dev.Stream().AllocPinned(cuda.Int32, 4))
	held := holdUp(t, owner)
	require.NoError(t, s.Fill(b, 1))
	held.fill(owner, hollowRoom-1)
	held.block(func() error { return s.Fill(b, 2) })
	held.spares(func() error {
		ctx, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
		defer cancel()
		require.ErrorIs(t, b.WithHost(ctx, func(any) error { return nil }), context.DeadlineExceeded)
		require.ErrorIs(t, dev.SyncContext(ctx), context.DeadlineExceeded)
		return nil
	})
}

func TestFreesThatWaitForOneGPUHoldUpNoOtherAndNoHealthCheck(t *testing.T) {
	if !onHollowDriver(t) {
		return
	}
	busy, idle := openGPU(t, 0), openGPU(t, 1)
	managed := make([]*cuda.Buffer, 20)
	for i := range managed {
		managed[i] = must(busy.Stream().AllocManaged(cuda.Int32, 4))
	}
	held := holdUp(t, busy.Stream())
	held.block(func() error { return cuda.Close(managed) })
	held.spares(func() error { return must(idle.Stream().AllocManaged(cuda.Int32, 4)).Close() })
	held.spares(busy.Err)
	held.spares(busy.Err)
}

func TestAPoolAtItsLimitWaitsForNoOtherWork(t *testing.T) {
	if !onHollowDriver(t) {
		return
	}
	dev := openGPU(t, 0)
	s, pool := must(dev.NewStream(nil)), must(dev.NewPool(&cuda.PoolOptions{MaxBytes: 1024}))
	full := must(s.AllocFrom(pool, cuda.Uint8, 1024))
	read[uint8](t, s, full) // leaves pinned memory, which a trim would have to free
	holdUp(t, dev.Stream()).spares(func() error {
		for _, bytes := range []int{1, 2048} {
			_, err := s.AllocFrom(pool, cuda.Uint8, bytes)
			require.ErrorIs(t, err, cuda.ErrOutOfMemory)
			require.ErrorContains(t, err, "MaxBytes is 1024")
		}
		return full.Close()
	})
}

func TestACrowdKeepsItsDeadlineBehindALaunchThatWaitsForRoom(t *testing.T) {
	if !onHollowDriver(t) {
		return
	}
	dev := openGPU(t, 0)
	s := must(dev.NewStream(nil))
	k, b := must(must(dev.Compile(scenarioSource, nil)).Kernel("scale")), must(s.Alloc(cuda.Int32, 4))
	held := holdUp(t, s)
	held.block(func() (err error) {
		for range 2000 {
			err = cmp.Or(err, s.Launch(k, fourThreads, b, b, 1))
		}
		return err
	})
	held.spares(func() error {
		ctx, cancel := context.WithTimeout(t.Context(), 5*settle)
		defer cancel()
		errs := make(chan error)
		for range 20_000 {
			go func() { errs <- s.SyncContext(ctx) }()
		}
		for range 20_000 {
			require.ErrorIs(t, <-errs, context.DeadlineExceeded)
		}
		return nil
	})
}
