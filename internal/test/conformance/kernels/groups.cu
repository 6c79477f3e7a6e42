// Cooperative groups, and the atomics of <cuda/atomic>.
#include <cooperative_groups.h>
#include <cooperative_groups/memcpy_async.h>
#include <cooperative_groups/reduce.h>
#include <cooperative_groups/scan.h>
#include <cuda/atomic>

namespace cg = cooperative_groups;

__device__ int group_sum(cg::thread_group g, int *scratch, int v) {
    for (int half = g.size() / 2; half > 0; half /= 2) {
        scratch[g.thread_rank()] = v;
        g.sync();
        if (g.thread_rank() < half) v += scratch[g.thread_rank() + half];
        g.sync();
    }
    return v;
}

// The same function sums a block, and then each tile of a size chosen at run time.
__global__ void sum_any_group(const int *in, int *block_sums, int *tile_sums, int tile_size) {
    __shared__ int scratch[128];
    cg::thread_block block = cg::this_thread_block();
    int i = cg::this_grid().thread_rank(), sum = group_sum(block, scratch, in[i]);
    if (block.thread_rank() == 0) block_sums[block.group_index().x] = sum;
    cg::thread_group tile = cg::tiled_partition(block, tile_size);
    sum = group_sum(tile, scratch + block.thread_rank() - tile.thread_rank(), in[i]);
    if (tile.thread_rank() == 0) tile_sums[i / tile_size] = sum;
}

template <int Size> __global__ void tile_collectives(const int *in, int *largest, int *inclusive, int *exclusive) {
    __shared__ cg::block_tile_memory<128> memory;
    auto block = cg::this_thread_block(memory);
    cg::thread_block_tile<Size> tile = cg::tiled_partition<Size>(block);
    int group = blockIdx.x * tile.meta_group_size() + tile.meta_group_rank(), i = group * tile.size() + tile.thread_rank();
    int most = cg::reduce(tile, in[i], cg::greater<int>());
    cg::invoke_one(tile, [&] { largest[group] = most; });
    inclusive[i] = cg::inclusive_scan(tile, in[i]);
    exclusive[i] = cg::exclusive_scan(tile, in[i], cg::plus<int>());
}

struct Moments { float count, mean, spread; };

__global__ void welford(const float *in, Moments *out) {
    auto warp = cg::tiled_partition<32>(cg::this_thread_block());
    Moments all = cg::reduce(warp, Moments{1, in[blockIdx.x * 32 + warp.thread_rank()], 0}, [](Moments a, Moments b) {
        float count = a.count + b.count, delta = b.mean - a.mean;
        return Moments{count, a.mean + delta * b.count / count, a.spread + b.spread + delta * delta * a.count * b.count / count};
    });
    if (warp.thread_rank() == 31) out[blockIdx.x] = all;
}

__global__ void tile_votes(const int *in, uint4 *out) {
    auto tile = cg::tiled_partition<8>(cg::tiled_partition<32>(cg::this_thread_block()));
    int v = in[threadIdx.x];
    out[threadIdx.x] = make_uint4(tile.ballot(v & 1), tile.match_any(v & 3), tile.shfl_down(v, 3), tile.shfl_xor(v, 5));
}

__global__ void filter_coalesced(const int *in, int *out, int *count, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n && in[i] > 0) {
        cg::coalesced_group active = cg::coalesced_threads();
        int base = cg::invoke_one_broadcast(active, [&] { return atomicAdd(count, active.size()); });
        out[base + active.thread_rank()] = in[i];
    }
}

// Each thread gets the sums of its warp's values with the same parity and the same remainder by 5, and its places there.
__global__ void partition_sums(const unsigned *in, uint4 *out) {
    auto warp = cg::tiled_partition<32>(cg::this_thread_block());
    unsigned v = in[threadIdx.x];
    auto parity = cg::binary_partition(warp, v & 1);
    auto remainder = cg::labeled_partition(warp, v % 5);
    out[threadIdx.x] = {cg::reduce(parity, v, cg::plus<unsigned>()), unsigned(parity.thread_rank()),
                        cg::reduce(remainder, v, cg::plus<unsigned>()), unsigned(remainder.thread_rank())};
}

__global__ void reverse_staged(const float *in, float *out) {
    __shared__ alignas(16) float stage[96];
    auto block = cg::this_thread_block();
    cg::memcpy_async(block, stage, in + blockIdx.x * 96, sizeof stage);
    cg::wait(block);
    out[blockIdx.x * 96 + threadIdx.x] = stage[95 - threadIdx.x];
}

__global__ void diffuse_grid(float *a, float *b, int rounds) {
    cg::grid_group grid = cg::this_grid();
    const int i = grid.thread_rank(), n = grid.size();
    for (int r = 0; r < 2 * rounds; r++) {
        const float *from = r % 2 ? b : a;
        (r % 2 ? a : b)[i] = (from[(i + n - 1) % n] + 2 * from[i] + from[(i + 1) % n]) / 4;
        cg::sync(grid);
    }
}

__global__ void atomic_refs(const int *in, int *sum, int *largest) {
    int v = in[cg::this_grid().thread_rank()];
    cuda::atomic_ref<int, cuda::thread_scope_device> total(*sum), most(*largest);
    cg::reduce_update_async(cg::tiled_partition<32>(cg::this_thread_block()), total, v, cg::plus<int>());
    most.fetch_max(v, cuda::memory_order_relaxed);
}
