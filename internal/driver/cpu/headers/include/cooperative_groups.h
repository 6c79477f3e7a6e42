// Cooperative groups: the grid, the block, tiles and coalesced threads. There are no clusters.
#pragma once
#define _COOPERATIVE_GROUPS_H_

// NVIDIA's header brings these along, and kernels rely on that.
#include <cuda/std/type_traits>

namespace cooperative_groups {
namespace details {
enum class scope { warp, block, grid };

__GOCUDA_INLINE unsigned rank_in_block() { return (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x; }
__GOCUDA_INLINE unsigned lane() { return rank_in_block() % 32; }

// The lanes of the caller's tile, when the set lanes of parent are dealt out in order, size at a time.
__GOCUDA_INLINE unsigned tile_mask(unsigned parent, unsigned rank, unsigned size) {
    if (parent == ~0u) return ~0u >> (32 - size) << rank / size * size;
    unsigned mask = 0;
    for (unsigned i = 0; parent; i++, parent &= parent - 1)
        if (i / size == rank / size) mask |= parent & -parent;
    return mask;
}
} // namespace details

// Any group, with its kind known only at run time.
class thread_group {
  public:
    __GOCUDA_INLINE thread_group(details::scope scope, unsigned long long size, unsigned long long rank, unsigned mask = ~0u)
        : __scope(scope), __mask(mask), __size(size), __rank(rank) {}

    __GOCUDA_INLINE unsigned long long size() const { return __size; }
    __GOCUDA_INLINE unsigned long long num_threads() const { return __size; }
    __GOCUDA_INLINE unsigned long long thread_rank() const { return __rank; }
    __GOCUDA_INLINE void sync() const {
        if (__scope == details::scope::warp) __syncwarp(__mask);
        else if (__scope == details::scope::block) __syncthreads();
        else __gocuda_grid_sync();
    }

    details::scope __scope;
    unsigned __mask;
    unsigned long long __size, __rank;
};

class thread_block : public thread_group {
  public:
    struct arrival_token {};

    __GOCUDA_INLINE thread_block() : thread_group(details::scope::block, size(), thread_rank()) {}

    static __GOCUDA_INLINE void sync() { __syncthreads(); }
    static __GOCUDA_INLINE arrival_token barrier_arrive() { return {}; }
    static __GOCUDA_INLINE void barrier_wait(arrival_token &&) { sync(); }
    static __GOCUDA_INLINE unsigned size() { return blockDim.x * blockDim.y * blockDim.z; }
    static __GOCUDA_INLINE unsigned num_threads() { return size(); }
    static __GOCUDA_INLINE unsigned thread_rank() { return details::rank_in_block(); }
    static __GOCUDA_INLINE dim3 group_index() { return dim3(blockIdx.x, blockIdx.y, blockIdx.z); }
    static __GOCUDA_INLINE dim3 thread_index() { return dim3(threadIdx.x, threadIdx.y, threadIdx.z); }
    static __GOCUDA_INLINE dim3 dim_threads() { return dim3(blockDim.x, blockDim.y, blockDim.z); }
    static __GOCUDA_INLINE dim3 group_dim() { return dim_threads(); }
};

class grid_group : public thread_group {
  public:
    struct arrival_token {};

    __GOCUDA_INLINE grid_group() : thread_group(details::scope::grid, size(), thread_rank()) {}

    static __GOCUDA_INLINE bool is_valid() { return true; }
    static __GOCUDA_INLINE void sync() { __gocuda_grid_sync(); }
    static __GOCUDA_INLINE arrival_token barrier_arrive() { return {}; }
    static __GOCUDA_INLINE void barrier_wait(arrival_token &&) { sync(); }
    static __GOCUDA_INLINE unsigned long long num_blocks() { return 1ull * gridDim.x * gridDim.y * gridDim.z; }
    static __GOCUDA_INLINE unsigned long long block_rank() { return (1ull * blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x; }
    static __GOCUDA_INLINE unsigned long long size() { return num_blocks() * thread_block::size(); }
    static __GOCUDA_INLINE unsigned long long num_threads() { return size(); }
    static __GOCUDA_INLINE unsigned long long thread_rank() { return block_rank() * thread_block::size() + thread_block::thread_rank(); }
    static __GOCUDA_INLINE dim3 block_index() { return thread_block::group_index(); }
    static __GOCUDA_INLINE dim3 dim_blocks() { return dim3(gridDim.x, gridDim.y, gridDim.z); }
    static __GOCUDA_INLINE dim3 group_dim() { return dim_blocks(); }
    static __GOCUDA_INLINE dim3 dim_threads() { return dim3(gridDim.x * blockDim.x, gridDim.y * blockDim.y, gridDim.z * blockDim.z); }
    static __GOCUDA_INLINE dim3 thread_index() {
        return dim3(blockIdx.x * blockDim.x + threadIdx.x, blockIdx.y * blockDim.y + threadIdx.y, blockIdx.z * blockDim.z + threadIdx.z);
    }
};

namespace details {
// A part of a larger group.
class partition : public thread_group {
  public:
    __GOCUDA_INLINE partition(thread_group group, unsigned index, unsigned count) : thread_group(group), __index(index), __count(count) {}

