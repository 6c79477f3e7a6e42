package cusolver

import (
	"testing"

	"github.com/gocudacore/cuda/sci/internal/nvlib/nvlibtest"
)

func TestABI(t *testing.T) {
	nvlibtest.Check(t, library, `
#include <cusolverDn.h>
typedef cusolverStatus_t status;
typedef cusolverDnHandle_t handle;
typedef cusolverEigMode_t job;
typedef struct cusolverDnParams options;
typedef struct gesvdjInfo jacobi;
`+nvlibtest.BLASTypes)
}
