package dense_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/gocudacore/cuda"
	"github.com/gocudacore/cuda/sci/internal/dense"
	"github.com/gocudacore/cuda/sci/internal/scitest"
)

// Whatever cuBLAS can take is described where it lies, and the rest is copied.
func TestMatrix(t *testing.T) {
	f := scitest.New(t)
	whole := f.Must(f.Stream.Alloc(cuda.Float32, 4, 6, 10))
	one := f.Must(f.Must(whole.Slice(1, 2)).Reshape(6, 10))
	for name, test := range map[string]struct {
		b                           *cuda.Buffer
		order                       dense.Order
		rows, cols, ld, count, step int
		transposed, copied          bool
	}{
		"row-major":    {one, dense.AnyOrder, 10, 6, 10, 1, 0, true, false},
		"column-major": {f.Must(one.Transpose()), dense.AnyOrder, 10, 6, 10, 1, 0, false, false},
		"block":        {f.Must(one.SliceAxis(1, 3, 8, 1)), dense.AnyOrder, 5, 6, 10, 1, 0, true, false},
		"every other":  {f.Must(one.SliceAxis(0, 0, 6, 2)), dense.AnyOrder, 10, 3, 20, 1, 0, true, false},
		"one column":   {f.Must(one.SliceAxis(1, 3, 4, 1)), dense.AnyOrder, 1, 6, 10, 1, 0, true, false},
		"one row":      {f.Must(one.Slice(0, 1)), dense.ColumnMajor, 1, 10, 1, 1, 0, false, false},
		"stack":        {f.Must(whole.SliceAxis(0, 0, 4, 2)), dense.AnyOrder, 10, 6, 10, 2, 120, true, false},
		"repeated":     {f.Must(one.Broadcast(3, 6, 10)), dense.AnyOrder, 10, 6, 10, 3, 0, true, false},
		"other order":  {one, dense.ColumnMajor, 6, 10, 6, 1, 0, false, true},
		"gaps in rows": {f.Must(one.SliceAxis(1, 0, 10, 2)), dense.AnyOrder, 5, 6, 5, 1, 0, true, true},
		"upside down":  {f.Must(one.SliceAxis(0, 0, 6, -1)), dense.AnyOrder, 10, 6, 10, 1, 0, true, true},
		"equal rows":   {f.Must(f.Must(one.Slice(0, 1)).Broadcast(6, 10)), dense.AnyOrder, 10, 6, 10, 1, 0, true, true},
	} {
		c := dense.Begin(f.Stream, name)
		m := c.Matrix(test.b, dense.Read, test.order)
		assert.Equal(t, []any{test.rows, test.cols, test.ld, test.count, test.step, test.transposed, test.copied},
			[]any{m.Rows, m.Cols, m.LD, m.Count, m.Step, m.Transposed, m.Ptr() != int(test.b.Ptr())}, name)
		assert.NoError(t, c.End())
	}
}

func TestVectorWalkedBackwards(t *testing.T) {
	f := scitest.New(t)
	whole := f.Must(f.Stream.Alloc(cuda.Float64, 7))
	backwards := f.Must(whole.SliceAxis(0, 0, 7, -3))
	c := dense.Begin(f.Stream, "test")
	m := c.Vector(backwards, dense.Read, dense.EitherWay)
	assert.Equal(t, []int{3, -3, int(whole.Ptr())}, []int{m.Cols, m.LD, m.Ptr()})
	assert.Equal(t, 1, c.Vector(backwards, dense.Read, dense.Forwards).LD)
	assert.NoError(t, c.End())
}
