// The few library names that the language itself leans on, and the helpers that these headers share.
#pragma once

// Always inlined, so that a fault inside one is reported at the caller's line.
#define __GOCUDA_INLINE inline __attribute__((always_inline))
// NVRTC lets a source define a function that it has built in. As a template, ours gives way to such a one.
#define __GOCUDA_FN template <int = 0> static __GOCUDA_INLINE

#ifndef NULL
#define NULL __null
#endif

typedef __PTRDIFF_TYPE__ ptrdiff_t;
typedef unsigned long long cudaTextureObject_t;
typedef unsigned long long cudaSurfaceObject_t;

__GOCUDA_INLINE void *operator new(size_t, void *p) noexcept { return p; }
__GOCUDA_INLINE void *operator new[](size_t, void *p) noexcept { return p; }

namespace __gocuda_lib {
// Keeps a parameter out of template argument deduction.
template <class _T> struct identity { typedef _T type; };

template <class _T> struct remove_reference { typedef _T type; };
template <class _T> struct remove_reference<_T &> { typedef _T type; };
template <class _T> struct remove_reference<_T &&> { typedef _T type; };

template <class _T> struct range {
    static constexpr bool is_signed = _T(-1) < _T(0);
    static constexpr _T highest = _T(~0ull >> (64 - 8 * sizeof(_T) + is_signed));
    static constexpr _T lowest = _T(~highest);
};
} // namespace __gocuda_lib

namespace std {
template <class _T> constexpr typename __gocuda_lib::remove_reference<_T>::type &&move(_T &&v) noexcept {
    return static_cast<typename __gocuda_lib::remove_reference<_T>::type &&>(v);
}
template <class _T> constexpr _T &&forward(typename __gocuda_lib::remove_reference<_T>::type &v) noexcept { return static_cast<_T &&>(v); }
template <class _T> constexpr _T &&forward(typename __gocuda_lib::remove_reference<_T>::type &&v) noexcept { return static_cast<_T &&>(v); }

// The compiler builds these itself, and expects a pointer followed by a length.
template <class _T> class initializer_list {
    const _T *__first;
    size_t __count;
    constexpr initializer_list(const _T *first, size_t count) : __first(first), __count(count) {}

  public:
    typedef _T value_type;
    typedef const _T &reference, &const_reference, *iterator, *const_iterator;
    typedef size_t size_type;
    constexpr initializer_list() noexcept : __first(nullptr), __count(0) {}
    constexpr size_t size() const noexcept { return __count; }
    constexpr const _T *begin() const noexcept { return __first; }
    constexpr const _T *end() const noexcept { return __first + __count; }
};
} // namespace std
