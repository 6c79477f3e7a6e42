// Arithmetic and conversions with a named rounding mode: to nearest, toward zero, up and down.
#pragma once

namespace __gocuda_lib {
extern "C" int fesetround(int) noexcept;

// The values are those of <fenv.h>.
#if defined(__x86_64__)
enum rounding { rn = 0, rd = 0x400, ru = 0x800, rz = 0xc00 };
#elif defined(__aarch64__)
enum rounding { rn = 0, ru = 0x400000, rd = 0x800000, rz = 0xc00000 };
#else
#error "the CPU device runs on amd64 and arm64 only"
#endif

enum class op { add, sub, mul, div, fma, sqrt, convert };

// The volatile copies pin the operation between the two changes of mode, and keep it from being fused with
// its neighbours. It is not instrumented, so no other thread of the block runs under the changed mode.
template <op _Op, class _R, class _T>
__attribute__((noinline, no_sanitize("thread", "undefined"))) _R rounded(rounding mode, _T a, _T b = 0, _T c = 0) {
    volatile _T x = a, y = b, z = c;
    volatile _R result;
    if (mode != rn) fesetround(mode);
    switch (_Op) {
    case op::add: result = _R(x + y); break;
    case op::sub: result = _R(x - y); break;
    case op::mul: result = _R(x * y); break;
    case op::div: result = _R(x / y); break;
    case op::fma: result = ::fma(_R(x), _R(y), _R(z)); break;
    case op::sqrt: result = ::sqrt(_R(x)); break;
    case op::convert: result = _R(x); break;
    }
    if (mode != rn) fesetround(rn);
    return result;
}

// Clamps as PTX's cvt does. NaN gives 0 from a narrow float to a narrow integer, and else the top bit alone.
template <class _I, class _F> inline _I to_integer(rounding mode, _F v) {
    if (v != v) return sizeof(_I) == 8 || sizeof(_F) == 8 ? _I(1ull << (8 * sizeof(_I) - 1)) : 0;
    v = mode == rn ? rint(v) : mode == rz ? trunc(v) : mode == ru ? ceil(v) : floor(v);
    if (v <= _F(range<_I>::lowest)) return range<_I>::lowest;
    return v >= _F(range<_I>::highest) ? range<_I>::highest : _I(v);
}
} // namespace __gocuda_lib

#define __GOCUDA_EACH_ROUNDING(define, ...)                                                    \
    define(rn, __VA_ARGS__) define(rz, __VA_ARGS__) define(ru, __VA_ARGS__) define(rd, __VA_ARGS__)

#define __GOCUDA_ROUNDED(mode, operation, R, T, ...)                                           \
    { return __gocuda_lib::rounded<__gocuda_lib::op::operation, R, T>(__gocuda_lib::mode, __VA_ARGS__); }

#define __GOCUDA_ARITHMETIC(mode, T, letter, fused)                                            \
    __GOCUDA_FN T __##letter##add_##mode(T x, T y) __GOCUDA_ROUNDED(mode, add, T, T, x, y)     \
    __GOCUDA_FN T __##letter##sub_##mode(T x, T y) __GOCUDA_ROUNDED(mode, sub, T, T, x, y)     \
    __GOCUDA_FN T __##letter##mul_##mode(T x, T y) __GOCUDA_ROUNDED(mode, mul, T, T, x, y)     \
    __GOCUDA_FN T __##letter##div_##mode(T x, T y) __GOCUDA_ROUNDED(mode, div, T, T, x, y)     \
    __GOCUDA_FN T __##letter##rcp_##mode(T x) __GOCUDA_ROUNDED(mode, div, T, T, 1, x)          \
    __GOCUDA_FN T __##letter##sqrt_##mode(T x) __GOCUDA_ROUNDED(mode, sqrt, T, T, x)           \
    __GOCUDA_FMA(mode, T, fused)
#define __GOCUDA_FMA(mode, T, name) __GOCUDA_FN T __##name##_##mode(T x, T y, T z) __GOCUDA_ROUNDED(mode, fma, T, T, x, y, z)
__GOCUDA_EACH_ROUNDING(__GOCUDA_ARITHMETIC, float, f, fmaf)
__GOCUDA_EACH_ROUNDING(__GOCUDA_ARITHMETIC, double, d, fma)
__GOCUDA_EACH_ROUNDING(__GOCUDA_FMA, float, fmaf_ieee)
__GOCUDA_FN float __frsqrt_rn(float x) { return rsqrtf(x); }

#define __GOCUDA_TO_FLOAT(mode, name, From, To) __GOCUDA_FN To __##name##2##To##_##mode(From x) __GOCUDA_ROUNDED(mode, convert, To, From, x)
#define __GOCUDA_TO_INTEGER(mode, name, I, F)                                                  \
    __GOCUDA_FN I __##F##2##name##_##mode(F x) { return __gocuda_lib::to_integer<I>(__gocuda_lib::mode, x); }
#define __GOCUDA_CONVERSIONS(name, I)                                                          \
    __GOCUDA_EACH_ROUNDING(__GOCUDA_TO_INTEGER, name, I, float)                                \
    __GOCUDA_EACH_ROUNDING(__GOCUDA_TO_INTEGER, name, I, double)                               \
    __GOCUDA_EACH_ROUNDING(__GOCUDA_TO_FLOAT, name, I, float)
__GOCUDA_CONVERSIONS(int, int)
__GOCUDA_CONVERSIONS(uint, unsigned)
__GOCUDA_CONVERSIONS(ll, long long)
__GOCUDA_CONVERSIONS(ull, unsigned long long)
__GOCUDA_EACH_ROUNDING(__GOCUDA_TO_FLOAT, double, double, float)
__GOCUDA_EACH_ROUNDING(__GOCUDA_TO_FLOAT, ll, long long, double)
__GOCUDA_EACH_ROUNDING(__GOCUDA_TO_FLOAT, ull, unsigned long long, double)
__GOCUDA_FN double __int2double_rn(int x) { return x; }
__GOCUDA_FN double __uint2double_rn(unsigned x) { return x; }

#define __GOCUDA_NEAREST_INTEGER(T, f)                                                         \
    __GOCUDA_FN long long llrint##f(T x) { return __##T##2ll_rn(x); }                          \
    __GOCUDA_FN long long llround##f(T x) { return __##T##2ll_rz(round(x)); }                  \
    __GOCUDA_FN long lrint##f(T x) { return llrint##f(x); }                                    \
    __GOCUDA_FN long lround##f(T x) { return llround##f(x); }
__GOCUDA_NEAREST_INTEGER(double, )
__GOCUDA_NEAREST_INTEGER(float, )
__GOCUDA_NEAREST_INTEGER(float, f)
