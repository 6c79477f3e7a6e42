package linalg_test

import (
	"reflect"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gocudacore/cuda"
	"github.com/gocudacore/cuda/sci"
	"github.com/gocudacore/cuda/sci/blas"
	"github.com/gocudacore/cuda/sci/fft"
	"github.com/gocudacore/cuda/sci/internal/mattest"
	"github.com/gocudacore/cuda/sci/lapack"
	"github.com/gocudacore/cuda/sci/linalg"
)

func TestMistakes(t *testing.T) {
	f := mattest.New(t, cuda.Float32)
	s, wide, square, x := f.Stream, f.Dense(f.Random(2, 3)), f.Dense(f.Regular(3, 3)), f.Dense(f.Random(3))
	f.Refuse(sci.ErrShape, "linalg.MatMul: cannot multiply shapes [3 3] and [2 3]")(linalg.MatMul(s, nil, square, wide))
	f.Refuse(sci.ErrShape, "do not broadcast")(linalg.MatMul(s, nil, f.Out(2, 3, 3), f.Out(3, 3, 3)))
	f.Refuse(sci.ErrType, "float32 and another float64")(linalg.MatMul(s, nil, square, []float64{1, 2, 3}))
	f.Refuse(sci.ErrType, "array.Cast")(linalg.MatMul(s, nil, []int32{1}, []int32{1}))
	f.Refuse(sci.ErrOverlap, "dst shares memory")(linalg.MatMul(s, square, square, square))
	f.Refuse(sci.ErrOverlap, "shares memory")(linalg.MultiDot(s, square, square, square, square))
	f.Refuse(sci.ErrShape, "only the first and last")(linalg.MultiDot(s, nil, square, x, square))
	f.Refuse(sci.ErrShape, "must be square")(linalg.Solve(s, nil, wide, x))
	f.Refuse(sci.ErrShape, "same number of rows")(linalg.Solve(s, nil, square, wide))
	f.Refuse(sci.ErrOverlap, "dst shares memory")(linalg.Solve(s, x, square, x))
	f.Refuse(sci.ErrShape, "dst has shape")(linalg.Inv(s, wide, square))
	f.Refuse(sci.ErrType, "info holds float32")(linalg.InvUnchecked(s, nil, f.Out(), square))
	f.Refuse(sci.ErrShape, "at least 2 axes")(linalg.Det(s, nil, x))
	f.Refuse(sci.ErrShape, "do not broadcast")(linalg.AddDiag(s, nil, x, wide))
	f.Refuse(sci.ErrShape, "d has shape [3]")(linalg.DotDiag(s, nil, x, wide))
	f.Refuse(cuda.ErrInvalid, "Uplo is 2")(linalg.SolveTriangular(s, f.In(f.Random(3)), 2, square, x))
	f.Refuse(cuda.ErrInvalid, "NormKind is 42")(linalg.Norm(s, nil, x, 42))
	f.Refuse(cuda.ErrInvalid, "Tolerance is -1")(linalg.PInv(s, nil, wide, &linalg.RankOptions{Tolerance: -1}))
	_, _, _, err := linalg.RandomizedSVD(s, wide, 3, nil)
	require.ErrorContains(t, err, "must be from 1 to 2")
	_, err = linalg.RandomizedDMD(s, wide, nil)
	require.ErrorContains(t, err, "Rank is 0")

	factors, err := linalg.LU(s, square)
	f.OK(err)
	f.OK(factors.Close())
	f.Refuse(cuda.ErrClosed, "the factors")(factors.Solve(s, nil, x))
}

// zeroAt returns function with its scalars fixed, as a random value there would nearly always end the call.
func zeroAt(function any, places ...int) any {
	fn := reflect.ValueOf(function)
	return reflect.MakeFunc(fn.Type(), func(args []reflect.Value) []reflect.Value {
		for _, place := range places {
			args[place] = reflect.ValueOf(0)
		}
		return fn.Call(args)
	}).Interface()
}

