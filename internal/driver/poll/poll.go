// Package poll lets any number of goroutines wait for things that can only be polled, on one thread in all.
package poll

import (
	"context"
	"runtime"
	"sync"
	"sync/atomic"
	"time"
)

// A Probe is something that finishes or fails.
type Probe interface {
	Done() (bool, error)
	// Release is called once, when the poller has no more use for the probe.
	Release()
}

// A Poller has a goroutine only while there is something to watch. The zero value is ready.
//
// Probes are watched in lines, such as one for each stream. Those of one line must finish in the order that they were added,
// because only the first of each is polled.
type Poller struct {
	mu      sync.Mutex
	added   []*watch
	running bool
	wake    chan struct{}
	// waiting counts the goroutines that have joined.
	waiting atomic.Int64
}

type watch struct {
	line      uintptr
	probe     Probe
	result    chan error // for Join
	then      func()     // for After
	abandoned atomic.Bool
}

const (
	// The poller sleeps for 1/lateness of the time since the latest Join, between minInterval and maxInterval.
	lateness    = 128
	minInterval = 30 * time.Microsecond
	maxInterval = 200 * time.Microsecond
	// idleInterval applies when only the watches of After are left.
	idleInterval = time.Millisecond
)

// Wait returns when the probe finishes or fails, or when ctx ends.
func (p *Poller) Wait(ctx context.Context, line uintptr, probe Probe) error {
	return p.Join(line, probe)(ctx)
}

// Join is Wait in two steps, so that the caller can take its place in the line under a lock.
func (p *Poller) Join(line uintptr, probe Probe) Rest {
	w := &watch{line: line, probe: probe, result: make(chan error, 1)}
	p.waiting.Add(1)
	p.add(w)
	return func(ctx context.Context) error {
		defer p.waiting.Add(-1)
		select {
		case err := <-w.result:
			return err
		case <-ctx.Done():
			w.abandoned.Store(true)
			return ctx.Err()
		}
	}
}

// Waiting counts the goroutines that are parked.
func (p *Poller) Waiting() int { return int(p.waiting.Load()) }

// After calls then, on the poller's goroutine, soon after the probe finishes or fails.
func (p *Poller) After(line uintptr, probe Probe, then func()) {
	p.add(&watch{line: line, probe: probe, then: then})
}

func (p *Poller) add(w *watch) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.added = append(p.added, w)
	if !p.running {
		p.running, p.wake = true, make(chan struct{}, 1)
		go p.run(p.wake)
	} else if w.result != nil {
		select {
		case p.wake <- struct{}{}:
		default:
		}
	}
}

func (p *Poller) run(wake <-chan struct{}) {
	lines := map[uintptr][]*watch{}
	// With few processors, spinning would take one from the goroutines that feed the device.
	maySpin := runtime.GOMAXPROCS(0) > 2
	lastArrival := time.Now()
	for {
		added, more := p.collect(len(lines) == 0)
		if !more {
			return
		}
		for _, w := range added {
			lines[w.line] = append(lines[w.line], w)
			if w.result != nil {
				lastArrival = time.Now()
			}
		}
		switch interval := time.Since(lastArrival) / lateness; {
		case sweep(lines):
			runtime.Gosched() // let the goroutines that the sweep woke run
		case p.waiting.Load() == 0:
			select {
			case <-wake:
			case <-time.After(idleInterval):
			}
		case interval >= minInterval || !maySpin:
			sleep(min(max(interval, minInterval), maxInterval))
		default:
			// Pause between sweeps, because the probes take driver locks that launches need too.
			for start := time.Now(); time.Since(start) < 3*time.Microsecond; {
				continue
			}
		}
	}
}

// collect takes the new watches, and stops the poller if it is idle and there are none.
func (p *Poller) collect(idle bool) (added []*watch, more bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	added, p.added = p.added, nil
	p.running = !idle || len(added) > 0
	return added, p.running
}

// sweep reports whether any watch ended.
func sweep(lines map[uintptr][]*watch) (progress bool) {
	for id, line := range lines {
		ended := 0
		for ended < len(line) && line[ended].poll() {
			line[ended] = nil
			ended++
		}
		if ended == len(line) {
			delete(lines, id)
		} else if ended > 0 {
			lines[id] = line[ended:]
		}
		progress = progress || ended > 0
	}
	return progress
}

func (w *watch) poll() (ended bool) {
	var err error
	if !w.abandoned.Load() {
		if ended, err = w.probe.Done(); !ended && err == nil {
			return false
		}
	}
	w.probe.Release()
	if w.then != nil {
		w.then()
	} else {
		w.result <- err
	}
	return true
}

// Pause is for a loop of its own that has been polling for that long.
func Pause(waited time.Duration) {
	if waited < 2*maxInterval {
		runtime.Gosched()
	} else {
		sleep(min(max(waited/16, minInterval), idleInterval))
	}
}
