//go:build linux && cgo

package gpu

/*
#include "calls.h"

// The config is built here because cgo forbids passing one that points into Go memory.
static CUresult gc_cluster_occupancy(CUcontext context, CUstream stream, CUfunction function, gc_shape l, int largest, int *answer) {
	CUlaunchAttribute attributes[GC_MAX_ATTRIBUTES];
	CUlaunchConfig config = {l.grid[0],  l.grid[1],     l.grid[2], l.block[0], l.block[1],
	                         l.block[2], l.sharedBytes, stream,    attributes, gc_attributes(&l, attributes)};
	return (largest ? gc_cuOccupancyMaxPotentialClusterSize : gc_cuOccupancyMaxActiveClusters)(context, answer, function, &config);
}
*/
import "C"

import (
	"go.uber.org/multierr"

	"github.com/gocudacore/cuda/internal/driver"
)

func (f *function) Handle() uintptr { return uintptr(f.handle) }

func (f *function) Settings() (s driver.FunctionSettings, err error) {
	read := f.reader(&err)
	s = driver.FunctionSettings{
		ConstantBytes:     read(C.CU_FUNC_ATTRIBUTE_CONST_SIZE_BYTES),
		PTXVersion:        read(C.CU_FUNC_ATTRIBUTE_PTX_VERSION),
		BinaryVersion:     read(C.CU_FUNC_ATTRIBUTE_BINARY_VERSION),
		Carveout:          read(C.CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT),
		CachesGlobalLoads: read(C.CU_FUNC_ATTRIBUTE_CACHE_MODE_CA) != 0,
	}
	if f.c.properties.ClusterLaunch {
		s.ClusterScheduling = read(C.CU_FUNC_ATTRIBUTE_CLUSTER_SCHEDULING_POLICY_PREFERENCE)
		s.NeedsCluster = read(C.CU_FUNC_ATTRIBUTE_CLUSTER_SIZE_MUST_BE_SET) != 0
		s.NonPortableClusters = read(C.CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED) != 0
	}
	return s, err
}

func (f *function) SetCarveout(percent int) error {
	return f.set(C.CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT, C.int(percent))
}

func (f *function) SetNonPortableClusters(allowed bool) error {
	return f.set(C.CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED, flag(allowed))
}

func (f *function) SetClusterScheduling(policy int) error {
	policies := [...]C.int{C.CU_CLUSTER_SCHEDULING_POLICY_DEFAULT, C.CU_CLUSTER_SCHEDULING_POLICY_SPREAD, C.CU_CLUSTER_SCHEDULING_POLICY_LOAD_BALANCING}
	return f.set(C.CU_FUNC_ATTRIBUTE_CLUSTER_SCHEDULING_POLICY_PREFERENCE, policies[policy])
}

// reader returns a function that reads an attribute, and adds a failure to *err.
func (f *function) reader(err *error) func(C.CUfunction_attribute) int {
	return func(id C.CUfunction_attribute) int {
		value, failure := f.attribute(id)
		*err = multierr.Append(*err, failure)
		return value
	}
}

func (f *function) set(id C.CUfunction_attribute, value C.int) error {
	return f.c.check("cuFuncSetAttribute", C.gc_cuFuncSetAttribute(f.c.handle, f.handle, id, value))
}

// ResidentClusters implements driver.ClusterCounter.
func (c *Context) ResidentClusters(l *driver.Launch) (int, error) {
	return c.clusterOccupancy(l, C.CUstream(c.probe.id), false)
}

// LargestCluster implements driver.ClusterCounter.
func (c *Context) LargestCluster(l *driver.Launch) (int, error) {
	return c.clusterOccupancy(l, C.CUstream(c.probe.id), true)
}

// clusterOccupancy counts on the multiprocessors that the stream can use.
func (c *Context) clusterOccupancy(l *driver.Launch, stream C.CUstream, largest bool) (int, error) {
	shape := *shapeOf(l)
	shape.cooperative, shape.programmatic, shape.priority = 0, 0, 0
	call := "cuOccupancyMaxActiveClusters"
	if largest {
		call = "cuOccupancyMaxPotentialClusterSize"
	}
	var answer C.int
	err := c.check(call, C.gc_cluster_occupancy(c.handle, stream, l.Function.(*function).handle, shape, flag(largest), &answer))
	return int(answer), err
}
