// Copies, loads and stores with cache hints, and address spaces.
#pragma once

extern "C" void *memcpy(void *, const void *, size_t) noexcept;
extern "C" void *memset(void *, int, size_t) noexcept;

// The hints mean nothing here.
#define __GOCUDA_LOAD(name) template <class _T> __GOCUDA_INLINE _T name(const _T *p) { return *p; }
#define __GOCUDA_STORE(name) template <class _T> __GOCUDA_INLINE void name(_T *p, typename __gocuda_lib::identity<_T>::type v) { *p = v; }
__GOCUDA_LOAD(__ldg) __GOCUDA_LOAD(__ldca) __GOCUDA_LOAD(__ldcg) __GOCUDA_LOAD(__ldcs) __GOCUDA_LOAD(__ldlu) __GOCUDA_LOAD(__ldcv)
__GOCUDA_STORE(__stwb) __GOCUDA_STORE(__stcg) __GOCUDA_STORE(__stcs) __GOCUDA_STORE(__stwt)

// The worker knows where an address lies: 0 is global memory, 1 shared, 2 constant and 3 local.
extern "C" int __gocuda_address_space(const void *);

// There is one flat address space, so conversions keep every bit.
#define __GOCUDA_ADDRESS_SPACE(Name, name, number)                                             \
    __GOCUDA_FN unsigned __is##Name(const void *p) { return __gocuda_address_space(p) == number; } \
    __GOCUDA_FN size_t __cvta_generic_to_##name(const void *p) { return size_t(p); }           \
    __GOCUDA_FN void *__cvta_##name##_to_generic(size_t address) { return (void *)address; }
__GOCUDA_ADDRESS_SPACE(Global, global, 0)
__GOCUDA_ADDRESS_SPACE(Shared, shared, 1)
__GOCUDA_ADDRESS_SPACE(Constant, constant, 2)
__GOCUDA_ADDRESS_SPACE(Local, local, 3)
