//go:build linux && (amd64 || arm64)

package cpu_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gocudacore/cuda/internal/driver/cpu"
)

func TestJumpsPassInitializations(t *testing.T) {
	r := openWith(t, "idioms.cu", cpu.Options{})
	out := r.ints(4)
	r.run("jumps", 1, 4, out)
	assert.Equal(t, []int32{33, 12, 14, -1}, download[int32](r, out, 4))
}

func TestNamedBarriers(t *testing.T) {
	r := openWith(t, "idioms.cu", cpu.Options{})
	out := r.ints(128)
	r.run("teams", 1, 128, out, 64)
	assert.Equal(t, tabulate(128, func(i int) int32 { return int32(i ^ i/64*63) }), download[int32](r, out, 128))

	for count, message := range map[int]string{32: "shared-memory race", 96: "deadlock: barrier 1", 40: "multiple of 32"} {
		r := openWith(t, "idioms.cu", cpu.Options{})
		require.ErrorContains(t, r.try(r.prepare("teams", 1, 128, r.ints(128), count)), message)
	}
}
