package graph

import (
	"slices"

	"github.com/gocudacore/cuda/internal/errclass"
)

// An Edge is cuda.Edge.
type Edge struct{ From, To *Node }

// AddEdges adds all of edges, or none.
func (def *Definition) AddEdges(edges []Edge) error {
	def.mu.Lock()
	defer def.mu.Unlock()
	pairs, err := def.findEdges(edges)
	var grown []*entry
	inOrder := true
	for _, pair := range pairs {
		if from, to := pair[0], pair[1]; !slices.Contains(to.after, from) {
			to.after, grown, inOrder = append(to.after, from), append(grown, to), inOrder && from.index < to.index
		}
	}
	if inOrder || def.plan.sort() {
		return err
	}
	for _, e := range grown {
		e.after = e.after[:len(e.after)-1]
	}
	return errclass.Invalid("the edges would make a cycle")
}

// RemoveEdges removes all of edges, or none.
func (def *Definition) RemoveEdges(edges []Edge) error {
	def.mu.Lock()
	defer def.mu.Unlock()
	pairs, err := def.findEdges(edges)
	for _, pair := range pairs {
		pair[1].unlink(pair[0])
	}
	return err
}

// findEdges returns the two entries of each edge, or none if one is wrong.
func (def *Definition) findEdges(edges []Edge) (pairs [][]*entry, err error) {
	pairs = make([][]*entry, len(edges))
	for i, edge := range edges {
		if pairs[i], err = def.findAll(edge.From, edge.To); err != nil {
			return nil, err
		}
		if len(pairs[i]) == 1 {
			return nil, errclass.Invalid("edge %d goes from a node to itself", i)
		}
	}
	return pairs, nil
}

func (e *entry) unlink(from *entry) {
	e.after = slices.DeleteFunc(e.after, func(earlier *entry) bool { return earlier == from })
}

// Remove takes a node and its edges out, if it is there.
func (def *Definition) Remove(node *Node) error {
	def.mu.Lock()
	defer def.mu.Unlock()
	if _, err := def.find(node); err != nil && node != nil {
		return nil
	}
	found, err := def.findAll(node)
	if err != nil {
		return err
	}
	p, e := def.plan, found[0]
	p.entries = slices.Delete(p.entries, e.index, e.index+1)
	p.renumber()
	for _, later := range p.entries[e.index:] {
		later.unlink(e)
	}
	for gone := range all(found, false) {
		delete(def.index, gone.node)
	}
	def.keepOnlyFunctions(p.entries)
	e.release()
	return nil
}

// sort puts the entries back in order after an edge was added, keeping their order where it can. If the edges
// make a cycle it changes nothing.
func (p *plan) sort() (acyclic bool) {
	const visiting, sorted = 1, 2
	type frame struct {
		entry *entry
		next  int
	}
	state, order := make([]uint8, len(p.entries)), make([]*entry, 0, len(p.entries))
	for _, root := range p.entries {
		if state[root.index] == sorted {
			continue
		}
		state[root.index] = visiting
		for stack := []frame{{entry: root}}; len(stack) > 0; {
			top := &stack[len(stack)-1]
			if top.next == len(top.entry.after) {
				state[top.entry.index], order, stack = sorted, append(order, top.entry), stack[:len(stack)-1]
				continue
			}
			earlier := top.entry.after[top.next]
			top.next++
			if state[earlier.index] == visiting {
				return false
			} else if state[earlier.index] != sorted {
				state[earlier.index], stack = visiting, append(stack, frame{entry: earlier})
			}
		}
	}
	p.entries = order
	p.renumber()
	return true
}

func (p *plan) renumber() {
	for i, e := range p.entries {
		e.index = i
	}
}
