package cuda_test

import (
	"os"
	"os/exec"
	"runtime/debug"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gocudacore/cuda"
	"github.com/gocudacore/cuda/internal/compile/nvrtc"
)

// These examples have no Output section, since they would then fail on a host without NVRTC.
func TestExamplesThatNeedNVRTC(t *testing.T) {
	if _, err := nvrtc.Open(0); err != nil {
		t.Skip(err)
	}
	assertPrints(t, `\[sm_90\] \[scale<double> scale<float>\]\n\[sm_80 sm_90 compute_90\]\n`, func() {
		ExampleCompile()
		ExampleCombineObjectCode()
	})
}

// These examples have no Output section, since they would then run on the CPU device too.
func TestExamplesThatNeedAGPU(t *testing.T) {
	dev := must(cuda.OpenDefault(nil))
	defer dev.Close()
	if !dev.Properties().ClusterLaunch {
		t.Skip("needs compute capability 9.0")
	}
	assertPrints(t, `\[2 4 6\] 16 \d+\n\[5 20 50\]\n\[2 4\] \[1 2\]\n\[0 1 2 10 11 12\]\n`, func() {
		ExampleDevice_Split()
		ExampleTensorMap()
		ExampleTexture()
		ExampleTextureArray()
		ExampleSurface()
	})
}

// This example has no Output section, since it would then fail in a build without cgo.
func TestExampleThatNeedsCgo(t *testing.T) {
	if info, ok := debug.ReadBuildInfo(); ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "CGO_ENABLED", Value: "0"}) {
		t.Skip("needs cgo")
	}
	assertPrints(t, `\[1 2 3\]\n`, ExampleDLPackTensor)
}

// assertPrints runs the examples in a new process, whose output must match pattern.
func assertPrints(t *testing.T, pattern string, examples func()) {
	if os.Getenv("GOCUDA_TEST_CHILD") == t.Name() {
		examples()
		return
	}
	cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.run", "^"+t.Name()+"$", "-test.timeout", "2m")
	cmd.Env = append(os.Environ(), "GOCUDA_TEST_CHILD="+t.Name())
	output, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s", output)
	assert.Regexp(t, pattern, string(output))
}
