package cuda

import (
	"runtime"
	"slices"

	"github.com/gocudacore/cuda/internal/driver"
)

// A GraphDefinition is a graph built node by node. Each node is checked as it is added, as the [Stream] method of
// the same name would check it, and runs after the nodes in after, which may be nil. A definition keeps alive all
// that its nodes use, and so does each [Graph] made from it, whatever happens to the definition later.
type GraphDefinition struct {
	set     *nodeSet
	cleanup runtime.Cleanup
}

// NewGraphDefinition returns a definition with no nodes.
func (d *Device) NewGraphDefinition() (def *GraphDefinition, err error) {
	err = d.call("NewGraphDefinition", func() error {
		n := &nodeSet{plan: &plan{}, index: map[*Node]*entry{}}
		n.plan.definition = n
		if err := d.register(&n.resource, "GraphDefinition", releaseFunc(func() error {
			n.plan.release()
			n.plan, n.index = nil, nil
			return n.retire()
		})); err != nil {
			return err
		}
		def = &GraphDefinition{set: n}
		def.cleanup = backstop(def, &n.resource)
		return nil
	})
	return def, err
}

// Launch adds a kernel node.
func (def *GraphDefinition) Launch(after []*Node, k *Kernel, cfg LaunchConfig, args ...any) (*Node, error) {
	return def.addOne("Launch", after, func(w *work) error { return w.launchKernel(k, &cfg, args) })
}

// Copy adds a copy node.
func (def *GraphDefinition) Copy(after []*Node, dst, src any) (*Node, error) {
	return def.addOne("Copy", after, func(w *work) error { return w.copyArrays(dst, src) })
}

// Fill adds a fill node.
func (def *GraphDefinition) Fill(after []*Node, dst *Buffer, value any) (*Node, error) {
	return def.addOne("Fill", after, func(w *work) error { return w.fill(dst, value) })
}

// Call adds a node that runs f on the host.
func (def *GraphDefinition) Call(after []*Node, reads, writes []*Buffer, f func() error) (*Node, error) {
	return def.addOne("Call", after, func(w *work) error { return w.call(reads, writes, f) })
}

// Child adds a node that runs g, as it is now. The node shares the buffers that g holds.
func (def *GraphDefinition) Child(after []*Node, g *Graph) (*Node, error) {
	return def.addOne("Child", after, func(w *work) error { return w.launchGraph(g) })
}

// Empty adds a node that only orders others.
func (def *GraphDefinition) Empty(after []*Node) (*Node, error) {
	return def.addOne("Empty", after, func(*work) error { return nil })
}

// Record adds a node that records e again at each launch, so that streams and goroutines can wait for that point
// of the graph.
func (def *GraphDefinition) Record(after []*Node, e *Event) (*Node, error) {
	return def.addOne("Record", after, func(w *work) error { return w.recordEventNode(RecordNode, e) })
}

// Wait adds a node that waits for e, as it was last recorded when the graph is launched.
func (def *GraphDefinition) Wait(after []*Node, e *Event) (*Node, error) {
	return def.addOne("Wait", after, func(w *work) error { return w.recordEventNode(WaitNode, e) })
}

func (w *work) recordEventNode(kind NodeKind, e *Event) error {
	if err := e.enter(); err != nil {
		return err
	}
	defer runtime.KeepAlive(e)
	w.holds = append(w.holds, hold{resource: &e.resource})
	if e.dev.ctx != w.q.dev.ctx {
		return invalid("the Event was made on another device (%v)", e.dev)
	}
	w.recorder.event = e.eventState
	return w.recorder.record(kind, &driver.EventOp{Event: e.event, Wait: kind == WaitNode})
}

// Capture adds all that f enqueues, conditionals and C libraries' work too. It returns the last nodes of that,
// for later ones to come after.
func (def *GraphDefinition) Capture(after []*Node, f func(s *Stream) error) ([]*Node, error) {
	return def.add("Capture", after, &recording{}, f)
}

func (def *GraphDefinition) addOne(name string, after []*Node, f func(*work) error) (*Node, error) {
	last, err := def.add(name, after, &recording{oneCall: true}, oneStep(name, f))
	if err != nil {
		return nil, err
	}
	return last[0], nil
}

