// Uses each stand-in for a standard header. It must compile for both devices.
#include <algorithm>
#include <array>
#include <cassert>
#include <cfloat>
#include <cinttypes>
#include <climits>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <ctime>
#include <initializer_list>
#include <limits>
#include <new>
#include <stdbool.h>
#include <type_traits>
#include <utility>

#include <cuda/std/cstdint>
#include <cuda/std/limits>
#include <cuda/std/type_traits>

struct Padded { char c; double d; };
enum Small : short {};

template <class A, class B> constexpr bool same = std::is_same<A, B>::value;

static_assert(offsetof(Padded, d) == 8, "");
static_assert(sizeof(std::int64_t) == 8 && sizeof(uint16_t) == 2 && sizeof(uint) == 4, "");
static_assert(INT32_MIN == -2147483648ll && UINT64_MAX == ~0ull && SIZE_MAX == ~size_t(0), "");
static_assert(std::numeric_limits<short>::min() == SHRT_MIN && std::numeric_limits<unsigned>::max() == UINT_MAX, "");
static_assert(std::numeric_limits<long long>::lowest() == LLONG_MIN && std::numeric_limits<int>::digits10 == 9, "");
static_assert(std::numeric_limits<float>::lowest() == -0x1.fffffep127f && FLT_MIN == 0x1p-126f && FLT_EPSILON == 0x1p-23f, "");
static_assert(DBL_MAX == 0x1.fffffffffffffp1023 && DBL_MIN == 0x1p-1022 && DBL_EPSILON == 0x1p-52, "");
static_assert(cuda::std::numeric_limits<double>::infinity() > DBL_MAX && INFINITY > FLT_MAX, "");
static_assert(same<std::make_unsigned_t<int>, unsigned> && same<std::decay_t<const int (&)[2]>, const int *>, "");
static_assert(same<std::common_type_t<int, float, char>, float> && same<std::underlying_type_t<Small>, short>, "");
static_assert(std::is_signed_v<float> && std::is_unsigned_v<size_t> && !std::is_signed_v<Padded>, "");
static_assert(std::is_convertible_v<int, float> && !std::is_convertible_v<Padded, int> && std::is_pointer_v<int *const>, "");
static_assert(cuda::std::is_floating_point<const double>::value && std::clamp(7, 1, 3) == 3, "");

// A source may overload built-in functions, define them itself, and take their addresses.
template <class T> __device__ T max(T a, T b) { return b < a ? a : b; }
__device__ float3 fabs(float3 v) { return {fabsf(v.x), fabsf(v.y), fabsf(v.z)}; }
__device__ inline int min(int a, int b) { return a < b ? a : b; }
__device__ float exp2f(float x) { return powf(2, x); }
__device__ float fold(float (*op)(float, float), float a, float b) { return op(a, b); }

__global__ void standard(double *out, int two) {
    static_assert(same<decltype(sqrt(two)), double> && same<decltype(std::sqrt(2.f)), float>, "");
    static_assert(same<decltype(pow(2.f, 2.0)), double> && same<decltype(std::fmax(2.f, 1.f)), float>, "");
    std::array<int, 3> a = {1, two, 3};
    std::swap(a[0], a[2]);
    int digits = 0;
    for (int digit : a) digits = 10 * digits + digit;
    for (int digit : {4, 5}) digits = 10 * digits + digit;
    uint32_t bits;
    float one = two - 1;
    std::memcpy(&bits, &one, sizeof bits);

    *out++ = digits;
    *out++ = bits;
    *out++ = sqrt(two * 8);
    *out++ = pow(two, 10);
    *out++ = std::max(std::abs(-two), 1);
    *out++ = std::isnan(NAN) && std::isinf(HUGE_VALF);
    *out++ = std::cos(M_PI);
    *out++ = max(two, 1) + min(two, 1) + fabs(make_float3(0, -two, 0)).y + exp2f(two) + fold(fmaxf, two, 1);
    new (out) double(std::make_pair(1, 0.5).second);
}
