__device__ int calls;

extern "C" __global__ void fill(float *x, float value, int n) {
  if (threadIdx.x < n) x[threadIdx.x] = value;
}

__global__ void count(int step) { calls += step; }
