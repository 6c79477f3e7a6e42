//go:build linux && cgo

package gpu

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gocudacore/cuda/internal/driver"
)

// A latestEvent stands for our work on a borrowed stream, which its owner may destroy between our calls. The core records
// an event after each use. It implements gate.Foreign.
type latestEvent struct {
	// mu keeps the event from being freed between a load and its watch.
	mu    sync.Mutex
	event atomic.Pointer[event]
	// unrecorded is the time since processStart of work that no event follows yet, or 0.
	unrecorded atomic.Int64
}

// recordPatience is how long such work counts as running, in case the call that enqueued it has failed.
const recordPatience = time.Second

var processStart = time.Now()

// awaitRecord comes between enqueuing work on a borrowed stream and leaving it.
func (s *stream) awaitRecord() {
	if s != s.c.probe { // Whoever enqueues on that one waits for the work straight away.
		s.latest.unrecorded.Store(int64(time.Since(processStart)))
	}
}

func (l *latestEvent) is(e driver.Event) bool { return driver.Event(l.event.Load()) == e }

func (l *latestEvent) set(e *event) {
	if l.event.Load() == e {
		return
	}
	if e != nil {
		e.watch()
	}
	l.mu.Lock()
	old := l.event.Swap(e)
	l.mu.Unlock()
	if old != nil {
		watchedEvent{old}.Release()
	}
}

// watch reports whether there is an event, which the caller must then release.
func (l *latestEvent) watch() (watchedEvent, bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if e := l.event.Load(); e != nil {
		return e.watch(), true
	}
	return watchedEvent{}, false
}

func (l *latestEvent) Idle() bool {
	if at := time.Duration(l.unrecorded.Load()); at != 0 && time.Since(processStart)-at < recordPatience {
		return false
	}
	e, ok := l.watch()
	if !ok {
		return true
	}
	defer e.Release()
	return e.c.ended(e.Done())
}

func (l *latestEvent) Wait(ctx context.Context) {
	if e, ok := l.watch(); ok {
		e.c.ended(true, e.c.poller.Wait(ctx, uintptr(e.handle), e))
	}
}
