package cuda

import (
	"cmp"
	"fmt"
	"maps"
	"runtime"
	"slices"

	"github.com/gocudacore/cuda/internal/render"
)

// SVG draws the graph's first 200 nodes, with the bodies of conditionals and child graphs inside theirs, and
// disabled ones dashed. Notebooks call it to display a Graph. For a larger one use [Graph.DOT].
func (g *Graph) SVG() string {
	defer runtime.KeepAlive(g)
	return g.nodes().svg("Graph")
}

// SVG draws the definition as [Graph.SVG] does.
func (def *GraphDefinition) SVG() string {
	defer runtime.KeepAlive(def)
	return def.nodes().svg("GraphDefinition")
}

// String counts the graph's nodes of each kind.
func (g *Graph) String() string { return g.nodes().census("graph", g.Nodes()) }

// String counts the definition's nodes of each kind.
func (def *GraphDefinition) String() string {
	return def.nodes().census("graph definition", def.Nodes())
}

func (n *nodeSet) census(title string, nodes []*Node) string {
	if n == nil {
		return "no " + title
	}
	counts := map[NodeKind]int{}
	for _, node := range nodes {
		counts[node.kind]++
	}
	var traits []string
	for _, kind := range slices.Sorted(maps.Keys(counts)) {
		traits = append(traits, render.Count(counts[kind], fmt.Sprint(kind, " node")))
	}
	return n.summary(title, traits...)
}

func (n *nodeSet) svg(kind string) string {
	var picture render.Graph
	err := n.locked(kind+".SVG", kind, func(n *nodeSet) error {
		room := 200
		picture = n.plan.picture("", &room)
		return nil
	})
	if err != nil {
		return render.Notice(err.Error())
	}
	return picture.SVG()
}

var nodeColours = map[NodeKind]string{
	KernelNode: "#dafbe1", NativeNode: "#dafbe1",
	CopyNode: "#ddf4ff", FillNode: "#ddf4ff",
	CallNode: "#fbefff",
	IfNode:   "#fff8c5", WhileNode: "#fff8c5", SwitchNode: "#fff8c5",
}

// picture takes the plan's first entries, for as long as there is room.
func (p *plan) picture(name string, room *int) render.Graph {
	g := render.Graph{Name: name}
	for _, e := range p.entries {
		if *room == 0 {
			break
		}
		*room--
		node := render.Node{Lines: e.label(), Colour: cmp.Or(nodeColours[e.step.kind], "#f6f8fa"), Dashed: e.disabled}
		for _, earlier := range e.after {
			node.After = append(node.After, earlier.index)
		}
		for i, body := range e.bodies {
			if len(body.entries) > 0 {
				node.Bodies = append(node.Bodies, body.picture(e.bodyName(i), room))
			}
		}
		g.Nodes = append(g.Nodes, node)
	}
	g.Omitted = len(p.entries) - len(g.Nodes)
	return g
}
