//go:build linux && cgo

package gpu

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/gocudacore/cuda/internal/driver"
)

// A latestEvent stands for our work on a borrowed stream, which its owner may destroy between our calls. The core records
// an event after each use. It implements gate.Foreign.
type latestEvent struct {
	// mu keeps the event from being freed between a load and its watch.
	mu    sync.Mutex
	event atomic.Pointer[event]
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
