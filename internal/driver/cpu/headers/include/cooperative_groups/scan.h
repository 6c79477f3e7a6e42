// Prefix sums over a tile or coalesced group, and the operators that they and reduce take.
#pragma once

#include <cooperative_groups.h>

namespace cooperative_groups {
#define __GOCUDA_OPERATOR(name, result)                                                        \
    template <class _T> struct name { __GOCUDA_INLINE _T operator()(_T a, _T b) const { return result; } };
__GOCUDA_OPERATOR(plus, a + b)
__GOCUDA_OPERATOR(less, b < a ? b : a)
__GOCUDA_OPERATOR(greater, a < b ? b : a)
__GOCUDA_OPERATOR(bit_and, a & b)
__GOCUDA_OPERATOR(bit_or, a | b)
__GOCUDA_OPERATOR(bit_xor, a ^ b)

template <class _T, class _Op = plus<_T>> __GOCUDA_INLINE auto inclusive_scan(const details::partition &group, _T v, _Op &&op = {}) {
    decltype(op(v, v)) total = v;
    for (unsigned distance = 1; distance < group.size(); distance *= 2) {
        auto before = group.shfl_up(total, distance);
        if (group.thread_rank() >= distance) total = op(total, before);
    }
    return total;
}

template <class _T, class _Op = plus<_T>> __GOCUDA_INLINE auto exclusive_scan(const details::partition &group, _T v, _Op &&op = {}) {
    auto before = group.shfl_up(cooperative_groups::inclusive_scan(group, v, op), 1);
    return group.thread_rank() == 0 ? decltype(before){} : before;
}

namespace details {
// Scans each warp of a wide tile, and folds in the totals of the warps before it.
template <bool _Inclusive, unsigned _Size, class _T, class _Op> __GOCUDA_INLINE auto scan_warps(const tile_base<_Size, true> &group, _T v, _Op &op) {
    partition warp = tile(group, 32);
    auto in_warp = cooperative_groups::inclusive_scan(warp, v, op), total = _Inclusive ? in_warp : warp.shfl_up(in_warp, 1);
    bool empty = !_Inclusive && warp.thread_rank() == 0;
    for (unsigned last = 31; last + 1 < _Size; last += 32) {
        auto before = group.shfl(in_warp, last);
        if (last < group.thread_rank()) total = empty ? before : op(total, before), empty = false;
    }
    return empty ? decltype(total){} : total;
}
} // namespace details

template <unsigned _Size, class _T, class _Op = plus<_T>>
__GOCUDA_INLINE auto inclusive_scan(const details::tile_base<_Size, true> &group, _T v, _Op &&op = {}) { return details::scan_warps<true>(group, v, op); }
template <unsigned _Size, class _T, class _Op = plus<_T>>
__GOCUDA_INLINE auto exclusive_scan(const details::tile_base<_Size, true> &group, _T v, _Op &&op = {}) { return details::scan_warps<false>(group, v, op); }
} // namespace cooperative_groups
