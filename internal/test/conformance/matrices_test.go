package conformance

import (
	"math"
	"math/cmplx"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gocudacore/cuda"
)

func TestMatrices(t *testing.T) {
	runChecks(t, "matrices.cu", []string{"matmul_registers<32, 8>"}, map[string]func(*run){
		"matmul_tiled":     func(r *run) { checkMatmul(r, "matmul_tiled", grid2D(3, 4, 16, 16), 50, 37, 45) },
		"matmul_registers": func(r *run) { checkMatmul(r, "matmul_registers<32, 8>", grid2D(3, 2, 64, 1), 64, 96, 40) },
		"matmul_int8": func(r *run) {
			const m, n, k = 7, 19, 64
			a, b, c := integers[int8](r, m*k, -128, 128), integers[int8](r, n*k, -128, 128), make([]int32, m*n)
			r.launch("matmul_int8", grid(m, n), a, b, c, n, k)
			r.expect(product(widen(a), transposed(widen(b), k), n, k), c, 0)
		},
		"transpose": func(r *run) {
			in, out := r.floats(70*45, -1, 1), make([]float32, 70*45)
			r.launch("transpose", grid2D(2, 3, 32, 8), in, out, 70, 45)
			r.expect(transposed(in, 45), out, 0)
		},
		"spmv_csr": func(r *run) {
			const rows, cols = 61, 200
			start := prefixSums(integers[int32](r, rows+1, 0, 70), rows+1, 0)
			column := integers[int32](r, int(start[rows]), 0, cols)
			value, x, y := r.doubles(len(column)), r.doubles(cols), make([]float64, rows)
			r.launch("sparse::spmv_csr", grid(16, 128), rows, start, column, value, x, y)
			terms := tabulate(len(value), func(j int) float64 { return value[j] * x[column[j]] })
			r.expect(tabulate(rows, func(i int) float64 { return sum(terms[start[i]:start[i+1]]) }), y, 1e-13)
		},
		"cholesky": func(r *run) {
			const n = 16
			lower := tabulate(n*n, func(i int) float64 {
				switch {
				case i%n > i/n:
					return 0
				case i%n == i/n:
					return 2 + r.rng.Float64()
				}
				return r.rng.Float64()
			})
			a := product(lower, transposed(lower, n), n, n)
			r.launch("cholesky", grid2D(1, 1, n, n), a)
			r.expect(lower, a, 1e-12)
		},
		"fft_radix2": func(r *run) {
			const bits, n = 7, 1 << 7
			data := tabulate(n, func(int) complex64 { return complex(r.rng.Float32(), r.rng.Float32()) })
			want := make([]complex128, n)
			for k := range want {
				for j, v := range data {
					want[k] += complex128(v) * cmplx.Rect(1, -2*math.Pi*float64(j*k)/n)
				}
			}
			r.launch("fft_radix2", withShared(grid(1, n/2), 8*n), data, bits)
			r.expect(want, data, 1e-5)
		},
		"convolve2d": func(r *run) {
			const width, height = 41, 29
			in, weights, out := r.floats(width*height, 0, 1), r.floats(25, -1, 1), make([]float32, width*height)
			constant, err := r.prog.Global("filter")
			require.NoError(r, err)
			require.NoError(r, r.s.Copy(constant, weights))
			r.launch("convolve2d", grid2D(3, 2, 16, 16), in, out, width, height)
			r.expect(tabulate(len(in), func(i int) float64 {
				return sumOver(25, func(k int) float64 {
					x, y := min(max(i%width+k%5-2, 0), width-1), min(max(i/width+k/5-2, 0), height-1)
					return float64(weights[k]) * float64(in[y*width+x])
				})
			}), out, 1e-5)
		},
		"laplacian3d": func(r *run) {
			const nx, ny, nz = 13, 9, 7
			u, out := r.doubles(nx*ny*nz), make([]float64, nx*ny*nz)
			r.launch("laplacian3d", cuda.Cover3D(nx, ny, nz), u, out, [3]int32{nx, ny, nz})
			at := func(x, y, z int) float64 { return u[((z+nz)%nz*ny+(y+ny)%ny)*nx+(x+nx)%nx] }
			r.expect(tabulate(len(u), func(i int) float64 {
				x, y, z := i%nx, i/nx%ny, i/nx/ny
				return at(x-1, y, z) + at(x+1, y, z) + at(x, y-1, z) + at(x, y+1, z) + at(x, y, z-1) + at(x, y, z+1) - 6*u[i]
			}), out, 1e-13)
		},
		"grayscale": func(r *run) {
			rgba, gray := integers[uint8](r, 4*999, 0, 256), make([]uint8, 999)
			r.launch("grayscale", cuda.Cover(len(gray)), rgba, gray, len(gray))
			r.expect(chunks(widen(rgba), 4, func(p []float64) float64 { return math.Round((77*p[0] + 150*p[1] + 29*p[2]) / 256) }), gray, 0)
		},
	})
}

func checkMatmul(r *run, kernel string, cfg cuda.LaunchConfig, m, n, k int) {
	a, b, c := r.floats(m*k, -1, 1), r.floats(k*n, -1, 1), make([]float32, m*n)
	r.launch(kernel, cfg, a, b, c, m, n, k)
	r.expect(product(widen(a), widen(b), n, k), c, 1e-5)
}

// product multiplies a matrix of k columns by one of n.
func product(a, b []float64, n, k int) []float64 {
	return tabulate(len(a)/k*n, func(i int) float64 {
		return sumOver(k, func(p int) float64 { return a[i/n*k+p] * b[p*n+i%n] })
	})
}

func transposed[T any](a []T, cols int) []T {
	rows := len(a) / cols
	return tabulate(len(a), func(i int) T { return a[i%rows*cols+i/rows] })
}
