package fft

import (
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// By cuFFT's own formula, a layout must put each element where the strides do.
func TestLayoutAddresses(t *testing.T) {
	random, accepted := rand.New(rand.NewPCG(1, 2)), 0
	for range 3000 {
		axes := 1 + random.IntN(5)
		shape, strides, stride := make([]int, axes), make([]int, axes), 1
		for _, axis := range random.Perm(axes) {
			shape[axis], strides[axis] = 1+random.IntN(3), stride*(1+random.IntN(5)/4)
			stride = strides[axis] * (shape[axis] + random.IntN(5)/4)
		}
		rank := 1 + random.IntN(min(axes, maxAxes))
		l, ok := newLayout(shape, strides, 1, rank)
		if !ok {
			continue
		}
		accepted++
		want, signal, point := 0, 0, 0
		for axis, n := range shape {
			index := random.IntN(n)
			if want += index * strides[axis]; axis < axes-rank {
				signal = signal*n + index
			} else {
				point = point*l.embed[axis-axes+rank] + index
			}
		}
		require.Equal(t, want, signal*l.distance+point*l.stride, "shape %v, strides %v, rank %d", shape, strides, rank)
	}
	assert.Greater(t, accepted, 1000)

	columns, ok := newLayout([]int{5, 4}, []int{1, 5}, 1, 1)
	assert.True(t, ok, "the columns of a matrix need no copy")
	assert.Equal(t, layout{embed: [maxAxes]int{4}, stride: 5, distance: 1}, columns)
}
