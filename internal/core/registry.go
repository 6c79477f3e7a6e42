package core

import (
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/gocudacore/cuda/internal/errclass"
)

// A registry lists a Device's resources, from Register until Retire.
type registry struct {
	mu     sync.Mutex
	newest *Resource
	queues map[*Queue]struct{}
	// pinned counts the captures and Native calls in progress, during which the Device cannot close.
	pinned  int
	closing atomic.Bool
}

// add lists r, and reports whether the Device is still open.
func (g *registry) add(r *Resource) (open bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if r.older = g.newest; r.older != nil {
		r.older.newer = r
	}
	g.newest = r
	if q, ok := r.owner.(*Queue); ok && !q.native {
		g.queues[q] = struct{}{}
	}
	return !g.closing.Load()
}

// remove reports whether r was the last. The Device is a resource itself, so that happens only after its Close.
func (g *registry) remove(r *Resource) (last bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if r.older != nil {
		r.older.newer = r.newer
	}
	if r.newer != nil {
		r.newer.older = r.older
	} else {
		g.newest = r.older
	}
	r.older, r.newer = nil, nil
	if q, ok := r.owner.(*Queue); ok {
		delete(g.queues, q)
	}
	return g.newest == nil
}

// close refuses new resources, and reports whether it is the first call to do so.
func (g *registry) close() (first bool, err error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.pinned > 0 {
		return false, errclass.Invalid("a capture or a Native call is running; close the Device after it returns")
	}
	return !g.closing.Swap(true), nil
}

// pin keeps the Device open until unpin.
func (g *registry) pin() error {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.closing.Load() {
		return errclass.Closed("Device")
	}
	g.pinned++
	return nil
}

func (g *registry) unpin() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.pinned--
}

// Resources lists those that are not yet retired, oldest first. The first is the Device's own, until its Close ends.
func (d *Device) Resources() (all []*Resource) {
	d.registry.mu.Lock()
	defer d.registry.mu.Unlock()
	for r := d.registry.newest; r != nil; r = r.older {
		all = append(all, r)
	}
	slices.Reverse(all)
	return all
}

// Queues lists the streams that may have work, closed ones too.
func (d *Device) Queues() []*Queue {
	d.registry.mu.Lock()
	defer d.registry.mu.Unlock()
	return slices.Collect(maps.Keys(d.registry.queues))
}
