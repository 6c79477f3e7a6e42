package main

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"io"
	"time"

	"github.com/gocudacore/cuda"
	"github.com/gocudacore/cuda/internal/test/stress/watchdog"
)

// A way is one of those that there are to get device memory.
type way string

const (
	plain    way = "Alloc"
	growable way = "AllocGrowable"
	pooled   way = "a Pool"
	// closedPool is closed while one small buffer keeps it.
	closedPool way = "a closed Pool"
)

type allocator struct {
	way
	stream *cuda.Stream
	pool   *cuda.Pool
}

func (w way) on(s *cuda.Stream) (_ *allocator, err error) {
	a := &allocator{way: w, stream: s}
	if w == pooled || w == closedPool {
		a.pool, err = s.Device().NewPool(nil)
	}
	return a, err
}

func (a *allocator) allocate(bytes int) (*cuda.Buffer, error) {
	switch a.way {
	case plain:
		return a.stream.Alloc(cuda.Uint8, bytes)
	case growable:
		return a.stream.AllocGrowable(bytes, cuda.Uint8, bytes)
	}
	return a.stream.AllocFrom(a.pool, cuda.Uint8, bytes)
}

// A shortage is one party's filling the device and letting go, and another's then taking most of it.
type shortage struct {
	filler, taker way
	// The filler is on another stream, or else on another Device.
	otherDevice bool
	// The filler closes its buffers, or else drops them.
	drops bool
}

func (s shortage) String() string {
	place, end := "stream", "closed"
	if s.otherDevice {
		place = "Device"
	}
	if s.drops {
		end = "dropped"
	}
	return fmt.Sprintf("%s on another %s, %s, then %s", s.filler, place, end, s.taker)
}

func memoryCommand(*flag.FlagSet) func(io.Writer) error {
	return func(out io.Writer) error {
		return watched(func(task *watchdog.Task) (failures error) {
			for _, s := range shortages() {
				task.Begin(s.String())
				if err := s.run(out); err != nil {
					failures = errors.Join(failures, fmt.Errorf("%v: %w", s, err))
				}
			}
			return failures
		})
	}
}

func shortages() (all []shortage) {
	for _, pair := range [][2]way{{plain, plain}, {pooled, plain}, {closedPool, plain}, {plain, pooled}, {plain, growable}} {
		for i := range 4 {
			all = append(all, shortage{filler: pair[0], taker: pair[1], otherDevice: i >= 2, drops: i%2 == 1})
		}
	}
	return all
}

func (s shortage) run(out io.Writer) (err error) {
	dev, err := cuda.OpenDefault(nil)
	if err != nil {
		return err
	}
	other := dev
	defer func() { err = cmp.Or(err, cuda.Close(dev, other)) }()
	if s.otherDevice {
		if dev.IsCPU() {
			return nil // each has memory of its own
		}
		if other, err = cuda.OpenDefault(nil); err != nil {
			return err
		}
	}
	stream, err := other.NewStream(nil)
	if err != nil {
		return err
	}
	fill, err := s.filler.on(stream)
	if err != nil {
		return err
	}
	take, err := s.taker.on(dev.Stream())
	if err != nil {
		return err
	}
	survivor, err := fill.allocate(1)
	if err != nil {
		return err
	}
	buffers, filled, err := fill.exhaust()
	if err == nil && s.filler == closedPool {
		err = fill.pool.Close()
	}
	if err == nil && !s.drops {
		err = cuda.Close(buffers)
	}
	if err != nil {
		return err
	}
	start := time.Now()
	b, err := take.allocate(filled / 8 * 7)
	if err != nil {
		return err
	}
	fmt.Fprintf(out, "%-60v filled %d MiB, took %d MiB in %v\n", s, filled>>20, b.Len()>>20, time.Since(start).Round(time.Millisecond))
	return cmp.Or(checkUsable(dev.Stream(), b), checkUsable(stream, survivor), cuda.Close(fill.pool))
}

// exhaust allocates until not even a thousandth of the device is to be had.
func (a *allocator) exhaust() (buffers []*cuda.Buffer, filled int, err error) {
	total := a.stream.Device().Properties().TotalMemory
	for _, bytes := range []int{total / 32, total / 1024} {
		for {
			b, err := a.allocate(bytes)
			if errors.Is(err, cuda.ErrOutOfMemory) {
				break
			} else if err != nil {
				return nil, 0, err
			}
			buffers, filled = append(buffers, b), filled+bytes
		}
	}
	if filled < total/2 {
		return nil, 0, fmt.Errorf("memory ran out at %d of %d bytes; does another process use the device?", filled, total)
	}
	return buffers, filled, nil
}

// checkUsable writes and reads b's last byte.
func checkUsable(s *cuda.Stream, b *cuda.Buffer) error {
	last, err := b.Slice(b.Len()-1, b.Len())
	if err == nil {
		err = s.Fill(last, storedValue)
	}
	if err != nil {
		return err
	}
	got, err := cuda.ToSlice[uint8](s, last)
	if err == nil && got[0] != storedValue {
		err = fmt.Errorf("read %d; want %d", got[0], storedValue)
	}
	return err
}
