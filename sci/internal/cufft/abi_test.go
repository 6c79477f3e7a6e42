package cufft

import (
	"testing"

	"github.com/gocudacore/cuda/sci/internal/nvlib/nvlibtest"
)

func TestABI(t *testing.T) {
	nvlibtest.Check(t, library, `
#include <cufftXt.h>
typedef cufftResult status;
`)
}
