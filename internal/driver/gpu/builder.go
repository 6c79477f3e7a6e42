//go:build linux && cgo

package gpu

// #include "nodes.h"
import "C"

import (
	"cmp"
	"maps"
	"slices"
	"unsafe"

	"go.uber.org/multierr"

	"github.com/gocudacore/cuda/internal/driver"
	"github.com/gocudacore/cuda/internal/driver/gpu/gate"
)

// A built graph is the driver's form of a driver.Graph.
type built struct {
	root C.CUgraph
	// context is the one that its nodes run in.
	context C.CUcontext
	flags   C.ulonglong
	// nodes are in the order that they were added. spans has, for each driver.Node's ID, the range that it added.
	nodes []C.CUgraphNode
	spans []span
	// kernels says which nodes are kernels.
	kernels []bool
	// topology lists each node's type and edges. In two graphs with equal topology, the nodes correspond by index.
	topology []int
	// fixed graphs have memory nodes, and are never updated in place.
	fixed bool
	// conditional is set if it has a conditional, and outside if it has events or host functions.
	conditional, outside bool
	calls                []*graphCall
	// room is the most that an executable can take, and continued says which nodes' branches go on in a later node.
	room      gate.Room
	continued []bool
	placed    driver.Relocations
	// output is that of a kernel that prints, if there is one.
	output *driver.Output
}

type span struct {
	first, end int
	// early is set for a launch that may start before the kernel ahead of it ends.
	disabled, early bool
}

// A builder adds nodes to a graph. Each new node depends on the nodes in tail, and then becomes the tail.
type builder struct {
	*built
	c     *Context
	graph C.CUgraph
	tail  []int // indices in nodes
	edges []C.CUgraphNode
	// depth counts the conditionals around the graph. inChild is set in a child graph, whose IDs stay out of spans.
	depth   int
	inChild bool
}

func (c *Context) build(g *driver.Graph) (*built, error) {
	var root C.CUgraph
	if err := c.check("cuGraphCreate", C.gc_cuGraphCreate(c.handle, &root, 0)); err != nil {
		return nil, err
	}
	n := len(g.Nodes)
	b := &builder{c: c, graph: root, built: &built{
		root: root, context: c.handle, placed: driver.Relocations{},
		nodes: make([]C.CUgraphNode, 0, n), spans: make([]span, 0, n), kernels: make([]bool, 0, n), topology: make([]int, 0, 3*n),
	}}
	if err := b.addGraph(g); err != nil {
		return nil, multierr.Append(err, c.discard(b.built))
	}
	return b.built, nil
}

// discard is for a graph that never became an executable.
func (c *Context) discard(b *built) error {
	freeCalls(b.calls)
	return c.destroyGraph(b.root)
}

func (c *Context) destroyGraph(g C.CUgraph) error {
	return c.released("cuGraphDestroy", C.gc_cuGraphDestroy(c.handle, g))
}

// addGraph starts g's roots after the tail, and makes its leaves the tail.
func (b *builder) addGraph(g *driver.Graph) error {
	maps.Copy(b.placed, g.Placed)
	start := slices.Clone(b.tail)
	ends, followed := make([]int, len(g.Nodes)), make([]bool, len(g.Nodes))
	for i := range g.Nodes {
		node := &g.Nodes[i]
		if b.tail = b.tail[:0]; len(node.After) == 0 {
			b.tail = append(b.tail, start...)
		}
		for _, j := range node.After {
			b.tail, followed[j] = append(b.tail, ends[j]), true
		}
		if err := b.addNode(node); err != nil {
			return err
		}
		ends[i] = b.tail[0]
	}
	if len(g.Nodes) > 0 {
		b.tail = b.tail[:0]
	}
	for i, end := range ends {
		if !followed[i] {
			b.tail = append(b.tail, end)
		}
	}
	return nil
}

// addNode adds node's operations, and an empty node if that is needed for the tail to be a single new node.
func (b *builder) addNode(node *driver.Node) error {
	first := len(b.nodes)
	// SetEnabled reaches only top-level nodes, so elsewhere a disabled node is left out.
	switchable := !b.inChild && b.depth == 0
	early := b.startsEarly(node)
	if early {
		if err := b.addEarly(node.Ops[0]); err != nil {
			return err
		}
	} else if switchable || !node.Disabled {
		for _, op := range node.Ops {
			if err := b.addOp(b.placed.Apply(op)); err != nil {
				return err
			}
		}
	}
	if !b.inChild && (switchable || !node.Disabled) {
		if missing := node.ID + 1 - len(b.spans); missing > 0 {
			b.spans = append(b.spans, make([]span, missing)...)
		}
		b.spans[node.ID] = span{first, len(b.nodes), node.Disabled, early}
	}
	if len(b.nodes) > first && len(b.tail) == 1 {
		return nil
	}
	_, err := b.add(C.gc_node{_type: C.CU_GRAPH_NODE_TYPE_EMPTY})
	return err
}

