// The kernels that move elements by index along the middle axis of [outer, length, inner]. Before this come the
// types Element and Index.
#pragma once

#include <sci/indexing.h>

// resolve brings any index into range, so that no kernel can fault. length is above zero.
SCI_FN i64 resolve(Index index, i64 length, bool clip) {
    if (Index(0) > index) return clip ? 0 : length - 1 - i64(~u64(i64(index)) % length);
    return u64(index) < u64(length) ? i64(index) : clip ? length - 1 : i64(u64(index) % length);
}

// Each thread has one element of picked, whose middle axis runs over the indices.
template <class Picked, class Whole, class Move>
SCI_FN void move(const Picked &picked, const Whole &whole, const gocuda::view<const Index, 1> &indices, bool clip, Move assign) {
    const i64 position = i64(blockIdx.x) * blockDim.x + threadIdx.x;
    if (position >= picked.size()) return;
    Coordinates<3> place;
    place.set(picked.shape, 0, 3, position);
    assign(place.of(picked), whole(place.at[0], resolve(indices(place.at[1]), whole.shape[1], clip), place.at[2]));
}

__global__ void take(gocuda::view<Element, 3> picked, gocuda::view<const Element, 3> whole, gocuda::view<const Index, 1> indices, bool clip) {
    move(picked, whole, indices, clip, [](Element &to, const Element &from) { to = from; });
}

__global__ void put(gocuda::view<const Element, 3> picked, gocuda::view<Element, 3> whole, gocuda::view<const Index, 1> indices, bool clip) {
    move(picked, whole, indices, clip, [](const Element &from, Element &to) { to = from; });
}
