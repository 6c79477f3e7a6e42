// Complex numbers as float2 and double2.
#pragma once

typedef float2 cuFloatComplex, cuComplex;
typedef double2 cuDoubleComplex;

#define __GOCUDA_COMPLEX(C, T, f)                                                              \
    __GOCUDA_FN C make_##C(T re, T im) { return {re, im}; }                                    \
    __GOCUDA_FN T cuCreal##f(C z) { return z.x; }                                              \
    __GOCUDA_FN T cuCimag##f(C z) { return z.y; }                                              \
    __GOCUDA_FN T cuCabs##f(C z) { return hypot(z.x, z.y); }                                   \
    __GOCUDA_FN C cuConj##f(C z) { return {z.x, -z.y}; }                                       \
    __GOCUDA_FN C cuCadd##f(C a, C b) { return {a.x + b.x, a.y + b.y}; }                       \
    __GOCUDA_FN C cuCsub##f(C a, C b) { return {a.x - b.x, a.y - b.y}; }                       \
    __GOCUDA_FN C cuCmul##f(C a, C b) { return {a.x * b.x - a.y * b.y, a.x * b.y + a.y * b.x}; } \
    __GOCUDA_FN C cuCfma##f(C a, C b, C c) { return cuCadd##f(cuCmul##f(a, b), c); }           \
    __GOCUDA_FN C cuCdiv##f(C a, C b) {                                                        \
        T size = cuCabs##f(b);                                                                 \
        C turned = cuCmul##f(a, {b.x / size, -b.y / size});                                    \
        return {turned.x / size, turned.y / size};                                             \
    }
__GOCUDA_COMPLEX(cuFloatComplex, float, f)
__GOCUDA_COMPLEX(cuDoubleComplex, double, )

__GOCUDA_FN cuComplex make_cuComplex(float re, float im) { return {re, im}; }
__GOCUDA_FN cuDoubleComplex cuComplexFloatToDouble(cuFloatComplex z) { return {z.x, z.y}; }
__GOCUDA_FN cuFloatComplex cuComplexDoubleToFloat(cuDoubleComplex z) { return {float(z.x), float(z.y)}; }
