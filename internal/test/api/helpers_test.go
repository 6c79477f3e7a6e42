package api_test

import (
	"bytes"
	"log/slog"
	"math/rand/v2"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gocudacore/cuda"
)

// testDevice opens the default device for one test, without race detection.
func testDevice(t testing.TB) *cuda.Device { return openDevice(t, cuda.DeviceOptions{}) }

// openDevice fails the test if the Device logs an error.
func openDevice(t testing.TB, opts cuda.DeviceOptions) *cuda.Device {
	t.Helper()
	if opts.Logger == nil {
		opts.Logger = failOnError(t)
	}
	dev, err := cuda.OpenDefault(&opts)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, dev.Close()) })
	return dev
}

func failOnError(t testing.TB) *slog.Logger {
	return slog.New(slog.NewTextHandler(testFailer{t}, &slog.HandlerOptions{Level: slog.LevelError}))
}

type testFailer struct{ testing.TB }

func (f testFailer) Write(line []byte) (int, error) {
	f.Errorf("logged: %s", line)
	return len(line), nil
}

// needGPU skips on the CPU device.
func needGPU(t testing.TB, dev *cuda.Device) {
	t.Helper()
	if dev.IsCPU() {
		t.Skip("needs a GPU")
	}
}

// must passes on a value whose making is not what the test is about.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func check(err error) { must(0, err) }

func read[T any](t testing.TB, s *cuda.Stream, array any) []T {
	t.Helper()
	values, err := cuda.ToSlice[T](s, array)
	require.NoError(t, err)
	return values
}

func randomFloats(seed uint64, n int) []float32 {
	r := rand.New(rand.NewPCG(seed, 1))
	values := make([]float32, n)
	for i := range values {
		values[i] = float32(r.IntN(2001)-1000) / 8 // sums and small products are exact
	}
	return values
}

func repeat[T any](value T, n int) []T {
	values := make([]T, n)
	for i := range values {
		values[i] = value
	}
	return values
}

// inChild reports whether this is the process that the test's body should run in. Otherwise it runs the test in
// a new process, with env added, and waits for it to pass.
func inChild(t *testing.T, env ...string) bool {
	t.Helper()
	if os.Getenv("GOCUDA_TEST_CHILD") == t.Name() {
		return true
	}
	childOutput(t, env...)
	return false
}

func childOutput(t *testing.T, env ...string) string {
	t.Helper()
	pattern := "^" + strings.ReplaceAll(regexp.QuoteMeta(t.Name()), "/", "$/^") + "$"
	cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.run", pattern, "-test.v", "-test.timeout", (2 * time.Minute).String())
	cmd.Env = append(append(os.Environ(), env...), "GOCUDA_TEST_CHILD="+t.Name())
	output, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s", output)
	if bytes.Contains(output, []byte("--- SKIP: "+t.Name()+" ")) {
		t.Skipf("%s", output)
	}
	require.Contains(t, string(output), "--- PASS: "+t.Name()+" ")
	return string(output)
}
