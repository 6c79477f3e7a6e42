//go:build linux && cgo

package gpu

// #include "calls.h"
import "C"

import (
	"fmt"
	"math"

	"go.uber.org/multierr"

	"github.com/gocudacore/cuda/internal/driver"
	"github.com/gocudacore/cuda/internal/errclass"
	"github.com/gocudacore/cuda/internal/sys/locate"
)

// readProperties needs no context, and leaves out the priorities, which do.
func readProperties(ordinal int) (C.CUdevice, driver.Properties, error) {
	var device C.CUdevice
	if err := statusError("cuDeviceGet", C.gc_cuDeviceGet(0, &device, C.int(ordinal))); err != nil {
		return 0, driver.Properties{}, err
	}
	var (
		name, bus [256]C.char
		uuid      C.CUuuid
		total     C.size_t
	)
	err := multierr.Combine(
		statusError("cuDeviceGetName", C.gc_cuDeviceGetName(0, &name[0], C.int(len(name)-1), device)),
		statusError("cuDeviceGetPCIBusId", C.gc_cuDeviceGetPCIBusId(0, &bus[0], C.int(len(bus)-1), device)),
		statusError("cuDeviceGetUuid", C.gc_cuDeviceGetUuid(0, &uuid, device)),
		statusError("cuDeviceTotalMem", C.gc_cuDeviceTotalMem(0, &total, device)),
	)
	read := func(id int) int {
		value, failure := attribute(device, id)
		err = multierr.Append(err, failure)
		return value
	}
	id := C.GoStringN(&uuid.bytes[0], C.int(len(uuid.bytes)))
	p := driver.Properties{
		Name:          C.GoString(&name[0]),
		UUID:          fmt.Sprintf("GPU-%x-%x-%x-%x-%x", id[:4], id[4:6], id[6:8], id[8:10], id[10:]),
		PCIBusID:      C.GoString(&bus[0]),
		Ordinal:       ordinal,
		DriverVersion: driverVersion(),
		Major:         read(C.CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR),
		Minor:         read(C.CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR),
		TotalMemory:   int(total),

		Multiprocessors:             read(C.CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT),
		WarpSize:                    read(C.CU_DEVICE_ATTRIBUTE_WARP_SIZE),
		MaxThreadsPerBlock:          read(C.CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK),
		MaxThreadsPerMultiprocessor: read(C.CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR),
		MaxBlock: [3]int{
			read(C.CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X),
			read(C.CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y),
			read(C.CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z),
		},
		MaxGrid: [3]int{
			read(C.CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X),
			read(C.CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y),
			read(C.CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z),
		},
		SharedPerBlock:          read(C.CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK),
		MaxSharedPerBlock:       read(C.CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN),
		SharedPerMultiprocessor: read(C.CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR),
		RegistersPerBlock:       read(C.CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_BLOCK),
		ConstantMemory:          read(C.CU_DEVICE_ATTRIBUTE_TOTAL_CONSTANT_MEMORY),
		L2CacheBytes:            read(C.CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE),

		// Without concurrent access, touching managed memory while any kernel runs would crash the process.
		ManagedMemory:     read(C.CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS) != 0,
		CooperativeLaunch: read(C.CU_DEVICE_ATTRIBUTE_COOPERATIVE_LAUNCH) != 0,
		ClusterLaunch:     read(C.CU_DEVICE_ATTRIBUTE_CLUSTER_LAUNCH) != 0,
	}
	p.MaxSharedPerBlock = max(p.MaxSharedPerBlock, p.SharedPerBlock)
	return device, p, err
}

func attribute(device C.CUdevice, id int) (int, error) {
	var value C.int
	status := C.CUresult(C.CUDA_ERROR_INVALID_VALUE)
	if id > 0 && id <= math.MaxInt32 {
		status = C.gc_cuDeviceGetAttribute(0, &value, C.CUdevice_attribute(id), device)
	}
	if status == C.CUDA_ERROR_INVALID_VALUE {
		return 0, errclass.Unsupported("a driver for CUDA %s has no device attribute %d",
			locate.FormatVersion(driverVersion()), id)
	}
	return int(value), statusError("cuDeviceGetAttribute", status)
}
