package cuda

import (
	"runtime"

	"github.com/gocudacore/cuda/internal/core"
	"github.com/gocudacore/cuda/internal/core/graph"
	"github.com/gocudacore/cuda/internal/core/launch"
	"github.com/gocudacore/cuda/internal/core/transfer"
	"github.com/gocudacore/cuda/internal/driver"
	"github.com/gocudacore/cuda/internal/errclass"
)

// A Graph is recorded work that can be launched again and again, for much less than its calls cost one by one.
// It comes from [Device.Capture] or [GraphDefinition.Instantiate].
//
// A Graph keeps alive every buffer, kernel, event and function that it uses, whatever is closed or dropped.
// Its launches never overlap, from whichever goroutines and streams. Changes apply to later launches.
type Graph struct{ h core.Handle[*graph.Graph] }

func (g *Graph) handle() *core.Handle[*graph.Graph] { return cast[core.Handle[*graph.Graph]](g) }

// body is nil for a nil function.
func body(f func(*Stream) error) graph.Body {
	if f == nil {
		return nil
	}
	return func(s *core.Stream) error { return f(cast[Stream](s.KeepDevice())) }
}

// Capture calls f with a private stream, and returns what f enqueued there as a Graph. Nothing runs until the
// graph is launched. Calls that wait for the device, or that take Go memory, are refused on that stream; memory
// is allocated once, now, and the graph holds it. Work that f gives to a stream from outside is [ErrInvalid], except an
// Upload of Go memory. Other goroutines may use the Device freely meanwhile.
func (d *Device) Capture(f func(s *Stream) error) (g *Graph, err error) {
	return create[Graph](d.core(), "Capture", func(d *core.Device) (*graph.Graph, error) { return graph.Capture(d, body(f)) })
}

// Capturing reports whether the stream records a graph, rather than running its work.
func (s *Stream) Capturing() bool {
	q := s.queue()
	return q != nil && q.Capture != nil && !s.s.Closed()
}

// LaunchGraph enqueues a run of g. In a capture it records g, as it is now, as a child graph, which
// shares the buffers that g holds.
func (s *Stream) LaunchGraph(g *Graph) error {
	return s.do("LaunchGraph", func(w *core.Work) error { return g.use(w, (*graph.Graph).Launch) })
}

// UploadGraph moves g to the device in s's order, without running it, so that its first launch is as quick as the rest.
func (s *Stream) UploadGraph(g *Graph) error {
	return s.do("UploadGraph", func(w *core.Work) error { return g.use(w, (*graph.Graph).Upload) })
}

// use calls a method that has the work hold the graph.
func (g *Graph) use(w *core.Work, method func(*graph.Graph, *core.Work) error) error {
	defer runtime.KeepAlive(g)
	state, err := g.handle().Get()
	if err != nil {
		return err
	}
	return method(state, w)
}

// If runs the work of then if cond is not zero, and else that of otherwise. Either may be nil. cond is one
// integer or Bool, which the device reads when the stream gets there, and never changes.
//
// Each function is called exactly once, now, to record its work as [Device.Capture] does, whether or not s is
// capturing. That work may launch, copy, fill, call C libraries and hold further conditionals. [Stream.Call],
// and a library's call that uses events or host functions, are [ErrNotSupported].
func (s *Stream) If(cond *Buffer, then, otherwise func(*Stream) error) error {
	return s.conditional("If", graph.If, cond, then, otherwise)
}

// While runs the work of body for as long as cond is not zero, testing it on the device before each pass.
// The rules of [Stream.If] apply.
func (s *Stream) While(cond *Buffer, body func(*Stream) error) error {
	if body == nil {
		return failed("While", errclass.Nil("function"))
	}
	return s.conditional("While", graph.While, cond, body)
}

