package cuda

import (
	"runtime"

	"go.uber.org/multierr"

	"github.com/gocudacore/cuda/internal/driver"
	"github.com/gocudacore/cuda/internal/race"
)

// A Graph is recorded work that can be launched again and again, for much less than its calls cost one by one.
// It comes from [Device.Capture] or [GraphDefinition.Instantiate].
//
// A Graph keeps alive every buffer, kernel, event and function that it uses, whatever is closed or dropped.
// Its launches never overlap, from whichever goroutines and streams. Changes apply to later launches.
type Graph struct {
	state   *graphState
	cleanup runtime.Cleanup
}

type graphState struct {
	nodeSet
	executable driver.Executable
	hostNodes  []*hostNode
	// outputs is the memory of allocation nodes that have no free node.
	outputs map[*placeholder]*Buffer
	// usage is worked out again after a change.
	usage *usage

	lastQueue *queue
	lastMark  race.Mark
	// updated means that the driver may not know to keep the next launch after the last.
	updated bool
}

// instantiate takes over p, even if it fails.
func (d *Device) instantiate(p *plan) (*Graph, error) {
	state := new(graphState)
	state.dev, state.plan = d, &plan{}
	if err := state.adopt(p); err != nil {
		return nil, err
	}
	if err := d.register(&state.resource, "Graph", state); err != nil {
		return nil, err
	}
	g := &Graph{state: state}
	g.cleanup = backstop(g, &state.resource)
	return g, nil
}

// adopt makes p the graph's plan, or releases it and changes nothing.
func (g *graphState) adopt(p *plan) error {
	outputs, err := g.dev.placeOutputs(p)
	if err == nil {
		err = g.load(p)
	}
	if err != nil {
		p.release()
		return err
	}
	old := g.plan
	g.plan, g.outputs, g.index = p, outputs, nil
	old.release()
	return nil
}

// load gives p to the driver.
func (g *graphState) load(p *plan) (err error) {
	var l lowering
	graph := l.lower(p)
	if g.executable == nil {
		g.executable, err = g.dev.ctx.Instantiate(graph)
	} else {
		err = g.executable.Update(graph)
	}
	if err == nil {
		l.commit()
		g.hostNodes, g.usage, g.updated = l.hostNodes, nil, true
	}
	return err
}

// A lowering turns a plan into the driver's terms.
type lowering struct {
	entries   []*entry // by ID
	hostNodes []*hostNode
}

func (l *lowering) lower(p *plan) *driver.Graph {
	g := &driver.Graph{Nodes: make([]driver.Node, len(p.entries)), Placed: p.placed}
	edges := make([]int, 0, len(p.entries))
	for i, e := range p.entries {
		first := len(edges)
		for _, earlier := range e.after {
			edges = append(edges, earlier.index)
		}
		g.Nodes[i] = driver.Node{ID: len(l.entries), After: edges[first:], Disabled: e.disabled}
		l.entries = append(l.entries, e)
		g.Nodes[i].Ops = l.ops(e, p.placed)
	}
	return g
}

func (l *lowering) ops(e *entry, placed driver.Relocations) []driver.Op {
	switch s := e.step; {
	case s.function != nil:
		n := newHostNode(s.function)
		l.hostNodes = append(l.hostNodes, n)
		return []driver.Op{&n.HostFunc}
	case s.kind == ChildNode:
		return []driver.Op{&driver.Child{Graph: l.lower(e.bodies[0])}}
	case s.condition != nil:
		c := *s.condition
		for _, body := range e.bodies {
			c.Bodies = append(c.Bodies, l.lower(body))
		}
		return []driver.Op{&c}
	case s.kind == AllocNode && placed[s.placeholder.address] != 0:
		return nil
	}
	return e.step.ops
}

func (l *lowering) commit() {
	for id, e := range l.entries {
		e.id = id
	}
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

// LaunchGraph enqueues a run of g. In a capture it records g, as it is now, as a child graph.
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
	if g.updated && g.lastQueue != nil && g.lastQueue != q {
		if err := g.lastQueue.precede(q.stream); err != nil {
			return err
		}
	}
	for _, n := range g.hostNodes {
		n.expect(q)
		w.foreign = append(w.foreign, n)
	}
	if err := g.executable.Launch(q.stream); err != nil {
		return err
	}
	g.lastQueue, g.lastMark, g.updated = q, q.mark(), false
	for _, e := range u.records {
		e.recordedAgain(g.lastMark)
	}
	return nil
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

// Update captures f as the graph's new work: in place if the topology is the same, else anew. The graph's earlier
// Nodes no longer belong to it. A failure changes nothing.
func (g *Graph) Update(f func(s *Stream) error) error {
	return g.replacePlan("Graph.Update", func(d *Device) (*plan, error) { return d.record(&recording{}, f) })
}

// UpdateFrom is Update with the work of a definition, whose Nodes then name the graph's.
func (g *Graph) UpdateFrom(def *GraphDefinition) error {
	return g.replacePlan("Graph.UpdateFrom", def.planFor)
}

func (g *Graph) replacePlan(name string, next func(*Device) (*plan, error)) error {
	defer runtime.KeepAlive(g)
	return g.nodes().call(name, "Graph", func(n *nodeSet) error {
		p, err := next(n.dev)
		if err != nil {
			return err
		}
		n.mu.Lock()
		defer n.mu.Unlock()
		return g.state.adopt(p)
	})
}

// Close releases the graph and lets go of what it holds. It never blocks, and enqueued launches still run.
func (g *Graph) Close() error {
	if g == nil || g.state == nil {
		return failed("Graph.Close", errZero("Graph"))
	}
	g.cleanup.Stop()
	defer runtime.KeepAlive(g)
	return failed("Graph.Close", g.state.close())
}

// releaseResource need not wait: each launch told all that the plan holds which stream uses it.
func (g *graphState) releaseResource() error {
	g.mu.Lock()
	err := g.executable.Destroy()
	g.plan.release()
	g.plan, g.usage, g.index, g.hostNodes, g.outputs = nil, nil, nil, nil, nil
	g.mu.Unlock()
	return multierr.Append(err, g.retire())
}

func (g *Graph) nodes() *nodeSet {
	if g == nil || g.state == nil {
		return nil
	}
	return &g.state.nodeSet
}
