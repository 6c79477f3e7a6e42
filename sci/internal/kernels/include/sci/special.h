// The exponential, sine and cosine integrals, in double precision. The series, continued fraction and identities
// are those of Abramowitz and Stegun, sections 5.1 and 5.2.
#pragma once

#include <sci/math.h>

// Not inlined, as a kernel calls each for several elements.
#define SPECIAL_FN inline __device__ __noinline__

constexpr double euler = 0.57721566490153286, pi = 3.14159265358979324;
// A term whose square is this much smaller than the sum's no longer changes it.
constexpr double negligible = 1e-34;

SCI_FN double widen(double x) { return x; }
template <class T> SCI_FN c128 widen(complex<T> z) { return {z.re, z.im}; }
template <class T, class Wide> SCI_FN T narrow(T, Wide x) { return convert<T>(x); }
SCI_FN double infinity() { return __longlong_as_double(0x7ff0000000000000); }
SCI_FN double not_a_number() { return __longlong_as_double(0x7ff8000000000000); }

// exponential_series is the sum of z^k / (k k!) from k = 1.
template <class T> SCI_FN T exponential_series(T z) {
    T power = z, sum = z;
#pragma unroll 1
    for (double k = 2; sci_abs2(power) > negligible * sci_abs2(sum) && k < 300; k++) {
        power = power * z / k;
        sum = sum + power / k;
    }
    return sum;
}

// trigonometric_series is the sum of ±z^k / (k k!) over every other k from first, where z^first / first! is power.
template <class T> SCI_FN T trigonometric_series(T z, T power, double first) {
    T sum = power / first;
#pragma unroll 1
    for (double k = first + 2; sci_abs2(power) > negligible * sci_abs2(sum) && k < 100; k += 2) {
        power = -power * z * z / (k * (k - 1));
        sum = sum + power / k;
    }
    return sum;
}
template <class T> SCI_FN T sine_series(T z) { return trigonometric_series(z, z, 1); }
template <class T> SCI_FN T cosine_series(T z) { return trigonometric_series(z, -z * z / 2.0, 2); }

// scaled_exp1 is e^z E1(z) by its continued fraction, evaluated from the tail, which is stable. The error after
// n terms is about exp(-4 Re sqrt(n z)), and far from the origin a few terms do even on the negative axis.
template <class T> SCI_FN T scaled_exp1(T z) {
    double modulus = sci_abs(z), terms = modulus > 45 ? 14 : 14 + ceil(200 / (modulus + sci_real(z)));
    T tail = T(0);
#pragma unroll 1
    for (double k = terms; k > 0; k--) tail = T(k * k) / (z + T(2 * k + 1) - tail);
    return T(1) / (z + T(1) - tail);
}

SPECIAL_FN double special_exp1(double x) {
    if (!(x >= 0)) return not_a_number();
    return x <= 1 ? -euler - log(x) - exponential_series(-x) : exp(-x) * scaled_exp1(x);
}

SPECIAL_FN double special_expi(double x) {
    if (!(x > 0)) return -special_exp1(-x);
    if (x <= 45) return euler + log(x) + exponential_series(x);
    return isinf(x) ? x : -exp(x / 2) * scaled_exp1(-x) * exp(x / 2);
}

SPECIAL_FN c128 special_exp1(c128 z) {
    if (z != z) return {not_a_number(), not_a_number()};
    double modulus = sci_abs(z);
    if (modulus == 0) return {infinity(), 0};
    // The series' terms cancel by a factor of about exp(|z| + Re z).
    if (modulus <= 45 && modulus + z.re <= 2) return c128(-euler) - complex_log(z) - exponential_series(-z);
    c128 result = complex_exp(c128(-z.re / 2, -z.im)) * scaled_exp1(z) * exp(-z.re / 2);
    // On the cut the fraction gives the principal value.
    if (z.im == 0 && z.re < 0) result.im = -copysign(pi, z.im);
    return result;
}

SPECIAL_FN c128 special_expi(c128 z) {
    if (z.im == 0) return {special_expi(z.re), 0};
    if (sci_abs(z) <= 1) return c128(euler) + complex_log(z) + exponential_series(z);
    return c128(0, copysign(pi, z.im)) - special_exp1(-z);
}

// On the real axis, E1(ix) = -Ci(x) + i(Si(x) - pi/2).
SCI_FN c128 imaginary_exp1(double x) { return isinf(x) ? c128(0) : c128(cos(x), -sin(x)) * scaled_exp1(c128(0, x)); }

SPECIAL_FN double special_si(double x) { return fabs(x) > 4 ? copysign(pi / 2 + imaginary_exp1(fabs(x)).im, x) : sine_series(x); }

SPECIAL_FN double special_ci(double x) {
    x = fabs(x);
    return x > 4 ? -imaginary_exp1(x).re : euler + log(x) + cosine_series(x);
}

SPECIAL_FN c128 special_si(c128 z) {
    if (z.im == 0) return {special_si(z.re), 0};
    if (sci_abs(z) <= 4) return sine_series(z);
    double side = copysign(1.0, z.re);
    c128 w = times_i(z * side);
    return (c128(pi / 2) + over_i(special_exp1(w) - special_exp1(-w)) / 2.0) * side;
}

SPECIAL_FN c128 special_ci(c128 z) {
    double side = copysign(1.0, z.re), cut = side < 0 && z != c128(0) ? copysign(pi, z.im) : 0;
    if (z.im == 0) return {special_ci(z.re), cut};
    if (sci_abs(z) <= 4) return c128(euler) + complex_log(z) + cosine_series(z);
    c128 w = times_i(z * side);
    return c128(0, cut) - (special_exp1(w) + special_exp1(-w)) / 2.0;
}
