// The part of CUDA's math API that C has too, with NVRTC's overloads: no more, so that a call that is
// ambiguous there is ambiguous here. Declared by hand, since <cmath> takes a quarter of a second to compile.
#pragma once

// A function of libm for doubles and for floats, and the float overload of the first.
#define __GOCUDA_WRAP(from, name, doubles, floats, args)                                       \
    __GOCUDA_FN double name doubles { return from(name) args; }                                \
    __GOCUDA_FN float name floats { return from(name##f) args; }                               \
    __GOCUDA_FN float name##f floats { return from(name##f) args; }
#define __GOCUDA_BUILTIN(name) __builtin_##name
#define __GOCUDA_LIBM(name, ...) __GOCUDA_WRAP(__GOCUDA_BUILTIN, name, __VA_ARGS__)
#define __GOCUDA_LIBM1(name) __GOCUDA_LIBM(name, (double x), (float x), (x))
#define __GOCUDA_LIBM2(name) __GOCUDA_LIBM(name, (double x, double y), (float x, float y), (x, y))

__GOCUDA_LIBM1(acos) __GOCUDA_LIBM1(asin) __GOCUDA_LIBM1(atan) __GOCUDA_LIBM1(cos) __GOCUDA_LIBM1(sin) __GOCUDA_LIBM1(tan)
__GOCUDA_LIBM1(acosh) __GOCUDA_LIBM1(asinh) __GOCUDA_LIBM1(atanh) __GOCUDA_LIBM1(cosh) __GOCUDA_LIBM1(sinh) __GOCUDA_LIBM1(tanh)
__GOCUDA_LIBM1(exp) __GOCUDA_LIBM1(exp2) __GOCUDA_LIBM1(expm1)
__GOCUDA_LIBM1(log) __GOCUDA_LIBM1(log2) __GOCUDA_LIBM1(log10) __GOCUDA_LIBM1(log1p) __GOCUDA_LIBM1(logb)
__GOCUDA_LIBM1(ceil) __GOCUDA_LIBM1(floor) __GOCUDA_LIBM1(trunc) __GOCUDA_LIBM1(round) __GOCUDA_LIBM1(rint) __GOCUDA_LIBM1(nearbyint)
__GOCUDA_LIBM1(fabs) __GOCUDA_LIBM1(sqrt) __GOCUDA_LIBM1(cbrt)
__GOCUDA_LIBM1(erf) __GOCUDA_LIBM1(erfc) __GOCUDA_LIBM1(lgamma) __GOCUDA_LIBM1(tgamma)
__GOCUDA_LIBM2(atan2) __GOCUDA_LIBM2(copysign) __GOCUDA_LIBM2(fdim) __GOCUDA_LIBM2(fmod) __GOCUDA_LIBM2(hypot)
__GOCUDA_LIBM2(nextafter) __GOCUDA_LIBM2(pow) __GOCUDA_LIBM2(remainder)
__GOCUDA_LIBM(fma, (double x, double y, double z), (float x, float y, float z), (x, y, z))
__GOCUDA_LIBM(ldexp, (double x, int n), (float x, int n), (x, n))
__GOCUDA_LIBM(scalbn, (double x, int n), (float x, int n), (x, n))
__GOCUDA_LIBM(scalbln, (double x, long n), (float x, long n), (x, n))

// Not every compiler has builtins for these.
#define __GOCUDA_DECLARED(name) __gocuda_libm::name
#define __GOCUDA_EXTENSION(name, doubles, floats, args)                                        \
    namespace __gocuda_libm { extern "C" double name doubles noexcept; extern "C" float name##f floats noexcept; } \
    __GOCUDA_WRAP(__GOCUDA_DECLARED, name, doubles, floats, args)
#define __GOCUDA_EXTENSION1(name) __GOCUDA_EXTENSION(name, (double x), (float x), (x))
__GOCUDA_EXTENSION1(exp10) __GOCUDA_EXTENSION1(j0) __GOCUDA_EXTENSION1(j1) __GOCUDA_EXTENSION1(y0) __GOCUDA_EXTENSION1(y1)
__GOCUDA_EXTENSION(jn, (int n, double x), (int n, float x), (n, x))
__GOCUDA_EXTENSION(yn, (int n, double x), (int n, float x), (n, x))

// A GPU takes the reciprocal of the positive power, so where that overflows the result is zero, not a subnormal.
__GOCUDA_FN float pow(float x, int n) {
    float power = float(pow(double(x), fabs(double(n))));
    return n < 0 ? 1 / power : power;
}
__GOCUDA_FN double pow(double x, int n) { return pow(x, double(n)); }
__GOCUDA_FN float copysign(float x, double y) { return float(copysign(double(x), y)); }
__GOCUDA_FN double copysign(double x, float y) { return copysign(x, double(y)); }
__GOCUDA_FN double nan(const char *) { return __builtin_nan(""); }
__GOCUDA_FN float nanf(const char *) { return __builtin_nanf(""); }
__GOCUDA_FN float fdividef(float x, float y) { return x / y; }
__GOCUDA_FN double fdivide(double x, double y) { return x / y; }

// The functions where libm differs from CUDA, or would store through a pointer unchecked.
#define __GOCUDA_OWN_MATH(T, name_suffix, f)                                                   \
    __GOCUDA_FN T fmin##name_suffix(T x, T y) { return x < y || y != y || (x == y && __builtin_signbit(x)) ? x : y; } \
    __GOCUDA_FN T fmax##name_suffix(T x, T y) { return x > y || y != y || (x == y && __builtin_signbit(y)) ? x : y; } \
    __GOCUDA_FN int ilogb##name_suffix(T x) { return x != x || x == 0 ? -__INT_MAX__ - 1 : __builtin_ilogb##f(x); }   \
    __GOCUDA_FN void sincos##name_suffix(T x, T *s, T *c) { *s = sin(x), *c = cos(x); }        \
    __GOCUDA_FN T frexp##name_suffix(T x, int *exponent) {                                     \
        int e = 0;                                                                             \
        x = __builtin_frexp##f(x, &e);                                                         \
        return *exponent = e, x;                                                               \
    }                                                                                          \
    __GOCUDA_FN T modf##name_suffix(T x, T *whole) {                                           \
        T w;                                                                                   \
        x = __builtin_modf##f(x, &w);                                                          \
        return *whole = w, x;                                                                  \
    }                                                                                          \
    __GOCUDA_FN T remquo##name_suffix(T x, T y, int *quotient) {                               \
        int q = 0;                                                                             \
        x = __builtin_remquo##f(x, y, &q);                                                     \
        return *quotient = q % 8, x;                                                           \
    }
