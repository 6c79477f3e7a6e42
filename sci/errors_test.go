package sci_test

import (
	"io"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gocudacore/cuda"
	"github.com/gocudacore/cuda/sci/fft"
	"github.com/gocudacore/cuda/sci/linalg"
)

func TestCloseNamesItself(t *testing.T) {
	for name, zero := range map[string]io.Closer{
		"fft.Plan": new(fft.Plan), "linalg.LUFactors": new(linalg.LUFactors),
		"linalg.PCA": new(linalg.PCA), "linalg.DynamicModes": new(linalg.DynamicModes),
	} {
		err := zero.Close()
		require.ErrorIs(t, err, cuda.ErrInvalid)
		assert.Regexp(t, "^"+name+`\.Close: the \w+ is nil or a zero value`, err)
	}
}
