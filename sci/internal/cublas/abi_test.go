package cublas

import (
	"testing"

	"github.com/gocudacore/cuda/sci/internal/nvlib/nvlibtest"
)

func TestABI(t *testing.T) {
	nvlibtest.Check(t, library, `
#include <cublas_v2.h>
typedef cublasStatus_t status;
typedef cublasHandle_t handle;
`+nvlibtest.BLASTypes)
}
