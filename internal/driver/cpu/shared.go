package cpu

import (
	"context"
	"os"

	"go.uber.org/multierr"

	"github.com/gocudacore/cuda/internal/driver"
	"github.com/gocudacore/cuda/internal/driver/cpu/arena"
	"github.com/gocudacore/cuda/internal/driver/poll"
	"github.com/gocudacore/cuda/internal/errclass"
	"github.com/gocudacore/cuda/internal/sys/shm"
)

// mapShared allocates memory that is part of file, here and in the worker.
func (d *device) mapShared(kind driver.MemoryKind, bytes int, file *os.File, offset int64) (driver.Ptr, error) {
	d.workerMu.Lock()
	defer d.workerMu.Unlock()
	if err := d.Err(); err != nil {
		return 0, err
	}
	o, err := d.arena.AllocOver(kind, bytes, file, offset)
	if err != nil {
		return 0, err
	}
	if d.worker != nil {
		if err := d.worker.Overlay(o); err != nil {
			return 0, multierr.Append(err, d.arena.FreeOver(o))
		}
	}
	if d.overlays == nil {
		d.overlays = map[driver.Ptr]arena.Overlay{}
	}
	d.overlays[o.Base] = o
	return o.Base, nil
}

// unmapShared leaves a lost device's memory to Release, which takes workerMu before it unmaps the arena.
func (d *device) unmapShared(p driver.Ptr) error {
	d.workerMu.Lock()
	defer d.workerMu.Unlock()
	o := d.overlays[p]
	delete(d.overlays, p)
	if d.Err() != nil {
		return nil
	}
	if d.worker != nil {
		if err := d.worker.Overlay(d.arena.Beneath(o)); err != nil && d.Err() == nil {
			return err
		}
	}
	return d.arena.FreeOver(o)
}

// shareWithWorker tells a new worker what was mapped before it. The caller holds workerMu.
func (d *device) shareWithWorker() error {
	for _, o := range d.overlays {
		if err := d.worker.Overlay(o); err != nil {
			d.lose(errclass.Errorf(errclass.ErrDeviceLost, "device lost: %w", err))
			return d.Err()
		}
	}
	return nil
}

type fences struct{ shm.Counters }

func (d *device) MapFences(file *os.File, bytes int) (driver.Fences, error) {
	counters, err := shm.MapCounters(file, bytes)
	return fences{counters}, err
}

func (f fences) Signal(s driver.Stream, slot int, value uint32) error {
	return ownStream(s).enqueue(signalFence{f.Counters, slot, value})
}

func (f fences) Await(s driver.Stream, slot int, value uint32) error {
	own := ownStream(s)
	return own.enqueue(awaitFence{signalFence{f.Counters, slot, value}, own})
}

type signalFence struct {
	counters shm.Counters
	slot     int
	value    uint32
}

func (f signalFence) run(*device) error {
	f.counters.At(f.slot).Store(f.value)
	return nil
}

// An awaitFence is also the probe that it waits with.
type awaitFence struct {
	signalFence
	stream *stream
}

var fencePoller poll.Poller

func (f awaitFence) run(*device) error {
	return fencePoller.Wait(context.Background(), f.stream.handle, f)
}

func (f awaitFence) Done() (bool, error) {
	return f.counters.Reached(f.slot, f.value) || f.stream.device.Err() != nil, nil
}

func (awaitFence) Release() {}

// Idle implements driver.Idler.
func (s *stream) Idle() (bool, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return !s.running, s.device.Err()
}

func ownStream(s driver.Stream) *stream {
	if borrowed, ok := s.(borrowedStream); ok {
		return borrowed.stream
	}
	return s.(*stream)
}
