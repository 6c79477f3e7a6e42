package cuda

import (
	"context"
	"runtime"

	"go.uber.org/multierr"

	"github.com/gocudacore/cuda/internal/core/race"
	"github.com/gocudacore/cuda/internal/driver"
)

// A Graph is recorded work that can be launched again and again, for much less than its calls cost one by one.
// It comes from [Device.Capture] or [GraphDefinition.Instantiate].
//
// A Graph keeps alive every buffer, kernel, event and function that it uses, whatever is closed or dropped.
// Its launches never overlap, from whichever goroutines and streams. Changes apply to later launches.
type Graph struct {
	state   *graphState
	cleanup runtime.Cleanup
}

type graphState struct {
	nodeSet
	executable driver.Executable
	hostNodes  []*hostNode
	// outputs is the memory of allocation nodes that have no free node.
	outputs map[*placeholder]*Buffer
	// usage is worked out again after a change.
	usage *usage

	lastQueue *queue
	lastMark  race.Mark
	// updated means that the driver may not know to keep the next launch after the last.
	updated bool
	// ended is an event after the last launch, if marked is set.
	ended  driver.Event
	marked bool
}

// instantiate takes over p, even if it fails.
func (d *Device) instantiate(p *plan) (*Graph, error) {
	state := new(graphState)
	state.dev, state.plan = d, &plan{}
	if err := state.adopt(p); err != nil {
		return nil, err
	}
	if err := d.register(&state.resource, "Graph", state); err != nil {
		return nil, err
	}
	g := &Graph{state: state}
	g.cleanup = backstop(g, &state.resource)
	return g, nil
}

// adopt makes p the graph's plan, or releases it and changes nothing.
func (g *graphState) adopt(p *plan) error {
	outputs, err := g.dev.placeOutputs(p)
	if err == nil {
		err = g.load(p)
	}
	if err != nil {
		p.release()
		return err
	}
	old := g.plan
	g.plan, g.outputs, g.index = p, outputs, nil
	old.release()
	return nil
}

// load gives p to the driver.
func (g *graphState) load(p *plan) (err error) {
	var l lowering
	graph := l.lower(p)
	if g.executable == nil {
		g.executable, err = withRoom(context.Background(), g.dev, func() (driver.Executable, error) { return g.dev.ctx.Instantiate(graph) })
	} else {
		err = g.executable.Update(graph)
	}
	if err == nil {
		l.commit()
		g.hostNodes, g.usage, g.updated = l.hostNodes, nil, true
	}
	return err
}

// Update captures f as the graph's new work: in place if the topology is the same, else anew. The graph's earlier
// Nodes no longer belong to it. A failure changes nothing.
func (g *Graph) Update(f func(s *Stream) error) error {
	return g.replacePlan("Graph.Update", func(d *Device) (*plan, error) { return d.record(&recording{}, f) })
}

// UpdateFrom is Update with the work of a definition, whose Nodes then name the graph's.
func (g *Graph) UpdateFrom(def *GraphDefinition) error {
	return g.replacePlan("Graph.UpdateFrom", def.planFor)
}

func (g *Graph) replacePlan(name string, next func(*Device) (*plan, error)) error {
	defer runtime.KeepAlive(g)
	return g.nodes().call(name, "Graph", func(n *nodeSet) error {
		p, err := next(n.dev)
		if err != nil {
			return err
		}
		n.mu.Lock()
		defer n.mu.Unlock()
		return g.state.adopt(p)
	})
}

// Close releases the graph and lets go of what it holds. Enqueued launches still run, and Close waits for no
// more than [Buffer.Close] does.
func (g *Graph) Close() error {
	if g == nil || g.state == nil {
		return failed("Graph.Close", errZero("Graph"))
	}
	g.cleanup.Stop()
	defer runtime.KeepAlive(g)
	return failed("Graph.Close", g.state.close())
}

// releaseResource need not wait: each launch told all that the plan holds which stream uses it.
func (g *graphState) releaseResource() error {
	g.mu.Lock()
	err := g.executable.Destroy()
	if g.ended != nil {
		err = multierr.Append(err, g.ended.Destroy())
	}
	g.plan.release()
	g.plan, g.usage, g.index, g.hostNodes, g.outputs = nil, nil, nil, nil, nil
	g.mu.Unlock()
	return multierr.Append(err, g.retire())
}

func (g *Graph) nodes() *nodeSet {
	if g == nil || g.state == nil {
		return nil
	}
	return &g.state.nodeSet
}
