//go:build linux && cgo

package gpu

// #include "calls.h"
import "C"

import (
	"context"
	"sync"

	"go.uber.org/multierr"

	"github.com/gocudacore/cuda/internal/driver"
	"github.com/gocudacore/cuda/internal/driver/gpu/gate"
	"github.com/gocudacore/cuda/internal/driver/gpu/partition"
)

// A share is a green context: some of a GPU's multiprocessors. Only its streams and graphs are its own. The primary
// context does the rest, and stays current, as a green one may be current on only one thread at a time.
//
// Shares are kept for reuse for as long as the primary context is.
type share struct {
	*Context
	green      C.CUgreenCtx
	span       partition.Span
	properties driver.Properties
	// occupancyStream is passed to the driver's queries of cluster occupancy.
	occupancyStream C.CUstream

	// nodeContext makes graph nodes, which run in the context that was current when they were made. nodesMu guards it.
	nodeContext *Context
	nodesMu     sync.Mutex
}

// splits cuts a GPU once into its smallest groups. Each share is a run of those, so that it can be split again.
type splits struct {
	cutting sync.Mutex
	groups  []C.CUdevResource
	sizes   []int

	bySpan   sync.Map // the function that opens each share, once
	contexts sync.Map // each share, by its CUcontext
}

// greenStreams is the first driver that makes streams in a green context that is not current.
const greenStreams = 12050

// Split implements driver.Splitter.
func (c *Context) Split(counts []int) ([]driver.Context, error) {
	s := &c.splits
	if err := s.cut(c); err != nil {
		return nil, err
	}
	return c.split(partition.Span{End: len(s.groups)}, counts)
}

func (s *splits) cut(c *Context) error {
	s.cutting.Lock()
	defer s.cutting.Unlock()
	if s.groups != nil {
		return nil
	}
	if driverVersion() < greenStreams {
		return statusError("a share of a GPU", -greenStreams)
	}
	var whole, rest C.CUdevResource
	if err := c.check("cuDeviceGetDevResource", C.gc_cuDeviceGetDevResource(c.handle, c.device, &whole, C.CU_DEV_RESOURCE_TYPE_SM)); err != nil {
		return err
	}
	groups, n := make([]C.CUdevResource, whole.sm.smCount), whole.sm.smCount
	if err := c.check("cuDevSmResourceSplitByCount", C.gc_cuDevSmResourceSplitByCount(c.handle, &groups[0], &n, &whole, &rest, 0, 1)); err != nil {
		return err
	}
	if s.groups = groups[:n]; rest._type == C.CU_DEV_RESOURCE_TYPE_SM && rest.sm.smCount > 0 {
		s.groups = append(s.groups, rest)
	}
	for _, group := range s.groups {
		s.sizes = append(s.sizes, int(group.sm.smCount))
	}
	return nil
}

func (c *Context) split(from partition.Span, counts []int) ([]driver.Context, error) {
	spans, err := partition.Assign(c.splits.sizes, from, counts)
	if err != nil {
		return nil, err
	}
	contexts := make([]driver.Context, len(spans))
	for i, span := range spans {
		if contexts[i], err = c.shareOf(span); err != nil {
			return nil, err
		}
	}
	c.reopen(len(contexts))
	return contexts, nil
}

func (c *Context) shareOf(span partition.Span) (*share, error) {
	open, _ := c.splits.bySpan.LoadOrStore(span, sync.OnceValues(func() (*share, error) {
		s, err := c.newShare(span)
		if err != nil {
			c.splits.bySpan.Delete(span) // the GPU may only be full for now
		}
		return s, err
	}))
	return open.(func() (*share, error))()
}

