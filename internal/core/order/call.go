package order

import (
	"slices"

	"github.com/gocudacore/cuda/internal/sys/goroutine"
)

// A Call is one operation, from before it is enqueued until after. While it is open its accesses are claims, and a call
// that conflicts with one lets it end first. So concurrent calls take effect in some order.
//
// Set the exported fields of the first group, and call Begin. While Busy is not nil, wait for it and call Resume. Then
// enqueue the waits in Needs and Hosts, enqueue the operation, and call End.
type Call struct {
	Timeline *Timeline
	Accesses []Access
	// Follows is what the operation itself will wait for.
	Follows []Mark
	// Op names the call in a Conflict. An access with Report needs it.
	Op   *Op
	Kind Kind
	// Stalls is set if the enqueued work may wait for what the program does later.
	Stalls bool
	// Outcomes are those of the operation's parts that may fail after End, leaving what it writes incomplete.
	Outcomes []*Outcome

	// Busy is a call that has to end first.
	Busy *Blocker
	// Needs has a Point for each timeline to wait for.
	Needs []Point
	// Hosts are closed when a use by the host ends, for which the stream must wait.
	Hosts []<-chan struct{}
	// InsideHost is set if the caller itself is inside such a use, and so should wait for the operation.
	InsideHost bool

	state              callState
	number, busyNumber uint64
	// since is the period in which it began.
	since     Stamp
	goroutine uintptr
	changed   chan struct{} // closed when state changes; made at first need
	inherited outcomes
	// followers has the first Point of each timeline that a Native call's function has ordered after its work. Their calls do
	// not wait for it to return, as it may be waiting for them.
	followers []Point
}

// A Kind says who carries a Call out.
type Kind uint8

// The kinds of Call.
const (
	// Plain only enqueues, or waits for its stream.
	Plain Kind = iota
	// Native has users' code enqueue.
	Native
	// Host has users' code work on the memory, after Run. It has a timeline of its own.
	Host
)

type callState uint8

const (
	closed callState = iota
	waiting
	started
	running
)

// A Blocker is an open call, as another sees it.
type Blocker struct {
	// Changed is closed when Resume may succeed.
	Changed <-chan struct{}
	// InUsersCode is set if it runs users' code, or soon may.
	InUsersCode bool
}

// An Op names an operation, and the line of Go that asked for it.
type Op struct{ Name, Site string }

// A Conflict is a pair of unordered operations that share memory, which at least one of them writes.
type Conflict struct {
	Earlier, Later                 Op
	EarlierWrites, LaterWrites     bool
	EarlierTimeline, LaterTimeline string

	number uint64
}

type claim struct {
	call *Call
	Footprint
	mode Mode
}

// Begin opens c, unless it has a Conflict.
func (c *Call) Begin() *Conflict {
	tr := c.Timeline.tracker
	tr.mu.Lock()
	defer tr.mu.Unlock()
	c.number, c.since, c.goroutine = tr.next(), c.Timeline.Period(), goroutine.ID()
	if conflict := c.checkAll(); conflict != nil {
		for i := range c.Accesses {
			tr.shrink(c.Accesses[i].History)
		}
		return conflict
	}
	for _, a := range c.Accesses {
		a.History.detail.claims = append(a.History.detail.claims, claim{c, a.Footprint, a.Mode})
	}
	c.state = waiting
	c.start()
	return nil
}

// Look fills in the results of Begin without opening c, so that no other call has to wait for it. It reports whether they
// are complete, as they are if there is no Conflict and nothing is Busy.
func (c *Call) Look() bool {
	tr := c.Timeline.tracker
	tr.mu.Lock()
	defer tr.mu.Unlock()
	c.goroutine = goroutine.ID()
	conflict := c.checkAll()
	for i := range c.Accesses {
		tr.shrink(c.Accesses[i].History)
	}
	return conflict == nil && c.Busy == nil
}

// Resume looks again, after Busy has changed. What it finds now is waited for, and not reported.
func (c *Call) Resume() {
	tr := c.Timeline.tracker
	tr.mu.Lock()
	defer tr.mu.Unlock()
	op := c.Op
	c.Op = nil
	c.checkAll()
	c.Op = op
	c.start()
}

// Open reports whether c has yet to End.
func (c *Call) Open() bool { return c.state != closed }

// Run starts the users' code of a Host call, whose Needs the host has waited for. Streams now wait for it on the device.
func (c *Call) Run() {
	tr := c.Timeline.tracker
	tr.mu.Lock()
	defer tr.mu.Unlock()
	c.become(running)
}

