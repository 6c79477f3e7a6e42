// Arithmetic, comparisons, math, shuffles and atomics for the format that types.h has just declared.
// In each expression below, x, y and z are the operands as doubles.

#define _H_UNARY(name, pair_name, expression)                                                  \
    __GOCUDA_FN _H name(_H a) { double x = _H_WIDEN(a); return _H_NARROW(expression); }        \
    __GOCUDA_FN _H2 pair_name(_H2 a) { return {name(a.x), name(a.y)}; }
#define _H_BINARY(name, pair_name, expression)                                                 \
    __GOCUDA_FN _H name(_H a, _H b) { double x = _H_WIDEN(a), y = _H_WIDEN(b); return _H_NARROW(expression); } \
    __GOCUDA_FN _H2 pair_name(_H2 a, _H2 b) { return {name(a.x, b.x), name(a.y, b.y)}; }
#define _H_FUSED(suffix, expression)                                                           \
    __GOCUDA_FN _H __hfma##suffix(_H a, _H b, _H c) {                                          \
        double x = __gocuda_lib::sum_to_odd(double(_H_WIDEN(a)) * _H_WIDEN(b), _H_WIDEN(c));   \
        return _H_NARROW(expression);                                                          \
    }                                                                                          \
    __GOCUDA_FN _H2 __hfma2##suffix(_H2 a, _H2 b, _H2 c) { return {__hfma##suffix(a.x, b.x, c.x), __hfma##suffix(a.y, b.y, c.y)}; }