    __GOCUDA_INLINE unsigned size() const { return unsigned(__size); }
    __GOCUDA_INLINE unsigned num_threads() const { return size(); }
    __GOCUDA_INLINE unsigned thread_rank() const { return unsigned(__rank); }
    __GOCUDA_INLINE unsigned meta_group_rank() const { return __index; }
    __GOCUDA_INLINE unsigned meta_group_size() const { return __count; }

    template <class _T> __GOCUDA_INLINE _T shfl_up(_T v, unsigned delta) const { return __exchange(v, delta <= __rank ? __rank - delta : __rank); }
    template <class _T> __GOCUDA_INLINE _T shfl_down(_T v, unsigned delta) const { return __exchange(v, __rank + delta < __size ? __rank + delta : __rank); }
    template <class _T> __GOCUDA_INLINE _T shfl_xor(_T v, unsigned bits) const { return __exchange(v, (__rank ^ bits) < __size ? __rank ^ bits : __rank); }
    template <class _T> __GOCUDA_INLINE _T shfl(_T v, unsigned rank) const { return __exchange(v, rank % __size); }

    __GOCUDA_INLINE int any(int predicate) const { return __any_sync(__mask, predicate); }
    __GOCUDA_INLINE int all(int predicate) const { return __all_sync(__mask, predicate); }
    __GOCUDA_INLINE unsigned ballot(int predicate) const { return __by_rank(__ballot_sync(__mask, predicate)); }
    template <class _T> __GOCUDA_INLINE unsigned match_any(_T v) const { return __by_rank(__match_any_sync(__mask, v)); }
    template <class _T> __GOCUDA_INLINE unsigned match_all(_T v, int &same) const { return __by_rank(__match_all_sync(__mask, v, &same)); }

  private:
    unsigned __index, __count;

    __GOCUDA_INLINE unsigned __by_rank(unsigned lanes) const {
        unsigned ranks = 0;
        for (unsigned rest = __mask, i = 0; rest; rest &= rest - 1, i++) ranks |= unsigned((lanes & rest & -rest) != 0) << i;
        return ranks;
    }

    template <class _T> __GOCUDA_INLINE _T __exchange(_T v, unsigned long long rank) const {
        int source = __lane_of(unsigned(rank));
        unsigned words[(sizeof v + 3) / 4] = {};
        __builtin_memcpy(words, (const void *)&v, sizeof v);
        for (unsigned &word : words) word = __shfl_sync(__mask, word, source);
        __builtin_memcpy((void *)&v, words, sizeof v);
        return v;
    }

