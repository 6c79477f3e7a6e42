// The 16-bit floats, which are only stored: arithmetic is done in float.
#pragma once

#include <sci/math.h>

#ifdef __GOCUDA_CPU__
#include <cuda_bf16.h>
#include <cuda_fp16.h>

SCI_FN float load(__half x) { return __half2float(x); }
SCI_FN __half to_f16(double x) { return __double2half(x); }
#else
// NVIDIA's headers may not be installed, and take longer to compile than our kernels do.
struct __half { u16 bits; };
struct __nv_bfloat16 { u16 bits; };

SCI_FN float load(__half x) {
    float wide;
    asm("cvt.f32.f16 %0, %1;" : "=f"(wide) : "h"(x.bits));
    return wide;
}
SCI_FN __half to_f16(float x) {
    __half narrow;
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(narrow.bits) : "f"(x));
    return narrow;
}
SCI_FN __half to_f16(double x) {
    __half narrow;
    asm("cvt.rn.f16.f64 %0, %1;" : "=h"(narrow.bits) : "d"(x));
    return narrow;
}
#endif

typedef __half f16;
typedef __nv_bfloat16 bf16;

// A bfloat16 is the upper half of a float, rounded to even.
SCI_FN float load(bf16 x) { return __uint_as_float(u32(*(const u16 *)&x) << 16); }
SCI_FN bf16 to_bf16(float x) {
    u32 bits = __float_as_uint(x);
    bf16 narrow;
    *(u16 *)&narrow = x != x ? 0x7fff : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
    return narrow;
}

template <> struct converter<f16> {
    template <class From> static SCI_FN f16 from(From x) { return to_f16(x); }
};
template <> struct converter<bf16> {
    template <class From> static SCI_FN bf16 from(From x) { return to_bf16(x); }
};
