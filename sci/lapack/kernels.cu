#include <gocuda/view.h>
#include <sci/types.h>

using gocuda::view;

SCI_FN i64 position() { return blockIdx.x * (i64)blockDim.x + threadIdx.x; }

// A pivot out of range would send the library outside the matrix, so it becomes no exchange.
template <class To, class From> SCI_FN void copy_pivots(view<To, 2> to, view<const From, 2> from) {
    i64 i = position(), n = to.extent(1);
    if (i >= to.size()) return;
    i64 pivot = from[i];
    to[i] = pivot >= 1 && pivot <= n ? pivot : i % n + 1;
}

__global__ void pivots_int64_int64(view<i64, 2> to, view<const i64, 2> from) { copy_pivots(to, from); }
__global__ void pivots_int32_int64(view<i32, 2> to, view<const i64, 2> from) { copy_pivots(to, from); }
__global__ void pivots_int64_int32(view<i64, 2> to, view<const i32, 2> from) { copy_pivots(to, from); }

// The columns of a conjugate pair hold the real and imaginary parts of the first one's eigenvector.
template <class T> SCI_FN void unpack(view<complex<T>, 3> vectors, view<const T, 3> packed, view<const complex<T>, 2> values) {
    i64 i = position(), n = values.extent(1);
    if (i >= vectors.size()) return;
    i64 matrix = i / n / n, row = i / n % n, col = i % n;
    T part = values(matrix, col).im, own = packed(matrix, row, col);
    if (part > 0 && col + 1 < n) vectors[i] = complex<T>(own, packed(matrix, row, col + 1));
    else if (part < 0 && col > 0) vectors[i] = complex<T>(packed(matrix, row, col - 1), -own);
    else vectors[i] = complex<T>(own);
}

__global__ void unpack_float32(view<c64, 3> vectors, view<const float, 3> packed, view<const c64, 2> values) {
    unpack(vectors, packed, values);
}

__global__ void unpack_float64(view<c128, 3> vectors, view<const double, 3> packed, view<const c128, 2> values) {
    unpack(vectors, packed, values);
}
