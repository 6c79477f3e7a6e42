package cudatest_test

import (
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gocudacore/cuda"
	"github.com/gocudacore/cuda/cudatest"
)

func TestAllClose(t *testing.T) {
	type particle struct {
		Position [2]float32
		id       int32
		_        int32
	}
	nan, inf := math.NaN(), math.Inf(1)
	s := cudatest.Device(t).Stream()
	for name, c := range map[string]struct {
		want, got any
		message   string // empty if they are close
	}{
		"within tolerance":     {[]float64{0, 99}, []float32{0.009, 99.9}, ""},
		"beyond tolerance":     {[]float64{0, 99}, []float32{0, 100.5}, "1 of 2 elements differ (tolerance 0.01):\n[1]: want 99, got 100.5 (off by 1.5)"},
		"empty":                {[]float32{}, []float32(nil), ""},
		"lengths":              {[]int32{1}, []int32{1, 2}, "want 1 elements, got 2"},
		"integers are exact":   {[]int{1000}, []int32{1001}, "[0]: want 1000, got 1001"},
		"large integers":       {[]int64{1 << 60}, []uint64{1<<60 + 1}, "got 1152921504606846977"},
		"signs":                {[]int64{-1}, []uint64{math.MaxUint64}, "want -1"},
		"integers for floats":  {[]int{3}, []float32{3.01}, ""},
		"booleans":             {[]bool{true, false}, []bool{true, true}, "[1]: want false, got true"},
		"special values":       {[]float64{nan, inf}, []float32{float32(nan), float32(inf)}, ""},
		"unwanted NaN":         {[]float64{1}, []float64{nan}, "want 1, got NaN"},
		"missing NaN":          {[]float64{nan}, []float64{1}, "want NaN, got 1"},
		"missing infinity":     {[]float64{inf, inf}, []float64{1e300, -inf}, "2 of 2"},
		"complex":              {[]complex128{100i}, []complex64{0.5 + 100i}, ""},
		"complex beside a NaN": {[]complex128{complex(nan, 1)}, []complex128{complex(nan, 2)}, "got (NaN+2i)"},
		"close structs":        {[]particle{{Position: [2]float32{1, 2}}}, []particle{{Position: [2]float32{1, 2.01}}}, ""},
		"struct arrays":        {[]particle{{}}, []particle{{Position: [2]float32{0, 3}}}, "[0].Position[1]: want 0, got 3"},
		"unexported fields":    {[]particle{{id: 1}}, []particle{{id: 2}}, "[0].id: want 1, got 2"},
		"nested slices":        {[][]float32{{1, 2}, {3, 4}}, []float32{1, 2, 3, 4}, ""},
		"unlike types":         {[]particle{{}}, []float32{0}, "cannot be compared"},
		"many":                 {make([]byte, 11), []byte("hello world"), "[7]: want 0, got 111\nand 3 more"},
		"not an array":         {[]float32{1}, "one", "cannot read got"},
		"nil":                  {nil, []float32{1}, "cannot read want"},
	} {
		t.Run(name, func(t *testing.T) {
			r := record(t, func(t testing.TB) { cudatest.AllClose(t, s, c.want, c.got, 0.01) })
			assert.Equal(t, c.message != "", r.failed, r.output())
			assert.Contains(t, r.output(), c.message)
		})
	}
}

func TestAllCloseReadsBuffers(t *testing.T) {
	s := cudatest.Device(t).Stream()
	for _, elem := range []cuda.DType{cuda.Float16, cuda.BFloat16, cuda.Float32} {
		b, err := s.Alloc(elem, 2, 3)
		require.NoError(t, err)
		require.NoError(t, s.Fill(b, 1.5))
		r := record(t, func(t testing.TB) { cudatest.AllClose(t, s, []float64{1.5, 1.5, 1.5, 2, 1.5, 1.5}, b, 0) })
		assert.Equal(t, "cudatest: 1 of 6 elements differ (tolerance 0):\n[1][0]: want 2, got 1.5 (off by 0.5)", r.output())
		assert.True(t, r.finished, "a mismatch lets the test go on")
		require.NoError(t, b.Close())
	}
}

func TestAllCloseRefusesBadTolerance(t *testing.T) {
	for _, tolerance := range []float64{-1, math.NaN()} {
		r := record(t, func(t testing.TB) { cudatest.AllClose(t, nil, []int{1}, []int{1}, tolerance) })
		assert.Contains(t, r.output(), "tolerance of zero or more")
	}
}
