// Brain floating point: __nv_bfloat16 and __nv_bfloat162.
#pragma once
#define __CUDA_BF16_TYPES_EXIST__

#include <cuda_fp16.h>

#define _H __nv_bfloat16
#define _H2 __nv_bfloat162
#define _H_RAW __nv_bfloat16_raw
#define _H2_RAW __nv_bfloat162_raw
#define _H_OTHER __half
#define _H_FORMAT __gocuda_lib::format16<7>
#define _H_NAME(a, b) a##bfloat16##b
#define _H_NAME2(a, b) a##bfloat162bfloat16##b
#ifdef __CUDA_NO_BFLOAT16_CONVERSIONS__
#define _H_NO_CONVERSIONS
#endif
#ifdef __CUDA_NO_BFLOAT16_OPERATORS__
#define _H_NO_OPERATORS
#endif
#ifdef __CUDA_NO_BFLOAT162_OPERATORS__
#define _H_NO_PAIR_OPERATORS
#endif
#include <gocuda_half/types.h>
#include <gocuda_half/functions.h>

#ifndef __CUDA_NO_HALF_CONVERSIONS__
inline __half::__half(__nv_bfloat16 other) : __half(__bfloat162float(other)) {}
#endif
#ifndef __CUDA_NO_BFLOAT16_CONVERSIONS__
inline __nv_bfloat16::__nv_bfloat16(__half other) : __nv_bfloat16(__half2float(other)) {}
#endif

#ifndef CUDA_NO_BFLOAT16
typedef __nv_bfloat16 nv_bfloat16;
typedef __nv_bfloat162 nv_bfloat162;
#endif