func (c *Call) start() {
	if c.Busy != nil {
		return
	}
	c.become(started)
	c.inherit()
	if tr := c.Timeline.tracker; c.Kind >= Native {
		if tr.nesting == nil {
			tr.nesting = map[uintptr]int{}
		}
		if tr.nesting[c.goroutine]++; c.Kind == Native {
			tr.natives = append(tr.natives, c)
		}
	}
}

// AskedToWait notes that the program itself has made t wait for m.
func (t *Timeline) AskedToWait(m Mark) {
	t.tracker.mu.Lock()
	defer t.tracker.mu.Unlock()
	for _, c := range t.tracker.natives {
		ordered := c.goroutine == goroutine.ID() && m.Includes(Point{c.Timeline, c.since}) || slices.ContainsFunc(c.followers, m.Includes)
		if ordered && !c.followedBy(t) {
			c.followers = append(c.followers, Point{t, t.Period()})
		}
	}
}

func (c *Call) followedBy(t *Timeline) bool {
	return slices.ContainsFunc(c.followers, func(p Point) bool { return p.Timeline == t })
}

func (c *Call) become(state callState) {
	if c.state = state; c.changed != nil && state != started {
		close(c.changed)
		c.changed = nil
	}
}

func (c *Call) signal() <-chan struct{} {
	if c.changed == nil {
		c.changed = make(chan struct{})
	}
	return c.changed
}

// An Ending says what became of a Call's operation.
type Ending uint8

// The Endings.
const (
	// Dropped did nothing.
	Dropped Ending = iota
	// Enqueued may be running, whole or in part.
	Enqueued
	// Completed was waited for.
	Completed
)

// End closes c. For one that Completed, it returns the failures that have left its input incomplete.
func (c *Call) End(how Ending) (err error) {
	t, tr := c.Timeline, c.Timeline.tracker
	tr.mu.Lock()
	defer tr.mu.Unlock()
	if c.Kind >= Native && c.state >= started {
		if tr.nesting[c.goroutine]--; tr.nesting[c.goroutine] == 0 {
			delete(tr.nesting, c.goroutine)
		}
		tr.natives = slices.DeleteFunc(tr.natives, func(each *Call) bool { return each == c })
	}
	if how == Completed {
		c.inherited = c.inherited.union(c.Outcomes)
		err = c.takeFailures()
	}
	now := Point{t, t.Period()}
	for i := range c.Accesses {
		a := &c.Accesses[i]
		d := a.History.detail
		d.claims = slices.DeleteFunc(d.claims, func(each claim) bool { return each.call == c })
		if how != Enqueued || a.Mode&Unrecorded != 0 {
			continue
		}
		if t.used.raise(now.Period); c.Kind == Native && a.Mode&Report != 0 && now.Period != c.since {
			// A wait inside the function may have covered its work, so only what that does not cover is reported.
			d.add(Point{t, c.since}, a, c.number, c.Op)
			a.Mode &^= Report
		}
		d.add(now, a, c.number, c.opFor(a))
	}
	if how == Enqueued && c.Stalls {
		t.stall()
	}
	if how != Dropped {
		c.passOn()
	}
	for i := range c.Accesses {
		tr.shrink(c.Accesses[i].History)
	}
	c.become(closed)
	c.inherited = nil
	return err
}

// Reset empties a closed Call, and keeps its memory.
func (c *Call) Reset() {
	clear(c.Accesses)
	clear(c.Follows)
	clear(c.Needs)
	*c = Call{Accesses: c.Accesses[:0], Follows: c.Follows[:0], Needs: c.Needs[:0]}
}

// Stall is for work that Stalls, and has no accesses and so no Call.
func (t *Timeline) Stall() {
	t.tracker.mu.Lock()
	defer t.tracker.mu.Unlock()
	t.stall()
}

func (t *Timeline) stall() {
	if t.tracker.stalls == nil {
		t.tracker.stalls = map[*Timeline]Stamp{}
	}
	t.tracker.stalls[t] = t.Period()
}

// MayStall reports whether any stream has work that Stalls, which the host has not waited for.
func (tr *Tracker) MayStall() bool {
	tr.mu.Lock()
	defer tr.mu.Unlock()
	for t, period := range tr.stalls {
		if !(Point{t, period}).Seen() {
			return true
		}
		delete(tr.stalls, t)
	}
	return false
}

func (c *Call) opFor(a *Access) *Op {
	if a.Mode&Report == 0 {
		return nil
	}
	return c.Op
}

