#include <cooperative_groups.h>

// Each block reads what the block at the other end of the grid wrote.
__global__ void reverse_blocks(const float *in, float *between, float *out) {
	if (threadIdx.x == 0) between[blockIdx.x] = in[blockIdx.x];
	cooperative_groups::this_grid().sync();
	if (threadIdx.x == 0) out[blockIdx.x] = between[gridDim.x - 1 - blockIdx.x];
}

struct Pair {
	char tag;
	double value;
};

__global__ void __launch_bounds__(192) bounded(char c, const float *in, Pair pair, float *out) {
	__shared__ float tile[192];
	tile[threadIdx.x] = in[threadIdx.x] + c;
	__syncthreads();
	out[threadIdx.x] = tile[191 - threadIdx.x] + pair.value;
}
