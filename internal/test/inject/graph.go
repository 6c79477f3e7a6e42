package inject

import (
	"slices"

	"github.com/gocudacore/cuda/internal/driver"
)

type executable struct {
	*tracked
	inner driver.Executable
}

func (e *executable) Launch(s driver.Stream) error {
	return e.do("Executable.Launch", func() error { return e.inner.Launch(innerStream(s)) })
}

func (e *executable) Upload(s driver.Stream) error {
	return e.do("Executable.Upload", func() error { return e.inner.Upload(innerStream(s)) })
}

func (e *executable) SetLaunch(id int, l *driver.Launch) error {
	return e.do("Executable.SetLaunch", func() error { return e.inner.SetLaunch(id, innerLaunch(l)) })
}

func (e *executable) SetEnabled(id int, enabled bool) error {
	return e.do("Executable.SetEnabled", func() error { return e.inner.SetEnabled(id, enabled) })
}

func (e *executable) Update(g *driver.Graph) error {
	if err := e.fault("Executable.Update", true); err != nil {
		return err
	}
	return e.inner.Update(innerGraph(g))
}

func (e *executable) Destroy() error { return e.destroy("Executable.Destroy", e.inner.Destroy) }

type fragment struct {
	*tracked
	inner driver.Fragment
}

func (f *fragment) Destroy() error { return f.destroy("Fragment.Destroy", f.inner.Destroy) }

// innerGraph returns g with the back end's own objects in place of ours.
func innerGraph(g *driver.Graph) *driver.Graph {
	inner := &driver.Graph{Nodes: slices.Clone(g.Nodes), Placed: g.Placed}
	for i, node := range g.Nodes {
		inner.Nodes[i].Ops = nil
		for _, op := range node.Ops {
			inner.Nodes[i].Ops = append(inner.Nodes[i].Ops, innerOp(op))
		}
	}
	return inner
}

func innerOp(op driver.Op) driver.Op {
	switch op := op.(type) {
	case *driver.Launch:
		return innerLaunch(op)
	case *driver.EventOp:
		return &driver.EventOp{Event: innerEvent(op.Event), Wait: op.Wait}
	case *driver.Recorded:
		f := op.Fragment.(*fragment)
		f.use("a graph")
		return &driver.Recorded{Fragment: f.inner}
	case *driver.Child:
		return &driver.Child{Graph: innerGraph(op.Graph)}
	case *driver.Conditional:
		c := *op
		c.Bodies = nil
		for _, body := range op.Bodies {
			c.Bodies = append(c.Bodies, innerGraph(body))
		}
		return &c
	}
	return op
}
