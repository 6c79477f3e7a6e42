// These kernels only count their launches, so one that is wrongly let through is seen and does no harm.
#include <gocuda/view.h>

__device__ void count(int *runs) {
	if (blockIdx.x + blockIdx.y + blockIdx.z + threadIdx.x + threadIdx.y + threadIdx.z == 0) ++*runs;
}

// Each has its input and output in the same places, so that a test can swap the kernel and keep the arguments.
__global__ void pointers(int *runs, const float *in, float *out) { count(runs); }
__global__ void writes_both(int *runs, float *in, float *out) { count(runs); }
__global__ void doubles(int *runs, const float *in, double *out) { count(runs); }
__global__ void vectors(int *runs, const float *in, float4 *out) { count(runs); }
__global__ void views(int *runs, gocuda::view<const float, 2> in, gocuda::view<float, 2> out) { count(runs); }
__global__ void vector_views(int *runs, gocuda::view<const float, 2> in, gocuda::view<float4, 1> out) { count(runs); }
__global__ void __launch_bounds__(32) narrow(int *runs, const float *in, float *out) { count(runs); }

struct Pair { int a; float b; };
__global__ void values(int *runs, int n, size_t size, signed char small, float x, Pair pair) { count(runs); }
// A pointer to a member is an opaque type on the CPU device. NVRTC calls it a long.
__global__ void opaque(int *runs, const long *in, int Pair::**out) { count(runs); }
__global__ void textured(int *runs, cudaTextureObject_t texture) { count(runs); }
