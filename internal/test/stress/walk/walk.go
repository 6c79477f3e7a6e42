// Package walk takes a seeded random walk over package cuda's API, from many goroutines that close each other's
// objects, and checks every result against a model.
package walk

import (
	"errors"
	"fmt"
	"io"
	"regexp"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gocudacore/cuda/internal/test/objects"
	"github.com/gocudacore/cuda/internal/test/stress/watchdog"
)

// Options say how far to walk.
type Options struct {
	// Seed fixes each goroutine's random numbers. How the goroutines interleave is left to chance.
	Seed uint64
	// Seeds is how many walks to take, with the seeds from Seed on. The other options are for each.
	Seeds      int
	Goroutines int
	// Operations counts those that are done in full, and not those that a Close cuts short.
	Operations int
	// Limit, if not 0, ends the walk early.
	Limit time.Duration
	// Patience is how long one operation may take.
	Patience time.Duration
	// Haste makes the costly operations, such as closing a Device, this many times as frequent.
	Haste int
	// Without, if set, leaves out the operations whose names it matches, to narrow down a failure.
	Without *regexp.Regexp
	// NoWaits never orders one stream after another, and leaves that to the library.
	NoWaits bool
	// SharedGPU leaves out the check of free memory, which other processes change.
	SharedGPU bool
}

func (o Options) leavesOut(name string) bool { return o.Without != nil && o.Without.MatchString(name) }

// A walk is what all its walkers share.
type walk struct {
	Options
	out     io.Writer
	dog     *watchdog.Dog
	menu    menu
	sites   [siteCount]atomic.Pointer[site]
	retired retiredSites
	walkers []*walker

	deadline time.Time
	steps    atomic.Int64
	failures failures
}

// Run walks on the default device, reports to out, and returns an error at the first walk in which anything was wrong.
func Run(out io.Writer, opts Options) error {
	var totals report
	defer totals.print(out)
	for range max(opts.Seeds, 1) {
		k := &walk{Options: opts, out: out, dog: &watchdog.Dog{Patience: opts.Patience}}
		k.failures.out = out
		if err := errors.Join(k.dog.Run(k.run), k.failures.summary()); err != nil {
			return fmt.Errorf("seed %d, after %d operations: %w", k.Seed, k.steps.Load(), err)
		}
		totals.add(k)
		opts.Seed++
	}
	return nil
}

// run walks in two legs. The short first one makes all that the process keeps for good, and the second must add
// nothing to that.
func (k *walk) run() error {
	task := k.dog.NewTask()
	task.Begin("opening the first Device")
	resident, err := k.openSite(residentSite)
	if err != nil {
		return err
	}
	k.sites[residentSite].Store(resident)
	if k.menu = newMenu(k.Options, objects.Kinds(resident.dev)); len(k.menu.operations) == 0 {
		return errors.Join(errors.New("every operation is left out"), resident.dev.Close())
	}
	if err := errors.Join(resident.loadSci(), k.makeEachKindOnce(resident)); err != nil {
		return err
	}
	fmt.Fprintf(k.out, "seed %d, %d goroutines, on %v\n", k.Seed, k.Goroutines, resident.dev)
	for id := range k.Goroutines {
		k.walkers = append(k.walkers, k.newWalker(id))
	}
	var left [2]remains
	start := time.Now()
	for i, share := range []int{10, 1} {
		if k.Limit > 0 {
			k.deadline = start.Add(k.Limit / time.Duration(share))
		}
		if err := k.leg(task, k.Operations/share); err != nil {
			return err
		}
		task.Begin("looking for leaks")
		if left[i], err = k.measureRemains(); err != nil {
			return err
		}
	}
	k.summarise(time.Since(start))
	fmt.Fprintf(k.out, "left after the first tenth: %v\nleft at the end:            %v\n", left[0], left[1])
	if err := left[1].within(left[0], k.deviceSlack()); err != nil {
		return err
	}
	return resident.dev.Close()
}

// leg walks until so many operations are done in all, and then closes every Device but the resident one.
func (k *walk) leg(task *watchdog.Task, until int) error {
	task.Begin("opening Devices")
	for i := residentSite + 1; i < siteCount; i++ {
		s, err := k.openSite(i)
		if err != nil {
			return err
		}
		k.sites[i].Store(s)
	}
	task.Rest()
	var running sync.WaitGroup
	for _, w := range k.walkers {
		running.Add(1)
		go func() {
			defer running.Done()
			w.run(int64(until))
		}()
	}
	stop := k.showProgress()
	running.Wait()
	stop()
	if k.failures.hopeless.Load() {
		return errors.New("gave up")
	}
	task.Begin("closing Devices")
	return k.vacateSites()
}

func (k *walk) goesOn(until int64) bool {
	return k.steps.Load() < until && !k.failures.hopeless.Load() && (k.deadline.IsZero() || time.Now().Before(k.deadline))
}

func (k *walk) showProgress() (stop func()) {
	tick, stopped := time.NewTicker(5*time.Second), make(chan struct{})
	go func() {
		defer tick.Stop()
		for {
			select {
			case <-tick.C:
				fmt.Fprintf(k.out, "%d operations, %d goroutines\n", k.steps.Load(), runtime.NumGoroutine())
			case stopped <- struct{}{}:
				return
			}
		}
	}()
	return func() { <-stopped }
}
