// Finding the elements of strided arrays that share one shape.
#pragma once

#include <gocuda/view.h>
#include <sci/math.h>

// A GPU divides 32-bit numbers several times faster.
SCI_FN u64 quotient(u64 a, u64 b) { return a < b ? 0 : a >> 32 ? a / b : u32(a) / u32(b); }

template <int Rank> struct Coordinates {
    i64 at[Rank] = {};

    // set spreads a row-major position over the axes from first up to last.
    SCI_FN void set(const long long (&shape)[Rank], int first, int last, u64 position) {
#pragma unroll
        for (int axis = Rank - 1; axis >= 0; axis--) {
            if (axis < first || axis >= last) continue;
            u64 above = axis == first ? 0 : quotient(position, shape[axis]);
            at[axis] = position - above * shape[axis];
            position = above;
        }
    }

    template <class T> SCI_FN T &of(const gocuda::view<T, Rank> &array) const {
        i64 offset = 0;
#pragma unroll
        for (int axis = 0; axis < Rank; axis++) offset += at[axis] * array.strides[axis];
        return *(T *)((char *)array.data + offset);
    }
};

// A run is from 1 to N elements, stride bytes apart. It moves as a pack if it is whole, dense and aligned.
template <int N, class T> SCI_FN bool is_pack(const T *first, i64 stride, int run) {
    return run == N && stride == sizeof(T) && u64(first) % alignof(Pack<T, N>) == 0;
}

// load_run pads a short run with its first element.
template <int N, class T> SCI_FN Pack<T, N> load_run(const T *first, i64 stride, int run) {
    if (is_pack<N>(first, stride, run)) return *(const Pack<T, N> *)first;
    Pack<T, N> pack;
#pragma unroll
    for (int k = 0; k < N; k++) pack.at[k] = *(const T *)((const char *)first + (k < run ? k * stride : 0));
    return pack;
}

template <int N, class T> SCI_FN void store_run(T *first, i64 stride, int run, const Pack<T, N> &pack) {
    if (is_pack<N>(first, stride, run)) {
        *(Pack<T, N> *)first = pack;
        return;
    }
#pragma unroll
    for (int k = 0; k < N; k++)
        if (k < run) *(T *)((char *)first + k * stride) = pack.at[k];
}

// A Tile divides a block's threads among lines, such as the rows to be summed, with a power of two of lanes for each.
struct Tile {
    static constexpr int threads = 256;

    int lane, lanes;
    // step is the distance in threads between neighbouring lanes.
    int step;
    i64 line;

    // Threads that are adjacent should read adjacent memory, be it along a line or across lines.
    SCI_FN Tile(int lanes, bool along) : lanes(lanes) {
        int lines = threads / lanes, thread = threadIdx.x;
        lane = along ? thread % lanes : thread / lines;
        step = along ? 1 : lines;
        line = i64(blockIdx.x) * lines + (along ? thread / lanes : thread % lines);
    }
};
