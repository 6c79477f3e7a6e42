//go:build linux && cgo

package gpu

// #include "nodes.h"
import "C"

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync/atomic"
	"unsafe"

	"go.uber.org/multierr"

	"github.com/gocudacore/cuda/internal/driver"
	"github.com/gocudacore/cuda/internal/driver/gpu/gate"
	"github.com/gocudacore/cuda/internal/errclass"
)

// An executable keeps the graph that it was made from, because the driver's updates take that graph's node handles.
type executable struct {
	*built
	c      *Context
	handle C.CUgraphExec
	lease  gate.Lease
	// last is the stream of the latest launch.
	last *stream
}

// Instantiate implements driver.Context.
func (c *Context) Instantiate(g *driver.Graph) (driver.Executable, error) {
	b, err := c.build(g)
	if err != nil {
		return nil, err
	}
	e, err := c.instantiate(b)
	if err != nil {
		return nil, err
	}
	return e, nil
}

// instantiate takes over b, even if it fails.
func (c *Context) instantiate(b *built) (*executable, error) {
	var reused *executable
	var handle C.CUgraphExec
	defer warnIfSlow("instantiating a large graph")()
	lease, err := c.whole.gate.WithRoom(context.Background(), b.room, func() bool {
		reused = c.reuseExecutable(b)
		return reused != nil
	}, func() error {
		return c.check("cuGraphInstantiate", C.gc_cuGraphInstantiateWithFlags(c.handle, &handle, b.root, b.flags))
	})
	if err != nil {
		return nil, multierr.Append(err, c.discard(b))
	} else if reused != nil {
		return reused, nil
	}
	e := &executable{built: b, c: c, handle: handle, lease: lease}
	for _, s := range b.spans {
		if s.disabled {
			if err := e.enable(s, false); err != nil {
				return nil, multierr.Append(err, e.Destroy())
			}
		}
	}
	return e, nil
}

// reuseKey is zero if an executable is not worth keeping, or refers to things that may be gone by the time it is updated.
func (b *built) reuseKey() driver.ReuseKey {
	if !b.conditional || b.fixed || b.outside {
		return driver.ReuseKey{}
	}
	return driver.ReuseKey{Kind: fmt.Sprint("graph ", b.context, b.flags, b.topology, b.spans)}
}

// reuseExecutable takes over b if it returns one. Beside a kernel that never ends, none with a conditional can be destroyed.
func (c *Context) reuseExecutable(b *built) *executable {
	key := b.reuseKey()
	if key == (driver.ReuseKey{}) {
		return nil
	}
	// The modules of its old kernels are behind it among the releases, and must stay until it is updated.
	c.whole.updating.RLock()
	defer c.whole.updating.RUnlock()
	closed, ok := c.whole.gate.Reuse(key).(closedExecutable)
	if !ok {
		return nil
	}
	e := closed.executable
	if e.c = c; e.updateInPlace(b) {
		return e
	}
	e.c = c.whole
	c.whole.gate.Later(driver.Release{Object: closed})
	return nil
}

func (e *executable) Launch(on driver.Stream) error {
	s := on.(*stream)
	if e.output != nil {
		s.beginPrinting(e.output)
		defer s.endPrinting()
	}
	e.last = s
	for range min(2*len(e.calls), markInterval) { // Each cuts the graph into more of the queue's entries.
		if err := s.makeRoom(); err != nil {
			return err
		}
	}
	err := enqueueOn(s, "cuGraphLaunch", func(stream C.CUstream) C.CUresult { return C.gc_cuGraphLaunch(e.c.handle, e.handle, stream) })
	if err == nil {
		for _, call := range e.calls {
			call.launched()
		}
	}
	return err
}

func (e *executable) Upload(on driver.Stream) error {
	return enqueueOn(on, "cuGraphUpload", func(stream C.CUstream) C.CUresult { return C.gc_cuGraphUpload(e.c.handle, e.handle, stream) })
}

var errNotSettable = errclass.Unsupported("this node cannot be changed in place")

func (e *executable) SetLaunch(id int, l *driver.Launch) error {
	if id >= len(e.spans) || e.spans[id].end != e.spans[id].first+1 {
		return errNotSettable
	}
	l = e.placed.Apply(l).(*driver.Launch)
	f := l.Function.(*function)
	e.output = cmp.Or(f.output, e.output)
	status := C.gc_set_kernel(e.c.handle, e.handle, e.nodes[e.spans[id].first], f.handle, shapeOf(l), &f.offsets[0], chars(l.Args))
	return e.c.check("cuGraphExecKernelNodeSetParams", status)
}

