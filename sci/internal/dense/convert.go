package dense

import "github.com/gocudacore/cuda"

// Widen converts a slice of floats, complex numbers, int32 or int64. For anything else it returns nil.
func Widen(slice any) []complex128 {
	switch x := slice.(type) {
	case []float32:
		return mapped(x, widenReal)
	case []float64:
		return mapped(x, widenReal)
	case []int32:
		return mapped(x, widenReal)
	case []int64:
		return mapped(x, widenReal)
	case []cuda.Half:
		return mapped(x, func(v cuda.Half) complex128 { return widenReal(v.Float32()) })
	case []cuda.BHalf:
		return mapped(x, func(v cuda.BHalf) complex128 { return widenReal(v.Float32()) })
	case []complex64:
		return mapped(x, func(v complex64) complex128 { return complex128(v) })
	case []complex128:
		return append([]complex128{}, x...)
	}
	return nil
}

// narrow rounds values into a slice of any type that Widen takes.
func narrow(slice any, values []complex128) {
	switch x := slice.(type) {
	case []float32:
		copy(x, mapped(values, narrowReal[float32]))
	case []float64:
		copy(x, mapped(values, narrowReal[float64]))
	case []int32:
		copy(x, mapped(values, narrowReal[int32]))
	case []int64:
		copy(x, mapped(values, narrowReal[int64]))
	case []cuda.Half:
		copy(x, mapped(values, func(z complex128) cuda.Half { return cuda.NewHalf(real(z)) }))
	case []cuda.BHalf:
		copy(x, mapped(values, func(z complex128) cuda.BHalf { return cuda.NewBHalf(real(z)) }))
	case []complex64:
		copy(x, mapped(values, func(z complex128) complex64 { return complex64(z) }))
	case []complex128:
		copy(x, values)
	}
}

type realNumber interface {
	float32 | float64 | int32 | int64
}

func widenReal[T realNumber](v T) complex128  { return complex(float64(v), 0) }
func narrowReal[T realNumber](z complex128) T { return T(real(z)) }

func mapped[From, To any](from []From, convert func(From) To) []To {
	to := make([]To, len(from))
	for i, v := range from {
		to[i] = convert(v)
	}
	return to
}
