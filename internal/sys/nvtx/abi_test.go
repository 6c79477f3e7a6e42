package nvtx

import (
	"fmt"
	"os"
	"regexp"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gocudacore/cuda/internal/test/abitest"
)

func TestABI(t *testing.T) {
	ours, err := os.ReadFile("abi.h")
	require.NoError(t, err)
	source := `#include <nvtx3/nvToolsExt.h>
#include "abi.h"
#define SAME(a, b) _Static_assert((long)(a) == (long)(b), #a);
#define TYPE(a, b) _Static_assert(__builtin_types_compatible_p(a, b), #a);
SAME(sizeof(gc_callbacks), sizeof(NvtxExportTableCallbacks))
SAME(offsetof(gc_callbacks, table_of), offsetof(NvtxExportTableCallbacks, GetModuleFunctionTable))
SAME(sizeof(gc_version), sizeof(NvtxExportTableVersionInfo))
SAME(offsetof(gc_version, version), offsetof(NvtxExportTableVersionInfo, version))
SAME(offsetof(gc_version, tool_version), offsetof(NvtxExportTableVersionInfo, SetInjectionNvtxVersion))
TYPE(NvtxFunctionTable, gc_slot **)
TYPE(NvtxInitializeInjectionNvtxFunc_t, int (*)(const void *(*)(uint32_t)))
TYPE(nvtxRangeStartA_impl_fntype, uint64_t (*)(const char *))
TYPE(nvtxRangeEnd_impl_fntype, void (*)(uint64_t))
TYPE(nvtxMarkA_impl_fntype, void (*)(const char *))
`
	for _, match := range regexp.MustCompile(`GC_(\w+) =`).FindAllSubmatch(ours, -1) {
		source += fmt.Sprintf("SAME(GC_%s, NVTX_%[1]s)\n", match[1])
	}
	abitest.Check(t, source, ".")
}
