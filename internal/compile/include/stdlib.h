// What device code can use of the C library is built into NVRTC. This adds the names in std.
#pragma once
#include <stddef.h>

namespace std {
using ::abs; using ::labs; using ::llabs; using ::malloc; using ::free; using ::memcpy; using ::memset; using ::printf;
}
