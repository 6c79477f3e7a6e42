package driver

import "github.com/gocudacore/cuda/internal/object/ctype"

// TensorMapBytes is the size of a CUtensorMap.
const TensorMapBytes = 128

// A TensorMapper is a Context that can describe memory to the tensor memory accelerator.
type TensorMapper interface {
	EncodeTensorMap(t *TiledTensor) ([TensorMapBytes]byte, error)
}

// A TiledTensor lists its axes as the hardware does, the densest first. Strides are in bytes.
type TiledTensor struct {
	Ptr                        Ptr
	Kind                       ctype.Kind
	Size                       int
	Shape, Strides, Box, Steps []int
	// These three are in bytes, or 0 for none.
	Interleave, Swizzle, L2Promotion int
	FillNaN, TF32, FlushToZero       bool
}
