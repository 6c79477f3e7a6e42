package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"runtime"
	"slices"
	"time"

	"github.com/gocudacore/cuda"
	"github.com/gocudacore/cuda/internal/test/stress/watchdog"
)

// costlyWaits hold too much memory, or too many threads, for a crowd to do.
var costlyWaits = []wait{
	{"large upload", false, func(_ context.Context, l *lane) error {
		b, err := l.stream.Upload(make([]byte, 4<<20))
		return cmp.Or(err, cuda.Close(b))
	}},
	{"launch on a Go slice", false, func(_ context.Context, l *lane) error {
		return l.stream.Launch(l.store, one, []int32{0}, storedValue)
	}},
	{"Time", false, func(_ context.Context, l *lane) error {
		_, err := l.stream.Time(func() error { return nil })
		return err
	}},
	{"host function", false, func(_ context.Context, l *lane) error {
		return cmp.Or(l.stream.Call(nil, nil, func() error { return errors.New("ran after a fault") }), l.stream.Sync())
	}},
	{"graph", false, func(_ context.Context, l *lane) error {
		g, err := l.dev.Capture(func(s *cuda.Stream) error { return s.Launch(l.store, one, l.onDevice, storedValue) })
		if err != nil {
			return err
		}
		return cmp.Or(l.stream.LaunchGraph(g), g.Close(), l.stream.Sync())
	}},
	{"ExportDLPack", false, func(_ context.Context, l *lane) error {
		_, err := l.onDevice.ExportDLPack(nil)
		return err
	}},
}

func faultCommand(flags *flag.FlagSet) func(io.Writer) error {
	size := flags.Int("goroutines", 20_000, "how many wait when the kernel faults")
	return func(out io.Writer) error {
		return watched(func(task *watchdog.Task) error { return fault(out, task, *size) })
	}
}

func fault(out io.Writer, task *watchdog.Task, size int) error {
	const streams = 8
	task.Begin("starting the waiters")
	goroutines := runtime.NumGoroutine()
	j, err := newJam(streams, true)
	if err != nil {
		return err
	}
	all := slices.Concat(slices.Repeat(costlyWaits, streams), slices.Repeat(waits, size/len(waits)+1))[:size]
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	errs := make([]error, len(all))
	back := together(len(all), func(i int) { errs[i] = all[i].call(ctx, &j.lanes[i%streams]) })
	time.Sleep(200 * time.Millisecond)
	launched := j.fillQueue()

	task.Begin("waking the waiters")
	j.release()
	released := time.Now()
	<-back
	<-launched
	first := j.dev.Err()
	fmt.Fprintf(out, "%d waiters woke within %v of the fault:\n%v\n", len(all), time.Since(released).Round(time.Millisecond), first)
	if !errors.Is(first, cuda.ErrDeviceLost) {
		return errors.Join(errors.New("the Device is not lost"), first)
	}
	for i, err := range errs {
		if !errors.Is(err, errors.Unwrap(first)) {
			return errors.Join(fmt.Errorf("%s did not return the first error", all[i].name), err)
		}
	}

	task.Begin("closing everything")
	for _, l := range j.lanes {
		err = errors.Join(err, cuda.Close(l.event, l.onDevice, l.pinned, l.stream))
	}
	if err := errors.Join(err, j.close()); err != nil {
		return err
	}
	for j.dev.Stats() != (cuda.Stats{}) || runtime.NumGoroutine() > goroutines {
		time.Sleep(10 * time.Millisecond)
	}
	return nil
}
