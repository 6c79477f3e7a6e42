//go:build linux && cgo

package gpu

import (
	"embed"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gocudacore/cuda/internal/test/abitest"
)

// The sources are embedded so that the test binary also works where they are not.
//
//go:embed abi*.h *.def calls.[ch] testdata/*.c
var sources embed.FS

func unpackSources(t *testing.T) string {
	dir := t.TempDir()
	require.NoError(t, os.CopyFS(dir, sources))
	return dir
}

// The table is written in the names of NVIDIA's types, so under their headers each entry must be their typedef.
const prototypes = `
#include <cuda.h>
#include <cudaTypedefs.h>
typedef void *HostAddress;
#define FN(name, version, ...) \
	_Static_assert(__builtin_types_compatible_p(PFN_##name##_v##version, CUresult (*)(__VA_ARGS__)), #name);
#include "table.def"
`

func TestABI(t *testing.T) {
	dir := unpackSources(t)
	source := prototypes + abitest.Mirror(t, filepath.Join(dir, "abi.h"), []int{oldestDriver, 12050, 12080, 12090, 13000}, "CU")
	for code, s := range statuses {
		source += fmt.Sprintf("#if CUDA_VERSION >= 13000\n_Static_assert(CUDA_ERROR_%s == %d, %[1]q);\n#endif\n", s.name, code)
	}
	abitest.Check(t, source, dir)
}
