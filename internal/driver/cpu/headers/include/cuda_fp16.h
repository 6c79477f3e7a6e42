// IEEE half precision: __half and __half2.
#pragma once
#define __CUDA_FP16_TYPES_EXIST__

#include <gocuda_half/format.h>

#define _H __half
#define _H2 __half2
#define _H_RAW __half_raw
#define _H2_RAW __half2_raw
#define _H_OTHER __nv_bfloat16
#define _H_FORMAT __gocuda_lib::format16<10>
#define _H_NAME(a, b) a##half##b
#define _H_NAME2(a, b) a##half2half##b
#ifdef __CUDA_NO_HALF_CONVERSIONS__
#define _H_NO_CONVERSIONS
#endif
#ifdef __CUDA_NO_HALF_OPERATORS__
#define _H_NO_OPERATORS
#endif
#ifdef __CUDA_NO_HALF2_OPERATORS__
#define _H_NO_PAIR_OPERATORS
#endif
#include <gocuda_half/types.h>
#include <gocuda_half/functions.h>

#ifndef CUDA_NO_HALF
typedef __half half, nv_half, __nv_half;
typedef __half2 half2, nv_half2, __nv_half2;
typedef __half_raw __nv_half_raw;
typedef __half2_raw __nv_half2_raw;
#endif
