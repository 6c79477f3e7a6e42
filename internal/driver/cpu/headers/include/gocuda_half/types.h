// A 16-bit floating-point type, its pair, and their conversions. Included once for each format, with:
//
//   _H, _H2           the two structs
//   _H_RAW, _H2_RAW   their plain-bits forms
//   _H_OTHER          the other format's struct
//   _H_FORMAT         its format16
//   _H_NAME(a, b)     a, the format's name and b as one identifier
//   _H_NAME2(a, b)    the same with the name twice, around a "2"

struct alignas(2) _H_RAW { unsigned short x; };
struct alignas(4) _H2_RAW { unsigned short x, y; };

struct alignas(2) _H {
    _H() = default;
    __GOCUDA_INLINE constexpr _H(const _H_RAW &raw) : __x(raw.x) {}
    __GOCUDA_INLINE _H &operator=(const _H_RAW &raw) { return __x = raw.x, *this; }
    __GOCUDA_INLINE volatile _H &operator=(const _H_RAW &raw) volatile { __x = raw.x; return *this; }
    __GOCUDA_INLINE volatile _H &operator=(const volatile _H_RAW &raw) volatile { __x = raw.x; return *this; }
    __GOCUDA_INLINE operator _H_RAW() const { return {__x}; }
    __GOCUDA_INLINE operator _H_RAW() const volatile { return {__x}; }

#ifndef _H_NO_CONVERSIONS
    explicit inline _H(_H_OTHER other);
    __GOCUDA_INLINE _H(float v) : __x(_H_FORMAT::narrow(v)) {}
    __GOCUDA_INLINE _H(double v) : __x(_H_FORMAT::narrow(v)) {}
    __GOCUDA_INLINE _H &operator=(float v) { return *this = _H(v); }
    __GOCUDA_INLINE _H &operator=(double v) { return *this = _H(v); }
    __GOCUDA_INLINE operator float() const { return _H_FORMAT::widen(__x); }
    __GOCUDA_INLINE constexpr operator bool() const { return (__x & 0x7fff) != 0; }

#define _H_TO(I) __GOCUDA_INLINE operator I() const { return __gocuda_lib::to_integer<I>(__gocuda_lib::rz, _H_FORMAT::widen(__x)); }
#define _H_TO_AND_FROM(I)                                                                      \
    _H_TO(I)                                                                                   \
    __GOCUDA_INLINE _H(I v) : __x(_H_FORMAT::narrow(__gocuda_lib::integer_to_odd(v))) {}       \
    __GOCUDA_INLINE _H &operator=(I v) { return *this = _H(v); }
    _H_TO(char) _H_TO(signed char) _H_TO(unsigned char)
    _H_TO_AND_FROM(short) _H_TO_AND_FROM(unsigned short) _H_TO_AND_FROM(int) _H_TO_AND_FROM(unsigned)
    _H_TO_AND_FROM(long) _H_TO_AND_FROM(unsigned long) _H_TO_AND_FROM(long long) _H_TO_AND_FROM(unsigned long long)
#endif

  protected:
    unsigned short __x;
};

struct alignas(4) _H2 {
    _H x, y;

    _H2() = default;
    __GOCUDA_INLINE constexpr _H2(const _H &low, const _H &high) : x(low), y(high) {}
    __GOCUDA_INLINE _H2(const _H2_RAW &raw) : x(_H_RAW{raw.x}), y(_H_RAW{raw.y}) {}
    __GOCUDA_INLINE operator _H2_RAW() const { return __builtin_bit_cast(_H2_RAW, *this); }
};

__GOCUDA_FN _H _H_NAME(__ushort_as_, )(unsigned short bits) { return _H_RAW{bits}; }
__GOCUDA_FN _H _H_NAME(__short_as_, )(short bits) { return _H_RAW{(unsigned short)bits}; }
__GOCUDA_FN unsigned short _H_NAME(__, _as_ushort)(_H h) { return __builtin_bit_cast(unsigned short, h); }
__GOCUDA_FN short _H_NAME(__, _as_short)(_H h) { return __builtin_bit_cast(short, h); }

