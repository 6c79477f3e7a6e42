#include <cooperative_groups.h>

constexpr unsigned FULL = 0xffffffff;

// Each lane writes a row of results, which the test works out again.
__global__ void warp_ops(const int *in, int *out, int width, int operand) {
    int v = in[threadIdx.x], lane = threadIdx.x % 32, same, *row = out + 16 * threadIdx.x;
    *row++ = __shfl_sync(FULL, v, operand, width);
    *row++ = __shfl_up_sync(FULL, double(v), operand, width);
    *row++ = __shfl_down_sync(FULL, float(v), operand, width);
    *row++ = __shfl_xor_sync(FULL, v * (1ll << 32), operand, width) >> 32;
    *row++ = __ballot_sync(FULL, v & 2);
    *row++ = __any_sync(FULL, v == 3) + 2 * __all_sync(FULL, v > -4) + 4 * __uni_sync(FULL, v < 100);
    *row++ = __match_any_sync(FULL, v);
    *row++ = __match_all_sync(FULL, v / 100, &same) + same;
    *row++ = __reduce_add_sync(FULL, v);
    *row++ = __reduce_min_sync(FULL, v);
    *row++ = __reduce_max_sync(FULL, unsigned(v));
    *row++ = __reduce_xor_sync(FULL, unsigned(v));
    *row++ = __reduce_and_sync(FULL, unsigned(v | 8)) ^ __reduce_or_sync(FULL, unsigned(v & 3));
    if (lane % 2) *row++ = __shfl_sync(0xaaaaaaaa, v, 1);
    else *row++ = __reduce_max_sync(0x55555555, v);
    if (lane % 3 == 0) *row = __activemask();
    *++row = __activemask();
}

__global__ void barrier_votes(int *out) {
    if (threadIdx.x < 17) return;
    int count = __syncthreads_count(threadIdx.x % 2), all = __syncthreads_and(threadIdx.x >= 17), any = __syncthreads_or(threadIdx.x > 99);
    unsigned lanes = __ballot_sync(FULL, 1);
    if (threadIdx.x == 17) out[0] = count, out[1] = all, out[2] = any, out[3] = lanes;
}

__global__ void atomics(int *i, float *f, double *d) {
    int t = blockIdx.x * blockDim.x + threadIdx.x;
    unsigned *u = (unsigned *)i;
    atomicAdd(i + 0, t), atomicSub_system(i + 1, 1), atomicMin(i + 2, -t), atomicMax(i + 3, t), atomicOr(i + 4, 1 << t % 20);
    atomicXor(u + 5, t + 1), atomicInc(u + 6, 99), atomicDec(u + 7, 99), atomicAdd((unsigned long long *)(i + 8), 1ull << 32);
    atomicAdd(i + 11, atomicExch(i + 10, 1));
    for (int seen = 0, old; (old = atomicCAS(i + 12, seen, seen + 2)) != seen;) seen = old;
    atomicAdd(f, 0.5f), atomicAdd((float2 *)f, make_float2(1, 2));
    __nv_atomic_fetch_add(d, 0.25, __NV_ATOMIC_RELEASE, __NV_THREAD_SCOPE_DEVICE);
}

// The idioms from here on are safe on a GPU, so none may be taken for a race or hang. Each gives 2016 for 64 threads.

__global__ void lock_step(int *out) {
    __shared__ int s[64];
    int t = threadIdx.x;
    s[t] = t;
    __syncthreads();
    if (t >= 32) return;
    volatile int *v = s;
    for (int step = 32; step; step /= 2) v[t] += v[t + step];
    if (t == 0) *out = s[0];
}

__global__ void warp_sync(int *out) {
    __shared__ int s[64];
    int t = threadIdx.x;
    s[t] = t;
    for (unsigned step = 1; step < 32; step *= 2) {
        unsigned pair = 1u << t % 32 | 1u << (t ^ step) % 32;
        if (t % step) break;
        __syncwarp(pair);
        if (t % (2 * step) == 0) s[t] += s[t + step];
    }
    __syncthreads();
    if (t == 0) *out = s[0] + s[32];
}

__global__ void same_value(int *out) {
    __shared__ int total;
    __shared__ unsigned char own[64];
    total = 2016;
    own[threadIdx.x] = total;
    __syncthreads();
    *out = total + own[63 - threadIdx.x] - 2016 % 256;
}

__global__ void locked(int *out) {
    __shared__ int lock, total;
    if (threadIdx.x == 0) lock = total = 0;
    __syncthreads();
    while (atomicCAS(&lock, 0, 1)) {}
    total += threadIdx.x;
    __nanosleep(10);
    __threadfence_block();
    atomicExch(&lock, 0);
    __syncthreads();
    *out = total;
}

__global__ void guarded_atomics(int *out) {
    __shared__ int best, sum;
    if (threadIdx.x == 63) best = sum = 0;
    __syncthreads();
    if (int(threadIdx.x) > best) atomicMax_block(&best, threadIdx.x);
    for (int seen = sum, old; (old = atomicCAS(&sum, seen, seen + threadIdx.x)) != seen;) seen = old;
    __syncthreads();
    *out = sum + best - 63;
}

__global__ void relay(int *out) {
    __shared__ volatile int turn;
    __shared__ int total;
    if (threadIdx.x == 0) turn = 63, total = 0;
    __syncthreads();
    while (turn != threadIdx.x) {}
    total += threadIdx.x;
    *out = total;
    __threadfence_block();
    turn = threadIdx.x - 1;
}

__global__ void heap(int *out) {
    __shared__ int *pieces[64];
    pieces[threadIdx.x] = new int[threadIdx.x + 1];
    pieces[threadIdx.x][threadIdx.x] = threadIdx.x;
    __syncthreads();
    int other = 63 - threadIdx.x;
    atomicAdd(out, pieces[other][other] + (malloc(1 << 30) != nullptr));
    delete[] pieces[other];
}

// Block 0 waits for all the others, which there may be more of than cores.
__global__ void waits_for_later_blocks(int *arrived) {
    atomicAdd(arrived, 1);
    while (atomicAdd(arrived, 0) < gridDim.x) {}
}

__global__ void rotate_grid(int *a, int *b, int rounds) {
    __shared__ int mine;
    int n = gridDim.x * blockDim.x, i = blockIdx.x * blockDim.x + threadIdx.x;
    mine = blockIdx.x;
    for (int round = 0; round < rounds; round++) {
        b[i] = a[(i + blockDim.x) % n];
        cooperative_groups::this_grid().sync();
        a[i] = b[i] + mine - blockIdx.x;
        cooperative_groups::this_grid().sync();
    }
}

__global__ void unwritten_shared(float *out) {
    __shared__ float s;
    out[blockIdx.x] = s;
    s = 1;
}

__global__ void wait_for(volatile int *flag) {
    while (!*flag) {}
}

__global__ void store(int *p, int value) { *p = value; }

__global__ void busy(long long nanoseconds) {
    for (long long start = clock64(); clock64() - start < nanoseconds;) {}
}
