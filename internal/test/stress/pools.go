package main

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"io"
	"regexp"
	"sync/atomic"
	"time"

	"github.com/gocudacore/cuda"
	"github.com/gocudacore/cuda/internal/test/objects"
	"github.com/gocudacore/cuda/internal/test/stress/watchdog"
)

// A churn has goroutines make, use and close one kind of object as fast as they can, each on a stream of its own.
type churn struct {
	goroutines int
	span       time.Duration
	only       *regexp.Regexp

	out     io.Writer
	task    *watchdog.Task
	dev     *cuda.Device
	kernels *objects.Kernels
}

// A cycle makes and closes one object. check says whether all those so far did their work.
type cycle struct{ run, check func() error }

func poolsCommand(flags *flag.FlagSet) func(io.Writer) error {
	c := churn{only: onlyFlag(flags)}
	flags.IntVar(&c.goroutines, "goroutines", 8, "how many make objects, and how many upload")
	flags.DurationVar(&c.span, "span", 150*time.Millisecond, "how long each kind is made; the first three rows take 15 times that")
	return func(out io.Writer) error {
		return onDevice(func(dev *cuda.Device, task *watchdog.Task) (err error) {
			c.out, c.dev, c.task = out, dev, task
			if c.kernels, err = objects.Load(dev); err != nil {
				return err
			}
			return c.runAll()
		})
	}
}

func (c *churn) runAll() error {
	n, long := c.goroutines, 15*c.span
	fmt.Fprintf(c.out, "%-40s %8s %10s\n", "object", "made", "a second")
	failures := errors.Join(
		c.row("unused pool, alone", long, n, 0, unusedPool),
		c.row("unused pool, beside uploaders", long, n, n, unusedPool),
		c.row("one unused pool, beside uploaders", long, 1, n, unusedPool),
	)
	for _, kind := range objects.Kinds(c.dev) {
		failures = errors.Join(failures, c.row(kind.Name+", beside uploaders", c.span, n, n, func(s *cuda.Stream) (cycle, error) {
			u, err := c.kernels.NewUser(s)
			if err != nil {
				return cycle{}, err
			}
			// The first may load a library, which is not to use up the span.
			return cycle{func() error { return u.Cycle(kind) }, func() error { return cmp.Or(u.Check(), u.Close()) }}, u.Cycle(kind)
		}))
	}
	return failures
}

// unusedPool launches nothing, so that pools come and go at the highest rate.
func unusedPool(s *cuda.Stream) (cycle, error) {
	return cycle{check: s.Sync, run: func() error {
		pool, err := s.Device().NewPool(nil)
		if err != nil {
			return err
		}
		b, err := s.AllocFrom(pool, cuda.Int32, 4)
		return cmp.Or(err, cuda.Close(b, pool), s.Sync())
	}}, nil
}

func upload(s *cuda.Stream) error {
	b, err := s.Upload(make([]int32, 256))
	return cmp.Or(err, cuda.Close(b), s.Sync())
}

func newStreams(dev *cuda.Device, n int) (streams []*cuda.Stream, err error) {
	streams = make([]*cuda.Stream, n)
	for i := 0; i < n && err == nil; i++ {
		streams[i], err = dev.NewStream(nil)
	}
	return streams, err
}

func (c *churn) row(name string, span time.Duration, makers, uploaders int, start func(*cuda.Stream) (cycle, error)) (err error) {
	if !c.only.MatchString(name) {
		return nil
	}
	c.task.Begin(name)
	fmt.Fprintf(c.out, "%-40s ", name) // now, to name the row that crashes
	defer func() {
		if err != nil {
			fmt.Fprintln(c.out, "failed")
			err = fmt.Errorf("%s: %w", name, err)
		}
	}()
	streams, err := newStreams(c.dev, makers+uploaders)
	if err != nil {
		return err
	}
	cycles := make([]cycle, makers)
	if err := concurrently(makers, func(i int) (err error) {
		cycles[i], err = start(streams[i])
		return err
	}); err != nil {
		return err
	}
	var made atomic.Int64
	began := time.Now()
	stop := inBackground(len(streams), func(i int) error {
		if i >= makers {
			return upload(streams[i])
		}
		made.Add(1)
		return cycles[i].run()
	})
	time.Sleep(span)
	err = stop()
	rate := float64(made.Load()) / time.Since(began).Seconds()
	for _, cycle := range cycles {
		err = cmp.Or(err, cycle.check())
	}
	// Trim runs the releases that were put off, so that a crash in one is this row's.
	if err = cmp.Or(err, cuda.Close(streams), c.dev.Trim()); err == nil {
		fmt.Fprintf(c.out, "%8d %10.0f\n", made.Load(), rate)
	}
	return err
}
