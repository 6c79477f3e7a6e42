// Dense and sparse linear algebra, and stencils.
#include <cuComplex.h>

constexpr int TILE = 16;

__global__ void matmul_tiled(const float *A, const float *B, float *C, int M, int N, int K) {
    __shared__ float As[TILE][TILE], Bs[TILE][TILE];
    const int tx = threadIdx.x, ty = threadIdx.y, row = blockIdx.y * TILE + ty, col = blockIdx.x * TILE + tx;
    float sum = 0.0f;
    for (int k0 = 0; k0 < K; k0 += TILE) {
        As[ty][tx] = row < M && k0 + tx < K ? A[row * K + k0 + tx] : 0.0f;
        Bs[ty][tx] = col < N && k0 + ty < K ? B[(k0 + ty) * N + col] : 0.0f;
        __syncthreads();
        for (int k = 0; k < TILE; ++k) sum += As[ty][k] * Bs[k][tx];
        __syncthreads();
    }
    if (row < M && col < N) C[row * N + col] = sum;
}

#define FLOAT4(x) (reinterpret_cast<float4 *>(&(x))[0])

// Each thread keeps a 4 by 4 patch of C in registers.
template <int BM, int BK>
__global__ void __launch_bounds__(BM * BM / 16) matmul_registers(float *A, float *B, float *C, int M, int N, int K) {
    static_assert(BM * BK / 4 == BM * BM / 16, "each thread loads one float4 of each tile");
    __shared__ __align__(16) float As[BK][BM], Bs[BK][BM];
    const int t = threadIdx.x, row = t / (BM / 4) * 4, col = t % (BM / 4) * 4;
    float patch[4][4] = {};
    for (int k0 = 0; k0 < K; k0 += BK) {
        const int m = t / (BK / 4), k = t % (BK / 4) * 4;
        float4 a = FLOAT4(A[(blockIdx.y * BM + m) * K + k0 + k]);
        As[k][m] = a.x, As[k + 1][m] = a.y, As[k + 2][m] = a.z, As[k + 3][m] = a.w;
        FLOAT4(Bs[row / 4][col]) = FLOAT4(B[(k0 + row / 4) * N + blockIdx.x * BM + col]);
        __syncthreads();
#pragma unroll 4
        for (int p = 0; p < BK; p++)
            for (int i = 0; i < 4; i++)
                for (int j = 0; j < 4; j++) patch[i][j] = fmaf(As[p][row + i], Bs[p][col + j], patch[i][j]);
        __syncthreads();
    }
    for (int i = 0; i < 4; i++)
        FLOAT4(C[(blockIdx.y * BM + row + i) * N + blockIdx.x * BM + col]) = make_float4(patch[i][0], patch[i][1], patch[i][2], patch[i][3]);
}

// B is transposed, and K counts bytes.
__global__ void matmul_int8(const signed char *A, const signed char *B, int *C, int N, int K) {
    const char4 *a = (const char4 *)(A + blockIdx.x * K), *b = (const char4 *)(B + threadIdx.x * K);
    int sum = 0;
    for (int k = 0; k < K / 4; k++) sum = __dp4a(a[k], b[k], sum);
    C[blockIdx.x * N + threadIdx.x] = sum;
}

extern "C" __global__ void transpose(const float *in, float *out, int rows, int cols) {
    __shared__ float tile[32][33];
    int x = blockIdx.x * 32 + threadIdx.x, y = blockIdx.y * 32 + threadIdx.y;
    for (int j = 0; j < 32; j += blockDim.y)
        if (x < cols && y + j < rows) tile[threadIdx.y + j][threadIdx.x] = in[(y + j) * cols + x];
    __syncthreads();
    x = blockIdx.y * 32 + threadIdx.x, y = blockIdx.x * 32 + threadIdx.y;
    for (int j = 0; j < 32; j += blockDim.y)
        if (x < rows && y + j < cols) out[(y + j) * rows + x] = tile[threadIdx.x][threadIdx.y + j];
}

