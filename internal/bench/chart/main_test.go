package main

import (
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gocudacore/cuda/internal/test/tree"
)

func TestTheChartShowsThePagesFigures(t *testing.T) {
	page, err := os.ReadFile(tree.Path(t, "docs/performance.md"))
	require.NoError(t, err)
	saved, err := os.ReadFile(tree.Path(t, "docs/launch.svg"))
	require.NoError(t, err)
	drawn, err := chart(string(page))
	require.NoError(t, err)
	assert.Equal(t, drawn, string(saved), "run go run ./internal/bench/chart > docs/launch.svg")
}

func TestBarsAreToScale(t *testing.T) {
	svg := draw([]bar{{label: "a<b", microseconds: 2}, {label: "c", microseconds: 4}})
	assert.Contains(t, svg, `width="175"`)
	assert.Contains(t, svg, `width="350"`)
	assert.Contains(t, svg, ">a&lt;b<")
	assert.Contains(t, svg, ">2.00<")
}

func TestAMissingRowIsNamed(t *testing.T) {
	_, err := chart("\n| C | 1 |\n")
	assert.ErrorContains(t, err, "3 Buffers")
}
