package driver_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/gocudacore/cuda/internal/driver"
	"github.com/gocudacore/cuda/internal/test/abitest"
)

func TestAttributeNames(t *testing.T) {
	const firstOfCUDA13 = 144
	source := "#include <cuda.h>\n"
	for id, name := range driver.AttributeNames {
		if id == firstOfCUDA13 {
			source += "#if CUDA_VERSION >= 13000\n"
		}
		if name != "" {
			source += fmt.Sprintf("_Static_assert(CU_DEVICE_ATTRIBUTE_%s == %d, %q);\n", strings.ToUpper(name), id, name)
		}
	}
	abitest.Check(t, source+"#endif\n")
}
