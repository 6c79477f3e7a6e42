package api_test

import (
	"os"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gocudacore/cuda"
)

// A CPU device takes at least 64 GiB of addresses, so these are twice as many as 47 bits have room for.
func TestOpeningACPUDeviceCollectsWhenAddressesRunOut(t *testing.T) {
	if !inChild(t, "GOGC=off") {
		return
	}
	for i := range 4096 {
		_, err := cuda.OpenCPU(nil)
		require.NoError(t, err, "Device %d", i)
	}
}

func TestOpeningACPUDeviceCollectsWhenFilesRunOut(t *testing.T) {
	if !inChild(t, "GOGC=off") {
		return
	}
	files := uint64(len(must(os.ReadDir("/proc/self/fd")))) + 16
	require.NoError(t, syscall.Setrlimit(syscall.RLIMIT_NOFILE, &syscall.Rlimit{Cur: files, Max: files}))
	for i := range 64 {
		_, err := cuda.OpenCPU(nil)
		require.NoError(t, err, "Device %d", i)
	}
}