func (b *builder) addOp(op driver.Op) (err error) {
	var n C.gc_node
	switch op := op.(type) {
	case *driver.HostFunc:
		return b.addCall(op)
	case *driver.EventOp:
		b.outside = true
		n = C.gc_node{_type: C.CU_GRAPH_NODE_TYPE_EVENT_RECORD, handle: C.uint64_t(op.Event.Handle())}
		if op.Wait {
			n._type = C.CU_GRAPH_NODE_TYPE_WAIT_EVENT
		}
	case *driver.Alloc:
		address, err := b.add(C.gc_node{_type: C.CU_GRAPH_NODE_TYPE_MEM_ALLOC, count: C.size_t(op.Bytes), device: b.c.device})
		b.placed[op.Placeholder], b.fixed = driver.Ptr(address), true
		return err
	case *driver.Free:
		n = C.gc_node{_type: C.CU_GRAPH_NODE_TYPE_MEM_FREE, dst: C.CUdeviceptr(b.placed[op.Placeholder])}
	case *driver.Recorded:
		return op.Fragment.(*fragment).addTo(b)
	case *driver.Child:
		// The child's nodes are added one by one, because the driver's child graphs can hold no conditional or memory node.
		// It has its own placed, because the parent may use the same placeholders for other memory.
		defer func(was bool, placed driver.Relocations) { b.inChild, b.placed = was, placed }(b.inChild, b.placed)
		b.inChild, b.placed = true, driver.Relocations{}
		return b.addGraph(op.Graph)
	case *driver.Conditional:
		return b.addConditional(op)
	default:
		_, err := driver.Enqueue(b, op)
		return err
	}
	_, err = b.add(n)
	return err
}

func (b *builder) Launch(l *driver.Launch) error {
	f := l.Function.(*function)
	b.output = cmp.Or(f.output, b.output)
	if l.Priority != 0 {
		b.flags |= C.CUDA_GRAPH_INSTANTIATE_FLAG_USE_NODE_PRIORITY
	}
	if l.Priority != 0 || l.Cooperative || l.Cluster[0] != 0 {
		b.topology = append(b.topology, int(l.Priority), int(flag(l.Cooperative)), int(l.Cluster[0]), int(l.Cluster[1]), int(l.Cluster[2]))
	}
	after, edges := b.dependencies()
	added := C.gc_add_kernel(b.c.handle, b.graph, after, edges, f.handle, shapeOf(l), &f.offsets[0], chars(l.Args))
	return b.advance(C.CU_GRAPH_NODE_TYPE_KERNEL, added)
}

func (b *builder) Copy(dst, src driver.Ptr, bytes int) error {
	_, err := b.add(C.gc_node{_type: C.CU_GRAPH_NODE_TYPE_MEMCPY, dst: C.CUdeviceptr(dst), src: C.CUdeviceptr(src), count: C.size_t(bytes)})
	return err
}

func (b *builder) CopyStrided(c driver.StridedCopy) error { return b.c.copyStrided(b, c) }
func (b *builder) Fill(f driver.StridedFill) error        { return b.c.fill(b, f) }

func (b *builder) memset(dst driver.Ptr, value uint32, size, count int) error {
	_, err := b.add(C.gc_node{
		_type: C.CU_GRAPH_NODE_TYPE_MEMSET, dst: C.CUdeviceptr(dst), value: C.uint(value), size: C.uint(size), count: C.size_t(count),
	})
	return err
}

func (b *builder) add(n C.gc_node) (made uint64, err error) {
	after, edges := b.dependencies()
	added := C.gc_add_node(b.c.handle, b.graph, after, edges, n)
	return uint64(added.made), b.advance(int(n._type), added)
}

func (b *builder) dependencies() (*C.CUgraphNode, C.size_t) {
	b.edges = b.edges[:0]
	for _, i := range b.tail {
		b.edges = append(b.edges, b.nodes[i])
	}
	return unsafe.SliceData(b.edges), C.size_t(len(b.edges))
}

func (b *builder) advance(kind int, added C.gc_added) error {
	if err := b.c.check("cuGraphAddNode", added.status); err != nil {
		return err
	}
	b.topology = append(append(b.topology, kind, len(b.tail)), b.tail...)
	if i := slices.IndexFunc(b.tail, func(i int) bool { return !b.continued[i] }); i >= 0 {
		b.continued[b.tail[i]] = true
	} else {
		b.room.Streams++
	}
	b.room.Nodes++
	b.tail, b.continued = append(b.tail[:0], len(b.nodes)), append(b.continued, false)
	b.nodes, b.kernels = append(b.nodes, added.node), append(b.kernels, kind == C.CU_GRAPH_NODE_TYPE_KERNEL)
	return nil
}

// startsEarly reports whether node is a programmatic launch that follows one kernel and nothing else. A disabled
// one is not: it would not wait for that kernel, and nor would the nodes after it.
func (b *builder) startsEarly(node *driver.Node) bool {
	if len(node.Ops) != 1 || node.Disabled || b.depth > 0 || len(b.tail) != 1 {
		return false
	}
	l, ok := node.Ops[0].(*driver.Launch)
	return ok && l.Programmatic && b.kernels[b.tail[0]]
}

// addEarly adds such a launch. In a graph, starting early belongs to the edge.
func (b *builder) addEarly(launch driver.Op) error {
	earlier := b.tail[0]
	b.tail = b.tail[:0]
	if err := b.addOp(b.placed.Apply(launch)); err != nil {
		return err
	}
	b.topology = append(b.topology, -1, earlier)
	edge := C.CUgraphEdgeData{from_port: C.CU_GRAPH_KERNEL_NODE_PORT_PROGRAMMATIC, _type: C.CU_GRAPH_DEPENDENCY_TYPE_PROGRAMMATIC}
	return b.c.check("cuGraphAddDependencies", C.gc_cuGraphAddDependencies(b.c.handle, b.graph, &b.nodes[earlier], &b.nodes[b.tail[0]], &edge, 1))
}
