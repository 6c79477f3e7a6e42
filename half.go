package cuda

import (
	"strconv"

	"github.com/gocudacore/cuda/internal/arrays/dtype"
)

// Half holds the bits of an IEEE 16-bit float, CUDA's __half.
type Half uint16

// NewHalf rounds x to the nearest Half.
func NewHalf(x float64) Half { return Half(dtype.HalfBits(x)) }

// Float32 returns h exactly.
func (h Half) Float32() float32 { return dtype.HalfValue(uint16(h)) }

// String gives h in decimal, with enough digits to tell it from its neighbours.
func (h Half) String() string { return strconv.FormatFloat(float64(h.Float32()), 'g', 5, 32) }

// BHalf holds the bits of a bfloat16, CUDA's __nv_bfloat16.
type BHalf uint16

// NewBHalf rounds x to the nearest BHalf.
func NewBHalf(x float64) BHalf { return BHalf(dtype.BHalfBits(x)) }

// Float32 returns h exactly.
func (h BHalf) Float32() float32 { return dtype.BHalfValue(uint16(h)) }

// String gives h in decimal, with enough digits to tell it from its neighbours.
func (h BHalf) String() string { return strconv.FormatFloat(float64(h.Float32()), 'g', 4, 32) }
