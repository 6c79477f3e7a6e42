//go:build cgo

// Package dlpacktest has a C deleter for tests, which cannot use cgo themselves.
package dlpacktest

// #include <stdint.h>
// static void count(uint64_t *tensor) { __atomic_add_fetch(&tensor[15], 1, __ATOMIC_SEQ_CST); }
// static uintptr_t deleter(void) { return (uintptr_t)count; }
import "C"

// Deleter is the address of a function that adds one to the sixteenth 64-bit word at its argument.
func Deleter() uint64 { return uint64(C.deleter()) }
