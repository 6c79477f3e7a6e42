package graph

import (
	"cmp"
	"errors"
	"slices"

	"go.uber.org/multierr"

	"github.com/gocudacore/cuda/internal/core"
	"github.com/gocudacore/cuda/internal/core/order"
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
	if w.LaunchesGraph = true; w.Queue.Capture != nil {
		// The parent shares the child's steps, so its node need not hold the child itself.
		w.Holds = slices.Delete(w.Holds, len(w.Holds)-1, len(w.Holds))
		defer g.Release()
		defer g.mu.Unlock()
		return recordChild(w, g.plan)
	}
	defer g.mu.Unlock()
	w.Lock = &g.mu
	for {
		u, launch := g.currentUsage(), g.launch
		if len(u.records)+len(u.awaits) > 0 {
			launch = g.launchWithEvents
		}
		if err := launch(w, u); err != errEdited { //nolint:errorlint // it is never wrapped
			return err
		}
	}
}

// errEdited starts a launch again, whose graph has changed while it waited for another call.
var errEdited = errors.New("the graph was edited")

func (g *Graph) launch(w *core.Work, u *usage) (err error) {
	q := w.Queue
	if err := w.CheckAborted(u.abortables); err != nil {
		return err
	}
	for _, h := range u.holds {
		if w.Share(h); h.Buffer != nil {
			if err := w.CheckUse(h.Buffer.Memory, h.Writes); err != nil {
				return err
			}
		}
	}
	tasks := make([]*core.Task, len(g.hostNodes))
	for i := range tasks {
		tasks[i] = w.NewTask()
	}
	if g.lastQueue != q {
		w.Follows(g.Dev, g.lastMark)
	}
	if err := w.Prepare(); err != nil {
		return err
	}
	if g.usage != u {
		for _, task := range tasks {
			task.Done(nil)
		}
		w.ForgetFollows()
		_, err := w.MarkEnd()
		return cmp.Or(err, errEdited)
	}
	if err := g.orderAfterLastLaunch(q); err != nil {
		return err
	}
	for i, n := range g.hostNodes {
		n.addLaunch(tasks[i])
	}
	if err := g.executable.Launch(q.Driver); err != nil {
		for _, n := range g.hostNodes {
			n.removeFailedLaunch()
		}
		return err
	}
	g.lastQueue = q
	g.lastMark, err = w.MarkEnd()
	g.Dev.Report("marking the end of a graph's launch", multierr.Append(err, g.markEnd(q))) // an error would say that it was not launched
	for _, a := range u.abortables {
		a.Enqueued(q)
	}
	return w.CheckAborted(u.abortables)
}

// launchWithEvents lets an event node order only the memory that the graph's edges put on its side. DetectRaces takes
// the nodes to be at the graph's start and end, so that it reports nothing falsely.
func (g *Graph) launchWithEvents(w *core.Work, u *usage) error {
	q, detect := w.Queue, w.Queue.Dev.Options.DetectRaces
	if !detect {
		if err := w.Touch(u.beforeAwaits); err != nil {
			return err
		} else if g.usage != u {
			return errEdited
		}
	}
	for _, e := range u.awaits {
		w.Follows(e.Dev, e.Mark())
	}
	alone, recorded := w.Alone(), q.Mark()
	if err := g.launch(w, u); err != nil {
		return err
	}
	// The mark after the launch includes what the graph waits for, and whatever another goroutine has just enqueued.
	if detect || len(u.awaits) == 0 && alone() {
		recorded = g.lastMark
	}
	if !detect {
		if err := w.Touch(u.afterRecords); err != nil {
			recorded = order.Mark{}
			g.Dev.Report("ordering a graph's memory", err)
		}
	}
	for _, e := range u.records {
		e.RecordedAgain(recorded)
	}
	return nil
}

// orderAfterLastLaunch makes lastMark true of q. The driver may not order launches across an update either.
func (g *Graph) orderAfterLastLaunch(q *core.Queue) error {
	switch {
	case g.lastQueue == nil || g.lastQueue == q:
		return nil
	case g.marked:
		return q.Driver.Wait(g.ended)
	}
	return g.lastQueue.Precede(q.Driver)
}

// markEnd lets a launch on another stream wait for this launch alone, and not for later work on q, which may itself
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
