package graph

import (
	"fmt"
	"slices"

	"go.uber.org/multierr"

	"github.com/gocudacore/cuda/internal/core"
	"github.com/gocudacore/cuda/internal/driver"
	"github.com/gocudacore/cuda/internal/errclass"
	"github.com/gocudacore/cuda/internal/sys/goroutine"
)

// nativeCalls gives the goroutines inside a Native call of a capture its Work.
var nativeCalls goroutine.Scope[*core.Work]

// nativeWork returns the Native call on this branch that the caller is inside, or nil.
func (b *branch) nativeWork() *core.Work {
	if outer, inside := nativeCalls.Current(); inside && outer.Queue == b.q {
		return outer
	}
	return nil
}

func (b *branch) InNative() bool { return b.nativeWork() != nil }

func (r *recorder) Native(w *core.Work, enqueue func(*core.Queue) error) (err error) {
	b := w.Queue.Capture.(*branch)
	q, err := b.NativeQueue()
	if err != nil {
		return err
	}
	if slices.ContainsFunc(w.Holds, usesPlaceholder) {
		return core.ErrNoAddress
	}
	if b.InNative() {
		return enqueue(q)
	}
	b.nativeCall.Lock()
	defer b.nativeCall.Unlock()
	if err := q.Driver.BeginFragment(); err != nil {
		return err
	}
	r.kind, r.inFragment = Native, true
	defer func() { err = multierr.Append(err, r.endFragment(q)) }()
	nativeCalls.Run(w, func() { err = enqueue(q) })
	return err
}

func (r *recorder) endFragment(q *core.Queue) error {
	if !r.inFragment {
		return errclass.Invalid("the recording of this Native call broke off earlier")
	}
	r.inFragment = false
	fragment, err := q.Driver.EndFragment()
	if err != nil {
		return fmt.Errorf("the library did something that a graph cannot record: %w", err)
	}
	if fragment != nil {
		return r.record(Native, &driver.Recorded{Fragment: fragment})
	}
	return nil
}

// addInsideNative puts a call that was made inside outer's function between what the library enqueues before and after.
func (b *branch) addInsideNative(outer, inner *core.Work) error {
	to, from := recorderOf(outer), recorderOf(inner)
	if from.call != nil || from.bodies != nil {
		return errclass.Unsupported("%s cannot be recorded inside a Native call", inner.Name)
	}
	if err := to.endFragment(b.native); err != nil {
		return err
	}
	to.ops, from.ops = append(to.ops, from.ops...), nil
	for _, h := range inner.Holds {
		outer.Share(h)
	}
	err := b.native.Driver.BeginFragment()
	to.inFragment = err == nil
	return err
}

// NativeQueue makes the queue at first need. It lasts until the work of every graph with these steps is done.
func (b *branch) NativeQueue() (*core.Queue, error) {
	r := b.recording
	r.mu.Lock()
	defer r.mu.Unlock()
	if b.native != nil {
		return b.native, nil
	}
	if r.ended {
		return nil, errclass.Closed(b.q.Noun)
	}
	q, err := r.dev.NewNativeQueue()
	if err != nil {
		return nil, err
	}
	// The plan holds keeper, whose users are the streams that launch it, and keeper holds q. The Device is pinned, so
	// it closes neither meanwhile. Both are closed here, to be released with the last hold.
	keeper := new(core.Resource)
	q.Uses.Retain()
	err = r.dev.RegisterFunc(keeper, "capture's stream", func() error {
		q.Release()
		return nil
	})
	r.plan.keep(core.Hold{Resource: keeper})
	b.native = q
	return q, multierr.Combine(err, q.Close(), keeper.Close())
}
