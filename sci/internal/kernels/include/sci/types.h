// The element types, and the arithmetic of complex numbers. Nothing here needs NVIDIA's headers.
#pragma once

#define SCI_FN __device__ __forceinline__

typedef signed char i8;
typedef short i16;
typedef int i32;
typedef long long i64;
typedef unsigned char u8;
typedef unsigned short u16;
typedef unsigned u32;
typedef unsigned long long u64;

template <class T> struct alignas(2 * sizeof(T)) complex {
    T re, im;

    complex() = default;
    SCI_FN complex(T re, T im = 0) : re(re), im(im) {}

    friend SCI_FN complex operator-(complex a) { return {-a.re, -a.im}; }
    friend SCI_FN complex operator+(complex a, complex b) { return {a.re + b.re, a.im + b.im}; }
    friend SCI_FN complex operator-(complex a, complex b) { return {a.re - b.re, a.im - b.im}; }
    friend SCI_FN complex operator*(complex a, complex b) { return {a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re}; }
    friend SCI_FN complex operator*(complex a, T b) { return {a.re * b, a.im * b}; }
    friend SCI_FN complex operator/(complex a, T b) { return {a.re / b, a.im / b}; }
    friend SCI_FN bool operator==(complex a, complex b) { return a.re == b.re && a.im == b.im; }
    friend SCI_FN bool operator!=(complex a, complex b) { return !(a == b); }

    // Smith's method: dividing through by b's larger part keeps |b|² from overflowing.
    friend SCI_FN complex operator/(complex a, complex b) {
        if (fabs(b.re) < fabs(b.im)) {
            a = {a.im, -a.re};
            b = {b.im, -b.re};
        }
        if (b.im == 0) return a / b.re;
        T ratio = b.im / b.re;
        return complex(a.re + a.im * ratio, a.im - a.re * ratio) / (b.re + b.im * ratio);
    }
};

typedef complex<float> c64;
typedef complex<double> c128;

template <class T> SCI_FN T sci_real(T x) { return x; }
template <class T> SCI_FN T sci_real(complex<T> z) { return z.re; }
template <class T> SCI_FN T sci_imag(T) { return 0; }
template <class T> SCI_FN T sci_imag(complex<T> z) { return z.im; }
template <class T> SCI_FN T sci_conj(T x) { return x; }
template <class T> SCI_FN complex<T> sci_conj(complex<T> z) { return {z.re, -z.im}; }
template <class T> SCI_FN T sci_abs2(T x) { return x * x; }
template <class T> SCI_FN T sci_abs2(complex<T> z) { return z.re * z.re + z.im * z.im; }
template <class T> SCI_FN T sci_abs(T x) { return x < 0 ? T(0ull - x) : x; }
template <class T> SCI_FN T sci_abs(complex<T> z) { return hypot(z.re, z.im); }
SCI_FN float sci_abs(float x) { return fabs(x); }
SCI_FN double sci_abs(double x) { return fabs(x); }
