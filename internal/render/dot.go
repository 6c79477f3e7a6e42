package render

import (
	"fmt"
	"strings"
)

// DOT writes the graph in Graphviz's language, with bodies as clusters.
func (g *Graph) DOT() string {
	var w dotWriter
	w.WriteString("digraph cuda {\n\tnode [shape=box];\n")
	w.graph(g, "\t")
	return w.String() + "}\n"
}

type dotWriter struct {
	strings.Builder
	nodes, clusters int
}

// graph returns the number of g's first node. The rest follow it.
func (w *dotWriter) graph(g *Graph, indent string) (first int) {
	first = w.nodes
	w.nodes += len(g.Nodes)
	for i, node := range g.Nodes {
		style := ""
		if node.Dashed {
			style = ", style=dashed"
		}
		fmt.Fprintf(w, "%sn%d [label=%s%s];\n", indent, first+i, dotString(node.Lines...), style)
		for _, earlier := range node.After {
			fmt.Fprintf(w, "%sn%d -> n%d;\n", indent, first+earlier, first+i)
		}
		for _, body := range node.Bodies {
			w.clusters++
			fmt.Fprintf(w, "%ssubgraph cluster%d {\n%[1]s\tlabel=%[3]s;\n", indent, w.clusters, dotString(body.Name))
			inner := w.graph(&body, indent+"\t")
			fmt.Fprintf(w, "%s}\n%[1]sn%d -> n%d [style=dotted];\n", indent, first+i, inner)
		}
	}
	return first
}

var dotEscapes = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "&", "&amp;", "\n", " ", "\r", " ")

func dotString(lines ...string) string {
	escaped := make([]string, len(lines))
	for i, line := range lines {
		escaped[i] = dotEscapes.Replace(line)
	}
	return `"` + strings.Join(escaped, `\n`) + `"`
}
