package order

import (
	"slices"
	"sync"
)

// A Doubt keeps the work of failed timelines, and all that came after it, from counting as waited for. Other streams then
// go on waiting for that work, and so learn of the failure. The zero value is ready.
type Doubt struct {
	mu sync.Mutex
	// withheld has the latest mark that the host saw of each timeline.
	withheld map[*Timeline]Mark
	ended    bool
}

// Add puts t in doubt.
func (d *Doubt) Add(t *Timeline) {
	t.tracker.mu.Lock()
	defer t.tracker.mu.Unlock()
	list := []*Doubt{d}
	if old := t.doubts.Load(); old != nil {
		list = slices.DeleteFunc(append(list, *old...), (*Doubt).Ended)
	}
	t.doubts.Store(&list)
	if tr := t.tracker; !slices.Contains(tr.doubts, d) {
		tr.doubts = append(slices.DeleteFunc(tr.doubts, (*Doubt).spent), d)
	}
}

// awaited reports whether the host has waited for p, even if a doubt keeps that from counting. The caller holds the lock.
func (tr *Tracker) awaited(p Point) bool {
	return slices.ContainsFunc(tr.doubts, func(d *Doubt) bool { return d.withholds(p) }) || p.Seen()
}

func (d *Doubt) withholds(p Point) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, m := range d.withheld {
		if m.Includes(p) {
			return true
		}
	}
	return false
}

func (d *Doubt) spent() bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.ended && d.withheld == nil
}

// NewOutcome returns a pending one, which ends the doubt when it becomes Known.
func (d *Doubt) NewOutcome() *Outcome {
	o := NewOutcome()
	o.doubt = d
	return o
}

// Ended reports whether the program has had the failure.
func (d *Doubt) Ended() bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.ended
}

// End counts the withheld marks as waited for.
func (d *Doubt) End() {
	d.mu.Lock()
	marks := d.withheld
	d.ended = true
	d.mu.Unlock()
	for _, m := range marks {
		m.HostSaw()
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.withheld = nil // only now, or awaited could miss them
}

// withhold reports whether a doubt of p's timeline has taken m, which includes p.
func (m Mark) withhold(p Point) bool {
	list := p.Timeline.doubts.Load()
	return list != nil && !p.Seen() && slices.ContainsFunc(*list, func(d *Doubt) bool { return d.take(m) })
}

func (d *Doubt) take(m Mark) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.ended {
		return false
	} else if d.withheld == nil {
		d.withheld = map[*Timeline]Mark{}
	}
	if d.withheld[m.Timeline].Period < m.Period {
		d.withheld[m.Timeline] = m
	}
	return true
}
