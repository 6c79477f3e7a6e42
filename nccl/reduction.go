package nccl

import (
	"fmt"

	"github.com/gocudacore/cuda"
	"github.com/gocudacore/cuda/internal/errclass"
	"github.com/gocudacore/cuda/nccl/internal/libnccl"
)

// An Op combines the ranks' values, element by element.
//
// All apply to floating-point types and to integers of 8, 32 and 64 bits. Complex numbers take Sum and Avg, and
// Bool takes Max (or), Min and Prod (and).
type Op int

// The reductions.
const (
	// Sum adds the values.
	Sum = Op(libnccl.Sum)
	// Prod multiplies them.
	Prod = Op(libnccl.Prod)
	// Max takes the greatest.
	Max = Op(libnccl.Max)
	// Min takes the least.
	Min = Op(libnccl.Min)
	// Avg is the sum over the number of ranks, which for integers drops the remainder.
	Avg = Op(libnccl.Avg)
)

// String gives the constant's name.
func (op Op) String() string {
	if op < Sum || op > Avg {
		return fmt.Sprintf("Op(%d)", int(op))
	}
	return [...]string{"Sum", "Prod", "Max", "Min", "Avg"}[op]
}

// reducedAs returns the type of NCCL's, and its size, that t is reduced as.
func reducedAs(t cuda.DType, op Op) (element libnccl.Type, size int, err error) {
	if op < Sum || op > Avg {
		return 0, 0, errclass.Invalid("%v is not a reduction; use Sum, Prod, Max, Min or Avg", op)
	}
	adds := op == Sum || op == Avg
	switch {
	case t == cuda.Bool && adds:
		return 0, 0, errclass.Invalid("%v of %v is not a Bool; use Max for or, and Min for and", op, t)
	case (t == cuda.Complex64 || t == cuda.Complex128) && !adds:
		return 0, 0, errclass.Unsupported("complex numbers take Sum and Avg, not %v", op)
	}
	for i := range reducible {
		if r := &reducible[i]; r.dtype == t {
			return r.element, r.size, nil
		}
	}
	return 0, 0, errclass.Unsupported("NCCL cannot reduce %v; convert it to a floating-point type or to integers of 8, 32 or 64 bits", t)
}

var reducible = [...]struct {
	dtype   cuda.DType
	element libnccl.Type
	size    int
}{
	{cuda.Float32, libnccl.Float32, 4}, {cuda.BFloat16, libnccl.BFloat16, 2}, {cuda.Float16, libnccl.Float16, 2},
	{cuda.Float64, libnccl.Float64, 8}, {cuda.Int32, libnccl.Int32, 4}, {cuda.Int64, libnccl.Int64, 8},
	{cuda.Uint32, libnccl.Uint32, 4}, {cuda.Uint64, libnccl.Uint64, 8}, {cuda.Int8, libnccl.Int8, 1}, {cuda.Uint8, libnccl.Uint8, 1},
	{cuda.Bool, libnccl.Uint8, 1}, {cuda.Complex64, libnccl.Float32, 4}, {cuda.Complex128, libnccl.Float64, 8},
}
