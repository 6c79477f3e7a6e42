package race

import (
	"slices"
	"sync"
	"sync/atomic"

	"github.com/gocudacore/cuda/internal/arrays/strides"
)

// A History remembers the uses of one allocation that may still be running. The zero value is ready. It belongs to the first
// Detector that uses it, and other Detectors ignore it.
type History struct {
	detector atomic.Pointer[Detector]
	records  []record // oldest first, under the detector's lock
}

// An Access is an operation's use of one array.
type Access struct {
	History *History
	// Address is that of the first element.
	Address uintptr
	Layout  strides.Layout
	Write   bool
}

// An Op names an operation, and the line of Go that asked for it.
type Op struct{ Name, Site string }

// A Conflict is a pair of unordered operations that share memory, which at least one of them writes.
type Conflict struct {
	Earlier, Later                 Op
	EarlierWrites, LaterWrites     bool
	EarlierTimeline, LaterTimeline string
}

// A use is an operation that Use or UseOpen accepted.
type use struct {
	op       Op
	timeline string
	at       epoch
	// open is set while the host is working on the memory. No stream's wait can order an operation after that.
	open bool
}

type record struct {
	*use
	footprint
	write bool
}

const maxRecords = 4096

// Use adds an operation to t, unless one of its accesses conflicts with an earlier one: then it records nothing.
func (t *Timeline) Use(op Op, accesses []Access) *Conflict {
	t.detector.mu.Lock()
	defer t.detector.mu.Unlock()
	return t.add(&use{op: op, timeline: t.name}, accesses)
}

// UseOpen is Use for work that the host itself does. Until done is called, it conflicts with the operations of every
// timeline, t included. After that it counts as waited for by the host. done is never nil, and does nothing after a
// conflict.
func (t *Timeline) UseOpen(op Op, accesses []Access) (conflict *Conflict, done func()) {
	d := t.detector
	d.mu.Lock()
	defer d.mu.Unlock()
	u := &use{op: op, timeline: t.name, open: true}
	if conflict := t.add(u, accesses); conflict != nil {
		return conflict, func() {}
	}
	mark := t.mark()
	var histories []*History
	for _, a := range accesses {
		if a.History.serves(d) {
			histories = append(histories, a.History)
		}
	}
	return nil, sync.OnceFunc(func() {
		d.mu.Lock()
		defer d.mu.Unlock()
		d.host.join(mark)
		for _, h := range histories {
			h.records = slices.DeleteFunc(h.records, func(r record) bool { return r.use == u })
		}
	})
}

func (t *Timeline) add(u *use, accesses []Access) *Conflict {
	if t.closed {
		return nil
	}
	type entry struct {
		history *History
		record  record
	}
	entries := make([]entry, 0, 8)
	for _, a := range accesses {
		if a.Layout.Len() == 0 || !a.History.serves(t.detector) {
			continue
		}
		later := record{use: u, footprint: footprintOf(a), write: a.Write}
		if earlier := a.History.conflict(t, &later); earlier != nil {
			return &Conflict{
				Earlier: earlier.op, EarlierWrites: earlier.write, EarlierTimeline: earlier.timeline,
				Later: u.op, LaterWrites: a.Write, LaterTimeline: t.name,
			}
		}
		entries = append(entries, entry{a.History, later})
	}
	t.last.tick++
	u.at = t.last
	for i := range entries {
		entries[i].history.remember(t, &entries[i].record)
	}
	return nil
}

func (h *History) serves(d *Detector) bool {
	return h != nil && (h.detector.Load() == d || h.detector.CompareAndSwap(nil, d))
}

// conflict returns the latest record that races with t's next access.
func (h *History) conflict(t *Timeline, later *record) *record {
	for i := len(h.records) - 1; i >= 0; i-- {
		if r := &h.records[i]; (r.write || later.write) && (r.open || !t.follows(r.at)) && r.overlaps(&later.footprint) {
			return r
		}
	}
	return nil
}

// remember adds a record. It drops those that the host has waited for, and those that the new one makes redundant because
// whatever races with them races with it too.
func (h *History) remember(t *Timeline, later *record) {
	h.records = slices.DeleteFunc(h.records, func(r record) bool {
		return !r.open && (t.detector.host.includes(r.at) ||
			(later.write || !r.write) && later.covers(&r.footprint) && t.follows(r.at))
	})
	if len(h.records) >= maxRecords {
		if oldest := slices.IndexFunc(h.records, func(r record) bool { return !r.open }); oldest >= 0 {
			h.records = slices.Delete(h.records, oldest, oldest+1)
		}
	}
	h.records = append(h.records, *later)
}

// A footprint is a set of bytes. It shares nothing with the Access, whose slices may point into a Buffer
// that must be free to become garbage.
type footprint struct {
	lo, hi uintptr
	// strided is nil where the bytes are the whole range.
	strided *stridedBytes
}

type stridedBytes struct {
	first  uintptr
	layout strides.Layout
}

func footprintOf(a Access) footprint {
	lo, hi := a.Layout.Extent()
	f := footprint{lo: a.Address + uintptr(lo), hi: a.Address + uintptr(hi)}
	if hi-lo != a.Layout.Len()*a.Layout.Elem || a.Layout.SelfOverlaps() {
		f.strided = &stridedBytes{first: a.Address, layout: a.Layout.Coalesce()}
	}
	return f
}

// overlaps reports false if the search for a shared byte gives up, since a false report would stop a correct program.
func (f *footprint) overlaps(other *footprint) bool {
	if f.hi <= other.lo || other.hi <= f.lo {
		return false
	}
	a, b := f.bytes(), other.bytes()
	return strides.SurelyOverlap(a.first, a.layout, b.first, b.layout)
}

// covers reports whether f holds all of other. It may wrongly report false, which only keeps one record more.
func (f *footprint) covers(other *footprint) bool {
	if f.lo > other.lo || f.hi < other.hi {
		return false
	}
	a, b := f.strided, other.strided
	return a == nil || b != nil && a.first == b.first && a.layout.Elem == b.layout.Elem &&
		slices.Equal(a.layout.Shape, b.layout.Shape) && slices.Equal(a.layout.Strides, b.layout.Strides)
}

func (f *footprint) bytes() stridedBytes {
	if f.strided != nil {
		return *f.strided
	}
	return stridedBytes{first: f.lo, layout: strides.Layout{Elem: int(f.hi - f.lo)}}
}