// Switch runs the work of the case that index selects, from 0, or of none if it is out of range.
// The rules of [Stream.If] apply.
func (s *Stream) Switch(index *Buffer, cases ...func(*Stream) error) error {
	if len(cases) == 0 {
		return failed("Switch", errclass.Invalid("there are no cases"))
	}
	return s.conditional("Switch", graph.Switch, index, cases...)
}

func (s *Stream) conditional(name string, kind graph.Kind, cond *Buffer, functions ...func(*Stream) error) error {
	bodies := make([]graph.Body, len(functions))
	for i, f := range functions {
		bodies[i] = body(f)
	}
	return s.do(name, func(w *core.Work) error { return graph.Conditional(w, kind, cond.core(), bodies) })
}

// Update captures f as the graph's new work: in place if the topology is the same, else anew. The graph's earlier
// Nodes no longer belong to it. A failure changes nothing.
func (g *Graph) Update(f func(s *Stream) error) error {
	return call(g.handle(), "Graph.Update", func(g *graph.Graph) error { return g.Update(body(f)) })
}

// UpdateFrom is Update with the work of a definition, whose Nodes then name the graph's.
func (g *Graph) UpdateFrom(def *GraphDefinition) error {
	return call(g.handle(), "Graph.UpdateFrom", func(g *graph.Graph) error {
		from, err := def.handle().Hold()
		if err != nil {
			return err
		}
		defer def.handle().Release()
		return g.UpdateFrom(from)
	})
}

// SetArg changes one argument of a kernel node, counting from 0, with the checks of [Stream.Launch].
// It costs little more than one driver call.
func (g *Graph) SetArg(node *Node, index int, arg any) error {
	if state, err := g.handle().Get(); err == nil && state.SetValue(node.core(), index, arg) {
		return nil
	}
	return setArg(g.handle(), "Graph.SetArg", node, index, arg)
}

// Replace gives a node the work that f records, which must be one call of the same kind, and keeps its edges.
func (g *Graph) Replace(node *Node, f func(s *Stream) error) error {
	return call(g.handle(), "Graph.Replace", func(g *graph.Graph) error { return g.Replace(node.core(), body(f)) })
}

// SetEnabled turns a kernel, copy or fill node on or off. One that is off does nothing, and still orders its neighbours.
func (g *Graph) SetEnabled(node *Node, enabled bool) error {
	return call(g.handle(), "Graph.SetEnabled", func(g *graph.Graph) error { return g.SetEnabled(node.core(), enabled) })
}

// SetEvent gives a record or wait node another event.
func (g *Graph) SetEvent(node *Node, e *Event) error {
	return call(g.handle(), "Graph.SetEvent", func(g *graph.Graph) error { return g.SetEvent(node.core(), e.handle()) })
}

// Output returns the view that b is, of this graph's own memory for an allocation node that has no free node.
// It ends when the graph is closed or updated.
func (g *Graph) Output(b *Buffer) (output *Buffer, err error) {
	view, err := get(g.handle(), "Graph.Output", func(state *graph.Graph) (*core.Buffer, error) { return state.Output(b.core(), g.handle()) })
	return cast[Buffer](view), err
}

// Nodes lists the graph's nodes in an order that respects its edges, which for a capture is the order of the
// calls. A conditional is followed by the nodes of its bodies; those of a child graph are not listed.
func (g *Graph) Nodes() []*Node { return listNodes(g.handle(), nil) }

// KernelNodes lists the nodes that launch k, in the order of [Graph.Nodes].
func (g *Graph) KernelNodes(k *Kernel) []*Node {
	if k == nil {
		return nil
	}
	return listNodes(g.handle(), k)
}

// Edges lists the edges between the graph's Nodes.
func (g *Graph) Edges() []Edge { return listEdges(g.handle()) }

// Describe returns what a node of the graph does.
func (g *Graph) Describe(node *Node) (NodeInfo, error) {
	return describeNode(g.handle(), "Graph.Describe", node)
}

// Close releases the graph and lets go of what it holds. Enqueued launches still run, and Close waits for no
// more than [Buffer.Close] does.
func (g *Graph) Close() error { return g.handle().Close() }