    __GOCUDA_INLINE int __lane_of(unsigned rank) const {
        unsigned first = __builtin_ctz(__mask), run = __mask >> first;
        return run & (run + 1) ? __fns(__mask, 0, rank + 1) : first + rank;
    }
};

__GOCUDA_INLINE thread_group lanes(unsigned mask) { return {scope::warp, unsigned(__popc(mask)), unsigned(__popc(mask & ((1u << lane()) - 1))), mask}; }

// A tile wider than a warp synchronises with the block's barrier, so all such tiles must make the same calls.
__GOCUDA_INLINE partition tile(const thread_group &parent, unsigned size) {
    unsigned rank = unsigned(parent.__rank), index = rank / size, count = unsigned((parent.__size + size - 1) / size);
    if (size > 32) return {{scope::block, size, rank % size}, index, count};
    return {lanes(tile_mask(parent.__mask, rank % 32, size)), index, count};
}

template <unsigned _Size, bool = (_Size > 32)> class tile_base : public partition {
  public:
    __GOCUDA_INLINE tile_base(const partition &group) : partition(group) {}
    __GOCUDA_INLINE void sync() const { __syncwarp(__mask); }
};

template <unsigned _Size> class tile_base<_Size, true> : public partition {
  public:
    __GOCUDA_INLINE tile_base(const partition &group) : partition(group) {}
    __GOCUDA_INLINE void sync() const { __syncthreads(); }

    template <class _T> __GOCUDA_INLINE _T shfl(_T v, unsigned rank) const {
        __shared__ unsigned char slots[1024 / _Size][sizeof(_T)];
        if (thread_rank() == rank % _Size) __builtin_memcpy(slots[rank_in_block() / _Size], (const void *)&v, sizeof v);
        sync();
        __builtin_memcpy((void *)&v, slots[rank_in_block() / _Size], sizeof v);
        sync();
        return v;
    }

    __GOCUDA_INLINE int any(int predicate) const {
        int in_warp = __any_sync(~0u, predicate), found = 0;
        for (unsigned first = 0; first < _Size; first += 32) found |= shfl(in_warp, first);
        return found;
    }
    __GOCUDA_INLINE int all(int predicate) const { return !any(!predicate); }
};
} // namespace details

class coalesced_group : public details::partition {
  public:
    __GOCUDA_INLINE explicit coalesced_group(const details::partition &group) : partition(group) {}
    __GOCUDA_INLINE void sync() const { __syncwarp(__mask); }
};

template <unsigned _Size, class _Parent = void> class thread_block_tile : public thread_block_tile<_Size, void> {
  public:
    __GOCUDA_INLINE explicit thread_block_tile(const details::partition &group) : thread_block_tile<_Size, void>(group) {}
};

template <unsigned _Size> class thread_block_tile<_Size, void> : public details::tile_base<_Size> {
    static_assert(_Size > 0 && _Size <= 1024 && (_Size & (_Size - 1)) == 0, "a tile's size is a power of two, up to 1024");

  public:
    __GOCUDA_INLINE explicit thread_block_tile(const details::partition &group) : details::tile_base<_Size>(group) {}
    static __GOCUDA_INLINE constexpr unsigned size() { return _Size; }
    static __GOCUDA_INLINE constexpr unsigned num_threads() { return _Size; }
    static __GOCUDA_INLINE unsigned thread_rank() { return details::rank_in_block() % _Size; }
};

template <unsigned _MaxBlockSize = 1024> struct block_tile_memory { char __unused; };

__GOCUDA_INLINE grid_group this_grid() { return {}; }
__GOCUDA_INLINE thread_block this_thread_block() { return {}; }
template <unsigned _MaxBlockSize> __GOCUDA_INLINE thread_block this_thread_block(block_tile_memory<_MaxBlockSize> &) { return {}; }
__GOCUDA_INLINE thread_block_tile<1> this_thread() { return thread_block_tile<1>(details::tile(thread_block(), 1)); }
__GOCUDA_INLINE coalesced_group coalesced_threads(int line = __builtin_LINE()) { return coalesced_group({details::lanes(__activemask(line)), 0, 1}); }

template <unsigned _Size, class _Parent> __GOCUDA_INLINE thread_block_tile<_Size, _Parent> tiled_partition(const _Parent &parent) {
    return thread_block_tile<_Size, _Parent>(details::tile(parent, _Size));
}
__GOCUDA_INLINE thread_group tiled_partition(const thread_group &parent, unsigned size) { return details::tile(parent, size); }
__GOCUDA_INLINE coalesced_group tiled_partition(const coalesced_group &parent, unsigned size) {
    unsigned rank = parent.thread_rank();
    return coalesced_group({details::lanes(details::tile_mask(parent.__mask, rank, size)), rank / size, (parent.size() + size - 1) / size});
}

template <class _Label> __GOCUDA_INLINE coalesced_group labeled_partition(const details::partition &parent, _Label label) {
    unsigned mask = __match_any_sync(parent.__mask, (unsigned long long)label), first = mask & -mask;
    unsigned leaders = __ballot_sync(parent.__mask, first == 1u << details::lane());
    return coalesced_group({details::lanes(mask), unsigned(__popc(leaders & (first - 1))), unsigned(__popc(leaders))});
}

__GOCUDA_INLINE coalesced_group binary_partition(const details::partition &parent, bool predicate) {
    unsigned chosen = __ballot_sync(parent.__mask, predicate), others = parent.__mask & ~chosen;
    bool split = chosen && others;
    return coalesced_group({details::lanes(predicate ? chosen : others), split && predicate, 1u + split});
}

template <class _Group> __GOCUDA_INLINE void sync(const _Group &group) { group.sync(); }
template <class _Group> __GOCUDA_INLINE void synchronize(const _Group &group) { group.sync(); }
template <class _Group> __GOCUDA_INLINE auto thread_rank(const _Group &group) { return group.thread_rank(); }
template <class _Group> __GOCUDA_INLINE auto group_size(const _Group &group) { return group.size(); }

template <class _Group, class _Fn, class... _Args> __GOCUDA_INLINE void invoke_one(const _Group &group, _Fn &&fn, _Args &&...args) {
    if (group.thread_rank() == 0) fn(static_cast<_Args &&>(args)...);
}

template <class _Group, class _Fn, class... _Args> __GOCUDA_INLINE auto invoke_one_broadcast(const _Group &group, _Fn &&fn, _Args &&...args) {
    decltype(group.shfl(fn(static_cast<_Args &&>(args)...), 0)) result{};
    if (group.thread_rank() == 0) result = fn(static_cast<_Args &&>(args)...);
    return group.shfl(result, 0);
}

// CUDA 11's names for wide tiles. NVRTC overlooks them in a template that nothing instantiates, and g++ does not.
namespace experimental {
template <unsigned _Bytes = 8, unsigned _MaxBlockSize = 1024> using block_tile_memory = cooperative_groups::block_tile_memory<_MaxBlockSize>;
using cooperative_groups::this_thread_block;
using cooperative_groups::tiled_partition;
} // namespace experimental
} // namespace cooperative_groups
