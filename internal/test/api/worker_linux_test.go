package api_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/gocudacore/cuda"
)

func childProcesses() (n int) {
	for _, list := range must(filepath.Glob("/proc/self/task/*/children")) {
		children, _ := os.ReadFile(list) // the thread may have ended
		n += len(strings.Fields(string(children)))
	}
	return n
}

func TestACPUDeviceKeepsNoProcessForDroppedPrograms(t *testing.T) {
	if !inChild(t, "GOCUDA_DEVICE=cpu") {
		return
	}
	dev := testDevice(t)
	x := must(dev.Stream().Upload([]int32{0}))
	for range 2 {
		bump := must(must(dev.Compile(sharedSource, sharedOptions)).Kernel("bump"))
		if childProcesses() == 0 {
			t.Skip("this system does not list a process's children")
		}
		check(dev.Stream().Launch(bump, one, x, 1))
		collectUntil(t, func() bool { return childProcesses() == 0 })
	}
	assert.Equal(t, []int32{2}, must(cuda.ToSlice[int32](dev.Stream(), x)))
}
