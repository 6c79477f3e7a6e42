// Sorting, searching, graphs and simulation.
#include <assert.h>
#include <math_constants.h>

typedef unsigned long long u64;

template <typename T> struct DynamicShared {
    __device__ operator T *() {
        extern __shared__ __align__(8) unsigned char bytes[];
        return reinterpret_cast<T *>(bytes);
    }
};

template <typename T> __global__ void bitonic_sort(T *data) {
    T *keys = DynamicShared<T>();
    const unsigned t = threadIdx.x, n = blockDim.x;
    assert((n & (n - 1)) == 0);
    keys[t] = data[t];
    __syncthreads();
    for (unsigned size = 2; size <= n; size <<= 1)
        for (unsigned stride = size / 2; stride > 0; stride >>= 1) {
            unsigned partner = t ^ stride;
            if (partner > t && (keys[t] > keys[partner]) == ((t & size) == 0)) {
                T held = keys[t];
                keys[t] = keys[partner];
                keys[partner] = held;
            }
            __syncthreads();
        }
    data[t] = keys[t];
}

// One stable pass of a radix sort, on one bit.
__global__ void radix_pass(unsigned *keys, int bit) {
    __shared__ int ones_in_warp[32];
    const unsigned key = keys[threadIdx.x], lane = threadIdx.x % 32, warp = threadIdx.x / 32, one = key >> bit & 1;
    const unsigned votes = __ballot_sync(0xffffffff, one);
    if (lane == 0) ones_in_warp[warp] = __popc(votes);
    const int ones = __syncthreads_count(one);
    int before = __popc(votes & ((1u << lane) - 1));
    for (int w = 0; w < warp; w++) before += ones_in_warp[w];
    keys[one ? blockDim.x - ones + before : threadIdx.x - before] = key;
}

__global__ void odd_even_sort(int *data) {
    __shared__ int v[64];
    const int t = threadIdx.x;
    v[t] = data[t], v[t + 32] = data[t + 32];
    for (bool moved = true; __any_sync(~0u, moved);) {
        moved = false;
        for (int i = 2 * t; i < 2 * t + 2; i++) {
            __syncwarp();
            if (i < 63 && v[i] > v[i + 1]) {
                int held = v[i];
                v[i] = v[i + 1], v[i + 1] = held, moved = true;
            }
        }
    }
    __syncwarp();
    data[t] = v[t], data[t + 32] = v[t + 32];
}

// How many of the first k merged values come from a.
__device__ int co_rank(int k, const int *a, const int *b, int lo, int hi) {
    if (lo == hi) return lo;
    int i = (lo + hi) / 2;
    return a[i] <= b[k - i - 1] ? co_rank(k, a, b, i + 1, hi) : co_rank(k, a, b, lo, i);
}

__global__ void merge_path(const int *a, int m, const int *b, int n, int *out) {
    int k = 4 * (blockIdx.x * blockDim.x + threadIdx.x);
    if (k >= m + n) return;
    int i = co_rank(k, a, b, max(0, k - n), min(k, m)), j = k - i;
    for (int end = min(k + 4, m + n); k < end; k++) out[k] = j == n || (i < m && a[i] <= b[j]) ? a[i++] : b[j++];
}

__global__ void hash_insert(const u64 *keys, int n, u64 *table, int bits) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    for (u64 slot = __umul64hi(keys[i] * 0x9e3779b97f4a7c15ull, 1ull << bits);; slot = (slot + 1) & ((1 << bits) - 1)) {
        u64 old = atomicCAS(&table[slot], 0ull, keys[i]);
        if (old == 0 || old == keys[i]) return;
    }
}

__global__ void bfs_level(const int2 *edges, int n, int *depth, int level, bool *grew) {
    int e = blockIdx.x * blockDim.x + threadIdx.x;
    if (e < n && depth[edges[e].x] == level && atomicCAS(&depth[edges[e].y], -1, level + 1) == -1) *grew = true;
}

__global__ void locked_sum(const int *in, int *lock, volatile long long *total) {
    int v = in[blockIdx.x * blockDim.x + threadIdx.x];
    while (atomicCAS(lock, 0, 1) != 0) {}
    __threadfence();
    *total = *total + v;
    __threadfence();
    atomicExch(lock, 0);
}

