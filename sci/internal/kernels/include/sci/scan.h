// The kernel for running totals and products along the middle axis of [outer, length, inner]. Before this come
// the types In, Out and Wide, and PRODUCT if it multiplies.
// The grid's second axis splits each line into chunks. The kernel then runs twice: first to find the total of
// each chunk, and then to write the results.
#pragma once

#include <sci/indexing.h>

#ifdef PRODUCT
SCI_FN Wide identity() { return Wide(1); }
SCI_FN Wide combine(Wide a, Wide b) { return a * b; }
#else
SCI_FN Wide identity() { return Wide(0); }
SCI_FN Wide combine(Wide a, Wide b) { return a + b; }
#endif

// before returns carry combined with the values of the earlier lanes, and adds those of all lanes to carry.
SCI_FN Wide before(const Tile &tile, Wide mine, Wide &carry) {
    __shared__ Wide shared[Tile::threads];
    Wide result = carry;
    if (tile.lanes == 1) {
        carry = combine(carry, mine);
        return result;
    }
    for (int distance = 1;; distance *= 2) {
        __syncthreads();
        shared[threadIdx.x] = mine;
        __syncthreads();
        if (distance == tile.lanes) break;
        if (tile.lane >= distance) mine = combine(shared[threadIdx.x - distance * tile.step], mine);
    }
    if (tile.lane > 0) result = combine(carry, shared[threadIdx.x - tile.step]);
    carry = combine(carry, shared[threadIdx.x + (tile.lanes - 1 - tile.lane) * tile.step]);
    return result;
}

__global__ void __launch_bounds__(Tile::threads)
scan(gocuda::view<Out, 3> out, gocuda::view<const In, 3> in, void *scratch, i64 chunk, int lanes, bool along, bool totals_only) {
    const Tile tile(lanes, along);
    const i64 inner = in.shape[2], lines = in.shape[0] * inner, outer = tile.line / inner, column = tile.line % inner;
    const i64 begin = blockIdx.y * chunk, end = sci_min(begin + chunk, in.shape[1]);
    const bool active = tile.line < lines;
    Wide *totals = (Wide *)scratch, carry = identity(), mine = identity();

    if (totals_only) {
#pragma unroll 4
        for (i64 i = begin + tile.lane; active && i < end; i += lanes) mine = combine(mine, convert<Wide>(load(in(outer, i, column))));
    } else {
        for (i64 earlier = tile.lane; active && earlier < blockIdx.y; earlier += lanes) mine = combine(mine, totals[earlier * lines + tile.line]);
    }
    if (gridDim.y > 1) before(tile, mine, carry);
    if (totals_only) {
        if (active && tile.lane == 0) totals[blockIdx.y * lines + tile.line] = carry;
        return;
    }

    for (i64 start = begin; start < end; start += lanes * BATCH) {
        const i64 first = start + tile.lane * BATCH;
        Wide running[BATCH];
#pragma unroll
        for (int k = 0; k < BATCH; k++) {
            running[k] = active && first + k < end ? convert<Wide>(load(in(outer, first + k, column))) : identity();
            if (k > 0) running[k] = combine(running[k - 1], running[k]);
        }
        const Wide earlier = before(tile, running[BATCH - 1], carry);
#pragma unroll
        for (int k = 0; k < BATCH; k++)
            if (active && first + k < end) out(outer, first + k, column) = convert<Out>(combine(earlier, running[k]));
    }
}
