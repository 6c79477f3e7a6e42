package graph

import (
	"context"
	"slices"
	"sync"
	"weak"

	"go.uber.org/multierr"

	"github.com/gocudacore/cuda/internal/core"
	"github.com/gocudacore/cuda/internal/core/order"
	"github.com/gocudacore/cuda/internal/driver"
	"github.com/gocudacore/cuda/internal/errclass"
)

// A Graph is the state behind a cuda.Graph. Its methods are for a caller that holds it, unless they take a Work.
type Graph struct {
	NodeSet
	executable driver.Executable
	hostNodes  []*hostNode
	// outputs is the memory of allocation nodes that have no free node.
	outputs map[*placeholder]*core.Buffer
	// usage is worked out again after a change.
	usage *usage

	lastQueue *core.Queue
	lastMark  order.Mark
	// ended is an event after the last launch, if marked is set.
	ended  driver.Event
	marked bool
}

// TypeName implements core.State.
func (*Graph) TypeName() string { return "Graph" }

// Capture records f, and instantiates that.
func Capture(d *core.Device, f Body) (*Graph, error) {
	p, err := (&recording{dev: d}).record(f)
	if err != nil {
		return nil, err
	}
	return instantiate(d, p)
}

// instantiate takes over p, even if it fails.
func instantiate(d *core.Device, p *plan) (*Graph, error) {
	g := new(Graph)
	g.Dev, g.graph = d, g
	g.start(&plan{})
	if err := g.adopt(p, nil); err != nil {
		return nil, err
	}
	return g, d.Register(&g.Resource, "Graph", g)
}

// Update records f as the graph's work.
func (g *Graph) Update(f Body) error { return g.adopt((&recording{dev: g.Dev}).record(f)) }

// UpdateFrom makes a definition's work the graph's.
func (g *Graph) UpdateFrom(def *Definition) error { return g.adopt(def.planFor(g.Dev)) }

// adopt makes p the graph's plan, or releases it and changes nothing. It passes on an error from the making of p.
func (g *Graph) adopt(p *plan, err error) error {
	if err != nil {
		return err
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	outputs, err := placeOutputs(g.Dev, p)
	if err == nil {
		err = g.load(p)
	}
	if err == nil {
		g.plan, p, g.outputs, g.index = p, g.plan, outputs, nil
		g.keepOnlyFunctions(g.plan.entries)
	}
	p.release()
	return err
}

// load gives p to the driver.
func (g *Graph) load(p *plan) (err error) {
	var l lowering
	lowered := l.lower(p)
	if g.executable == nil {
		g.executable, err = core.MakeRoomFor(context.Background(), g.Dev, func() (driver.Executable, error) { return g.Dev.Ctx.Instantiate(lowered) })
	} else {
		err = g.executable.Update(lowered)
	}
	if err == nil {
		for id, e := range l.entries {
			e.id = id
		}
		g.hostNodes, g.usage = l.hostNodes, nil
	}
	return err
}

// ReleaseResource need not wait: each launch made its stream a user of all that the plan holds.
func (g *Graph) ReleaseResource() error {
	g.mu.Lock()
	err := g.executable.Destroy()
	if g.ended != nil {
		err = multierr.Append(err, g.ended.Destroy())
	}
	g.plan.release()
	g.keepOnlyFunctions(nil)
	g.plan, g.usage, g.index, g.hostNodes, g.outputs = nil, nil, nil, nil, nil
	g.mu.Unlock()
	return multierr.Append(err, g.Retire())
}

// A lowering turns a plan into the driver's terms.
type lowering struct {
	entries   []*entry // by ID
	hostNodes []*hostNode
}

func (l *lowering) lower(p *plan) *driver.Graph {
	g := &driver.Graph{Nodes: make([]driver.Node, len(p.entries)), Placed: p.placed}
	edges := make([]int, 0, len(p.entries))
	for i, e := range p.entries {
		first := len(edges)
		for _, earlier := range e.after {
			edges = append(edges, earlier.index)
		}
		g.Nodes[i] = driver.Node{ID: len(l.entries), After: edges[first:], Disabled: e.disabled}
		l.entries = append(l.entries, e)
		g.Nodes[i].Ops = l.ops(e, p.placed)
	}
	return g
}

func (l *lowering) ops(e *entry, placed driver.Relocations) []driver.Op {
	switch s := e.step; {
	case s.kind == Call:
		n := newHostNode(s.function)
		l.hostNodes = append(l.hostNodes, n)
		return []driver.Op{&n.HostFunc}
	case s.kind == Child:
		return []driver.Op{&driver.Child{Graph: l.lower(e.bodies[0])}}
	case s.condition != nil:
		c := *s.condition
		for _, body := range e.bodies {
			c.Bodies = append(c.Bodies, l.lower(body))
		}
		return []driver.Op{&c}
	case s.kind == Alloc && placed[s.placeholder.address] != 0:
		return nil
	}
	return e.step.ops
}

// A hostNode is a graph's host function. Launches run in order, so it can tell which one a failure belongs to.
type hostNode struct {
	driver.HostFunc
	function weak.Pointer[func() error]
	mu       sync.Mutex
	launches []hostLaunch
	// latest gets the errors of a launch that failed and still ran in part.
	latest *core.Task
}

// A hostLaunch keeps the function until it has run, whatever becomes of the Graph.
type hostLaunch struct {
	task     *core.Task
	function *func() error
}

func newHostNode(f weak.Pointer[func() error]) *hostNode {
	n := &hostNode{function: f}
	n.Run = func() {
		n.mu.Lock()
		next := hostLaunch{n.latest, f.Value()}
		if len(n.launches) > 0 {
			next, n.launches[0], n.launches = n.launches[0], hostLaunch{}, n.launches[1:]
		}
		n.mu.Unlock()
		if next.function == nil {
			next.task.Done(errclass.Closed("Graph"))
			return
		}
		next.task.RunHostFunction(*next.function)
	}
	return n
}

func (n *hostNode) addLaunch(task *core.Task) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.launches, n.latest = append(n.launches, hostLaunch{task, n.function.Value()}), task
}

func (n *hostNode) removeFailedLaunch() {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.launches = slices.Delete(n.launches, max(0, len(n.launches)-1), len(n.launches))
}
