// Package replay runs graphs on a back end that has only streams, by enqueuing their nodes one after another.
package replay

import (
	"context"
	"encoding/binary"
	"maps"
	"slices"

	"go.uber.org/multierr"

	"github.com/gocudacore/cuda/internal/driver"
	"github.com/gocudacore/cuda/internal/errclass"
)

type executable struct {
	ctx   driver.Context
	graph *driver.Graph
	// ended marks the end of the latest run.
	ended driver.Event
	// newSide makes the stream for the bodies of a conditional, given the handle of the one that it holds.
	newSide func(parent uintptr) (driver.Stream, error)
	// report gets the failures of a conditional, which runs in the background.
	report func(error)
}

// Instantiate implements driver.Context's method for a back end whose host functions may call it.
func Instantiate(ctx driver.Context, g *driver.Graph, newSide func(uintptr) (driver.Stream, error), report func(error)) (driver.Executable, error) {
	ended, err := ctx.NewEvent(false)
	if err != nil {
		return nil, err
	}
	return &executable{ctx: ctx, graph: clone(g), ended: ended, newSide: newSide, report: report}, nil
}

func (e *executable) Launch(s driver.Stream) error {
	if err := s.Wait(e.ended); err != nil {
		return err
	}
	r := run{executable: e, stream: s, placed: driver.Relocations{}}
	return multierr.Append(r.enqueue(e.graph), s.Record(e.ended))
}

func (e *executable) Upload(driver.Stream) error { return e.ctx.Err() }

func (e *executable) SetLaunch(id int, l *driver.Launch) error {
	find(e.graph, id).Ops = []driver.Op{l.Clone()}
	return nil
}

func (e *executable) SetEnabled(id int, enabled bool) error {
	find(e.graph, id).Disabled = !enabled
	return nil
}

func (e *executable) Update(g *driver.Graph) error {
	e.graph = clone(g)
	return nil
}

func (e *executable) Destroy() error { return e.ended.Destroy() }

// A run is the state of one Launch while its nodes are being enqueued.
type run struct {
	*executable
	stream driver.Stream
	placed driver.Relocations
	// background is set inside a conditional, where waiting for the stream is allowed.
	background bool
}

func (r *run) enqueue(g *driver.Graph) error {
	maps.Copy(r.placed, g.Placed)
	for _, node := range g.Nodes {
		if node.Disabled {
			continue
		}
		for _, op := range node.Ops {
			if err := r.enqueueOp(r.placed.Apply(op)); err != nil {
				return err
			}
		}
	}
	return nil
}

func (r *run) enqueueOp(op driver.Op) (err error) {
	switch op := op.(type) {
	case *driver.HostFunc:
		return r.stream.Call(op)
	case *driver.EventOp:
		if op.Wait {
			return r.stream.Wait(op.Event)
		}
		return r.stream.Record(op.Event)
	case *driver.Alloc:
		r.placed[op.Placeholder], err = r.stream.Alloc(op.Bytes)
		return err
	case *driver.Free:
		return r.stream.Free(r.placed[op.Placeholder], op.Bytes)
	case *driver.Child:
		child := *r // its placeholders may be the parent's too, with other memory
		child.placed = driver.Relocations{}
		return child.enqueue(op.Graph)
	case *driver.Conditional:
		if r.background {
			return r.decide(op)
		}
		return r.enqueueConditional(cloneOp(op).(*driver.Conditional))
	}
	if known, err := driver.Enqueue(r.stream, op); known {
		return err
	}
	return errclass.Unsupported("this device cannot replay a %T", op)
}

// enqueueConditional holds the stream in a host function, while the bodies run on a stream of their own.
func (r *run) enqueueConditional(c *driver.Conditional) error {
	inner := run{executable: r.executable, placed: maps.Clone(r.placed), background: true}
	parent := r.stream.ID()
	return r.stream.Call(&driver.HostFunc{Run: func() {
		var err error
		if inner.stream, err = inner.newSide(parent); err == nil {
			err = multierr.Combine(inner.decide(c), inner.stream.Sync(context.Background()), inner.stream.Destroy())
		}
		if err != nil && inner.ctx.Err() == nil {
			inner.report(err)
		}
	}})
}

func (r *run) decide(c *driver.Conditional) error {
	for {
		var word [8]byte
		if err := r.stream.Download(word[:c.Size], c.Value); err != nil {
			return err
		}
		choice := binary.LittleEndian.Uint64(word[:])
		switch {
		case c.Kind != driver.Switch:
			choice = 1 - min(choice, 1)
		case c.Signed && word[c.Size-1] >= 0x80:
			return nil
		}
		if choice >= uint64(len(c.Bodies)) {
			return nil
		}
		if err := r.enqueue(c.Bodies[choice]); err != nil || c.Kind != driver.While {
			return err
		}
	}
}

func find(g *driver.Graph, id int) *driver.Node {
	for i := range g.Nodes {
		node := &g.Nodes[i]
		if node.ID == id {
			return node
		}
		for _, op := range node.Ops {
			if c, ok := op.(*driver.Conditional); ok {
				for _, body := range c.Bodies {
					if found := find(body, id); found != nil {
						return found
					}
				}
			}
		}
	}
	return nil
}

// clone copies what the caller, or a later change to the executable, could alter.
func clone(g *driver.Graph) *driver.Graph {
	c := &driver.Graph{Nodes: slices.Clone(g.Nodes), Placed: g.Placed}
	for i := range c.Nodes {
		ops := slices.Clone(c.Nodes[i].Ops)
		for j, op := range ops {
			ops[j] = cloneOp(op)
		}
		c.Nodes[i].Ops = ops
	}
	return c
}

func cloneOp(op driver.Op) driver.Op {
	switch op := op.(type) {
	case *driver.Launch:
		return op.Clone()
	case *driver.Child:
		return &driver.Child{Graph: clone(op.Graph)}
	case *driver.Conditional:
		c := *op
		c.Bodies = make([]*driver.Graph, len(op.Bodies))
		for i, body := range op.Bodies {
			c.Bodies[i] = clone(body)
		}
		return &c
	}
	return op
}
