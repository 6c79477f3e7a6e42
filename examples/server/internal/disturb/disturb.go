// Package disturb does what the rest of a busy program might do on a server's Device, so that the load test can
// measure what that costs the server's requests.
package disturb

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/gocudacore/cuda"
)

// A Disturbance is one step, repeated on a goroutine and a stream of its own.
type Disturbance struct {
	name     string
	interval time.Duration
	// step is told how many came before it.
	step func(s *cuda.Stream, n int) error
}

// Names lists the disturbances.
func Names() (names []string) {
	for _, d := range all {
		names = append(names, d.name)
	}
	return names
}

// Choose reads "all", or names with commas between them.
func Choose(list string) (chosen []Disturbance, err error) {
	if list == "all" {
		return all, nil
	}
	for name := range strings.SplitSeq(list, ",") {
		i := slices.Index(Names(), name)
		if i < 0 {
			return nil, fmt.Errorf("there is no disturbance %q; want all, or some of %s", name, strings.Join(Names(), ","))
		}
		chosen = append(chosen, all[i])
	}
	return chosen, nil
}

// During calls f while the disturbances run, each at least once. Its report shows whether they kept to their rates.
// The first to fail ends f's context.
func During(ctx context.Context, dev *cuda.Device, chosen []Disturbance, f func(context.Context) error) (report string, err error) {
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	running, stop := context.WithCancel(ctx)
	rows := make([]string, len(chosen))
	var wg sync.WaitGroup
	for i, d := range chosen {
		wg.Add(1)
		go func() {
			defer wg.Done()
			var err error
			if rows[i], err = d.repeat(running, dev); err != nil {
				fail(fmt.Errorf("disturbance %s: %w", d.name, err))
			}
		}()
	}
	if err := f(ctx); err != nil {
		fail(err)
	}
	stop()
	wg.Wait()
	return "disturbance  steps  planned  longest ms\n" + strings.Join(rows, ""), context.Cause(ctx)
}

// repeat returns a row of the report.
func (d Disturbance) repeat(ctx context.Context, dev *cuda.Device) (row string, err error) {
	s, err := dev.NewStream(nil)
	if err != nil {
		return "", err
	}
	defer func() { err = errors.Join(err, s.Close()) }()
	began, ticker := time.Now(), time.NewTicker(d.interval)
	defer ticker.Stop()
	var longest time.Duration
	for n := 0; ; n++ {
		start := time.Now()
		err := errors.Join(d.step(s, n), s.Sync())
		if dev.IsCPU() && errors.Is(err, cuda.ErrNotSupported) {
			return fmt.Sprintf("%-11s  left out: %v\n", d.name, err), nil
		} else if err != nil {
			return "", err
		}
		longest = max(longest, time.Since(start))
		select {
		case <-ticker.C:
		case <-ctx.Done():
		}
		if ctx.Err() != nil {
			return fmt.Sprintf("%-11s  %5d  %7d  %10.1f\n", d.name, n+1, time.Since(began)/d.interval+1, longest.Seconds()*1000), nil
		}
	}
}
