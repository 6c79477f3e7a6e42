package dense

import (
	"strings"

	"github.com/gocudacore/cuda"
)

// An Enum describes a public type whose constants count from 0.
type Enum struct {
	Type  string
	Names []string
}

// The types of package blas, which lapack and linalg take too.
var (
	Op   = Enum{"Op", []string{"NoTrans", "Trans", "ConjTrans"}}
	Uplo = Enum{"Uplo", []string{"Lower", "Upper"}}
	Diag = Enum{"Diag", []string{"NonUnit", "Unit"}}
	Side = Enum{"Side", []string{"Left", "Right"}}
)

// OneOf requires that value is one of e's constants.
func (c *Call) OneOf(e Enum, value int) {
	if last := len(e.Names) - 1; value < 0 || value > last {
		c.Failf(cuda.ErrInvalid, "the %s is %d, and must be %s or %s", e.Type, value, strings.Join(e.Names[:last], ", "), e.Names[last])
	}
}
