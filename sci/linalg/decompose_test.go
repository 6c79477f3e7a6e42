package linalg_test

import (
	"cmp"
	"math"
	"math/cmplx"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"

	"github.com/gocudacore/cuda"
	"github.com/gocudacore/cuda/sci/internal/dense"
	"github.com/gocudacore/cuda/sci/internal/mattest"
	"github.com/gocudacore/cuda/sci/lapack"
	"github.com/gocudacore/cuda/sci/linalg"
)

func checkSVD(f *fixture, as stack, scale complex128, full bool) {
	f.T.Helper()
	onDevice := f.In(as.all().Scaled(scale))
	u, sigma, vh, err := linalg.SVD(f.Stream, onDevice, &linalg.SVDOptions{Full: full})
	f.Own(err, u, sigma, vh)
	alone := f.Must(linalg.SingularValues(f.Stream, f.Real().Dst(sigma.Shape()...), onDevice))
	for i, a := range as.members {
		k := min(a.Shape[0], a.Shape[1])
		size := map[bool][]int{true: a.Shape, false: {k, k}}[full]
		u, sigma, vh, want := as.member(f, u, i), as.member(f, sigma, i).Scaled(1/scale), as.member(f, vh, i), a.SingularValues()
		f.Near("sigma", want, sigma)
		f.Near("sigma alone", want, as.member(f, alone, i).Scaled(1/scale))
		f.Near("uᴴ u", mattest.Eye(size[0]), u.H().Times(u))
		f.Near("vh vhᴴ", mattest.Eye(size[1]), vh.Times(vh.H()))
		f.Near("u sigma vh", a, u.Times(diagonal(size[0], size[1], sigma)).Times(vh))
	}
}

func TestSVD(t *testing.T) {
	mattest.Sweep(t, 8, func(f *fixture) {
		rows, cols := f.Extent(), f.Extent()
		checkSVD(f, newStack(f, func() array { return f.Random(rows, cols) }), 1, f.Flip())
	})
}

func extreme(f *fixture) complex128 {
	return map[bool]complex128{false: 0x1p100, true: 0x1p900}[dense.IsDouble(f.Type)]
}

// Each size takes another method, and the fast ones must not be trusted where they are not exact.
func TestSVDOfHardMatrices(t *testing.T) {
	mattest.Sweep(t, 1, func(f *fixture) {
		sizes := [][]int{{2, 9, 6}, {1, 5, 11}}
		if !f.Stream.Device().IsCPU() {
			sizes = append(sizes, []int{1, 90, 50}, []int{1, 50, 70}, []int{2, 64, 64})
		} else if !dense.IsDouble(f.Type) {
			sizes = append(sizes, map[bool][]int{true: {1, 32, 35}, false: {2, 37, 32}}[dense.IsComplex(f.Type)])
		}
		for _, size := range sizes {
			rows, cols, k := size[1], size[2], min(size[1], size[2])
			check := func(name string, scale complex128, member func() array) {
				f.T.(*testing.T).Run(name, func(t *testing.T) {
					checkSVD(f.Under(t), stackOf(size[:1], member), scale, f.Flip())
				})
			}
			for _, digits := range []float64{3, 6, 12, 20} {
				check("graded", 1, func() array {
					return f.WithValues(rows, cols, k, func(i int) float64 { return math.Pow(10, -digits*float64(i)/float64(k)) })
				})
			}
			check("rank two", 1, func() array { return f.Regular(rows, 2).Times(f.Regular(2, cols)) })
			check("zero", 1, func() array { return mattest.Zeros(rows, cols) })
			check("ones", 1, func() array { return mattest.Matrix(rows, cols, func(int, int) complex128 { return 1 }) })
			check("zero column", 1, func() array {
				return f.Regular(rows, cols).Triangle(true, 0).Times(diagonal(cols, cols, mattest.Eye(cols).Member(0).Scaled(-1).Plus(1, ones(cols))))
			})
			for _, scale := range []complex128{extreme(f), 1 / extreme(f), 0x1p-18, 0x1p15} {
				check("scaled", scale, func() array { return f.Regular(rows, cols) })
			}
		}
	})
}

func TestEachMatrixHasItsOwnScale(t *testing.T) {
	mattest.Sweep(t, 1, func(f *fixture) {
		a, scales := f.Definite(4), []complex128{extreme(f) * 0x1p26, 1 / extreme(f), 0, 1}
		as := stackOf([]int{len(scales)}, func() array { return a })
		stack := f.In(as.each(func(i int, a array) array { return a.Scaled(scales[i]) }))
		sigma, values := f.Take(linalg.SingularValues(f.Stream, nil, stack)), f.Take(linalg.EighValues(f.Stream, nil, stack))
		for i, scale := range scales {
			if scale != 0 {
				f.Near("sigma", a.SingularValues(), sigma.Member(i).Scaled(1/scale))
				f.Near("values", a.HermitianValues(), values.Member(i).Scaled(1/scale))
			}
		}
		f.Near("Rank", mattest.Vector(4, 4, 0, 4), f.Take(linalg.Rank(f.Stream, nil, stack, nil)))

		_, err := linalg.SingularValues(f.Stream, nil, f.In(mattest.Stack(a, a.Scaled(cmplx.NaN()))))
		var detail *lapack.InfoError
		require.ErrorAs(f.T, err, &detail)
		assert.Equal(f.T, 1, detail.Matrix)
	})
}

