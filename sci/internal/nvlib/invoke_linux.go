//go:build cgo && (amd64 || arm64)

package nvlib

/*
#include <stdint.h>

// On x86-64 and AArch64 Linux each integer or pointer argument has a register or an 8-byte stack slot of its own,
// which the caller removes. So a function reads the words that it declares, and never sees the rest.
typedef int64_t W;
static int invoke(void *function, const W *w) {
	return ((int (*)(W, W, W, W, W, W, W, W, W, W, W, W, W, W, W, W, W, W, W, W, W, W, W, W, W, W))function)(
		w[0], w[1], w[2], w[3], w[4], w[5], w[6], w[7], w[8], w[9], w[10], w[11], w[12],
		w[13], w[14], w[15], w[16], w[17], w[18], w[19], w[20], w[21], w[22], w[23], w[24], w[25]);
}
*/
import "C"

import "unsafe"

func invoke(function unsafe.Pointer, words *[maxArguments]int64) int {
	return int(C.invoke(function, (*C.W)(&words[0])))
}
