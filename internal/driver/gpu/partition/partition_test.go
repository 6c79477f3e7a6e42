package partition

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gocudacore/cuda/internal/errclass"
)

func TestAssign(t *testing.T) {
	sizes := []int{8, 8, 8, 8, 4}
	spans, err := Assign(sizes, Span{0, 5}, []int{1, 9, 0})
	require.NoError(t, err)
	assert.Equal(t, []Span{{0, 1}, {1, 3}, {3, 5}}, spans)
	assert.Equal(t, 12, spans[2].Total(sizes))

	spans, err = Assign(sizes, spans[1], []int{8, 8})
	require.NoError(t, err)
	assert.Equal(t, []Span{{1, 2}, {2, 3}}, spans)

	for _, counts := range [][]int{{37}, {17, 13}, {33, 0}} {
		_, err = Assign(sizes, Span{0, 5}, counts)
		require.ErrorIs(t, err, errclass.ErrInvalid, counts)
	}
}
