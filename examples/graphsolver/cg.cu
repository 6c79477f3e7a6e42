// The steps of conjugate gradients. Every scalar stays on the device, so the host need not look between steps.

struct State {
	double residual, previous, curvature; // r·r, the r·r before it, and p·Ap
	long long steps;
};

__device__ size_t position() { return blockIdx.x * (size_t)blockDim.x + threadIdx.x; }

// add_to adds each thread's value to a total. Every thread of the block must call it.
__device__ void add_to(double *total, double value) {
	for (int offset = 16; offset > 0; offset /= 2) value += __shfl_down_sync(~0u, value, offset);
	if (threadIdx.x % 32 == 0) atomicAdd(total, value);
}

__global__ void start(const double *b, double *x, double *r, double *p, State *s, size_t n) {
	size_t i = position();
	if (i < n) x[i] = 0, r[i] = p[i] = b[i];
	add_to(&s->residual, i < n ? b[i] * b[i] : 0);
}

__global__ void multiply(const double *a, const double *p, double *ap, State *s, size_t n) {
	size_t i = position();
	double sum = 0;
	if (i < n) {
		for (size_t j = 0; j < n; j++) sum += a[j * n + i] * p[j]; // a is symmetric, and columns coalesce
		ap[i] = sum;
	}
	add_to(&s->curvature, i < n ? sum * p[i] : 0);
}

__global__ void advance(double *x, double *r, const double *p, const double *ap, State *s, size_t n) {
	size_t i = position();
	double step = s->previous / s->curvature;
	if (i < n) x[i] += step * p[i], r[i] -= step * ap[i];
	add_to(&s->residual, i < n ? r[i] * r[i] : 0);
}

__global__ void turn(double *p, const double *r, const State *s, size_t n) {
	if (size_t i = position(); i < n) p[i] = r[i] + s->residual / s->previous * p[i];
}

// decide says whether to go on, and readies the sums for the next step.
__global__ void decide(State *s, int *again, double tolerance, long long limit) {
	*again = s->residual > tolerance * tolerance && s->steps < limit;
	if (*again) *s = {0, s->residual, 0, s->steps + 1};
}
