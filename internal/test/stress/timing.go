package main

import (
	"cmp"
	"slices"
	"sync/atomic"
	"time"
)

type durations []time.Duration

// percentile sorts d, and is 0 if that is empty.
func (d durations) percentile(p int) time.Duration {
	if len(d) == 0 {
		return 0
	}
	slices.Sort(d)
	return rounded(d[(len(d)-1)*p/100])
}

// rounded keeps three digits.
func rounded(d time.Duration) time.Duration {
	unit := time.Duration(1)
	for d/unit >= 1000 {
		unit *= 10
	}
	return d.Round(unit)
}

// time adds how long f takes.
func (d *durations) time(f func() error) error {
	start := time.Now()
	err := f()
	*d = append(*d, time.Since(start))
	return err
}

// timeEach calls f n times, or until it fails.
func timeEach(n int, f func() error) (d durations, err error) {
	for i := 0; i < n && err == nil; i++ {
		err = d.time(f)
	}
	return d, err
}

// concurrently runs f on n goroutines, and returns the first one's error that has any.
func concurrently(n int, f func(i int) error) error {
	errs := make([]error, n)
	<-together(n, func(i int) { errs[i] = f(i) })
	return cmp.Or(errs...)
}

// inBackground has n goroutines each call step at least once, and then until stop.
func inBackground(n int, step func(i int) error) (stop func() error) {
	var stopped atomic.Bool
	result := make(chan error, 1)
	go func() {
		result <- concurrently(n, func(i int) error {
			for {
				if err := step(i); err != nil || stopped.Load() {
					return err
				}
			}
		})
	}()
	return func() error {
		stopped.Store(true)
		return <-result
	}
}