func (e *executable) SetEnabled(id int, enabled bool) error {
	if id >= len(e.spans) || e.spans[id].end == e.spans[id].first || e.spans[id].early {
		return errNotSettable
	}
	err := e.enable(e.spans[id], enabled)
	if err == nil {
		e.spans[id].disabled = !enabled
	}
	return err
}

func (e *executable) enable(s span, enabled bool) error {
	for _, node := range e.nodes[s.first:s.end] {
		if err := e.c.check("cuGraphNodeSetEnabled", C.gc_cuGraphNodeSetEnabled(e.c.handle, e.handle, node, C.uint(flag(enabled)))); err != nil {
			return err
		}
	}
	return nil
}

func (e *executable) Update(g *driver.Graph) error {
	b, err := e.c.build(g)
	if err != nil {
		return err
	}
	// One with a conditional is updated only after its last launch, when it is reused.
	if !e.conditional && e.updateInPlace(b) {
		return nil
	}
	anew, err := e.c.instantiate(b)
	if err != nil {
		return err
	}
	old := *e
	logFailure(old.Destroy())
	*e = *anew
	return nil
}

// updateInPlace takes over b if it succeeds.
func (e *executable) updateInPlace(b *built) bool {
	// An update leaves nodes enabled or disabled as they were, so that has to match too.
	if b.fixed || e.fixed || !slices.Equal(b.topology, e.topology) || !slices.Equal(b.spans, e.spans) {
		return false
	}
	var why C.CUgraphExecUpdateResultInfo
	if C.gc_cuGraphExecUpdate(e.c.handle, e.handle, b.root, &why) != C.CUDA_SUCCESS {
		return false
	}
	if old := e.calls; len(old) > 0 {
		afterWork(e.last, func() { freeCalls(old) })
	}
	e.placed, e.output, e.calls = b.placed, b.output, b.calls
	logFailure(e.c.destroyGraph(b.root))
	return true
}

// Destroy queues one that has a conditional, as the driver would wait for every stream.
func (e *executable) Destroy() error {
	whole, last, running := e.c.whole, e.last, new(atomic.Bool)
	e.c, e.last = whole, nil
	if !e.conditional {
		defer afterWork(last, e.freeRoom)
		return e.destroy()
	}
	running.Store(true)
	afterWork(last, func() {
		running.Store(false)
		whole.gate.Retry()
	})
	whole.gate.Later(driver.Release{Object: closedExecutable{e}, Key: e.reuseKey(), InUse: running})
	return nil
}

// afterWork calls f once the work so far on s is done, or now if s is nil. It does not wait, even for room in the queue.
func afterWork(s *stream, f func()) {
	if s == nil {
		f()
	} else {
		go persist(func() error { return s.whenDoneOrDestroyed(f) })
	}
}

func (e *executable) destroy() error {
	return multierr.Append(e.c.released("cuGraphExecDestroy", C.gc_cuGraphExecDestroy(e.c.handle, e.handle)), e.c.destroyGraph(e.root))
}

func (e *executable) freeRoom() {
	freeCalls(e.calls)
	surely := gate.Room{Streams: min(1, len(e.nodes))}
	for _, isKernel := range e.kernels {
		surely.Nodes += int(flag(isKernel))
	}
	e.c.gate.Return(e.lease, surely)
}

type closedExecutable struct{ *executable }

func (e closedExecutable) Release() error {
	defer e.freeRoom()
	return e.destroy()
}

// GraphMemory implements driver.Context.
func (c *Context) GraphMemory() (use driver.MemoryUse, err error) {
	read := func(id C.CUgraphMem_attribute) int {
		var bytes uint64
		status := C.gc_cuDeviceGetGraphMemAttribute(c.handle, c.device, id, unsafe.Pointer(&bytes))
		err = multierr.Append(err, c.check("cuDeviceGetGraphMemAttribute", status))
		return int(bytes)
	}
	use = driver.MemoryUse{
		BytesInUse: read(C.CU_GRAPH_MEM_ATTR_USED_MEM_CURRENT), PeakBytesInUse: read(C.CU_GRAPH_MEM_ATTR_USED_MEM_HIGH),
		BytesReserved: read(C.CU_GRAPH_MEM_ATTR_RESERVED_MEM_CURRENT), PeakBytesReserved: read(C.CU_GRAPH_MEM_ATTR_RESERVED_MEM_HIGH),
	}
	return use, err
}