// Each thread owns a row of the table, and the anti-diagonals go by in step.
__global__ void edit_distance(const char *a, const char *b, int n, int *distance) {
    __shared__ short table[65][65];
    const int i = threadIdx.x + 1, m = blockDim.x;
    table[i][0] = i;
    for (int j = threadIdx.x; j <= n; j += m) table[0][j] = j;
    for (int diagonal = 2; diagonal <= m + n; diagonal++) {
        __syncthreads();
        int j = diagonal - i;
        if (j >= 1 && j <= n) table[i][j] = __vimin3_s32(table[i - 1][j] + 1, table[i][j - 1] + 1, table[i - 1][j - 1] + (a[i - 1] != b[j - 1]));
    }
    if (i == m) *distance = table[m][n];
}

inline __host__ __device__ float3 operator-(float4 a, float4 b) { return make_float3(a.x - b.x, a.y - b.y, a.z - b.z); }
inline __host__ __device__ float3 operator*(float3 a, float s) { return {a.x * s, a.y * s, a.z * s}; }
inline __host__ __device__ void operator+=(float3 &a, float3 b) { a.x += b.x, a.y += b.y, a.z += b.z; }

__global__ void nbody(const float4 *bodies, float3 *acceleration, int n, float softening) {
    extern __shared__ float4 others[];
    const float4 me = bodies[blockIdx.x * blockDim.x + threadIdx.x];
    float3 sum = {0.0f, 0.0f, 0.0f};
    for (int first = 0; first < n; first += blockDim.x) {
        others[threadIdx.x] = bodies[first + threadIdx.x];
        __syncthreads();
        for (int j = 0; j < blockDim.x; j++) {
            float3 r = others[j] - me;
            float inverse = rnorm4df(r.x, r.y, r.z, softening);
            sum += r * (others[j].w * inverse * inverse * inverse);
        }
        __syncthreads();
    }
    acceleration[blockIdx.x * blockDim.x + threadIdx.x] = sum;
}

__global__ void black_scholes(const float *spot, const float *years, float *call, float strike, float rate, float volatility, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    float spread = volatility * sqrtf(years[i]), d = (logf(spot[i] / strike) + rate * years[i]) / spread + spread / 2;
    call[i] = spot[i] * normcdff(d) - strike * exp2f(-rate * years[i] * CUDART_L2E_F) * normcdff(d - spread);
}

// The intrinsics keep the multiplications and additions from being fused, so the counts are exact.
__global__ void mandelbrot(unsigned short *steps, int side, int limit) {
    int px = blockIdx.x * blockDim.x + threadIdx.x, py = blockIdx.y * blockDim.y + threadIdx.y;
    if (px >= side || py >= side) return;
    double cx = px / 16.0 - 2, cy = py / 16.0 - 1.5, x = 0, y = 0;
    int n = 0;
    for (; n < limit; n++) {
        double xx = __dmul_rn(x, x), yy = __dmul_rn(y, y);
        if (xx + yy > 4) break;
        y = __dadd_rn(__dmul_rn(2 * x, y), cy);
        x = xx - yy + cx;
    }
    steps[py * side + px] = n;
}

class Xorshift {
    unsigned state;

  public:
    __device__ explicit Xorshift(unsigned seed) : state(seed | 1) {}
    __device__ unsigned operator()() {
        state ^= state << 13, state ^= state >> 17, state ^= state << 5;
        return __funnelshift_l(state, state, 7);
    }
};

__global__ void monte_carlo(const unsigned *seeds, u64 *inside, int throws) {
    Xorshift next(seeds[blockIdx.x * blockDim.x + threadIdx.x]);
    unsigned hits = 0;
    while (throws--) {
        unsigned x = next(), y = next();
        hits += (u64)__umulhi(x, x) + __umulhi(y, y) < 1ull << 32;
    }
    hits = __reduce_add_sync(~0u, hits);
    if (threadIdx.x % warpSize == 0) atomicAdd(inside, hits);
}

struct Shape {
    __device__ virtual float area() const = 0;
    __device__ virtual ~Shape() {}
};
struct Disc : Shape {
    float radius;
    __device__ Disc(float r) : radius(r) {}
    __device__ float area() const override { return CUDART_PI_F * radius * radius; }
};
struct Square : Shape {
    float side;
    __device__ Square(float s) : side(s) {}
    __device__ float area() const override { return side * side; }
};

__global__ void virtual_areas(float *size) {
    Shape *shape = threadIdx.x % 2 ? static_cast<Shape *>(new Disc(size[threadIdx.x])) : new Square(size[threadIdx.x]);
    size[threadIdx.x] = shape->area();
    delete shape;
}
