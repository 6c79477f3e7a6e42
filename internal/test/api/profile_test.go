//go:build linux && cgo

package api_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gocudacore/cuda"
)

func TestRangesReachAProfiler(t *testing.T) {
	if os.Getenv("GOCUDA_TEST_CHILD") == t.Name() {
		first, second, ended := cuda.StartRange("100%s"), cuda.StartRange("a\x00b"), make(chan struct{})
		go func() {
			first.End()
			close(ended)
		}()
		<-ended
		cuda.Mark("half way")
		second.End()
		cuda.Range{}.End()
		return
	}
	tool := filepath.Join(t.TempDir(), "profiler.so")
	output, err := exec.Command("cc", "-shared", "-fPIC", "-o", tool, "testdata/profiler.c").CombinedOutput()
	require.NoError(t, err, "%s", output)
	assert.Contains(t, childOutput(t, "NVTX_INJECTION64_PATH="+tool), "start 0 100%s\nstart 1 a\uFFFDb\nend 0\nmark half way\nend 1\n--- PASS")
	assert.Contains(t, childOutput(t, "NVTX_INJECTION64_PATH="+tool+".absent"), "will not see this program's ranges")
}

func TestRangesAllocateNothingWithoutAProfiler(t *testing.T) {
	if inChild(t, "NVTX_INJECTION64_PATH=") {
		assert.Zero(t, testing.AllocsPerRun(100, func() {
			defer cuda.StartRange("step").End()
			cuda.Mark("now")
		}))
	}
}

func BenchmarkRange(b *testing.B) {
	for b.Loop() {
		cuda.StartRange("step").End()
	}
}
