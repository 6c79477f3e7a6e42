package arrays

import (
	"unsafe"

	"golang.org/x/exp/constraints"

	"github.com/gocudacore/cuda/internal/arrays/dtype"
)

// Plain returns the memory and element type of the commonest slices, with no reflection. For anything else it
// returns nil, and Recognise may still know it.
func Plain(v any) ([]byte, *dtype.Type) {
	switch v := v.(type) {
	case []byte:
		return v, dtype.Uint8
	case []int32:
		return bytesOfSlice(v), dtype.Int32
	case []uint32:
		return bytesOfSlice(v), dtype.Uint32
	case []int64:
		return bytesOfSlice(v), dtype.Int64
	case []float32:
		return bytesOfSlice(v), dtype.Float32
	case []float64:
		return bytesOfSlice(v), dtype.Float64
	}
	return nil, nil
}

func bytesOfSlice[T constraints.Integer | constraints.Float](s []T) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(s))), uintptr(len(s))*unsafe.Sizeof(*new(T)))
}
