// Integer and bit-pattern intrinsics.
#pragma once

__GOCUDA_FN int __float_as_int(float x) { return __builtin_bit_cast(int, x); }
__GOCUDA_FN unsigned __float_as_uint(float x) { return __builtin_bit_cast(unsigned, x); }
__GOCUDA_FN float __int_as_float(int x) { return __builtin_bit_cast(float, x); }
__GOCUDA_FN float __uint_as_float(unsigned x) { return __builtin_bit_cast(float, x); }
__GOCUDA_FN long long __double_as_longlong(double x) { return __builtin_bit_cast(long long, x); }
__GOCUDA_FN double __longlong_as_double(long long x) { return __builtin_bit_cast(double, x); }

namespace __gocuda_lib {
__GOCUDA_INLINE unsigned long long join(unsigned hi, unsigned lo) { return (unsigned long long)hi << 32 | lo; }
} // namespace __gocuda_lib

__GOCUDA_FN int __double2hiint(double x) { return int(__double_as_longlong(x) >> 32); }
__GOCUDA_FN int __double2loint(double x) { return int(__double_as_longlong(x)); }
__GOCUDA_FN double __hiloint2double(int hi, int lo) { return __longlong_as_double(__gocuda_lib::join(hi, lo)); }

__GOCUDA_FN int __clz(int x) { return x ? __builtin_clz(x) : 32; }
__GOCUDA_FN int __clzll(long long x) { return x ? __builtin_clzll(x) : 64; }
__GOCUDA_FN int __ffs(int x) { return __builtin_ffs(x); }
__GOCUDA_FN int __ffsll(long long x) { return __builtin_ffsll(x); }
__GOCUDA_FN int __popc(unsigned x) { return __builtin_popcount(x); }
__GOCUDA_FN int __popcll(unsigned long long x) { return __builtin_popcountll(x); }
__GOCUDA_FN unsigned short __nv_bswap16(unsigned short x) { return __builtin_bswap16(x); }
__GOCUDA_FN unsigned __nv_bswap32(unsigned x) { return __builtin_bswap32(x); }
__GOCUDA_FN unsigned long long __nv_bswap64(unsigned long long x) { return __builtin_bswap64(x); }

__GOCUDA_FN unsigned long long __brevll(unsigned long long x) {
    x = (x & 0x5555555555555555) << 1 | (x >> 1 & 0x5555555555555555);
    x = (x & 0x3333333333333333) << 2 | (x >> 2 & 0x3333333333333333);
    x = (x & 0x0f0f0f0f0f0f0f0f) << 4 | (x >> 4 & 0x0f0f0f0f0f0f0f0f);
    return __builtin_bswap64(x);
}
__GOCUDA_FN unsigned __brev(unsigned x) { return unsigned(__brevll(x) >> 32); }

// The position of the offset'th set bit, counting up from base, or down for a negative offset.
template <int = 0> static inline unsigned __fns(unsigned mask, unsigned base, int offset) {
    if (offset == 0) return base < 32 && mask >> base & 1 ? base : ~0u;
    int step = offset < 0 ? -1 : 1;
    for (unsigned bit = base; bit < 32; bit += step)
        if (mask >> bit & 1 && (offset -= step) == 0) return bit;
    return ~0u;
}

template <int = 0> static inline unsigned __byte_perm(unsigned x, unsigned y, unsigned selector) {
    unsigned result = 0;
    for (int i = 0; i < 4; i++) result |= unsigned(__gocuda_lib::join(y, x) >> 8 * (selector >> 4 * i & 7) & 0xff) << 8 * i;
    return result;
}

__GOCUDA_FN unsigned __funnelshift_lc(unsigned lo, unsigned hi, unsigned n) { return unsigned(__gocuda_lib::join(hi, lo) << min(n, 32u) >> 32); }
__GOCUDA_FN unsigned __funnelshift_rc(unsigned lo, unsigned hi, unsigned n) { return unsigned(__gocuda_lib::join(hi, lo) >> min(n, 32u)); }
__GOCUDA_FN unsigned __funnelshift_l(unsigned lo, unsigned hi, unsigned n) { return __funnelshift_lc(lo, hi, n & 31); }
__GOCUDA_FN unsigned __funnelshift_r(unsigned lo, unsigned hi, unsigned n) { return __funnelshift_rc(lo, hi, n & 31); }

__GOCUDA_FN int __mulhi(int x, int y) { return int((long long)x * y >> 32); }
__GOCUDA_FN unsigned __umulhi(unsigned x, unsigned y) { return unsigned((unsigned long long)x * y >> 32); }
__GOCUDA_FN long long __mul64hi(long long x, long long y) { return (long long)((__int128)x * y >> 64); }
__GOCUDA_FN unsigned long long __umul64hi(unsigned long long x, unsigned long long y) { return (unsigned long long)((unsigned __int128)x * y >> 64); }
__GOCUDA_FN int __mul24(int x, int y) { return int(unsigned(int(unsigned(x) << 8) >> 8) * unsigned(int(unsigned(y) << 8) >> 8)); }
__GOCUDA_FN unsigned __umul24(unsigned x, unsigned y) { return (x & 0xffffff) * (y & 0xffffff); }
__GOCUDA_FN unsigned __sad(int x, int y, unsigned z) { return unsigned(max(x, y)) - unsigned(min(x, y)) + z; }
__GOCUDA_FN unsigned __usad(unsigned x, unsigned y, unsigned z) { return max(x, y) - min(x, y) + z; }
__GOCUDA_FN int __hadd(int x, int y) { return int(((long long)x + y) >> 1); }
__GOCUDA_FN int __rhadd(int x, int y) { return int(((long long)x + y + 1) >> 1); }
__GOCUDA_FN unsigned __uhadd(unsigned x, unsigned y) { return unsigned(((long long)x + y) >> 1); }
__GOCUDA_FN unsigned __urhadd(unsigned x, unsigned y) { return unsigned(((long long)x + y + 1) >> 1); }
