//go:build linux && (amd64 || arm64)

package cpu_test

import (
	"math"
	"math/rand/v2"
	"runtime"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gocudacore/cuda/internal/driver/cpu"
)

func TestWarpOperations(t *testing.T) {
	r := openWith(t, "scheduling.cu", cpu.Options{})
	random := rand.New(rand.NewPCG(3, 4))
	for _, width := range []int{32, 8, 2} {
		for _, operand := range []int{0, 1, 5, 9, 31} {
			in := tabulate(96, func(int) int32 { return random.Int32N(9) - 4 })
			out := r.ints(16 * len(in))
			r.run("warp_ops", 1, len(in), upload(r, in), out, width, operand)
			for i, got := range download[[16]int32](r, out, len(in)) {
				require.Equal(t, wantedOfLane(in[i/32*32:][:32], i%32, width, operand), got, "thread %d, width %d, operand %d", i, width, operand)
			}
		}
	}
}

// wantedOfLane follows the CUDA programming guide.
func wantedOfLane(warp []int32, lane, width, operand int) (want [16]int32) {
	first := lane / width * width
	from := func(source int, valid bool) int32 {
		if valid {
			return warp[source]
		}
		return warp[lane]
	}
	want[0] = warp[first+operand%width]
	want[1] = from(lane-operand, lane-operand >= first)
	want[2] = from(lane+operand, lane+operand < first+width)
	want[3] = from(lane^operand, lane^operand < first+width)
	want[5], want[9], want[13], want[15] = 4, slices.Min(warp), warp[0], -1
	if slices.Contains(warp, 3) {
		want[5]++
	}
	if slices.Min(warp) > -4 {
		want[5] += 2
	}
	and, or := int32(-1), int32(0)
	for i, v := range warp {
		want[4] |= v >> 1 & 1 << i
		if v == warp[lane] {
			want[6] |= 1 << i
		}
		want[8] += v
		want[10] = int32(max(uint32(want[10]), uint32(v)))
		want[11] ^= v
		and, or = and&(v|8), or|v&3
		if i%2 == 0 {
			want[13] = max(want[13], v)
		}
		if lane%3 == 0 && i%3 == 0 {
			want[14] |= 1 << i
		}
	}
	want[12] = and ^ or
	if lane%2 == 1 {
		want[13] = warp[1]
	}
	return want
}

func TestExitedThreadsAreNotWaitedFor(t *testing.T) {
	r := openWith(t, "scheduling.cu", cpu.Options{})
	out := r.ints(4)
	r.run("barrier_votes", 1, 70, out)
	assert.Equal(t, []uint32{27, 1, 0, 0xfffe0000}, download[uint32](r, out, 4))
}

func TestAtomics(t *testing.T) {
	r := openWith(t, "scheduling.cu", cpu.Options{})
	const n = 201 * 256
	i, f, d := r.ints(13), r.ints(2), r.ints(2)
	r.run("atomics", n/256, 256, i, f, d)
	assert.Equal(t, []int32{n * (n - 1) / 2, -n, 1 - n, n - 1, 1<<20 - 1, n, n % 100, 100 - n%100, 0, n, 1, n - 1, 2 * n}, download[int32](r, i, 13))
	assert.Equal(t, []float32{n * 1.5, n * 2}, download[float32](r, f, 2))
	assert.Equal(t, []float64{n / 4}, download[float64](r, d, 1))
}

func TestSafeIdioms(t *testing.T) {
	for _, kernel := range []string{"lock_step", "warp_sync", "same_value", "locked", "guarded_atomics", "relay", "heap"} {
		t.Run(kernel, func(t *testing.T) {
			r := openWith(t, "scheduling.cu", cpu.Options{})
			out := r.ints(1)
			r.run(kernel, 1, 64, out)
			assert.Equal(t, []int32{2016}, download[int32](r, out, 1))
		})
	}
}

func TestBlockWaitsForLaterBlocks(t *testing.T) {
	r := openWith(t, "scheduling.cu", cpu.Options{})
	arrived, blocks := r.ints(1), min(runtime.GOMAXPROCS(0)+6, 200)
	r.run("waits_for_later_blocks", blocks, 1, arrived)
	assert.Equal(t, []int32{int32(blocks)}, download[int32](r, arrived, 1))
}

func TestGridSync(t *testing.T) {
	r := openWith(t, "scheduling.cu", cpu.Options{})
	const threads, rounds = 256, 5
	resident, err := r.function("rotate_grid").ResidentBlocks(threads, 0)
	require.NoError(t, err)
	n := resident * r.device.Properties().Multiprocessors * threads
	a := upload(r, tabulate(n, func(i int) int32 { return int32(i) }))
	l := r.prepare("rotate_grid", n/threads, threads, a, r.ints(n), rounds)
	l.Cooperative = true
	require.NoError(t, r.try(l))
	assert.Equal(t, tabulate(n, func(i int) int32 { return int32((i + rounds*threads) % n) }), download[int32](r, a, n))
}

func TestSharedMemoryIsPoisonedForEachBlock(t *testing.T) {
	r := openWith(t, "scheduling.cu", cpu.Options{})
	out := r.ints(100)
	r.run("unwritten_shared", 100, 1, out)
	for _, v := range download[float32](r, out, 100) {
		require.True(t, math.IsNaN(float64(v)))
	}
}
