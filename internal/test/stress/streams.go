package main

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/gocudacore/cuda"
	"github.com/gocudacore/cuda/internal/test/stress/watchdog"
)

// A streamLoad is requests that each have a stream, all open at once.
type streamLoad struct {
	requests int
	// ratio is how many times as long ten times the requests may take, or 0 for any.
	ratio float64

	dev     *cuda.Device
	kernels kernels
}

func streamsCommand(flags *flag.FlagSet) func(io.Writer) error {
	var l streamLoad
	flags.IntVar(&l.requests, "requests", 200, "the smallest load; the others are 10 and 20 times that")
	flags.Float64Var(&l.ratio, "ratio", 30, "how many times as long ten times the requests may take; 0 checks no time")
	return func(out io.Writer) error {
		return onDevice(func(dev *cuda.Device, task *watchdog.Task) (err error) {
			l.dev = dev
			if l.kernels, err = loadKernels(dev); err != nil {
				return err
			}
			return l.run(out, task)
		})
	}
}

func (l *streamLoad) run(out io.Writer, task *watchdog.Task) (failures error) {
	const rounds, targetRatio, memorySlack = 3, 12, 512 << 20
	task.Begin("measuring the start")
	if _, err := l.serve(1); err != nil {
		return err
	}
	before, err := l.measureRest()
	if err != nil {
		return err
	}
	fmt.Fprintln(out, "at the start:", before)

	var best [2]time.Duration
	for i, n := range []int{l.requests, 10 * l.requests} {
		var times durations
		for range rounds {
			task.Begin(fmt.Sprint(n, " requests"))
			elapsed, err := l.serve(n)
			if err != nil {
				return err
			}
			times = append(times, rounded(elapsed))
		}
		fmt.Fprintf(out, "%d requests took %v\n", n, times)
		best[i] = times.percentile(0)
	}
	ratio := float64(best[1]) / float64(best[0])
	fmt.Fprintf(out, "ten times the requests took %.1f times as long; the target is %d\n", ratio, targetRatio)

	task.Begin("measuring the end")
	if _, err := l.serve(20 * l.requests); err != nil {
		return err
	}
	after, err := l.measureRest()
	if err != nil {
		return err
	}
	fmt.Fprintf(out, "after %d streams: %v\n", 20*l.requests, after)

	if l.ratio > 0 && ratio > l.ratio {
		failures = errors.New("the time grows faster than the number of streams")
	}
	if l.ratio > 0 && after.alloc > 5*before.alloc+50*time.Microsecond {
		failures = errors.Join(failures, errors.New("the closed streams have made Alloc slow"))
	}
	if after.usedBytes > before.usedBytes+memorySlack {
		failures = errors.Join(failures, errors.New("the closed streams keep memory; does another process use the device?"))
	}
	return failures
}

// serve returns how long n requests take. None ends before all have enqueued their work.
func (l *streamLoad) serve(n int) (time.Duration, error) {
	var enqueued sync.WaitGroup
	enqueued.Add(n)
	start := time.Now()
	err := concurrently(n, func(i int) error {
		var b *cuda.Buffer
		s, err := l.dev.NewStream(nil)
		if err == nil {
			b, err = s.Upload([]int32{-1})
		}
		if err == nil {
			err = s.Launch(l.kernels.store, one, b, i)
		}
		enqueued.Done()
		if enqueued.Wait(); err != nil {
			return err
		}
		got, err := cuda.Item[int32](s, b)
		if err == nil && int(got) != i {
			err = fmt.Errorf("request %d read %d", i, got)
		}
		return cmp.Or(err, cuda.Close(b, s))
	})
	return time.Since(start), err
}

// A rest describes a Device that has no work.
type rest struct {
	alloc     time.Duration
	usedBytes int
}

func (r rest) String() string {
	return fmt.Sprintf("an uncached Alloc of 1 MiB takes %v, and %d MiB are used", r.alloc, r.usedBytes>>20)
}

// measureRest trims and then closes no buffer until it has them all, so that none comes from a cache.
func (l *streamLoad) measureRest() (r rest, err error) {
	if err := cmp.Or(l.dev.Sync(), l.dev.Trim()); err != nil {
		return r, err
	}
	free, total, err := l.dev.MemoryInfo()
	if err != nil {
		return r, err
	}
	var buffers []*cuda.Buffer
	times, err := timeEach(200, func() error {
		b, err := l.dev.Stream().Alloc(cuda.Uint8, 1<<20)
		buffers = append(buffers, b)
		return err
	})
	return rest{times.percentile(50), total - free}, cmp.Or(err, cuda.Close(buffers))
}
