//go:build linux && cgo

package gpu

// #include "calls.h"
import "C"

import (
	"unsafe"

	"github.com/gocudacore/cuda/internal/driver"
	"github.com/gocudacore/cuda/internal/errclass"
	"github.com/gocudacore/cuda/internal/object/ctype"
)

// The options by their sizes in bytes. None is 0 for each.
var (
	interleaves = map[int]C.int{16: C.CU_TENSOR_MAP_INTERLEAVE_16B, 32: C.CU_TENSOR_MAP_INTERLEAVE_32B}
	swizzles    = map[int]C.int{32: C.CU_TENSOR_MAP_SWIZZLE_32B, 64: C.CU_TENSOR_MAP_SWIZZLE_64B, 128: C.CU_TENSOR_MAP_SWIZZLE_128B}
	promotions  = map[int]C.int{
		64: C.CU_TENSOR_MAP_L2_PROMOTION_L2_64B, 128: C.CU_TENSOR_MAP_L2_PROMOTION_L2_128B, 256: C.CU_TENSOR_MAP_L2_PROMOTION_L2_256B,
	}
)

// A scalar is a kind of number and its size.
type scalar struct {
	kind ctype.Kind
	size int
}

var tensorTypes = map[scalar]C.int{
	{ctype.Uint, 1}: C.CU_TENSOR_MAP_DATA_TYPE_UINT8, {ctype.Uint, 2}: C.CU_TENSOR_MAP_DATA_TYPE_UINT16,
	{ctype.Uint, 4}: C.CU_TENSOR_MAP_DATA_TYPE_UINT32, {ctype.Uint, 8}: C.CU_TENSOR_MAP_DATA_TYPE_UINT64,
	{ctype.Int, 4}: C.CU_TENSOR_MAP_DATA_TYPE_INT32, {ctype.Int, 8}: C.CU_TENSOR_MAP_DATA_TYPE_INT64,
	{ctype.Half, 2}: C.CU_TENSOR_MAP_DATA_TYPE_FLOAT16, {ctype.BFloat16, 2}: C.CU_TENSOR_MAP_DATA_TYPE_BFLOAT16,
	{ctype.Float, 4}: C.CU_TENSOR_MAP_DATA_TYPE_FLOAT32, {ctype.Float, 8}: C.CU_TENSOR_MAP_DATA_TYPE_FLOAT64,
}

// EncodeTensorMap implements driver.TensorMapper.
func (c *Context) EncodeTensorMap(t *driver.TiledTensor) (encoded [driver.TensorMapBytes]byte, err error) {
	if p := &c.properties; p.Major < 9 {
		return encoded, errclass.Unsupported("tensor maps need compute capability 9.0, and %s has %d.%d", p.Name, p.Major, p.Minor)
	}
	var (
		shape, strides [driver.MaxRank]C.uint64_t
		box, steps     [driver.MaxRank]C.uint32_t
	)
	for axis := range t.Shape {
		shape[axis], strides[axis] = C.uint64_t(t.Shape[axis]), C.uint64_t(t.Strides[axis])
		box[axis], steps[axis] = C.uint32_t(t.Box[axis]), C.uint32_t(t.Steps[axis])
	}
	// The driver wants the result aligned to its size.
	room := new([2 * driver.TensorMapBytes]byte)
	aligned := room[-uintptr(unsafe.Pointer(room))%driver.TensorMapBytes:]
	status := C.gc_cuTensorMapEncodeTiled(c.handle, (*C.CUtensorMap)(unsafe.Pointer(&aligned[0])), tensorType(t),
		C.uint32_t(len(t.Shape)), C.HostAddress(t.Ptr), &shape[0], &strides[1], &box[0], &steps[0],
		interleaves[t.Interleave], swizzles[t.Swizzle], promotions[t.L2Promotion],
		flag(t.FillNaN)*C.CU_TENSOR_MAP_FLOAT_OOB_FILL_NAN_REQUEST_ZERO_FMA)
	copy(encoded[:], aligned)
	return encoded, c.check("cuTensorMapEncodeTiled", status)
}

func tensorType(t *driver.TiledTensor) C.int {
	switch {
	case t.TF32 && t.FlushToZero:
		return C.CU_TENSOR_MAP_DATA_TYPE_TFLOAT32_FTZ
	case t.TF32:
		return C.CU_TENSOR_MAP_DATA_TYPE_TFLOAT32
	case t.FlushToZero:
		return C.CU_TENSOR_MAP_DATA_TYPE_FLOAT32_FTZ
	}
	if known, ok := tensorTypes[scalar{t.Kind, t.Size}]; ok {
		return known
	}
	return tensorTypes[scalar{ctype.Uint, t.Size}] // any other element moves as its bits
}
