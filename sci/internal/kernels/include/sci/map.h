// The kernel that stores an expression's value at each index. Before this come the expression, the type Out,
// and either WIDTH, the elements in a pack of dense arrays, or RANK, the axes of strided ones.
// An input may be the output itself, so a thread reads all its elements before it writes any.
#pragma once

#ifdef WIDTH

#define POINTER(T, name) , const T *name
#define ELEMENT(T, name) , name[i]
#define LOAD_PACK(T, name) const Pack<T, WIDTH> name##_pack = *(const Pack<T, WIDTH> *)(name + first);
#define PACKED(T, name) , name##_pack.at[k]

__global__ void elementwise(Out *out, i64 count ARRAYS(POINTER) SCALARS(PARAMETER)) {
    const i64 first = (i64(blockIdx.x) * blockDim.x + threadIdx.x) * WIDTH;
    if (first + WIDTH <= count) {
        ARRAYS(LOAD_PACK)
        Pack<Out, WIDTH> results;
#pragma unroll
        for (int k = 0; k < WIDTH; k++) results.at[k] = convert<Out>(evaluate(first + k ARRAYS(PACKED) SCALARS(ARGUMENT)));
        *(Pack<Out, WIDTH> *)(out + first) = results;
    } else if (WIDTH > 1) {
#pragma unroll 1
        for (i64 i = first; i < count; i++) out[i] = convert<Out>(evaluate(i ARRAYS(ELEMENT) SCALARS(ARGUMENT)));
    }
}

#else

#include <sci/indexing.h>

#define VIEW(T, name) , gocuda::view<const T, RANK> name
#define DECLARE_BATCH(T, name) T name##_batch[BATCH];
#define LOAD_BATCH(T, name) name##_batch[k] = place.of(name);
#define BATCHED(T, name) , name##_batch[k]

// Each thread takes BATCH elements, to keep enough loads in flight.
__global__ void elementwise(gocuda::view<Out, RANK> out, i64 count ARRAYS(VIEW) SCALARS(PARAMETER)) {
    const i64 first = i64(blockIdx.x) * blockDim.x * BATCH + threadIdx.x;
    Out *targets[BATCH];
    ARRAYS(DECLARE_BATCH)
#pragma unroll
    for (int k = 0; k < BATCH; k++) {
        if (first + k * blockDim.x >= count) continue;
        Coordinates<RANK> place;
        place.set(out.shape, 0, RANK, first + k * blockDim.x);
        targets[k] = &place.of(out);
        ARRAYS(LOAD_BATCH)
    }
#pragma unroll
    for (int k = 0; k < BATCH; k++) {
        const i64 i = first + k * blockDim.x;
        if (i < count) *targets[k] = convert<Out>(evaluate(i ARRAYS(BATCHED) SCALARS(ARGUMENT)));
    }
}

#endif
