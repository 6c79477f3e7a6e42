// The part of CUDA's math API that libm lacks. Float forms are computed in double and rounded once.
#pragma once

namespace __gocuda_lib {
constexpr double pi = 3.14159265358979323846, sqrt_pi = 1.77245385090551602730, sqrt_2 = 1.41421356237309504880;

// sin(pi*(x + quarters/2)). The reduction is exact, so multiples of a half give exact results.
inline double sin_of_half_turns(double x, int quarters) {
    if (!isfinite(x)) return x - x;
    x = fmod(x, 2.0);
    double nearest = rint(2 * x), angle = pi * (x - nearest / 2);
    int quadrant = (int(nearest) + quarters) & 3;
    double v = quadrant & 1 ? cos(angle) : sin(angle);
    return quadrant & 2 ? 0 - v : v;
}

// The modified Bessel function of order 0 or 1, for x >= 0: its power series, or far out its asymptotic one.
inline double bessel_i(int order, double x) {
    double term = 1, sum = 1;
    if (x < 25) {
        for (int k = 1; term > sum * 0x1p-56; k++) sum += term *= x * x / (4.0 * k * (k + order));
        return order ? sum * x / 2 : sum;
    }
    if (!isfinite(x)) return x;
    for (int k = 1; k < 25; k++) sum += term *= ((2 * k - 1) * (2 * k - 1) - 4 * order) / (8 * x * k);
    double half = exp(x / 2);
    return isinf(half) ? half : half * (sum / sqrt(2 * pi * x)) * half;
}

template <class _T> __GOCUDA_INLINE double length(int n, const _T *v, double scale = 1) {
    double sum = 0;
    for (int i = 0; i < n; i++) sum = hypot(sum, scale * v[i]);
    return sum;
}

// A length can overflow although its reciprocal is not yet zero.
template <class _T> __GOCUDA_INLINE double inverse_length(int n, const _T *v) {
    double plain = length(n, v);
    return isinf(plain) ? 0x1p-32 / length(n, v, 0x1p-32) : 1 / plain;
}
} // namespace __gocuda_lib

__GOCUDA_FN double rsqrt(double x) { return 1 / sqrt(x); }
__GOCUDA_FN double rcbrt(double x) { return 1 / cbrt(x); }
__GOCUDA_FN double cospi(double x) { return __gocuda_lib::sin_of_half_turns(x, 1); }
__GOCUDA_FN double sinpi(double x) {
    double v = __gocuda_lib::sin_of_half_turns(x, 0);
    return v == 0 ? copysign(0.0, x) : v;
}
__GOCUDA_FN double cyl_bessel_i0(double x) { return __gocuda_lib::bessel_i(0, fabs(x)); }
__GOCUDA_FN double cyl_bessel_i1(double x) { return copysign(__gocuda_lib::bessel_i(1, fabs(x)), x); }

template <int = 0> static inline double erfcx(double x) {
    if (x < -27) return __builtin_inf();
    if (x < 25) {
        double square = x * x;
        return exp(square) * erfc(x) * (1 + fma(x, x, -square));
    }
    double term = 1, sum = 1;
    for (int k = 1; k < 10; k++) sum += term *= (0.5 - k) / x / x;
    return sum / __gocuda_lib::sqrt_pi / x;
}

template <int = 0> static inline double erfcinv(double y);

// Both inverses use Newton's method on a concave function, so they close in from one side.
template <int = 0> static inline double erfinv(double y) {
    if (!(fabs(y) <= 0.5)) return copysign(erfcinv(1 - fabs(y)), y);
    double x = y * (__gocuda_lib::sqrt_pi / 2);
    for (int i = 0; i < 5 && fabs(y) > 1e-9; i++) x -= (erf(x) - y) * exp(x * x) * (__gocuda_lib::sqrt_pi / 2);
    return x;
}

template <int> static inline double erfcinv(double y) {
    if (!(y >= 0 && y <= 2)) return __builtin_nan("");
    if (y > 1.5) return -erfcinv(2 - y);
    if (y >= 0.5) return erfinv(1 - y);
    if (y == 0) return __builtin_inf();
    double target = log(y), x = sqrt(-target);
    for (int i = 0; i < 6; i++) {
        double scaled = erfcx(x);
        x += (log(scaled) - fma(x, x, target)) * scaled * (__gocuda_lib::sqrt_pi / 2);
    }
    return x;
}

template <int = 0> static inline double normcdf(double x) {
    const double scale = -__gocuda_lib::sqrt_2 / 2, scale_error = 4.8336466567264565e-17;
    double t = x * scale, p = erfc(t) / 2;
    // In the lower tail erfc magnifies the rounding of t by 2t.
    return t > 1 && p > 0 ? p - p * 2 * t * (fma(x, scale, -t) + x * scale_error) : p;
}

__GOCUDA_FN double normcdfinv(double p) { return 0 - __gocuda_lib::sqrt_2 * erfcinv(2 * p); }

#define __GOCUDA_VIA_DOUBLE(name)                                                              \
    __GOCUDA_FN float name##f(float x) { return float(name(double(x))); }                      \
    __GOCUDA_FN float name(float x) { return name##f(x); }
__GOCUDA_VIA_DOUBLE(rsqrt) __GOCUDA_VIA_DOUBLE(rcbrt) __GOCUDA_VIA_DOUBLE(sinpi) __GOCUDA_VIA_DOUBLE(cospi)
__GOCUDA_VIA_DOUBLE(erfcx) __GOCUDA_VIA_DOUBLE(erfinv) __GOCUDA_VIA_DOUBLE(erfcinv)
__GOCUDA_VIA_DOUBLE(normcdf) __GOCUDA_VIA_DOUBLE(normcdfinv)
__GOCUDA_VIA_DOUBLE(cyl_bessel_i0) __GOCUDA_VIA_DOUBLE(cyl_bessel_i1)

#define __GOCUDA_NORMS(T, f)                                                                   \
    __GOCUDA_FN void sincospi##f(T x, T *s, T *c) { *s = sinpi(x), *c = cospi(x); }            \
    __GOCUDA_FN T rhypot##f(T x, T y) { T v[] = {x, y}; return T(__gocuda_lib::inverse_length(2, v)); } \
    __GOCUDA_FN T norm##f(int n, const T *v) { return T(__gocuda_lib::length(n, v)); }         \
    __GOCUDA_FN T rnorm##f(int n, const T *v) { return T(__gocuda_lib::inverse_length(n, v)); } \
    __GOCUDA_FN T norm4d##f(T x, T y, T z, T w) { T v[] = {x, y, z, w}; return norm##f(4, v); }   \
    __GOCUDA_FN T rnorm4d##f(T x, T y, T z, T w) { T v[] = {x, y, z, w}; return rnorm##f(4, v); } \
    __GOCUDA_FN T norm3d##f(T x, T y, T z) { return norm4d##f(x, y, z, 0); }                   \
    __GOCUDA_FN T rnorm3d##f(T x, T y, T z) { return rnorm4d##f(x, y, z, 0); }
__GOCUDA_NORMS(double, )
__GOCUDA_NORMS(float, f)
__GOCUDA_FN void sincospi(float x, float *s, float *c) { sincospif(x, s, c); }
