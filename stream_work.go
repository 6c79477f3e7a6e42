package cuda

import (
	"context"
	"sync"

	"go.uber.org/multierr"

	"github.com/gocudacore/cuda/internal/driver"
)

// A work is one call on a Stream. Each goes the same way: begin; check the arguments, holding what they name;
// prepare, after which the call may enqueue on target; end.
type work struct {
	name   string
	kernel *Kernel
	stream *Stream
	q      *queue
	// target is the driver's stream, or the recorder of a capture.
	target   driver.Enqueuer
	prepared bool

	holds []hold
	// foreign holds other libraries' arrays, which must stay reachable until the work is done.
	foreign []any
	// producers are those arrays' streams, which are ordered before and after the work.
	producers []producer
	borrowed  []driver.Stream
	temporary []*Buffer

	launch   driver.Launch
	args     []byte
	hostArgs []hostArgument
	recorder recorder
	// inFragment is set while the driver captures a Native call.
	inFragment bool
}

// A hold keeps a resource from being released. For memory it also says which bytes are used, and how.
type hold struct {
	resource *resource
	buffer   *Buffer
	writes   bool
	// unused memory is only kept, for a node that is disabled.
	unused bool
	// argument is 1 plus the index of the kernel argument that it is, in a capture.
	argument int32
}

// crowded is the number of concurrent calls on one stream beyond which they take turns to enqueue.
const crowded = 4

// works serves concurrent calls on one stream, so that they too allocate nothing.
var works = sync.Pool{New: func() any { return new(work) }}

func (s *Stream) begin(name string) (*work, error) {
	if s == nil || s.q == nil {
		return nil, failed(name, errZero("Stream"))
	}
	q := s.q
	if inHostFunction() {
		return nil, failed(name, errHostFunction)
	}
	w, users := &q.solo, q.uses.Join()
	if users == 0 {
		return nil, failed(name, q.closedError())
	} else if users > 1 {
		w = works.Get().(*work)
	}
	w.name, w.stream, w.q, w.target = name, s, q, q.stream
	if q.capture != nil {
		w.target = &w.recorder
	} else if users > crowded {
		w.target = q.crowd
	}
	if q.borrowed != nil {
		if err := q.checkOwnerCapture(); err != nil {
			return nil, w.end(err)
		}
	}
	return w, nil
}

func (w *work) title() string {
	if w.kernel != nil {
		return w.name + " " + w.kernel.signature.Name
	}
	return w.name
}

// hold keeps r until the work ends, and ties it to the stream.
func (w *work) hold(r *resource) error {
	if !r.uses.Acquire() {
		return r.closedError()
	}
	w.holds = append(w.holds, hold{resource: r})
	return nil
}

// share holds what someone else is known to hold, even if it is closed.
func (w *work) share(h hold) {
	h.resource.uses.Retain()
	w.holds = append(w.holds, h)
}

// use holds a buffer that the work reads, or writes too.
func (w *work) use(b *Buffer, writes bool) error {
	if b == nil || b.life == nil {
		return errZero("Buffer")
	}
	if !b.life.uses.Acquire() {
		return b.life.closedError()
	}
	w.holds = append(w.holds, hold{resource: b.life, buffer: b, writes: writes})
	if b.memory.special.Load() {
		return w.useSpecial(b, writes)
	}
	return nil
}

// useSpecial covers the rare kinds of memory, off the path of an ordinary launch.
func (w *work) useSpecial(b *Buffer, writes bool) error {
	m := b.memory
	if m.placeholder != nil && !w.q.capture.defines(m.placeholder) {
		return invalid("the Buffer is a graph's allocation node, and only that graph's nodes can use it")
	}
	if writes {
		if err := m.checkWritable(); err != nil {
			return err
		}
	}
	w.orderWith(m.producer)
	return nil
}

