// Constants, and the overloads for integer and mixed arguments. The functions themselves are built in.
#pragma once

#include <limits.h>
#include <stdlib.h>

#ifndef INFINITY
#define INFINITY __builtin_bit_cast(float, 0x7f800000)
#define NAN __builtin_bit_cast(float, 0x7fc00000)
#endif
#ifndef HUGE_VAL
#define HUGE_VAL __builtin_bit_cast(double, 0x7ffll << 52)
#define HUGE_VALF __builtin_bit_cast(float, 0x7f800000)
#endif

#ifndef M_PI
#define M_E 2.71828182845904523536
#define M_LOG2E 1.44269504088896340736
#define M_LOG10E 0.43429448190325182765
#define M_LN2 0.69314718055994530942
#define M_LN10 2.30258509299404568402
#define M_PI 3.14159265358979323846
#define M_PI_2 1.57079632679489661923
#define M_PI_4 0.78539816339744830962
#define M_1_PI 0.31830988618379067154
#define M_2_PI 0.63661977236758134308
#define M_2_SQRTPI 1.12837916709551257390
#define M_SQRT2 1.41421356237309504880
#define M_SQRT1_2 0.70710678118654752440
#endif

namespace __gocuda_math {
// Has `type` only when the arguments are numbers, and not all floats.
template <class _Sum> struct promoted {};
template <> struct promoted<int> { typedef double type; };
template <> struct promoted<unsigned> : promoted<int> {};
template <> struct promoted<long> : promoted<int> {};
template <> struct promoted<unsigned long> : promoted<int> {};
template <> struct promoted<long long> : promoted<int> {};
template <> struct promoted<unsigned long long> : promoted<int> {};
template <> struct promoted<double> : promoted<int> {};

template <class _T, bool _IsClass> struct scalar { __host__ __device__ static _T value(); };
template <class _T> struct scalar<_T, true> {};
template <class _T> struct number : scalar<_T, __is_class(_T)> {};
} // namespace __gocuda_math

#define __GOCUDA_PROMOTE1(name)                                                                \
    template <class _A>                                                                        \
    __host__ __device__ typename __gocuda_math::promoted<decltype(+__gocuda_math::number<_A>::value())>::type name(_A x) { return name(double(x)); } \
    namespace std { using ::name; using ::name##f; }
#define __GOCUDA_PROMOTE2(name)                                                                \
    template <class _A, class _B>                                                              \
    __host__ __device__ typename __gocuda_math::promoted<decltype(__gocuda_math::number<_A>::value() + __gocuda_math::number<_B>::value())>::type \
    name(_A x, _B y) { return name(double(x), double(y)); }                                    \
    namespace std { using ::name; using ::name##f; }

__GOCUDA_PROMOTE1(acos) __GOCUDA_PROMOTE1(asin) __GOCUDA_PROMOTE1(atan) __GOCUDA_PROMOTE1(cos) __GOCUDA_PROMOTE1(sin) __GOCUDA_PROMOTE1(tan)
__GOCUDA_PROMOTE1(acosh) __GOCUDA_PROMOTE1(asinh) __GOCUDA_PROMOTE1(atanh) __GOCUDA_PROMOTE1(cosh) __GOCUDA_PROMOTE1(sinh) __GOCUDA_PROMOTE1(tanh)
__GOCUDA_PROMOTE1(exp) __GOCUDA_PROMOTE1(exp2) __GOCUDA_PROMOTE1(expm1) __GOCUDA_PROMOTE1(sqrt) __GOCUDA_PROMOTE1(cbrt)
__GOCUDA_PROMOTE1(log) __GOCUDA_PROMOTE1(log2) __GOCUDA_PROMOTE1(log10) __GOCUDA_PROMOTE1(log1p) __GOCUDA_PROMOTE1(logb)
__GOCUDA_PROMOTE1(ceil) __GOCUDA_PROMOTE1(floor) __GOCUDA_PROMOTE1(trunc) __GOCUDA_PROMOTE1(round) __GOCUDA_PROMOTE1(rint)
__GOCUDA_PROMOTE1(nearbyint) __GOCUDA_PROMOTE1(fabs) __GOCUDA_PROMOTE1(erf) __GOCUDA_PROMOTE1(erfc)
__GOCUDA_PROMOTE1(lgamma) __GOCUDA_PROMOTE1(tgamma)
__GOCUDA_PROMOTE2(atan2) __GOCUDA_PROMOTE2(copysign) __GOCUDA_PROMOTE2(fdim) __GOCUDA_PROMOTE2(fmod) __GOCUDA_PROMOTE2(hypot)
__GOCUDA_PROMOTE2(nextafter) __GOCUDA_PROMOTE2(pow) __GOCUDA_PROMOTE2(remainder) __GOCUDA_PROMOTE2(fmin) __GOCUDA_PROMOTE2(fmax)

namespace std {
using ::fma; using ::fmaf; using ::frexp; using ::frexpf; using ::ldexp; using ::ldexpf; using ::modf; using ::modff; using ::remquo; using ::remquof;
using ::scalbn; using ::scalbnf; using ::ilogb; using ::ilogbf; using ::nan; using ::nanf; using ::isnan; using ::isinf; using ::isfinite; using ::signbit;
using ::lrint; using ::lrintf; using ::llrint; using ::llrintf; using ::lround; using ::lroundf; using ::llround; using ::llroundf;
} // namespace std
