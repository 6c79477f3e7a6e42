// Every type and constant in these files is checked against NVIDIA's headers by TestABI, except fields named
// pad*. What the 12.x headers lack goes inside `#if CUDA_VERSION >= N`.
#include <stddef.h>
#include <stdint.h>

#ifndef CUDA_VERSION
#define CUDA_VERSION 99999
#endif

#include "abi_core.h"
#include "abi_link.h"
#include "abi_graph.h"
#include "abi_launch.h"
#include "abi_texture.h"
#include "abi_memory.h"
