// Conversions and arithmetic with NumPy's results. Each is defined for every input, so both devices agree.
#pragma once

#include <sci/types.h>

// For the lists ARRAYS and SCALARS of a generated source.
#define PARAMETER(T, name) , T name
#define ARGUMENT(T, name) , name

// A Pack is loaded or stored by one instruction for each 16 bytes.
template <class T, int N> struct alignas(sizeof(T) * N < 16 ? sizeof(T) * N : 16) Pack { T at[N]; };

// load gives an element in its working type.
template <class T> SCI_FN T load(T x) { return x; }

template <class T> struct is_float { static constexpr bool value = false; };
template <> struct is_float<float> { static constexpr bool value = true; };
template <> struct is_float<double> { static constexpr bool value = true; };

template <class To> struct converter {
    // From a float, an integer saturates, and NaN becomes zero.
    template <class From> static SCI_FN To from(From x) {
        if constexpr (is_float<From>::value && !is_float<To>::value) {
            constexpr bool is_signed = To(-1) < To(1);
            constexpr u64 highest = ~0ull >> (64 - 8 * sizeof(To) + is_signed);
            constexpr From above = From(highest / 2 + 1) * 2, lowest = is_signed ? -above : 0;
            if (x != x) return 0;
            if (x >= above) return To(highest);
            if (x <= lowest) return To(lowest);
        }
        return To(x);
    }
};
template <> struct converter<bool> {
    template <class From> static SCI_FN bool from(From x) { return x != From(0); }
};
template <class T> struct converter<complex<T>> {
    template <class From> static SCI_FN complex<T> from(From x) { return {T(sci_real(x)), T(sci_imag(x))}; }
};

template <class To, class From> SCI_FN To convert(From x) { return converter<To>::from(x); }

// These two pass NaN on, unlike fmin and fmax.
template <class T> SCI_FN T sci_min(T a, T b) { return a < b || a != a ? a : b; }
template <class T> SCI_FN T sci_max(T a, T b) { return a > b || a != a ? a : b; }

template <class T> SCI_FN T sci_sign(T x) { return x != x ? x : T((x > T(0)) - (T(0) > x)); }
template <class T> SCI_FN complex<T> sci_sign(complex<T> z) { return z == complex<T>(0) ? z : z / sci_abs(z); }

// integer_order is negative, zero or positive as a is below, at or above b.
template <class A, class B> SCI_FN int integer_order(A a, B b) {
    bool a_negative = A(0) > a, b_negative = B(0) > b;
    return a_negative != b_negative ? b_negative - a_negative : (u64(a) > u64(b)) - (u64(a) < u64(b));
}

// Quotients round down, and a modulus has its divisor's sign. An integer divided by zero is zero.
template <class T> SCI_FN T integer_modulus(T a, T b) {
    if (b == 0 || (T(0) > b && b == T(-1))) return 0;
    T rest = a % b;
    return rest != 0 && (T(0) > rest) != (T(0) > b) ? T(rest + b) : rest;
}

template <class T> SCI_FN T integer_quotient(T a, T b) {
    if (b == 0) return 0;
    if (T(0) > b && b == T(-1)) return T(0 - u64(a));
    return T(a / b - (a % b != 0 && (T(0) > a) != (T(0) > b)));
}

template <class T> SCI_FN T float_modulus(T a, T b) {
    T rest = fmod(a, b);
    return rest == 0 ? copysign(T(0), b) : (rest < 0) != (b < 0) ? rest + b : rest;
}

template <class T> SCI_FN T float_quotient(T a, T b) {
    if (b == 0) return a / b;
    T rest = fmod(a, b), whole = rint((a - rest) / b) - T(rest != 0 && (rest < 0) != (b < 0));
    return whole == 0 ? copysign(T(0), a / b) : whole;
}

template <class T> SCI_FN T power_by_squaring(T base, u64 exponent) {
    T result = T(1);
    for (; exponent; exponent >>= 1, base = base * base)
        if (exponent & 1) result = result * base;
    return result;
}

