// Atomic functions. The compiler turns each builtin into a call to the worker, where all are sequentially
// consistent. The order given here only tells the race detector what the operation is used for:
//   RELAXED  accumulates, so an unordered plain access to the same place is a race
//   ACQUIRE  is often guarded by a plain read, as in `if (v > best) atomicMax(&best, v)`
//   ACQ_REL  may take or release a lock
#pragma once

#define __GOCUDA_SCOPES(define, name, ...) define(name, __VA_ARGS__) define(name##_block, __VA_ARGS__) define(name##_system, __VA_ARGS__)

#define __GOCUDA_FETCH(name, T, builtin, order) __GOCUDA_ALWAYS T name(T *p, T v) { return builtin(p, v, order); }

#define __GOCUDA_UPDATE(name, T, Bits, order, next)                                            \
    __GOCUDA_ALWAYS T name(T *p, T v) {                                                        \
        for (;;) {                                                                             \
            Bits seen = __atomic_load_n((Bits *)p, __ATOMIC_RELAXED);                          \
            T old = __builtin_bit_cast(T, seen);                                               \
            if (__atomic_compare_exchange_n((Bits *)p, &seen, __builtin_bit_cast(Bits, (T)(next)), false, order, __ATOMIC_RELAXED)) return old; \
        }                                                                                      \
    }

#define __GOCUDA_CAS(name, T)                                                                  \
    __GOCUDA_ALWAYS T name(T *p, T expected, T v) {                                            \
        __atomic_compare_exchange_n(p, &expected, v, false, __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE); \
        return expected;                                                                       \
    }

#define __GOCUDA_ORDERED_ATOMICS(T)                                                            \
    __GOCUDA_SCOPES(__GOCUDA_UPDATE, atomicMin, T, T, __ATOMIC_ACQUIRE, v < old ? v : old)     \
    __GOCUDA_SCOPES(__GOCUDA_UPDATE, atomicMax, T, T, __ATOMIC_ACQUIRE, v > old ? v : old)     \
    __GOCUDA_SCOPES(__GOCUDA_FETCH, atomicAnd, T, __atomic_fetch_and, __ATOMIC_ACQUIRE)        \
    __GOCUDA_SCOPES(__GOCUDA_FETCH, atomicOr, T, __atomic_fetch_or, __ATOMIC_ACQUIRE)          \
    __GOCUDA_SCOPES(__GOCUDA_FETCH, atomicXor, T, __atomic_fetch_xor, __ATOMIC_ACQUIRE)
#define __GOCUDA_INTEGER_ATOMICS(T)                                                            \
    __GOCUDA_ORDERED_ATOMICS(T)                                                                \
    __GOCUDA_SCOPES(__GOCUDA_FETCH, atomicAdd, T, __atomic_fetch_add, __ATOMIC_RELAXED)        \
    __GOCUDA_SCOPES(__GOCUDA_FETCH, atomicExch, T, __atomic_exchange_n, __ATOMIC_ACQ_REL)      \
    __GOCUDA_SCOPES(__GOCUDA_CAS, atomicCAS, T)

__GOCUDA_INTEGER_ATOMICS(int)
__GOCUDA_INTEGER_ATOMICS(unsigned)
__GOCUDA_INTEGER_ATOMICS(unsigned long long)
__GOCUDA_ORDERED_ATOMICS(long long)
__GOCUDA_CAS(atomicCAS, unsigned short)
__GOCUDA_SCOPES(__GOCUDA_FETCH, atomicSub, int, __atomic_fetch_sub, __ATOMIC_RELAXED)
__GOCUDA_SCOPES(__GOCUDA_FETCH, atomicSub, unsigned, __atomic_fetch_sub, __ATOMIC_RELAXED)
__GOCUDA_SCOPES(__GOCUDA_UPDATE, atomicInc, unsigned, unsigned, __ATOMIC_RELAXED, old >= v ? 0 : old + 1)
__GOCUDA_SCOPES(__GOCUDA_UPDATE, atomicDec, unsigned, unsigned, __ATOMIC_RELAXED, old == 0 || old > v ? v : old - 1)
__GOCUDA_SCOPES(__GOCUDA_UPDATE, atomicAdd, float, unsigned, __ATOMIC_RELAXED, old + v)
__GOCUDA_SCOPES(__GOCUDA_UPDATE, atomicAdd, double, unsigned long long, __ATOMIC_RELAXED, old + v)
__GOCUDA_SCOPES(__GOCUDA_UPDATE, atomicExch, float, unsigned, __ATOMIC_ACQ_REL, v)

// Each element is atomic, and the whole is not. The types come later, so these match on their members.
#define __GOCUDA_VECTOR_ADD(name, T)                                                           \
    template <class V, class = decltype(static_cast<T V::*>(&V::y))> static inline __attribute__((always_inline)) V name(V *p, V v) { \
        V old;                                                                                 \
        for (size_t i = 0; i < sizeof(V) / sizeof(T); i++) ((T *)&old)[i] = name((T *)p + i, ((T *)&v)[i]); \
        return old;                                                                            \
    }
__GOCUDA_SCOPES(__GOCUDA_VECTOR_ADD, atomicAdd, float)

// The built-ins that take an order and a scope. Every scope is the whole system here.
enum { __NV_ATOMIC_RELAXED, __NV_ATOMIC_CONSUME, __NV_ATOMIC_ACQUIRE, __NV_ATOMIC_RELEASE, __NV_ATOMIC_ACQ_REL, __NV_ATOMIC_SEQ_CST };
enum { __NV_THREAD_SCOPE_THREAD, __NV_THREAD_SCOPE_BLOCK, __NV_THREAD_SCOPE_CLUSTER, __NV_THREAD_SCOPE_DEVICE, __NV_THREAD_SCOPE_SYSTEM };
#define __GOCUDA_FENCED(operation, order) (int(order) >= __NV_ATOMIC_RELEASE ? __gocuda_fence() : (void)0, operation)
#define __nv_atomic_fetch_add(p, v, order, ...) __GOCUDA_FENCED(atomicAdd(p, v), order)
#define __nv_atomic_fetch_sub(p, v, order, ...) __GOCUDA_FENCED(atomicAdd(p, -(v)), order)
#define __nv_atomic_fetch_and(p, v, order, ...) __GOCUDA_FENCED(atomicAnd(p, v), order)
#define __nv_atomic_fetch_or(p, v, order, ...) __GOCUDA_FENCED(atomicOr(p, v), order)
#define __nv_atomic_fetch_xor(p, v, order, ...) __GOCUDA_FENCED(atomicXor(p, v), order)
#define __nv_atomic_fetch_min(p, v, order, ...) __GOCUDA_FENCED(atomicMin(p, v), order)
#define __nv_atomic_fetch_max(p, v, order, ...) __GOCUDA_FENCED(atomicMax(p, v), order)
#define __nv_atomic_load_n(p, order, ...) __atomic_load_n(p, order)
#define __nv_atomic_store_n(p, v, order, ...) __atomic_store_n(p, v, order)
#define __nv_atomic_exchange_n(p, v, order, ...) __atomic_exchange_n(p, v, __ATOMIC_ACQ_REL)
#define __nv_atomic_compare_exchange_n(p, expected, v, ...) __atomic_compare_exchange_n(p, expected, v, false, __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE)
#define __nv_atomic_thread_fence(...) __gocuda_fence()
