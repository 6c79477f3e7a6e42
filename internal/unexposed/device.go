package unexposed

import (
	"sync"
	"unsafe"

	"github.com/gocudacore/cuda"
	"github.com/gocudacore/cuda/internal/core"
)

// DeviceValues returns a map that only d, which is not nil, keeps reachable. It is where to cache d's Programs and
// Buffers: in a global variable or a stream's Local state, they would keep d from being collected.
func DeviceValues(d *cuda.Device) *sync.Map { return &(*core.DeviceHandle)(unsafe.Pointer(d)).Values }
