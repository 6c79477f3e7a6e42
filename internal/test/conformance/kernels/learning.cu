// Neural-network layers, in single, half and brain precision.
#include <cmath>
#include <cstdint>
#include <cuda_bf16.h>
#include <cuda_fp16.h>

template <class Op> __device__ inline float warp_reduce(float v, Op op) {
    for (int mask = 16; mask > 0; mask >>= 1) v = op(v, __shfl_xor_sync(0xffffffff, v, mask, 32));
    return v;
}

struct Sum { __device__ float operator()(float a, float b) const { return a + b; } };

// Online softmax: one pass finds both the maximum and the sum.
__global__ void softmax(const float *in, float *out, int cols) {
    const float *x = in + blockIdx.x * cols;
    float largest = -INFINITY, sum = 0.f;
    for (int i = threadIdx.x; i < cols; i += 32) {
        float next = fmaxf(largest, x[i]);
        sum = sum * __expf(largest - next) + __expf(x[i] - next);
        largest = next;
    }
    float overall = warp_reduce(largest, [](float a, float b) { return max(a, b); });
    sum = warp_reduce(sum * expf(largest - overall), Sum());
    for (int i = threadIdx.x; i < cols; i += 32) __stcs(out + blockIdx.x * cols + i, __fdividef(expf(__ldcs(x + i) - overall), sum));
}

__global__ void layer_norm(const float *in, const float *gain, const float *bias, float *out, int rows, int cols) {
    int row = blockIdx.x * blockDim.y + threadIdx.y;
    if (row >= rows) return;
    in += row * cols, out += row * cols;
    float mean = 0, variance = 0;
    for (int i = threadIdx.x; i < cols; i += 32) mean += in[i];
    mean = warp_reduce(mean, Sum()) / cols;
    for (int i = threadIdx.x; i < cols; i += 32) variance += powf(in[i] - mean, 2);
    float scale = rsqrtf(warp_reduce(variance, Sum()) / cols + 1e-5f);
    for (int i = threadIdx.x; i < cols; i += 32) out[i] = (in[i] - mean) * scale * gain[i] + bias[i];
}

// Causal attention over tiles of keys, never holding a whole row of scores.
template <int D> __global__ void attention(const float *Q, const float *K, const float *V, float *O, int n) {
    extern __shared__ float sram[];
    float *keys = sram, *values = &sram[blockDim.x * D], q[D], o[D] = {0}, largest = -INFINITY, sum = 0;
    const int row = blockIdx.x * blockDim.x + threadIdx.x;
    for (int d = 0; d < D; d++) q[d] = row < n ? Q[row * D + d] / sqrtf(D) : 0;
    for (int first = 0; first <= blockIdx.x * blockDim.x; first += blockDim.x) {
        for (int i = threadIdx.x; i < blockDim.x * D && first * D + i < n * D; i += blockDim.x) keys[i] = K[first * D + i], values[i] = V[first * D + i];
        __syncthreads();
        for (int j = 0; j < blockDim.x && first + j <= row && row < n; j++) {
            float score = 0;
            for (int d = 0; d < D; d++) score += q[d] * keys[j * D + d];
            float next = max(largest, score), decay = std::exp(largest - next), weight = std::exp(score - next);
            for (int d = 0; d < D; d++) o[d] = o[d] * decay + weight * values[j * D + d];
            sum = sum * decay + weight, largest = next;
        }
        __syncthreads();
    }
    for (int d = 0; d < D && row < n; d++) O[row * D + d] = o[d] / sum;
}

__global__ void rotary(float2 *x, float base) {
    float s, c;
    sincosf(blockIdx.x * powf(base, -(float)threadIdx.x / blockDim.x), &s, &c);
    float2 &v = x[blockIdx.x * blockDim.x + threadIdx.x];
    v = make_float2(v.x * c - v.y * s, v.x * s + v.y * c);
}

struct AdamW { float rate, beta1, beta2, epsilon, decay; int step; };

