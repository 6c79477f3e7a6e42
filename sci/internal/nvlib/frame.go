package nvlib

import (
	"fmt"
	"math"
	"unsafe"

	"github.com/gocudacore/cuda"
	"github.com/gocudacore/cuda/internal/errclass"
)

// maxArguments is how many words the trampoline passes.
const maxArguments = 26

// A Frame holds one call's arguments, and the host values that they point to. It is not safe for concurrent use.
type Frame struct {
	words [maxArguments]int64
	// cells never move, as a Frame is on the heap, and are pinned with words for the length of a call.
	cells [24]int64
	used  int
}

// Call calls f, and then forgets the values stored for it. An argument too large for its parameter is refused.
func (fr *Frame) Call(f *Function, args ...int) error {
	fr.used = 0
	if f == nil {
		return errclass.Unsupported("the library has no such routine for this element type")
	}
	if len(args) != len(f.Narrow) || len(args) > maxArguments {
		return fmt.Errorf("%s takes %d arguments, and was given %d", f.Name, len(f.Narrow), len(args))
	}
	for i, arg := range args {
		if f.Narrow[i] && (arg < math.MinInt32 || arg > math.MaxInt32) {
			return errclass.Unsupported("%s takes 32-bit sizes, and argument %d is %d; split the problem", f.Name, i, arg)
		}
		fr.words[i] = int64(arg)
	}
	address, err := f.resolve()
	if err != nil {
		return err
	}
	if status := invoke(address, &fr.words); status != 0 {
		return f.failure(status)
	}
	return nil
}

// Scalar stores value as a t for the next call, and returns its address. The 16-bit types compute in float32.
func (fr *Frame) Scalar(t cuda.DType, value complex128) int {
	p := fr.take(2)
	switch t {
	case cuda.Float64, cuda.Complex128:
		*(*complex128)(p) = value
	default:
		*(*complex64)(p) = complex64(value)
	}
	return int(uintptr(p))
}

// Ints stores an array of up to four 64-bit integers for the next call, and returns its address.
func (fr *Frame) Ints(values []int) int {
	p := fr.take(4)
	for i, v := range values {
		(*[4]int64)(p)[i] = int64(v)
	}
	return int(uintptr(p))
}

// Result returns a zeroed word for the next call to write, and its address. Read it before any further call.
func (fr *Frame) Result() (word *int64, address int) {
	p := fr.take(1)
	*(*int64)(p) = 0
	return (*int64)(p), int(uintptr(p))
}

// take returns words cells, aligned for any element type.
func (fr *Frame) take(words int) unsafe.Pointer {
	if uintptr(unsafe.Pointer(&fr.cells[fr.used]))%16 != 0 {
		fr.used++
	}
	cells := fr.cells[fr.used : fr.used+words]
	fr.used += words
	return unsafe.Pointer(&cells[0])
}
