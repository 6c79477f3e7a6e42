package cuda

import (
	"slices"
	"sync/atomic"

	"go.uber.org/multierr"

	"github.com/gocudacore/cuda/internal/core/race"
	"github.com/gocudacore/cuda/internal/sys/usecount"
)

// A resource is the lifetime of something that a Device owns. Calls and graphs hold it; streams that used it
// are remembered; and once it is closed and nobody holds it, its owner releases it after those streams' work.
//
// The Device lists the resource and not the public object, so that one can be collected.
type resource struct {
	uses usecount.Count
	dev  *Device
	userSet

	kind  string // the public type
	site  string // the line that made it, under DetectRaces
	owner releaser
	// arrival is the point in a stream from which memory exists.
	arrival *arrival

	older, newer *resource
}

// A releaser gives back what a resource stands for, and calls retire when that is done, now or later.
// It does not block.
type releaser interface{ releaseResource() error }

type releaseFunc func() error

func (f releaseFunc) releaseResource() error { return f() }

// register starts r's life. The caller holds the Device, or something made from it. If the Device is closing,
// register closes r, so that its owner releases it either way.
func (d *Device) register(r *resource, kind string, owner releaser) error {
	r.dev, r.kind, r.owner = d, kind, owner
	if d.options.DetectRaces {
		r.site = race.CallSite()
	}
	if open := d.registry.add(r); !open {
		return multierr.Append(errClosed("Device"), r.close())
	}
	return nil
}

// retire ends r's life, and the Device's with the last one.
func (r *resource) retire() (err error) {
	r.forgetEarlier()
	if r.arrival != nil {
		err = r.arrival.leave()
	}
	if r.dev.registry.remove(r) {
		return multierr.Append(err, r.dev.finish())
	}
	return err
}

// acquire holds r until release.
func (r *resource) acquire() error {
	if inHostFunction() {
		return errHostFunction
	}
	if !r.uses.Acquire() {
		return r.closedError()
	}
	return nil
}

func (r *resource) closedError() error {
	if r.dev.registry.closing.Load() {
		return errClosed("Device")
	}
	return errClosed(r.kind)
}

func (r *resource) release() {
	if r.uses.Release() {
		r.letGoUnasked()
	}
}

func (r *resource) letGoUnasked() { r.dev.report("closing a "+r.kind, r.letGo()) }

func (r *resource) close() error {
	_, err := r.closeFirst()
	return err
}

// closeFirst is close, and reports whether r was open until now.
func (r *resource) closeFirst() (first bool, err error) {
	first, last := r.uses.Close()
	if last {
		err = r.letGo()
	}
	return first, err
}

// letGo releases r, after any express launch that may have found it open.
func (r *resource) letGo() error {
	var room [2]*queue
	users := r.users(room[:0])
	if !slices.ContainsFunc(users, func(q *queue) bool { return q.express.busy() }) {
		return r.releaseNow()
	}
	r.dev.chores.Add(1)
	step := countdown(len(users), func() {
		defer r.dev.chores.Add(-1)
		r.dev.report("closing a "+r.kind, r.releaseNow())
	})
	for _, q := range users {
		q.express.follow(step)
	}
	return nil
}

func (r *resource) releaseNow() error {
	if !inHostFunction() {
		return unlessLost(r.owner.releaseResource())
	}
	// A stream waits for the caller, so the driver must not be made to wait for the stream.
	r.dev.chores.Add(1)
	go func() {
		defer r.dev.chores.Add(-1)
		r.dev.report("closing a "+r.kind, r.owner.releaseResource())
	}()
	return nil
}

// countdown returns a function whose nth call calls f.
func countdown(n int, f func()) func() {
	var calls atomic.Int64
	return func() {
		if calls.Add(1) == int64(n) {
			f()
		}
	}
}

// usedOn notes that q is about to get work that uses r. The caller holds r.
func (r *resource) usedOn(q *queue) error {
	if r.arrival != nil && !r.knows(q) {
		if err := r.arrival.precede(q); err != nil {
			return err
		}
	}
	r.addUser(q)
	return nil
}

// afterUsers runs free, which may block, once the work that uses r is done, and then retires r.
func (r *resource) afterUsers(free func() error) {
	users := r.users(nil)
	chores := 1
	for _, q := range users {
		if q.dev != r.dev {
			chores = 0
		}
	}
	r.dev.chores.Add(chores)
	step := countdown(len(users)+1, func() {
		go func() {
			defer r.dev.chores.Add(-chores)
			r.dev.report("closing a "+r.kind, multierr.Append(free(), r.retire()))
		}()
	})
	for _, q := range users {
		q.after(step)
	}
	step()
}
