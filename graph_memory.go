package cuda

import (
	"runtime"
	"slices"
	"sync/atomic"

	"github.com/gocudacore/cuda/internal/arrays/strides"
	"github.com/gocudacore/cuda/internal/driver"
	"github.com/gocudacore/cuda/internal/errclass"
)

// A placeholder stands for the memory of an allocation node, at an address that no memory has. Each Graph puts
// its own memory there.
type placeholder struct {
	address driver.Ptr
	bytes   int
	// owner is the definition whose nodes may use it, as may the graphs made from that.
	owner *nodeSet
}

var placeholdersMade atomic.Uint64

// Alloc adds a node that allocates device memory at each launch. The Buffer stands for that memory: only this
// definition's nodes can use it, after this node and before its [GraphDefinition.Free], and its Close does nothing.
// Each Graph has memory of its own there, which the driver can reuse for other graphs once it is freed.
// Without a free node the memory lasts as long as the Graph, and [Graph.Output] returns it.
func (def *GraphDefinition) Alloc(after []*Node, t DType, shape ...int) (b *Buffer, node *Node, err error) {
	node, err = def.addOne("Alloc", after, func(w *work) (err error) {
		if b, err = def.set.newPlaceholder(t, shape); err != nil {
			return err
		}
		return w.recordMemoryNode(AllocNode, b)
	})
	if err != nil {
		return nil, nil, err
	}
	return b, node, nil
}

// Free adds a node that frees the memory of an allocation node.
func (def *GraphDefinition) Free(after []*Node, b *Buffer) (*Node, error) {
	return def.addOne("Free", after, func(w *work) error {
		if b == nil || b.memory == nil || !w.q.capture.defines(b.memory.placeholder) {
			return invalid("only a Buffer from this definition's Alloc can have a free node; Close any other")
		}
		return w.recordMemoryNode(FreeNode, b)
	})
}

func (w *work) recordMemoryNode(kind NodeKind, b *Buffer) error {
	p := b.memory.placeholder
	w.recorder.kind, w.recorder.placeholder = kind, p
	alloc := &driver.Alloc{Placeholder: p.address, Bytes: p.bytes}
	if kind == FreeNode {
		return w.recorder.record(kind, (*driver.Free)(alloc))
	}
	return w.recorder.record(kind, alloc)
}

func (n *nodeSet) newPlaceholder(t DType, shape []int) (*Buffer, error) {
	if err := t.check(); err != nil {
		return nil, err
	}
	layout, err := strides.RowMajor(t.Size(), shape)
	if err != nil {
		return nil, err
	}
	d, bytes := n.dev, layout.Len()*t.Size()
	if bytes > d.capacity(deviceMemory{}) || uint64(bytes) >= driver.PlaceholderSpan {
		return nil, errclass.Errorf(ErrOutOfMemory, "%d bytes are more than the device can hold", bytes)
	}
	// Addresses from 2^62 up are never real, and there are 2^22 spans before the sign bit.
	span := 1<<22 + placeholdersMade.Add(1)%(1<<22)
	p := &placeholder{address: driver.Ptr(span * driver.PlaceholderSpan), bytes: max(bytes, 1), owner: n}
	a := &allocation{placeholder: p}
	a.dev, a.resource.kind = d, "Buffer"
	a.special.Store(true)
	b := &Buffer{life: &a.resource, memory: a}
	b.place(p.address, t, layout)
	return b, nil
}

// Output returns the view that b is, of this graph's own memory for an allocation node that has no free node.
// It ends when the graph is closed or updated.
func (g *Graph) Output(b *Buffer) (output *Buffer, err error) {
	defer runtime.KeepAlive(g)
	err = g.nodes().locked("Graph.Output", "Graph", func(*nodeSet) error {
		if err := b.check(); err != nil {
			return err
		}
		p := b.memory.placeholder
		own := g.state.outputs[p]
		if own == nil {
			return invalid("the Buffer is not an allocation node of this graph, or the graph frees it")
		}
		output = &Buffer{life: own.life, memory: own.memory, root: g}
		output.place(own.ptr+(b.ptr-p.address), b.dtype, b.layout)
		return nil
	})
	return output, err
}

// outputMemory is closed by a graph, so it is no leak of the user's.
type outputMemory struct{ deviceMemory }

