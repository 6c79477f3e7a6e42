package render

import (
	"cmp"
	"math"
	"slices"
)

// A Graph is drawn from the top down.
type Graph struct {
	// Name labels a graph that is the body of a Node.
	Name string
	// Nodes come after those that they depend on.
	Nodes []Node
	// Omitted counts the further nodes that are not drawn.
	Omitted int
}

// A Node is a box of text, with its bodies side by side inside it.
type Node struct {
	Lines  []string
	Colour string
	Dashed bool
	// After indexes the Graph's Nodes.
	After  []int
	Bodies []Graph
}

const (
	padding, lineHeight = 10.0, 16.0
	rowGap, columnGap   = 30.0, 16.0
	longestLine         = 60
)

// SVG draws the graph.
func (g *Graph) SVG() string {
	var c canvas
	l := layOut(g)
	l.draw(&c, padding, padding)
	return c.document(l.width+2*padding, l.height+2*padding)
}

// A layout puts each node in the row below the last that it depends on.
type layout struct {
	graph         *Graph
	rows          [][]*box
	width, height float64
}

// A box is a node's place or, without a node, a place that is kept clear for an edge to pass through a row.
type box struct {
	node          *Node
	bodies        []*layout
	above         []*box
	row           int
	x, y          float64 // of the middle of its top
	width, height float64
	rowHeight     float64
	// below carries this box's edges through the next row.
	below *box
}

func layOut(g *Graph) *layout {
	l := &layout{graph: g}
	boxes := make([]*box, len(g.Nodes))
	for i := range g.Nodes {
		b := measure(&g.Nodes[i])
		for _, earlier := range b.node.After {
			b.row = max(b.row, boxes[earlier].row+1)
		}
		for _, earlier := range b.node.After {
			b.above = append(b.above, l.reach(boxes[earlier], b.row-1))
		}
		boxes[i] = l.add(b)
	}
	if g.Name != "" {
		l.height = lineHeight + 4
	}
	lowest, highest := 0.0, 0.0
	for i, row := range l.rows {
		if i > 0 {
			l.height += rowGap
		}
		spread(row)
		tallest := slices.MaxFunc(row, func(a, b *box) int { return cmp.Compare(a.height, b.height) }).height
		for _, b := range row {
			b.y, b.rowHeight = l.height, tallest
			lowest, highest = min(lowest, b.x-b.width/2), max(highest, b.x+b.width/2)
		}
		l.height += tallest
	}
	l.width = max(highest-lowest, textWidth(g.Name), textWidth(l.footnote()))
	for _, b := range slices.Concat(l.rows...) {
		b.x += (l.width - lowest - highest) / 2
	}
	if l.footnote() != "" {
		l.height += lineHeight + 4
	}
	return l
}

func measure(n *Node) *box {
	b := &box{node: n, height: lineHeight*float64(len(n.Lines)) + padding}
	for _, line := range n.Lines {
		b.width = max(b.width, textWidth(shorten(line, longestLine))+2*padding)
	}
	tallest := 0.0
	for i := range n.Bodies {
		body := layOut(&n.Bodies[i])
		b.bodies, tallest = append(b.bodies, body), max(tallest, body.height+3*padding)
	}
	b.width, b.height = max(b.width, b.bodiesWidth()), b.height+tallest
	return b
}

func (b *box) bodiesWidth() float64 {
	width := padding
	for _, body := range b.bodies {
		width += body.width + 3*padding
	}
	return width
}

func (l *layout) add(b *box) *box {
	if b.row == len(l.rows) {
		l.rows = append(l.rows, nil)
	}
	l.rows[b.row] = append(l.rows[b.row], b)
	return b
}

// reach extends b's edges down to a row.
func (l *layout) reach(b *box, row int) *box {
	for ; b.row < row; b = b.below {
		if b.below == nil {
			b.below = l.add(&box{row: b.row + 1, above: []*box{b}})
		}
	}
	return b
}

// spread puts each box as near as it can to the middle of those above it.
func spread(row []*box) {
	for _, b := range row {
		for _, earlier := range b.above {
			b.x += earlier.x / float64(len(b.above))
		}
	}
	slices.SortStableFunc(row, func(a, b *box) int { return cmp.Compare(a.x, b.x) })
	free, pushed := math.Inf(-1), 0.0
	for _, b := range row {
		x := max(b.x, free+b.width/2)
		pushed += x - b.x
		b.x, free = x, x+b.width/2+columnGap
	}
	for _, b := range row {
		b.x -= pushed / float64(len(row))
	}
}

func (l *layout) footnote() string {
	switch {
	case l.graph.Omitted > 0:
		return "and " + Count(l.graph.Omitted, "more node")
	case len(l.rows) == 0:
		return "no nodes"
	}
	return ""
}

func (l *layout) draw(c *canvas, x, y float64) {
	if l.graph.Name != "" {
		c.text(x, y+10, "start", faintInk, l.graph.Name)
	}
	for _, b := range slices.Concat(l.rows...) {
		b.drawEdges(c, x, y)
		if b.node != nil {
			b.draw(c, x+b.x, y+b.y)
		}
	}
	if note := l.footnote(); note != "" {
		c.text(x+l.width/2, y+l.height-4, "middle", faintInk, note)
	}
}

func (b *box) drawEdges(c *canvas, x, y float64) {
	const arrow = 6
	for _, from := range b.above {
		across := b.x - from.x
		c.printf(`<path fill="none" stroke="%s" d="M%.1f %.1fv%.1fc0 %g %.1f %g %.1f %gv%d"/>`, faintInk,
			x+from.x, y+from.y+from.height, from.rowHeight-from.height, rowGap*0.6, across, rowGap*0.2, across, rowGap-arrow, arrow)
	}
	if b.node != nil && len(b.above) > 0 {
		c.printf(`<path fill="%s" d="M%.1f %.1fl-4 -%dh8z"/>`, faintInk, x+b.x, y+b.y, arrow+1)
	}
}

func (b *box) draw(c *canvas, x, y float64) {
	style := ""
	if b.node.Dashed {
		style = ` stroke-dasharray="4 3" fill-opacity="0.2"`
	}
	c.printf(`<rect x="%.1f" y="%.1f" width="%.1f" height="%.1f" rx="6" fill="%s" stroke="%s"%s/>`,
		x-b.width/2, y, b.width, b.height, escape(b.node.Colour), faintInk, style)
	colour := ink
	for _, line := range b.node.Lines {
		y += lineHeight
		c.text(x, y+1, "middle", colour, shorten(line, longestLine))
		colour = faintInk
	}
	x, y = x-b.bodiesWidth()/2+padding, y+padding
	for _, body := range b.bodies {
		c.printf(`<rect x="%.1f" y="%.1f" width="%.1f" height="%.1f" rx="4" fill="#fff" stroke="#d0d7de"/>`,
			x, y, body.width+2*padding, body.height+2*padding)
		body.draw(c, x+padding, y+padding)
		x += body.width + 3*padding
	}
}
