//go:build linux && cgo

package gpu

// #include "calls.h"
import "C"

import "github.com/gocudacore/cuda/internal/driver"

// CopyBatch implements driver.Batcher.
func (s *stream) CopyBatch(copies []driver.LinearCopy) error {
	const batchesSince = 13000
	n := len(copies)
	if n < 2 || s.handle == driver.DefaultStream || s.c.properties.DriverVersion < batchesSince {
		return driver.CopyEach(s, copies)
	}
	dsts, srcs, sizes := make([]C.CUdeviceptr, n), make([]C.CUdeviceptr, n), make([]C.size_t, n)
	for i, c := range copies {
		dsts[i], srcs[i], sizes[i] = C.CUdeviceptr(c.Dst), C.CUdeviceptr(c.Src), C.size_t(c.Bytes)
	}
	attributes := C.CUmemcpyAttributes{srcAccessOrder: C.CU_MEMCPY_SRC_ACCESS_ORDER_STREAM}
	var first C.size_t
	return s.c.check("cuMemcpyBatchAsync", inTurn(s, func(stream C.CUstream) C.CUresult {
		return C.gc_cuMemcpyBatchAsync(s.c.handle, &dsts[0], &srcs[0], &sizes[0], C.size_t(n), &attributes, &first, 1, stream)
	}))
}
