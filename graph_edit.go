package cuda

import (
	"runtime"
	"slices"

	"github.com/gocudacore/cuda/internal/arrays/pack"
	"github.com/gocudacore/cuda/internal/driver"
)

// SetArg changes one argument of a kernel node, counting from 0, with the checks of [Stream.Launch].
// It costs little more than one driver call.
func (g *Graph) SetArg(node *Node, index int, arg any) error {
	defer runtime.KeepAlive(g)
	if g != nil && g.state != nil && g.state.setValue(node, index, arg) {
		return nil
	}
	return g.nodes().locked("Graph.SetArg", "Graph", func(n *nodeSet) error { return n.setArg(node, index, arg, g.state) })
}

// SetArg changes one argument of a kernel node, for the graphs instantiated from now on.
func (def *GraphDefinition) SetArg(node *Node, index int, arg any) error {
	defer runtime.KeepAlive(def)
	return def.nodes().locked("GraphDefinition.SetArg", "GraphDefinition", func(n *nodeSet) error { return n.setArg(node, index, arg, nil) })
}

// Replace gives a node the work that f records, which must be one call of the same kind, and keeps its edges.
func (g *Graph) Replace(node *Node, f func(s *Stream) error) error {
	defer runtime.KeepAlive(g)
	return g.nodes().call("Graph.Replace", "Graph", func(n *nodeSet) error { return n.replace(node, f, g.state) })
}

// Replace is [Graph.Replace] for the graphs instantiated from now on.
func (def *GraphDefinition) Replace(node *Node, f func(s *Stream) error) error {
	defer runtime.KeepAlive(def)
	return def.nodes().call("GraphDefinition.Replace", "GraphDefinition", func(n *nodeSet) error { return n.replace(node, f, nil) })
}

// SetEnabled turns a kernel, copy or fill node on or off. One that is off does nothing, and still orders its neighbours.
func (g *Graph) SetEnabled(node *Node, enabled bool) error {
	defer runtime.KeepAlive(g)
	return g.nodes().locked("Graph.SetEnabled", "Graph", func(n *nodeSet) error {
		e, err := n.find(node)
		if err != nil || e.disabled != enabled {
			return err
		}
		if kind := node.kind; kind != KernelNode && kind != CopyNode && kind != FillNode {
			return invalid("only kernel, copy and fill nodes can be disabled, and this is a %v node", kind)
		}
		e.disabled, g.state.usage = !enabled, nil
		if g.state.executable.SetEnabled(e.id, enabled) != nil {
			if err = g.state.load(n.plan); err != nil {
				e.disabled = enabled
			}
		}
		return err
	})
}

// SetEvent gives a record or wait node another event.
func (g *Graph) SetEvent(node *Node, e *Event) error {
	defer runtime.KeepAlive(g)
	return g.nodes().call("Graph.SetEvent", "Graph", func(n *nodeSet) error { return n.setEvent(node, e, g.state) })
}

// SetEvent is [Graph.SetEvent] for the graphs instantiated from now on.
func (def *GraphDefinition) SetEvent(node *Node, e *Event) error {
	defer runtime.KeepAlive(def)
	return def.nodes().call("GraphDefinition.SetEvent", "GraphDefinition", func(n *nodeSet) error { return n.setEvent(node, e, nil) })
}

func (n *nodeSet) setEvent(node *Node, e *Event, g *graphState) error {
	if node == nil {
		return errZero("Node")
	}
	if kind := node.kind; kind != RecordNode && kind != WaitNode {
		return invalid("the %v node has no event", kind)
	}
	return n.replace(node, oneStep("SetEvent", func(w *work) error { return w.recordEventNode(node.kind, e) }), g)
}

// setValue is setArg for a plain value in a step that nobody shares, which can be changed where it is.
// It leaves every other case, and every error, to setArg.
func (g *graphState) setValue(node *Node, index int, arg any) (done bool) {
	if inHostFunction() {
		return false
	}
	// The lock alone keeps the graph, as releasing it takes the lock too.
	g.mu.Lock()
	if !g.uses.Closed() {
		e, err := g.find(node)
		done = err == nil && e.step.refs.Load() == 1 && g.repack(e, index, arg)
	}
	g.mu.Unlock()
	return done
}

func (g *graphState) repack(e *entry, index int, arg any) bool {
	launch, k := e.step.launch(), e.step.kernel
	if launch == nil || uint(index) >= uint(len(k.parameters)) {
		return false
	}
	p := &k.parameters[index]
	if _, object := arg.(kernelObject); object || p.class != byValue || p.Size > 16 || e.step.holdsArgument(index) {
		return false
	}
	var before [16]byte
	dst := launch.Args[p.Offset:][:p.Size]
	copy(before[:], dst)
	if pack.Value(dst, p.Type, arg) != nil || g.executable.SetLaunch(e.id, launch) != nil {
		copy(dst, before[:])
		return false
	}
	return true
}

