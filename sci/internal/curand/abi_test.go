package curand

import (
	"testing"

	"github.com/gocudacore/cuda/sci/internal/nvlib/nvlibtest"
)

func TestABI(t *testing.T) {
	nvlibtest.Check(t, library, `
#include <curand.h>
typedef curandStatus_t status;
typedef curandGenerator_t handle;
`)
}
