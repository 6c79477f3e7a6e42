// Package core is what package cuda's types wrap: devices, lifetimes, streams, memory and launches. Those refer to each
// other, and so share a package. It uses the packages launch, order and turnstile, and the others in this folder use
// it. docs/architecture.md has the design and a glossary.
package core

import (
	"slices"
	"sync/atomic"

	"go.uber.org/multierr"

	"github.com/gocudacore/cuda/internal/core/order"
	"github.com/gocudacore/cuda/internal/errclass"
	"github.com/gocudacore/cuda/internal/sys/usecount"
)

// A Resource is the lifetime of something that a Device owns. Calls and graphs hold it, and it remembers the streams
// that used it. Once it is closed and nobody holds it, its owner releases it after those streams' work.
//
// The Device lists the Resource and not the public object, so that the public object can be collected.
type Resource struct {
	Uses usecount.Count
	Dev  *Device
	userSet

	// Noun names the resource in messages.
	Noun  string
	site  string // the line that made it, under DetectRaces
	owner Releaser
	// allocEvent is the point in a stream from which the resource's memory exists.
	allocEvent *allocEvent

	older, newer *Resource
}

// A Releaser gives back what a Resource stands for, and calls Retire when that is done, now or later. It does not block.
type Releaser interface{ ReleaseResource() error }

// A ReleaseFunc is a function that is a Releaser.
type ReleaseFunc func() error

// ReleaseResource calls f.
func (f ReleaseFunc) ReleaseResource() error { return f() }

// Register starts r's life. The caller holds the Device, or something made from it. If the Device is closing,
// Register closes r, so that its owner releases it either way.
func (d *Device) Register(r *Resource, noun string, owner Releaser) error {
	r.Dev, r.Noun, r.owner = d, noun, owner
	if d.Options.DetectRaces {
		r.site = order.CallSite()
	}
	if open := d.registry.add(r); !open {
		return multierr.Append(errclass.Closed("Device"), r.Close())
	}
	return nil
}

// RegisterFunc is Register for a resource that free releases, once the work that uses it is done. free may block.
func (d *Device) RegisterFunc(r *Resource, noun string, free func() error) error {
	return d.Register(r, noun, ReleaseFunc(func() error { return r.AfterUsers(free) }))
}

// NewCloser returns a Resource that the Device does not list, and whose release only calls f.
func (d *Device) NewCloser(noun string, f func() error) *Resource {
	return &Resource{Dev: d, Noun: noun, owner: ReleaseFunc(f)}
}

// Life returns r, for the types that embed it.
func (r *Resource) Life() *Resource { return r }

// Retire ends r's life, and the Device's if r was its last resource.
func (r *Resource) Retire() (err error) {
	r.forgetUsers()
	if e := r.allocEvent; e != nil {
		r.allocEvent, err = nil, e.leave()
	}
	if r.Dev.registry.remove(r) {
		return multierr.Append(err, r.Dev.finish())
	}
	return err
}

// Acquire holds r until Release.
func (r *Resource) Acquire() error {
	if InHostFunction() {
		return errHostFunction
	}
	if !r.Uses.Acquire() {
		return r.closedError()
	}
	return nil
}

func (r *Resource) closedError() error {
	if r.Dev.registry.closing.Load() {
		return errclass.Closed("Device")
	}
	return errclass.Closed(r.Noun)
}

// Release drops a hold. If r is closed and that was the last, it releases r, and logs a failure.
func (r *Resource) Release() {
	if r.Uses.Release() {
		r.report(r.releaseAfterLaunches())
	}
}

func (r *Resource) report(err error) {
	if err != nil {
		r.Dev.Report("closing a "+r.Noun, err)
	}
}

// Close refuses new holds, and releases r if it has none.
func (r *Resource) Close() error {
	_, err := r.closeFirst()
	return err
}

// closeFirst is Close, and reports whether r was open until now.
func (r *Resource) closeFirst() (first bool, err error) {
	first, last := r.Uses.Close()
	if last {
		err = r.releaseAfterLaunches()
	}
	return first, err
}

// releaseAfterLaunches releases r now, unless a guarded launch may be using it without a hold. See launchGuard.
func (r *Resource) releaseAfterLaunches() error {
	if closingDropped.Inside() {
		r.noteDropped()
	}
	if q := r.onlyUser(); q != nil && !q.guard.busy() {
		return r.releaseNow()
	}
	users := r.Users(nil)
	if !slices.ContainsFunc(users, func(q *Queue) bool { return q.guard.busy() }) {
		return r.releaseNow()
	}
	r.Dev.PendingReleases.Add(1)
	step := countdown(len(users), func() {
		defer r.Dev.PendingReleases.Add(-1)
		r.report(r.releaseNow())
	})
	for _, q := range users {
		q.guard.afterLaunch(step)
	}
	return nil
}

func (r *Resource) releaseNow() error {
	if !InHostFunction() {
		return errclass.UnlessLost(r.owner.ReleaseResource())
	}
	// A stream is waiting for the caller, so the caller must not make a driver call that could wait for that stream.
	r.Dev.PendingReleases.Add(1)
	go func() {
		defer r.Dev.PendingReleases.Add(-1)
		r.report(r.owner.ReleaseResource())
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

// UsedOn notes that q is about to get work that uses r. The caller holds r.
func (r *Resource) UsedOn(q *Queue) error {
	if r.allocEvent != nil && !r.hasUser(q) {
		if err := r.allocEvent.precede(q); err != nil {
			return err
		}
	}
	r.AddUser(q)
	return nil
}

// AfterUsers runs free, which may block, once the work that uses r is done, and then retires r.
// It returns nil at once, which a Releaser can return; a failure is logged.
func (r *Resource) AfterUsers(free func() error) error {
	users, pending := r.Users(nil), 1
	if slices.ContainsFunc(users, func(q *Queue) bool { return q.Dev != r.Dev }) {
		pending = 0 // Device.Close does not wait for another Device's work.
	}
	r.Dev.PendingReleases.Add(pending)
	dropped := closingDropped.Inside()
	step := countdown(len(users)+1, func() {
		release := func() {
			defer r.Dev.PendingReleases.Add(-pending)
			r.report(multierr.Append(free(), r.Retire()))
		}
		if dropped { // What only r held is garbage too, as a Texture's closed Buffer is.
			go closingDropped.Run(struct{}{}, release)
		} else {
			go release()
		}
	})
	for _, q := range users {
		q.after(step)
	}
	step()
	return nil
}
