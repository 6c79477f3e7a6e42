// Evaluates expressions on many operands. The test appends kernels made of BEGIN and calls of put.
#include <cuComplex.h>
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <math_constants.h>

typedef long long ll;
typedef unsigned long long ull;

struct Operands {
    ull bits[3];
    double d[3];
    float f[3];
    unsigned short h[6], b[6];
    int unused;
};

// A result records its type too, so that the devices' overloads are compared as well as their values.
struct Result { ull bits, type; };

template <class T> __device__ __noinline__ void record(Result *&out, T v, char kind) {
    ull bits = 0;
    memcpy(&bits, &v, sizeof v);
    *out++ = {bits, (ull)kind << 8 | sizeof v};
}

template <class T> __device__ void put(Result *&out, T v) { record(out, v, T(-1) < T(0) ? 'i' : 'u'); }
__device__ void put(Result *&out, float v) { record(out, v, 'f'); }
__device__ void put(Result *&out, float2 v) { record(out, v, 'f'); }
__device__ void put(Result *&out, double v) { record(out, v, 'd'); }
__device__ void put(Result *&out, __half v) { record(out, v, 'h'); }
__device__ void put(Result *&out, __half2 v) { record(out, v, 'h'); }
__device__ void put(Result *&out, __nv_bfloat16 v) { record(out, v, 'b'); }
__device__ void put(Result *&out, __nv_bfloat162 v) { record(out, v, 'b'); }

#define OPERANDS(k)                                                                            \
    ull ul##k = in.bits[k];                                                                    \
    ll l##k = ul##k;                                                                           \
    unsigned u##k = ul##k;                                                                     \
    int i##k = u##k, n##k = u##k % 9;                                                          \
    double d##k = in.d[k];                                                                     \
    float f##k = in.f[k];                                                                      \
    __half h##k = __ushort_as_half(in.h[k]);                                                   \
    __half2 hh##k(h##k, __ushort_as_half(in.h[k + 3]));                                        \
    __nv_bfloat16 b##k = __ushort_as_bfloat16(in.b[k]);                                        \
    __nv_bfloat162 bb##k(b##k, __ushort_as_bfloat16(in.b[k + 3]));

// ff, dd, ii and pp are for functions that store through a pointer.
#define BEGIN(count)                                                                           \
    const Operands &in = operands[blockIdx.x * blockDim.x + threadIdx.x];                      \
    out += (blockIdx.x * blockDim.x + threadIdx.x) * count;                                    \
    OPERANDS(0) OPERANDS(1) OPERANDS(2)                                                        \
    float ff[2];                                                                               \
    double dd[2];                                                                              \
    int ii;                                                                                    \
    bool pp[2];

// A copy that an operator may change.
template <class T> __device__ T &scratch(T &&copy) { return copy; }
