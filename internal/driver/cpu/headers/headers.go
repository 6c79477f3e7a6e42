// Package headers holds the C++ headers with which the CPU device compiles CUDA source: what NVRTC has
// built in, and stand-ins for the headers that kernels include.
package headers

import "embed"

// FS has the headers under "include". The prelude includes gocuda_builtins.h last.
//
//go:embed include
var FS embed.FS
