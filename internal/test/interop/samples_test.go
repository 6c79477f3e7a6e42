package interop

import (
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	arrowtensor "github.com/apache/arrow-go/v18/arrow/tensor"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/blas/blas64"
	"gonum.org/v1/gonum/mat"
	"gorgonia.org/tensor"
)

// A sample is another library's array of float64. Its at asks that library for an element, and is the reference.
type sample struct {
	array    any
	shape    []int
	at       func(index []int) float64
	readOnly bool
}

// values lists the elements in row-major order.
func (s sample) values() []float64 {
	values := []float64{}
	var walk func(index []int)
	walk = func(index []int) {
		if len(index) == len(s.shape) {
			values = append(values, s.at(index))
			return
		}
		for i := range s.shape[len(index)] {
			walk(append(index, i))
		}
	}
	walk(nil)
	return values
}

// samples builds each kind of array over the given 24 numbers. Those that can be written share their memory.
var samples = map[string]func(t *testing.T, data []float64) sample{
	"gonum/dense": func(_ *testing.T, d []float64) sample { return gonumMatrix(mat.NewDense(4, 6, d), false) },
	"gonum/view": func(_ *testing.T, d []float64) sample {
		return gonumMatrix(mat.NewDense(4, 6, d).Slice(1, 4, 2, 4), false)
	},
	"gonum/transposed view": func(_ *testing.T, d []float64) sample {
		return gonumMatrix(mat.NewDense(4, 6, d).Slice(0, 2, 1, 6).T(), false)
	},
	"gonum/empty":     func(*testing.T, []float64) sample { return gonumMatrix(new(mat.Dense), false) },
	"gonum/symmetric": func(_ *testing.T, d []float64) sample { return gonumMatrix(mat.NewSymDense(4, d[:16]), true) },
	"gonum/triangular": func(_ *testing.T, d []float64) sample {
		return gonumMatrix(mat.NewTriDense(4, mat.Lower, d[:16]).T(), true)
	},
	"gonum/column": func(_ *testing.T, d []float64) sample {
		v := mat.NewDense(4, 6, d).ColView(2)
		return sample{array: v, shape: []int{4}, at: func(i []int) float64 { return v.AtVec(i[0]) }}
	},
	"gonum/blas": func(_ *testing.T, d []float64) sample {
		g := blas64.General{Rows: 3, Cols: 2, Stride: 5, Data: d}
		return sample{array: g, shape: []int{3, 2}, at: func(i []int) float64 { return d[5*i[0]+i[1]] }}
	},

	"gorgonia/dense": func(t *testing.T, d []float64) sample { return gorgonia(t, dense(d, 2, 3, 4)) },
	"gorgonia/view": func(t *testing.T, d []float64) sample {
		view, err := dense(d, 2, 3, 4).Slice(nil, tensor.S(1, 3), tensor.S(0, 4, 2))
		require.NoError(t, err)
		return gorgonia(t, view)
	},
	"gorgonia/column": func(t *testing.T, d []float64) sample {
		view, err := dense(d, 4, 6).Slice(nil, tensor.S(3))
		require.NoError(t, err)
		return gorgonia(t, view)
	},
	"gorgonia/transposed": func(t *testing.T, d []float64) sample {
		x := dense(d, 2, 3, 4)
		require.NoError(t, x.T(2, 0, 1))
		return gorgonia(t, x)
	},
	"gorgonia/transposed row": func(t *testing.T, d []float64) sample {
		x := dense(d, 1, 24)
		require.NoError(t, x.T())
		return gorgonia(t, x)
	},
	"gorgonia/column-major": func(t *testing.T, d []float64) sample {
		return gorgonia(t, tensor.New(tensor.WithBacking(d), tensor.WithShape(4, 6), tensor.AsFortran(nil)))
	},
	"gorgonia/column-major vector": func(_ *testing.T, d []float64) sample {
		x := tensor.New(tensor.WithBacking(d), tensor.WithShape(24, 1), tensor.AsFortran(nil))
		return sample{array: x, shape: []int{24, 1}, at: func(i []int) float64 { return x.GetF64(i[0]) }}
	},
	"gorgonia/scalar": func(t *testing.T, d []float64) sample {
		view, err := dense(d, 24).Slice(tensor.S(5))
		require.NoError(t, err)
		return sample{array: view, shape: []int{}, at: func([]int) float64 { return view.ScalarValue().(float64) }}
	},
	"gorgonia/empty": func(t *testing.T, _ []float64) sample {
		return gorgonia(t, tensor.New(tensor.Of(tensor.Float64), tensor.WithShape(0, 3)))
	},

	"arrow/array": func(_ *testing.T, d []float64) sample { return arrowColumn(arrowFloats(d, nil)) },
	"arrow/empty": func(*testing.T, []float64) sample { return arrowColumn(arrowFloats(nil, nil)) },
	"arrow/slice past a null": func(_ *testing.T, d []float64) sample {
		return arrowColumn(array.NewSlice(arrowFloats(d[:5], []bool{true, false, true, true, true}), 2, 5).(*array.Float64))
	},
	"arrow/lists": func(_ *testing.T, d []float64) sample {
		data := array.NewData(arrow.FixedSizeListOf(4, arrow.PrimitiveTypes.Float64), 6,
			[]*memory.Buffer{nil}, []arrow.ArrayData{arrowFloats(d, nil).Data()}, 0, 0)
		lists := array.NewSlice(array.NewFixedSizeListData(data), 2, 5)
		return sample{array: lists, shape: []int{3, 4}, readOnly: true, at: func(i []int) float64 { return d[8+4*i[0]+i[1]] }}
	},
	"arrow/tensor":              func(_ *testing.T, d []float64) sample { return arrowMatrix(d, nil) },
	"arrow/column-major tensor": func(_ *testing.T, d []float64) sample { return arrowMatrix(d, []int64{8, 32}) },
}

func gonumMatrix(m mat.Matrix, readOnly bool) sample {
	rows, cols := m.Dims()
	return sample{array: m, shape: []int{rows, cols}, readOnly: readOnly, at: func(i []int) float64 { return m.At(i[0], i[1]) }}
}

func dense(data any, shape ...int) *tensor.Dense {
	return tensor.New(tensor.WithShape(shape...), tensor.WithBacking(data))
}

func gorgonia(t *testing.T, x tensor.Tensor) sample {
	return sample{array: x, shape: x.Shape(), at: func(index []int) float64 {
		v, err := x.At(index...)
		require.NoError(t, err)
		return v.(float64)
	}}
}

func arrowFloats(data []float64, valid []bool) *array.Float64 {
	b := array.NewFloat64Builder(memory.DefaultAllocator)
	b.AppendValues(data, valid)
	return b.NewFloat64Array()
}

func arrowColumn(a *array.Float64) sample {
	return sample{array: a, shape: []int{a.Len()}, readOnly: true, at: func(i []int) float64 { return a.Value(i[0]) }}
}

func arrowMatrix(data []float64, strides []int64) sample {
	x := arrowtensor.NewFloat64(arrowFloats(data, nil).Data(), []int64{4, 6}, strides, nil)
	return sample{array: x, shape: []int{4, 6}, readOnly: true, at: func(i []int) float64 { return x.Value([]int64{int64(i[0]), int64(i[1])}) }}
}