// GraphMemory returns the bytes that the driver has given to the allocation nodes of all graphs on this GPU, and
// the bytes that it keeps for them until [Device.Trim]. Neither counts towards Stats or MemoryLimit. The CPU device
// holds none between launches.
func (d *Device) GraphMemory() (stats PoolStats, err error) {
	use, err := get(d.core(), "GraphMemory", func(d *core.Device) (driver.MemoryUse, error) { return d.Ctx.GraphMemory() })
	return PoolStats(use), err
}

// A GraphDefinition is a graph built node by node. Each node is checked as it is added, as the [Stream] method of
// the same name would check it, and runs after the nodes in after, which may be nil. A definition keeps alive all
// that its nodes use, and so does each [Graph] made from it, whatever happens to the definition later.
type GraphDefinition struct {
	h core.Handle[*graph.Definition]
}

func (def *GraphDefinition) handle() *core.Handle[*graph.Definition] {
	return cast[core.Handle[*graph.Definition]](def)
}

// NewGraphDefinition returns a definition with no nodes.
func (d *Device) NewGraphDefinition() (def *GraphDefinition, err error) {
	return create[GraphDefinition](d.core(), "NewGraphDefinition", graph.NewDefinition)
}

func (def *GraphDefinition) add(name string, after []*Node, f func(*core.Work) error) (*Node, error) {
	node, err := get(def.handle(), "GraphDefinition."+name, func(def *graph.Definition) (*graph.Node, error) {
		return def.AddNode(name, castSlice[*graph.Node](after), f)
	})
	return cast[Node](node), err
}

// Launch adds a kernel node.
func (def *GraphDefinition) Launch(after []*Node, k *Kernel, cfg LaunchConfig, args ...any) (*Node, error) {
	return def.add("Launch", after, func(w *core.Work) error { return w.Launch(k.core(), cfg.core(), args, &arguments) })
}

// Copy adds a copy node.
func (def *GraphDefinition) Copy(after []*Node, dst, src any) (*Node, error) {
	return def.add("Copy", after, func(w *core.Work) error { return copyArrays(w, dst, src) })
}

// Fill adds a fill node.
func (def *GraphDefinition) Fill(after []*Node, dst *Buffer, value any) (*Node, error) {
	return def.add("Fill", after, func(w *core.Work) error { return transfer.Fill(w, dst.core(), value) })
}

// Call adds a node that runs f on the host.
func (def *GraphDefinition) Call(after []*Node, reads, writes []*Buffer, f func() error) (*Node, error) {
	return def.add("Call", after, func(w *core.Work) error { return w.Call(coreBuffers(reads), coreBuffers(writes), f) })
}

// Child adds a node that runs g, as it is now. The node shares the buffers that g holds.
func (def *GraphDefinition) Child(after []*Node, g *Graph) (*Node, error) {
	return def.add("Child", after, func(w *core.Work) error { return g.use(w, (*graph.Graph).Launch) })
}

// Empty adds a node that only orders others.
func (def *GraphDefinition) Empty(after []*Node) (*Node, error) {
	return def.add("Empty", after, func(*core.Work) error { return nil })
}

// Record adds a node that records e again at each launch, so that streams and goroutines can wait for that point
// of the graph.
func (def *GraphDefinition) Record(after []*Node, e *Event) (*Node, error) {
	return def.add("Record", after, func(w *core.Work) error { return graph.RecordEvent(w, graph.Record, e.handle()) })
}

// Wait adds a node that waits for e, as it was last recorded when the graph is launched.
func (def *GraphDefinition) Wait(after []*Node, e *Event) (*Node, error) {
	return def.add("Wait", after, func(w *core.Work) error { return graph.RecordEvent(w, graph.Wait, e.handle()) })
}

