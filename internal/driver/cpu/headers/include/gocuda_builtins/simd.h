// Intrinsics that treat a word as two halfwords or four bytes: SIMD arithmetic, dot products and DPX.
#pragma once

namespace __gocuda_lib {
enum class lane_op { abs, add, sub, average, half_add, abs_diff, max, min, eq, ne, ge, gt, le, lt };
enum class lane_result { wrapped, saturated, mask, summed };

template <class _Lane> __GOCUDA_INLINE int lane(unsigned word, unsigned i) { return _Lane(word >> 8 * sizeof(_Lane) * i); }

inline int apply(lane_op op, int x, int y) {
    switch (op) {
    case lane_op::abs: return ::abs(x);
    case lane_op::add: return x + y;
    case lane_op::sub: return x - y;
    case lane_op::average: return (x + y + (x + y >= 0)) >> 1;
    case lane_op::half_add: return (x + y) >> 1;
    case lane_op::abs_diff: return ::abs(x - y);
    case lane_op::max: return ::max(x, y);
    case lane_op::min: return ::min(x, y);
    case lane_op::eq: return x == y;
    case lane_op::ne: return x != y;
    case lane_op::ge: return x >= y;
    case lane_op::gt: return x > y;
    case lane_op::le: return x <= y;
    default: return x < y;
    }
}

template <class _Lane> inline unsigned per_lane(lane_op op, lane_result kind, unsigned x, unsigned y) {
    const unsigned bits = 8 * sizeof(_Lane);
    unsigned word = 0;
    for (unsigned i = 0; i < 32 / bits; i++) {
        int v = apply(op, lane<_Lane>(x, i), lane<_Lane>(y, i));
        if (kind == lane_result::saturated) v = ::max(int(range<_Lane>::lowest), ::min(int(range<_Lane>::highest), v));
        if (kind == lane_result::mask) v = -v;
        word += kind == lane_result::summed ? v : (v & ((1u << bits) - 1)) << bits * i;
    }
    return word;
}

// Adds to sum the products of x's lanes and y's bytes, from byte `first` on.
template <class _Lane, class _Byte> inline unsigned dot(unsigned x, unsigned y, unsigned first, unsigned sum) {
    for (unsigned i = 0; i < 4 / sizeof(_Lane); i++) sum += lane<_Lane>(x, i) * lane<_Byte>(y, first + i);
    return sum;
}
} // namespace __gocuda_lib

#define __GOCUDA_LANES(Lane, op, kind, x, y)                                                   \
    { return __gocuda_lib::per_lane<Lane>(__gocuda_lib::lane_op::op, __gocuda_lib::lane_result::kind, x, y); }
