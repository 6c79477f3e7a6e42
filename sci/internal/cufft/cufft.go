// Package cufft is the table of the cuFFT functions and constants that we use.
package cufft

import (
	"github.com/gocudacore/cuda"
	"github.com/gocudacore/cuda/internal/sys/locate"
	"github.com/gocudacore/cuda/sci/internal/nvlib"
)

var library = nvlib.New(locate.CuFFT, "CUFFT_", map[int]string{
	1: "INVALID_PLAN", 2: "ALLOC_FAILED", 3: "INVALID_TYPE", 4: "INVALID_VALUE",
	5: "INTERNAL_ERROR", 6: "EXEC_FAILED", 7: "SETUP_FAILED", 8: "INVALID_SIZE",
	9: "UNALIGNED_DATA", 11: "INVALID_DEVICE", 13: "NO_WORKSPACE", 14: "NOT_IMPLEMENTED",
	16: "NOT_SUPPORTED",
})

// Constants.
var (
	Forward = library.Constant("CUFFT_FORWARD", -1)
	Inverse = library.Constant("CUFFT_INVERSE", 1)

	// Types holds the cufftType for each pair of input and output types.
	Types = map[[2]cuda.DType]int{
		{cuda.Float32, cuda.Complex64}:     library.Constant("CUFFT_R2C", 0x2a),
		{cuda.Complex64, cuda.Float32}:     library.Constant("CUFFT_C2R", 0x2c),
		{cuda.Complex64, cuda.Complex64}:   library.Constant("CUFFT_C2C", 0x29),
		{cuda.Float64, cuda.Complex128}:    library.Constant("CUFFT_D2Z", 0x6a),
		{cuda.Complex128, cuda.Float64}:    library.Constant("CUFFT_Z2D", 0x6c),
		{cuda.Complex128, cuda.Complex128}: library.Constant("CUFFT_Z2Z", 0x69),
	}
)

// Functions. A plan is an int.
var (
	Create            = library.Declare("cufftCreate", "int*")
	Destroy           = library.Declare("cufftDestroy", "int")
	SetAutoAllocation = library.Declare("cufftSetAutoAllocation", "int, int")
	SetStream         = library.Declare("cufftSetStream", "int, stream")
	SetWorkArea       = library.Declare("cufftSetWorkArea", "int, void*")
	Exec              = library.Declare("cufftXtExec", "int, void*, void*, int")
	MakePlan          = library.Declare("cufftMakePlanMany64",
		"int, int, long long*, long long*, long long, long long, long long*, long long, long long, cufftType, long long, size_t*")
)
