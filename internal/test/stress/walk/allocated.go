//go:build linux && cgo

package walk

import (
	"cmp"

	"github.com/gocudacore/cuda"
	"github.com/gocudacore/cuda/internal/test/rawcuda"
)

// allocatedBytes asks the driver what is in use in the pool behind Alloc, which a probe leads to.
func allocatedBytes(dev *cuda.Device) (int, error) {
	const probeBytes = 512
	if err := rawcuda.Open(dev.Properties().Ordinal); err != nil {
		return 0, err
	}
	probe, err := dev.Stream().Upload(make([]byte, probeBytes))
	if err != nil {
		return 0, err
	}
	bytes, err := rawcuda.PoolBytesInUse(uintptr(probe.Ptr()))
	return bytes - probeBytes, cmp.Or(err, probe.Close())
}
