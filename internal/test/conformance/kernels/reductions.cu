// Reductions, scans and histograms.
#include <float.h>
#include <stdint.h>

#define FULL_MASK 0xffffffffu

__global__ void sum_tree(const float *in, float *sums, unsigned n) {
    extern __shared__ float partial[];
    unsigned tid = threadIdx.x, i = blockIdx.x * blockDim.x * 2 + tid;
    partial[tid] = (i < n ? in[i] : 0) + (i + blockDim.x < n ? in[i + blockDim.x] : 0);
    __syncthreads();
    for (unsigned s = blockDim.x / 2; s > 0; s >>= 1) {
        if (tid < s) partial[tid] += partial[tid + s];
        __syncthreads();
    }
    if (tid == 0) sums[blockIdx.x] = partial[0];
}

template <typename T> __device__ __forceinline__ T warp_sum(T v) {
#pragma unroll
    for (int offset = warpSize / 2; offset > 0; offset /= 2) v += __shfl_down_sync(FULL_MASK, v, offset);
    return v;
}

template <typename T> __device__ T block_sum(T v) {
    static __shared__ T warps[32];
    int lane = threadIdx.x % warpSize, warp = threadIdx.x / warpSize;
    v = warp_sum(v);
    if (lane == 0) warps[warp] = v;
    __syncthreads();
    return warp == 0 ? warp_sum(lane < blockDim.x / warpSize ? warps[lane] : T(0)) : v;
}

template <typename T> __global__ void dot(const T *__restrict__ x, const T *__restrict__ y, T *result, size_t n) {
    T sum = 0;
    for (size_t i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += blockDim.x * gridDim.x) sum += x[i] * y[i];
    sum = block_sum(sum);
    if (threadIdx.x == 0) atomicAdd(result, sum);
}

__device__ unsigned blocks_done = 0;

// The last block to finish adds up the others' results.
__global__ void sum_single_pass(const int *in, volatile int *partial, int *total, int n) {
    __shared__ bool last;
    int i = blockIdx.x * blockDim.x + threadIdx.x, sum = block_sum(i < n ? in[i] : 0);
    if (threadIdx.x == 0) {
        partial[blockIdx.x] = sum;
        __threadfence();
        last = atomicInc(&blocks_done, gridDim.x - 1) == gridDim.x - 1;
    }
    __syncthreads();
    if (!last) return;
    sum = block_sum(threadIdx.x < gridDim.x ? partial[threadIdx.x] : 0);
    if (threadIdx.x == 0) *total = sum;
}

struct Best { float value; int index; };

__global__ void argmax_rows(const float *in, Best *best, int cols) {
    Best mine = {-FLT_MAX, -1};
    for (int c = threadIdx.x; c < cols; c += 32)
        if (in[blockIdx.x * cols + c] > mine.value) mine = {in[blockIdx.x * cols + c], c};
    for (int mask = 16; mask; mask >>= 1) {
        Best other = {__shfl_xor_sync(FULL_MASK, mine.value, mask), __shfl_xor_sync(FULL_MASK, mine.index, mask)};
        if (other.value > mine.value) mine = other;
    }
    if (threadIdx.x == 0) best[blockIdx.x] = mine;
}

__global__ void max_by_cas(const float *in, float *result, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    int *address = reinterpret_cast<int *>(result), old = *address, assumed;
    do {
        assumed = old;
        old = atomicCAS(address, assumed, __float_as_int(fmaxf(in[i], __int_as_float(assumed))));
    } while (assumed != old);
}

// Gives the minimum, the maximum and how many are negative.
__global__ void integer_stats(const int *in, int *stats) {
    int v = in[blockIdx.x * blockDim.x + threadIdx.x];
    int low = __reduce_min_sync(FULL_MASK, v), high = __reduce_max_sync(FULL_MASK, v), negative = __syncthreads_count(v < 0);
    if ((threadIdx.x & 31) == 0) {
        atomicMin(&stats[0], low);
        atomicMax(&stats[1], high);
    }
    if (threadIdx.x == 0) atomicAdd(&stats[2], negative);
}

