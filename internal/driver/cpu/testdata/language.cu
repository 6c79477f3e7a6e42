// Every kernel here writes its own number, or what its comment says, to out[0].
#define KERNEL(name, value) extern "C" __global__ void name(int *out) { *out = value; }
KERNEL(from_macro, 1)

void __global__ qualifier_last(int *out) { *out = 2; }
__global__ auto trailing(int *out) -> void { *out = 3; }
static __global__ void internal(int *out) { *out = 4; }
namespace { __global__ void anonymous(int *out) { extern __shared__ int hidden[]; hidden[0] = 5; *out = hidden[0]; } }

namespace a::b {
typedef int Word;
__global__ void nested(Word *out) { *out = 6; }
__global__ void out_of_line(Word *);
inline namespace v1 { extern "C" { __global__ void c_in_namespace(int *out) { *out = 8; } } }
}
__global__ void a::b::out_of_line(Word *out) { *out = 7; }

template <int A, int B> struct Pair { static constexpr int sum = A + B; };
template <class T, int N = Pair<1, 2>::sum, bool Small = N < 4> __global__ void __launch_bounds__(N * 32) numbered(T *out) { *out = N; }
template __global__ void numbered<int, 9>(int *);
template <> __global__ void numbered<int, 0>(int *out) { *out = 10; }

__global__ void __launch_bounds__(64, 2) literals(int *out) {
    const char *raw = R"x(__global__ } " )" __shared__
        asm("trap;"))x", quote = '"', brace = '{';
    *out = 1'2 + (raw[11] != '}') + (quote == brace);
}

__global__ void shadowed(int *shadowed) { *shadowed = 13; }

template <class T> struct SharedMemory {
    __device__ operator T *() {
        extern __shared__ __align__(16) unsigned char storage[];
        return (T *)storage;
    }
};
extern __shared__ int at_namespace[];
__shared__ int static_at_namespace;

template <class T> __global__ void shared_forms(T *out) {
    extern __shared__ int u[], v[]; __shared__ volatile int w, grid[2][3]; static __shared__ int *pointer;
    __shared__ alignas(16) char bytes[16];
    alignas(double) __shared__ struct { T x; } record;
    T __shared__ late;
    T *typed = SharedMemory<T>();
    u[0] = 1, w = 2, grid[1][2] = 3, pointer = v, bytes[0] = 1, record.x = 2, late = 1, static_at_namespace = 2;
    auto by_value = [=] { return u[0] + w; };
    *out = by_value() + grid[1][2] + *pointer + bytes[0] + record.x + late + typed[0] + at_namespace[0] + static_at_namespace - 1;
}

struct Constructed { int x; __device__ Constructed() {} __device__ ~Constructed() {} };
struct Shape { __device__ virtual int sides() const = 0; __device__ virtual ~Shape() {} };
struct Square : Shape { __device__ int sides() const override { return 4; } };
__device__ Constructed constructed;
__forceinline__ __device__ int factorial(int n) { return n < 2 ? 1 : n * factorial(n - 1); }
static __host__ __device__ __noinline__ int five() { return 5; }
__device__ int (*chosen)() = five;
__device__ inline void never_called() { asm volatile("trap;"); }

__global__ void classes(int *__restrict__ out) {
    __shared__ Constructed in_shared[2];
    Shape *shape = new Square;
    in_shared[1].x = shape->sides();
    delete shape;
    asm volatile("" ::: "memory");
    int total = 0;
    constexpr int count = 3;
#pragma unroll count
    for (int i = 0; i < count; i++) total += factorial(i + 1) - 1;
    *out = in_shared[1].x + total + chosen() + constructed.x;
}

__global__ void overloaded(int *out) { *out = 16; }
__global__ void overloaded(float *out) { *out = 0; }

// NVRTC lets all of this pass.
const int warpSize = 32;
__device__ double atomicAdd(double *p, double v) { return 8; }
__device__ int declared_first();
int declared_first() { return 4; }
__device__ int forgets_to_return(int *p) {
    if (++*p == 0) return 0;
}
struct Befriends { friend __global__ void lenient(int *); };

__global__ void lenient(int *out) {
    int2 narrowed = {threadIdx.x, warpSize / 8};
    unsigned char bytes[5] = {};
    *(int *)(bytes + *out % 16 + 1) = narrowed.y;
    *out = atomicAdd((double *)out, 1) + declared_first() + bytes[1];
    forgets_to_return(out);
}

__global__ void defaults(int *out, int a = Pair<1, 2>::sum, bool b = 1 < 2, int (*f)(int, int) = nullptr, const int c[3] = nullptr) { *out = a + b; }

struct Mixed { char c; double d; short s[3]; };
enum class Mode : short { fast };
__global__ void layout(double *out, char c, const Mixed m, float4 v, bool b, Mode mode, size_t n) {
    *out = c + m.c + m.d + m.s[2] + v.w + b + int(mode) + n;
}

static __device__ int only_host_writes = 1;
namespace config { __constant__ float weights[2][3]; }
__managed__ int counter;
__device__ int *pointer = &only_host_writes;
template <class T> __device__ T per_type = T(3);

__global__ void globals(int *out, const int *by_address) {
    *out = *pointer + config::weights[1][2] + *by_address + (by_address == &only_host_writes) + per_type<short>;
    ++counter;
}

__global__ void prints(int n) { printf("%d: %s %.1f %lld%%\n", threadIdx.x, "text", 1.5f, 1ll << n); }

__global__ void indices(int *out) {
    dim3 b = blockIdx;
    int block = (b.z * gridDim.y + b.y) * gridDim.x + b.x, thread = (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
    int i = block * blockDim.x * blockDim.y * blockDim.z + thread;
    out[i] = __shfl_sync(__activemask(), i, thread % warpSize);
}
