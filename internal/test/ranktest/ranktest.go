// Package ranktest runs a test as the ranks of a job on this host, over loopback alone. Only tests import it.
package ranktest

import (
	"context"
	"crypto/rand"
	_ "embed"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/gocudacore/cuda"
)

// limit bounds a whole job.
const limit = 2 * time.Minute

// StayOnLoopback keeps NCCL's own sockets off the network. Call it from TestMain.
func StayOnLoopback() {
	for name, value := range map[string]string{
		"NCCL_SOCKET_IFNAME": "lo", "NCCL_SOCKET_FAMILY": "AF_INET", "NCCL_NET": "Socket", "NCCL_NET_PLUGIN": "none",
		"NCCL_IB_DISABLE": "1", "NCCL_RAS_ENABLE": "0",
		"NCCL_MAX_NCHANNELS": "2", // Each channel adds to the time that joining takes.
	} {
		os.Setenv(name, value)
	}
	for _, name := range []string{"NCCL_COMM_ID", "NCCL_OOB_NET_ENABLE"} {
		os.Unsetenv(name)
	}
	if !IsRank() { // A job that the tests themselves run in is none of theirs.
		for _, name := range []string{"RANK", "OMPI_COMM_WORLD_RANK", "MV2_COMM_WORLD_RANK", "PMI_RANK", "SLURM_PROCID"} {
			os.Unsetenv(name)
		}
	}
}

// IsRank reports whether this process is a rank that Run started.
func IsRank() bool { return os.Getenv("GOCUDA_TEST_JOB") != "" }

// Dir is a directory that the ranks of a job share.
func Dir() string { return os.Getenv("GOCUDA_TEST_JOB") }

// A Job says how to start the ranks.
type Job struct {
	Size int
	// Torchrun starts them with that, and not with Open MPI's mpirun.
	Torchrun bool
	// Killed are the ranks that are to end by SIGKILL.
	Killed []int
}

// script runs one rank. It always succeeds, or the launcher would end the other ranks before they could notice.
// NCCL lets ranks share a card if it takes them for different hosts.
const script = `rank=${RANK:-$OMPI_COMM_WORLD_RANK}
if [ "$1" = true ]; then export NCCL_HOSTID=rank$rank; fi
shift
"$@" >"$GOCUDA_TEST_JOB/$rank.log" 2>&1
echo $? >"$GOCUDA_TEST_JOB/$rank.status"`

// Run starts the test binary once for each rank, with t alone selected, and fails t if one fails. In those
// processes it calls rank.
func (j Job) Run(t *testing.T, rank func(t *testing.T)) {
	if IsRank() {
		rank(t)
		return
	}
	t.Parallel()
	dir := t.TempDir()
	gpus, _ := cuda.Count() // 0 on failure.
	command := append(j.launcher(t, dir), "sh", "-c", script, "rank", strconv.FormatBool(gpus < j.Size),
		os.Args[0], "-test.v", "-test.run="+pattern(t), "-test.timeout="+timeLeft(t).String())
	ctx, cancel := context.WithTimeout(t.Context(), limit)
	defer cancel()
	cmd := exec.CommandContext(ctx, command[0], command[1:]...)
	cmd.Cancel = func() error { return cmd.Process.Signal(os.Interrupt) }
	cmd.WaitDelay = 5 * time.Second
	cmd.Env = append(os.Environ(), "GOCUDA_TEST_JOB="+dir, "LD_PRELOAD="+buildShim(t, dir), "GOCUDA_NCCL_SECRET="+rand.Text(), "GOCUDA_NCCL_ADDR=")
	if !j.Torchrun {
		cmd.Env = append(cmd.Env, "GOCUDA_NCCL_ADDR="+FreeAddress(t))
	}
	if output, err := cmd.CombinedOutput(); err != nil {
		t.Errorf("%s: %v\n%s", command[0], err, output)
	}
	for rank := range j.Size {
		read := func(suffix string) string {
			text, _ := os.ReadFile(filepath.Join(dir, fmt.Sprint(rank, suffix))) // Empty if the rank never got there.
			return strings.TrimSpace(string(text))
		}
		status, log := read(".status"), read(".log")
		passed := status == "0" && strings.Contains(log, "--- PASS: "+t.Name()+" ")
		if slices.Contains(j.Killed, rank) {
			passed = status == "137"
		}
		if !passed {
			t.Errorf("rank %d ended with status %q:\n%s", rank, status, log)
		} else if rank == 0 {
			t.Logf("rank 0:\n%s", log)
		}
	}
}

func (j Job) launcher(t *testing.T, dir string) []string {
	size := strconv.Itoa(j.Size)
	if j.Torchrun {
		if _, err := exec.LookPath("torchrun"); err != nil {
			t.Skip(err)
		}
		return []string{"torchrun", "--nproc-per-node", size, "--master-addr", "127.0.0.1", "--local-addr", "127.0.0.1",
			"--master-port", strconv.Itoa(freePortPair(t)), "--no-python"}
	}
	if version, err := exec.Command("mpirun", "--version").Output(); err != nil || !strings.Contains(string(version), "Open MPI") {
		t.Skip("no mpirun of Open MPI")
	}
	return []string{"mpirun", "--allow-run-as-root", "--oversubscribe", "--bind-to", "none", "--host", "localhost",
		"--mca", "oob_tcp_if_include", "lo", "--mca", "orte_tmpdir_base", dir, "-n", size}
}

// FreeAddress returns a loopback address at which nothing listens.
func FreeAddress(t testing.TB) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer listener.Close()
	return listener.Addr().String()
}

func freePortPair(t *testing.T) int {
	for range 100 {
		address, err := net.ResolveTCPAddr("tcp", FreeAddress(t))
		require.NoError(t, err)
		address.Port++
		if next, err := net.ListenTCP("tcp", address); err == nil {
			require.NoError(t, next.Close())
			return address.Port - 1
		}
	}
	t.Fatal("no two ports in a row are free")
	return 0
}

//go:embed testdata/loopback.c
var shim string

func buildShim(t *testing.T, dir string) string {
	library := filepath.Join(dir, "loopback.so")
	cmd := exec.Command("cc", "-shared", "-fPIC", "-x", "c", "-o", library, "-")
	cmd.Stdin = strings.NewReader(shim)
	output, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s", output)
	return library
}

// timeLeft makes a stuck rank print its goroutines before this process has to.
func timeLeft(t *testing.T) time.Duration {
	const margin = 2 * time.Second
	left := limit
	if deadline, ok := t.Deadline(); ok {
		left = min(left, time.Until(deadline))
	}
	return max(left-margin, time.Second)
}

func pattern(t *testing.T) string {
	return "^" + strings.ReplaceAll(regexp.QuoteMeta(t.Name()), "/", "$/^") + "$"
}
