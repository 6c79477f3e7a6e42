//go:build linux && (amd64 || arm64)

package cpu_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gocudacore/cuda/internal/driver/cpu"
	"github.com/gocudacore/cuda/internal/errclass"
	"github.com/gocudacore/cuda/internal/object"
)

func TestOversizedPrograms(t *testing.T) {
	r := open(t, cpu.Options{})
	compile := func(text string) error {
		_, err := r.device.Compile(t.Context(), object.Request{Source: object.Source{Text: text}})
		return err
	}
	// NVRTC would judge these too, and slowly.
	t.Setenv("GOCUDA_NVRTC", "absent")
	require.ErrorIs(t, compile("__device__ char big[1LL << 42]; __global__ void k(int i) { big[i] = 1; }"), errclass.ErrOutOfMemory)

	words := "#define A " + strings.Repeat("a", 1<<16) + "\n#define B " + strings.Repeat("A ", 33) + "\n" + strings.Repeat("B ", 32)
	for limit, text := range map[string]string{
		"limit is 64 MiB":     words,
		"more than 1024 deep": strings.Repeat("namespace n {", 1025) + strings.Repeat("}", 1025),
		"limit of 2 GiB":      "__device__ char a[5LL << 30], b[5LL << 30]; __global__ void k(int i) { a[i] = b[i]; }",
	} {
		err := compile(text)
		require.ErrorIs(t, err, errclass.ErrNotSupported, limit)
		require.ErrorContains(t, err, limit)
	}
}

func TestSharedVariablesNearTheLimit(t *testing.T) {
	r := open(t, cpu.Options{})
	// In either order, one of the kernel's variables lies beyond the one that no kernel uses.
	r.load(object.Source{Text: `__shared__ volatile int a; __shared__ char unused[(15 << 20) - (12 << 10)]; __shared__ volatile int b;
		__global__ void k(int *out) { a = 3; b = 4; *out = a + b; }`})
	out := r.ints(1)
	r.run("k", 1, 1, out)
	require.Equal(t, []int32{7}, download[int32](r, out, 1))
}