// Whatever it is given, each function of the four packages returns: it neither panics, nor leaves a Buffer open.
func TestAnyArguments(t *testing.T) {
	f := mattest.New(t, cuda.Float32)
	closed := f.Upload([]float32{1, 2, 3, 4}, 2, 2)
	f.OK(closed.Close())
	var buffers []any
	for _, shape := range [][]int{{}, {0}, {2}, {2}, {0, 2}, {2, 0}, {2, 2}, {2, 2}, {2, 2}, {2, 3}, {0, 2, 2}, {2, 2, 2}} {
		buffers = append(buffers, f.Dense(f.Random(shape...)))
	}
	buffers = append(buffers, (*cuda.Buffer)(nil), new(cuda.Buffer), closed)
	argument := func(t reflect.Type) reflect.Value {
		switch {
		case t == reflect.TypeOf(f.Stream) && f.Rand.IntN(30) > 0:
			return reflect.ValueOf(f.Stream)
		case t == reflect.TypeOf(closed) && f.Flip():
			return reflect.ValueOf(mattest.Choose(f, buffers...))
		case t.Kind() == reflect.Interface && f.Rand.IntN(30) > 0:
			return reflect.ValueOf(mattest.Choose(f, mattest.Choose(f, buffers...), mattest.Choose(f, buffers...), mattest.Choose[any](f, "text", 3, []float32{1, 2})))
		case t.Kind() == reflect.Int && t.Name() != "NormKind": // Other norms would compile kernels.
			return reflect.ValueOf(f.Rand.IntN(4) - 1).Convert(t)
		}
		return reflect.Zero(t)
	}
	var lu *linalg.LUFactors
	var pca *linalg.PCA
	var modes *linalg.DynamicModes
	for _, function := range []any{
		linalg.MatMul, linalg.MultiDot, linalg.Outer, linalg.Transpose, linalg.ConjTranspose, linalg.Diag, linalg.Diagonal, linalg.AddDiag,
		linalg.LU, linalg.Det, linalg.LogDet, linalg.Solve, linalg.SolveUnchecked, linalg.Inv, linalg.InvUnchecked, linalg.SolveTriangular,
		linalg.Cholesky, linalg.CholeskyUnchecked, linalg.CholeskySolve, linalg.QR, linalg.SVD, linalg.SingularValues, linalg.LeastSquares,
		linalg.PInv, linalg.Rank, linalg.Eigh, linalg.EighValues, linalg.Eig, linalg.EigValues, linalg.RandomizedSVD, linalg.FitPCA,
		linalg.DMD, linalg.RandomizedDMD, linalg.CompressedDMD, lu.Solve, lu.Unpack, pca.Transform, pca.InverseTransform, modes.Reconstruct,
		blas.Copy, blas.Swap, blas.Dot, blas.Nrm2, blas.Trmv, blas.Tbsv, blas.Tpsv, zeroAt(blas.Axpy, 1), zeroAt(blas.Scal, 1),
		zeroAt(blas.Rot, 3, 4), zeroAt(blas.Gemv, 2, 5), zeroAt(blas.Gbmv, 4, 7), zeroAt(blas.Symv, 2, 5), zeroAt(blas.Hbmv, 2, 5),
		zeroAt(blas.Hpmv, 2, 5), zeroAt(blas.Ger, 1), zeroAt(blas.Her, 2), zeroAt(blas.Hpr2, 2), zeroAt(blas.Syrk, 3, 5),
		zeroAt(blas.Her2k, 3, 6), zeroAt(blas.Gemm, 3, 6), zeroAt(blas.GemmEx, 4, 7), zeroAt(blas.Symm, 3, 6), zeroAt(blas.Trmm, 5),
		zeroAt(blas.Trsm, 5), zeroAt(blas.Geam, 3, 5),
		blas.Dgmm, lapack.Getrf, lapack.Getrs, lapack.Potrf, lapack.Potrs, lapack.Potri, lapack.Geqrf, lapack.Orgqr,
		lapack.Ormqr, lapack.Gesvd, lapack.Gesvdp, lapack.Gesvdj, lapack.Syevd, lapack.Sygvd, lapack.Geev, fft.RFFT, fft.Shift,
	} {
		fn := reflect.ValueOf(function)
		for range 60 {
			var args []reflect.Value
			for i := range fn.Type().NumIn() {
				if param := fn.Type().In(i); fn.Type().IsVariadic() && param.Kind() == reflect.Slice {
					args = append(args, argument(param.Elem()), argument(param.Elem()), argument(param.Elem()))
				} else {
					args = append(args, argument(param))
				}
			}
			for _, result := range fn.Call(args) {
				if closer, ok := result.Interface().(interface{ Close() error }); ok && !result.IsNil() {
					t.Cleanup(func() { assert.NoError(t, closer.Close()) })
				}
			}
			f.OK(f.Stream.Sync())
		}
	}
}
