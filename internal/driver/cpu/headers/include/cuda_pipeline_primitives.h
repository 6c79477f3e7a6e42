// Asynchronous copies to shared memory. Here each is done at once, so there is never anything to wait for.
#pragma once

#include <stdint.h>

__GOCUDA_FN void __pipeline_memcpy_async(void *dst, const void *src, size_t bytes, size_t zeros = 0) {
    for (size_t i = 0; i < bytes; i++) ((char *)dst)[i] = i + zeros < bytes ? ((const char *)src)[i] : 0;
}
__GOCUDA_FN void __pipeline_commit() {}
__GOCUDA_FN void __pipeline_wait_prior(size_t) {}
