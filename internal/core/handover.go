package core

import (
	"cmp"
	"context"
	"reflect"

	"github.com/gocudacore/cuda/internal/core/order"
	"github.com/gocudacore/cuda/internal/driver"
	"github.com/gocudacore/cuda/internal/errclass"
)

// WithHost waits for b's work, and calls f with what HostSlice would return.
func (b *Buffer) WithHost(ctx context.Context, elem reflect.Type, f func(slice any) error) error {
	switch {
	case ctx == nil:
		return errclass.Nil("context")
	case f == nil:
		return errclass.Nil("function")
	case InHostFunction():
		return errHostFunction
	}
	slice, err := b.holdForHost(elem)
	if err != nil {
		return err
	}
	defer b.Release()
	if err := cmp.Or(ctx.Err(), b.Memory.CheckWritable()); err != nil {
		return err
	}
	if b.Count == 0 || b.Unordered {
		return f(slice)
	}
	return b.useOnHost(ctx, func() error { return f(slice) })
}

// useOnHost runs f as a write of b: after the work on its bytes, and before any that is enqueued meanwhile.
func (b *Buffer) useOnHost(ctx context.Context, f func() error) error {
	d, mode := b.Life.Dev, order.Write
	c := &order.Call{Timeline: d.gpu.streams.NewTimeline("the host"), Kind: order.Host}
	if d.Options.DetectRaces {
		c.Op, mode = &order.Op{Name: "WithHost", Site: order.CallSite()}, mode|order.Report
	}
	c.Accesses = b.appendAccesses(nil, mode)
	drop := func() {
		if c.Open() {
			_ = c.End(order.Dropped) // It leaves nothing to wait for, and no error.
		}
	}
	defer drop()
	// The long wait is with the call closed, as other calls block while it is open and not yet running.
	for _, last := range []bool{false, true} {
		if last || !c.Look() { // Look leaves it to begin to report a race, or to wait for a call in progress.
			if err := begin(ctx, c, nil); err != nil {
				return err
			}
		}
		if !last {
			drop()
			if err := d.withProducer(b.Memory.producer, func(s driver.Stream, _ driver.Context) error { return s.Sync(ctx) }); err != nil {
				return err
			}
		}
		for _, p := range c.Needs {
			if from := d.gpu.streams.find(p.Timeline); from != nil {
				if err := from.wait(ctx, p); err != nil {
					return err
				}
			}
			order.Mark{Point: p}.HostSaw() // also if its stream is closed and done
		}
	}
	if q := b.Life.latest.Load(); q != nil && q.finished() { // It is no longer waited for, even if it faulted.
		if err := d.Ctx.Err(); err != nil {
			return err
		}
	}
	if err := cmp.Or(c.Failures(), d.abortFailure(b.Life.Users(nil)...)); err != nil {
		return err
	}
	c.Run()
	return f()
}

// WaitForUsers blocks until the work that uses b's allocation, on any stream, is done. The caller holds b.
func (b *Buffer) WaitForUsers(ctx context.Context) error {
	for _, q := range b.Life.Users(nil) {
		if err := q.Wait(ctx); err != nil {
			return err
		}
	}
	d := b.Life.Dev
	d.gpu.streams.SawFinished()
	return d.withProducer(b.Memory.producer, func(stream driver.Stream, _ driver.Context) error { return stream.Sync(ctx) })
}

// Precede makes another library's stream wait for the work on b. The caller holds b.
func (b *Buffer) Precede(consumer driver.Stream) error {
	for _, q := range b.Life.Users(nil) {
		if err := q.Precede(consumer); err != nil {
			return err
		}
	}
	return b.Life.Dev.withProducer(b.Memory.producer, func(theirs driver.Stream, home driver.Context) error {
		return orderAfter(home, theirs, consumer)
	})
}

// joinUsers makes the stream that used b last wait for the others, and returns its handle. If that stream might not
// last, the Device's takes its place.
func (b *Buffer) joinUsers() (handle uintptr, err error) {
	users := b.Life.Users(nil)
	if len(users) == 0 {
		return b.Memory.producer.Handle, nil
	}
	q := users[0]
	if q.Borrowed != nil || q.Uses.Closed() || q.IsPrivate() || q.Dev.gpu != b.Life.Dev.gpu {
		q = b.Life.Dev.Stream.State
	}
	err = q.whileAlive(func() (err error) {
		if handle, err = q.Handle(true); err != nil {
			return err
		}
		for _, other := range users {
			if other == q {
				continue
			}
			m := other.ownPart(other.Mark())
			if err := other.Precede(q.Driver); err != nil {
				return err
			}
			q.shared.Wait(m)
		}
		return b.Life.UsedOn(q)
	})
	return handle, err
}
