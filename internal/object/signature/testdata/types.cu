// Compiled by NVRTC for the fixtures beside it, and by g++ and clang in the tests.
namespace gocuda {
template <class T, int N> struct view { T *data; long long shape[N]; long long strides[N]; };
}
namespace other {
template <class T> struct slice { T *data; long long shape[1]; long long strides[1]; };
}

struct Base { int id; };
namespace ns {
struct alignas(16) Particle : Base {
  float m[2][3];
  Particle *next;
  alignas(8) char tag;
};
enum class Mode : unsigned char { slow, fast = 200 };
enum Sign { minus = -1, plus = 1 };
template <class T, int N> __global__ void scale(T *x, T a) { x[N] *= a; }
template __global__ void scale<float, 3>(float *, float);
__device__ float table[4][2];
}
struct Bits { int a : 3, b : 5; };
union Word { int i; float f; };
struct Mixed { float a; float2 b; double c; };
struct alignas(32) Block { float x[8]; };
struct Large { char bytes[5000]; };
typedef unsigned long long index_t;

__constant__ Base origin;
static __device__ const int primes[2] = {2, 3};
__device__ __noinline__ int helper(int i) { return primes[i]; }

extern "C" __global__ void plain(const float *__restrict__ x, index_t n, char c, bool b, void *v, int &r) { r = helper(n); }
static __global__ void records(ns::Particle p, ns::Mode mode, ns::Sign sign, Bits bits, Word w, Mixed *m, Block b) { m->a = w.f; }
namespace {
__global__ void vectors(float4 a, int3 b, const double2 *c) {}
}
__global__ void views(gocuda::view<const float, 2> in, other::slice<int> out) {}
__global__ void large(Large l, short s) {}
template <class... T> __global__ void variadic(T *...p) {}
template __global__ void variadic<int, float>(int *, float *);
#define OVERLOAD(T) __global__ void twice(T *x) { *x *= 2; }
OVERLOAD(int)
OVERLOAD(double)
__global__ void nothing() {}
