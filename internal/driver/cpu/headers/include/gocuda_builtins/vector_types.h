// The vector types, with CUDA's alignments. They are global structs so that kernels' mangled names match NVRTC's.
#pragma once

#define __GOCUDA_VECTOR4(name, T, alignment)                                                   \
    struct alignas(alignment) name { T x, y, z, w; };                                          \
    __GOCUDA_FN constexpr name make_##name(T x, T y, T z, T w) { return {x, y, z, w}; }

// The prelude has uint3, so the three-element structs are declared apart.
#define __GOCUDA_VECTORS_BUT_3(name, T)                                                        \
    struct name##1 { T x; };                                                                   \
    struct alignas(2 * sizeof(T)) name##2 { T x, y; };                                         \
    __GOCUDA_FN constexpr name##1 make_##name##1(T x) { return {x}; }                          \
    __GOCUDA_FN constexpr name##2 make_##name##2(T x, T y) { return {x, y}; }                  \
    __GOCUDA_FN constexpr name##3 make_##name##3(T x, T y, T z) { return {x, y, z}; }          \
    __GOCUDA_VECTOR4(name##4, T, sizeof(T) < 4 ? 4 * sizeof(T) : 16)

#define __GOCUDA_VECTORS(name, T)                                                              \
    struct name##3 { T x, y, z; };                                                             \
    __GOCUDA_VECTORS_BUT_3(name, T)

#define __GOCUDA_WIDE_VECTORS(name, T)                                                         \
    __GOCUDA_VECTORS(name, T)                                                                  \
    __GOCUDA_VECTOR4(name##4_16a, T, 16)                                                       \
    __GOCUDA_VECTOR4(name##4_32a, T, 32)

__GOCUDA_VECTORS(char, signed char)
__GOCUDA_VECTORS(uchar, unsigned char)
__GOCUDA_VECTORS(short, short)
__GOCUDA_VECTORS(ushort, unsigned short)
__GOCUDA_VECTORS(int, int)
__GOCUDA_VECTORS_BUT_3(uint, unsigned)
__GOCUDA_VECTORS(float, float)
__GOCUDA_WIDE_VECTORS(long, long)
__GOCUDA_WIDE_VECTORS(ulong, unsigned long)
__GOCUDA_WIDE_VECTORS(longlong, long long)
__GOCUDA_WIDE_VECTORS(ulonglong, unsigned long long)
__GOCUDA_WIDE_VECTORS(double, double)
