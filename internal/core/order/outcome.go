package order

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"weak"

	"go.uber.org/multierr"
)

// An Outcome is whether work that can fail later did, such as a Go function in a stream. It goes with the bytes that the
// work writes, and with all that is computed from them, so that whoever waits for those gets the failure.
type Outcome struct {
	number uint64
	result atomic.Pointer[Result] // nil while the work is pending
	// known is set once the code that depends on the work has had its failure. That then spreads no further.
	known atomic.Bool
	doubt *Doubt
}

var (
	lastOutcome atomic.Uint64
	succeeded   = new(Result)
)

// NewOutcome returns one that is pending.
func NewOutcome() *Outcome { return &Outcome{number: lastOutcome.Add(1)} }

// Settle gives o its result, unless it has one. It returns err as a Result either way.
func (o *Outcome) Settle(err error) *Result {
	result := succeeded
	if err != nil {
		failure := err
		result = &Result{original: weak.Make(&failure)}
		result.held.Store(&failure)
	}
	o.result.CompareAndSwap(nil, result)
	return result
}

// Err is nil unless the work has failed.
func (o *Outcome) Err() error { return cmp.Or(o.result.Load(), succeeded).Err() }

// A Result has an error, or none.
type Result struct {
	original weak.Pointer[error]
	// held is original until Weaken, and then has only its text.
	held atomic.Pointer[error]
}

// Err returns the error or, if that has been collected, one with its text.
func (r *Result) Err() error {
	if r == succeeded {
		return nil
	}
	return *cmp.Or(r.original.Value(), r.held.Load())
}

// Weaken hands a failure's error to the caller, after which r no longer keeps it reachable. It is called once.
func (r *Result) Weaken() *error {
	text := errors.New(fmt.Sprint(r.Err())) // Sprint survives an Error method that panics.
	return r.held.Swap(&text)
}

// Known reports whether SetKnown was called, or a wait for the memory has returned the failure.
func (o *Outcome) Known() bool { return o.known.Load() }

// SetKnown notes that the code which enqueued the work has had its failure.
func (o *Outcome) SetKnown() {
	if o.known.Store(true); o.doubt != nil {
		o.doubt.End()
	}
}

func (o *Outcome) harmless() bool { return o.result.Load() == succeeded }

// outcomes is a set, sorted by number. It is shared, so it is replaced and never changed.
type outcomes []*Outcome

func (s outcomes) without(drop func(*Outcome) bool) outcomes {
	if !slices.ContainsFunc(s, drop) {
		return s
	}
	return slices.DeleteFunc(slices.Clone(s), drop)
}

// union keeps only the first few that have failed, or a sum over many failures would collect them all.
func (s outcomes) union(other outcomes) outcomes {
	const maxFailed = 8
	if len(s) == 0 || slices.Equal(s, other) {
		return other
	}
	all, failed := slices.Concat(s, other), 0
	slices.SortFunc(all, func(a, b *Outcome) int { return cmp.Compare(a.number, b.number) })
	return slices.DeleteFunc(slices.Compact(all), func(o *Outcome) bool {
		if o.Err() == nil || o.Known() {
			return false
		}
		failed++
		return failed > maxFailed
	})
}

// liveOutcomes returns what f depends on that is pending or has failed. It forgets the parts that depend on no such thing.
func (d *detail) liveOutcomes(f Footprint) (live outcomes) {
	kept := d.outcomes[:0]
	for _, e := range d.outcomes {
		if e.value = e.value.without((*Outcome).harmless); len(e.value) > 0 {
			if kept = append(kept, e); e.meets(f) {
				live = live.union(e.value)
			}
		}
	}
	clear(d.outcomes[len(kept):])
	d.outcomes = kept
	return live
}

// clearOutcomes forgets those of f's bytes, except where they are part of a larger strided array.
func (d *detail) clearOutcomes(f Footprint) {
	for i := len(d.outcomes) - 1; i >= 0; i-- {
		if e := d.outcomes[i]; f.Contains(e.Footprint) {
			d.outcomes = slices.Delete(d.outcomes, i, i+1)
		} else if f.strided == nil && e.strided == nil && e.meets(f) {
			rest := rangeMap[outcomes]{e}
			rest.set(f, nil)
			d.outcomes = slices.Replace(d.outcomes, i, i+1, rest...)
		}
	}
}

// ForgetOutcomes is for memory that nothing will use again.
func (tr *Tracker) ForgetOutcomes(h *History) {
	if Stamp(h.summary.Load()) != inDetail {
		return
	}
	tr.mu.Lock()
	defer tr.mu.Unlock()
	if h.detail != nil {
		h.detail.outcomes = nil
	}
}

func (c *Call) inherit() {
	for i := range c.Accesses {
		if a := &c.Accesses[i]; a.Mode&Unordered == 0 {
			if live := a.History.detail.liveOutcomes(a.Footprint); live != nil && a.Mode&Replace == 0 {
				c.inherited = c.inherited.union(live)
			}
		}
	}
}

// Failures is for a Host call whose Needs have been waited for. It returns those that have left the memory incomplete,
// unless they are Known: the caller may then have come to fill it again.
func (c *Call) Failures() error {
	tr := c.Timeline.tracker
	tr.mu.Lock()
	defer tr.mu.Unlock()
	if len(c.inherited) == 0 {
		return nil
	}
	c.inherited = c.inherited.without((*Outcome).Known)
	c.forget()
	return c.takeFailures()
}

// takeFailures returns each failure once for each byte.
func (c *Call) takeFailures() (err error) {
	for _, o := range c.inherited {
		if failure := o.Err(); failure != nil {
			if o.SetKnown(); !errors.Is(err, failure) {
				err = multierr.Append(err, failure)
			}
		}
	}
	if c.inherited = nil; err != nil {
		c.forget()
	}
	return err
}

func (c *Call) forget() {
	for _, a := range c.Accesses {
		d := a.History.detail
		d.clearOutcomes(a.Footprint)
		d.outcomes = slices.DeleteFunc(d.outcomes, func(e entry[outcomes]) bool { return e.meets(a.Footprint) })
	}
}

// passOn gives what c writes the outcomes of its input, and its own.
func (c *Call) passOn() {
	// More parts than this are beyond what a stream's queue holds, so the oldest are failures that nobody has read.
	const maxParts = 4096
	passed := c.inherited.without((*Outcome).Known)
	if c.Outcomes != nil {
		passed = passed.union(c.Outcomes)
	}
	for _, a := range c.Accesses {
		if d := a.History.detail; a.Mode&Write != 0 && a.Mode&Unordered == 0 {
			if d.clearOutcomes(a.Footprint); len(passed) > 0 {
				d.outcomes = append(d.outcomes[max(0, len(d.outcomes)-maxParts):], entry[outcomes]{a.Footprint, passed})
			}
		}
	}
	if len(passed) > 0 {
		c.Timeline.Mark() // so that no Memo lets a use of these bytes go unnoticed
	}
}
