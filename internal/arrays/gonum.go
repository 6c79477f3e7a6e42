package arrays

import (
	"math/cmplx"
	"reflect"
	"strings"

	"github.com/gocudacore/cuda/internal/arrays/strides"
	"github.com/gocudacore/cuda/internal/errclass"
)

type matrix[T any] interface {
	Dims() (rows, cols int)
	At(i, j int) T
}

// gonumReader reads the types of gonum's package mat, and anything else that is a mat.Matrix or a mat.CMatrix.
func gonumReader(t reflect.Type) reader {
	raw := firstGetter(func(t reflect.Type) bool { return isGeneral(t) || isVector(t) },
		getterOf(t.MethodByName("RawMatrix")), getterOf(t.MethodByName("RawCMatrix")), getterOf(t.MethodByName("RawVector")))
	if raw.exists() {
		read := blasReader(raw.result)
		return func(v reflect.Value, depth int) (Array, error) { return read(raw.call(v), depth) }
	}
	var dense reader
	switch {
	case t.Implements(reflect.TypeFor[matrix[float64]]()):
		dense = readMatrix[float64]
	case t.Implements(reflect.TypeFor[matrix[complex128]]()):
		dense = readMatrix[complex128]
	default:
		return nil
	}
	// A complex transpose may conjugate as well, which strides cannot express.
	inner := getterOf(t.MethodByName("Untranspose"))
	if !inner.exists() || t.Implements(reflect.TypeFor[matrix[complex128]]()) && strings.TrimPrefix(t.String(), "*") != "mat.CTranspose" {
		return dense
	}
	return func(v reflect.Value, depth int) (Array, error) {
		a, err := recognise(inner.call(v), depth+1)
		if err != nil {
			return Array{}, err
		}
		if a.Host == nil || a.Host.rows != nil {
			return dense(v, depth)
		}
		layout, err := a.Layout.Transpose(nil)
		if len(layout.Shape) == 1 { // gonum's vectors are columns
			layout, err = layout.Reshape([]int{1, layout.Len()})
		}
		return a.relaid(layout, 0), err
	}
}

func readMatrix[T any](v reflect.Value, _ int) (Array, error) {
	m := v.Interface().(matrix[T])
	rows, cols := m.Dims()
	return denseCopy(v, reflect.TypeFor[T](), rows, cols, func(dense reflect.Value) {
		data := dense.Interface().([]T)
		for i := range data {
			data[i] = m.At(i/cols, i%cols)
		}
	})
}

// maxDenseCopy bounds the elements of a copy that nobody asked for: a diagonal matrix can be far larger than memory.
const maxDenseCopy = 1 << 28

// denseCopy makes a read-only matrix from one that does not store each element.
func denseCopy(owner reflect.Value, elem reflect.Type, rows, cols int, fill func(dense reflect.Value)) (Array, error) {
	count, _, _, _, err := strides.Check(1, []int{rows, cols}, nil)
	if err != nil {
		return Array{}, err
	}
	if count > maxDenseCopy {
		return Array{}, errclass.Unsupported("the %s would have to be expanded to %d by %d elements, and the limit is %d; if that is meant, pass a dense copy",
			owner.Type(), rows, cols, maxDenseCopy)
	}
	dense := reflect.MakeSlice(reflect.SliceOf(elem), count, count)
	fill(dense)
	return readOnly(flatArray(owner, dense, []int{rows, cols}, nil))
}

// blasReader reads the structs of gonum's blas32, blas64, cblas64 and cblas128, and pointers to them.
func blasReader(t reflect.Type) reader {
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	byColumn := strings.HasSuffix(t.Name(), "Cols")
	var read func(v reflect.Value) (Array, error)
	switch name := strings.TrimSuffix(t.Name(), "Cols"); {
	case isGeneral(t):
		read = func(v reflect.Value) (Array, error) { return readStored(v, "Rows", "Cols", byColumn) }
	case isVector(t):
		read = func(v reflect.Value) (Array, error) {
			return flatArray(v, v.FieldByName("Data"), []int{intField(v, "N")}, []int{intField(v, "Inc")})
		}
	case (name == "Symmetric" || name == "Hermitian" || name == "Triangular") && hasData(t, "N", "Stride") && hasField(t, "Uplo", isUnsigned):
		read = func(v reflect.Value) (Array, error) { return readTriangle(v, name, byColumn) }
	default:
		return nil
	}
	return func(v reflect.Value, _ int) (Array, error) { return read(reflect.Indirect(v)) }
}

func readStored(v reflect.Value, rows, cols string, byColumn bool) (Array, error) {
	shape, steps, line := []int{intField(v, rows), intField(v, cols)}, []int{intField(v, "Stride"), 1}, 1
	if byColumn {
		steps[0], steps[1], line = 1, steps[0], 0
	}
	if shape[1-line] > 1 && steps[1-line] < shape[line] {
		return Array{}, errclass.Invalid("the %s has the shape %v, for which a Stride of %d is too small", v.Type(), shape, steps[1-line])
	}
	return flatArray(v, v.FieldByName("Data"), shape, steps)
}

// readTriangle expands a matrix of which only one triangle is stored.
func readTriangle(v reflect.Value, kind string, byColumn bool) (Array, error) {
	stored, err := readStored(v, "N", "N", byColumn)
	if err != nil {
		return Array{}, err
	}
	uplo := v.FieldByName("Uplo").Uint()
	if uplo != 'U' && uplo != 'L' {
		return Array{}, errclass.Invalid("the Uplo of the %s is neither blas.Upper nor blas.Lower", v.Type())
	}
	unit := kind == "Triangular" && v.FieldByName("Diag").Uint() == 'U'
	data, n, size := v.FieldByName("Data"), stored.Layout.Shape[0], stored.Type.Size()
	at := func(i, j int) reflect.Value {
		return data.Index((i*stored.Layout.Strides[0] + j*stored.Layout.Strides[1]) / size)
	}
	return denseCopy(v, data.Type().Elem(), n, n, func(dense reflect.Value) {
		for k := range dense.Len() {
			switch i, j, out := k/n, k%n, dense.Index(k); {
			case i == j && unit && out.CanComplex():
				out.SetComplex(1)
			case i == j && unit:
				out.SetFloat(1)
			case i == j || (i < j) == (uplo == 'U'):
				out.Set(at(i, j))
			case kind == "Symmetric":
				out.Set(at(j, i))
			case kind == "Hermitian":
				out.SetComplex(cmplx.Conj(at(j, i).Complex()))
			}
		}
	})
}

// The number of fields tells these from band and packed matrices, whose Data means something else.
func isGeneral(t reflect.Type) bool { return hasData(t, "Rows", "Cols", "Stride") && t.NumField() == 4 }
func isVector(t reflect.Type) bool  { return hasData(t, "N", "Inc") && t.NumField() == 3 }

func hasData(t reflect.Type, intFields ...string) bool {
	for _, name := range intFields {
		if !hasField(t, name, func(t reflect.Type) bool { return t.Kind() == reflect.Int }) {
			return false
		}
	}
	return hasField(t, "Data", isSlice)
}

func intField(v reflect.Value, name string) int { return int(v.FieldByName(name).Int()) }
