package link

import (
	"testing"

	"github.com/gocudacore/cuda/internal/test/abitest"
)

func TestABI(t *testing.T) {
	abitest.Check(t, `
#include <nvJitLink.h>
#define JIT_RESULT nvJitLinkResult
#define JIT_HANDLE nvJitLinkHandle
#define JIT_INPUT nvJitLinkInputType
#include "abi.h"
#define SAME(name, params) _Static_assert(__builtin_types_compatible_p(__typeof__(&name), JIT_RESULT (*) params), #name);
JIT_FUNCTIONS(SAME)
_Static_assert(sizeof(JIT_RESULT) == sizeof(int) && sizeof(JIT_INPUT) == sizeof(int) && sizeof(JIT_HANDLE) == sizeof(void *), "sizes");
_Static_assert(NVJITLINK_SUCCESS == 0 && (int)JIT_UNRECOGNIZED_OPTION == NVJITLINK_ERROR_UNRECOGNIZED_OPTION, "results");
#define INPUT(kind) _Static_assert((int)JIT_##kind == NVJITLINK_INPUT_##kind, #kind);
INPUT(CUBIN) INPUT(PTX) INPUT(LTOIR) INPUT(FATBIN) INPUT(OBJECT) INPUT(LIBRARY)
`, ".")
}
