#include <math.h>

// One warp a row.
__global__ void softmax(const float *in, float *out, int cols) {
    in += (size_t)blockIdx.x * cols;
    out += (size_t)blockIdx.x * cols;

    float largest = -INFINITY, sum = 0;
    for (int i = threadIdx.x; i < cols; i += warpSize) largest = fmaxf(largest, in[i]);
    for (int d = warpSize / 2; d > 0; d /= 2) largest = fmaxf(largest, __shfl_xor_sync(~0u, largest, d));
    for (int i = threadIdx.x; i < cols; i += warpSize) sum += expf(in[i] - largest);
    for (int d = warpSize / 2; d > 0; d /= 2) sum += __shfl_xor_sync(~0u, sum, d);
    for (int i = threadIdx.x; i < cols; i += warpSize) out[i] = expf(in[i] - largest) / sum;
}
