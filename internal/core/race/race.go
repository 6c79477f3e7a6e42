// Package race finds uses of device memory that nothing orders, by vector clocks.
//
// What it reports is always a race. To keep its memory bounded it forgets, and so may miss one, in two cases:
// an allocation has more than maxRecords distinct uses that the host has not waited for, or more than
// maxRetired streams were closed with work that the host has not waited for.
package race

import (
	"slices"
	"sync"
)

// A Detector knows which operations come before which. All who share memory or events must share one.
// It and its timelines are safe for concurrent use.
type Detector struct {
	streams streams

	mu sync.Mutex
	// host is what the host has waited for. Its length is the number of slots.
	host clock
	// retired holds the last operation of each closed timeline whose slot is still free, oldest first.
	retired []epoch
}

// An epoch names an operation by its timeline's slot and its number. A timeline that reuses a slot continues its numbers, so
// that old clocks stay valid.
type epoch struct {
	slot int
	tick uint64
}

// A clock holds, for each slot, the last operation that is known to come before.
type clock []uint64

const maxRetired = 256

// NewDetector returns a Detector with no timelines.
func NewDetector() *Detector { return &Detector{} }

// NewTimeline starts a sequence of operations that run in order: a stream.
func (d *Detector) NewTimeline(name string) *Timeline {
	d.mu.Lock()
	defer d.mu.Unlock()
	t := &Timeline{detector: d, name: name}
	// Reusing a slot orders this timeline after the closed one, which is true already if the host has waited for that.
	i := slices.IndexFunc(d.retired, d.host.includes)
	if i < 0 && len(d.retired) > maxRetired {
		i = 0
	}
	if i < 0 {
		t.last.slot = len(d.host)
		d.host = append(d.host, 0)
	} else {
		t.last = d.retired[i]
		d.retired = slices.Delete(d.retired, i, i+1)
	}
	return t
}

// HostSaw notes that the host has waited for m, so that whatever is enqueued from now on, anywhere, comes after it.
func (d *Detector) HostSaw(m Mark) {
	if m.detector != d {
		return
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.host.join(m)
}

// A Timeline is a stream as the Detector sees it.
type Timeline struct {
	detector *Detector
	name     string
	last     epoch
	// waited is shared with marks, so it is replaced and never changed.
	waited clock
	closed bool
}

// A Mark is a point on a timeline: an event. The zero Mark comes after nothing.
type Mark struct {
	detector *Detector
	last     epoch
	waited   clock
}

// Mark returns the point after all that t has done and waited for so far.
func (t *Timeline) Mark() Mark {
	t.detector.mu.Lock()
	defer t.detector.mu.Unlock()
	return t.mark()
}

// Wait puts t's later operations after m.
func (t *Timeline) Wait(m Mark) {
	d := t.detector
	if m.detector != d {
		return
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	waited := make(clock, len(d.host))
	copy(waited, t.waited)
	waited.join(m)
	t.waited = waited
}

// Close ends t. Its operations still conflict with later ones and its marks stay good, but it records no more.
func (t *Timeline) Close() {
	d := t.detector
	d.mu.Lock()
	defer d.mu.Unlock()
	if !t.closed {
		t.closed = true
		d.retired = append(d.retired, t.last)
	}
}

func (t *Timeline) mark() Mark { return Mark{detector: t.detector, last: t.last, waited: t.waited} }

// follows reports whether t's next operation comes after e.
func (t *Timeline) follows(e epoch) bool {
	return e.slot == t.last.slot || t.waited.includes(e) || t.detector.host.includes(e)
}

func (c clock) includes(e epoch) bool { return e.slot < len(c) && e.tick <= c[e.slot] }

// join raises c to include m. c must have an entry for every slot.
func (c clock) join(m Mark) {
	for slot, tick := range m.waited {
		c[slot] = max(c[slot], tick)
	}
	c[m.last.slot] = max(c[m.last.slot], m.last.tick)
}
