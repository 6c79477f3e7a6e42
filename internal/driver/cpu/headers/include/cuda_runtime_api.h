// The rest of what device code needs from this header is built in.
#pragma once
#define CUDART_VERSION (__CUDACC_VER_MAJOR__ * 1000 + __CUDACC_VER_MINOR__ * 10)

#include <driver_types.h>
