package nvrtc

import (
	"testing"

	"github.com/gocudacore/cuda/internal/test/abitest"
)

func TestABI(t *testing.T) {
	abitest.Check(t, `
#include <nvrtc.h>
#define RTC_RESULT nvrtcResult
#define RTC_PROGRAM nvrtcProgram
#include "abi.h"
#define SAME(result, name, params) _Static_assert(__builtin_types_compatible_p(__typeof__(&name), result (*) params), #name);
RTC_FUNCTIONS(SAME)
_Static_assert(__builtin_types_compatible_p(__typeof__(&nvrtcSetFlowCallback), rtc_set_flow_callback), "nvrtcSetFlowCallback");
_Static_assert(sizeof(nvrtcResult) == sizeof(int) && sizeof(nvrtcProgram) == sizeof(void *), "handles");
_Static_assert(NVRTC_SUCCESS == 0, "success");
_Static_assert((int)RTC_OUT_OF_MEMORY == NVRTC_ERROR_OUT_OF_MEMORY, "out of memory");
_Static_assert((int)RTC_INVALID_OPTION == NVRTC_ERROR_INVALID_OPTION, "invalid option");
_Static_assert((int)RTC_COMPILATION == NVRTC_ERROR_COMPILATION, "compilation");
`, ".")
}