__GOCUDA_OWN_MATH(double, , )
__GOCUDA_OWN_MATH(float, , f)
__GOCUDA_OWN_MATH(float, f, f)

#define __GOCUDA_CLASSIFY(T, isnan, isinf, isfinite, signbit)                                  \
    __GOCUDA_FN int isnan(T x) { return x != x; }                                              \
    __GOCUDA_FN int isinf(T x) { return __builtin_isinf(x) != 0; }                             \
    __GOCUDA_FN int isfinite(T x) { return __builtin_isfinite(x) != 0; }                       \
    __GOCUDA_FN int signbit(T x) { return __builtin_signbit(x) != 0; }
__GOCUDA_CLASSIFY(float, isnan, isinf, isfinite, signbit)
__GOCUDA_CLASSIFY(double, isnan, isinf, isfinite, signbit)
__GOCUDA_CLASSIFY(float, __isnanf, __isinff, __finitef, __signbitf)
__GOCUDA_CLASSIFY(double, __isnan, __isinf, __finite, __signbit)

#define __GOCUDA_ABS(T, name) __GOCUDA_FN T name(T x) { return x < 0 ? (T)(0ull - x) : x; }
__GOCUDA_ABS(int, abs) __GOCUDA_ABS(long, abs) __GOCUDA_ABS(long long, abs) __GOCUDA_ABS(long, labs) __GOCUDA_ABS(long long, llabs)
__GOCUDA_FN float abs(float x) { return fabsf(x); }
__GOCUDA_FN double abs(double x) { return fabs(x); }

#define __GOCUDA_MIN_MAX(prefix, R, A, B)                                                      \
    __GOCUDA_FN constexpr R prefix##min(A x, B y) { return (R)x < (R)y ? (R)x : (R)y; }        \
    __GOCUDA_FN constexpr R prefix##max(A x, B y) { return (R)x > (R)y ? (R)x : (R)y; }
#define __GOCUDA_INTEGER_MIN_MAX(T)                                                            \
    __GOCUDA_MIN_MAX(, T, T, T)                                                                \
    __GOCUDA_MIN_MAX(, unsigned T, unsigned T, unsigned T)                                     \
    __GOCUDA_MIN_MAX(, unsigned T, T, unsigned T)                                              \
    __GOCUDA_MIN_MAX(, unsigned T, unsigned T, T)
__GOCUDA_INTEGER_MIN_MAX(int)
__GOCUDA_INTEGER_MIN_MAX(long)
__GOCUDA_INTEGER_MIN_MAX(long long)
__GOCUDA_MIN_MAX(u, unsigned, unsigned, unsigned)
__GOCUDA_MIN_MAX(ll, long long, long long, long long)
__GOCUDA_MIN_MAX(ull, unsigned long long, unsigned long long, unsigned long long)

#define __GOCUDA_FLOAT_MIN_MAX(R, A, B)                                                        \
    __GOCUDA_FN R min(A x, B y) { return fmin(R(x), R(y)); }                                   \
    __GOCUDA_FN R max(A x, B y) { return fmax(R(x), R(y)); }
__GOCUDA_FLOAT_MIN_MAX(float, float, float)
__GOCUDA_FLOAT_MIN_MAX(double, double, double)
__GOCUDA_FLOAT_MIN_MAX(double, float, double)
__GOCUDA_FLOAT_MIN_MAX(double, double, float)

// The fast forms are the accurate ones here, except where their results differ by definition.
#define __GOCUDA_FAST(name) __GOCUDA_FN float __##name(float x) { return name(x); }
__GOCUDA_FAST(sinf) __GOCUDA_FAST(cosf) __GOCUDA_FAST(tanf) __GOCUDA_FAST(tanhf) __GOCUDA_FAST(expf) __GOCUDA_FAST(exp10f)
__GOCUDA_FAST(logf) __GOCUDA_FAST(log2f) __GOCUDA_FAST(log10f)
__GOCUDA_FN void __sincosf(float x, float *s, float *c) { sincosf(x, s, c); }
__GOCUDA_FN float __powf(float x, float y) { return float(exp2(y * log2(double(x)))); }
__GOCUDA_FN float __fdividef(float x, float y) { return fabsf(y) > 0x1p126f ? x * copysignf(0, y) : x / y; }
__GOCUDA_FN float __saturatef(float x) { return x >= 1 ? 1 : x > 0 ? x : 0; }