func ones(n int) array {
	return mattest.Matrix(1, n, func(int, int) complex128 { return 1 }).Reshape(n)
}

func TestEigh(t *testing.T) {
	mattest.Sweep(t, 6, func(f *fixture) {
		n, scale := mattest.Choose(f, f.Extent(), f.Extent(), 35), mattest.Choose(f, 1, 1, extreme(f), 1/extreme(f))
		as := newStack(f, func() array {
			return mattest.Choose(f, f.Definite(n), f.Definite(n), mattest.Zeros(n, n)).Plus(-1, mattest.Eye(n))
		})
		lower := f.In(as.each(func(_ int, a array) array { return a.Scaled(scale).Triangle(false, cmplx.NaN()) }))
		values, vectors, err := linalg.Eigh(f.Stream, lower)
		f.Own(err, values, vectors)
		want := as.each(func(_ int, a array) array { return a.HermitianValues() })
		f.Near("values", want, f.Get(values).Scaled(1/scale))
		f.Near("values alone", want, f.Take(linalg.EighValues(f.Stream, f.Real().Dst(want.Shape...), lower)).Scaled(1/scale))
		for i, a := range as.members {
			v := as.member(f, vectors, i)
			f.Near("vᴴ v", mattest.Eye(n), v.H().Times(v))
			f.Near("vᴴ a v", diagonal(n, n, a.HermitianValues()), v.H().Times(a).Times(v))
		}
	})
}

// matched returns got in the order that puts each element nearest want's.
func matched(want, got array) array {
	rest, result := slices.Clone(got.Data), mattest.Zeros(got.Shape...)
	for i := range min(len(want.Data), len(rest)) {
		result.Data[i] = slices.MinFunc(rest, func(a, b complex128) int { return cmp.Compare(cmplx.Abs(a-want.Data[i]), cmplx.Abs(b-want.Data[i])) })
		at := slices.Index(rest, result.Data[i])
		rest = slices.Delete(rest, at, at+1)
	}
	return result
}

func TestEig(t *testing.T) {
	mattest.Sweep(t, 6, func(f *fixture) {
		n, scale := 1+f.Extent(), mattest.Choose(f, 1, 1, extreme(f))
		phase := map[bool]complex128{true: cmplx.Rect(1, 0.7), false: 1}[dense.IsComplex(f.Type)]
		as := newStack(f, func() array { return f.Real().Regular(n, n).Scaled(phase) })
		onDevice := f.In(as.all().Scaled(scale))
		values, vectors, err := linalg.Eig(f.Stream, onDevice)
		f.Own(err, values, vectors)
		alone := f.Must(linalg.EigValues(f.Stream, f.Complex().Dst(values.Shape()...), onDevice))
		for i, a := range as.members {
			var eigen mat.Eigen
			require.True(f.T, eigen.Factorize(mat.NewDense(n, n, f.As(cuda.Float64).Slice(a.Scaled(1/phase)).([]float64)), mat.EigenNone))
			want, w, v := array{Shape: []int{n}, Data: eigen.Values(nil)}.Scaled(phase), as.member(f, values, i).Scaled(1/scale), as.member(f, vectors, i)
			f.Near("values", want, matched(want, w))
			f.Near("values alone", want, matched(want, as.member(f, alone, i).Scaled(1/scale)))
			f.Near("a v", v.Times(diagonal(n, n, w)), a.Times(v))
			f.Near("length", number(1), mattest.Scalar(v.H().Times(v).At(0, 0)))
		}
	})
}

func TestRandomizedSVD(t *testing.T) {
	mattest.SweepTypes(t, []cuda.DType{cuda.Float32}, 2, func(f *fixture) {
		size := mattest.Choose(f, []int{90, 40}, []int{40, 90})
		a := f.WithValues(size[0], size[1], 40, func(i int) float64 { return math.Pow(0.7, float64(i)) })
		opts := mattest.Choose(f, nil, &linalg.SketchOptions{Seed: 7, Oversampling: 1000, PowerIterations: -1})
		u, sigma, vh, err := linalg.RandomizedSVD(f.Stream, f.In(a), 5, opts)
		f.Own(err, u, sigma, vh)
		f.Within(1e-5, "sigma", mattest.Vector(1, 0.7, 0.49, 0.343, 0.2401), f.Get(sigma))
		f.Near("uᴴ u", mattest.Eye(5), f.Get(u).H().Times(f.Get(u)))
		// No matrix of rank 5 is nearer than the sixth singular value.
		left := a.Plus(-1, f.Get(u).Times(diagonal(5, 5, f.Get(sigma))).Times(f.Get(vh)))
		assert.InDelta(f.T, math.Pow(0.7, 5), real(left.SingularValues().Data[0]), 1e-5)
	})
}

