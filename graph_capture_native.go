package cuda

import (
	"fmt"
	"slices"

	"go.uber.org/multierr"

	"github.com/gocudacore/cuda/internal/driver"
	"github.com/gocudacore/cuda/internal/sys/thread"
)

// natives marks the goroutines inside a Native call of a capture.
var natives thread.Scope[*work]

// inNative reports whether the caller is inside a Native call on this branch.
func (b *branch) inNative() bool {
	outer, inside := natives.Current()
	return inside && b != nil && outer.q == b.q
}

// recordNative has the driver capture what call enqueues on the companion stream.
func (w *work) recordNative(call func(stream uintptr) error) (err error) {
	b := w.q.capture
	q, err := b.realStream()
	if err != nil {
		return err
	}
	if slices.ContainsFunc(w.holds, func(h hold) bool { return h.buffer.memory.placeholder != nil }) {
		return unsupported("an allocation node has no address until its graph is instantiated; use Stream.Alloc")
	}
	if b.inNative() {
		return call(q.handle)
	}
	b.native.Lock()
	defer b.native.Unlock()
	if err := q.stream.BeginFragment(); err != nil {
		return err
	}
	w.inFragment = true
	defer func() {
		err = multierr.Append(err, w.endFragment())
		w.recorder.kind = NativeNode
	}()
	natives.Run(w, func() { err = call(q.handle) })
	return err
}

func (w *work) endFragment() error {
	if !w.inFragment {
		return invalid("the recording of this Native call broke off earlier")
	}
	w.inFragment = false
	fragment, err := w.q.capture.companion.stream.EndFragment()
	if err != nil {
		return fmt.Errorf("the library did something that a graph cannot record: %w", err)
	}
	if fragment != nil {
		return w.recorder.record(NativeNode, &driver.Recorded{Fragment: fragment})
	}
	return nil
}

// interrupt puts a call that was made inside w's Native function between what the library enqueued before and after.
func (w *work) interrupt(inner *work) error {
	if inner.recorder.function != nil || inner.recorder.nested != nil {
		return unsupported("%s cannot be recorded inside a Native call", inner.name)
	}
	if err := w.endFragment(); err != nil {
		return err
	}
	w.recorder.ops, inner.recorder.ops = append(w.recorder.ops, inner.recorder.ops...), nil
	for _, h := range inner.holds {
		w.share(h)
	}
	err := w.q.capture.companion.stream.BeginFragment()
	w.inFragment = err == nil
	return err
}

// realStream returns the branch's companion, which lasts until the work of every graph with these steps is done.
func (b *branch) realStream() (*queue, error) {
	r := b.recording
	r.mu.Lock()
	defer r.mu.Unlock()
	if b.companion != nil {
		return b.companion, nil
	}
	if r.ended {
		return nil, errClosed(b.q.kind)
	}
	stream, err := r.dev.ctx.NewStream(0)
	if err != nil {
		return nil, err
	}
	q, keeper := newQueue(stream), new(resource)
	q.companion = true
	s, err := r.dev.openStream(q)
	if err != nil {
		return nil, err
	}
	// The Device is pinned, so it closes neither of these, and they are closed but held from the start.
	q.uses.Retain()
	err = r.dev.register(keeper, "capture's stream", releaseFunc(func() error {
		keeper.afterUsers(func() error {
			q.release()
			return nil
		})
		return nil
	}))
	r.plan.extras = append(r.plan.extras, (&step{dev: r.dev, holds: []hold{{resource: keeper}}}).start())
	b.companion = q
	return q, multierr.Combine(err, s.Close(), keeper.close())
}
