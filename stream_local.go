package cuda

import (
	"io"
	"reflect"
	"slices"
	"sync"

	"go.uber.org/multierr"

	"github.com/gocudacore/cuda/internal/sys/thread"
)

// Local returns a library's state for this stream, such as a cuBLAS handle, and calls create the first time that
// key is asked for. The state is closed after the stream's last work, with the context current, and never during
// a capture. State made in a capture lasts as long as the graph, and so does the memory of any buffer that create
// allocates on s, even one that it closes. A failure is not remembered.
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

// keepIfLocal gives the graph a new buffer that belongs to Local state. A library uses its workspace in calls that do
// not name it, and any one node could be removed or replaced.
func (b *branch) keepIfLocal(buffer *Buffer) {
	if _, making := makingLocals.Current(); !making || buffer.memory.placeholder != nil {
		return
	}
	r := b.recording
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.ended {
		kept := &step{dev: r.dev, holds: []hold{{resource: buffer.life, buffer: buffer, writes: true}}}
		r.plan.extras = append(r.plan.extras, kept.start())
	}
}

type locals struct {
	mu      sync.Mutex
	byKey   map[any]*local
	created []io.Closer
}

// These mark the goroutines inside a Local's create or Close, which would wait for themselves if they came back in.
var (
	makingLocals  thread.Scope[*local]
	closingLocals thread.Scope[*queue]
)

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
		if making, _ := makingLocals.Current(); making == entry {
			return nil, invalid("the function that creates the state for this key asked for it")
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
	q.dev.space.captures.Outside(func() {
		defer done()
		closeAll := func() (err error) {
			for _, value := range slices.Backward(l.created) {
				closingLocals.Run(q, func() { err = multierr.Append(err, guarded("a Local's Close", value.Close)) })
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
