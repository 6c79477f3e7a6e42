// The functions that device code can call are built in.
#pragma once

#include <stddef.h>
#include <sys/types.h>

namespace std {
using ::abs; using ::labs; using ::llabs; using ::malloc; using ::free;
} // namespace std
