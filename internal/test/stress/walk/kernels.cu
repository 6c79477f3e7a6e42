// mix folds src into dst, so that a wrong value, or a wrong order, lasts until something reads it.
__global__ void mix(unsigned *dst, const unsigned *src, unsigned key, int n) {
	if (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n) dst[i] = 3 * dst[i] + src[i] + key;
}

__global__ void mix_views(gocuda::view<unsigned, 2> dst, gocuda::view<const unsigned, 2> src, unsigned key) {
	int i = blockIdx.x * blockDim.x + threadIdx.x, y = i / dst.shape[1], x = i % dst.shape[1];
	if (y < dst.shape[0]) dst(y, x) = 3 * dst(y, x) + src(y, x) + key;
}

// dawdle lets work pile up behind it, which gives a missing wait its chance.
__global__ void dawdle(unsigned nanoseconds) { __nanosleep(nanoseconds); }

// advance is not atomic, and takes its time, so two that overlap lose a step.
__global__ void advance(volatile unsigned *counter, int by) {
	unsigned before = *counter;
	__nanosleep(2000);
	*counter = before + by;
}

__device__ unsigned primes[4] = {2, 3, 5, 7};
