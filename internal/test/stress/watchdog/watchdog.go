// Package watchdog turns a hang into an error that shows every goroutine.
package watchdog

import (
	"fmt"
	"runtime/pprof"
	"strings"
	"sync"
	"time"
)

// A Dog watches tasks, each of which must move on within Patience.
type Dog struct {
	Patience time.Duration
	tasks    sync.Map // *Task, as keys
}

// A Task is one goroutine's progress.
type Task struct {
	mu    sync.Mutex
	doing string
	since time.Time
}

// NewTask returns a task that is resting.
func (d *Dog) NewTask() *Task {
	t := new(Task)
	d.tasks.Store(t, nil)
	return t
}

// Begin starts the clock afresh.
func (t *Task) Begin(doing string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.doing, t.since = doing, time.Now()
}

// Rest stops the clock until the next Begin.
func (t *Task) Rest() { t.Begin("") }

// Run returns f's result, or leaves f running and returns an error as soon as a task hangs.
func (d *Dog) Run(f func() error) error {
	result := make(chan error, 1)
	go func() { result <- f() }()
	tick := time.NewTicker(d.Patience / 10)
	defer tick.Stop()
	for {
		select {
		case err := <-result:
			return err
		case <-tick.C:
			if doing := d.overdue(); doing != "" {
				var stacks strings.Builder
				_ = pprof.Lookup("goroutine").WriteTo(&stacks, 1) // a Builder never fails
				return fmt.Errorf("%q has hung for %v\n%s", doing, d.Patience, &stacks)
			}
		}
	}
}

func (d *Dog) overdue() string {
	for key := range d.tasks.Range {
		t := key.(*Task)
		t.mu.Lock()
		doing, since := t.doing, t.since
		t.mu.Unlock()
		if doing != "" && time.Since(since) > d.Patience {
			return doing
		}
	}
	return ""
}
