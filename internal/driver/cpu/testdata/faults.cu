#include <cooperative_groups.h>
#include <cuda_fp16.h>

// Each kernel goes wrong in one thread, on the line that a comment names.
#define CULPRIT (blockIdx.x == 1 && threadIdx.x == 5)

__device__ int table[8], after_table[8];
__constant__ int coefficients[4] = {1, 2, 3, 4};

__global__ void write_at(int *p, int i) {
    if (CULPRIT) p[i] = 1; // write_at
}

__global__ void read_at(int *p, int i) {
    if (CULPRIT) p[0] = __ldg(p + i); // read_at
}

__global__ void byte_at(int *p, int i) {
    if (CULPRIT) ((char *)p)[i] = 1; // byte_at
}

__global__ void atomic_at(int *p, int i) {
    if (CULPRIT) atomicAdd((float *)p + i, 1.f); // atomic_at
}

__global__ void half_atomic_at(int *p, int i) {
    if (CULPRIT) atomicAdd((__half *)p + i, __float2half(1.f)); // half_atomic_at
}

__global__ void memset_to(int *p, int i) {
    if (CULPRIT) memset(p, 0, i); // memset_to
}

struct Big { int v[60]; };

__global__ void struct_at(int *p, int i) {
    if (CULPRIT) ((Big *)p)[0] = ((Big *)p)[i]; // struct_at
}

__device__ __noinline__ void helper(int *p, int i) {
    p[i] = 2; // in_helper
}

__global__ void in_helper(int *p, int i) {
    if (CULPRIT) helper(p, i);
}

__global__ void global_at(int *p, int i) {
    if (CULPRIT) table[i] = after_table[0]; // global_at
}

__global__ void constant_at(int *p, int i) {
    if (CULPRIT) p[0] = coefficients[i]; // constant_at
}

__device__ const int primes[4] = {2, 3, 5, 7};

__global__ void const_at(int *p, int i) {
    if (CULPRIT) p[0] = primes[i]; // const_at
}

__device__ char *text = (char *)"text";

__global__ void literal(int *p, int i) {
    if (CULPRIT) text[i] = 0; // literal
}

__global__ void static_shared_at(int *p, int i) {
    __shared__ int tile[64], next[64];
    next[threadIdx.x] = 0;
    if (CULPRIT) tile[i] = 1; // static_shared_at
}

__global__ void dynamic_shared_at(int *p, int i) {
    extern __shared__ int pool[];
    if (CULPRIT) pool[i] = 1; // dynamic_shared_at
}

__global__ void local_at(int *p, int i) {
    int local[4] = {p[0], p[1], p[2], p[3]};
    if (CULPRIT) local[i] = 1; // local_at
    if (CULPRIT) p[0] = local[p[1]];
}

__global__ void heap_at(int *p, int i) {
    if (!CULPRIT) return;
    volatile int *q = (int *)malloc(12);
    q[i] = 1; // heap_at
}

__global__ void double_free(int *p, int i) {
    if (!CULPRIT) return;
    void *q = malloc(12);
    free(q);
    free(q); // double_free
}

__global__ void vector_at(int *p, int i) {
    if (CULPRIT) *(float4 *)(p + i) = make_float4(1, 2, 3, 4); // vector_at
}

__global__ void vector_load_at(int *p, int i) {
    if (!CULPRIT) return;
    int4 v = reinterpret_cast<const int4 *>(p + i)[0]; // vector_load_at
    p[0] = v.x + v.y + v.z + v.w;
}

__global__ void misaligned_atomic(int *p, int i) {
    if (CULPRIT) atomicAdd((unsigned long long *)(p + i), 1ull); // misaligned_atomic
}

__global__ void asserts(int *p, int i) {
    assert(!CULPRIT || i > 0); // asserts
}

__global__ void traps(int *p, int i) {
    if (CULPRIT) __trap(); // traps
}

__global__ void divides(int *p, int i) {
    if (CULPRIT) p[0] = p[1] / i; // divides
}

__device__ __noinline__ int deep(volatile int *p) { volatile int pad[100]; pad[0] = *p; return pad[0] < 0 ? 0 : deep(pad) + pad[0]; } // recurses

__global__ void recurses(int *p, int i) {
    if (CULPRIT) p[0] = deep(p);
}

__global__ void deadlock(int *p, int i) {
    if (CULPRIT)
        __syncwarp(); // deadlock
    __syncthreads(); // deadlock's other
}

__global__ void not_cooperative(int *p, int i) {
    if (CULPRIT) cooperative_groups::this_grid().sync(); // not_cooperative
}

__global__ void loops(int *p, int i) {
    if (CULPRIT) for (;;) {} // loops
}

__global__ void spins(int *p, int i) {
    if (CULPRIT) while (atomicAdd(p, 0) == 0) {} // spins
}

__global__ void read_after_write(int *p, int i) {
    __shared__ int s[64];
    s[threadIdx.x] = threadIdx.x; // read_after_write's other
    if (CULPRIT) p[0] = s[2]; // read_after_write
}

__global__ void write_after_read(int *p, int i) {
    __shared__ int s[64];
    s[threadIdx.x] = 0;
    __syncthreads();
    if (threadIdx.x == 2) p[blockIdx.x] = s[5]; // write_after_read's other
    if (CULPRIT) s[5] = 1; // write_after_read
}

__global__ void two_writes(int *p, int i) {
    extern __shared__ char bytes[];
    if (threadIdx.x == 2) bytes[1] = 1; // two_writes's other
    if (CULPRIT) bytes[1] = 2; // two_writes
}

__global__ void late_zeroing(int *p, int i) {
    __shared__ int count;
    if (threadIdx.x == 2) atomicAdd(&count, 1); // late_zeroing's other
    if (CULPRIT) count = 0; // late_zeroing
}

__global__ void across_warps(int *p, int i) {
    __shared__ int s;
    if (threadIdx.x == 34) s = 1; // across_warps's other
    __syncwarp();
    while (CULPRIT && !*(volatile int *)&p[1]) {}
    if (blockIdx.x == 1 && threadIdx.x == 34) p[1] = 1;
    if (CULPRIT) p[0] = s; // across_warps
}

__global__ void differs_from_gpu(int *p, int i) {
    p[threadIdx.x] = 1 << i; // shift
    p[threadIdx.x] += int(i * 1e9f); // cast
}

__global__ void prints_then_traps(int *p, int i) {
    printf("last words\n");
    __trap();
}