__global__ void adamw(float *weight, const float *grad, float *m, float *v, long n, const AdamW opt) {
    long i = blockIdx.x * (long)blockDim.x + threadIdx.x;
    if (i >= n) return;
    m[i] = fma(opt.beta1, m[i] - grad[i], grad[i]);
    v[i] = opt.beta2 * v[i] + (1 - opt.beta2) * grad[i] * grad[i];
    float first = m[i] / (1 - pow(opt.beta1, opt.step)), second = v[i] / (1 - pow(opt.beta2, opt.step));
    weight[i] -= opt.rate * (first / (sqrt(second) + opt.epsilon) + opt.decay * weight[i]);
}

template <class From, class To> __global__ void convert(const From *in, To *out, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) out[i] = static_cast<To>(in[i]);
}

__global__ void axpy_half2(half a, const half *x, half *y, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    half2 *pairs = reinterpret_cast<half2 *>(y);
    if (i < n / 2) pairs[i] = __hfma2(__half2half2(a), reinterpret_cast<const half2 *>(x)[i], pairs[i]);
    if (i == 0 && n % 2) y[n - 1] = __hfma(a, x[n - 1], y[n - 1]);
}

__global__ void row_max_half(const __half2 *in, __half *out) {
    __half2 v = in[blockIdx.x * 32 + threadIdx.x];
    for (int d = 16; d > 0; d /= 2) v = __hmax2(v, __shfl_down_sync(~0u, v, d));
    if (threadIdx.x == 0) out[blockIdx.x] = v.x > v.y ? __low2half(v) : __high2half(v);
}

__global__ void scatter_add_half(const int64_t *index, const half *value, half *table, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) atomicAdd(&table[index[i]], value[i]);
}

template <class T> struct alignas(16) Packed {
    static constexpr int size = 16 / sizeof(T);
    T item[size];
    Packed() = default;
    __device__ explicit Packed(int4 bits) { memcpy(item, &bits, sizeof bits); }
    __device__ T &operator[](int i) { return item[i]; }
};

__global__ void gelu_bf16(const __nv_bfloat16 *in, __nv_bfloat16 *out) {
    using Pack = Packed<__nv_bfloat16>;
    int first = (blockIdx.x * blockDim.x + threadIdx.x) * Pack::size;
    Pack pack(__ldcs(reinterpret_cast<const int4 *>(in + first)));
    for (int k = 0; k < Pack::size; ++k) {
        float x = (float)pack[k];
        pack[k] = 0.5f * x * (1.0f + erff(x * M_SQRT1_2));
    }
    *reinterpret_cast<Pack *>(out + first) = pack;
}

__global__ void rms_norm_bf16(nv_bfloat162 *x) {
    nv_bfloat162 &pair = x[blockIdx.x * 32 + threadIdx.x];
    float2 v = __bfloat1622float2(pair);
    pair *= __float2bfloat162_rn(rsqrtf(warp_reduce(v.x * v.x + v.y * v.y, Sum()) / 64));
}

// Blocks of 32 values share one half-precision scale.
__global__ void quantize(const float *in, int8_t *levels, half *scales) {
    float x = in[blockIdx.x * 32 + threadIdx.x], scale = warp_reduce(fabsf(x), [](float a, float b) { return fmaxf(a, b); }) / 127;
    levels[blockIdx.x * 32 + threadIdx.x] = __float2int_rn(x / scale);
    if (threadIdx.x == 0) scales[blockIdx.x] = scale;
}

__global__ void dequantize_nibbles(const uint8_t *packed, const half *scales, float *out) {
    const uint8_t both = packed[blockIdx.x * 16 + threadIdx.x];
    const half2 v = (half2(both & 15, both >> 4) - __float2half2_rn(8.0f)) * make_half2(scales[blockIdx.x], scales[blockIdx.x]);
    out[blockIdx.x * 32 + threadIdx.x] = __low2float(v);
    out[blockIdx.x * 32 + threadIdx.x + 16] = __high2float(v);
}