// Alloc adds a node that allocates device memory at each launch. The Buffer stands for that memory: only this
// definition's nodes can use it, after this node and before its [GraphDefinition.Free], and its Close does nothing.
// Each Graph has memory of its own there, which the driver can reuse for other graphs once it is freed.
// Without a free node the memory lasts as long as the Graph, and [Graph.Output] returns it.
func (def *GraphDefinition) Alloc(after []*Node, t DType, shape ...int) (b *Buffer, node *Node, err error) {
	var made *core.Buffer
	if node, err = def.add("Alloc", after, func(w *core.Work) (err error) {
		made, err = graph.RecordAlloc(w, t.t, shape)
		return err
	}); err != nil {
		return nil, nil, err
	}
	return cast[Buffer](made), node, nil
}

// Free adds a node that frees the memory of an allocation node.
func (def *GraphDefinition) Free(after []*Node, b *Buffer) (*Node, error) {
	return def.add("Free", after, func(w *core.Work) error { return graph.RecordFree(w, b.core()) })
}

// Capture adds all that f enqueues, conditionals and C libraries' work too. It returns the last nodes of that,
// for later ones to come after.
func (def *GraphDefinition) Capture(after []*Node, f func(s *Stream) error) ([]*Node, error) {
	last, err := get(def.handle(), "GraphDefinition.Capture", func(def *graph.Definition) ([]*graph.Node, error) {
		return def.Capture(castSlice[*graph.Node](after), body(f))
	})
	return castSlice[*Node](last), err
}

// AddEdges adds edges, or none of them if one is wrong or they make a cycle. One that is there already is no error.
func (def *GraphDefinition) AddEdges(edges ...Edge) error {
	return call(def.handle(), "GraphDefinition.AddEdges", func(def *graph.Definition) error { return def.AddEdges(castSlice[graph.Edge](edges)) })
}

// RemoveEdges removes edges, or none of them if one is wrong. One that is not there is no error.
func (def *GraphDefinition) RemoveEdges(edges ...Edge) error {
	return call(def.handle(), "GraphDefinition.RemoveEdges", func(def *graph.Definition) error { return def.RemoveEdges(castSlice[graph.Edge](edges)) })
}

// Remove takes a node and its edges out of the definition. One that is not in it is no error.
func (def *GraphDefinition) Remove(node *Node) error {
	return call(def.handle(), "GraphDefinition.Remove", func(def *graph.Definition) error { return def.Remove(node.core()) })
}

// SetArg changes one argument of a kernel node, for the graphs instantiated from now on.
func (def *GraphDefinition) SetArg(node *Node, index int, arg any) error {
	return setArg(def.handle(), "GraphDefinition.SetArg", node, index, arg)
}

// Replace is [Graph.Replace] for the graphs instantiated from now on.
func (def *GraphDefinition) Replace(node *Node, f func(s *Stream) error) error {
	return call(def.handle(), "GraphDefinition.Replace", func(def *graph.Definition) error { return def.Replace(node.core(), body(f)) })
}

// SetEvent is [Graph.SetEvent] for the graphs instantiated from now on.
func (def *GraphDefinition) SetEvent(node *Node, e *Event) error {
	return call(def.handle(), "GraphDefinition.SetEvent", func(def *graph.Definition) error { return def.SetEvent(node.core(), e.handle()) })
}

// Nodes lists the definition's nodes, as [Graph.Nodes] does.
func (def *GraphDefinition) Nodes() []*Node { return listNodes(def.handle(), nil) }

// Edges lists the edges between the definition's Nodes.
func (def *GraphDefinition) Edges() []Edge { return listEdges(def.handle()) }

// Describe returns what a node of the definition does.
func (def *GraphDefinition) Describe(node *Node) (NodeInfo, error) {
	return describeNode(def.handle(), "GraphDefinition.Describe", node)
}

