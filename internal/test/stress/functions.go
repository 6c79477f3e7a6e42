package main

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/gocudacore/cuda"
	"github.com/gocudacore/cuda/internal/test/stress/watchdog"
)

// A chain is work that is timed from its enqueueing to the end of a Sync. In steps, k is a kernel and c is a Call.
type chain struct {
	name, steps string
	// links is how many times the steps come before the Sync. Times are for one link.
	links, streams int
	inGraph        bool
}

var chains = []chain{
	{name: "kernel, Sync", steps: "k", links: 1, streams: 1},
	{name: "Call, Sync", steps: "c", links: 1, streams: 1},
	{name: "kernel, Call, kernel, Sync", steps: "kck", links: 1, streams: 1},
	{name: "the same as a graph", steps: "kck", links: 1, streams: 1, inGraph: true},
	{name: "the same on 16 streams at once", steps: "kck", links: 1, streams: 16},
	{name: "each Call of 20 in a row", steps: "c", links: 20, streams: 1},
	{name: "each kernel and Call of 20", steps: "kc", links: 20, streams: 1},
}

func functionsCommand(flags *flag.FlagSet) func(io.Writer) error {
	rounds := flags.Int("rounds", 1000, "how many links of each chain are timed")
	bound := flags.Duration("bound", 20*time.Millisecond, "how long the median may be; 0 is any")
	return func(out io.Writer) error {
		return onDevice(func(dev *cuda.Device, task *watchdog.Task) (failures error) {
			k, err := loadKernels(dev)
			if err != nil {
				return err
			}
			const row = "%-32s %9v %9v %9v\n"
			fmt.Fprintf(out, row, "work", "median", "p99", "worst")
			for _, c := range chains {
				task.Begin(c.name)
				times, err := c.time(dev, k, max(*rounds/c.links, 1))
				median := times.percentile(50)
				fmt.Fprintf(out, row, c.name, median, times.percentile(99), times.percentile(100))
				if err == nil && *bound > 0 && median > *bound {
					err = fmt.Errorf("the median is %v", median)
				}
				if err != nil {
					failures = errors.Join(failures, fmt.Errorf("%s: %w", c.name, err))
				}
			}
			return failures
		})
	}
}

func (c chain) time(dev *cuda.Device, k kernels, rounds int) (durations, error) {
	streams, err := newStreams(dev, c.streams)
	if err != nil {
		return nil, err
	}
	each := make([]durations, c.streams)
	err = concurrently(c.streams, func(i int) (err error) {
		each[i], err = c.timeOn(streams[i], k, rounds)
		return err
	})
	times := slices.Concat(each...)
	for i := range times {
		times[i] /= time.Duration(c.links)
	}
	return times, cmp.Or(err, cuda.Close(streams))
}

func (c chain) timeOn(s *cuda.Stream, k kernels, rounds int) (durations, error) {
	ran := 0
	enqueue := func(s *cuda.Stream) (err error) {
		for range c.links {
			for _, step := range c.steps {
				if step == 'k' {
					err = cmp.Or(err, s.Launch(k.spin, one, 0))
				} else {
					err = cmp.Or(err, s.Call(nil, nil, func() error { ran++; return nil }))
				}
			}
		}
		return err
	}
	if c.inGraph {
		g, err := s.Device().Capture(enqueue)
		if err != nil {
			return nil, err
		}
		defer g.Close()
		enqueue = func(s *cuda.Stream) error { return s.LaunchGraph(g) }
	}
	times, err := timeEach(rounds, func() error { return cmp.Or(enqueue(s), s.Sync()) })
	if want := rounds * c.links * strings.Count(c.steps, "c"); err == nil && ran != want {
		err = fmt.Errorf("%d functions ran; want %d", ran, want)
	}
	return times, err
}
