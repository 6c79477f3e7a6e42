// Package nvlibtest checks a library's table against NVIDIA's headers. Only tests import it.
package nvlibtest

import (
	"fmt"
	"strings"
	"testing"

	"github.com/gocudacore/cuda/internal/test/abitest"
	"github.com/gocudacore/cuda/sci/internal/nvlib"
)

// BLASTypes defines the short names that the tables of cuBLAS and cuSOLVER share.
const BLASTypes = `
typedef cublasOperation_t op;
typedef cublasFillMode_t uplo;
typedef cublasDiagType_t diag;
typedef cublasSideMode_t side;
typedef cudaDataType type;
`

// Check asserts every prototype, constant and status of l, and that each parameter is a word that the trampoline
// can pass. prelude includes the header, and defines status and the other short names in the table.
func Check(t *testing.T, l *nvlib.Library, prelude string) {
	t.Helper()
	var source strings.Builder
	source.WriteString(prelude + "#include <stdint.h>\ntypedef int64_t i64;\ntypedef cudaStream_t stream;\n")
	require := func(what, condition string, args ...any) {
		fmt.Fprintf(&source, "_Static_assert(%s, %q);\n", fmt.Sprintf(condition, args...), what)
	}
	require("status", "sizeof(status) == 4 && %sSUCCESS == 0", l.StatusPrefix)
	for _, f := range l.Functions {
		require(f.Name, "__builtin_types_compatible_p(__typeof__(&%s), status (*)(%s))", f.Name, f.Params)
		for i, param := range strings.Split(f.Params, ", ") {
			require(f.Name+": "+param, "(sizeof(%[1]s) == 8) == %[2]d && _Generic((%[1]s)0, float: 0, double: 0, default: 1)",
				param, map[bool]int{true: 0, false: 1}[f.Narrow[i]])
		}
	}
	for name, value := range l.Constants {
		require(name, "%s == %d", name, value)
	}
	for code, name := range l.Statuses {
		require(name, "%s%s == %d", l.StatusPrefix, name, code)
	}
	abitest.Check(t, source.String())
}