namespace sparse {
__global__ void spmv_csr(int rows, const int *start, const int *column, const double *value, const double *x, double *y) {
    int row = (blockIdx.x * blockDim.x + threadIdx.x) / 32, lane = threadIdx.x & 31;
    if (row >= rows) return;
    double sum = 0;
    for (int j = start[row] + lane; j < start[row + 1]; j += 32) sum += value[j] * __ldg(&x[column[j]]);
    for (int d = 16; d; d /= 2) sum += __shfl_down_sync(~0u, sum, d);
    if (!lane) y[row] = sum;
}
} // namespace sparse

// One block factors a matrix in shared memory, leaving L in its lower triangle.
__global__ void cholesky(double *A) {
    __shared__ double L[TILE][TILE];
    const int i = threadIdx.y, j = threadIdx.x;
    L[i][j] = A[i * TILE + j];
    for (int k = 0; k < TILE; k++) {
        __syncthreads();
        if (i == k && j == k) L[k][k] = sqrt(L[k][k]);
        __syncthreads();
        if (j == k && i > k) L[i][k] /= L[k][k];
        __syncthreads();
        if (j > k && i >= j) L[i][j] -= L[i][k] * L[j][k];
    }
    A[i * TILE + j] = j <= i ? L[i][j] : 0;
}

__global__ void fft_radix2(cuFloatComplex *data, int bits) {
    extern __shared__ cuFloatComplex work[];
    const int n = 1 << bits, t = threadIdx.x;
    for (int i = t; i < n; i += n / 2) work[__brev(i) >> (32 - bits)] = data[i];
    for (int span = 1; span < n; span *= 2) {
        __syncthreads();
        int k = t & (span - 1), i = 2 * (t - k) + k;
        cuFloatComplex w;
        sincospif(-float(k) / span, &w.y, &w.x);
        cuFloatComplex even = work[i], odd = cuCmulf(w, work[i + span]);
        work[i] = cuCaddf(even, odd);
        work[i + span] = cuCsubf(even, odd);
    }
    __syncthreads();
    for (int i = t; i < n; i += n / 2) data[i] = work[i];
}

#define RADIUS 2
__constant__ float filter[2 * RADIUS + 1][2 * RADIUS + 1];

__global__ void convolve2d(const float *in, float *out, int width, int height) {
    __shared__ float halo[TILE + 2 * RADIUS][TILE + 2 * RADIUS];
    const int x0 = blockIdx.x * TILE, y0 = blockIdx.y * TILE;
    for (int j = threadIdx.y; j < TILE + 2 * RADIUS; j += TILE)
        for (int i = threadIdx.x; i < TILE + 2 * RADIUS; i += TILE)
            halo[j][i] = in[min(max(y0 + j - RADIUS, 0), height - 1) * width + min(max(x0 + i - RADIUS, 0), width - 1)];
    __syncthreads();
    if (x0 + threadIdx.x >= width || y0 + threadIdx.y >= height) return;
    float sum = 0;
    for (int j = 0; j <= 2 * RADIUS; j++)
        for (int i = 0; i <= 2 * RADIUS; i++) sum += filter[j][i] * halo[threadIdx.y + j][threadIdx.x + i];
    out[(y0 + threadIdx.y) * width + x0 + threadIdx.x] = sum;
}

__global__ void laplacian3d(const double *u, double *out, int3 size) {
    const int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y, z = blockIdx.z * blockDim.z + threadIdx.z;
    if (x >= size.x || y >= size.y || z >= size.z) return;
    auto at = [=](int i, int j, int k) {
        return u[((z + k + size.z) % size.z * size.y + (y + j + size.y) % size.y) * size.x + (x + i + size.x) % size.x];
    };
    out[(z * size.y + y) * size.x + x] = at(1, 0, 0) + at(-1, 0, 0) + at(0, 1, 0) + at(0, -1, 0) + at(0, 0, 1) + at(0, 0, -1) - 6 * at(0, 0, 0);
}

__global__ void grayscale(const uchar4 *rgba, unsigned char *gray, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) {
        uchar4 p = rgba[i];
        gray[i] = (77 * p.x + 150 * p.y + 29 * p.z + 128) >> 8;
    }
}
