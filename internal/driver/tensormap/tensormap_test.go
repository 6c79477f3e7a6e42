package tensormap

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gocudacore/cuda/internal/arrays/dtype"
	"github.com/gocudacore/cuda/internal/arrays/strides"
	"github.com/gocudacore/cuda/internal/driver"
	"github.com/gocudacore/cuda/internal/object/ctype"
)

func TestAxesAreReversedAndASingleIndexGetsALegalStride(t *testing.T) {
	layout := strides.Layout{Shape: []int{5, 1, 7}, Strides: []int{64, -3, 4}, Elem: 4}
	tensor, err := Describe(256, dtype.Float32, layout, Options{Box: []int{2, 1, 4}}, 32)
	require.NoError(t, err)
	assert.Equal(t, &driver.TiledTensor{
		Ptr: 256, Kind: ctype.Float, Size: 4,
		Shape: []int{7, 1, 5}, Strides: []int{4, 32, 64}, Box: []int{4, 1, 2}, Steps: []int{1, 1, 1},
	}, tensor)
}
