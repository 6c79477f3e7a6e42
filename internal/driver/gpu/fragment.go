//go:build linux && cgo

package gpu

// #include "nodes.h"
import "C"

import (
	"sync"

	"go.uber.org/multierr"

	"github.com/gocudacore/cuda/internal/driver"
	"github.com/gocudacore/cuda/internal/driver/gpu/gate"
	"github.com/gocudacore/cuda/internal/errclass"
	"github.com/gocudacore/cuda/internal/sys/locate"
)

// A fragment is a graph that the driver captured from one C library call. Each is captured on its own, never into a larger
// graph: a call that invalidates the capture of a conditional's body can crash the driver.
type fragment struct {
	c *Context
	// allocates is set if it has memory nodes. The driver cannot clone those, so addTo moves it into one graph.
	allocates bool
	// usesHost is set if it has events or host functions, which the body of a conditional cannot.
	usesHost bool
	nodes    int

	mu    sync.Mutex
	graph C.CUgraph
}

// fragmentBranches is how many a library is taken to use, as its edges are not read.
const fragmentBranches = 2

// movableChildren is the first driver that takes a child graph with memory nodes.
const movableChildren = 12090

func (s *stream) BeginFragment() error {
	handle, err := s.Handle(false)
	if err != nil {
		return err
	}
	end := s.gate.BeginSection(gate.Recording)
	if err := s.c.check("cuStreamBeginCapture", C.gc_cuStreamBeginCapture(s.c.handle, C.CUstream(handle), C.CU_STREAM_CAPTURE_MODE_RELAXED)); err != nil {
		end()
		return err
	}
	s.endRecording = end
	s.recording.Store(true)
	return nil
}

func (s *stream) EndFragment() (driver.Fragment, error) {
	defer s.endRecording()
	defer s.recording.Store(false)
	var graph C.CUgraph
	if err := s.c.check("cuStreamEndCapture", C.gc_cuStreamEndCapture(s.c.handle, C.CUstream(s.fixed.Load()), &graph)); err != nil {
		return nil, err
	}
	f := &fragment{c: s.c, graph: graph}
	var err error
	if f.nodes, err = f.inspect(); err != nil || f.nodes == 0 {
		return nil, multierr.Append(err, f.Destroy())
	}
	return f, nil
}

func (f *fragment) inspect() (count int, err error) {
	c := f.c
	var n C.size_t
	if err := c.check("cuGraphGetNodes", C.gc_cuGraphGetNodes(c.handle, f.graph, nil, &n)); err != nil || n == 0 {
		return 0, err
	}
	nodes := make([]C.CUgraphNode, n)
	if err := c.check("cuGraphGetNodes", C.gc_cuGraphGetNodes(c.handle, f.graph, &nodes[0], &n)); err != nil {
		return 0, err
	}
	for _, node := range nodes {
		var kind C.CUgraphNodeType
		if err := c.check("cuGraphNodeGetType", C.gc_cuGraphNodeGetType(c.handle, node, &kind)); err != nil {
			return 0, err
		}
		f.allocates = f.allocates || kind == C.CU_GRAPH_NODE_TYPE_MEM_ALLOC || kind == C.CU_GRAPH_NODE_TYPE_MEM_FREE
		f.usesHost = f.usesHost || kind == C.CU_GRAPH_NODE_TYPE_HOST || kind == C.CU_GRAPH_NODE_TYPE_WAIT_EVENT ||
			kind == C.CU_GRAPH_NODE_TYPE_EVENT_RECORD
	}
	if f.allocates && driverVersion() < movableChildren {
		return 0, errclass.Unsupported("the library allocates memory as it is recorded, which needs a driver for CUDA %s, and this one supports %s; give it a workspace",
			locate.FormatVersion(movableChildren), locate.FormatVersion(driverVersion()))
	}
	return len(nodes), nil
}

// addTo holds f.mu because the driver's graphs are not safe for concurrent use, even for cloning.
func (f *fragment) addTo(b *builder) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.usesHost && b.depth > 0 {
		return errclass.Unsupported("the body of a conditional runs on the device alone, and a C library's call in it " +
			"uses events or host functions, as NCCL's among several ranks do; make that call outside the conditional")
	}
	b.outside = b.outside || f.usesHost
	b.room.Nodes += f.nodes
	b.room.Streams += min(f.nodes-1, fragmentBranches)
	n := C.gc_node{_type: C.CU_GRAPH_NODE_TYPE_GRAPH, handle: f.graph}
	if !f.allocates {
		_, err := b.add(n)
		return err
	}
	if f.graph == 0 || b.depth > 0 {
		return errclass.Unsupported("a Native call allocated memory as it was recorded, so it can be in one graph only, and in no conditional; give the library a workspace")
	}
	n.value, b.fixed = C.CU_GRAPH_CHILD_GRAPH_OWNERSHIP_MOVE, true
	b.flags |= C.CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH
	_, err := b.add(n)
	if err == nil {
		f.graph = 0
	}
	return err
}

func (f *fragment) Destroy() error {
	if f.graph == 0 {
		return nil
	}
	return f.c.destroyGraph(f.graph)
}
