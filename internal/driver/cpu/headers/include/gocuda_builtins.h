// What NVRTC declares without any #include, less the execution model, which is the prelude's.
#pragma once

#include <gocuda_builtins/language.h>
#include <gocuda_builtins/vector_types.h>
#include <gocuda_builtins/runtime.h>
#include <gocuda_builtins/math.h>
#include <gocuda_builtins/special_functions.h>
#include <gocuda_builtins/rounding.h>
#include <gocuda_builtins/bits.h>
#include <gocuda_builtins/simd.h>
#include <gocuda_builtins/memory.h>
