package order

import (
	"slices"
	"sync"
	"sync/atomic"
)

// A Doubt keeps the work of failed timelines, and all that came after it, from counting as waited for. Other streams then
// go on waiting for that work, and so learn of the failure. The zero value is ready.
type Doubt struct {
	mu sync.Mutex
	// withheld has all the marks that the host saw of each timeline, as one.
	withheld map[*Timeline]Mark
	ended    bool
	// counted is set once End has passed all the marks on.
	counted atomic.Bool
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

// withholds reports whether a doubt has a mark that includes p. The caller holds the lock, and must then look whether
// p is Seen, as a doubt may have just ended.
func (tr *Tracker) withholds(p Point) bool {
	tr.doubts = slices.DeleteFunc(tr.doubts, (*Doubt).spent)
	return slices.ContainsFunc(tr.doubts, func(d *Doubt) bool { return d.withholds(p) })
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

func (d *Doubt) spent() bool { return d.counted.Load() }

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
	d.counted.Store(true)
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
	// A later mark can lack what an earlier one had waited for.
	old := d.withheld[m.Timeline]
	d.withheld[m.Timeline] = Mark{Point{m.Timeline, max(m.Period, old.Period)}, old.waited.join(m)}
	return true
}
