// Package order works out which uses of memory have to wait for which, by vector clocks.
//
// Each stream has a Timeline, which marks cut into periods. Each allocation has a History of the bytes that each timeline
// read and wrote, and in which period. A use must follow every earlier one that shares a byte with it, if either writes.
// Where no wait has seen to that, the caller is told to add one, or to report a race.
//
// What is reported is always a race. To stay bounded a History merges old uses, which can only add a wait.
package order

import (
	"cmp"
	"slices"
	"sync"
	"sync/atomic"
)

// A Tracker is shared by all the streams that can wait for each other. The zero value is ready. It and all that is made
// from it are safe for concurrent use.
type Tracker struct {
	// mu guards the rest, and the detail of every History.
	mu sync.Mutex
	// slots finds the timeline of a Stamp. The first is unused.
	slots     []*Timeline
	freeSlots []int
	// count numbers timelines, calls and records.
	count uint64
	// finished holds the ends of closed streams that the host has not waited for, oldest first.
	finished []Mark
	// stalls holds, for each timeline, its latest period with work that may be waiting for the program.
	stalls map[*Timeline]Stamp
	// nesting counts the open calls that run users' code, by goroutine.
	nesting map[uintptr]int
	// natives are the Native calls whose functions are running.
	natives      []*Call
	spareDetails []*detail
	// doubts are those that may be withholding marks.
	doubts []*Doubt
}

// A Stamp names a period: its timeline's slot, and its number there. A timeline that reuses a slot continues its numbers.
// The lowest bit is free, to say that a use wrote.
type Stamp uint64

const (
	wrote     Stamp = 1
	onePeriod Stamp = 2
	slotShift       = 50
	maxSlots        = 1 << (64 - slotShift)

	// NoPeriod is one that no Memo ever has.
	NoPeriod = onePeriod

	maxFinished = 256
)

// A Timeline is a sequence of uses that run in order: a stream.
type Timeline struct {
	// period is open. The host has waited for all up to seen. used is the latest that has a use.
	period, seen, used atomicStamp
	// waited is shared with marks, so it is replaced and never changed.
	waited atomic.Pointer[clock]
	branch atomic.Pointer[Branch]
	// doubts is replaced, under the tracker's lock, and never changed.
	doubts atomic.Pointer[[]*Doubt]

	tracker *Tracker
	id      uint64
	name    string
}

// NewTimeline starts a timeline whose uses all go through a Call. name describes it in a Conflict.
func (tr *Tracker) NewTimeline(name string) *Timeline {
	tr.mu.Lock()
	defer tr.mu.Unlock()
	return tr.newTimeline(name)
}

func (tr *Tracker) newTimeline(name string) *Timeline {
	t := &Timeline{tracker: tr, id: tr.next(), name: name}
	t.period.raise(onePeriod)
	return t
}

// NewQuickTimeline starts a timeline that allows TryUse too, unless thousands are open.
func (tr *Tracker) NewQuickTimeline(name string) *Timeline {
	tr.mu.Lock()
	defer tr.mu.Unlock()
	t, slot := tr.newTimeline(name), max(1, len(tr.slots))
	last := Stamp(slot) << slotShift
	if n := len(tr.freeSlots); n > 0 {
		slot, tr.freeSlots = tr.freeSlots[n-1], tr.freeSlots[:n-1]
		last = tr.slots[slot].seen.load()
	} else if slot == maxSlots {
		return t
	} else {
		tr.slots = append(tr.slots, make([]*Timeline, slot+1-len(tr.slots))...)
	}
	tr.slots[slot] = t
	t.seen.raise(last)
	t.period.raise(last + onePeriod)
	return t
}

func (tr *Tracker) next() uint64 {
	tr.count++
	return tr.count
}

// Quick reports whether t allows TryUse.
func (t *Timeline) Quick() bool { return t.Period()>>slotShift != 0 }

// Period returns the open period.
func (t *Timeline) Period() Stamp { return t.period.load() }

// UsedAfter reports whether t has a use in a period after this one, which the host has not waited for.
func (t *Timeline) UsedAfter(period Stamp) bool { return t.used.load() > max(period, t.seen.load()) }

// Close ends a timeline whose work is done, so that nothing waits for it any more.
func (t *Timeline) Close() {
	tr, last := t.tracker, t.Mark().Period
	t.seen.raise(last)
	t.waited.Store(nil)
	tr.mu.Lock()
	defer tr.mu.Unlock()
	if delete(tr.stalls, t); t.Quick() {
		tr.freeSlots = append(tr.freeSlots, int(last>>slotShift))
	}
}

// Finished notes that a closed stream's work is done. The program has not waited for it, so it counts as waited for only from SawFinished
// on, or when many more have finished.
func (tr *Tracker) Finished(end Mark) {
	tr.mu.Lock()
	defer tr.mu.Unlock()
	if tr.finished = append(tr.finished, end); len(tr.finished) > maxFinished {
		tr.finished[0].HostSaw()
		tr.finished = slices.Delete(tr.finished, 0, 1)
	}
}

