package walk

import (
	"fmt"
	"io"
	"runtime"
	"time"
)

// A tally counts what came of one kind of operation.
type tally struct {
	count, refused, checked int
	time                    time.Duration
}

func (t *tally) add(other tally) {
	t.count += other.count
	t.refused += other.refused
	t.checked += other.checked
	t.time += other.time
}

// A report sums the tallies of walks that have one menu.
type report struct {
	operations []operation
	tallies    []tally
}

func (r *report) add(k *walk) {
	if r.operations == nil {
		r.operations, r.tallies = k.menu.operations, make([]tally, len(k.menu.operations))
	}
	for _, w := range k.walkers {
		for i, t := range w.tallies {
			r.tallies[i].add(t)
		}
	}
}

func (r *report) print(out io.Writer) {
	const row = "%-30s %9v %15v %12v\n"
	if r.operations != nil {
		fmt.Fprintf(out, row, "operation", "done", "met a Close", "mean time")
	}
	for i, t := range r.tallies {
		fmt.Fprintf(out, row, r.operations[i].name, t.count, t.refused, (t.time / time.Duration(max(t.count, 1))).Round(time.Microsecond))
	}
}

func (k *walk) summarise(elapsed time.Duration) {
	var total tally
	for _, w := range k.walkers {
		for _, t := range w.tallies {
			total.add(t)
		}
	}
	var memory runtime.MemStats
	runtime.ReadMemStats(&memory)
	fmt.Fprintf(k.out, "%d operations in %.1f s; %d values checked; %d collections\n", k.steps.Load(), elapsed.Seconds(), total.checked, memory.NumGC)
}
