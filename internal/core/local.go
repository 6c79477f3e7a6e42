package core

import (
	"context"
	"io"
	"reflect"
	"slices"
	"sync"
	"time"

	"go.uber.org/multierr"

	"github.com/gocudacore/cuda/internal/driver"
	"github.com/gocudacore/cuda/internal/errclass"
	"github.com/gocudacore/cuda/internal/sys/goroutine"
)

// locals holds libraries' state for one stream.
type locals struct {
	mu      sync.Mutex
	byKey   map[any]*local
	created []io.Closer
}

type local struct {
	ready chan struct{}
	value io.Closer
}

// These mark the goroutines inside a Local's create or Close, which would wait for themselves if they came back in.
var (
	makingLocals  goroutine.Scope[*local]
	closingLocals goroutine.Scope[struct{}]
)

// Local returns the stream's state for key, which create makes the first time.
func (w *Work) Local(key any, create func() (io.Closer, error)) (io.Closer, error) {
	switch {
	case key == nil || !reflect.ValueOf(key).Comparable():
		return nil, errclass.Invalid("the key is a %T, and must be comparable and not nil", key)
	case create == nil:
		return nil, errclass.Nil("function")
	}
	q, err := w.Queue.Real()
	if err != nil {
		return nil, err
	}
	for l := &q.locals; ; {
		l.mu.Lock()
		entry := l.byKey[key]
		if entry == nil {
			entry = &local{ready: make(chan struct{})}
			if l.byKey == nil {
				l.byKey = map[any]*local{}
			}
			l.byKey[key] = entry
			l.mu.Unlock()
			return l.fill(key, entry, create)
		}
		l.mu.Unlock()
		if making, _ := makingLocals.Current(); making == entry {
			return nil, errclass.Invalid("the function that creates the state for this key asked for it")
		}
		if <-entry.ready; entry.value != nil {
			return entry.value, nil
		}
	}
}

func (l *locals) fill(key any, entry *local, create func() (io.Closer, error)) (value io.Closer, err error) {
	defer func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		if entry.value == nil {
			delete(l.byKey, key)
		} else {
			l.created = append(l.created, entry.value)
		}
		close(entry.ready)
	}()
	makingLocals.Run(entry, func() { value, err = create() })
	if err != nil {
		return nil, err
	}
	if value == nil {
		return nil, errclass.Invalid("create returned neither a value nor an error")
	}
	entry.value = value
	return value, nil
}

// A PromptCloser is a library's state whose Close makes no call that waits for the device. Any other might.
type PromptCloser interface{ ClosesPromptly() }

// idleWait is how long a stream's release waits for an idle GPU, before it leaves its state for later. The gate waits as
// long for that state's Close, which is users' code.
const idleWait = 100 * time.Millisecond

// briefIdleWait is idleWait for a time when captures are kept waiting.
const briefIdleWait = 2 * time.Millisecond

// close closes the state of a finished queue, newest first. It returns before that if the GPU is busy.
func (l *locals) close(d *Device) {
	if len(l.created) == 0 {
		return
	}
	closed, outside := false, make(chan struct{})
	whenIdle := func(patience time.Duration, task func()) {
		ctx, cancel := context.WithTimeout(context.Background(), patience)
		defer cancel()
		_ = d.Gate().WhenIdle(ctx, "closing a stream", idleWait, task) // If it fails, closed stays false.
	}
	closeNow := func() {
		l.closeNow(d)
		closed = true
	}
	// Steady captures make way only for such a task. They also wait for it, so it must not wait long for the GPU.
	d.gpu.captures.Outside(func() {
		defer close(outside)
		if slices.ContainsFunc(l.created, mayWaitToClose) {
			whenIdle(briefIdleWait, closeNow)
		} else {
			closeNow()
		}
	})
	if <-outside; !closed {
		whenIdle(idleWait, func() { d.gpu.captures.TryOutside(closeNow) })
	}
	if closed {
		return
	}
	// A release has no time limit of its own, and users' code may wait for the gate.
	d.Gate().Later(driver.Release{Object: driver.ReleaseFunc(func() error {
		done := make(chan struct{})
		go func() {
			ran := d.gpu.captures.TryOutside(closeNow)
			if close(done); !ran { // A capture has begun, so it starts again.
				l.close(d)
			}
		}()
		select {
		case <-done:
		case <-time.After(idleWait):
		}
		return nil
	})})
}

func mayWaitToClose(c io.Closer) bool {
	_, prompt := c.(PromptCloser)
	return !prompt
}

func (l *locals) closeNow(d *Device) {
	closeAll := func() (err error) {
		for _, value := range slices.Backward(l.created) {
			closingLocals.Run(struct{}{}, func() { err = multierr.Append(err, Recovering("a Local's Close", value.Close)) })
		}
		l.created, l.byKey = nil, nil
		return err
	}
	// The second call does the closing if the context can no longer be bound.
	if err := multierr.Append(d.Ctx.Bind(closeAll), closeAll()); err != nil && d.Ctx.Err() == nil {
		d.Report("closing a stream's local state", err)
	}
}
