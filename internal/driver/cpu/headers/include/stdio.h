// printf is built in.
#pragma once

#include <stddef.h>

namespace std {
using ::printf;
} // namespace std
