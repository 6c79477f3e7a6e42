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

template <class T> SCI_FN T from_below(T x, int threads) { return __shfl_up_sync(0xffffffff, x, threads); }
SCI_FN c128 from_below(c128 z, int threads) { return {from_below(z.re, threads), from_below(z.im, threads)}; }

// before returns carry combined with the values of the earlier lanes, and adds those of all lanes to carry.
// A line's lanes within one warp form a group, so a line has at most eight groups.
SCI_FN Wide before(const Tile &tile, Wide mine, Wide &carry) {
    __shared__ Wide shared[Tile::threads];
    const int group = sci_min(tile.lanes, sci_max(32 / tile.step, 1)), member = tile.lane & (group - 1);
    for (int distance = 1; distance < group; distance *= 2) {
        const Wide below = from_below(mine, distance * tile.step);
        if (member >= distance) mine = combine(below, mine);
    }
    const Wide within = group > 1 ? from_below(mine, tile.step) : mine;
    __syncthreads();
    shared[threadIdx.x] = mine;
    __syncthreads();
    Wide result = carry;
    for (int last = group - 1; last < tile.lanes; last += group) {
        carry = combine(carry, shared[int(threadIdx.x) + (last - tile.lane) * tile.step]);
        if (last < tile.lane) result = carry;
    }
    return member > 0 ? combine(result, within) : result;
}

// running_totals combines the run that starts at element first of a line, as far as end.
SCI_FN void running_totals(Wide (&totals)[BATCH], const In *line, i64 stride, i64 first, i64 end) {
    Pack<In, BATCH> pack = {};
    if (first < end) pack = load_run<BATCH>((const In *)((const char *)line + first * stride), stride, sci_min<i64>(BATCH, end - first));
#pragma unroll
    for (int k = 0; k < BATCH; k++) {
        totals[k] = first + k < end ? convert<Wide>(load(pack.at[k])) : identity();
        if (k > 0) totals[k] = combine(totals[k - 1], totals[k]);
    }
}

__global__ void __launch_bounds__(Tile::threads)
scan(gocuda::view<Out, 3> out, gocuda::view<const In, 3> in, void *scratch, i64 chunk, int lanes, bool along, bool totals_only) {
    const Tile tile(lanes, along);
    const i64 inner = in.shape[2], lines = in.shape[0] * inner;
    const bool active = tile.line < lines;
    const i64 outer = active ? tile.line / inner : 0, column = tile.line % inner;
    // Threads with no line still take part in every barrier.
    const i64 begin = blockIdx.y * chunk, end = sci_min(begin + chunk, in.shape[1]), my_end = active ? end : 0;
    const In *line = &in(outer, 0, column);
    Wide *chunk_totals = (Wide *)scratch, carry = identity(), mine = identity(), totals[BATCH];

    if (totals_only) {
#pragma unroll 2
        for (i64 first = begin + tile.lane * BATCH; first < my_end; first += lanes * BATCH) {
            running_totals(totals, line, in.strides[1], first, my_end);
            mine = combine(mine, totals[BATCH - 1]);
        }
    } else {
        for (i64 earlier = tile.lane; active && earlier < blockIdx.y; earlier += lanes) mine = combine(mine, chunk_totals[earlier * lines + tile.line]);
    }
    if (gridDim.y > 1) before(tile, mine, carry);
    if (totals_only) {
        if (active && tile.lane == 0) chunk_totals[blockIdx.y * lines + tile.line] = carry;
        return;
    }

    for (i64 start = begin; start < end; start += lanes * BATCH) {
        const i64 first = start + tile.lane * BATCH;
        running_totals(totals, line, in.strides[1], first, my_end);
        const Wide earlier = before(tile, totals[BATCH - 1], carry);
        Pack<Out, BATCH> results;
#pragma unroll
        for (int k = 0; k < BATCH; k++) results.at[k] = convert<Out>(combine(earlier, totals[k]));
        if (first < my_end) store_run(&out(outer, first, column), out.strides[1], sci_min<i64>(BATCH, end - first), results);
    }
}