func (c *Context) newShare(span partition.Span) (*share, error) {
	var (
		described C.CUdevResourceDesc
		green     C.CUgreenCtx
		handle    C.CUcontext
	)
	status := C.gc_cuDevResourceGenerateDesc(c.handle, &described, &c.splits.groups[span.First], C.uint(span.End-span.First))
	if err := c.check("cuDevResourceGenerateDesc", status); err != nil {
		return nil, err
	}
	err := c.whenIdle(context.Background(), "Split", func() error {
		return c.check("cuGreenCtxCreate", C.gc_cuGreenCtxCreate(c.handle, &green, described, c.device, C.CU_GREEN_CTX_DEFAULT_STREAM))
	})
	if err != nil {
		return nil, err
	}
	s := &share{Context: c, green: green, span: span, properties: c.properties}
	s.properties.Multiprocessors = span.Total(c.splits.sizes)
	err = c.check("cuCtxFromGreenCtx", C.gc_cuCtxFromGreenCtx(c.handle, &handle, green))
	if err == nil {
		var stream uintptr
		stream, err = gateDriver{c}.CreateStream(gate.Class{Share: uintptr(green)})
		s.occupancyStream = C.CUstream(stream)
	}
	if err != nil {
		return nil, multierr.Append(err, c.released("cuGreenCtxDestroy", C.gc_cuGreenCtxDestroy(c.handle, green)))
	}
	s.nodeContext = &Context{
		whole: c, handle: handle, device: c.device, properties: s.properties, fault: c.fault, threads: c.threads, mover: c.mover, setCondition: c.setCondition,
	}
	c.splits.contexts.Store(handle, s)
	return s, nil
}

func (s *share) Split(counts []int) ([]driver.Context, error) { return s.split(s.span, counts) }
func (s *share) Properties() driver.Properties                { return s.properties }

func (s *share) Attribute(id int) (int, error) {
	if id == C.CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT {
		return s.properties.Multiprocessors, nil
	}
	return s.Context.Attribute(id)
}

func (s *share) NewStream(priority int) (driver.Stream, error) {
	return s.newStream(gate.Class{Share: uintptr(s.green), Priority: priority})
}

// destroyShares leaves those with a stream whose handle may still be in use.
func (c *Context) destroyShares() (err error) {
	kept := c.gate.DestroySpareStreams()
	for handle, each := range c.splits.contexts.Range {
		if s := each.(*share); !kept[uintptr(s.green)] {
			c.splits.contexts.Delete(handle)
			c.splits.bySpan.Delete(s.span)
			err = multierr.Combine(err, gateDriver{c}.DestroyStream(uintptr(s.occupancyStream)),
				c.released("cuGreenCtxDestroy", C.gc_cuGreenCtxDestroy(c.handle, s.green)))
		}
	}
	return err
}

func (s *share) ResidentClusters(l *driver.Launch) (int, error) {
	return s.clusterOccupancy(l, s.occupancyStream, false)
}

func (s *share) LargestCluster(l *driver.Launch) (int, error) {
	return s.clusterOccupancy(l, s.occupancyStream, true)
}

func (s *share) Instantiate(g *driver.Graph) (driver.Executable, error) {
	var made driver.Executable
	err := s.makeNodes(func() (err error) {
		made, err = s.nodeContext.Instantiate(g)
		return err
	})
	if err != nil {
		return nil, err
	}
	e := made.(*executable)
	e.c = s.Context
	return &sharedExecutable{e, s}, nil
}

// makeNodes runs f with the primary context current, so that each call restores it and no thread keeps the green one.
func (s *share) makeNodes(f func() error) error {
	s.nodesMu.Lock()
	defer s.nodesMu.Unlock()
	return s.Bind(f)
}

// A sharedExecutable makes its nodes in a share.
type sharedExecutable struct {
	*executable
	share *share
}

func (e *sharedExecutable) SetLaunch(id int, l *driver.Launch) error {
	return e.change(func() error { return e.executable.SetLaunch(id, l) })
}

func (e *sharedExecutable) Update(g *driver.Graph) error {
	return e.change(func() error { return e.executable.Update(g) })
}

func (e *sharedExecutable) change(f func() error) error {
	e.c = e.share.nodeContext
	defer func() { e.c = e.share.Context }()
	return e.share.makeNodes(f)
}
