package conformance

import (
	"embed"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gocudacore/cuda"
	"github.com/gocudacore/cuda/cudatest"
)

//go:embed kernels
var sources embed.FS

// A run is one check on one device. Every device gets the same random data.
type run struct {
	*testing.T
	s       *cuda.Stream
	prog    *cuda.Program
	rng     *rand.Rand
	earlier []any // what the first device gave to each call of expect
	results []any
}

// runChecks compiles a file once for each device, and runs each check on it.
func runChecks(t *testing.T, file string, instantiate []string, checks map[string]func(r *run)) {
	t.Parallel()
	first := map[string][]any{}
	cudatest.EachDevice(t, func(t *testing.T, dev *cuda.Device) {
		prog, err := dev.Compile(readSource(t, file), &cuda.CompileOptions{Name: file, Instantiate: instantiate})
		require.NoError(t, err, "%+v", err)
		for _, name := range slices.Sorted(maps.Keys(checks)) {
			t.Run(name, func(t *testing.T) {
				r := &run{T: t, s: dev.Stream(), prog: prog, rng: rand.New(rand.NewPCG(1, 2)), earlier: first[name]}
				checks[name](r)
				if first[name] == nil {
					first[name] = r.results
				}
			})
		}
	})
}

func (r *run) launch(name string, cfg cuda.LaunchConfig, args ...any) {
	r.Helper()
	kernel, err := r.prog.Kernel(name)
	require.NoError(r, err)
	require.NoError(r, r.s.Launch(kernel, cfg, args...))
}

// expect compares got with the reference, and with what another device gave.
func (r *run) expect(want, got any, tolerance float64) {
	r.Helper()
	flat, err := r.s.Download(got)
	require.NoError(r, err)
	cudatest.AllClose(r, r.s, want, flat, tolerance)
	if i := len(r.results); i < len(r.earlier) && !r.Failed() {
		cudatest.AllClose(r, r.s, r.earlier[i], flat, tolerance)
		if r.Failed() {
			r.Log("the devices disagree, though this one agrees with the reference")
		}
	}
	r.results = append(r.results, flat)
}

func (r *run) alloc(elem cuda.DType, n int) *cuda.Buffer {
	r.Helper()
	b, err := r.s.Alloc(elem, n)
	require.NoError(r, err)
	r.Cleanup(func() { require.NoError(r, b.Close()) })
	return b
}

func (r *run) floats(n int, lo, hi float32) []float32 {
	return tabulate(n, func(int) float32 { return lo + (hi-lo)*r.rng.Float32() })
}

func (r *run) doubles(n int) []float64 {
	return tabulate(n, func(int) float64 { return r.rng.NormFloat64() })
}

// integers are drawn from lo up to, but not including, hi.
func integers[T int8 | uint8 | int32 | uint32 | int64 | uint64](r *run, n int, lo, hi int64) []T {
	return tabulate(n, func(int) T { return T(lo + r.rng.Int64N(hi-lo)) })
}

func readSource(t *testing.T, file string) string {
	t.Helper()
	source, err := sources.ReadFile("kernels/" + file)
	require.NoError(t, err)
	return string(source)
}

func grid(blocks, threads int) cuda.LaunchConfig {
	return cuda.LaunchConfig{Grid: cuda.Dim3{X: blocks}, Block: cuda.Dim3{X: threads}}
}

func grid2D(blocksX, blocksY, threadsX, threadsY int) cuda.LaunchConfig {
	return cuda.LaunchConfig{Grid: cuda.Dim3{X: blocksX, Y: blocksY}, Block: cuda.Dim3{X: threadsX, Y: threadsY}}
}

func withShared(cfg cuda.LaunchConfig, bytes int) cuda.LaunchConfig {
	cfg.SharedBytes = bytes
	return cfg
}

func tabulate[T any](n int, f func(i int) T) []T {
	values := make([]T, n)
	for i := range values {
		values[i] = f(i)
	}
	return values
}

func each[T, R any](values []T, f func(v T) R) []R {
	return tabulate(len(values), func(i int) R { return f(values[i]) })
}

// chunks applies f to each run of size values.
func chunks[T, R any](values []T, size int, f func(chunk []T) R) []R {
	return each(slices.Collect(slices.Chunk(values, size)), f)
}

type number interface {
	int8 | uint8 | int32 | uint32 | int64 | float32 | float64
}

func widen[T number](values []T) []float64 {
	return each(values, func(v T) float64 { return float64(v) })
}

func sum[T number](values []T) T {
	var total T
	for _, v := range values {
		total += v
	}
	return total
}

func sumOver(n int, term func(i int) float64) float64 { return sum(tabulate(n, term)) }

// prefixSums restarts every size values. The sum at i covers own values from i itself: one, or none.
func prefixSums(values []int32, size, own int) []int32 {
	return tabulate(len(values), func(i int) int32 { return sum(values[i-i%size : i+own]) })
}

func sorted[T number | uint64](values []T) []T { return slices.Sorted(slices.Values(values)) }

func filter[T any](values []T, keep func(v T) bool) []T {
	return slices.DeleteFunc(slices.Clone(values), func(v T) bool { return !keep(v) })
}
