package arrays

import (
	"fmt"
	"math"
	"reflect"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/mat"

	"github.com/gocudacore/cuda/internal/driver"
	"github.com/gocudacore/cuda/internal/errclass"
	"github.com/gocudacore/cuda/internal/object/ctype"
	"github.com/gocudacore/cuda/internal/test/fuzztest"
)

func TestLimits(t *testing.T) {
	recognise := func(v any) (err error) {
		fuzztest.Bounded(t, 0, func() { _, err = Recognise(v) })
		return err
	}
	refused := func(limit string, v any) {
		t.Helper()
		err := recognise(v)
		fuzztest.Refused(t, err)
		assert.ErrorContains(t, err, limit)
	}
	with := func(shape any, size int, descr any) map[string]any {
		return map[string]any{"version": 3, "data": []any{4096, false}, "shape": shape, "typestr": fmt.Sprint("|V", size), "descr": descr}
	}
	one, field := []int{1}, []any{"a", "|u1"}

	require.NoError(t, recognise(with(slices.Repeat(one, driver.MaxRank), 1, []any{field})))
	refused("the limit is 16", with(slices.Repeat(one, driver.MaxRank+1), 1, []any{field}))
	refused("the limit is 16", with(make([]struct{}, math.MaxInt), 1, nil))

	require.NoError(t, recognise(with(one, maxRecord, nil)))
	refused("more than 1048576 bytes", with(one, maxRecord+1, nil))
	filling := []any{"a", "|u1", []int{maxRecord}}
	require.NoError(t, recognise(with(one, maxRecord, []any{filling})))
	refused("more than 1048576 bytes", with(one, maxRecord, []any{filling, field}))
	require.NoError(t, recognise(with(one, maxFields, slices.Repeat([]any{field}, maxFields))))
	refused("more than 4096 fields", with(one, maxFields+1, slices.Repeat([]any{field}, maxFields+1)))

	nested, doubling := []any{field}, []any{}
	for range maxDepth - 1 {
		nested, doubling = []any{[]any{"a", nested}}, []any{[]any{"a", doubling}, []any{"b", doubling}}
	}
	require.NoError(t, recognise(with(one, 1, nested)))
	refused("more than 32 deep", with(one, 1, []any{[]any{"a", nested}}))
	refused("more than 4096 fields", with(one, 1, doubling))
	cycle := []any{nil}
	cycle[0] = []any{"a", cycle}
	refused("more than 32 deep", with(one, 1, cycle))

	slice := reflect.TypeFor[float32]()
	for range driver.MaxRank {
		slice = reflect.SliceOf(slice)
	}
	require.NoError(t, recognise(reflect.Zero(slice).Interface()))
	refused("more than 16 slices", reflect.Zero(reflect.SliceOf(slice)).Interface())
	refused("the limit is 268435456", mat.NewDiagDense(1<<14+1, nil))

	var wrapped mat.Matrix = mat.NewDense(1, 2, nil)
	for range 32 {
		wrapped = mat.Transpose{Matrix: wrapped}
	}
	require.NoError(t, recognise(wrapped))
	refused("wraps arrays more than 32 deep", mat.Transpose{Matrix: wrapped})

	assert.False(t, tooManyRows([]int{1 << 14, 1 << 14, 1 << 20}))
	plane := make([][]float32, 1<<14)
	// Listing so many rows would take 2 GiB. That they are found to be ragged shows that they passed the limit.
	refused("ragged", slices.Repeat([][][]float32{slices.Concat([][]float32{{0}}, plane[1:])}, 1<<14))
	refused("more than 268435456 rows", slices.Repeat([][][]float32{plane}, 1<<14+1))

	type pair struct {
		A int8
		B int16
	}
	require.NoError(t, recognise([][ctype.MaxMembers / 2]pair{}))
	require.NoError(t, recognise([][1 << 12][1 << 12][3]uint8{}))
	refused("more than 1048576 fields", [][ctype.MaxMembers/2 + 1]pair{})
}

// The elements are bytes and nothing fills them, where a real matrix would take 2 GiB.
func TestLimitOnDenseCopies(t *testing.T) {
	expand := func(rows, cols int) (Array, error) {
		return denseCopy(reflect.ValueOf(mat.DiagDense{}), reflect.TypeFor[uint8](), rows, cols, func(reflect.Value) {})
	}
	a, err := expand(1<<14, 1<<14)
	require.NoError(t, err)
	assert.Equal(t, 1<<28, a.Layout.Len())
	_, err = expand(1, 1<<28+1)
	require.ErrorIs(t, err, errclass.ErrNotSupported)
	require.ErrorContains(t, err, "the limit is 268435456")
}