#define __GOCUDA_SIMD2(name, Lane, op, kind) __GOCUDA_FN unsigned __v##name(unsigned x, unsigned y) __GOCUDA_LANES(Lane, op, kind, x, y)
#define __GOCUDA_SIMD_COMPARE(name, Lane, op) __GOCUDA_SIMD2(cmp##name, Lane, op, mask) __GOCUDA_SIMD2(set##name, Lane, op, wrapped)
#define __GOCUDA_SIMD_BY_SIGN(sign, n, Lane)                                                   \
    __GOCUDA_SIMD2(add##sign##s##n, Lane, add, saturated)                                      \
    __GOCUDA_SIMD2(sub##sign##s##n, Lane, sub, saturated)                                      \
    __GOCUDA_SIMD2(avg##sign##n, Lane, average, wrapped)                                       \
    __GOCUDA_SIMD2(absdiff##sign##n, Lane, abs_diff, wrapped)                                  \
    __GOCUDA_SIMD2(sad##sign##n, Lane, abs_diff, summed)                                       \
    __GOCUDA_SIMD2(max##sign##n, Lane, max, wrapped)                                           \
    __GOCUDA_SIMD2(min##sign##n, Lane, min, wrapped)                                           \
    __GOCUDA_SIMD_COMPARE(ge##sign##n, Lane, ge)                                               \
    __GOCUDA_SIMD_COMPARE(gt##sign##n, Lane, gt)                                               \
    __GOCUDA_SIMD_COMPARE(le##sign##n, Lane, le)                                               \
    __GOCUDA_SIMD_COMPARE(lt##sign##n, Lane, lt)
#define __GOCUDA_SIMD(n, Lane)                                                                 \
    __GOCUDA_SIMD_BY_SIGN(s, n, signed Lane)                                                   \
    __GOCUDA_SIMD_BY_SIGN(u, n, unsigned Lane)                                                 \
    __GOCUDA_SIMD2(add##n, unsigned Lane, add, wrapped)                                        \
    __GOCUDA_SIMD2(sub##n, unsigned Lane, sub, wrapped)                                        \
    __GOCUDA_SIMD2(haddu##n, unsigned Lane, half_add, wrapped)                                 \
    __GOCUDA_SIMD_COMPARE(eq##n, unsigned Lane, eq)                                            \
    __GOCUDA_SIMD_COMPARE(ne##n, unsigned Lane, ne)                                            \
    __GOCUDA_FN unsigned __vabs##n(unsigned x) __GOCUDA_LANES(signed Lane, abs, wrapped, x, 0) \
    __GOCUDA_FN unsigned __vabsss##n(unsigned x) __GOCUDA_LANES(signed Lane, abs, saturated, x, 0) \
    __GOCUDA_FN unsigned __vneg##n(unsigned x) { return __vsub##n(0, x); }                     \
    __GOCUDA_FN unsigned __vnegss##n(unsigned x) { return __vsubss##n(0, x); }
__GOCUDA_SIMD(2, short)
__GOCUDA_SIMD(4, char)

#define __GOCUDA_DOT(name, Lane, first, Vector)                                                \
    __GOCUDA_FN int name(int x, int y, int sum) { return __gocuda_lib::dot<signed Lane, signed char>(x, y, first, sum); } \
    __GOCUDA_FN unsigned name(unsigned x, unsigned y, unsigned sum) { return __gocuda_lib::dot<unsigned Lane, unsigned char>(x, y, first, sum); } \
    __GOCUDA_FN int name(Vector x, char4 y, int sum) { return name(__builtin_bit_cast(int, x), __builtin_bit_cast(int, y), sum); } \
    __GOCUDA_FN unsigned name(u##Vector x, uchar4 y, unsigned sum) { return name(__builtin_bit_cast(unsigned, x), __builtin_bit_cast(unsigned, y), sum); }
__GOCUDA_DOT(__dp4a, char, 0, char4)
__GOCUDA_DOT(__dp2a_lo, short, 0, short2)
__GOCUDA_DOT(__dp2a_hi, short, 2, short2)

// pick is the maximum or minimum for the kind, and sum its wrapping addition.
#define __GOCUDA_DPX_KIND(op, kind, T, pick, sum)                                              \
    __GOCUDA_FN T __vi##op##3_##kind(T x, T y, T z) { return pick(pick(x, y), z); }            \
    __GOCUDA_FN T __viadd##op##_##kind(T x, T y, T z) { return pick((T)(sum), z); }
#define __GOCUDA_DPX_RELU(op, kind, T, pick, larger)                                           \
    __GOCUDA_FN T __vi##op##_##kind##_relu(T x, T y) { return larger(pick(x, y), 0); }         \
    __GOCUDA_FN T __vi##op##3_##kind##_relu(T x, T y, T z) { return larger(__vi##op##3_##kind(x, y, z), 0); } \
    __GOCUDA_FN T __viadd##op##_##kind##_relu(T x, T y, T z) { return larger(__viadd##op##_##kind(x, y, z), 0); }
#define __GOCUDA_DPX_PREDICATE(op, sign, T)                                                    \
    __GOCUDA_FN T __vib##op##_##sign##32(T x, T y, bool *first) { return *first = op(x, y) == x, op(x, y); } \
    __GOCUDA_FN unsigned __vib##op##_##sign##16x2(unsigned x, unsigned y, bool *hi, bool *lo) { \
        unsigned picked = __v##op##sign##2(x, y);                                              \
        return *hi = (picked ^ x) >> 16 == 0, *lo = (picked ^ x) << 16 == 0, picked;           \
    }
#define __GOCUDA_DPX(op)                                                                       \
    __GOCUDA_DPX_KIND(op, s32, int, op, unsigned(x) + y)                                       \
    __GOCUDA_DPX_KIND(op, u32, unsigned, op, x + y)                                            \
    __GOCUDA_DPX_KIND(op, s16x2, unsigned, __v##op##s2, __vadd2(x, y))                         \
    __GOCUDA_DPX_KIND(op, u16x2, unsigned, __v##op##u2, __vadd2(x, y))                         \
    __GOCUDA_DPX_RELU(op, s32, int, op, max)                                                   \
    __GOCUDA_DPX_RELU(op, s16x2, unsigned, __v##op##s2, __vmaxs2)                              \
    __GOCUDA_DPX_PREDICATE(op, s, int)                                                         \
    __GOCUDA_DPX_PREDICATE(op, u, unsigned)
__GOCUDA_DPX(max)
__GOCUDA_DPX(min)
