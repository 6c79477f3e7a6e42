package conformance

import (
	"cmp"
	"math"
	"math/bits"
	"slices"
	"testing"

	"github.com/gocudacore/cuda"
)

func TestAlgorithms(t *testing.T) {
	runChecks(t, "algorithms.cu", []string{"bitonic_sort<float>", "bitonic_sort<long long>"}, map[string]func(*run){
		"bitonic_sort": func(r *run) {
			floats, longs := r.floats(512, -1, 1), integers[int64](r, 64, -1<<50, 1<<50)
			wantFloats, wantLongs := sorted(floats), sorted(longs)
			r.launch("bitonic_sort<float>", withShared(grid(1, 512), 4*512), floats)
			r.launch("bitonic_sort<long long>", withShared(grid(1, 64), 8*64), longs)
			r.expect(wantFloats, floats, 0)
			r.expect(wantLongs, longs, 0)
		},
		"radix_pass": func(r *run) {
			keys := integers[uint32](r, 320, 0, 1<<32)
			want := slices.SortedStableFunc(slices.Values(keys), func(a, b uint32) int { return cmp.Compare(a%64, b%64) })
			for bit := range 6 {
				r.launch("radix_pass", grid(1, len(keys)), keys, bit)
			}
			r.expect(want, keys, 0)
		},
		"odd_even_sort": func(r *run) {
			data := integers[int32](r, 64, -40, 40)
			want := sorted(data)
			r.launch("odd_even_sort", grid(1, 32), data)
			r.expect(want, data, 0)
		},
		"merge_path": func(r *run) {
			a, b, out := sorted(integers[int32](r, 700, 0, 400)), sorted(integers[int32](r, 331, 0, 400)), make([]int32, 1031)
			r.launch("merge_path", grid(5, 64), a, len(a), b, len(b), out)
			r.expect(sorted(slices.Concat(a, b)), out, 0)
		},
		"hash_insert": func(r *run) {
			keys, table := integers[uint64](r, 900, 1<<40, 1<<40+700), make([]uint64, 1<<10)
			r.launch("hash_insert", cuda.Cover(len(keys)), keys, len(keys), table, 10)
			r.expect(slices.Compact(sorted(keys)), sorted(filter(table, func(k uint64) bool { return k != 0 })), 0)
		},
		"bfs_level": func(r *run) {
			const vertices, edges = 200, 500
			ends, depth := integers[int32](r, 2*edges, 0, vertices), slices.Repeat([]int32{-1}, vertices)
			depth[ends[0]] = 0
			want := slices.Clone(depth)
			for queue := []int32{ends[0]}; len(queue) > 0; queue = queue[1:] {
				for edge := range slices.Chunk(ends, 2) {
					if edge[0] == queue[0] && want[edge[1]] < 0 {
						want[edge[1]] = want[edge[0]] + 1
						queue = append(queue, edge[1])
					}
				}
			}
			for level, grew := 0, []bool{true}; grew[0]; level++ {
				grew[0] = false
				r.launch("bfs_level", cuda.Cover(edges), ends, edges, depth, level, grew)
			}
			r.expect(want, depth, 0)
		},
		"locked_sum": func(r *run) {
			in, total := integers[int32](r, 3*48, 0, 1<<31), []int64{0}
			r.launch("locked_sum", grid(3, 48), in, []int32{0}, total)
			r.expect([]float64{sum(widen(in))}, total, 0)
		},
		"edit_distance": func(r *run) {
			a, b, distance := integers[int8](r, 57, 'a', 'e'), integers[int8](r, 64, 'a', 'e'), []int32{0}
			r.launch("edit_distance", grid(1, len(a)), a, b, len(b), distance)
			r.expect([]int{editDistance(a, b)}, distance, 0)
		},
		"nbody": func(r *run) {
			const n = 192
			bodies, acceleration := r.floats(4*n, 0, 1), make([]float32, 3*n)
			r.launch("nbody", withShared(grid(3, 64), 16*64), bodies, acceleration, n, 0.5)
			b := widen(bodies)
			r.expect(tabulate(3*n, func(i int) float64 {
				return sumOver(n, func(j int) float64 {
					offset := tabulate(3, func(axis int) float64 { return b[4*j+axis] - b[i/3*4+axis] })
					return offset[i%3] * b[4*j+3] * math.Pow(product(offset, offset, 1, 3)[0]+0.25, -1.5)
				})
			}), acceleration, 2e-5)
		},
		"black_scholes": func(r *run) {
			const n, strike, rate, volatility = 400, 10, 0.03, 0.25
			spot, years, call := r.floats(n, 5, 20), r.floats(n, 0.1, 5), make([]float32, n)
			r.launch("black_scholes", cuda.Cover(n), spot, years, call, strike, rate, volatility, n)
			r.expect(tabulate(n, func(i int) float64 {
				s, t := float64(spot[i]), float64(years[i])
				d1 := (math.Log(s/strike) + (rate+volatility*volatility/2)*t) / (volatility * math.Sqrt(t))
				d2 := d1 - volatility*math.Sqrt(t)
				return (s*math.Erfc(-d1/math.Sqrt2) - strike*math.Exp(-rate*t)*math.Erfc(-d2/math.Sqrt2)) / 2
			}), call, 1e-5)
		},
		"mandelbrot": func(r *run) {
			const side, limit = 45, 200
			steps := make([]uint16, side*side)
			r.launch("mandelbrot", cuda.Cover2D(side, side), steps, side, limit)
			r.expect(tabulate(len(steps), func(i int) (n int) {
				// The conversions keep Go from fusing the operations.
				for x, y := 0.0, 0.0; n < limit && float64(x*x)+float64(y*y) <= 4; n++ {
					x, y = float64(x*x)-float64(y*y)+(float64(i%side)/16-2), float64(2*x*y)+(float64(i/side)/16-1.5)
				}
				return n
			}), steps, 0)
		},
		"monte_carlo": func(r *run) {
			seeds, inside, want := integers[uint32](r, 256, 0, 1<<32), []uint64{0}, []uint64{0}
			r.launch("monte_carlo", grid(2, 128), seeds, inside, 50)
			for _, seed := range seeds {
				state := seed | 1
				square := func() uint64 {
					state ^= state << 13
					state ^= state >> 17
					state ^= state << 5
					v := uint64(bits.RotateLeft32(state, 7))
					return v * v >> 32
				}
				for range 50 {
					want[0] += 1 - (square()+square())>>32
				}
			}
			r.expect(want, inside, 0)
		},
		"virtual_areas": func(r *run) {
			size := r.floats(40, 1, 5)
			want := tabulate(40, func(i int) float64 { return float64(size[i]*size[i]) * []float64{1, math.Pi}[i%2] })
			r.launch("virtual_areas", grid(1, 40), size)
			r.expect(want, size, 1e-6)
		},
	})
}

func editDistance(a, b []int8) int {
	row := tabulate(len(b)+1, func(j int) int { return j })
	for i := range a {
		next := []int{i + 1}
		for j := range b {
			replace := row[j] + 1
			if a[i] == b[j] {
				replace--
			}
			next = append(next, min(replace, row[j+1]+1, next[j]+1))
		}
		row = next
	}
	return row[len(b)]
}
