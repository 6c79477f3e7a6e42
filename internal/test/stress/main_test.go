package main

import (
	"io"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// stress runs a command line on the CPU device, and returns what it printed.
func stress(t *testing.T, line string) string {
	t.Helper()
	if _, err := os.Stat("/proc/self"); err != nil {
		t.Skip("the commands read /proc")
	}
	t.Setenv("GOCUDA_DEVICE", "cpu") // a fault would lose a GPU for all the tests
	var out strings.Builder
	err := run(&out, strings.Fields(line))
	require.NoError(t, err, "%s", &out)
	return out.String()
}

func TestWalk(t *testing.T) {
	out := stress(t, "walk -seed 1 -operations 6000 -haste 20 -patience 3m")
	require.Regexp(t, `\n6\d\d\d operations in .* [1-9]\d+ values checked`, out)
}

func TestWalkWithNoWaits(t *testing.T) {
	require.Contains(t, stress(t, "walk -seed 2 -operations 6000 -haste 20 -patience 3m -no-waits"), "values checked")
}

func TestWaiters(t *testing.T) {
	require.Contains(t, stress(t, "waiters -goroutines 500 -span 2ms -late 0"), "WithHost, full queue")
}

func TestFault(t *testing.T) {
	require.Contains(t, stress(t, "fault -goroutines 500"), "500 waiters woke")
}

func TestMemory(t *testing.T) {
	require.Contains(t, stress(t, "memory"), "a closed Pool on another stream, dropped, then Alloc")
}

func TestWalkTakesSeveralSeeds(t *testing.T) {
	require.Contains(t, stress(t, "walk -seed 3 -seeds 2 -goroutines 4 -operations 100 -patience 3m -without ^make"), "seed 4,")
}

func TestPools(t *testing.T) {
	require.Regexp(t, `pool, beside uploaders +[1-9]`, stress(t, "pools -span 1ms -goroutines 2 -only pool|graph"))
}

func TestStalls(t *testing.T) {
	require.Regexp(t, `direct If +\d`, stress(t, "stalls -kernel 5ms -bound 0 -only If|Trim|sci"))
}

func TestStreams(t *testing.T) {
	require.Contains(t, stress(t, "streams -requests 10 -ratio 0"), "after 200 streams")
}

func TestFunctions(t *testing.T) {
	require.Contains(t, stress(t, "functions -rounds 20 -bound 0"), "kernel, Call, kernel, Sync")
}

func TestACommandMustBeNamed(t *testing.T) {
	require.ErrorContains(t, run(io.Discard, []string{"stroll"}), "[fault functions memory pools stalls streams waiters walk]")
}
