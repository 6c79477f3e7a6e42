package graph

import (
	"slices"

	"github.com/gocudacore/cuda/internal/arrays/pack"
	"github.com/gocudacore/cuda/internal/core"
	"github.com/gocudacore/cuda/internal/core/launch"
	"github.com/gocudacore/cuda/internal/driver"
	"github.com/gocudacore/cuda/internal/errclass"
)

// SetValue is SetArg for a plain value in a step that nobody shares, which can be changed where it is. It needs no hold.
// It leaves every other case, and every error, to SetArg.
func (g *Graph) SetValue(node *Node, index int, arg any) (done bool) {
	if core.InHostFunction() {
		return false
	}
	// The lock alone keeps the graph, as ReleaseResource takes it too.
	g.mu.Lock()
	if !g.Uses.Closed() {
		e, err := g.find(node)
		done = err == nil && e.step.refs.Load() == 1 && g.repack(e, index, arg)
	}
	g.mu.Unlock()
	return done
}

func (g *Graph) repack(e *entry, index int, arg any) bool {
	l, k := e.step.launch(), e.step.kernel
	if l == nil || uint(index) >= uint(len(k.Parameters)) {
		return false
	}
	var before [16]byte
	p := &k.Parameters[index]
	if p.Class != launch.ByValue || p.Size > len(before) || slices.ContainsFunc(e.step.holds, isArgument(index)) {
		return false
	}
	dst := p.In(l.Args)
	copy(before[:], dst)
	if pack.Value(dst, p.Type, arg) != nil || g.executable.SetLaunch(e.id, l) != nil {
		copy(dst, before[:])
		return false
	}
	return true
}

func isArgument(index int) func(core.Hold) bool {
	return func(h core.Hold) bool { return int(h.Argument) == index+1 }
}

// SetArg replaces one argument of a kernel node by what packArgument packs, as it would for a launch.
func (n *NodeSet) SetArg(node *Node, index int, packArgument func(*core.Work, *launch.Parameter) error) error {
	n.mu.Lock()
	defer n.mu.Unlock()
	e, err := n.find(node)
	if err != nil {
		return err
	}
	old := e.step
	l, k := old.launch(), old.kernel
	if l == nil {
		return errclass.Invalid("the %v node launches no kernel", node.Kind)
	}
	if index < 0 || index >= len(k.Parameters) {
		return k.ArgError(-1, errclass.Invalid("has no argument %d", index))
	}
	if n.editor == nil {
		n.editor = (&recording{dev: n.Dev}).newBranch()
	}
	n.editor.State.Capture.(*branch).recording.definition = n.plan.definition
	// The work is never prepared, so it only checks, and records no node.
	return oneCall("SetArg", func(w *core.Work) error {
		changed := l.Clone()
		w.Kernel, w.Request.Args = k, changed.Args
		if err := packArgument(w, w.Parameter(index)); err != nil {
			return k.ArgError(index, err)
		}
		holds := append(slices.DeleteFunc(slices.Clone(old.holds), isArgument(index)), w.Holds...)
		s := &step{effect: effect{kind: Kernel, ops: []driver.Op{changed}}, dev: old.dev, op: old.op, kernel: k, holds: holds}
		return n.swap(e, &entry{step: s.start()})
	})(n.editor)
}

// SetEvent gives a Record or Wait node another event.
func (n *NodeSet) SetEvent(node *Node, h *core.Handle[*core.Event]) error {
	if node == nil {
		return errclass.Zero("Node")
	}
	if node.Kind != Record && node.Kind != Wait {
		return errclass.Invalid("the %v node has no event", node.Kind)
	}
	return n.Replace(node, oneNode("SetEvent", func(w *core.Work) error { return RecordEvent(w, node.Kind, h) }))
}

// Replace gives a node the one call that f records.
func (n *NodeSet) Replace(node *Node, f Body) error {
	n.mu.Lock()
	e, err := n.find(node)
	r := &recording{dev: n.Dev, definition: n.plan.definition, conditional: err == nil && !n.plan.has(e)}
	n.mu.Unlock()
	if err != nil {
		return err
	}
	p, err := r.record(f)
	if err != nil {
		return err
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	var made []Kind
	for _, each := range p.entries {
		made = append(made, each.step.kind)
	}
	if e, err = n.find(node); err == nil && !slices.Equal(made, []Kind{node.Kind}) {
		err = errclass.Invalid("the function must make exactly one call, for a %v node, and made %v", node.Kind, made)
	}
	if err != nil {
		p.release()
		return err
	}
	// The step takes over the holds of the recording's extras, so that they go when it is replaced in its turn.
	fresh := p.entries[0]
	for _, extra := range p.extras {
		fresh.step.holds = append(fresh.step.holds, extra.holds...)
	}
	return n.swap(e, fresh)
}

// swap gives e the step and bodies of fresh, or releases those and changes nothing.
func (n *NodeSet) swap(e, fresh *entry) (err error) {
	exchange := func() { e.step, e.bodies, fresh.step, fresh.bodies = fresh.step, fresh.bodies, e.step, e.bodies }
	if exchange(); n.graph != nil {
		if err = n.graph.changed(e, fresh.step); err != nil {
			exchange()
		}
	}
	if len(e.bodies) > 0 {
		n.index = nil
	}
	if len(e.bodies) > 0 || e.step.kind == Call {
		n.keepOnlyFunctions(n.plan.entries)
	}
	fresh.release()
	return err
}

// changed checks the plan again and updates the executable, after e's step took the place of old.
func (g *Graph) changed(e *entry, old *step) error {
	if len(e.placeholders()) > 0 {
		if _, err := g.plan.checkAllocations(); err != nil {
			return err
		}
	}
	if err := g.plan.checkRaces(g.Dev); err != nil {
		return err
	}
	g.usage = nil
	if was, now := old.launch(), e.step.launch(); was != nil && now != nil &&
		was.Cluster == now.Cluster && was.Cooperative == now.Cooperative && was.Priority == now.Priority && was.Programmatic == now.Programmatic &&
		g.executable.SetLaunch(e.id, now) == nil {
		return nil
	}
	return g.load(g.plan)
}

// SetEnabled turns a node on or off.
func (g *Graph) SetEnabled(node *Node, enabled bool) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	e, err := g.find(node)
	if err != nil || e.disabled != enabled {
		return err
	}
	if kind := node.Kind; kind != Kernel && kind != Copy && kind != Fill {
		return errclass.Invalid("only kernel, copy and fill nodes can be disabled, and this is a %v node", kind)
	}
	e.disabled, g.usage = !enabled, nil
	if g.executable.SetEnabled(e.id, enabled) != nil {
		if err = g.load(g.plan); err != nil {
			e.disabled = enabled
		}
	}
	return err
}
