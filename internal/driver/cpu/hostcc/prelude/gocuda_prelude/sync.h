// Barriers, fences and the functions that a warp's lanes call together.
#pragma once

#include <gocuda_warp_op.h>

extern "C" {
// The low half of the result counts the true predicates, and the high half the threads.
unsigned long long __gocuda_barrier(int predicate);
unsigned long long __gocuda_warp(__gocuda_warp_op op, unsigned mask, unsigned long long value, int lane, int width);
unsigned __gocuda_active_mask(int line);
void __gocuda_named_barrier(unsigned id, unsigned count);
void __gocuda_fence();
}

__GOCUDA_ALWAYS void __syncthreads() { __gocuda_barrier(0); }
__GOCUDA_ALWAYS int __syncthreads_count(int predicate) { return int(__gocuda_barrier(predicate)); }
__GOCUDA_ALWAYS int __syncthreads_or(int predicate) { return __syncthreads_count(predicate) != 0; }
__GOCUDA_ALWAYS int __syncthreads_and(int predicate) { return __syncthreads_count(!predicate) == 0; }
__GOCUDA_ALWAYS void __barrier_sync(unsigned) { __syncthreads(); }
__GOCUDA_ALWAYS void __barrier_sync_count(unsigned id, unsigned count) { __gocuda_named_barrier(id, count); }

__GOCUDA_ALWAYS void __threadfence() { __gocuda_fence(); }
__GOCUDA_ALWAYS void __threadfence_block() { __gocuda_fence(); }
__GOCUDA_ALWAYS void __threadfence_system() { __gocuda_fence(); }

__GOCUDA_ALWAYS void __syncwarp(unsigned mask = ~0u) { __gocuda_warp(__gocuda_op_sync, mask, 0, 0, 32); }
__GOCUDA_ALWAYS unsigned __activemask(int line = __builtin_LINE()) { return __gocuda_active_mask(line); }

__GOCUDA_ALWAYS unsigned __ballot_sync(unsigned mask, int predicate) { return __gocuda_warp(__gocuda_op_ballot, mask, predicate != 0, 0, 32); }
__GOCUDA_ALWAYS int __any_sync(unsigned mask, int predicate) { return __ballot_sync(mask, predicate) != 0; }
__GOCUDA_ALWAYS int __all_sync(unsigned mask, int predicate) { return __ballot_sync(mask, !predicate) == 0; }
__GOCUDA_ALWAYS int __uni_sync(unsigned mask, int predicate) { return __gocuda_warp(__gocuda_op_match_all, mask, predicate != 0, 0, 32) != 0; }

#define __GOCUDA_SHUFFLE(T, Bits, name, op, Lane)                                              \
    __GOCUDA_ALWAYS T name(unsigned mask, T value, Lane lane, int width = 32) {                \
        return __builtin_bit_cast(T, (Bits)(__gocuda_warp(op, mask, __builtin_bit_cast(Bits, value), lane, width))); \
    }
#define __GOCUDA_EXCHANGES(T, Bits)                                                            \
    __GOCUDA_SHUFFLE(T, Bits, __shfl_sync, __gocuda_op_shuffle, int)                           \
    __GOCUDA_SHUFFLE(T, Bits, __shfl_up_sync, __gocuda_op_shuffle_up, unsigned)                \
    __GOCUDA_SHUFFLE(T, Bits, __shfl_down_sync, __gocuda_op_shuffle_down, unsigned)            \
    __GOCUDA_SHUFFLE(T, Bits, __shfl_xor_sync, __gocuda_op_shuffle_xor, int)                   \
    __GOCUDA_ALWAYS unsigned __match_any_sync(unsigned mask, T value) {                        \
        return __gocuda_warp(__gocuda_op_match_any, mask, __builtin_bit_cast(Bits, value), 0, 32); \
    }                                                                                          \
    __GOCUDA_ALWAYS unsigned __match_all_sync(unsigned mask, T value, int *same) {             \
        unsigned lanes = __gocuda_warp(__gocuda_op_match_all, mask, __builtin_bit_cast(Bits, value), 0, 32); \
        *same = lanes != 0;                                                                    \
        return lanes;                                                                          \
    }
__GOCUDA_EXCHANGES(int, unsigned)
__GOCUDA_EXCHANGES(unsigned, unsigned)
__GOCUDA_EXCHANGES(float, unsigned)
__GOCUDA_EXCHANGES(long, unsigned long long)
__GOCUDA_EXCHANGES(unsigned long, unsigned long long)
__GOCUDA_EXCHANGES(long long, unsigned long long)
__GOCUDA_EXCHANGES(unsigned long long, unsigned long long)
__GOCUDA_EXCHANGES(double, unsigned long long)

// Widened to 64 bits with its own sign, either type compares rightly as a signed number.
#define __GOCUDA_REDUCE(T, name)                                                               \
    __GOCUDA_ALWAYS T __reduce_##name##_sync(unsigned mask, T value) { return T(__gocuda_warp(__gocuda_op_##name, mask, (long long)value, 0, 32)); }
__GOCUDA_REDUCE(int, add) __GOCUDA_REDUCE(int, min) __GOCUDA_REDUCE(int, max)
__GOCUDA_REDUCE(unsigned, add) __GOCUDA_REDUCE(unsigned, min) __GOCUDA_REDUCE(unsigned, max)
__GOCUDA_REDUCE(unsigned, and) __GOCUDA_REDUCE(unsigned, or) __GOCUDA_REDUCE(unsigned, xor)
