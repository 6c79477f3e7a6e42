//go:build linux && (amd64 || arm64)

package cpu_test

import (
	"bytes"
	"context"
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"time"
	"unsafe"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gocudacore/cuda/internal/driver"
	"github.com/gocudacore/cuda/internal/driver/cpu"
	"github.com/gocudacore/cuda/internal/errclass"
)

// requireFault runs a kernel of faults.cu, and checks that the fault is placed at its culprit.
func (r *rig) requireFault(kernel string, p driver.Ptr, i int, reason string) {
	r.Helper()
	l := r.prepare(kernel, 2, 64, p, i)
	l.SharedBytes = 40
	var fault *faultError
	require.ErrorAs(r, r.try(l), &fault)
	assert.Contains(r, fault.Reason, reason)
	if strings.Contains(reason, " by thread") || strings.Contains(reason, " waits at") {
		assert.Regexp(r, fmt.Sprintf(`at faults\.cu:%d$`, r.line(kernel+"'s other")), fault.Reason)
	}
	assert.Equal(r, driver.Fault{
		Reason: fault.Reason, Kernel: kernel, File: "faults.cu", Line: r.line(kernel), Block: [3]int{1}, Thread: [3]int{5},
	}, fault.Fault)
}

func TestFaults(t *testing.T) {
	clang := strings.HasPrefix(cpu.Describe(), "clang")
	for _, c := range []struct {
		kernel string
		i      int
		reason string
	}{
		{"write_at", 100, "out-of-bounds write of 4 bytes at offset 400 of the 400-byte buffer"},
		{"write_at", -1, "out-of-bounds write of 4 bytes at offset -4 of the 400-byte buffer"},
		{"write_at", 20_000, "at offset 80000 of the 400-byte buffer"},
		{"write_at", 1 << 30, "far from any buffer"},
		{"read_at", 100, "out-of-bounds read of 4 bytes at offset 400 of"},
		{"byte_at", 400, "write of 1 bytes at offset 400 of"},
		{"atomic_at", 100, "at offset 400 of"},
		{"half_atomic_at", 200, "at offset 400 of"},
		{"memset_to", 401, "write of 401 bytes at offset 0 of"},
		{"struct_at", 1, "read of 240 bytes at offset 240 of"},
		{"in_helper", 100, "at offset 400 of"},
		{"global_at", 8, "at offset 32 of the 32-byte variable table"},
		{"global_at", -1, "at offset -4 of the 32-byte variable table"},
		{"constant_at", 4, "at offset 16 of the 16-byte variable coefficients"},
		{"const_at", 4, "at offset 16 of the 16-byte variable primes"},
		{"literal", 0, "read-only"},
		{"static_shared_at", 64, "at offset 256 of the 256-byte __shared__ variable tile"},
		{"static_shared_at", -1, "at offset -4 of the 256-byte __shared__ variable tile"},
		{"dynamic_shared_at", 10, "at offset 40 of the 40-byte dynamic shared memory"},
		{"local_at", 4, "local array"},
		{"heap_at", 3, "outside what malloc returned"},
		{"double_free", 0, "freed before"},
		{"vector_at", 1, "misaligned address"},
		{"vector_load_at", 2, "needs a multiple of 16"},
		{"misaligned_atomic", 1, "needs a multiple of 8"},
		{"asserts", 0, "assertion failed: !CULPRIT || i > 0"},
		{"traps", 0, "__trap"},
		{"divides", 0, "division by zero"},
		{"recurses", 0, "stack overflow"},
		{"deadlock", 0, "mask 0xffffffff, and 0x00000020 arrived, while thread (0, 0, 0) waits at a barrier"},
		{"not_cooperative", 0, "not cooperative"},
		{"read_after_write", 0, "read at offset 8 of the 256-byte __shared__ variable s has no barrier between it and the write by thread (2, 0, 0)"},
		{"write_after_read", 0, "the read by thread (2, 0, 0)"},
		{"two_writes", 0, "the write by thread (2, 0, 0)"},
		{"late_zeroing", 0, "the atomic update by thread (2, 0, 0)"},
		{"across_warps", 0, "the write by thread (34, 0, 0)"},
	} {
		t.Run(fmt.Sprint(c.kernel, "/", c.i), func(t *testing.T) {
			r := openWith(t, "faults.cu", cpu.Options{})
			if clang && strings.HasPrefix(c.kernel, "vector_") {
				t.Skip("clang++ does not check the alignment of a whole struct's copy")
			} else if clang && strings.Contains(c.reason, "-byte") && strings.HasPrefix(c.reason, "at offset") {
				c.reason = "out-of-bounds" // Its own check of an array's index comes first, and says less.
			}
			r.requireFault(c.kernel, r.ints(100), c.i, c.reason)
		})
	}
}

