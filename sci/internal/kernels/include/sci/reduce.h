// The kernels that reduce an expression over lines of `length` values. Before this come the expression, the types
// Out and Reducer, and one of:
//   ROWS:    dense arrays whose lines are rows, read in packs of WIDTH
//   COLUMNS: dense arrays of shape [outer, length, inner], of which a thread takes WIDTH adjacent lines
//   RANK:    strided arrays, whose first `inner` axes number the lines
// The grid's second axis splits the lines further. Its blocks then leave partial results for `finish`.
#pragma once

#include <sci/indexing.h>

static_assert(sizeof(Reducer) <= PARTIAL_BYTES, "the host allocates too little for a partial result");

// gather merges the reducers of a line's lanes, and leaves the whole with lane 0.
SCI_FN void gather(const Tile &tile, Reducer &mine) {
    __shared__ Reducer shared[Tile::threads];
    for (int half = tile.lanes / 2; half > 0; half /= 2) {
        if (tile.lane >= half && tile.lane < 2 * half) shared[threadIdx.x] = mine;
        __syncthreads();
        if (tile.lane < half) mine.merge(shared[threadIdx.x + half * tile.step]);
    }
}

#ifdef RANK
#define ARRAY(T, name) , gocuda::view<const T, RANK> name
#define ELEMENT(T, name) , place.of(name)
#else
#define ARRAY(T, name) , const T *name
#define DECLARE_PACKS(T, name) Pack<T, WIDTH> name##_packs[Count];
#define LOAD_PACK(T, name) name##_packs[u] = *(const Pack<T, WIDTH> *)(name + start + (i + u * stride) * pitch);
#define PACKED(T, name) , name##_packs[u].at[k]
#define ELEMENT(T, name) , name[start + i]

// add_packs adds the packs numbered i, i + stride and so on, all of which it loads before it uses any.
template <int Count> SCI_FN void add_packs(Reducer *reducers, i64 start, i64 pitch, i64 i, i64 stride ARRAYS(ARRAY) SCALARS(PARAMETER)) {
    ARRAYS(DECLARE_PACKS)
#pragma unroll
    for (int u = 0; u < Count; u++) {
        ARRAYS(LOAD_PACK)
    }
#pragma unroll
    for (int u = 0; u < Count; u++) {
#pragma unroll
        for (int k = 0; k < WIDTH; k++) {
#ifdef ROWS
            const i64 index = (i + u * stride) * WIDTH + k, line = 0;
#else
            const i64 index = i + u * stride, line = k;
#endif
            reducers[line].add(evaluate(index ARRAYS(PACKED) SCALARS(ARGUMENT)), index);
        }
    }
}
#endif

#ifdef COLUMNS
constexpr int lines_per_thread = WIDTH;
#else
constexpr int lines_per_thread = 1;
#endif

__global__ void __launch_bounds__(Tile::threads)
reduce(Out *out, void *partials, i64 lines, i64 length, i64 inner, int lanes, bool along, double divisor ARRAYS(ARRAY) SCALARS(PARAMETER)) {
    const Tile tile(lanes, along);
    const i64 line = tile.line * lines_per_thread, stride = i64(gridDim.y) * lanes;
    i64 i = i64(blockIdx.y) * lanes + tile.lane;
    Reducer reducers[lines_per_thread];
#pragma unroll
    for (int k = 0; k < lines_per_thread; k++) reducers[k].clear();

    if (line < lines) {
#ifdef RANK
        Coordinates<RANK> place;
        place.set(a0.shape, 0, inner, line);
        // With one reduced axis, the commonest case, the loop needs no division.
#pragma unroll 4
        for (; inner == RANK - 1 && i < length; i += stride) {
            place.at[RANK - 1] = i;
            reducers[0].add(evaluate(i ARRAYS(ELEMENT) SCALARS(ARGUMENT)), i);
        }
#pragma unroll 1
        for (; i < length; i += stride) {
            place.set(a0.shape, inner, RANK, i);
            reducers[0].add(evaluate(i ARRAYS(ELEMENT) SCALARS(ARGUMENT)), i);
        }
#else
#ifdef ROWS
        const i64 start = line * length, pitch = WIDTH, packs = length / WIDTH;
#else
        const i64 start = line / inner * length * inner + line % inner, pitch = inner, packs = length;
#endif
#pragma unroll 1
        for (; i + (BATCH - 1) * stride < packs; i += BATCH * stride)
            add_packs<BATCH>(reducers, start, pitch, i, stride ARRAYS(ARGUMENT) SCALARS(ARGUMENT));
#pragma unroll 1
        for (; i < packs; i += stride) add_packs<1>(reducers, start, pitch, i, stride ARRAYS(ARGUMENT) SCALARS(ARGUMENT));
#ifdef ROWS
        // The thread whose turn is next takes the values after the last whole pack.
        if (WIDTH > 1 && i == packs) {
#pragma unroll 1
            for (i *= WIDTH; i < length; i++) reducers[0].add(evaluate(i ARRAYS(ELEMENT) SCALARS(ARGUMENT)), i);
        }
#endif
#endif
    }

#pragma unroll
    for (int k = 0; k < lines_per_thread; k++) {
        if (k > 0) __syncthreads();
        gather(tile, reducers[k]);
        if (tile.lane != 0 || line >= lines) continue;
        if (gridDim.y == 1) out[line + k] = convert<Out>(reducers[k].result(divisor));
        else ((Reducer *)partials)[blockIdx.y * lines + line + k] = reducers[k];
    }
}

__global__ void __launch_bounds__(Tile::threads) finish(Out *out, const void *partials, i64 lines, int splits, int lanes, double divisor) {
    const Tile tile(lanes, false);
    Reducer mine;
    mine.clear();
    if (tile.line < lines) {
#pragma unroll 4
        for (int split = tile.lane; split < splits; split += lanes) mine.merge(((const Reducer *)partials)[split * lines + tile.line]);
    }
    gather(tile, mine);
    if (tile.lane == 0 && tile.line < lines) out[tile.line] = convert<Out>(mine.result(divisor));
}