func TestPCA(t *testing.T) {
	mattest.SweepTypes(t, []cuda.DType{cuda.Float32}, 3, func(f *fixture) {
		const rows, cols, k = 40, 7, 3
		x := f.Real().WithValues(rows, cols, cols, func(i int) float64 { return 20 * math.Pow(0.5, float64(i)) })
		x = x.Plus(1, ones(rows).Reshape(rows, 1).Times(f.Real().Random(1, cols)))
		var reference stat.PC
		require.True(f.T, reference.PrincipalComponents(mat.NewDense(rows, cols, f.As(cuda.Float64).Slice(x).([]float64)), nil))
		var vectors mat.Dense
		reference.VectorsTo(&vectors)
		variances := reference.VarsTo(nil)

		samples := f.In(x)
		p, err := linalg.FitPCA(f.Stream, samples, &linalg.PCAOptions{Components: k, Sketch: mattest.Choose(f, nil, &linalg.SketchOptions{})})
		f.Own(err, p)
		f.Near("Variance", mattest.Vector(variances[:k]...), f.Get(p.Variance))
		f.Near("VarianceRatio", mattest.Vector(variances[:k]...).Scaled(complex(1/mat.Sum(mat.NewVecDense(cols, variances)), 0)), f.Get(p.VarianceRatio))
		components := mattest.Matrix(k, cols, func(i, j int) complex128 {
			column := vectors.ColView(i)
			return complex(vectors.At(j, i)*math.Copysign(1, mat.Max(column)+mat.Min(column)), 0)
		})
		f.Near("Components", components, f.Get(p.Components))
		mean := ones(rows*rows).Reshape(rows, rows).Times(x).Scaled(1. / rows)
		scores := x.Plus(-1, mean).Times(components.T())
		f.Near("Transform", scores, f.Take(p.Transform(f.Stream, f.Dst(rows, k), samples)))
		f.Near("InverseTransform", scores.Times(components).Plus(1, mean), f.Take(p.InverseTransform(f.Stream, f.Dst(rows, cols), f.In(scores))))

		wide := f.Random(4, 9)
		all, err := linalg.FitPCA(f.Stream, f.In(wide), nil)
		f.Own(err, all)
		f.Near("every component", wide, f.Take(all.InverseTransform(f.Stream, nil, f.Must(all.Transform(f.Stream, nil, f.In(wide))))))
	})
}

func TestDMD(t *testing.T) {
	mattest.SweepTypes(t, []cuda.DType{cuda.Float32}, 2, func(f *fixture) {
		values := array{Shape: []int{3}, Data: []complex128{cmplx.Rect(0.98, 0.5), cmplx.Rect(0.98, -0.5), 0.8}}
		modes := f.Complex().Random(30, 3)
		if dense.IsComplex(f.Type) {
			values.Data[1] = cmplx.Rect(1.01, 2)
		} else {
			modes = mattest.Matrix(30, 3, func(i, j int) complex128 {
				return []complex128{modes.At(i, 0), cmplx.Conj(modes.At(i, 0)), complex(real(modes.At(i, 2)), 0)}[j]
			})
		}
		history := modes.Times(mattest.Matrix(3, 20, func(i, t int) complex128 { return cmplx.Pow(values.Data[i], complex(float64(t), 0)) }))
		for name, decompose := range map[string]func(*cuda.Stream, any, *linalg.DMDOptions) (*linalg.DynamicModes, error){
			"DMD": linalg.DMD, "RandomizedDMD": linalg.RandomizedDMD, "CompressedDMD": linalg.CompressedDMD,
		} {
			opts := &linalg.DMDOptions{Rank: 5, Projected: f.Flip()} // more than there are
			if name == "DMD" {
				opts = mattest.Choose(f, nil, opts)
			}
			d, err := decompose(f.Stream, f.In(history.Block(30, 16)), opts)
			f.Own(err, d)
			f.Near(name+"'s eigenvalues", values, matched(values, f.Get(d.Eigenvalues)))
			f.Within(2000*dense.Epsilon(f.Type), name+"'s forecast", history, f.Take(d.Reconstruct(f.Stream, nil, 20)))
		}
		still, err := linalg.DMD(f.Stream, f.In(mattest.Zeros(4, 5)), nil)
		f.Own(err, still)
		f.Near("no modes", mattest.Zeros(4, 2), f.Take(still.Reconstruct(f.Stream, nil, 2)))
	})
}
