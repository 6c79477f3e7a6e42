#include <gocuda/view.h>
#include <sci/types.h>

using gocuda::view;
typedef ELEMENT T;
typedef REAL R;

SCI_FN i64 position() { return blockIdx.x * (i64)blockDim.x + threadIdx.x; }

__global__ void get_diagonal(view<T, 2> d, view<const T, 3> a) {
    i64 i = position(), n = d.extent(1);
    if (i < d.size()) d[i] = a(i / n, i % n, i % n);
}

__global__ void add_diagonal(view<T, 3> a, view<const T, 2> d) {
    i64 i = position(), n = d.extent(1);
    if (i < d.size()) a(i / n, i % n, i % n) = a(i / n, i % n, i % n) + d[i];
}

// keep_triangle clears what is above the diagonal, or below it.
__global__ void keep_triangle(view<T, 3> a, bool upper, bool unit) {
    i64 i = position();
    if (i >= a.size()) return;
    i64 row = i / a.extent(2) % a.extent(1), col = i % a.extent(2);
    if (row == col ? unit : (row > col) == upper) a[i] = T(row == col);
}

// The product is kept as a sign, a fraction and an exponent, so that only a result out of range overflows.
__global__ void determinant(view<T, 1> value, view<T, 1> sign, view<R, 1> logarithm, view<const T, 3> lu, view<const i64, 2> pivots) {
    i64 matrix = position();
    if (matrix >= value.size()) return;
    T unit = T(1);
    double fraction = 1;
    int exponent = 0;
    for (i64 i = 0; i < lu.extent(1); i++) {
        T pivot = lu(matrix, i, i);
        R size = sci_abs(pivot);
        if (size == 0) { // What follows a zero pivot may be NaN.
            unit = T(0), fraction = 0;
            break;
        }
        if (!isinf(size) || sci_imag(pivot) != 0) pivot = pivot / size;
        else pivot = T(sci_real(pivot) < 0 ? -1 : 1);
        unit = unit * (pivots(matrix, i) == i + 1 ? pivot : -pivot);
        int shift = 0;
        fraction = frexp(fraction * size, &shift);
        exponent += shift;
    }
    if (fraction != 0) unit = unit / sci_abs(unit);
    sign(matrix) = unit;
    value(matrix) = unit * R(ldexp(fraction, exponent));
    logarithm(matrix) = log(fraction) + exponent * 0.6931471805599453;
}

// Each thread follows one row of the matrix through the exchanges. p starts as zeros.
__global__ void permutation(view<T, 3> p, view<const i64, 2> pivots) {
    i64 i = position(), rows = p.extent(1), matrix = i / rows, at = i % rows;
    if (matrix >= p.extent(0)) return;
    for (i64 step = 0; step < pivots.extent(1); step++) {
        i64 other = pivots(matrix, step) - 1;
        at = at == step ? other : at == other ? step : at;
    }
    p(matrix, i % rows, at) = T(1);
}

constexpr i32 ALL_ZEROS = -0x7fffffff - 1, NOT_FINITE = 0x7fffffff;

// find_exponents raises each matrix's exponent to that of its largest element.
__global__ void find_exponents(view<i32, 1> exponents, view<const T, 3> a) {
    i64 i = position();
    if (i >= a.size()) return;
    R re = fabs(sci_real(a[i])), im = fabs(sci_imag(a[i]));
    i32 own = !isfinite(re) || !isfinite(im) ? NOT_FINITE : re == 0 && im == 0 ? ALL_ZEROS : ilogb(fmax(re, im));
    i32 *largest = &exponents(i / a.extent(2) / a.extent(1));
    if (own > *(volatile i32 *)largest) atomicMax(largest, own);
}

template <class X> SCI_FN X shifted(X x, int by) { return ldexp(x, by); }
template <class X> SCI_FN complex<X> shifted(complex<X> z, int by) { return complex<X>(ldexp(z.re, by), ldexp(z.im, by)); }

__global__ void shift_exponents(view<T, 3> a, view<const i32, 1> exponents, int sign) {
    i64 i = position();
    if (i >= a.size()) return;
    i32 exponent = exponents(i / a.extent(2) / a.extent(1));
    if (exponent != ALL_ZEROS) a[i] = shifted(a[i], sign * exponent);
}

template <class X> struct doubled { typedef double type; };
template <class X> struct doubled<complex<X>> { typedef c128 type; };
typedef doubled<T>::type Wide;

template <class To, class From> SCI_FN void convert(To &to, From from) { to = from; }
template <class To, class From> SCI_FN void convert(complex<To> &to, complex<From> from) { to = complex<To>(from.re, from.im); }

__global__ void widen(view<Wide, 3> to, view<const T, 3> from) {
    i64 i = position();
    if (i < to.size()) convert(to[i], from[i]);
}

__global__ void narrow_conjugate(view<T, 3> to, view<const Wide, 3> from) {
    i64 i = position();
    if (i < to.size()) convert(to[i], sci_conj(from[i]));
}

__global__ void roots(view<R, 2> sigma, view<const double, 2> negated) {
    i64 i = position();
    if (i < sigma.size()) sigma[i] = negated[i] < 0 ? sqrt(-negated[i]) : 0;
}

// match_signs negates each row of vh for which the real diagonal of r is negative.
__global__ void match_signs(view<T, 3> vh, view<const T, 3> r) {
    i64 i = position(), n = vh.extent(1), row = i / n % n;
    if (i < vh.size() && sci_real(r(i / n / n, row, row)) < 0) vh[i] = -vh[i];
}

// divide_rows divides each row by its singular value, or clears it if that is negligible.
__global__ void divide_rows(view<T, 3> x, view<const R, 2> sigma, R tolerance) {
    i64 i = position();
    if (i >= x.size()) return;
    i64 line = i / x.extent(2), matrix = line / x.extent(1);
    R value = sigma[line];
    x[i] = value > tolerance * sigma(matrix, 0) ? x[i] / value : T(0);
}

__global__ void count_rank(view<i64, 1> rank, view<const R, 2> sigma, R tolerance) {
    i64 matrix = position(), count = 0;
    if (matrix >= rank.size()) return;
    while (count < sigma.extent(1) && sigma(matrix, count) > tolerance * sigma(matrix, 0)) count++;
    rank(matrix) = count;
}

// orient turns each row so that its largest element is real and positive.
__global__ void orient(view<T, 2> x) {
    i64 row = position();
    if (row >= x.extent(0)) return;
    T largest = x(row, 0);
    for (i64 i = 1; i < x.extent(1); i++)
        if (sci_abs2(x(row, i)) > sci_abs2(largest)) largest = x(row, i);
    T turn = sci_conj(largest) / sci_abs(largest);
    for (i64 i = 0; i < x.extent(1); i++) x(row, i) = x(row, i) * turn;
}

__global__ void explain(view<R, 1> variance, view<R, 1> ratio, view<const R, 1> sigma, const R *norm, R freedom) {
    i64 i = position();
    if (i >= sigma.size()) return;
    variance(i) = sigma(i) * (sigma(i) / freedom);
    ratio(i) = *norm == 0 ? 0 : sci_abs2(sigma(i) / *norm);
}
