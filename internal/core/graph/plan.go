// Package graph records calls as a plan, edits plans, and instantiates and launches them.
package graph

import (
	"fmt"
	"iter"
	"slices"

	"github.com/gocudacore/cuda/internal/core"
	"github.com/gocudacore/cuda/internal/core/order"
	"github.com/gocudacore/cuda/internal/driver"
)

// A Kind is cuda.NodeKind.
type Kind int

// The kinds of node, in the order of package cuda's.
const (
	Empty Kind = iota
	Kernel
	Copy
	Fill
	Call
	Native
	Record
	Wait
	Child
	Alloc
	Free
	If
	While
	Switch
)

func (k Kind) String() string {
	names := [...]string{"empty", "kernel", "copy", "fill", "call", "native", "record", "wait", "child", "alloc", "free", "if", "while", "switch"}
	if k < 0 || int(k) >= len(names) {
		return fmt.Sprintf("NodeKind(%d)", int(k))
	}
	return names[k]
}

// A Node is the user's name for an entry, which stays the same in the copies of a plan.
type Node struct{ Kind Kind }

// A plan is the work of any graph, captured or built by hand. It holds every step in it, and so all that they use.
type plan struct {
	// entries are in an order that respects their edges.
	entries []*entry
	// extras only hold things, such as the Local state of a capture's streams.
	extras []*step
	// placed gives real memory to allocation nodes that the graph never frees.
	placed driver.Relocations
	// definition is the one that the plan belongs to, or was copied from.
	definition *Definition
}

// An entry is a node as one plan has it.
type entry struct {
	node     *Node
	step     *step
	after    []*entry
	index    int // in the plan's entries
	disabled bool
	// bodies are a conditional's, or the one plan of a child graph.
	bodies []*plan
	// function keeps the step's, until the entry is in a NodeSet.
	function *func() error
	// id is the executable's name for the node.
	id int
}

func (p *plan) add(e *entry) {
	e.index = len(p.entries)
	p.entries = append(p.entries, e)
}

// keep has the plan hold things that no node uses, and that the caller holds.
func (p *plan) keep(holds ...core.Hold) { p.extras = append(p.extras, (&step{holds: holds}).start()) }

// clone returns a plan with the same nodes and steps, that can be edited apart.
func (p *plan) clone() *plan {
	c := &plan{entries: make([]*entry, len(p.entries)), extras: slices.Clone(p.extras), placed: p.placed, definition: p.definition}
	for _, s := range c.extras {
		s.refs.Add(1)
	}
	for i, e := range p.entries {
		e.step.refs.Add(1)
		copied := &entry{node: e.node, step: e.step, index: i, disabled: e.disabled, after: make([]*entry, len(e.after))}
		copied.function = e.step.function.Value()
		for j, earlier := range e.after {
			copied.after[j] = c.entries[earlier.index]
		}
		for _, body := range e.bodies {
			copied.bodies = append(copied.bodies, body.clone())
		}
		c.entries[i] = copied
	}
	return c
}

func (p *plan) release() {
	for _, e := range p.entries {
		e.release()
	}
	for _, s := range p.extras {
		s.release()
	}
}

func (e *entry) release() {
	e.function = nil // A step that lives on may be in one allocation with e.
	e.step.release()
	for _, body := range e.bodies {
		body.release()
	}
}

// all yields each of entries, and after it those of its bodies. Those of child graphs are optional.
func all(entries []*entry, children bool) iter.Seq[*entry] {
	return func(yield func(*entry) bool) { walk(entries, children, yield) }
}

func walk(entries []*entry, children bool, yield func(*entry) bool) bool {
	for _, e := range entries {
		if !yield(e) {
			return false
		}
		for _, body := range e.bodies {
			if (children || e.step.kind != Child) && !walk(body.entries, children, yield) {
				return false
			}
		}
	}
	return true
}

// has reports whether e is one of the plan's own entries, and not in a body.
func (p *plan) has(e *entry) bool { return e.index < len(p.entries) && p.entries[e.index] == e }

// checkRaces runs a tracker of its own over the plan, if d detects races. Each chain of nodes is one timeline.
func (p *plan) checkRaces(d *core.Device) error {
	if !d.Options.DetectRaces {
		return nil
	}
	tracker, histories := new(order.Tracker), map[*core.Allocation]*order.History{}
	marks, timelines := make([]order.Mark, len(p.entries)), make([]*order.Timeline, len(p.entries))
	for i, e := range p.entries {
		for _, earlier := range e.after {
			if timelines[i] == nil {
				timelines[i], timelines[earlier.index] = timelines[earlier.index], nil
			}
		}
		if timelines[i] == nil {
			timelines[i] = tracker.NewTimeline("a branch of the graph")
		}
		for _, earlier := range e.after {
			timelines[i].Wait(marks[earlier.index])
		}
		for _, body := range e.bodies {
			if err := body.checkRaces(d); err != nil {
				return err
			}
		}
		for inner := range all([]*entry{e}, true) {
			call := order.Call{Timeline: timelines[i], Op: &inner.step.op}
			for _, h := range inner.step.holds {
				// A child graph's allocation nodes are memory of its own.
				if b := h.Buffer; b != nil && b.Count > 0 && !inner.disabled && !h.Unordered && (!b.Memory.Placeholder || e.step.kind != Child) {
					if histories[b.Memory] == nil {
						histories[b.Memory] = new(order.History)
					}
					access := order.Access{History: histories[b.Memory], Footprint: b.Footprint(), Mode: order.Report}
					if h.Writes {
						access.Mode |= order.Write
					}
					call.Accesses = append(call.Accesses, access)
				}
			}
			if conflict := call.Begin(); conflict != nil {
				return core.NewRaceError(conflict, "Wait in a capture, or with an edge in a definition")
			}
			_ = call.End(order.Enqueued) // Only a call that completed has an error.
		}
		marks[i] = timelines[i].Mark()
	}
	return nil
}