// A negative power is truncated, so it is zero unless the base is 1 or -1.
template <class T> SCI_FN T integer_power(T base, T exponent) {
    if (T(0) > exponent && base != 1 && base != T(-1)) return 0;
    return T(power_by_squaring(u64(base), u64(exponent)));
}

template <class T> SCI_FN T shift_left(T x, T count) { return u64(count) < 8 * sizeof(T) ? T(u64(x) << count) : T(0); }
template <class T> SCI_FN T shift_right(T x, T count) { return u64(count) < 8 * sizeof(T) ? T(x >> count) : T(-(T(0) > x)); }

// scaled is x*y, but zero stays zero where y has overflowed.
template <class T> SCI_FN T scaled(T x, T y) { return x == 0 ? x : x * y; }
template <class T> SCI_FN complex<T> times_i(complex<T> z) { return {-z.im, z.re}; }
template <class T> SCI_FN complex<T> over_i(complex<T> z) { return {z.im, -z.re}; }

template <class T> SCI_FN complex<T> complex_exp(complex<T> z) {
    // Two halves, as the modulus may overflow where the parts do not.
    T root = exp(z.re / 2);
    return {cos(z.im) * root * root, scaled(scaled(sin(z.im), root), root)};
}

template <class T> SCI_FN complex<T> complex_log(complex<T> z) {
    T large = fmax(fabs(z.re), fabs(z.im)), small = fmin(fabs(z.re), fabs(z.im)), modulus = sci_abs(z);
    bool near_one = modulus > T(0.7) && modulus < T(1.5);
    return {near_one ? log1p((large - 1) * (large + 1) + small * small) / 2 : log(modulus), atan2(z.im, z.re)};
}

template <class T> SCI_FN complex<T> complex_sqrt(complex<T> z) {
    if (isinf(z.im)) return {fabs(z.im), z.im};
    if (z == complex<T>(0)) return {0, z.im};
    T scale = fabs(z.re) > 1 || fabs(z.im) > 1 ? T(0.5) : T(4);
    complex<T> w = z * (scale * scale);
    T large = sqrt((fabs(w.re) + sci_abs(w)) / 2) / scale, small = fabs(z.im) / (2 * large);
    return z.re < 0 ? complex<T>(small, copysign(large, z.im)) : complex<T>(large, copysign(small, z.im));
}

template <class T> SCI_FN complex<T> complex_pow(complex<T> base, complex<T> exponent) {
    if (exponent.im == 0 && fabs(exponent.re) < 100 && exponent.re == rint(exponent.re)) {
        complex<T> power = power_by_squaring(base, u64(fabs(exponent.re)));
        return exponent.re < 0 ? complex<T>(1) / power : power;
    }
    if (base == complex<T>(0) && exponent.re > 0) return complex<T>(0);
    return complex_exp(exponent * complex_log(base));
}

template <class T> SCI_FN complex<T> complex_tanh(complex<T> z) {
    if (fabs(z.re) > 20) return {copysign(T(1), z.re), 2 * sin(2 * z.im) * exp(-2 * fabs(z.re))};
    T s = sinh(z.re), c = cos(z.im);
    return complex<T>(s * cosh(z.re), sin(z.im) * c) / (s * s + c * c);
}

template <class T> SCI_FN complex<T> complex_sinh(complex<T> z) { return {sinh(z.re) * cos(z.im), scaled(sin(z.im), cosh(z.re))}; }
template <class T> SCI_FN complex<T> complex_cosh(complex<T> z) { return {cosh(z.re) * cos(z.im), scaled(sin(z.im), sinh(z.re))}; }
template <class T> SCI_FN complex<T> complex_sin(complex<T> z) { return over_i(complex_sinh(times_i(z))); }
template <class T> SCI_FN complex<T> complex_cos(complex<T> z) { return complex_cosh(times_i(z)); }
template <class T> SCI_FN complex<T> complex_tan(complex<T> z) { return over_i(complex_tanh(times_i(z))); }
template <class T> SCI_FN complex<T> complex_log2(complex<T> z) { return complex_log(z) * T(1.4426950408889634); }
template <class T> SCI_FN complex<T> complex_log10(complex<T> z) { return complex_log(z) * T(0.4342944819032518); }
