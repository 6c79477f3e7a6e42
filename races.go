package cuda

import (
	"fmt"

	"github.com/gocudacore/cuda/internal/core/race"
)

// A RaceError reports, under [DeviceOptions.DetectRaces], two operations that use the same bytes, at least one of
// them writing, with nothing to order them. The later call returns it, and does nothing.
type RaceError struct {
	// Earlier and Later are in the order of the calls. Earlier is zero if the mistake is that Later was given a
	// stream outside the capture that it was called in.
	Earlier, Later RaceAccess

	advice string
}

// A RaceAccess is one side of a [RaceError].
type RaceAccess struct {
	// Operation is the method, with the kernel's name for a launch.
	Operation string
	// Site is the Go file and line of the call.
	Site string
	// Stream describes the stream, or the host.
	Stream string
	// Writes is false if the operation only reads.
	Writes bool
}

func newRaceError(c *race.Conflict) *RaceError {
	return &RaceError{
		Earlier: RaceAccess{c.Earlier.Name, c.Earlier.Site, c.EarlierTimeline, c.EarlierWrites},
		Later:   RaceAccess{c.Later.Name, c.Later.Site, c.LaterTimeline, c.LaterWrites},
	}
}

// Error names both operations and their call sites, and says how to order them.
func (e *RaceError) Error() string {
	switch {
	case e == nil:
		return "data race"
	case e.advice != "":
		return e.advice
	}
	return e.describe("Wait, WaitStream or Sync")
}

func (e *RaceError) describe(remedy string) string {
	return fmt.Sprintf("data race: %s the memory that %s; order them with %s", e.Later, e.Earlier, remedy)
}

// String says what was called, where and on which stream, and whether it reads or writes.
func (a RaceAccess) String() string {
	verb := "reads"
	if a.Writes {
		verb = "writes"
	}
	return fmt.Sprintf("%s at %s, on %s, %s", a.Operation, a.Site, a.Stream, verb)
}

// mark is the point that q has been given work up to, or nothing when races are not being detected.
func (q *queue) mark() (m race.Mark) {
	if q.timeline != nil {
		m = q.timeline.Mark()
	}
	return m
}

// follows tells the detector that q waits for a mark made in from.
func (q *queue) follows(from *Device, m race.Mark) {
	if q.timeline != nil && from.space == q.dev.space {
		q.timeline.Wait(m)
	}
}

// hostSaw tells the detector that the host waited for m.
func (d *Device) hostSaw(m race.Mark) {
	if d.options.DetectRaces {
		d.space.races.HostSaw(m)
	}
}

// checkRaces records the work's use of its buffers, unless that is a race.
func (w *work) checkRaces() error {
	q := w.q
	if err := w.checkOuterStream(); err != nil || q.timeline == nil {
		return err
	}
	for _, p := range w.producers {
		q.timeline.Wait(q.dev.space.races.Producer(p.handle).Mark())
	}
	var accesses []race.Access
	for _, h := range w.holds {
		if b := h.buffer; b != nil && !h.unused && b.life.dev.space == w.q.dev.space {
			accesses = append(accesses, b.access(h.writes))
		}
	}
	if conflict := w.q.timeline.Use(race.Op{Name: w.title(), Site: race.CallSite()}, accesses); conflict != nil {
		return newRaceError(conflict)
	}
	return nil
}

func (b *Buffer) access(writes bool) race.Access {
	return race.Access{History: made(&b.memory.history), Address: uintptr(b.ptr), Layout: b.layout, Write: writes}
}

// checkRaces runs a detector of its own over the plan. Each chain of nodes is one timeline.
func (p *plan) checkRaces() error {
	detector, histories := race.NewDetector(), map[*allocation]*race.History{}
	marks, timelines := make([]race.Mark, len(p.entries)), make([]*race.Timeline, len(p.entries))
	for i, e := range p.entries {
		for _, earlier := range e.after {
			if timelines[i] == nil {
				timelines[i], timelines[earlier.index] = timelines[earlier.index], nil
			}
		}
		if timelines[i] == nil {
			timelines[i] = detector.NewTimeline("a branch of the graph")
		}
		for _, earlier := range e.after {
			timelines[i].Wait(marks[earlier.index])
		}
		for _, body := range e.bodies {
			if err := body.checkRaces(); err != nil {
				return err
			}
		}
		for inner := range (&plan{entries: []*entry{e}}).all(true) {
			var accesses []race.Access
			for _, h := range inner.step.holds {
				// A child graph's allocation nodes are memory of its own.
				if b := h.buffer; b != nil && !inner.disabled && (b.memory.placeholder == nil || e.step.kind != ChildNode) {
					if histories[b.memory] == nil {
						histories[b.memory] = new(race.History)
					}
					access := b.access(h.writes)
					access.History = histories[b.memory]
					accesses = append(accesses, access)
				}
			}
			if conflict := timelines[i].Use(inner.step.op, accesses); conflict != nil {
				found := newRaceError(conflict)
				found.advice = found.describe("Wait in a capture, or with an edge in a definition")
				return found
			}
		}
		marks[i] = timelines[i].Mark()
	}
	return nil
}
