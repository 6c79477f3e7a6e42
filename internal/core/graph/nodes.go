package graph

import (
	"cmp"
	"fmt"
	"sync"
	"weak"

	"github.com/gocudacore/cuda/internal/core"
	"github.com/gocudacore/cuda/internal/core/launch"
	"github.com/gocudacore/cuda/internal/errclass"
	"github.com/gocudacore/cuda/internal/render"
)

// A NodeSet is what a Graph and a Definition have in common: a plan that can be read and edited. Its methods are for
// a caller that holds it.
type NodeSet struct {
	core.Resource
	// graph is the Graph that this is part of, whose executable must follow each edit, or nil.
	graph *Graph

	mu   sync.Mutex
	plan *plan
	// index finds a Node's entry. It is made when first needed.
	index map[*Node]*entry
	// editor is the stream on which changed arguments are checked.
	editor *core.Stream
	// A Graph's handle keeps its functions alive. Until it has a handle, unclaimed does.
	functions weak.Pointer[functions]
	unclaimed *functions
}

// Set returns n, for the types that embed it.
func (n *NodeSet) Set() *NodeSet { return n }

func (n *NodeSet) find(node *Node) (*entry, error) {
	if node == nil {
		return nil, errclass.Zero("Node")
	}
	if n.index == nil {
		n.index = make(map[*Node]*entry, len(n.plan.entries))
		n.indexEntries(n.plan)
	}
	if e := n.index[node]; e != nil {
		return e, nil
	}
	return nil, errclass.Invalid("the %v Node is not in this %s: it is another's, or was removed", node.Kind, n.Noun)
}

func (n *NodeSet) indexEntries(p *plan) {
	for e := range all(p.entries, false) {
		n.index[e.node] = e
	}
}

// Nodes lists those that launch k, or all if that is nil.
func (n *NodeSet) Nodes(k *core.Kernel) (nodes []*Node) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for e := range all(n.plan.entries, false) {
		if k == nil || e.step.kernel == k {
			nodes = append(nodes, e.node)
		}
	}
	return nodes
}

// Edges lists those between the Nodes.
func (n *NodeSet) Edges() (edges []Edge) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for e := range all(n.plan.entries, false) {
		for _, earlier := range e.after {
			edges = append(edges, Edge{earlier.node, e.node})
		}
	}
	return edges
}

// Info is cuda.NodeInfo, field for field: package cuda casts one to the other.
type Info struct {
	Enabled       bool
	Kernel        *core.Kernel
	Config        launch.Config
	Reads, Writes []*core.Buffer
	Bodies        [][]*Node
}

// Describe returns what a node does now.
func (n *NodeSet) Describe(node *Node) (Info, error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	e, err := n.find(node)
	if err != nil {
		return Info{}, err
	}
	info := Info{Enabled: !e.disabled}
	if l := e.step.launch(); l != nil {
		info.Kernel, info.Config = e.step.kernel, launch.Config{
			Grid: launch.Widen(l.Grid), Block: launch.Widen(l.Block), Cluster: launch.Widen(l.Cluster), SharedBytes: int(l.SharedBytes),
			Cooperative: l.Cooperative, Priority: int(l.Priority), Programmatic: l.Programmatic,
		}
	}
	info.Reads, info.Writes = e.step.buffers()
	if e.step.condition != nil {
		info.Bodies = make([][]*Node, len(e.bodies))
		for i, body := range e.bodies {
			for _, inner := range body.entries {
				info.Bodies[i] = append(info.Bodies[i], inner.node)
			}
		}
	}
	return info, nil
}

// buffers leaves out what stands for a TextureArray or for variables: that has no address, so a kernel given it would fault.
func (s *step) buffers() (reads, writes []*core.Buffer) {
	listed := map[*core.Buffer]bool{}
	list := func(writing bool) (buffers []*core.Buffer) {
		for _, h := range s.holds {
			if b := h.Buffer; b != nil && h.Writes == writing && !listed[b] && b.IsArray() {
				listed[b], buffers = true, append(buffers, b)
			}
		}
		return buffers
	}
	writes = list(true)
	return list(false), writes
}

// Picture describes the first nodes, up to limit, for drawing.
func (n *NodeSet) Picture(limit int) *render.Graph {
	n.mu.Lock()
	defer n.mu.Unlock()
	picture := n.plan.picture("", &limit)
	return &picture
}

var colours = map[Kind]string{
	Kernel: "#dafbe1", Native: "#dafbe1", Copy: "#ddf4ff", Fill: "#ddf4ff", Call: "#fbefff", If: "#fff8c5", While: "#fff8c5", Switch: "#fff8c5",
}

func (p *plan) picture(name string, room *int) render.Graph {
	g := render.Graph{Name: name}
	for _, e := range p.entries {
		if *room == 0 {
			break
		}
		*room--
		node := render.Node{Lines: e.step.label(), Colour: cmp.Or(colours[e.step.kind], "#f6f8fa"), Dashed: e.disabled}
		for _, earlier := range e.after {
			node.After = append(node.After, earlier.index)
		}
		for i, body := range e.bodies {
			if len(body.entries) > 0 {
				node.Bodies = append(node.Bodies, body.picture(e.step.bodyName(i), room))
			}
		}
		g.Nodes = append(g.Nodes, node)
	}
	g.Omitted = len(p.entries) - len(g.Nodes)
	return g
}

// label describes the step in a line or two.
func (s *step) label() []string {
	switch l := s.launch(); {
	case l != nil:
		return []string{s.kernel.Signature.Name, fmt.Sprintf("grid %v, block %v", launch.Widen(l.Grid), launch.Widen(l.Block))}
	case s.placeholder != nil:
		return []string{s.kind.String(), fmt.Sprint(s.placeholder.bytes, " bytes")}
	case (s.kind == Copy || s.kind == Fill) && len(s.holds) > 0:
		b := s.holds[0].Buffer
		return []string{s.kind.String(), fmt.Sprintf("%v%v", b.DType, b.Layout.Shape)}
	}
	return []string{s.kind.String()}
}

func (s *step) bodyName(i int) string {
	switch s.kind {
	case If:
		return [...]string{"then", "otherwise"}[i]
	case Switch:
		return fmt.Sprint("case ", i)
	case While:
		return "body"
	}
	return "child graph"
}
