// cuda::std is the stand-in for std under another name.
#pragma once

namespace cuda {
namespace std = ::std;
} // namespace cuda
