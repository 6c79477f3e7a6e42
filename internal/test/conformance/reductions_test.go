package conformance

import (
	"slices"
	"testing"

	"github.com/gocudacore/cuda"
)

func TestReductions(t *testing.T) {
	runChecks(t, "reductions.cu", []string{"dot<double>"}, map[string]func(*run){
		"sum_tree": func(r *run) {
			in, sums := r.floats(5000, -1, 1), make([]float32, 10)
			r.launch("sum_tree", withShared(grid(10, 256), 4*256), in, sums, len(in))
			r.expect(chunks(widen(in), 512, sum), sums, 1e-5)
		},
		"dot": func(r *run) {
			x, y, result := r.doubles(7001), r.doubles(7001), []float64{0}
			r.launch("dot<double>", grid(6, 192), x, y, result, len(x))
			r.expect([]float64{sumOver(len(x), func(i int) float64 { return x[i] * y[i] })}, result, 1e-12)
		},
		"sum_single_pass": func(r *run) {
			for range 2 { // The second launch needs the counter to have wrapped.
				in, total := integers[int32](r, 2500, -1000, 1000), []int32{0}
				r.launch("sum_single_pass", grid(20, 128), in, make([]int32, 20), total, len(in))
				r.expect([]int32{sum(in)}, total, 0)
			}
		},
		"argmax_rows": func(r *run) {
			type best struct {
				Value float32
				Index int32
			}
			in, got := r.floats(9*75, -5, -1), make([]best, 9)
			r.launch("argmax_rows", grid(9, 32), in, got, 75)
			r.expect(chunks(in, 75, func(row []float32) best {
				return best{slices.Max(row), int32(slices.Index(row, slices.Max(row)))}
			}), got, 0)
		},
		"max_by_cas": func(r *run) {
			in, result := r.floats(1000, -9, 9), []float32{-10}
			r.launch("max_by_cas", cuda.Cover(len(in)), in, result, len(in))
			r.expect([]float32{slices.Max(in)}, result, 0)
		},
		"integer_stats": func(r *run) {
			in, stats := integers[int32](r, 5*160, -1<<31, 1<<31), make([]int32, 3)
			r.launch("integer_stats", grid(5, 160), in, stats)
			negative := filter(in, func(v int32) bool { return v < 0 })
			r.expect([]int32{slices.Min(in), slices.Max(in), int32(len(negative))}, stats, 0)
		},
		"scan_double_buffered": func(r *run) {
			in, out := integers[int32](r, 3*256, -99, 99), make([]int32, 3*256)
			r.launch("scan_double_buffered", grid(3, 256), in, out)
			r.expect(prefixSums(in, 256, 1), out, 0)
		},
		"scan_work_efficient": func(r *run) {
			const n = 2048
			in, out := integers[int32](r, n, -99, 99), make([]int32, n)
			r.launch("scan_work_efficient", withShared(grid(1, n/2), 4*(n+n/32)), in, out, n)
			r.expect(prefixSums(in, n, 0), out, 0)
		},
		"scan_in_eights": func(r *run) {
			data := integers[int32](r, 192, -99, 99)
			want := prefixSums(data, 8, 1)
			r.launch("scan_in_eights", grid(2, 96), data)
			r.expect(want, data, 0)
		},
		"scan_chained": func(r *run) {
			const blocks = 40
			in, totals := integers[int32](r, blocks*64, -99, 99), make([]int32, blocks)
			r.launch("scan_chained", grid(blocks, 64), in, totals, make([]int32, blocks+1))
			r.expect(prefixSums(chunks(in, 64, sum), blocks, 1), totals, 0)
		},
		"histogram_private": func(r *run) { checkHistogram(r, "histogram_private", grid(4, 96)) },
		"histogram_matched": func(r *run) { checkHistogram(r, "histogram_matched", grid(24, 128)) },
		"filter_aggregated": func(r *run) { checkFilter(r, "filter_aggregated") },
	})
}

func checkHistogram(r *run, kernel string, cfg cuda.LaunchConfig) {
	data, bins, want := integers[uint8](r, 3001, 200, 256), make([]uint32, 256), make([]uint32, 256)
	for _, v := range data {
		want[v]++
	}
	r.launch(kernel, cfg, data, bins, len(data))
	r.expect(want, bins, 0)
}

func checkFilter(r *run, kernel string) {
	in, out, count := integers[int32](r, 1500, -500, 500), make([]int32, 1500), []int32{0}
	r.launch(kernel, grid(12, 128), in, out, count, len(in))
	r.expect(sorted(filter(in, func(v int32) bool { return v > 0 })), sorted(out[:count[0]]), 0)
}
