// Included before every source: CUDA's execution model, over the functions that the worker exports.
#pragma once

#define __GOCUDA_CPU__ 1
#define __CUDACC__ 1
#define __CUDACC_RTC__ 1
#define __CUDA_ARCH__ 800
#define __CUDA_ARCH_LIST__ 800
#define __CUDACC_VER_MAJOR__ 13
#define __CUDACC_VER_MINOR__ 0
#define __CUDACC_VER_BUILD__ 0

// These survive preprocessing, for package rewrite to find.
#define __global__ __global__
#define __device__ __device__
#define __host__ __host__
#define __shared__ __shared__
#define __constant__ __constant__
#define __managed__ __managed__
#define __launch_bounds__(...) __launch_bounds__(__VA_ARGS__)
#define __forceinline__ __forceinline__

#define __align__(n) __attribute__((aligned(n)))
#define __builtin_align__(n) __align__(n)
#define __noinline__
#define __inline_hint__
#define __grid_constant__
#define __maxnreg__(n)
#define __nv_pure__
// Another thread's write across a barrier would break the promise that these make to the compiler.
#define __restrict__
#define __restrict
#define typeof __typeof__
#define __builtin_assume(condition) ((void)0)
#define __assume(condition) ((void)0)

// Templates, so that a source may define its own in their place, as NVRTC allows.
#define __GOCUDA_ALWAYS template <int = 0> static inline __attribute__((always_inline))

typedef __SIZE_TYPE__ size_t;
typedef long clock_t;

struct uint3 { unsigned x, y, z; };

struct dim3 {
    unsigned x, y, z;
    constexpr dim3(unsigned vx = 1, unsigned vy = 1, unsigned vz = 1) : x(vx), y(vy), z(vz) {}
    __attribute__((always_inline)) constexpr dim3(uint3 v) : x(v.x), y(v.y), z(v.z) {}
    __attribute__((always_inline)) constexpr operator uint3() const { return uint3{x, y, z}; }
};

extern __thread const uint3 threadIdx, blockIdx;
extern __thread const dim3 blockDim, gridDim;
constexpr int warpSize = 32;

extern "C" {
int printf(const char *, ...);
void *malloc(size_t) noexcept;
void free(void *) noexcept;
clock_t clock() noexcept;
[[noreturn]] void __gocuda_assert(const char *condition);
[[noreturn]] void __gocuda_trap();
void __gocuda_sleep(unsigned nanoseconds);
void __gocuda_grid_sync();
}

#ifdef NDEBUG
#define assert(...) ((void)0)
#else
#define assert(...) (static_cast<bool>(__VA_ARGS__) ? (void)0 : __gocuda_assert(#__VA_ARGS__))
#endif

__GOCUDA_ALWAYS __attribute__((noreturn)) void __trap() { __gocuda_trap(); }
__GOCUDA_ALWAYS void __brkpt() { __gocuda_trap(); }
__GOCUDA_ALWAYS void __prof_trigger(int) {}
__GOCUDA_ALWAYS long long clock64() { return clock(); }
__GOCUDA_ALWAYS void __nanosleep(unsigned nanoseconds) { __gocuda_sleep(nanoseconds); }

#include <gocuda_prelude/entry.h>
#include <gocuda_prelude/sync.h>
#include <gocuda_prelude/atomics.h>
#include <gocuda_builtins.h>
