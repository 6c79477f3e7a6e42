package blas_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	reference "gonum.org/v1/gonum/blas"

	"github.com/gocudacore/cuda"
	"github.com/gocudacore/cuda/sci"
	"github.com/gocudacore/cuda/sci/blas"
	"github.com/gocudacore/cuda/sci/internal/dense"
	"github.com/gocudacore/cuda/sci/internal/mattest"
)

type rate float32

func TestAnyNumberIsAScalar(t *testing.T) {
	mattest.Sweep(t, 1, func(f *fixture) {
		for scalar, value := range map[any]complex128{
			-3: -3, int8(-2): -2, uint16(300): 300, uint64(1 << 63): 1 << 63, -0.1: -0.1, float32(0.75): 0.75, rate(0.25): 0.25,
			cuda.NewHalf(1.5): 1.5, cuda.NewBHalf(-2.5): -2.5, complex64(4): 4,
		} {
			x, y := f.Random(5), f.Random(5)
			inPlace(f, fmt.Sprintf("Axpy by a %T", scalar), y, func(y *cuda.Buffer) error { return blas.Axpy(f.Stream, scalar, f.In(x), y) },
				func(y []complex128) { oracle.Zaxpy(5, value, x.Data, 1, y, 1) })
			for _, k := range []int{3, 130} { // for our own kernel, and for cuBLAS
				a, b := f.Random(2, k), f.Random(k, 4)
				inPlace(f, fmt.Sprintf("Gemm by a %T", scalar), f.Random(2, 4), func(c *cuda.Buffer) error {
					return blas.Gemm(f.Stream, blas.NoTrans, blas.NoTrans, scalar, f.In(a), f.In(b), scalar, c)
				}, func(c []complex128) {
					oracle.Zgemm(reference.NoTrans, reference.NoTrans, 2, 4, k, value, a.Data, k, b.Data, 4, value, c, 4)
				})
			}
		}
	})
}

func TestAZeroOfAnyTypeLeavesItsOperandUnread(t *testing.T) {
	mattest.Sweep(t, 1, func(f *fixture) {
		for _, zero := range []any{0, 0.0, float32(0), uint8(0), 0i} {
			a := f.Random(3, 3)
			turned, squared := f.InOut(flags{}.result(f, 3, 3)), f.InOut(flags{}.result(f, 3, 3))
			f.OK(blas.Geam(f.Stream, blas.Trans, blas.Trans, 1, f.In(a), zero, nil, turned))
			f.Near("Geam", a.T(), f.Get(turned))
			f.OK(blas.Gemm(f.Stream, blas.NoTrans, blas.NoTrans, 1, f.In(a), f.In(a), zero, squared))
			f.Near("Gemm", a.Times(a), f.Get(squared))
		}
	})
}

// A scalarUse calls a routine with v for one scalar. Some must be real even for complex elements.
type scalarUse struct {
	name string
	real bool
	call func(v any) error
}