// oneStep records f as one node, even if it finds nothing to do.
func oneStep(name string, f func(*work) error) func(*Stream) error {
	return func(s *Stream) error {
		w, err := s.begin(name)
		if err != nil {
			return err
		}
		w.prepared = true
		return w.finish(f(w))
	}
}

func (def *GraphDefinition) add(name string, after []*Node, r *recording, f func(*Stream) error) (last []*Node, err error) {
	defer runtime.KeepAlive(def)
	err = def.nodes().call("GraphDefinition."+name, "GraphDefinition", func(n *nodeSet) error {
		r.definition = n
		p, err := n.dev.record(r, f)
		if err != nil {
			return err
		}
		n.mu.Lock()
		defer n.mu.Unlock()
		earlier, err := n.findAll(after)
		if err != nil {
			p.release()
			return err
		}
		if last = n.merge(p, earlier); len(last) == 0 {
			last = slices.Clone(after)
		}
		return nil
	})
	return last, err
}

// merge moves p's entries into the set, and returns the nodes of those that nothing follows.
func (n *nodeSet) merge(p *plan, after []*entry) (last []*Node) {
	followed := make([]bool, len(p.entries))
	for _, e := range p.entries {
		for _, earlier := range e.after {
			followed[earlier.index] = true
		}
	}
	for i, e := range p.entries {
		if e.after = slices.Clone(e.after); len(e.after) == 0 {
			e.after = slices.Clone(after)
		}
		if n.plan.add(e); !followed[i] {
			last = append(last, e.node)
		}
	}
	n.plan.extras = append(n.plan.extras, p.extras...)
	if n.index != nil {
		n.indexEntries(p)
	}
	return last
}

// findAll returns the distinct entries of nodes, none of which may be inside a conditional.
func (n *nodeSet) findAll(nodes []*Node) ([]*entry, error) {
	entries, seen := make([]*entry, 0, len(nodes)), map[*entry]bool{}
	for _, node := range nodes {
		e, err := n.find(node)
		if err != nil {
			return nil, err
		}
		if !n.plan.has(e) {
			return nil, invalid("the %v Node is in the body of a conditional, whose edges are fixed", node.kind)
		}
		if !seen[e] {
			seen[e], entries = true, append(entries, e)
		}
	}
	return entries, nil
}

// Instantiate makes a Graph of the definition as it is now. Graphs made from one definition are changed separately,
// and each has its own memory for the allocation nodes. They share every other buffer, including what a captured
// function allocated, so order their launches if any of those is written.
func (def *GraphDefinition) Instantiate() (g *Graph, err error) {
	defer runtime.KeepAlive(def)
	err = def.nodes().call("GraphDefinition.Instantiate", "GraphDefinition", func(n *nodeSet) error {
		p, err := def.planFor(n.dev)
		if err == nil {
			g, err = n.dev.instantiate(p)
		}
		return err
	})
	return g, err
}

// planFor returns a copy of the plan for a graph on d.
func (def *GraphDefinition) planFor(d *Device) (*plan, error) {
	n := def.nodes()
	if n == nil {
		return nil, errZero("GraphDefinition")
	}
	if err := n.acquire(); err != nil {
		return nil, err
	}
	defer runtime.KeepAlive(def)
	defer n.release()
	if n.dev.ctx != d.ctx {
		return nil, invalid("the GraphDefinition was made on another device (%v)", n.dev)
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	if d.options.DetectRaces {
		if err := n.plan.checkRaces(); err != nil {
			return nil, err
		}
	}
	return n.plan.clone(), nil
}

// Close lets go of what the definition holds. Graphs made from it are not affected.
func (def *GraphDefinition) Close() error {
	if def.nodes() == nil {
		return failed("GraphDefinition.Close", errZero("GraphDefinition"))
	}
	def.cleanup.Stop()
	defer runtime.KeepAlive(def)
	return failed("GraphDefinition.Close", def.set.close())
}

func (def *GraphDefinition) nodes() *nodeSet {
	if def == nil {
		return nil
	}
	return def.set
}
