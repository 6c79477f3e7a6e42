// What kernels use of the driver's header, whose functions are all for the host.
#pragma once
#include <stdint.h>

#define CUDA_VERSION (__CUDACC_VER_MAJOR__ * 1000 + __CUDACC_VER_MINOR__ * 10)

typedef uint32_t cuuint32_t;
typedef uint64_t cuuint64_t;
typedef unsigned long long CUdeviceptr;
typedef unsigned long long CUtexObject;
typedef unsigned long long CUsurfObject;

// The hardware needs 64-byte alignment.
typedef struct __align__(64) CUtensorMap_st {
	cuuint64_t opaque[16];
} CUtensorMap;