// scalarUses has one for each way in which a scalar reaches its check.
func scalarUses(f *fixture, x, y, a, b, c *cuda.Buffer) []scalarUse {
	const n, left, lower = blas.NoTrans, blas.Left, blas.Lower
	s := f.Stream
	return []scalarUse{
		{"Axpy: alpha", false, func(v any) error { return blas.Axpy(s, v, x, y) }},
		{"Scal: alpha", false, func(v any) error { return blas.Scal(s, v, y) }},
		{"Rot: cos", true, func(v any) error { return blas.Rot(s, x, y, v, 1) }},
		{"Rot: sin", false, func(v any) error { return blas.Rot(s, x, y, 1, v) }},
		{"Gemv: alpha", false, func(v any) error { return blas.Gemv(s, n, v, a, x, 1, y) }},
		{"Hemv: beta", false, func(v any) error { return blas.Hemv(s, lower, 1, a, x, v, y) }},
		{"Ger: alpha", false, func(v any) error { return blas.Ger(s, v, x, y, c) }},
		{"Syr: alpha", false, func(v any) error { return blas.Syr(s, lower, v, x, c) }},
		{"Her: alpha", true, func(v any) error { return blas.Her(s, lower, v, x, c) }},
		{"Her2: alpha", false, func(v any) error { return blas.Her2(s, lower, v, x, y, c) }},
		{"Syrk: beta", false, func(v any) error { return blas.Syrk(s, lower, n, 1, a, v, c) }},
		{"Herk: alpha", true, func(v any) error { return blas.Herk(s, lower, n, v, a, 1, c) }},
		{"Herk: beta", true, func(v any) error { return blas.Herk(s, lower, n, 1, a, v, c) }},
		{"Her2k: alpha", false, func(v any) error { return blas.Her2k(s, lower, n, v, a, b, 1, c) }},
		{"Her2k: beta", true, func(v any) error { return blas.Her2k(s, lower, n, 1, a, b, v, c) }},
		{"Gemm: alpha", false, func(v any) error { return blas.Gemm(s, n, n, v, a, b, 1, c) }},
		{"Gemm: beta", false, func(v any) error { return blas.Gemm(s, n, n, 1, a, b, v, c) }},
		{"Symm: alpha", false, func(v any) error { return blas.Symm(s, left, lower, v, a, b, 1, c) }},
		{"Trsm: alpha", false, func(v any) error { return blas.Trsm(s, left, lower, n, blas.Unit, v, a, c) }},
		{"Geam: beta", false, func(v any) error { return blas.Geam(s, n, n, 1, a, v, b, c) }},
	}
}

func TestBadScalars(t *testing.T) {
	mattest.Sweep(t, 1, func(f *fixture) {
		square := func() *cuda.Buffer { return f.Dense(f.Random(2, 2)) }
		onDevice := f.Dense(mattest.Scalar(2))
		for _, use := range scalarUses(f, f.Dense(f.Random(2)), f.Dense(f.Random(2)), square(), square(), square()) {
			for _, v := range []any{nil, true, "2", cuda.Ptr(2), new(float32), []float32{2}, onDevice} {
				err := use.call(v)
				require.ErrorIs(f.T, err, cuda.ErrInvalid, use.name)
				require.ErrorContains(f.T, err, fmt.Sprintf("%s is of type %T, and must be one Go number", use.name, v))
			}
			if err := use.call(2i); use.real || !dense.IsComplex(f.Type) {
				require.ErrorIs(f.T, err, sci.ErrType, use.name)
				require.ErrorContains(f.T, err, use.name+" is (0+2i)")
			} else {
				require.NoError(f.T, err)
			}
		}
	})
}

// Passing a variable as any must not put it on the heap. Empty operands keep the device out of it.
func TestAVariableScalarAllocatesNothing(t *testing.T) {
	const n, left, lower = blas.NoTrans, blas.Left, blas.Lower
	f := mattest.New(t, cuda.Float32)
	s, x, y, a, c := f.Stream, f.Dense(f.Random(0)), f.Dense(f.Random(0)), f.Dense(f.Random(0, 0)), f.Dense(f.Random(0, 0))
	v := f.Rand.Float64()
	var boxed any = 0.5
	allocations := func(call func() error) float64 { return testing.AllocsPerRun(50, func() { f.OK(call()) }) }
	for name, calls := range map[string][2]func() error{
		"Axpy": {func() error { return blas.Axpy(s, boxed, x, y) }, func() error { return blas.Axpy(s, v, x, y) }},
		"Trsm": {
			func() error { return blas.Trsm(s, left, lower, n, blas.Unit, boxed, a, c) },
			func() error { return blas.Trsm(s, left, lower, n, blas.Unit, v, a, c) },
		},
	} {
		assert.Equal(t, allocations(calls[0]), allocations(calls[1]), name)
	}
}
