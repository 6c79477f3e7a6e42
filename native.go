package cuda

import (
	"errors"
	"fmt"
	"io"
	"reflect"
	"slices"
	"sync"

	"go.uber.org/multierr"
)

// Native lets a C library join in. f runs at once, on a locked thread with the device's context current, and is
// given the CUstream to enqueue on. What it enqueues counts as reading reads and writing writes: they are kept
// alive for it, and race detection sees it. In a capture it is recorded, and must not wait for the device.
//
// On the CPU device the handle is only a name, and no C library can use it.
func (s *Stream) Native(reads, writes []*Buffer, f func(stream uintptr) error) (err error) {
	w, err := s.begin("Native")
	if err != nil {
		return err
	}
	err = errPanicked
	defer func() { err = w.end(err) }()
	return w.native(reads, writes, f)
}

// errPanicked stands for the result of user code while a panic passes through us.
var errPanicked = errors.New("the function panicked")

func (w *work) native(reads, writes []*Buffer, f func(stream uintptr) error) error {
	if f == nil {
		return errZero("function")
	}
	if err := w.useAll(reads, writes); err != nil {
		return err
	}
	d := w.q.dev
	if err := d.registry.pin(); err != nil {
		return err
	}
	defer d.registry.unpin()
	if err := w.prepare(); err != nil {
		return err
	}
	call := func(stream uintptr) error { return d.ctx.Bind(func() error { return f(stream) }) }
	if w.q.capture != nil {
		return w.recordNative(call)
	}
	return call(w.q.handle)
}

func (w *work) useAll(reads, writes []*Buffer) error {
	for i, buffers := range [][]*Buffer{reads, writes} {
		for j, b := range buffers {
			err := w.use(b, i == 1)
			if err == nil {
				err = w.q.dev.checkReach(b)
			}
			if err != nil {
				return fmt.Errorf("%s[%d]: %w", [...]string{"reads", "writes"}[i], j, err)
			}
		}
	}
	return nil
}

// Local returns a library's state for this stream, such as a cuBLAS handle, and calls create the first time that
// key is asked for. The state is closed after the stream's last work, with the context current, and never during
// a capture. State made in a capture lasts as long as the graph. A failure is not remembered.
func (s *Stream) Local(key any, create func() (io.Closer, error)) (value io.Closer, err error) {
	w, err := s.begin("Local")
	if err != nil {
		return nil, err
	}
	defer func() { err = w.end(err) }()
	switch {
	case key == nil || !reflect.ValueOf(key).Comparable():
		return nil, invalid("the key is a %T, and must be comparable and not nil", key)
	case create == nil:
		return nil, errZero("function")
	}
	q := w.q
	if q.capture != nil {
		if q, err = q.capture.realStream(); err != nil {
			return nil, err
		}
	}
	return q.locals.get(key, create)
}

type locals struct {
	mu      sync.Mutex
	byKey   map[any]*local
	created []io.Closer
}

type local struct {
	ready chan struct{}
	value io.Closer
}

func (l *locals) get(key any, create func() (io.Closer, error)) (io.Closer, error) {
	for {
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
		if <-entry.ready; entry.value != nil {
			return entry.value, nil
		}
	}
}

func (l *locals) fill(key any, entry *local, create func() (io.Closer, error)) (io.Closer, error) {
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
	value, err := create()
	if err != nil {
		return nil, err
	}
	if value == nil {
		return nil, invalid("create returned neither a value nor an error")
	}
	entry.value = value
	return value, nil
}

// close closes the state of a finished queue, newest first, and then calls done.
func (l *locals) close(q *queue, done func()) {
	if len(l.created) == 0 {
		done()
		return
	}
	q.dev.space.captures.outside(func() {
		defer done()
		closeAll := func() (err error) {
			for _, value := range slices.Backward(l.created) {
				err = multierr.Append(err, guarded("a Local's Close", value.Close))
			}
			l.created, l.byKey = nil, nil
			return err
		}
		// If the context cannot be bound any more, the state still deserves its Close.
		err := multierr.Append(q.dev.ctx.Bind(closeAll), closeAll())
		if q.dev.ctx.Err() == nil {
			q.dev.report("closing a stream's local state", err)
		}
	})
}

// guarded turns a panic in user code that we run in the background into an error.
func guarded(what string, f func() error) (err error) {
	defer func() {
		switch value := recover().(type) {
		case nil:
		case error:
			err = fmt.Errorf("%s panicked: %w", what, value)
		default:
			err = fmt.Errorf("%s panicked: %v", what, value)
		}
	}()
	return f()
}
