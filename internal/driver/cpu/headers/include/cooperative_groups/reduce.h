// Reductions over a tile or coalesced group. Every thread gets the result.
#pragma once

#include <cooperative_groups/scan.h>

namespace cooperative_groups {
template <class _Group, class _T, class _Op> __GOCUDA_INLINE auto reduce(const _Group &group, _T v, _Op &&op) {
    return group.shfl(cooperative_groups::inclusive_scan(group, v, op), group.size() - 1);
}

// These store through an atomic or atomic_ref of <cuda/atomic>, or a plain pointer.
template <class _Group, class _Target, class _T, class _Op>
__GOCUDA_INLINE void reduce_store_async(const _Group &group, _Target *target, _T v, _Op &&op) {
    auto total = cooperative_groups::reduce(group, v, op);
    if (group.thread_rank() == 0) *target = total;
}

template <class _Group, class _Shared, class _T, class _Op>
__GOCUDA_INLINE auto reduce_store_async(const _Group &group, _Shared &&target, _T v, _Op &&op) -> decltype(target.store(v)) {
    cooperative_groups::reduce_store_async(group, &target, v, op);
}

template <class _Group, class _Shared, class _T, class _Op>
__GOCUDA_INLINE void reduce_update_async(const _Group &group, _Shared &&target, _T v, _Op &&op) {
    auto total = cooperative_groups::reduce(group, v, op);
    if (group.thread_rank() == 0) target.__update([&](auto old) { return op(old, total); });
}
} // namespace cooperative_groups