#define _H_SATURATE(v) ((v) >= 1 ? 1 : (v) > 0 ? (v) : 0)
#define _H_ARITHMETIC(name, expression)                                                        \
    _H_BINARY(__h##name, __h##name##2, expression)                                             \
    _H_BINARY(__h##name##_rn, __h##name##2_rn, expression)                                     \
    _H_BINARY(__h##name##_sat, __h##name##2_sat, _H_SATURATE(expression))
#define _H_MATH(name) _H_UNARY(h##name, h2##name, name(x))

_H_ARITHMETIC(add, x + y)
_H_ARITHMETIC(sub, x - y)
_H_ARITHMETIC(mul, x * y)
_H_BINARY(__hdiv, __h2div, x / y)
_H_BINARY(__hmax, __hmax2, fmax(x, y))
_H_BINARY(__hmin, __hmin2, fmin(x, y))
_H_BINARY(__hmax_nan, __hmax2_nan, x != x || y != y ? x + y : fmax(x, y))
_H_BINARY(__hmin_nan, __hmin2_nan, x != x || y != y ? x + y : fmin(x, y))
_H_FUSED(, x)
_H_FUSED(_sat, _H_SATURATE(x))
_H_FUSED(_relu, x <= 0 ? 0 : x)
_H_UNARY(__hneg, __hneg2, -x)
_H_UNARY(__habs, __habs2, fabs(x))
_H_UNARY(hrcp, h2rcp, 1 / x)
_H_UNARY(htanh_approx, h2tanh_approx, tanh(x))
_H_MATH(trunc) _H_MATH(ceil) _H_MATH(floor) _H_MATH(rint) _H_MATH(sqrt) _H_MATH(rsqrt) _H_MATH(sin) _H_MATH(cos) _H_MATH(tanh)
_H_MATH(log) _H_MATH(log2) _H_MATH(log10) _H_MATH(exp) _H_MATH(exp2) _H_MATH(exp10)

// a*b + c, with each pair as a complex number.
__GOCUDA_FN _H2 __hcmadd(_H2 a, _H2 b, _H2 c) {
    return {__hfma(__hneg(a.y), b.y, __hfma(a.x, b.x, c.x)), __hfma(a.y, b.x, __hfma(a.x, b.y, c.y))};
}

#define _H_COMPARISON(name, expression)                                                        \
    __GOCUDA_FN bool __h##name(_H a, _H b) { float x = _H_WIDEN(a), y = _H_WIDEN(b); return expression; } \
    __GOCUDA_FN _H2 __h##name##2(_H2 a, _H2 b) { return {_H_NARROW(__h##name(a.x, b.x)), _H_NARROW(__h##name(a.y, b.y))}; } \
    __GOCUDA_FN unsigned __h##name##2_mask(_H2 a, _H2 b) { return __h##name(a.x, b.x) * 0xffffu | __h##name(a.y, b.y) * 0xffff0000u; } \
    __GOCUDA_FN bool __hb##name##2(_H2 a, _H2 b) { return __h##name(a.x, b.x) && __h##name(a.y, b.y); }
#define _H_ORDERED_AND_NOT(name, expression)                                                   \
    _H_COMPARISON(name, expression)                                                            \
    _H_COMPARISON(name##u, x != x || y != y || (expression))
_H_ORDERED_AND_NOT(eq, x == y)
_H_ORDERED_AND_NOT(ne, x < y || x > y)
_H_ORDERED_AND_NOT(le, x <= y)
_H_ORDERED_AND_NOT(ge, x >= y)
_H_ORDERED_AND_NOT(lt, x < y)
_H_ORDERED_AND_NOT(gt, x > y)

__GOCUDA_FN bool __hisnan(_H a) { return __hneu(a, a); }
__GOCUDA_FN _H2 __hisnan2(_H2 a) { return __hneu2(a, a); }
__GOCUDA_FN int __hisinf(_H a) { return __builtin_isinf_sign(_H_WIDEN(a)); }

#define _H_OPERATOR(T, op, function)                                                           \
    __GOCUDA_FN T operator op(const T &a, const T &b) { return function(a, b); }               \
    __GOCUDA_FN T &operator op##=(T &a, const T &b) { return a = function(a, b); }
#define _H_STEP(T, op, function, one)                                                          \
    __GOCUDA_FN T &operator op(T &a) { return a = function(a, one); }                          \
    __GOCUDA_FN T operator op(T &a, int) { T old = a; return op a, old; }
#define _H_RELATION(T, op, function) __GOCUDA_FN bool operator op(const T &a, const T &b) { return function(a, b); }
#define _H_OPERATORS(T, n, b, divide, one)                                                     \
    _H_OPERATOR(T, +, __hadd##n) _H_OPERATOR(T, -, __hsub##n) _H_OPERATOR(T, *, __hmul##n) _H_OPERATOR(T, /, divide) \
    _H_STEP(T, ++, __hadd##n, one) _H_STEP(T, --, __hsub##n, one)                              \
    _H_RELATION(T, ==, __h##b##eq##n) _H_RELATION(T, !=, __h##b##neu##n)                       \
    _H_RELATION(T, <, __h##b##lt##n) _H_RELATION(T, <=, __h##b##le##n)                         \
    _H_RELATION(T, >, __h##b##gt##n) _H_RELATION(T, >=, __h##b##ge##n)                         \
    __GOCUDA_FN T operator+(const T &a) { return a; }                                          \
    __GOCUDA_FN T operator-(const T &a) { return __hneg##n(a); }
#ifndef _H_NO_OPERATORS
_H_OPERATORS(_H, , , __hdiv, _H_NARROW(1))
#endif
#ifndef _H_NO_PAIR_OPERATORS
_H_OPERATORS(_H2, 2, b, __h2div, _H_NAME(__float2, 2_rn)(1))
#endif

#define _H_SHUFFLE(name, Lane)                                                                 \
    __GOCUDA_FN _H2 name(unsigned mask, _H2 v, Lane lane, int width = 32) {                    \
        return __builtin_bit_cast(_H2, name(mask, __builtin_bit_cast(unsigned, v), lane, width)); \
    }                                                                                          \
    __GOCUDA_FN _H name(unsigned mask, _H v, Lane lane, int width = 32) { return name(mask, _H2(v, v), lane, width).x; }
_H_SHUFFLE(__shfl_sync, int)
_H_SHUFFLE(__shfl_xor_sync, int)
_H_SHUFFLE(__shfl_up_sync, unsigned)
_H_SHUFFLE(__shfl_down_sync, unsigned)

#define _H_ATOMIC_ADD(T, Bits, add)                                                            \
    __GOCUDA_FN T atomicAdd(T *address, T v) {                                                 \
        Bits *p = (Bits *)address, old = __atomic_load_n(p, __ATOMIC_RELAXED);                 \
        for (Bits seen;; old = seen)                                                           \
            if ((seen = atomicCAS(p, old, __builtin_bit_cast(Bits, add(__builtin_bit_cast(T, old), v)))) == old) \
                return __builtin_bit_cast(T, old);                                             \
    }
_H_ATOMIC_ADD(_H, unsigned short, __hadd)
_H_ATOMIC_ADD(_H2, unsigned, __hadd2)

#undef _H
#undef _H2
#undef _H_RAW
#undef _H2_RAW
#undef _H_OTHER
#undef _H_FORMAT
#undef _H_NAME
#undef _H_NAME2
#undef _H_NO_CONVERSIONS
#undef _H_NO_OPERATORS
#undef _H_NO_PAIR_OPERATORS
