package core

import (
	"errors"
	"fmt"

	"github.com/gocudacore/cuda/internal/core/order"
	"github.com/gocudacore/cuda/internal/driver"
	"github.com/gocudacore/cuda/internal/errclass"
	"github.com/gocudacore/cuda/internal/sys/goroutine"
)

var (
	hostFunctions   goroutine.Scope[struct{}]
	errHostFunction = errclass.Invalid("a function given to Stream.Call cannot use the device, whose stream is waiting for it")
)

// InHostFunction reports whether the caller is inside a function given to Stream.Call.
func InHostFunction() bool { return hostFunctions.Inside() }

// Call enqueues or records a host function.
func (w *Work) Call(reads, writes []*Buffer, f func() error) error {
	if f == nil {
		return errclass.Nil("function")
	}
	w.callsGo, w.Replaces = true, true
	if err := w.useAll(reads, writes); err != nil {
		return err
	}
	if err := w.RefuseInConditional("a host function"); err != nil {
		return err
	}
	if w.Queue.Capture != nil {
		w.Recorder.Call(f)
		return w.Prepare()
	}
	task := w.NewTask()
	if err := w.Prepare(); err != nil {
		return err
	}
	return w.Queue.Driver.Call(&driver.HostFunc{Run: func() { task.RunHostFunction(f) }})
}

// RunHostFunction gives f a goroutine of its own, so that the stream goes on after a runtime.Goexit.
func (t *Task) RunHostFunction(f func() error) {
	done := make(chan error)
	go func() {
		err := errors.New("a host function called runtime.Goexit")
		defer func() { done <- err }()
		hostFunctions.Run(struct{}{}, func() { err = Recovering("a host function", f) })
	}()
	t.Done(<-done)
}

// Native calls f now, with the context current, to enqueue a C library's work. lasting is as for Queue.Handle.
func (w *Work) Native(reads, writes []*Buffer, lasting bool, f func(stream uintptr) error) error {
	if f == nil {
		return errclass.Nil("function")
	}
	if err := w.useAll(reads, writes); err != nil {
		return err
	}
	d := w.Queue.Dev
	if err := d.registry.pin(); err != nil {
		return err
	}
	defer d.registry.unpin()
	if w.Queue.Capture == nil {
		w.call.Kind, w.needsOrder = order.Native, true
	}
	if err := w.Prepare(); err != nil {
		return err
	}
	return w.OnRealQueue(func(q *Queue) error {
		handle, err := q.Handle(lasting)
		if err != nil {
			return err
		}
		return q.Driver.Native(func() error { return f(handle) })
	})
}

// OnRealQueue calls enqueue with the prepared work's stream or, in a capture, with one whose work the driver records.
func (w *Work) OnRealQueue(enqueue func(*Queue) error) error {
	if w.Queue.Capture != nil {
		return w.Recorder.Native(w, enqueue)
	}
	return enqueue(w.Queue)
}

func (w *Work) useAll(reads, writes []*Buffer) error {
	for i, buffers := range [][]*Buffer{reads, writes} {
		for j, b := range buffers {
			if err := w.UseReachable(b, i == 1); err != nil {
				return fmt.Errorf("%s[%d]: %w", [...]string{"reads", "writes"}[i], j, err)
			}
		}
	}
	return nil
}
