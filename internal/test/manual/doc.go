// Package manual has only tests. They hold README.md and the pages under docs/ to the code: each block of Go is
// taken from an example that is compiled, each block of CUDA compiles, and links, commands and names lead somewhere.
package manual
