//go:build linux && cgo

package gpu

// #include "calls.h"
import "C"

import "github.com/gocudacore/cuda/internal/driver"

// startsEarly reports whether node is a programmatic launch that follows one kernel and nothing else. A disabled
// one is not: it would not wait for that kernel, and nor would the nodes after it.
func (b *builder) startsEarly(node *driver.Node) bool {
	if len(node.Ops) != 1 || node.Disabled || b.depth > 0 || len(b.tail) != 1 {
		return false
	}
	l, ok := node.Ops[0].(*driver.Launch)
	return ok && l.Programmatic && b.kernels[b.tail[0]]
}

// addEarly adds such a launch. In a graph, starting early belongs to the edge.
func (b *builder) addEarly(launch driver.Op) error {
	earlier := b.tail[0]
	b.tail = b.tail[:0]
	if err := b.addOp(b.placed.Apply(launch)); err != nil {
		return err
	}
	b.topology = append(b.topology, -1, earlier)
	edge := C.CUgraphEdgeData{from_port: C.CU_GRAPH_KERNEL_NODE_PORT_PROGRAMMATIC, _type: C.CU_GRAPH_DEPENDENCY_TYPE_PROGRAMMATIC}
	return b.c.check("cuGraphAddDependencies", C.gc_cuGraphAddDependencies(b.c.handle, b.graph, &b.nodes[earlier], &b.nodes[b.tail[0]], &edge, 1))
}
