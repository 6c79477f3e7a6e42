package main

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"io"
	"regexp"
	"runtime"
	"time"

	"github.com/gocudacore/cuda"
	"github.com/gocudacore/cuda/internal/test/bystander"
	"github.com/gocudacore/cuda/internal/test/objects"
	"github.com/gocudacore/cuda/internal/test/stress/watchdog"
	"github.com/gocudacore/cuda/sci/array"
)

const (
	// stallTarget is the most that a bystander should be held up.
	stallTarget = 5 * time.Millisecond
	shortKernel = 50 * time.Microsecond
)

// A trigger is a call that might hold up other goroutines. end, if set, closes or drops what it made.
type trigger struct {
	name  string
	start func() (end func() error, err error)
}

// A stallMeter times a bystander while triggers run and a neighbour launches kernels back to back.
type stallMeter struct {
	longKernel, bound time.Duration
	only              *regexp.Regexp

	dev     *cuda.Device
	kernels kernels
	// expression grows with each newFunction.
	expression string
}

// A stall has the times of one trigger.
type stall struct{ bystander, call, end durations }

func stallsCommand(flags *flag.FlagSet) func(io.Writer) error {
	m := stallMeter{only: onlyFlag(flags)}
	flags.DurationVar(&m.longKernel, "kernel", 100*time.Millisecond, "how long the neighbour's long kernels run")
	flags.DurationVar(&m.bound, "bound", 2*time.Second, "how long the bystander may be held up; 0 is any")
	return func(out io.Writer) error {
		return onDevice(func(dev *cuda.Device, task *watchdog.Task) (err error) {
			m.dev = dev
			if m.kernels, err = loadKernels(dev); err != nil {
				return err
			}
			return m.runAll(out, task)
		})
	}
}

func (m *stallMeter) runAll(out io.Writer, task *watchdog.Task) (failures error) {
	kernels, err := objects.Load(m.dev)
	if err != nil {
		return err
	}
	u, err := kernels.NewUser(m.dev.Stream())
	if err != nil {
		return err
	}
	const columns = "%9v %9v%1s %9v %9v"
	for _, kernel := range []time.Duration{shortKernel, m.longKernel} {
		fmt.Fprintf(out, "beside kernels of %v, where * marks a wait of over %v\n", kernel, stallTarget)
		fmt.Fprintf(out, "%-26s"+columns+"\n", "trigger", "p99", "worst", "", "the call", "its end")
		for _, t := range m.triggers(u) {
			if !m.only.MatchString(t.name) {
				continue
			}
			task.Begin(t.name)
			s, err := m.measure(t, kernel)
			worst, mark := s.bystander.percentile(100), ""
			if worst > stallTarget {
				mark = "*"
			}
			fmt.Fprintf(out, "%-26s"+columns+"\n", t.name, s.bystander.percentile(99), worst, mark, s.call.percentile(100), s.end.percentile(100))
			if err == nil && m.bound > 0 && worst > m.bound {
				err = fmt.Errorf("the bystander waited %v", worst)
			}
			if err != nil {
				failures = errors.Join(failures, fmt.Errorf("%s, beside kernels of %v: %w", t.name, kernel, err))
			}
		}
	}
	return cmp.Or(failures, u.Check())
}

func (m *stallMeter) triggers(u *objects.User) []trigger {
	all := []trigger{
		{"nothing", func() (func() error, error) { return nil, nil }},
		{"a collection", func() (func() error, error) { return nil, collect() }},
		{"Trim", func() (func() error, error) { return nil, m.dev.Trim() }},
		{"a new sci function", m.newFunction},
	}
	for _, kind := range objects.Kinds(m.dev) {
		drop := true
		all = append(all, trigger{kind.Name, func() (func() error, error) {
			made, err := u.Make(kind)
			if drop = !drop; drop && !kind.MustClose {
				return collect, cmp.Or(err, m.dev.Stream().Sync())
			}
			return made.Close, err
		}})
	}
	return all
}

// newFunction evaluates an expression that the Device has no kernel for.
func (m *stallMeter) newFunction() (end func() error, err error) {
	m.expression += "x + "
	b, err := array.Eval(m.dev.Stream(), nil, m.expression+"x", map[string]any{"x": []float32{1}})
	return b.Close, err
}

func collect() error {
	runtime.GC()
	return nil
}

// measure runs t at least twice, so that it both closes and drops, and goes on for a time after for the releases.
func (m *stallMeter) measure(t trigger, kernel time.Duration) (s stall, err error) {
	const least, most, span, after = 2, 50, 20 * time.Millisecond, 20 * time.Millisecond
	neighbours, err := newStreams(m.dev, 1)
	if err != nil {
		return s, err
	}
	var waits durations
	loop, err := bystander.StartLoop(m.dev, func(d time.Duration) { waits = append(waits, d) })
	if err != nil {
		return s, err
	}
	stop, err := m.keepBusy(neighbours[0], kernel)
	if err != nil {
		return s, cmp.Or(err, loop.Close())
	}
	for began := time.Now(); err == nil && len(s.call) < most && (len(s.call) < least || time.Since(began) < span); {
		var end func() error
		if err = s.call.time(func() (err error) { end, err = t.start(); return err }); err == nil && end != nil {
			err = s.end.time(end)
		}
	}
	time.Sleep(after)
	err = errors.Join(err, loop.Close(), stop(), cuda.Close(neighbours), m.dev.Trim())
	s.bystander = waits[1:] // The first came before the neighbour's work, and includes the kernel's first launch.
	return s, err
}

// keepBusy launches the next kernel on s well before the last one ends, so that the GPU is never idle by itself.
func (m *stallMeter) keepBusy(s *cuda.Stream, kernel time.Duration) (stop func() error, err error) {
	launch := func() error { return s.Launch(m.kernels.spin, one, kernel.Microseconds()) }
	if err := launch(); err != nil {
		return nil, err
	}
	stopping := make(chan struct{})
	stopLaunching := inBackground(1, func(int) error {
		running, err := s.Record(nil)
		if err != nil {
			return err
		}
		defer running.Close()
		if kernel > shortKernel {
			select {
			case <-stopping:
				return running.Sync()
			case <-time.After(kernel * 3 / 4):
			}
		}
		return cmp.Or(launch(), running.Sync())
	})
	return func() error {
		close(stopping)
		return cmp.Or(stopLaunching(), s.Sync())
	}, nil
}
