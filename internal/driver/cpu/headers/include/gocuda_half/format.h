// Rounding to, and widening from, the 16-bit floating-point formats, in software so that any host compiler will do.
#pragma once

namespace __gocuda_lib {
template <int _Fraction> struct format16 {
    static constexpr int bias = (1 << (14 - _Fraction)) - 1;
    static constexpr unsigned short sign = 0x8000, nan = 0x7fff, infinity = nan >> _Fraction << _Fraction;

    static float widen(unsigned short bits) {
        if (bias == 127) return __uint_as_float(unsigned(bits) << 16);
        unsigned magnitude = bits & nan;
        if (magnitude > infinity) return __uint_as_float(0x7fffffff);
        // Scaling by the difference of the biases also normalises subnormals.
        float v = magnitude == infinity ? __builtin_inff() : __uint_as_float(magnitude << (23 - _Fraction)) * __uint_as_float((254 - bias) << 23);
        return bits & sign ? -v : v;
    }

    static unsigned short narrow(double v, rounding mode = rn) {
        if (v != v) return nan;
        unsigned short negative = signbit(v) ? sign : 0;
        if (v == 0 || isinf(v)) return negative | (v == 0 ? 0 : infinity);

        unsigned long long raw = __double_as_longlong(fabs(v)), significand = (raw & ((1ull << 52) - 1)) | 1ull << 52;
        int exponent = int(raw >> 52) - 1023 + bias, dropped = ::min(52 - _Fraction + ::max(1 - exponent, 0), 60);
        unsigned long long kept = significand >> dropped, rest = significand - (kept << dropped), tie = 1ull << (dropped - 1);
        bool outward = mode == (negative ? rd : ru);
        kept += mode == rn ? rest > tie || (rest == tie && kept & 1) : outward && rest;
        // The leading bit of kept, and any carry, add to the exponent.
        kept += (unsigned long long)::max(exponent - 1, 0) << _Fraction;
        if (kept >= infinity) kept = mode == rn || outward ? infinity : infinity - 1;
        return (unsigned short)(negative | kept);
    }
};

// The next two round to odd: the double keeps a trace of any lost bits, so rounding it again is still right.
template <class _I> inline double integer_to_odd(_I v) {
    unsigned long long magnitude = v < 0 ? 0ull - v : v;
    double d = magnitude >> 53 ? double(magnitude >> 11 | (magnitude % 2048 != 0)) * 2048 : double(magnitude);
    return v < 0 ? -d : d;
}

inline double sum_to_odd(double x, double y) {
    double sum = x + y, y_part = sum - x, lost = (x - (sum - y_part)) + (y - y_part);
    if (!isfinite(sum) || lost == 0 || __double_as_longlong(sum) & 1) return sum;
    return nextafter(sum, copysign(__builtin_inf(), lost));
}
} // namespace __gocuda_lib

struct __half;
struct __nv_bfloat16;
