package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"regexp"
	"runtime"
	"runtime/debug"
	"sync"
	"time"

	"github.com/gocudacore/cuda/internal/test/stress/watchdog"
)

const maxThreads = 100

// A layout says what a crowd of waiters finds.
type layout struct {
	name      string
	streams   int
	fullQueue bool
}

var layouts = []layout{{"one stream", 1, false}, {"64 streams", 64, false}, {"full queue", 1, true}}

// A crowd is many goroutines that wait in one way.
type crowd struct {
	size int
	// requests is the size when each goroutine has a stream, as the driver slows down with their number.
	requests int
	// Deadlines are spread evenly over the two spans that follow the first.
	span time.Duration
	// late is the most that 99 in 100 may overstay their deadlines, or 0 for any time.
	late time.Duration
}

func waitersCommand(flags *flag.FlagSet) func(io.Writer) error {
	var c crowd
	flags.IntVar(&c.size, "goroutines", 20_000, "how many wait at once")
	flags.IntVar(&c.requests, "requests", 2000, "the most that wait with a stream each")
	flags.DurationVar(&c.span, "span", 500*time.Millisecond, "how long they are left waiting, at least")
	flags.DurationVar(&c.late, "late", 5*time.Millisecond, "how late the 99th percentile of deadlines may be; 0 is any")
	only := onlyFlag(flags)
	return func(out io.Writer) error {
		return watched(func(task *watchdog.Task) error { return c.runAll(out, task, only) })
	}
}

func (c crowd) runAll(out io.Writer, task *watchdog.Task, only *regexp.Regexp) (failures error) {
	const row = "%-32s %8v %9v %9v %9v %9v\n"
	fmt.Fprintf(out, "%d goroutines\n"+row, c.size, "wait", "threads", "all back", "median", "p99", "worst")
	timer := wait{"a bare context", true, func(ctx context.Context, _ *lane) error {
		<-ctx.Done()
		return ctx.Err()
	}}
	for i, l := range layouts {
		rows := waits
		if i == 0 {
			rows = append([]wait{timer}, waits...)
		}
		for _, w := range rows {
			name := w.name + ", " + l.name
			if !only.MatchString(name) {
				continue
			}
			task.Begin(name)
			r, err := c.run(w, l)
			if err != nil {
				return fmt.Errorf("%s: %w", name, err)
			}
			if w.hasDeadline {
				fmt.Fprintf(out, row, name, r.threads, "", r.lateness.percentile(50), r.lateness.percentile(99), r.lateness.percentile(100))
			} else {
				fmt.Fprintf(out, row, name, r.threads, r.drained.Round(time.Millisecond), "", "", "")
			}
			if r.threads >= maxThreads {
				failures = errors.Join(failures, fmt.Errorf("%s: the process has %d threads", name, r.threads))
			}
			if w.hasDeadline && c.late > 0 && r.lateness.percentile(99) > c.late {
				failures = errors.Join(failures, fmt.Errorf("%s: one in a hundred was %v late", name, r.lateness.percentile(99)))
			}
		}
	}
	return failures
}

type crowdResult struct {
	// threads is the most so far, as Go keeps those that it has made.
	threads int
	// drained is the time from the release until the last waiter was back.
	drained  time.Duration
	lateness durations
}

func (c crowd) run(w wait, l layout) (r crowdResult, err error) {
	if w.name == "request" {
		c.size = min(c.size, c.requests)
	}
	j, err := newJam(l.streams, false)
	if err != nil {
		return r, err
	}
	defer func() { err = cmp.Or(err, j.close()) }()
	if l.fullQueue {
		launched := j.fillQueue()
		defer func() { err = cmp.Or(err, <-launched) }()
	}
	runtime.GC() // of the crowd before
	var deadlines []deadline
	if w.hasDeadline {
		deadlines = c.deadlines()
	}
	errs := make([]error, c.size)
	r.lateness = make([]time.Duration, c.size)
	back := together(c.size, func(i int) {
		lane := &j.lanes[i%len(j.lanes)]
		if w.hasDeadline {
			r.lateness[i], errs[i] = deadlines[i].overstay(w, lane)
		} else if errs[i] = w.call(context.Background(), lane); errs[i] == nil && !j.released.Load() {
			errs[i] = errors.New("a wait ended before its work")
		}
	})
	patience := c.span
	if w.hasDeadline {
		// The crowd's arrival has made a collection due, which would hold up whoever allocates next.
		time.Sleep(c.span / 4)
		runtime.GC()
		patience = 3*c.span + 2*time.Second // after which the release frees those that ignore their deadlines
	}
	select {
	case <-back:
	case <-time.After(patience):
	}
	j.release()
	released := time.Now()
	<-back
	r.drained = time.Since(released)
	threads, err := os.ReadDir("/proc/self/task")
	r.threads = len(threads)
	return r, cmp.Or(cmp.Or(errs...), err)
}

type deadline struct {
	at     time.Time
	ctx    context.Context
	cancel context.CancelFunc
}

// deadlines are made with the collector off. A context reads the clock and then allocates its timer, so a collection
// between the two makes the context itself end late, whoever waits for it.
func (c crowd) deadlines() []deadline {
	defer debug.SetGCPercent(debug.SetGCPercent(-1))
	all, start := make([]deadline, c.size), time.Now()
	for i := range all {
		d := &all[i]
		d.at = start.Add(c.span + 2*c.span*time.Duration(i)/time.Duration(c.size))
		d.ctx, d.cancel = context.WithDeadline(context.Background(), d.at)
	}
	return all
}

// overstay returns how long after the deadline a wait ended.
func (d deadline) overstay(w wait, l *lane) (time.Duration, error) {
	defer d.cancel()
	err := w.call(d.ctx, l)
	late := time.Since(d.at)
	if late >= 0 && errors.Is(err, context.DeadlineExceeded) || err == nil && l.released.Load() {
		return late, nil
	}
	return late, errors.Join(errors.New("a wait ended before its work and its deadline"), err)
}

// together returns once n goroutines have started, with a channel that is closed when all have ended.
func together(n int, f func(i int)) <-chan struct{} {
	var started, ended sync.WaitGroup
	started.Add(n)
	ended.Add(n)
	for i := range n {
		go func() {
			defer ended.Done()
			started.Done()
			f(i)
		}()
	}
	started.Wait()
	back := make(chan struct{})
	go func() {
		ended.Wait()
		close(back)
	}()
	return back
}
