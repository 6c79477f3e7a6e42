package graph

import (
	"runtime"
	"weak"
)

// functions keeps those of a NodeSet's Call nodes, which its steps point to only weakly. Only the public handle keeps
// it in turn. A function may then refer to that handle, as a method of the struct that has the Graph does.
type functions struct{ list []*func() error }

// HandOver implements core.Delegator.
func (n *NodeSet) HandOver() any {
	n.mu.Lock()
	defer n.mu.Unlock()
	kept := n.unclaimed
	n.unclaimed = nil
	return kept
}

// start gives a new NodeSet its first plan.
func (n *NodeSet) start(p *plan) {
	n.plan, n.unclaimed = p, new(functions)
	n.functions = weak.Make(n.unclaimed)
}

// keepFunctions takes over the functions of entries that have joined the plan.
func (n *NodeSet) keepFunctions(entries []*entry) {
	kept := n.functions.Value()
	for e := range all(entries, true) {
		if f := e.step.function.Value(); f != nil && kept != nil {
			kept.list = append(kept.list, f)
		}
		e.function = nil
	}
}

// keepOnlyFunctions is keepFunctions for a plan that may have lost entries too.
func (n *NodeSet) keepOnlyFunctions(entries []*entry) {
	if kept := n.functions.Value(); kept != nil {
		defer runtime.KeepAlive(kept.list)
		kept.list = nil
	}
	n.keepFunctions(entries)
}