__global__ void scan_double_buffered(const int *in, int *out) {
    __shared__ int buffer[2][256];
    int t = threadIdx.x, from = 0;
    buffer[0][t] = in[blockIdx.x * 256 + t];
    __syncthreads();
    for (int d = 1; d < 256; d *= 2, from ^= 1) {
        buffer[from ^ 1][t] = buffer[from][t] + (t >= d ? buffer[from][t - d] : 0);
        __syncthreads();
    }
    out[blockIdx.x * 256 + t] = buffer[from][t];
}

#define PADDED(i) ((i) + ((i) >> 5))

__global__ void scan_work_efficient(const int *in, int *out, int n) {
    extern __shared__ int tree[];
    int t = threadIdx.x, stride = 1;
    tree[PADDED(t)] = in[t];
    tree[PADDED(t + n / 2)] = in[t + n / 2];
    for (int active = n / 2; active > 0; active /= 2, stride *= 2) {
        __syncthreads();
        if (t < active) tree[PADDED(stride * (2 * t + 2) - 1)] += tree[PADDED(stride * (2 * t + 1) - 1)];
    }
    if (t == 0) tree[PADDED(n - 1)] = 0;
    for (int active = 1; active < n; active *= 2) {
        stride /= 2;
        __syncthreads();
        if (t < active) {
            int &left = tree[PADDED(stride * (2 * t + 1) - 1)], &right = tree[PADDED(stride * (2 * t + 2) - 1)], sum = left + right;
            left = right;
            right = sum;
        }
    }
    __syncthreads();
    out[t] = tree[PADDED(t)];
    out[t + n / 2] = tree[PADDED(t + n / 2)];
}

__global__ void scan_in_eights(int *data) {
    int i = blockIdx.x * blockDim.x + threadIdx.x, v = data[i];
    for (int d = 1; d < 8; d <<= 1) {
        int before = __shfl_up_sync(FULL_MASK, v, d, 8);
        if ((threadIdx.x & 7) >= d) v += before;
    }
    data[i] = v;
}

// Each block takes a ticket, and waits for the running total of the block with the ticket before.
__global__ void scan_chained(const int *in, int *totals, int *flags) {
    __shared__ int ticket;
    if (threadIdx.x == 0) ticket = atomicAdd(&flags[0], 1);
    __syncthreads();
    int sum = block_sum(in[ticket * blockDim.x + threadIdx.x]);
    if (threadIdx.x != 0) return;
    if (ticket > 0) {
        while (atomicAdd(&flags[ticket], 0) == 0) {}
        __threadfence();
        sum += ((volatile int *)totals)[ticket - 1];
    }
    totals[ticket] = sum;
    __threadfence();
    atomicExch(&flags[ticket + 1], 1);
}

__global__ void histogram_private(const uint8_t *data, uint32_t *bins, int n) {
    __shared__ uint32_t local[256];
    for (int b = threadIdx.x; b < 256; b += blockDim.x) local[b] = 0;
    __syncthreads();
    for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += blockDim.x * gridDim.x) atomicAdd(&local[data[i]], 1);
    __syncthreads();
    for (int b = threadIdx.x; b < 256; b += blockDim.x)
        if (local[b]) atomicAdd(bins + b, local[b]);
}

__global__ void histogram_matched(const uint8_t *data, uint32_t *bins, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    unsigned live = __ballot_sync(FULL_MASK, i < n);
    if (i >= n) return;
    unsigned peers = __match_any_sync(live, data[i]);
    if (threadIdx.x % 32 == __ffs(peers) - 1) atomicAdd(&bins[data[i]], __popc(peers));
}

__global__ void filter_aggregated(const int *in, int *out, int *count, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n || in[i] <= 0) return;
    unsigned active = __activemask(), lane = threadIdx.x % 32;
    int leader = __ffs(active) - 1, base = 0;
    if (lane == leader) base = atomicAdd(count, __popc(active));
    out[__shfl_sync(active, base, leader) + __popc(active & ((1u << lane) - 1))] = in[i];
}