#define _H_BITS _H_NAME(__, _as_ushort)
#define _H_FROM_BITS _H_NAME(__ushort_as_, )
#define _H_WIDEN _H_NAME(__, 2float)
#define _H_NARROW _H_NAME(__double2, )

__GOCUDA_FN float _H_WIDEN(_H h) { return _H_FORMAT::widen(_H_BITS(h)); }
__GOCUDA_FN _H _H_NARROW(double v) { return _H_FROM_BITS(_H_FORMAT::narrow(v)); }
__GOCUDA_FN _H _H_NAME(__float2, )(float v) { return _H_NARROW(v); }

#define _H_FROM_FLOAT(mode, unused)                                                            \
    __GOCUDA_FN _H _H_NAME(__float2, _##mode)(float v) { return _H_FROM_BITS(_H_FORMAT::narrow(v, __gocuda_lib::mode)); }
#define _H_TO_INTEGER(mode, name, I)                                                           \
    __GOCUDA_FN I _H_NAME(__, 2##name##_##mode)(_H h) { return __gocuda_lib::to_integer<I>(__gocuda_lib::mode, _H_WIDEN(h)); }
#define _H_INTEGER(mode, name, I)                                                              \
    _H_TO_INTEGER(mode, name, I)                                                               \
    __GOCUDA_FN _H _H_NAME(__##name##2, _##mode)(I v) { return _H_FROM_BITS(_H_FORMAT::narrow(__gocuda_lib::integer_to_odd(v), __gocuda_lib::mode)); }
__GOCUDA_EACH_ROUNDING(_H_FROM_FLOAT, )
__GOCUDA_EACH_ROUNDING(_H_INTEGER, short, short)
__GOCUDA_EACH_ROUNDING(_H_INTEGER, ushort, unsigned short)
__GOCUDA_EACH_ROUNDING(_H_INTEGER, int, int)
__GOCUDA_EACH_ROUNDING(_H_INTEGER, uint, unsigned)
__GOCUDA_EACH_ROUNDING(_H_INTEGER, ll, long long)
__GOCUDA_EACH_ROUNDING(_H_INTEGER, ull, unsigned long long)
_H_TO_INTEGER(rz, char, signed char)
_H_TO_INTEGER(rz, uchar, unsigned char)

__GOCUDA_FN _H2 _H_NAME(make_, 2)(_H low, _H high) { return {low, high}; }
__GOCUDA_FN _H2 _H_NAME(__halves2, 2)(_H low, _H high) { return {low, high}; }
__GOCUDA_FN _H2 _H_NAME2(__, 2)(_H h) { return {h, h}; }
__GOCUDA_FN _H2 _H_NAME(__floats2, 2_rn)(float low, float high) { return {_H_NARROW(low), _H_NARROW(high)}; }
__GOCUDA_FN _H2 _H_NAME(__float2, 2_rn)(float v) { return {_H_NARROW(v), _H_NARROW(v)}; }
__GOCUDA_FN _H2 _H_NAME(__float22, 2_rn)(float2 v) { return {_H_NARROW(v.x), _H_NARROW(v.y)}; }
__GOCUDA_FN float2 _H_NAME(__, 22float2)(_H2 h) { return {_H_WIDEN(h.x), _H_WIDEN(h.y)}; }
__GOCUDA_FN float __low2float(_H2 h) { return _H_WIDEN(h.x); }
__GOCUDA_FN float __high2float(_H2 h) { return _H_WIDEN(h.y); }
__GOCUDA_FN _H _H_NAME(__low2, )(_H2 h) { return h.x; }
__GOCUDA_FN _H _H_NAME(__high2, )(_H2 h) { return h.y; }
__GOCUDA_FN _H2 _H_NAME(__low2, 2)(_H2 h) { return {h.x, h.x}; }
__GOCUDA_FN _H2 _H_NAME(__high2, 2)(_H2 h) { return {h.y, h.y}; }
__GOCUDA_FN _H2 _H_NAME(__lows2, 2)(_H2 a, _H2 b) { return {a.x, b.x}; }
__GOCUDA_FN _H2 _H_NAME(__highs2, 2)(_H2 a, _H2 b) { return {a.y, b.y}; }
__GOCUDA_FN _H2 __lowhigh2highlow(_H2 h) { return {h.y, h.x}; }
