package walk

import (
	"cmp"
	"sync"
	"sync/atomic"

	"github.com/gocudacore/cuda"
)

// A graph outlasts the buffers that it uses, closed or dropped, and its model goes on with their contents.
type graph struct {
	life
	*cuda.Graph
	// nodes can be edited, and run in order before the rest.
	nodes []*mixNode
	rest  effect
}

type mixNode struct {
	*cuda.Node
	dst, src *contents
	key      uint32
	disabled bool
}

// effect is that of the graph as it is now.
func (g *graph) effect() effect {
	var effects []effect
	for _, n := range g.nodes {
		if !n.disabled {
			effects = append(effects, mixing(n.dst, n.src, n.key))
		}
	}
	return sequence(append(effects, g.rest)...)
}

func (w *walker) replaceGraph(i int, g *graph) {
	if old := w.graphs[i]; old != nil {
		w.discard(&old.life)
	}
	w.graphs[i] = g
}

func (w *walker) graph() *graph {
	i := w.IntN(len(w.graphs))
	if g := w.graphs[i]; g == nil || !w.keeps(&g.life) {
		w.replaceGraph(i, w.captured())
	}
	return w.graphs[i]
}

func (w *walker) newGraph(g *cuda.Graph) *graph {
	return &graph{life: life{owner: &w.home.life, object: g}, Graph: g}
}

func (w *walker) capture() { w.replaceGraph(w.IntN(len(w.graphs)), w.captured()) }

func (w *walker) captured() *graph {
	in := w.instructions(scope{})
	g := w.newGraph(get(w, func() (*cuda.Graph, error) { return w.home.dev.Capture(in.enqueue) }, append(in.needs, &w.home.life)...))
	g.rest = in.effect
	return g
}

func (w *walker) launchGraph(in scope) instruction {
	const maxChildCalls = 12
	var g *graph
	if in.depth == 0 {
		g = w.graph()
	} else if g = pick(w, w.graphs[:]); g == nil || g.rest.calls > maxChildCalls || g.rest.hasHostFunction && in.inConditional {
		return w.mix(in)
	}
	e := g.effect()
	if in.depth == 0 {
		e.calls = 1
	}
	return instruction{e, []*life{&g.life}, func(s *cuda.Stream) error { return s.LaunchGraph(g.Graph) }}
}

// update gives a graph other work while its launches may be pending.
func (w *walker) update() {
	g, in := w.graph(), w.instructions(scope{})
	w.do(func() error { return g.Update(in.enqueue) }, append(in.needs, &g.life)...)
	g.nodes, g.rest = nil, in.effect
}

func (w *walker) newDefinition() (*cuda.GraphDefinition, *life) {
	def := get(w, w.home.dev.NewGraphDefinition, &w.home.life)
	return def, &life{owner: &w.home.life, object: def}
}

// define adds launches in one order and links them in another, and removes one again.
func (w *walker) define() {
	def, l := w.newDefinition()
	defer w.discard(l)
	nodes := make([]*mixNode, 2+w.IntN(3))
	for _, i := range w.Perm(len(nodes)) {
		dst, src, p, key := w.buffer(), w.source(), w.program(), w.Uint32()
		n := min(len(dst.values), len(src.values))
		node := get(w, func() (*cuda.Node, error) {
			return def.Launch(nil, p.mix, cuda.Cover(n), dst.Buffer, src.Buffer, key, n)
		},
			l, dst.life, src.life, &p.life)
		nodes[i] = &mixNode{Node: node, dst: dst.contents, src: src.contents, key: key}
	}
	for i := 1; i < len(nodes); i++ {
		w.do(func() error { return def.AddEdges(cuda.Edge{From: nodes[i-1].Node, To: nodes[i].Node}) }, l)
	}
	w.do(func() error { return def.Remove(nodes[0].Node) }, l)
	nodes = nodes[1:]
	rest := w.instruction(scope{})
	get(w, func() ([]*cuda.Node, error) { return def.Capture([]*cuda.Node{nodes[len(nodes)-1].Node}, rest.enqueue) }, append(rest.needs, l)...)

	i := w.IntN(len(w.graphs))
	if g := w.graphs[i]; g != nil && w.oneIn(2) {
		w.do(func() error { return g.UpdateFrom(def) }, l, &g.life)
	} else {
		w.replaceGraph(i, w.newGraph(get(w, def.Instantiate, l)))
	}
	w.graphs[i].nodes, w.graphs[i].rest = nodes, rest.effect
}