func TestTimeout(t *testing.T) {
	for _, kernel := range []string{"loops", "spins"} {
		r := openWith(t, "faults.cu", cpu.Options{KernelTimeout: 200 * time.Millisecond})
		r.requireFault(kernel, r.ints(1), 0, "KernelTimeout of 200ms")
	}
}

func TestBadPointers(t *testing.T) {
	r := openWith(t, "faults.cu", cpu.Options{})
	r.requireFault("write_at", 0, 0, "null-pointer write")

	r = openWith(t, "faults.cu", cpu.Options{})
	freed := r.ints(100)
	require.NoError(t, r.stream.Free(freed, 400))
	assert.NotEqual(t, freed, r.ints(100))
	r.requireFault("write_at", freed, 0, "use-after-free write of 4 bytes at offset 0 of the 400-byte buffer, which was closed")

	r = openWith(t, "faults.cu", cpu.Options{})
	inGo := make([]int32, 1<<16)
	r.requireFault("write_at", driver.Ptr(unsafe.Pointer(&inGo[0])), 0, "not memory of this device")
	assert.Zero(t, inGo[0])
}

func TestLastElementIsInBounds(t *testing.T) {
	r := openWith(t, "faults.cu", cpu.Options{})
	for _, n := range []int{1, 1023, 1024, 1025, 1 << 20} {
		p := r.ints(n)
		r.run("write_at", 2, 64, p, n-1)
		assert.Equal(t, []int32{1}, download[int32](r, p+driver.Ptr(4*(n-1)), 1))
	}
}

func TestFaultIsSticky(t *testing.T) {
	var output bytes.Buffer
	r := openWith(t, "faults.cu", cpu.Options{Output: &output})
	other := r.newStream()
	p, flag := r.ints(1), r.ints(1)
	require.NoError(t, other.Launch(r.prepare("spins", 2, 64, flag, 0)))
	woken := make(chan struct{})
	require.NoError(t, other.After(func() { close(woken) }))
	event, err := r.device.NewEvent(false)
	require.NoError(t, err)
	require.NoError(t, other.Record(event))

	l := r.prepare("prints_then_traps", 1, 1, p, 0)
	fault := r.try(l)
	require.ErrorIs(t, fault, errclass.ErrDeviceLost)
	assert.Equal(t, "last words\n", output.String())
	<-woken

	_, allocErr := r.stream.Alloc(4)
	_, doneErr := event.Done()
	for _, err := range []error{
		r.device.Err(), other.Sync(context.Background()), event.Sync(context.Background()), doneErr, allocErr,
		r.stream.Launch(l), r.stream.Copy(p, flag, 4), r.stream.Download(make([]byte, 4), p), r.stream.After(func() {}),
	} {
		assert.Same(t, fault, err)
	}
	for _, err := range []error{r.stream.Free(p, 4), r.module.Unload(), event.Destroy(), other.Destroy()} {
		require.NoError(t, err)
	}
}

func TestWarningsAreLoggedOnceForEachLine(t *testing.T) {
	var log bytes.Buffer
	r := openWith(t, "faults.cu", cpu.Options{AllowSharedRaces: true, Logger: slog.New(slog.NewTextHandler(&log, nil))})
	p := r.ints(100)
	for range 2 {
		r.run("read_after_write", 2, 64, p, 0)
		r.run("differs_from_gpu", 1, 64, p, 32)
	}
	lines := strings.Split(strings.TrimSpace(log.String()), "\n")
	require.Len(t, lines, 3)
	assert.Regexp(t, fmt.Sprintf("shared-memory race.* line=%d ", r.line("read_after_write")), lines[0])
	assert.Regexp(t, fmt.Sprintf("shift count.* line=%d ", r.line("shift")), lines[1])
	assert.Regexp(t, fmt.Sprintf("does not fit.* line=%d ", r.line("cast")), lines[2])
}