// placeOutputs allocates the memory that p never frees, and makes p own it.
func (d *Device) placeOutputs(p *plan) (map[*placeholder]*Buffer, error) {
	unfreed, err := p.checkAllocations()
	if err != nil || len(unfreed) == 0 {
		return nil, err
	}
	outputs := map[*placeholder]*Buffer{}
	p.placed = driver.Relocations{}
	for _, each := range unfreed {
		w, err := d.private.begin("Alloc")
		if err != nil {
			return nil, err
		}
		b, err := w.allocate(outputMemory{}, Uint8, []int{each.bytes})
		if err == nil {
			err = w.use(b, true)
		}
		if err == nil {
			// The buffer must stay open for Output, so the plan holds something that closes it.
			closer := &resource{dev: d, kind: "graph's output", owner: releaseFunc(b.life.close)}
			p.extras = append(p.extras, (&step{dev: d, holds: []hold{w.holds[0], {resource: closer}}}).start())
			err = closer.close()
		}
		if err = w.finish(err); err != nil {
			return nil, err
		}
		outputs[each], p.placed[each.address] = b, b.ptr
	}
	return outputs, nil
}

// checkAllocations checks that each use of an allocation node comes between it and its free node, and returns
// those that have none.
func (p *plan) checkAllocations() (unfreed []*placeholder, err error) {
	type lifetime struct {
		alloc, free *entry
		uses        []*entry
	}
	var order []*placeholder
	lifetimes := map[*placeholder]*lifetime{}
	of := func(each *placeholder) *lifetime {
		if lifetimes[each] == nil {
			lifetimes[each], order = new(lifetime), append(order, each)
		}
		return lifetimes[each]
	}
	for _, e := range p.entries {
		switch s := e.step; {
		case s.kind == AllocNode:
			of(s.placeholder).alloc = e
		case s.kind == FreeNode && of(s.placeholder).free != nil:
			return nil, invalid("an allocation node has two free nodes")
		case s.kind == FreeNode:
			of(s.placeholder).free = e
		}
		e.eachPlaceholder(func(each *placeholder) { of(each).uses = append(of(each).uses, e) })
	}
	for _, each := range order {
		l := lifetimes[each]
		if l.alloc == nil {
			return nil, invalid("a node uses the memory of an allocation node that was removed")
		}
		if l.free == nil {
			unfreed = append(unfreed, each)
		}
		if err := p.checkLifetime(l.alloc, l.free, l.uses); err != nil {
			return nil, err
		}
	}
	return unfreed, nil
}

// eachPlaceholder finds the allocation nodes that e uses. Those of a child graph are its own affair.
func (e *entry) eachPlaceholder(f func(*placeholder)) {
	for _, h := range e.step.holds {
		if h.buffer != nil && h.buffer.memory.placeholder != nil {
			f(h.buffer.memory.placeholder)
		}
	}
	if e.step.kind != ChildNode {
		for _, body := range e.bodies {
			for _, inner := range body.entries {
				inner.eachPlaceholder(f)
			}
		}
	}
}

// checkLifetime looks only at the entries from alloc to the last of free and uses, which are in the plan's order.
func (p *plan) checkLifetime(alloc, free *entry, uses []*entry) error {
	first, last := alloc.index, alloc.index
	if free != nil {
		last = max(last, free.index)
	} else if len(uses) > 0 {
		last = max(last, uses[len(uses)-1].index)
	}
	span := p.entries[first : last+1]
	allocated, live := make([]bool, len(span)), make([]bool, len(span))
	in := func(set []bool, e *entry) bool { return e.index >= first && e.index <= last && set[e.index-first] }
	allocated[0], live[len(span)-1] = true, true
	for i, e := range span {
		allocated[i] = allocated[i] || slices.ContainsFunc(e.after, func(earlier *entry) bool { return in(allocated, earlier) })
	}
	for i, e := range slices.Backward(span) {
		for _, earlier := range e.after {
			if live[i] && earlier.index >= first {
				live[earlier.index-first] = true
			}
		}
	}
	if free != nil && !in(allocated, free) {
		return invalid("a free node does not come after its allocation node")
	}
	for _, use := range uses {
		if !in(allocated, use) || free != nil && !in(live, use) {
			return invalid("a %v node uses an allocation node's memory, and no edges put it after that node and before its free node", use.step.kind)
		}
	}
	return nil
}

// GraphMemory returns the bytes that the driver has given to the allocation nodes of all graphs on this GPU, and
// the bytes that it keeps for them until [Device.Trim]. Neither counts towards Stats or MemoryLimit. The CPU device
// holds none between launches.
func (d *Device) GraphMemory() (stats PoolStats, err error) {
	err = d.call("GraphMemory", func() error {
		use, err := d.ctx.GraphMemory()
		stats = PoolStats(use)
		return err
	})
	return stats, err
}