func (w *walker) edit() {
	g := w.graph()
	if len(g.nodes) == 0 {
		if get(w, g.DOT, &g.life) == "" {
			w.failf("a graph has no drawing")
		}
		return
	}
	switch n, key := pick(w, g.nodes), w.Uint32(); w.IntN(3) {
	case 0:
		w.do(func() error { return g.SetArg(n.Node, 2, key) }, &g.life)
		n.key = key
	case 1:
		w.do(func() error { return g.SetEnabled(n.Node, n.disabled) }, &g.life)
		n.disabled = !n.disabled
	default:
		dst, src := w.buffer(), w.source()
		in := w.mixOf(dst, src, key)
		w.do(func() error { return g.Replace(n.Node, in.enqueue) }, append(in.needs, &g.life)...)
		n.dst, n.src, n.key = dst.contents, src.contents, key
	}
}

// graphMemory fills a buffer by way of an allocation node.
func (w *walker) graphMemory() {
	def, l := w.newDefinition()
	defer w.discard(l)
	b := w.buffer()
	fill := w.fillView(b, b.whole())
	g := w.newGraph(get(w, func() (*cuda.Graph, error) {
		scratch, node, err := def.Alloc(nil, cuda.Uint32, len(b.values))
		if err != nil {
			return nil, err
		}
		last, err := def.Capture([]*cuda.Node{node}, func(s *cuda.Stream) error {
			return cmp.Or(fill.enqueue(s), s.Copy(scratch, b.Buffer), s.Fill(b.Buffer, 0), s.Copy(b.Buffer, scratch))
		})
		if err != nil {
			return nil, err
		}
		if _, err := def.Free(last, scratch); err != nil {
			return nil, err
		}
		return def.Instantiate()
	}, l, b.life))
	defer w.discard(&g.life)
	w.enqueue(instruction{fill.effect, []*life{&g.life}, func(s *cuda.Stream) error { return s.LaunchGraph(g.Graph) }})
}

// A countingGraph is launched by many walkers on unordered streams. It loses count if two launches overlap.
type countingGraph struct {
	life
	*cuda.Graph
	counter *cuda.Buffer
	// reading keeps launches out while the counter is read.
	reading  sync.RWMutex
	launches atomic.Uint32
}

func (w *walker) launchSharedGraph() {
	home, p := w.home, w.program()
	count := func(counter *cuda.Buffer) func(*cuda.Stream) error {
		return func(s *cuda.Stream) error { return s.Launch(p.advance, one, counter, 1) }
	}
	g := obtain(w, &home.counter, func() *countingGraph {
		counter := get(w, func() (*cuda.Buffer, error) { return home.own.Upload([]uint32{0}) }, &home.life)
		g := get(w, func() (*cuda.Graph, error) { return home.dev.Capture(count(counter)) }, &p.life)
		return &countingGraph{life: life{owner: &home.life, object: g}, Graph: g, counter: counter}
	})
	s := w.stream()
	if w.oneIn(10) {
		w.do(func() error { return g.Update(count(g.counter)) }, &g.life, &p.life)
	}
	lock := g.reading.RLocker()
	read := w.oneIn(10)
	if read {
		lock = &g.reading
	}
	lock.Lock()
	defer lock.Unlock()
	w.do(func() error { return s.LaunchGraph(g.Graph) }, &s.life, &g.life)
	if launches := g.launches.Add(1); read {
		w.compare("a shared graph's count", []uint32{launches},
			get(w, func() ([]uint32, error) { return cuda.ToSlice[uint32](s.Stream, g.counter) }, &s.life, &home.life))
	}
}

// eventNode orders two streams only by an event that a graph records.
func (w *walker) eventNode() {
	def, defLife := w.newDefinition()
	defer w.discard(defLife)
	e, eventLife := w.record(w.home.own, false)
	defer w.discard(eventLife)
	in := w.mix(scope{})
	g := w.newGraph(get(w, func() (*cuda.Graph, error) {
		last, err := def.Capture(nil, in.enqueue)
		if err == nil {
			_, err = def.Record(last, e)
		}
		if err != nil {
			return nil, err
		}
		return def.Instantiate()
	}, append(in.needs, defLife, eventLife)...))
	defer w.discard(&g.life)
	w.enqueue(instruction{in.effect, []*life{&g.life}, func(s *cuda.Stream) error { return cmp.Or(s.UploadGraph(g.Graph), s.LaunchGraph(g.Graph)) }})
	next := w.stream()
	w.do(func() error { return next.Wait(e) }, &next.life, eventLife)
	in.writes[0].writer = next
}
