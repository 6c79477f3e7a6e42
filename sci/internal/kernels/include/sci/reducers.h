// The ways to reduce a line of values. A reducer starts empty, adds values in order of index, merges with the
// reducer of another part of its line, and gives a result. V is the type of the values, and W the widest of its kind.
#pragma once

#include <sci/math.h>

// A Total adds integers modulo 2^64, and 32-bit floats in double precision.
template <class V, class W> struct Total {
    W sum;
    SCI_FN void clear() { sum = W(0); }
    SCI_FN void add(W x) { sum = sum + x; }
    SCI_FN void merge(const Total &other) { add(other.sum); }
    SCI_FN W value() const { return sum; }
};
template <class V> struct Total<V, i64> : Total<V, u64> {
    SCI_FN i64 value() const { return i64(this->sum); }
};

// Doubles have no wider type, so the rounding error of each addition is kept and added at the end.
template <> struct Total<double, double> {
    double sum, lost;
    SCI_FN void clear() { sum = lost = 0; }
    SCI_FN void add(double x) {
        double next = sum + x, taken = next - sum;
        lost += (sum - (next - taken)) + (x - taken);
        sum = next;
    }
    SCI_FN void merge(const Total &other) { add(other.sum), lost += other.lost; }
    SCI_FN double value() const { return isfinite(sum) ? sum + lost : sum; }
};
template <> struct Total<c128, c128> {
    Total<double, double> re, im;
    SCI_FN void clear() { re.clear(), im.clear(); }
    SCI_FN void add(c128 z) { re.add(z.re), im.add(z.im); }
    SCI_FN void merge(const Total &other) { re.merge(other.re), im.merge(other.im); }
    SCI_FN c128 value() const { return {re.value(), im.value()}; }
};

template <class V, class W> struct Sum : Total<V, W> {
    SCI_FN void add(V x, i64) { Total<V, W>::add(convert<W>(x)); }
    SCI_FN W result(double) const { return this->value(); }
};

template <class V, class W> struct Mean : Sum<V, W> {
    SCI_FN W result(double count) const { return this->value() / count; }
};

template <class V, class W> struct Product {
    W product;
    SCI_FN void clear() { product = W(1); }
    SCI_FN void add(V x, i64) { product = product * convert<W>(x); }
    SCI_FN void merge(const Product &other) { product = product * other.product; }
    SCI_FN W result(double) const { return product; }
};
template <class V> struct Product<V, i64> : Product<V, u64> {
    SCI_FN i64 result(double) const { return i64(this->product); }
};

template <class V, bool Wanted> struct Search {
    bool found;
    SCI_FN void clear() { found = false; }
    SCI_FN void add(V x, i64) { found |= convert<bool>(x) == Wanted; }
    SCI_FN void merge(const Search &other) { found |= other.found; }
    SCI_FN bool result(double) const { return found == Wanted; }
};
template <class V, class W> using Any = Search<V, true>;
template <class V, class W> using All = Search<V, false>;

// An Extreme keeps the first NaN, or else the first of the greatest or least values.
template <class V, bool Greatest> struct Extreme {
    V best;
    i64 where; // negative while empty
    SCI_FN void clear() { best = V(0), where = -1; }
    static SCI_FN bool beats(V a, V b) { return b == b && !(Greatest ? a <= b : a >= b); }
    SCI_FN void add(V x, i64 index) {
        if (where < 0 || beats(x, best)) best = x, where = index;
    }
    SCI_FN void merge(const Extreme &other) {
        if (other.where < 0) return;
        if (where < 0 || beats(other.best, best) || (other.where < where && !beats(best, other.best))) *this = other;
    }
};
template <class V, bool Greatest> struct ExtremeValue : Extreme<V, Greatest> {
    SCI_FN V result(double) const { return this->best; }
};
template <class V, bool Greatest> struct ExtremeIndex : Extreme<V, Greatest> {
    SCI_FN i64 result(double) const { return this->where; }
};
template <class V, class W> using Max = ExtremeValue<V, true>;
template <class V, class W> using Min = ExtremeValue<V, false>;
template <class V, class W> using ArgMax = ExtremeIndex<V, true>;
template <class V, class W> using ArgMin = ExtremeIndex<V, false>;

// Variance sums the distances from an origin near the mean, so that a large mean cancels nothing. The origin is
// the first value, and after a merge the mean so far.
template <class V, class W> struct Variance {
    W origin, sum;
    double squares, count;
    SCI_FN void clear() { origin = sum = W(0), squares = count = 0; }
    SCI_FN void add(V x, i64) {
        if (count == 0) origin = convert<W>(x);
        W distance = convert<W>(x) - origin;
        sum = sum + distance, squares += sci_abs2(distance), count += 1;
    }
    SCI_FN void move_to(W target) {
        W shift = origin - target;
        squares += 2 * sci_real(sci_conj(shift) * sum) + count * sci_abs2(shift);
        sum = sum + shift * count, origin = target;
    }
    SCI_FN void merge(Variance other) {
        if (other.count == 0) return;
        if (count == 0) origin = other.origin;
        W mean = origin + (sum + other.sum + (other.origin - origin) * other.count) / (count + other.count);
        move_to(mean), other.move_to(mean);
        sum = sum + other.sum, squares += other.squares, count += other.count;
    }
    SCI_FN double result(double divisor) const { return sci_max(squares - sci_abs2(sum) / count, 0.0) / divisor; }
};

template <class V, class W> struct Deviation : Variance<V, W> {
    SCI_FN double result(double divisor) const { return sqrt(Variance<V, W>::result(divisor)); }
};
