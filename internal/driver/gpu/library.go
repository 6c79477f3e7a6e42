//go:build linux && cgo

package gpu

// #include <stdlib.h>
// #include "calls.h"
import "C"

import (
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"sync"
	"unsafe"

	"github.com/gocudacore/cuda/internal/errclass"
	"github.com/gocudacore/cuda/internal/sys/locate"
)

// oldestDriver is the first that can tell the sizes of a kernel's parameters.
const oldestDriver = 12040

type library struct {
	path    string
	version int
	// address is some address within the library, by which cstdout recognises it.
	address unsafe.Pointer
}

// loaded fills the table, and initialised starts the driver. Neither can succeed after failing once.
var (
	loaded      = sync.OnceValues(load)
	initialised = sync.OnceValue(initialise)
)

// Count returns the number of GPUs.
func Count() (int, error) {
	if err := initialised(); errors.Is(err, errclass.ErrNoDevice) {
		return 0, nil
	} else if err != nil {
		return 0, err
	}
	var n C.int
	err := statusError("cuDeviceGetCount", C.gc_cuDeviceGetCount(0, &n))
	return int(n), err
}

// Describe reports the driver and its GPUs, or why there are none.
func Describe() string {
	lib, err := loaded()
	if err != nil {
		return err.Error()
	}
	lines := []string{fmt.Sprintf("%s supports CUDA %s", lib.path, locate.FormatVersion(lib.version))}
	if err := initialised(); err != nil {
		return lines[0] + "\n" + err.Error()
	}
	n, err := Count()
	if err != nil {
		lines = append(lines, err.Error())
	}
	for ordinal := range n {
		_, p, err := readProperties(ordinal)
		if err != nil {
			lines = append(lines, fmt.Sprintf("GPU %d: %v", ordinal, err))
			continue
		}
		lines = append(lines, fmt.Sprintf("GPU %d: %s, sm_%d%d, %d MiB", ordinal, p.Name, p.Major, p.Minor, p.TotalMemory>>20))
	}
	return strings.Join(lines, "\n")
}

func load() (library, error) {
	so, err := locate.Driver()
	if err != nil {
		return library{}, err
	}
	lib := library{path: so.Path()}
	getVersion, err := so.Symbol("cuDriverGetVersion")
	if err != nil {
		return lib, fmt.Errorf("%s is not NVIDIA's driver: %w", lib.path, err)
	}
	var version C.int
	switch status := C.gc_driver_version(getVersion, &version); status {
	case C.CUDA_SUCCESS:
	case C.CUDA_ERROR_STUB_LIBRARY:
		return lib, fmt.Errorf("%s is the toolkit's link stub, not a driver: take its directory off the library path", lib.path)
	default:
		return lib, fmt.Errorf("%s: cuDriverGetVersion: %s", lib.path, statusOf(status))
	}
	lib.version, lib.address = int(version), getVersion
	if lib.version < oldestDriver {
		return lib, errclass.Unsupported("%s supports CUDA %s, and %s is needed: install driver 550 or later",
			lib.path, locate.FormatVersion(lib.version), locate.FormatVersion(oldestDriver))
	}
	// The plain name is the older form, with four parameters.
	lookup, err := so.Symbol("cuGetProcAddress_v2")
	if err != nil {
		return lib, fmt.Errorf("%s is not NVIDIA's driver: %w", lib.path, err)
	}
	if status := C.gc_resolve(lookup, version); status != C.CUDA_SUCCESS {
		return lib, fmt.Errorf("%s: cuGetProcAddress: %s", lib.path, statusOf(status))
	}
	return lib, nil
}

func initialise() error {
	lib, err := loaded()
	if err != nil {
		return err
	}
	askForQueues()
	switch status := C.gc_cuInit(0, 0); status {
	case C.CUDA_SUCCESS:
		return nil
	case C.CUDA_ERROR_NO_DEVICE:
		return errclass.Errorf(errclass.ErrNoDevice,
			"%s sees no GPU: check CUDA_VISIBLE_DEVICES, and that a container was given the GPUs", lib.path)
	default:
		return fmt.Errorf("%s cannot start: %w", lib.path, statusError("cuInit", status))
	}
}

// hardwareQueues is the most that the driver gives a context. Its default is 8, and once that many streams have work
// waiting behind other work, no other stream can run.
const hardwareQueues = 32

// askForQueues sets C's environment alone, which Go does not pass to child processes. Copies keep the default, as each of
// their queues makes a context take 13 ms longer to start.
func askForQueues() {
	const compute, copies = "CUDA_DEVICE_MAX_CONNECTIONS", "CUDA_DEVICE_MAX_COPY_CONNECTIONS"
	if os.Getenv(compute) == "" {
		C.setenv(cString(compute), cString(strconv.Itoa(hardwareQueues)), 0)
		C.setenv(cString(copies), cString("8"), 0)
	}
}

func driverVersion() int {
	lib, _ := loaded()
	return lib.version
}
