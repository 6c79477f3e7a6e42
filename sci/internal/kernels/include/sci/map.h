// The kernel that stores an expression's value at each index. Before this come the expression, the type Out,
// WIDTH, the elements that a thread takes, and RANK, the number of axes, unless the arrays are dense and aligned.
// An input may be the output itself, so a thread reads all its elements before it writes any.
#pragma once

#define PACK_PARAMETER(T, name) , const Pack<T, WIDTH> &name##_pack
#define PACK_ARGUMENT(T, name) , name##_pack
#define PACKED(T, name) , name##_pack.at[k]

SCI_FN Pack<Out, WIDTH> evaluate_pack(i64 first ARRAYS(PACK_PARAMETER) SCALARS(PARAMETER)) {
    Pack<Out, WIDTH> results;
#pragma unroll
    for (int k = 0; k < WIDTH; k++) results.at[k] = convert<Out>(evaluate(first + k ARRAYS(PACKED) SCALARS(ARGUMENT)));
    return results;
}

#ifndef RANK

#define POINTER(T, name) , const T *name
#define ELEMENT(T, name) , name[i]
#define LOAD_PACK(T, name) const Pack<T, WIDTH> name##_pack = *(const Pack<T, WIDTH> *)(name + first);

__global__ void elementwise(Out *out, i64 count ARRAYS(POINTER) SCALARS(PARAMETER)) {
    const i64 first = (i64(blockIdx.x) * blockDim.x + threadIdx.x) * WIDTH;
    if (first + WIDTH <= count) {
        ARRAYS(LOAD_PACK)
        *(Pack<Out, WIDTH> *)(out + first) = evaluate_pack(first ARRAYS(PACK_ARGUMENT) SCALARS(ARGUMENT));
    } else if (WIDTH > 1) {
#pragma unroll 1
        for (i64 i = first; i < count; i++) out[i] = convert<Out>(evaluate(i ARRAYS(ELEMENT) SCALARS(ARGUMENT)));
    }
}

#else

#include <sci/indexing.h>

#define VIEW(T, name) , gocuda::view<const T, RANK> name
#define LOAD_RUN(T, name) const Pack<T, WIDTH> name##_pack = load_run<WIDTH>(&place.of(name), name.strides[last], run);

// Each thread takes a run of the last axis, so it finds its place once, and arrays that are dense there move in packs.
__global__ void elementwise(gocuda::view<Out, RANK> out, i64 threads ARRAYS(VIEW) SCALARS(PARAMETER)) {
    constexpr int last = RANK - 1;
    const i64 thread = i64(blockIdx.x) * blockDim.x + threadIdx.x;
    if (thread >= threads) return;
    const i64 length = out.shape[last], runs = (length + WIDTH - 1) / WIDTH, row = quotient(thread, runs);
    Coordinates<RANK> place;
    place.set(out.shape, 0, last, row);
    place.at[last] = (thread - row * runs) * WIDTH;
    const i64 first = row * length + place.at[last];
    const int run = sci_min<i64>(WIDTH, length - place.at[last]);

    ARRAYS(LOAD_RUN)
    store_run(&place.of(out), out.strides[last], run, evaluate_pack(first ARRAYS(PACK_ARGUMENT) SCALARS(ARGUMENT)));
}

#endif
