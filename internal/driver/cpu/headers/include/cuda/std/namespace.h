// cuda::std is the stand-in for std under another name.
#pragma once

#include <stdint.h>

namespace cuda {
namespace std = ::std;
} // namespace cuda