// scratch returns device memory that lasts as long as the work needs it.
func (w *work) scratch(bytes int) (driver.Ptr, error) {
	b, err := w.allocate(deviceMemory{}, Uint8, []int{bytes})
	if err != nil {
		return 0, err
	}
	w.temporary = append(w.temporary, b)
	return b.ptr, w.use(b, true)
}

// prepare orders the stream after what the work depends on. Nothing that is checked before it has any effect.
func (w *work) prepare() error {
	q := w.q
	if q.dev.options.DetectRaces {
		if err := w.checkRaces(); err != nil {
			return err
		}
	}
	if q.conditionals.Load() > 0 && w.isUserWork() {
		if err := q.checkNotInBody(); err != nil {
			return err
		}
	}
	if w.prepared = true; q.capture != nil {
		return nil
	}
	if err := q.sealArrivals(); err != nil {
		return err
	}
	for i := range w.holds {
		if r := w.holds[i].resource; r.latest.Load() != q {
			if err := r.usedOn(q); err != nil {
				return err
			}
		}
	}
	for _, p := range w.producers {
		if err := w.waitForProducer(p); err != nil {
			return err
		}
	}
	return nil
}

// isUserWork is false for waits, and for a library's setting up with no buffers, which a function that records a
// graph may well do on another stream.
func (w *work) isUserWork() bool { return len(w.holds) > 0 || w.name == "Call" }

// sync waits for the stream.
func (w *work) sync(ctx context.Context) error {
	return w.blocking(func() error { return w.q.stream.Sync(ctx) })
}

// blocking runs f, which returns when all that the stream had is done.
func (w *work) blocking(f func() error) error {
	w.q.generation.Add(1)
	m := w.q.mark()
	if err := f(); err != nil {
		return err
	}
	w.q.dev.hostSaw(m)
	return w.q.takeFailure()
}

func (w *work) refuseCapture(what string) error {
	if w.q.capture != nil {
		return invalid("%s cannot be recorded in a graph", what)
	}
	return nil
}

// end is finish, with the call's name on its error.
func (w *work) end(err error) error {
	name := w.name
	if err = w.finish(err); err != nil {
		return failed(name, err)
	}
	return nil
}

// finish lets go of everything.
func (w *work) finish(err error) error {
	q := w.q
	if w.prepared {
		err = w.follow(err)
	}
	for i := range w.holds {
		w.holds[i].resource.release()
	}
	for _, b := range w.temporary {
		q.dev.report("freeing temporary memory", b.life.close()) // an error would say that the work was not done
	}
	if q.capture != nil {
		w.recorder.discard(q.dev)
	}
	w.reset()
	if w != &q.solo {
		works.Put(w)
	}
	q.release()
	return err
}

// follow does what must come after the work in the stream, even if enqueuing failed half way.
func (w *work) follow(err error) error {
	q := w.q
	if q.capture != nil {
		if err != nil {
			return err
		}
		return q.capture.add(w)
	}
	for _, theirs := range w.borrowed {
		err = multierr.Combine(err, link(q.dev.ctx, q.stream, theirs), theirs.Destroy())
	}
	if q.timeline != nil {
		for _, p := range w.producers {
			q.dev.space.races.Producer(p.handle).Wait(q.mark())
		}
	}
	if q.borrowed != nil {
		err = multierr.Append(err, q.borrowed.record(q))
	}
	if len(w.foreign) > 0 {
		q.keep(w.foreign)
	}
	return err
}

func (w *work) reset() {
	w.kernel, w.stream, w.q, w.target, w.prepared = nil, nil, nil, nil, false
	w.launch.Function = nil
	w.producers = w.producers[:0]
	empty(&w.holds)
	empty(&w.foreign)
	empty(&w.borrowed)
	empty(&w.temporary)
	empty(&w.hostArgs)
}

func empty[T any](s *[]T) {
	if len(*s) > 0 {
		clear(*s)
		*s = (*s)[:0]
	}
}