func (s *step) holdsArgument(index int) bool {
	return slices.ContainsFunc(s.holds, func(h hold) bool { return int(h.argument) == index+1 })
}

// setArg also changes g's executable, if there is one.
func (n *nodeSet) setArg(node *Node, index int, arg any, g *graphState) error {
	e, err := n.find(node)
	if err != nil {
		return err
	}
	old := e.step
	launch := old.launch()
	if launch == nil {
		return invalid("the %v node launches no kernel", node.kind)
	}
	k := old.kernel
	if index < 0 || index >= len(k.parameters) {
		return &ArgError{Kernel: k.Name(), Index: -1, parameter: k.String(), cause: invalid("has no argument %d", index)}
	}
	w, err := n.beginEdit()
	if err != nil {
		return err
	}
	w.kernel, w.launch = k, *launch
	w.launch.Args = w.argumentBlock(len(launch.Args))
	copy(w.launch.Args, launch.Args)
	slot := k.parameters[index].Slot
	clear(w.launch.Args[slot.Offset:][:slot.Size])
	if err := w.packArgument(index, arg); err != nil {
		return w.finish(k.argError(index, err))
	}
	return w.finish(n.swap(e, &entry{step: w.withArgument(old, index)}, g))
}

// beginEdit starts a work that only checks.
func (n *nodeSet) beginEdit() (*work, error) {
	if n.editor == nil {
		n.editor = (&recording{dev: n.dev}).newBranch()
	}
	n.editor.q.capture.recording.definition = n.plan.definition
	return n.editor.begin("SetArg")
}

// withArgument returns old with w's arguments, holding what w holds in place of what that argument held.
func (w *work) withArgument(old *step, index int) *step {
	s := &step{
		effect: effect{kind: KernelNode, ops: []driver.Op{w.launch.Clone()}}, dev: old.dev, op: old.op, kernel: old.kernel,
		holds: slices.DeleteFunc(slices.Clone(old.holds), func(h hold) bool { return int(h.argument) == index+1 }),
	}
	for _, h := range w.holds {
		h.argument = int32(index + 1)
		s.holds = append(s.holds, h)
	}
	return s.start()
}

func (n *nodeSet) replace(node *Node, f func(*Stream) error, g *graphState) error {
	n.mu.Lock()
	e, err := n.find(node)
	r := &recording{definition: n.plan.definition, conditional: err == nil && !n.plan.has(e)}
	n.mu.Unlock()
	if err != nil {
		return err
	}
	p, err := n.dev.record(r, f)
	if err != nil {
		return err
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	if e, err = n.find(node); err == nil && (len(p.entries) != 1 || p.entries[0].step.kind != node.kind) {
		err = invalid("the function must make exactly one call, for a %v node, and made %v", node.kind, p.kinds())
	}
	if err != nil {
		p.release()
		return err
	}
	// The step holds the recording's extras, so that they go when it is replaced in its turn.
	fresh := p.entries[0]
	for _, extra := range p.extras {
		for _, h := range extra.holds {
			h.resource.uses.Retain()
			fresh.step.holds = append(fresh.step.holds, h)
		}
		extra.release()
	}
	return n.swap(e, fresh, g)
}

// swap gives e the step and bodies of fresh, or releases those and changes nothing.
func (n *nodeSet) swap(e, fresh *entry, g *graphState) (err error) {
	exchange := func() { e.step, e.bodies, fresh.step, fresh.bodies = fresh.step, fresh.bodies, e.step, e.bodies }
	exchange()
	if g != nil {
		if err = g.changed(e, fresh.step); err != nil {
			exchange()
		}
	}
	if len(e.bodies) > 0 {
		n.index = nil
	}
	fresh.release()
	return err
}

// changed checks the plan again and updates the executable, after e's step took the place of old.
func (g *graphState) changed(e *entry, old *step) error {
	usesPlaceholder := false
	if e.eachPlaceholder(func(*placeholder) { usesPlaceholder = true }); usesPlaceholder {
		if _, err := g.plan.checkAllocations(); err != nil {
			return err
		}
	}
	if g.dev.options.DetectRaces {
		if err := g.plan.checkRaces(); err != nil {
			return err
		}
	}
	g.usage = nil
	if was, now := old.launch(), e.step.launch(); was != nil && now != nil &&
		was.Cluster == now.Cluster && was.Cooperative == now.Cooperative && was.Priority == now.Priority && was.Programmatic == now.Programmatic &&
		g.executable.SetLaunch(e.id, now) == nil {
		return nil
	}
	return g.load(g.plan)
}
