//go:build linux && cgo

package gpu

// #include "calls.h"
import "C"

import (
	"sync"
	"unsafe"

	"go.uber.org/multierr"

	"github.com/gocudacore/cuda/internal/driver"
)

type function struct {
	c      *Context
	handle C.CUfunction
	// argumentBytes is where the last slot ends.
	argumentBytes C.size_t
	output        *driver.Output // nil unless its module prints

	slots []driver.Slot
	// offsets holds the number of slots, and then the offset of each.
	offsets []C.uint
	limits  driver.FunctionLimits

	// sharedMu keeps a smaller request from lowering the limit under a larger one.
	sharedMu sync.Mutex
}

func (m *module) Function(symbol string) (driver.Function, error) {
	c := m.c
	var handle C.CUfunction
	err := c.check("cuModuleGetFunction", c.slow.do(func() C.CUresult {
		return C.gc_cuModuleGetFunction(c.handle, &handle, m.handle, cString(symbol))
	}))
	if err != nil {
		return nil, err
	}
	f := &function{c: c, handle: handle, output: m.output, offsets: []C.uint{0}}
	if err := multierr.Append(f.readSlots(), f.readLimits()); err != nil {
		return nil, err
	}
	if err := m.reserveStack(f); err != nil {
		return nil, err
	}
	return f, nil
}

// readSlots steps the index until the driver refuses it: there is no count to ask for.
func (f *function) readSlots() error {
	for {
		var offset, size C.size_t
		status := C.gc_cuFuncGetParamInfo(f.c.handle, f.handle, C.size_t(len(f.slots)), &offset, &size)
		if status == C.CUDA_ERROR_INVALID_VALUE {
			return nil
		}
		if err := f.c.check("cuFuncGetParamInfo", status); err != nil {
			return err
		}
		f.slots = append(f.slots, driver.Slot{Offset: int(offset), Size: int(size)})
		f.offsets = append(f.offsets, C.uint(offset))
		f.offsets[0]++
		f.argumentBytes = max(f.argumentBytes, offset+size)
	}
}

func (f *function) readLimits() (err error) {
	read := f.reader(&err)
	f.limits = driver.FunctionLimits{
		MaxThreads:   read(C.CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK),
		StaticShared: read(C.CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES),
		Registers:    read(C.CU_FUNC_ATTRIBUTE_NUM_REGS),
		LocalBytes:   read(C.CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES),
	}
	if f.c.properties.ClusterLaunch {
		f.limits.Cluster = [3]int{
			read(C.CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH),
			read(C.CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_HEIGHT),
			read(C.CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_DEPTH),
		}
	}
	return err
}

func (f *function) attribute(id C.CUfunction_attribute) (int, error) {
	var value C.int
	err := f.c.check("cuFuncGetAttribute", C.gc_cuFuncGetAttribute(f.c.handle, &value, id, f.handle))
	return int(value), err
}

func (f *function) Slots() []driver.Slot          { return f.slots }
func (f *function) Limits() driver.FunctionLimits { return f.limits }

func (f *function) AllowShared(bytes int) error {
	f.sharedMu.Lock()
	defer f.sharedMu.Unlock()
	const limit = C.CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES
	if allowed, err := f.attribute(limit); err != nil || allowed >= bytes {
		return err
	}
	return f.set(limit, C.int(bytes))
}

func (f *function) ResidentBlocks(threads, sharedBytes int) (int, error) {
	var blocks C.int
	status := C.gc_cuOccupancyMaxActiveBlocksPerMultiprocessor(f.c.handle, &blocks, f.handle, C.int(threads), C.size_t(sharedBytes))
	return int(blocks), f.c.check("cuOccupancyMaxActiveBlocksPerMultiprocessor", status)
}

// shapeOf reinterprets the fields of l from Grid to Programmatic as a gc_shape, without copying them.
func shapeOf(l *driver.Launch) *C.gc_shape { return (*C.gc_shape)(unsafe.Pointer(&l.Grid)) }

// This fails to compile if driver.Launch and gc_shape have different layouts.
var _ = [1]int{}[unsafe.Offsetof(driver.Launch{}.Programmatic)-unsafe.Offsetof(driver.Launch{}.Grid)-unsafe.Offsetof(C.gc_shape{}.programmatic)]

func flag(set bool) C.int {
	if set {
		return 1
	}
	return 0
}
