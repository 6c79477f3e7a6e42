//go:build linux && cgo

package gpu

// #include "nodes.h"
import "C"

import (
	_ "embed" // for condition.ptx

	"github.com/gocudacore/cuda/internal/driver"
)

//go:embed condition.ptx
var conditionPTX []byte

// conditionJob is the argument of gocuda_condition.
type conditionJob struct {
	handle          C.CUgraphConditionalHandle
	address         driver.Ptr
	wanted          uint64
	size, whenEqual uint32
}

// addConditional gives each body an if or while node of its own, which is all that the oldest driver has.
// Every condition is decided before the first body runs, since a body may change the value.
func (b *builder) addConditional(c *driver.Conditional) error {
	b.conditional = true
	type choice struct {
		job  conditionJob
		body *driver.Graph
	}
	var choices []choice
	for i, body := range c.Bodies {
		job := conditionJob{address: c.Value, size: uint32(c.Size), whenEqual: uint32(i)}
		if c.Kind == driver.Switch {
			job.wanted, job.whenEqual = uint64(i), 1
		}
		negative := c.Signed && job.wanted>>(8*c.Size-1) != 0
		if negative || len(body.Nodes) == 0 && c.Kind != driver.While {
			continue
		}
		var handle C.CUgraphConditionalHandle
		status := C.gc_cuGraphConditionalHandleCreate(b.c.handle, &handle, b.graph, b.c.handle, 0, 0)
		if err := b.c.check("cuGraphConditionalHandleCreate", status); err != nil {
			return err
		}
		job.handle = handle
		if err := b.decide(job); err != nil {
			return err
		}
		choices = append(choices, choice{job, body})
	}
	for _, each := range choices {
		if err := b.addBody(each.job, each.body, c.Kind == driver.While); err != nil {
			return err
		}
	}
	return nil
}

func (b *builder) addBody(job conditionJob, body *driver.Graph, loop bool) error {
	n := C.gc_node{_type: C.CU_GRAPH_NODE_TYPE_CONDITIONAL, handle: job.handle, value: C.CU_GRAPH_COND_TYPE_IF}
	if loop {
		n.value = C.CU_GRAPH_COND_TYPE_WHILE
	}
	b.topology = append(b.topology, -2, int(n.value), b.depth)
	graph, err := b.add(n)
	if err != nil {
		return err
	}
	inner := &builder{built: b.built, c: b.c, graph: C.CUgraph(graph), depth: b.depth + 1, inChild: b.inChild}
	if err := inner.addGraph(body); err != nil || !loop {
		return err
	}
	return inner.decide(job)
}

func (b *builder) decide(job conditionJob) error {
	function, err := b.c.setCondition.function, b.c.setCondition.err
	if err != nil {
		return err
	}
	one := [3]uint32{1, 1, 1}
	return b.Launch(&driver.Launch{Function: function, Grid: one, Block: one, Args: bytesOf(&job)})
}
