package cuda

import "runtime"

// LaunchGraph enqueues a run of g. In a capture it records g, as it is now, as a child graph, which
// shares the buffers that g holds.
func (s *Stream) LaunchGraph(g *Graph) error {
	w, err := s.begin("LaunchGraph")
	if err != nil {
		return err
	}
	return w.end(w.launchGraph(g))
}

// lockGraph holds g for the work, and locks it.
func (w *work) lockGraph(g *Graph) (*graphState, error) {
	if g == nil || g.state == nil {
		return nil, errZero("Graph")
	}
	defer runtime.KeepAlive(g)
	state := g.state
	if state.dev.ctx != w.q.dev.ctx {
		return nil, invalid("the Graph was made on another device (%v)", state.dev)
	}
	if err := w.hold(&state.resource); err != nil {
		return nil, err
	}
	state.mu.Lock()
	return state, nil
}

func (w *work) launchGraph(graph *Graph) error {
	g, err := w.lockGraph(graph)
	if err != nil {
		return err
	}
	if w.q.capture != nil {
		// The parent shares the child's steps, and has no need of the child itself.
		w.holds = w.holds[:len(w.holds)-1]
		defer g.release()
		defer g.mu.Unlock()
		return w.recordChild(g.plan)
	}
	defer g.mu.Unlock()
	q, u := w.q, g.currentUsage()
	for _, h := range u.holds {
		if w.share(h); h.buffer != nil && h.buffer.memory.special.Load() {
			if err := w.useSpecial(h.buffer, h.writes); err != nil {
				return err
			}
		}
	}
	q.follows(g.dev, g.lastMark)
	for _, e := range u.awaits {
		q.follows(e.dev, e.currentMark())
	}
	if err := w.prepare(); err != nil {
		return err
	}
	if err := g.orderAfterLastLaunch(q); err != nil {
		return err
	}
	for _, n := range g.hostNodes {
		n.expect(q)
		w.foreign = append(w.foreign, n)
	}
	if err := g.executable.Launch(q.stream); err != nil {
		for _, n := range g.hostNodes {
			n.unexpect()
		}
		return err
	}
	g.lastQueue, g.lastMark, g.updated = q, q.mark(), false
	g.dev.report("marking the end of a graph's launch", g.markEnd(q)) // an error would say that it was not launched
	for _, e := range u.records {
		e.recordedAgain(g.lastMark)
	}
	return nil
}

func (g *graphState) orderAfterLastLaunch(q *queue) error {
	switch {
	case !g.updated || g.lastQueue == nil || g.lastQueue == q:
		return nil
	case g.marked:
		return q.stream.Wait(g.ended)
	}
	return g.lastQueue.precede(q.stream)
}

// markEnd lets a launch after an update wait for this one alone. What the stream is given next may be waiting for that launch.
func (g *graphState) markEnd(q *queue) error {
	if g.marked = false; g.ended == nil {
		event, err := g.dev.ctx.NewEvent(false)
		if err != nil {
			return err
		}
		g.ended = event
	}
	err := q.stream.Record(g.ended)
	g.marked = err == nil
	return err
}

func (w *work) recordChild(p *plan) error {
	for e := range p.all(true) {
		if kind := e.step.kind; kind == CallNode || kind == RecordNode || kind == WaitNode || kind == FreeNode {
			if err := w.q.capture.refuseInConditional("a graph with a " + kind.String() + " node"); err != nil {
				return err
			}
		}
	}
	w.recorder.kind, w.recorder.nested = ChildNode, []*plan{p.clone()}
	return w.prepare()
}

// UploadGraph moves g to the device in s's order, without running it, so that its first launch is as quick as the rest.
func (s *Stream) UploadGraph(g *Graph) error {
	w, err := s.begin("UploadGraph")
	if err != nil {
		return err
	}
	if err := w.refuseCapture("uploading a graph"); err != nil {
		return w.end(err)
	}
	state, err := w.lockGraph(g)
	if err == nil {
		if err = w.prepare(); err == nil {
			err = state.executable.Upload(w.q.stream)
		}
		state.mu.Unlock()
	}
	return w.end(err)
}

// usage is all that a launch of the graph uses, each thing once.
type usage struct {
	holds           []hold
	records, awaits []*eventState
}

func (g *graphState) currentUsage() *usage {
	if g.usage != nil {
		return g.usage
	}
	u, seen := new(usage), map[hold]bool{}
	add := func(s *step, disabled bool) {
		for _, h := range s.holds {
			h.argument, h.unused = 0, disabled
			if !seen[h] && (h.buffer == nil || h.buffer.memory.placeholder == nil) {
				seen[h], u.holds = true, append(u.holds, h)
			}
		}
		switch s.kind {
		case RecordNode:
			u.records = append(u.records, s.event)
		case WaitNode:
			u.awaits = append(u.awaits, s.event)
		}
	}
	plans := []*plan{g.plan}
	for e := range g.plan.all(true) {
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
