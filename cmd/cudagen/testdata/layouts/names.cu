#include <cuComplex.h>
#include <cuda_fp16.h>
#include "layouts.cuh"

namespace math {
template <class T> __global__ void scale(T *x, T by) { x[threadIdx.x] *= by * FACTOR; }
}
static __global__ void twice(int *x) { *x *= 2; }
static __global__ void twice(double *x) { *x *= 2; }
extern "C" __global__ void close_(const void *func, int *range, Mode stream, size_t) { *range = (func == nullptr) + (int)stream; }
__global__ void row_sums(gocuda::view<const float, 2> in, float *out) {
  for (int j = 0; j < in.shape[1]; j++) out[threadIdx.x] += in(threadIdx.x, j);
}
__global__ void mixed(cuFloatComplex *z, float4 *v, __half *h, __half add) {
  z->y += v->w + __half2float(add);
  v->x = 7;
  *h = add;
}
#if __CUDA_ARCH__ == 750
__global__ void turing_only() {}
#endif
