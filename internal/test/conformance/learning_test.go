package conformance

import (
	"math"
	"math/cmplx"
	"slices"
	"testing"

	"github.com/gocudacore/cuda"
	"github.com/gocudacore/cuda/internal/arrays/dtype"
)

const (
	toHalf   = "convert<float, __half>"
	toBFloat = "convert<float, __nv_bfloat16>"
)

func TestLearning(t *testing.T) {
	runChecks(t, "learning.cu", []string{"attention<8>", toHalf, toBFloat}, map[string]func(*run){
		"softmax": func(r *run) {
			in, out := r.floats(7*101, 95, 105), make([]float32, 7*101)
			r.launch("softmax", grid(7, 32), in, out, 101)
			r.expect(slices.Concat(chunks(widen(in), 101, softmax)...), out, 1e-6)
		},
		"layer_norm": func(r *run) {
			const rows, cols = 10, 77
			in, gain, bias, out := r.floats(rows*cols, -2, 5), r.floats(cols, 0, 2), r.floats(cols, -1, 1), make([]float32, rows*cols)
			r.launch("layer_norm", grid2D(3, 1, 32, 4), in, gain, bias, out, rows, cols)
			r.expect(slices.Concat(chunks(widen(in), cols, func(row []float64) []float64 {
				mean, spread := moments(row)
				return tabulate(cols, func(i int) float64 {
					return (row[i]-mean)/math.Sqrt(spread/cols+1e-5)*float64(gain[i]) + float64(bias[i])
				})
			})...), out, 1e-5)
		},
		"attention": func(r *run) {
			const n, d = 75, 8
			q, k, v, out := r.floats(n*d, -2, 2), r.floats(n*d, -2, 2), r.floats(n*d, -1, 1), make([]float32, n*d)
			r.launch("attention<8>", withShared(grid(3, 32), 2*32*d*4), q, k, v, out, n)
			scores := each(product(widen(q), transposed(widen(k), d), n, d), func(s float64) float64 { return s / math.Sqrt(d) })
			r.expect(slices.Concat(tabulate(n, func(i int) []float64 {
				return product(softmax(scores[i*n:i*n+i+1]), widen(v), d, i+1)
			})...), out, 1e-5)
		},
		"rotary": func(r *run) {
			x := tabulate(20*16, func(int) complex64 { return complex(r.rng.Float32(), r.rng.Float32()) })
			want := tabulate(len(x), func(i int) complex128 {
				return complex128(x[i]) * cmplx.Rect(1, float64(i/16)*math.Pow(10000, -float64(i%16)/16))
			})
			r.launch("rotary", grid(20, 16), x, 10000)
			r.expect(want, x, 1e-5)
		},
		"adamw": func(r *run) {
			const n = 500
			opt := struct {
				Rate, Beta1, Beta2, Epsilon, Decay float32
				Step                               int32
			}{0.1, 0.9, 0.99, 1e-8, 0.01, 3}
			weight, grad, m, v := r.floats(n, -1, 1), r.floats(n, -1, 1), r.floats(n, -1, 1), r.floats(n, 0.1, 1)
			want := tabulate(n, func(i int) float64 {
				w, g := float64(weight[i]), float64(grad[i])
				first, second := (0.9*float64(m[i])+0.1*g)/(1-0.9*0.9*0.9), (0.99*float64(v[i])+0.01*g*g)/(1-0.99*0.99*0.99)
				return w - 0.1*(first/(math.Sqrt(second)+1e-8)+0.01*w)
			})
			r.launch("adamw", cuda.Cover(n), weight, grad, m, v, n, opt)
			r.expect(want, weight, 1e-5)
		},
		"convert": func(r *run) {
			in := tabulate(4000, func(int) float32 { return float32(math.Ldexp(r.rng.NormFloat64(), r.rng.IntN(50)-30)) })
			halves, want := r.halves(in)
			r.expect(want, halves, 0)
			bfloats, want := r.bfloats(in)
			r.expect(want, bfloats, 0)
		},
		"axpy_half2": func(r *run) {
			const n = 301
			x, xs := r.halves(r.floats(n, -9, 9))
			y, ys := r.halves(r.floats(n, -9, 9))
			r.launch("axpy_half2", cuda.Cover(n/2), 1.375, x, y, n)
			r.expect(tabulate(n, func(i int) float64 { return roundToHalf(1.375*xs[i] + ys[i]) }), y, 0)
		},
		"row_max_half": func(r *run) {
			in, values := r.halves(r.floats(6*64, -50, 50))
			out := r.alloc(cuda.Float16, 6)
			r.launch("row_max_half", grid(6, 32), in, out)
			r.expect(chunks(values, 64, slices.Max), out, 0)
		},
		"scatter_add_half": func(r *run) {
			// Small whole numbers add up exactly in any order.
			index := integers[int64](r, 600, 0, 7)
			value, values := r.halves(tabulate(600, func(int) float32 { return float32(r.rng.IntN(9) - 4) }))
			table, want := r.halves(make([]float32, 7))
			for i, slot := range index {
				want[slot] += values[i]
			}
			r.launch("scatter_add_half", cuda.Cover(600), index, value, table, 600)
			r.expect(want, table, 0)
		},
		"gelu_bf16": func(r *run) {
			in, values := r.bfloats(r.floats(1024, -4, 4))
			out := r.alloc(cuda.BFloat16, 1024)
			r.launch("gelu_bf16", grid(2, 64), in, out)
			r.expect(each(values, func(x float64) float64 { return x * math.Erfc(-x/math.Sqrt2) / 2 }), out, 0x1p-7)
		},
		"rms_norm_bf16": func(r *run) {
			x, values := r.bfloats(r.floats(5*64, -4, 4))
			r.launch("rms_norm_bf16", grid(5, 32), x)
			r.expect(slices.Concat(chunks(values, 64, func(row []float64) []float64 {
				rms := math.Sqrt(product(row, row, 1, 64)[0] / 64)
				return each(row, func(v float64) float64 { return v / rms })
			})...), x, 0x1p-7)
		},
		"quantize": func(r *run) {
			in, levels, scales := r.floats(8*32, -3, 3), make([]int8, 8*32), r.alloc(cuda.Float16, 8)
			r.launch("quantize", grid(8, 32), in, levels, scales)
			steps := chunks(in, 32, func(block []float32) float32 { return max(slices.Max(block), -slices.Min(block)) / 127 })
			r.expect(tabulate(len(in), func(i int) float64 { return math.RoundToEven(float64(in[i] / steps[i/32])) }), levels, 0)
			r.expect(each(widen(steps), roundToHalf), scales, 0)
		},
		"dequantize_nibbles": func(r *run) {
			packed, out := integers[uint8](r, 5*16, 0, 256), make([]float32, 5*32)
			scales, steps := r.halves(r.floats(5, 0, 1))
			r.launch("dequantize_nibbles", grid(5, 16), packed, scales, out)
			r.expect(tabulate(len(out), func(i int) float64 {
				return roundToHalf((float64(packed[i/32*16+i%16]>>(i%32/16*4)&15) - 8) * steps[i/32])
			}), out, 0)
		},
	})
}

// halves has the device round values to half precision, and also returns what Go says they round to.
func (r *run) halves(values []float32) (*cuda.Buffer, []float64) {
	b := r.alloc(cuda.Float16, len(values))
	r.launch(toHalf, cuda.Cover(len(values)), values, b, len(values))
	return b, each(widen(values), roundToHalf)
}

func (r *run) bfloats(values []float32) (*cuda.Buffer, []float64) {
	b := r.alloc(cuda.BFloat16, len(values))
	r.launch(toBFloat, cuda.Cover(len(values)), values, b, len(values))
	return b, each(widen(values), func(v float64) float64 { return float64(dtype.BHalfValue(dtype.BHalfBits(v))) })
}

func roundToHalf(v float64) float64 { return float64(dtype.HalfValue(dtype.HalfBits(v))) }

func softmax(row []float64) []float64 {
	weights := each(row, math.Exp)
	total := sum(weights)
	return each(weights, func(w float64) float64 { return w / total })
}

// moments returns the mean, and the sum of squared distances from it.
func moments(values []float64) (mean, spread float64) {
	mean = sum(values) / float64(len(values))
	return mean, sum(each(values, func(v float64) float64 { return (v - mean) * (v - mean) }))
}
