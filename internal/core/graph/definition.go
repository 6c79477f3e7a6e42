package graph

import (
	"cmp"
	"runtime"
	"slices"

	"github.com/gocudacore/cuda/internal/core"
	"github.com/gocudacore/cuda/internal/driver"
	"github.com/gocudacore/cuda/internal/errclass"
)

// A Definition is the state behind a cuda.GraphDefinition. Its methods are for a caller that holds it.
type Definition struct{ NodeSet }

// TypeName implements core.State.
func (*Definition) TypeName() string { return "GraphDefinition" }

// NewDefinition returns one with no nodes.
func NewDefinition(d *core.Device) (*Definition, error) {
	def := new(Definition)
	def.start(&plan{definition: def})
	def.index = map[*Node]*entry{}
	return def, d.Register(&def.Resource, "GraphDefinition", def)
}

// ReleaseResource implements core.Releaser.
func (def *Definition) ReleaseResource() error {
	def.keepOnlyFunctions(nil)
	def.plan.release()
	def.plan, def.index = nil, nil
	return def.Retire()
}

// oneNode records f as one node, even if it finds nothing to do.
func oneNode(name string, f func(*core.Work) error) Body {
	return oneCall(name, func(w *core.Work) error {
		w.Prepared = true
		return f(w)
	})
}

// AddNode adds the one call that f makes.
func (def *Definition) AddNode(name string, after []*Node, f func(*core.Work) error) (*Node, error) {
	last, err := def.add(after, &recording{dev: def.Dev, definition: def, noLibrary: true}, oneNode(name, f))
	if err != nil {
		return nil, err
	}
	return last[0], nil
}

// Capture adds all that f enqueues, and returns the last nodes of that.
func (def *Definition) Capture(after []*Node, f Body) ([]*Node, error) {
	return def.add(after, &recording{dev: def.Dev, definition: def}, f)
}

func (def *Definition) add(after []*Node, r *recording, f Body) (last []*Node, err error) {
	p, err := r.record(f)
	if err != nil {
		return nil, err
	}
	def.mu.Lock()
	defer def.mu.Unlock()
	earlier, err := def.findAll(after...)
	if err != nil {
		p.release()
		return nil, err
	}
	followed := make([]bool, len(p.entries))
	for _, e := range p.entries {
		for _, before := range e.after {
			followed[before.index] = true
		}
	}
	for i, e := range p.entries {
		if e.after = slices.Clone(e.after); len(e.after) == 0 {
			e.after = slices.Clone(earlier)
		}
		if def.plan.add(e); !followed[i] {
			last = append(last, e.node)
		}
	}
	def.plan.extras = append(def.plan.extras, p.extras...)
	def.keepFunctions(p.entries)
	if def.index != nil {
		def.indexEntries(p)
	}
	if len(last) == 0 {
		last = slices.Clone(after)
	}
	return last, nil
}

// findAll returns the distinct entries of nodes, none of which may be inside a conditional.
func (def *Definition) findAll(nodes ...*Node) ([]*entry, error) {
	entries, seen := make([]*entry, 0, len(nodes)), map[*entry]bool{}
	for _, node := range nodes {
		e, err := def.find(node)
		if err != nil {
			return nil, err
		}
		if !def.plan.has(e) {
			return nil, errclass.Invalid("the %v Node is in the body of a conditional, whose edges are fixed", node.Kind)
		}
		if !seen[e] {
			seen[e], entries = true, append(entries, e)
		}
	}
	return entries, nil
}

// RecordEvent makes the work a Record or Wait node.
func RecordEvent(w *core.Work, kind Kind, h *core.Handle[*core.Event]) error {
	defer runtime.KeepAlive(h)
	e, err := h.Get()
	if err != nil {
		return err
	}
	event, err := e.Driver()
	if err = cmp.Or(err, w.Hold(&e.Resource)); err != nil {
		return err
	}
	if e.Dev.Ctx != w.Queue.Dev.Ctx {
		return e.ErrOtherDevice("Event")
	}
	r := recorderOf(w)
	r.event = e
	return r.record(kind, &driver.EventOp{Event: event, Wait: kind == Wait})
}

// Instantiate makes a Graph of the definition as it is now.
func (def *Definition) Instantiate() (*Graph, error) {
	p, err := def.planFor(def.Dev)
	if err != nil {
		return nil, err
	}
	return instantiate(def.Dev, p)
}

// planFor returns a copy of the plan for a graph on d.
func (def *Definition) planFor(d *core.Device) (*plan, error) {
	if def.Dev.Ctx != d.Ctx {
		return nil, def.ErrOtherDevice("GraphDefinition")
	}
	def.mu.Lock()
	defer def.mu.Unlock()
	if err := def.plan.checkRaces(d); err != nil {
		return nil, err
	}
	return def.plan.clone(), nil
}
