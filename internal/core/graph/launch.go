package graph

import (
	"slices"

	"github.com/gocudacore/cuda/internal/core"
)

// lockFor holds g for the work, and locks it.
func (g *Graph) lockFor(w *core.Work) error {
	if g.Dev.Ctx != w.Queue.Dev.Ctx {
		return g.ErrOtherDevice("Graph")
	}
	err := w.Hold(&g.Resource)
	if err == nil {
		g.mu.Lock()
	}
	return err
}

// Launch enqueues a run of g or, in a capture, records it as a child.
func (g *Graph) Launch(w *core.Work) error {
	if err := g.lockFor(w); err != nil {
		return err
	}
	q := w.Queue
	if q.Capture != nil {
		// The parent shares the child's steps, so its node need not hold the child itself.
		w.Holds = slices.Delete(w.Holds, len(w.Holds)-1, len(w.Holds))
		defer g.Release()
		defer g.mu.Unlock()
		return recordChild(w, g.plan)
	}
	defer g.mu.Unlock()
	u := g.currentUsage()
	for _, h := range u.holds {
		if w.Share(h); h.Buffer != nil {
			if err := w.CheckUse(h.Buffer.Memory, h.Writes); err != nil {
				return err
			}
		}
	}
	q.NoteWait(g.Dev, g.lastMark)
	for _, e := range u.awaits {
		q.NoteWait(e.Dev, e.Mark())
	}
	if err := w.Prepare(); err != nil {
		return err
	}
	if err := g.orderAfterLastLaunch(q); err != nil {
		return err
	}
	for _, n := range g.hostNodes {
		n.addLaunch(q)
		w.Keep(n)
	}
	if err := g.executable.Launch(q.Driver); err != nil {
		for _, n := range g.hostNodes {
			n.removeFailedLaunch()
		}
		return err
	}
	g.lastQueue, g.lastMark, g.updated = q, q.Mark(), false
	g.Dev.Report("marking the end of a graph's launch", g.markEnd(q)) // an error would say that it was not launched
	for _, e := range u.records {
		e.RecordedAgain(g.lastMark)
	}
	return nil
}

func (g *Graph) orderAfterLastLaunch(q *core.Queue) error {
	switch {
	case !g.updated || g.lastQueue == nil || g.lastQueue == q:
		return nil
	case g.marked:
		return q.Driver.Wait(g.ended)
	}
	return g.lastQueue.Precede(q.Driver)
}

// markEnd lets the launch after an update wait for this launch alone, and not for later work on q, which may itself
// be waiting for that launch.
func (g *Graph) markEnd(q *core.Queue) error {
	if g.marked = false; g.ended == nil {
		event, err := g.Dev.Ctx.NewEvent(false)
		if err != nil {
			return err
		}
		g.ended = event
	}
	err := q.Driver.Record(g.ended)
	g.marked = err == nil
	return err
}

func recordChild(w *core.Work, p *plan) error {
	for e := range all(p.entries, true) {
		if kind := e.step.kind; kind == Call || kind == Record || kind == Wait || kind == Free {
			if err := w.RefuseInConditional("a graph with a " + kind.String() + " node"); err != nil {
				return err
			}
		}
	}
	r := recorderOf(w)
	r.kind, r.bodies = Child, []*plan{p.clone()}
	return w.Prepare()
}

// Upload moves g to the device without running it.
func (g *Graph) Upload(w *core.Work) error {
	if err := w.RefuseCapture("uploading a graph"); err != nil {
		return err
	}
	if err := g.lockFor(w); err != nil {
		return err
	}
	defer g.mu.Unlock()
	if err := w.Prepare(); err != nil {
		return err
	}
	return g.executable.Upload(w.Queue.Driver)
}

// usage is all that a launch of the graph uses, each thing once.
type usage struct {
	holds           []core.Hold
	records, awaits []*core.Event
}

func (g *Graph) currentUsage() *usage {
	if g.usage != nil {
		return g.usage
	}
	u, seen := new(usage), map[core.Hold]bool{}
	add := func(s *step, disabled bool) {
		for _, h := range s.holds {
			if h.Argument, h.Unused = 0, disabled; !seen[h] && !usesPlaceholder(h) {
				seen[h], u.holds = true, append(u.holds, h)
			}
		}
		switch s.kind {
		case Record:
			u.records = append(u.records, s.event)
		case Wait:
			u.awaits = append(u.awaits, s.event)
		}
	}
	plans := []*plan{g.plan}
	for e := range all(g.plan.entries, true) {
		add(e.step, e.disabled)
		plans = append(plans, e.bodies...)
	}
	for _, p := range plans {
		for _, s := range p.extras {
			add(s, false)
		}
	}
	g.usage = u
	return u
}