// Instantiate makes a Graph of the definition as it is now. Graphs made from one definition are changed separately,
// and each has its own memory for the allocation nodes. They share every other buffer, including what a captured
// function allocated, so their launches take turns if any of those is written.
func (def *GraphDefinition) Instantiate() (g *Graph, err error) {
	return create[Graph](def.handle(), "GraphDefinition.Instantiate", (*graph.Definition).Instantiate)
}

// Close lets go of what the definition holds. Graphs made from it are not affected.
func (def *GraphDefinition) Close() error { return def.handle().Close() }

// A Node names one step of a [GraphDefinition], and the same step of each [Graph] made from it, or one step of
// a captured Graph.
type Node struct{ n graph.Node }

func (n *Node) core() *graph.Node { return cast[graph.Node](n) }

// Kind says what the node does.
func (n *Node) Kind() NodeKind { return NodeKind(orZero(n).n.Kind) }

// An Edge makes To run after From.
type Edge struct{ From, To *Node }

// NodeKind says what a Node does.
type NodeKind int

// The kinds of Node.
const (
	// EmptyNode only orders other nodes.
	EmptyNode NodeKind = iota
	// KernelNode is a [Stream.Launch].
	KernelNode
	// CopyNode is a [Stream.Copy] or a [Stream.CopyBatch].
	CopyNode
	// FillNode is a [Stream.Fill].
	FillNode
	// CallNode is a [Stream.Call].
	CallNode
	// NativeNode is what a C library enqueued inside [Stream.Native], or a copy of a [TextureArray].
	NativeNode
	// RecordNode is a [GraphDefinition.Record].
	RecordNode
	// WaitNode is a [GraphDefinition.Wait].
	WaitNode
	// ChildNode runs another graph.
	ChildNode
	// AllocNode is a [GraphDefinition.Alloc].
	AllocNode
	// FreeNode is a [GraphDefinition.Free].
	FreeNode
	// IfNode is a [Stream.If].
	IfNode
	// WhileNode is a [Stream.While].
	WhileNode
	// SwitchNode is a [Stream.Switch].
	SwitchNode
)

// String names the kind in lower case, as in "kernel".
func (k NodeKind) String() string { return graph.Kind(k).String() }

// NodeInfo is what a node does now, as [Graph.Describe] reports it.
type NodeInfo struct {
	// Enabled is false for a node that [Graph.SetEnabled] turned off.
	Enabled bool
	// Kernel and Config are set for a kernel node. Config has the Grid and Block that Cover worked out.
	Kernel *Kernel
	Config LaunchConfig
	// Reads and Writes list the buffers that the node uses, each once, without those of its bodies. One that it
	// writes is only in Writes.
	Reads, Writes []*Buffer
	// Bodies lists the nodes in each body of a conditional.
	Bodies [][]*Node
}

// A nodeSet is the state of a Graph or a GraphDefinition.
type nodeSet interface {
	core.State
	Set() *graph.NodeSet
}

func setArg[T nodeSet](h *core.Handle[T], name string, node *Node, index int, arg any) error {
	return call(h, name, func(n T) error {
		return n.Set().SetArg(node.core(), index, func(w *core.Work, p *launch.Parameter) error { return packArgument(w, p, arg) })
	})
}

// listNodes and listEdges find none in a graph that cannot be read.
func listNodes[T nodeSet](h *core.Handle[T], k *Kernel) []*Node {
	nodes, _ := get(h, "", func(n T) ([]*graph.Node, error) { return n.Set().Nodes(k.core()), nil })
	return castSlice[*Node](nodes)
}

func listEdges[T nodeSet](h *core.Handle[T]) []Edge {
	edges, _ := get(h, "", func(n T) ([]graph.Edge, error) { return n.Set().Edges(), nil })
	return castSlice[Edge](edges)
}

func describeNode[T nodeSet](h *core.Handle[T], name string, node *Node) (NodeInfo, error) {
	info, err := get(h, name, func(n T) (graph.Info, error) { return n.Set().Describe(node.core()) })
	return *cast[NodeInfo](&info), err
}