// SawFinished is for a wait that would have included the closed streams, had they still been listed.
func (tr *Tracker) SawFinished() {
	tr.mu.Lock()
	defer tr.mu.Unlock()
	for _, m := range tr.finished {
		m.HostSaw()
	}
	tr.finished = nil
}

// A Point is the end of one period of a timeline.
type Point struct {
	Timeline *Timeline
	Period   Stamp
}

// Seen reports whether the host has waited for p.
func (p Point) Seen() bool { return p.Period <= p.Timeline.seen.load() }

// FirstUnseen returns the earliest Point of t that the host has not waited for.
func (t *Timeline) FirstUnseen() Point { return Point{t, t.seen.load() + onePeriod} }

// A Mark is a Point with all that its timeline had waited for: an event. The zero Mark comes after nothing.
type Mark struct {
	Point
	waited *clock
}

// Mark ends the open period. The event that it stands for must be recorded afterwards, and after every enqueue that
// relies on a TryUse or a Memo of that period.
func (t *Timeline) Mark() Mark {
	waited := t.waited.Load()
	return Mark{Point{t, Stamp(t.period.Add(uint64(onePeriod))) - onePeriod}, waited}
}

// HostSaw notes that the host has waited for m, so that whatever is enqueued from now on, anywhere, comes after it.
func (m Mark) HostSaw() {
	if m.Timeline == nil || m.withhold(m.Point) || slices.ContainsFunc(m.waited.points(), m.withhold) {
		return
	}
	if m.Timeline.seen.raise(m.Period); m.waited != nil {
		for _, p := range *m.waited {
			p.Timeline.seen.raise(p.Period)
		}
		m.Timeline.waited.CompareAndSwap(m.waited, nil)
	}
}

// Includes reports whether m is p, or comes after it.
func (m Mark) Includes(p Point) bool {
	return m.Timeline == p.Timeline && p.Period <= m.Period || m.waited.includes(p)
}

// Wait puts t's later uses after m. The stream's own wait must be enqueued first.
func (t *Timeline) Wait(m Mark) {
	if m.Timeline == nil || m.Timeline == t {
		return
	}
	for {
		old := t.waited.Load()
		if t.waited.CompareAndSwap(old, old.join(m)) {
			return
		}
	}
}

// A clock holds the latest Point of each timeline that is known to come before, sorted by timeline. nil is empty.
type clock []Point

func byTimeline(a, b Point) int { return cmp.Compare(a.Timeline.id, b.Timeline.id) }

func (c *clock) points() []Point {
	if c == nil {
		return nil
	}
	return *c
}

func (c *clock) includes(p Point) bool {
	i, found := slices.BinarySearchFunc(c.points(), p, byTimeline)
	return found && p.Period <= (*c)[i].Period
}

// join leaves out what the host has seen, so that a clock is as long as the streams that are busy.
func (c *clock) join(m Mark) *clock {
	a, b := c.points(), m.waited.points()
	joined := new(struct {
		clock
		room [3]Point // spares most clocks a second allocation
	})
	all := clock(joined.room[:0])
	if n := len(a) + len(b) + 1; n > 2*len(joined.room) {
		all = make(clock, 0, n)
	}
	for len(a)+len(b) > 0 {
		var p Point
		if len(b) == 0 || len(a) > 0 && a[0].Timeline.id <= b[0].Timeline.id {
			p, a = a[0], a[1:]
		} else {
			p, b = b[0], b[1:]
		}
		all = all.insert(len(all), p)
	}
	i := len(all)
	for i > 0 && all[i-1].Timeline.id > m.Timeline.id {
		i--
	}
	joined.clock = all.insert(i, m.Point)
	return &joined.clock
}

// insert puts p at index i, unless the Point before that is of its timeline.
func (c clock) insert(i int, p Point) clock {
	switch {
	case p.Seen():
	case i > 0 && c[i-1].Timeline == p.Timeline:
		c[i-1].Period = max(c[i-1].Period, p.Period)
	case i == len(c):
		return append(c, p)
	default:
		return slices.Insert(c, i, p)
	}
	return c
}

// A Branch is one of a set of timelines that the user drew side by side, so that no wait is added between them.
type Branch struct {
	set    uint64
	parent *Branch
}

// Fork makes a set of branches of t.
func (t *Timeline) Fork(branches []*Timeline) {
	t.tracker.mu.Lock()
	defer t.tracker.mu.Unlock()
	set := t.tracker.next()
	for _, each := range branches {
		each.branch.Store(&Branch{set, t.branch.Load()})
	}
}

// LeaveBranch undoes Fork.
func (t *Timeline) LeaveBranch() { t.branch.Store(nil) }

// beside reports whether t and other lie within different branches of one set.
func (t *Timeline) beside(other *Timeline) bool {
	for a := t.branch.Load(); a != nil; a = a.parent {
		for b := other.branch.Load(); b != nil; b = b.parent {
			if a.set == b.set {
				return a != b
			}
		}
	}
	return false
}

type atomicStamp struct{ atomic.Uint64 }

func (s *atomicStamp) load() Stamp { return Stamp(s.Load()) }

func (s *atomicStamp) raise(to Stamp) {
	for old := s.Load(); old < uint64(to) && !s.CompareAndSwap(old, uint64(to)); {
		old = s.Load()
	}
}
