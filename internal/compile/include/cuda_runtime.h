// NVRTC has the device side of the runtime built in. Source written for nvcc also counts on these headers.
#pragma once
#include <limits.h>
#include <math.h>
#include <stdlib.h>

#ifndef CUDART_VERSION
#define CUDART_VERSION (__CUDACC_VER_MAJOR__ * 1000 + __CUDACC_VER_MINOR__ * 10)
#endif
