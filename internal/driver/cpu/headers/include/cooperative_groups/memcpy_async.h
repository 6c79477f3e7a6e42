// Copies that a group makes together. Here each thread copies its share at once, and waiting is a barrier.
#pragma once

#include <cooperative_groups.h>

namespace cooperative_groups {
template <class _Group, class _T> __GOCUDA_INLINE void memcpy_async(const _Group &group, _T *dst, const _T *src, size_t bytes) {
    for (size_t i = group.thread_rank(); i < bytes; i += group.size()) ((char *)dst)[i] = ((const char *)src)[i];
}

template <class _Group, class _T>
__GOCUDA_INLINE void memcpy_async(const _Group &group, _T *dst, size_t dst_count, const _T *src, size_t src_count) {
    cooperative_groups::memcpy_async(group, dst, src, ::min(dst_count, src_count) * sizeof(_T));
}

template <class _Group> __GOCUDA_INLINE void wait(const _Group &group) { group.sync(); }
template <unsigned _Stages, class _Group> __GOCUDA_INLINE void wait_prior(const _Group &group) { group.sync(); }
} // namespace cooperative_groups
