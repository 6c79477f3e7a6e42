package render

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestLayoutKeepsBoxesApartAndEdgesDownward(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	for range 50 {
		g := randomGraph(r, 2)
		checkLayout(t, layOut(&g))
	}
}

func randomGraph(r *rand.Rand, depth int) (g Graph) {
	for i := range 1 + r.IntN(12) {
		node := Node{Lines: []string{"a long line of text"[:1+r.IntN(18)]}, After: r.Perm(i)[:min(i, r.IntN(3))]}
		if depth > 0 && r.IntN(6) == 0 {
			node.Bodies = []Graph{randomGraph(r, depth-1), randomGraph(r, depth-1)}
		}
		g.Nodes = append(g.Nodes, node)
	}
	return g
}

func checkLayout(t *testing.T, l *layout) {
	t.Helper()
	const slack = 1e-6
	boxes := slices.Concat(l.rows...)
	for i, b := range boxes {
		require.True(t, b.x-b.width/2 > -slack && b.x+b.width/2 < l.width+slack && b.y+b.height < l.height+slack, "a box is outside")
		for _, other := range boxes[:i] {
			require.True(t, other.y+other.height < b.y || math.Abs(b.x-other.x) > (b.width+other.width)/2, "two boxes touch")
		}
		for j, from := range b.above {
			assert.Equal(t, b.row-1, from.row)
			if b.node != nil {
				for from.node == nil {
					from = from.above[0]
				}
				assert.Same(t, &l.graph.Nodes[b.node.After[j]], from.node)
			}
		}
		for _, body := range b.bodies {
			assert.Less(t, body.height, b.height)
			checkLayout(t, body)
		}
	}
}
