static_assert(CUDART_VERSION >= 12000, "it needs no header");

#include <cuda_runtime.h>
__device__ float brought_along() { return INFINITY + INT_MAX + uint(M_PI); }

#include <cuda.h>
static_assert(CUDA_VERSION >= 12000, "sources choose their code by it");

constexpr __device__ int at_least_one(int n) { return max(n, 1); }

static_assert(sizeof(cudaPitchedPtr) == 32 && sizeof(cudaExtent) == 24 && sizeof(cudaStream_t) == 8 && cudaSuccess == 0, "");

__global__ void jumps(int *out) {
    int i = threadIdx.x;
    if (i == 3) goto done;
    const int twice = 2 * i, more = at_least_one(twice) + 10;
    int *const slot = out + i;
    switch (i) {
    case 0:
        float scale = i < 1 ? 3 : 4;
        *slot = more * scale;
        break;
    default:
        const int *from = &more;
        *slot = *from;
    }
    return;
done:
    out[i] = -1;
}

// Each pair of warps reverses its own values, a different number of times.
__global__ void teams(int *out, unsigned count) {
    __shared__ int values[2][64];
    unsigned team = threadIdx.x / 64, rank = threadIdx.x % 64;
    int value = threadIdx.x;
    for (unsigned round = 0; round < 2 + team; round++) {
        values[team][rank] = value;
        __barrier_sync_count(1 + team, count);
        value = values[team][63 - rank];
        __barrier_sync_count(1 + team, count);
    }
    __barrier_sync(0);
    out[threadIdx.x] = value;
}

#ifdef __GOCUDA_CPU__ // NVRTC may have no headers to find.
#include <cooperative_groups.h>

template <unsigned N> __device__ unsigned never_instantiated() {
    namespace old = cooperative_groups::experimental;
    __shared__ old::block_tile_memory<4, N> memory;
    return old::tiled_partition<64>(old::this_thread_block(memory)).size();
}
#endif
