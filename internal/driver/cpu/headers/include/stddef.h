// size_t and its relatives.
#pragma once

#ifndef offsetof
#ifdef __GOCUDA_CPU__
#define offsetof(type, member) __builtin_offsetof(type, member)
#else
#define offsetof(type, member) ((size_t)__INTADDR__(&((type *)0)->member))
#endif
#endif

typedef decltype(nullptr) nullptr_t;

namespace std {
using ::size_t; using ::ptrdiff_t; using ::nullptr_t;
} // namespace std
