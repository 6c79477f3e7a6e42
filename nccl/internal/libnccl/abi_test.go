package libnccl

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/gocudacore/cuda/internal/test/abitest"
)

func TestABI(t *testing.T) {
	source := `
#define __CUDA_BF16_TYPES_EXIST__ // Older headers hide ncclBfloat16 without this, which only C++ defines.
#include <nccl.h>
#define GN_RESULT ncclResult_t
#define GN_TYPE ncclDataType_t
#define GN_OP ncclRedOp_t
#define GN_COMM ncclComm_t
#define GN_STREAM cudaStream_t
#define GN_ID ncclUniqueId
#define GN_CONFIG ncclConfig_t
#include "abi.h"
#define SAME(result, name, params) _Static_assert(__builtin_types_compatible_p(__typeof__(&name), result (*) params), #name);
GN_FUNCTIONS(SAME)
SAME(ncclResult_t, ncclGetVersion, (int *))
_Static_assert(sizeof(GN_RESULT) == sizeof(int) && sizeof(GN_TYPE) == sizeof(int) && sizeof(GN_OP) == sizeof(int), "enums");
_Static_assert(sizeof(GN_COMM) == sizeof(uintptr_t) && sizeof(GN_STREAM) == sizeof(uintptr_t), "handles");
_Static_assert(sizeof(GN_ID) == sizeof(gn_id) && _Alignof(GN_ID) == _Alignof(gn_id), "id");
_Static_assert(GN_NO_COLOR == NCCL_SPLIT_NOCOLOR, "color");
`
	for name, value := range map[string]any{
		"sizeof(ncclUniqueId)": len(ID{}), "NCCL_VERSION(2, 22, 0)": oldestVersion,
		"ncclSuccess": 0, "ncclInvalidArgument": invalidArgument, "ncclInvalidUsage": invalidUsage, "ncclInProgress": inProgress,
		"ncclSum": Sum, "ncclProd": Prod, "ncclMax": Max, "ncclMin": Min, "ncclAvg": Avg,
		"ncclInt8": Int8, "ncclUint8": Uint8, "ncclInt32": Int32, "ncclUint32": Uint32, "ncclInt64": Int64, "ncclUint64": Uint64,
		"ncclFloat16": Float16, "ncclFloat32": Float32, "ncclFloat64": Float64, "ncclBfloat16": BFloat16,
	} {
		source += fmt.Sprintf("_Static_assert(%s == %d, %[1]q);\n", name, value)
	}
	abitest.Check(t, source, ".")
}

func TestFormatVersion(t *testing.T) {
	assert.Equal(t, "2.28.3", FormatVersion(22803))
	assert.Equal(t, "2.7.8", FormatVersion(2708))
}
