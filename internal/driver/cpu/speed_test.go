//go:build linux && (amd64 || arm64)

package cpu_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gocudacore/cuda/internal/driver/cpu"
	"github.com/gocudacore/cuda/internal/object"
)

func TestBenchmarkKernelsAreRight(t *testing.T) {
	r := openWith(t, "speed.cu", cpu.Options{})
	const n = 10_001
	random := rand.New(rand.NewPCG(1, 2))
	var sum float32
	values := tabulate(n, func(int) float32 {
		v := float32(random.IntN(100))
		sum += v
		return v
	})
	x, y := upload(r, values), upload(r, values)
	r.run("saxpy", n/256+1, 256, float32(2), x, y, n)
	assert.Equal(t, tabulate(n, func(i int) float32 { return 3 * values[i] }), download[float32](r, y, n))
	for _, kernel := range []string{"reduce", "shuffle_reduce"} {
		total := r.ints(1)
		r.run(kernel, n/256+1, 256, x, total, n)
		assert.Equal(t, []float32{sum}, download[float32](r, total, 1), kernel)
	}

	const side = 48
	r.run("matmul", side*side/256, 256, x, x, y, side)
	assert.Equal(t, tabulate(side*side, func(i int) (dot float32) {
		for k := range side {
			dot += values[i/side*side+k] * values[k*side+i%side]
		}
		return dot
	}), download[float32](r, y, side*side))
}

func BenchmarkKernel(b *testing.B) {
	for _, kernel := range []string{"saxpy", "reduce", "shuffle_reduce"} {
		for _, n := range []int{1_000_000, 10_000_000} {
			b.Run(fmt.Sprintf("%s/%d", kernel, n), func(b *testing.B) {
				r := openWith(b, "speed.cu", cpu.Options{})
				args := []any{r.ints(n), r.ints(n), n}
				if kernel == "saxpy" {
					args = append([]any{float32(2)}, args...)
				}
				l := r.prepare(kernel, (n+255)/256, 256, args...)
				for b.Loop() {
					require.NoError(b, r.try(l))
				}
			})
		}
	}
}

func BenchmarkMatmul(b *testing.B) {
	const side = 256
	r := openWith(b, "speed.cu", cpu.Options{})
	l := r.prepare("matmul", side*side/256, 256, r.ints(side*side), r.ints(side*side), r.ints(side*side), side)
	for b.Loop() {
		require.NoError(b, r.try(l))
	}
}

func BenchmarkEmptyLaunch(b *testing.B) {
	r := openWith(b, "speed.cu", cpu.Options{})
	l := r.prepare("nothing", 1, 1)
	for b.Loop() {
		require.NoError(b, r.try(l))
	}
}

// BenchmarkCompile opens a device each time, so it includes starting the worker.
func BenchmarkCompile(b *testing.B) {
	src := openWith(b, "speed.cu", cpu.Options{}).source
	for _, cached := range []bool{false, true} {
		b.Run(fmt.Sprint("cached=", cached), func(b *testing.B) {
			for b.Loop() {
				device, err := cpu.Open(cpu.Options{})
				require.NoError(b, err)
				_, err = device.Compile(context.Background(), object.Request{Source: src, NoCache: !cached})
				require.NoError(b, err)
				require.NoError(b, device.Release())
			}
		})
	}
}

func BenchmarkAllocFree(b *testing.B) {
	s := open(b, cpu.Options{}).stream
	for b.Loop() {
		p, err := s.Alloc(1 << 20)
		if err != nil || s.Free(p, 1<<20) != nil {
			b.Fatal("cannot allocate and free", err)
		}
	}
}
