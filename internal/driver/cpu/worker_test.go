//go:build linux && (amd64 || arm64)

package cpu_test

import (
	"bufio"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gocudacore/cuda/internal/driver/cpu"
	"github.com/gocudacore/cuda/internal/errclass"
)

// processState returns a process's name, state letter and parent, or nothing if there is no such process.
func processState(pid int) []string {
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	if fields := strings.Fields(string(stat)); len(fields) > 3 {
		return fields[1:4]
	}
	return nil
}

func workersOf(t *testing.T, parent int) (pids []int) {
	dirs, err := filepath.Glob("/proc/[0-9]*")
	require.NoError(t, err)
	for _, dir := range dirs {
		pid, _ := strconv.Atoi(filepath.Base(dir))
		if s := processState(pid); s != nil && s[0] == "(gocuda-worker)" && s[2] == strconv.Itoa(parent) {
			pids = append(pids, pid)
		}
	}
	return pids
}

func TestKilledWorkerLosesTheDevice(t *testing.T) {
	r := openWith(t, "scheduling.cu", cpu.Options{})
	r.hold(r.stream)
	workers := workersOf(t, os.Getpid())
	require.Len(t, workers, 1)
	require.NoError(t, syscall.Kill(workers[0], syscall.SIGKILL))
	err := r.stream.Sync(context.Background())
	require.ErrorIs(t, err, errclass.ErrDeviceLost)
	assert.ErrorContains(t, err, "worker process ended: signal: killed")
}

func TestReleaseEndsKernelsAndLeavesNothing(t *testing.T) {
	openWith(t, "scheduling.cu", cpu.Options{}).run("busy", 1, 1, int64(0))
	files := func() int {
		entries, err := os.ReadDir("/proc/self/fd")
		require.NoError(t, err)
		return len(entries)
	}
	before, workers := files(), workersOf(t, os.Getpid())

	r := openWith(t, "scheduling.cu", cpu.Options{})
	r.hold(r.stream)
	pending := r.record(r.stream)
	require.NoError(t, r.device.Release())
	require.ErrorIs(t, pending.Sync(context.Background()), errclass.ErrClosed)
	assert.Equal(t, workers, workersOf(t, os.Getpid()))
	assert.Equal(t, before, files())
}

func TestWorkerDiesWithItsParent(t *testing.T) {
	const role = "GOCUDA_TEST_DOOMED_PARENT"
	if os.Getenv(role) != "" {
		r := openWith(t, "scheduling.cu", cpu.Options{})
		r.hold(r.stream)
		fmt.Println("spinning")
		require.NoError(t, r.stream.Sync(context.Background()))
		return
	}
	parent := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
	parent.Env = append(os.Environ(), role+"=1")
	output, err := parent.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, parent.Start())
	line, _ := bufio.NewReader(output).ReadString('\n')
	workers := workersOf(t, parent.Process.Pid)
	require.NoError(t, parent.Process.Kill())
	require.Error(t, parent.Wait())
	require.Equal(t, "spinning\n", line)
	require.Len(t, workers, 1)
	assert.Eventually(t, func() bool {
		s := processState(workers[0])
		return s == nil || s[1] == "Z"
	}, time.Minute, time.Millisecond)
}
