// NVRTC has size_t, ptrdiff_t and NULL built in.
#pragma once

namespace std {
using ::size_t;
using ::ptrdiff_t;
#if __cplusplus >= 201103L
typedef decltype(nullptr) nullptr_t;
#endif
}

#ifndef offsetof
#define offsetof(type, member) ((size_t)__INTADDR__(&((type *)0)->member))
#endif