// checkAll fills in the results, and returns the first access's Conflict that has one.
func (c *Call) checkAll() (first *Conflict) {
	c.Busy, c.Needs, c.Hosts, c.InsideHost = nil, c.Needs[:0], nil, false
	for i := range c.Accesses {
		c.Timeline.tracker.open(c.Accesses[i].History)
		if conflict := c.check(&c.Accesses[i]); first == nil {
			first = conflict
		}
	}
	return first
}

func (c *Call) free() bool {
	return c.Busy == nil && len(c.Needs) == 0 && c.Hosts == nil && !c.InsideHost
}

// check adds what one access has to wait for to the results. It returns the latest use that can be reported.
func (c *Call) check(a *Access) (conflict *Conflict) {
	d := a.History.detail
	report := func(t *Timeline, mode Mode, r record) {
		if later := c.opFor(a); later != nil && r.op != nil && (conflict == nil || conflict.number < r.number) {
			conflict = &Conflict{*r.op, *later, mode&Write != 0, a.Mode&Write != 0, t.name, c.Timeline.name, r.number}
		}
	}
	for i := range d.logs {
		l := &d.logs[i]
		t := l.latest.Timeline
		if !c.clashes(a, t, l.mode) || c.follows(l.latest) {
			continue
		}
		for _, entries := range [][]entry[record]{l.dense.within(a.Footprint), l.strided, {l.merged}} {
			for _, e := range entries {
				if p := (Point{t, e.value.period}); !c.follows(p) {
					maybe, surely := e.overlaps(a.Footprint)
					if maybe {
						c.need(p)
					}
					if surely && c.Kind != Host && c.mayReport(p) {
						report(t, l.mode, e.value)
					}
				}
			}
		}
	}
	for _, each := range d.claims {
		other := each.call
		if !c.clashes(a, other.Timeline, each.mode) {
			continue
		}
		maybe, surely := each.overlaps(a.Footprint)
		// The host waits for streams, so it races only with itself. A wait may have been meant to cover the other call.
		began := Point{other.Timeline, other.since}
		if surely && each.mode&Report != 0 && (other.Kind == Host || c.Kind != Host && !c.follows(began) && c.mayReport(began)) {
			report(other.Timeline, each.mode, record{number: other.number, op: other.Op})
		}
		if maybe {
			c.meet(other)
		}
	}
	return conflict
}

// clashes reports whether a needs ordering with a use of the same bytes on t.
func (c *Call) clashes(a *Access, t *Timeline, mode Mode) bool {
	if t == c.Timeline || a.Mode&Unordered != 0 {
		return false
	} else if mode&Unordered != 0 {
		return c.Kind == Host && mode&Write != 0
	}
	return (a.Mode|mode)&Write != 0 || (a.Mode^mode)&Apart != 0
}

func (c *Call) follows(p Point) bool {
	return p.Seen() || c.Timeline.waited.Load().includes(p) || slices.ContainsFunc(c.Follows, func(m Mark) bool { return m.Includes(p) })
}

// mayReport is false for a point that the host has waited for, even if a doubt keeps that from counting.
func (c *Call) mayReport(p Point) bool {
	return c.Op != nil && !c.Timeline.tracker.withholds(p) && !p.Seen()
}

func (c *Call) need(p Point) {
	if c.Timeline.beside(p.Timeline) {
		return
	}
	for i := range c.Needs {
		if known := &c.Needs[i]; known.Timeline == p.Timeline {
			known.Period = max(known.Period, p.Period)
			return
		}
	}
	c.Needs = append(c.Needs, p)
}

// meet decides how c follows another open call.
func (c *Call) meet(other *Call) {
	switch {
	case c.Timeline.beside(other.Timeline):
	case other.state == waiting && (c.state == waiting && other.number > c.number || c.Timeline.tracker.nesting[c.goroutine] > 0):
		// Calls take turns, except that one inside users' code goes first: the other may be waiting for that code.
	case other.goroutine == c.goroutine && other.Kind == Host:
		c.InsideHost = true
	case other.goroutine == c.goroutine:
		c.need(Point{other.Timeline, other.Timeline.Period()})
	case other.followedBy(c.Timeline):
	case other.state == running && c.Kind != Host:
		if ended := other.signal(); !slices.Contains(c.Hosts, ended) {
			c.Hosts = append(c.Hosts, ended)
		}
	case c.Busy == nil || other.number > c.busyNumber:
		// The latest is the last to end, so a queue of calls wakes one at a time.
		c.Busy, c.busyNumber = &Blocker{other.signal(), other.Kind == Native || other.state == running}, other.number
	}
}
