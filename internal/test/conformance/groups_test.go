package conformance

import (
	"fmt"
	"slices"
	"testing"
)

func TestGroups(t *testing.T) {
	tiles := []string{"tile_collectives<4>", "tile_collectives<32>", "tile_collectives<64>"}
	runChecks(t, "groups.cu", tiles, map[string]func(*run){
		"sum_any_group": func(r *run) {
			in, blockSums, tileSums := integers[int32](r, 256, -99, 99), make([]int32, 2), make([]int32, 16)
			r.launch("sum_any_group", grid(2, 128), in, blockSums, tileSums, 16)
			r.expect(chunks(in, 128, sum), blockSums, 0)
			r.expect(chunks(in, 16, sum), tileSums, 0)
		},
		"tile_collectives": func(r *run) {
			for _, size := range []int{4, 32, 64} {
				in, largest, inclusive, exclusive := integers[int32](r, 256, -99, 99), make([]int32, 256/size), make([]int32, 256), make([]int32, 256)
				r.launch(fmt.Sprintf("tile_collectives<%d>", size), grid(2, 128), in, largest, inclusive, exclusive)
				r.expect(chunks(in, size, slices.Max), largest, 0)
				r.expect(prefixSums(in, size, 1), inclusive, 0)
				r.expect(prefixSums(in, size, 0), exclusive, 0)
			}
		},
		"welford": func(r *run) {
			type summary struct{ Count, Mean, Spread float32 }
			in, out := r.floats(4*32, 10, 20), make([]summary, 4)
			r.launch("welford", grid(4, 32), in, out)
			r.expect(chunks(widen(in), 32, func(row []float64) summary {
				mean, spread := moments(row)
				return summary{32, float32(mean), float32(spread)}
			}), out, 1e-5)
		},
		"tile_votes": func(r *run) {
			in, out := integers[int32](r, 64, 0, 999), make([]uint32, 4*64)
			r.launch("tile_votes", grid(1, 64), in, out)
			r.expect(slices.Concat(tabulate(64, func(i int) []int32 {
				want := []int32{0, 0, in[i], in[i^5]}
				for rank, v := range in[i/8*8:][:8] {
					want[0] |= v & 1 << rank
					if v%4 == in[i]%4 {
						want[1] |= 1 << rank
					}
				}
				if i%8+3 < 8 {
					want[2] = in[i+3]
				}
				return want
			})...), out, 0)
		},
		"filter_coalesced": func(r *run) { checkFilter(r, "filter_coalesced") },
		"partition_sums": func(r *run) {
			in, out := integers[uint32](r, 96, 0, 999), make([]uint32, 4*96)
			r.launch("partition_sums", grid(1, 96), in, out)
			var want []uint32
			for i, v := range in {
				for _, modulus := range []uint32{2, 5} {
					alike := func(other uint32) bool { return other%modulus == v%modulus }
					want = append(want, sum(filter(in[i/32*32:][:32], alike)), uint32(len(filter(in[i/32*32:i], alike))))
				}
			}
			r.expect(want, out, 0)
		},
		"reverse_staged": func(r *run) {
			in, out := r.floats(3*96, -1, 1), make([]float32, 3*96)
			r.launch("reverse_staged", grid(3, 96), in, out)
			r.expect(tabulate(len(in), func(i int) float32 { return in[i/96*96+95-i%96] }), out, 0)
		},
		"diffuse_grid": func(r *run) {
			const n, rounds = 2 * 64, 5
			a := r.floats(n, 0, 1)
			want := widen(a)
			for range 2 * rounds {
				want = tabulate(n, func(i int) float64 { return (want[(i+n-1)%n] + 2*want[i] + want[(i+1)%n]) / 4 })
			}
			cfg := grid(2, 64)
			cfg.Cooperative = true
			r.launch("diffuse_grid", cfg, a, make([]float32, n), rounds)
			r.expect(want, a, 1e-6)
		},
		"atomic_refs": func(r *run) {
			in, total, largest := integers[int32](r, 6*64, -999, 999), []int32{0}, []int32{0}
			r.launch("atomic_refs", grid(6, 64), in, total, largest)
			r.expect([]int32{sum(in), slices.Max(in)}, slices.Concat(total, largest), 0)
		},
	})
}
