#include <gocuda/view.h>
#include <sci/types.h>

using gocuda::view;
typedef ELEMENT T;

// A block makes one tile of c. Each step is deep, so that few trips to memory lie end to end.
constexpr int TILE = 16, DEPTH = 64;

// op is 0 for the matrix, 1 for its transpose and 2 for its conjugate transpose.
SCI_FN T element(const view<const T, 2> &m, int op, int i, int j) {
    T x = op ? m(j, i) : m(i, j);
    return op == 2 ? sci_conj(x) : x;
}

template <class R> SCI_FN R scalar(c128 z, R) { return z.re; }
template <class R> SCI_FN complex<R> scalar(c128 z, complex<R>) { return complex<R>(z.re, z.im); }

__global__ void gemm(view<T, 2> c, view<const T, 2> a, view<const T, 2> b, int opA, int opB, int k, c128 alpha, c128 beta) {
    __shared__ T left[TILE][DEPTH + 1], right[DEPTH][TILE];
    int x = threadIdx.x, y = threadIdx.y, row = blockIdx.y * TILE + y, col = blockIdx.x * TILE + x;
    bool hasRow = row < c.extent(0), hasCol = col < c.extent(1);
    T sum = T(0);
    // As in BLAS, a zero factor means that its operands are not read.
    for (int start = 0; start < k && alpha != c128(0); start += DEPTH) {
#pragma unroll
        for (int i = 0; i < DEPTH; i += TILE) {
            left[y][i + x] = hasRow && start + i + x < k ? element(a, opA, row, start + i + x) : T(0);
            right[i + y][x] = hasCol && start + i + y < k ? element(b, opB, start + i + y, col) : T(0);
        }
        __syncthreads();
#pragma unroll 16
        for (int i = 0; i < DEPTH; i++) sum = sum + left[y][i] * right[i][x];
        __syncthreads();
    }
    if (!hasRow || !hasCol) return;
    sum = scalar(alpha, sum) * sum;
    c(row, col) = beta == c128(0) ? sum : sum + scalar(beta, sum) * c(row, col);
}
