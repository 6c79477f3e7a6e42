// Package cublas is the table of the cuBLAS functions and constants that we use. Sizes are 64-bit wherever
// cuBLAS has such a variant.
package cublas

import (
	"github.com/gocudacore/cuda"
	"github.com/gocudacore/cuda/internal/sys/locate"
	"github.com/gocudacore/cuda/sci/internal/nvlib"
)

var library = nvlib.New(locate.CuBLAS, "CUBLAS_STATUS_", map[int]string{
	1: "NOT_INITIALIZED", 3: "ALLOC_FAILED", 7: "INVALID_VALUE", 8: "ARCH_MISMATCH",
	11: "MAPPING_ERROR", 13: "EXECUTION_FAILED", 14: "INTERNAL_ERROR", 15: "NOT_SUPPORTED",
})

// Handles gives each stream its cuBLAS handle.
var Handles = &nvlib.Handles{
	Create:       library.Declare("cublasCreate_v2", "handle*"),
	Destroy:      library.Declare("cublasDestroy_v2", "handle"),
	SetStream:    library.Declare("cublasSetStream_v2", "handle, stream"),
	SetWorkspace: library.Declare("cublasSetWorkspace_v2", "handle, void*, size_t"),
	CaptureBytes: 32 << 20, // What the fastest kernels for compute capability 9.0 ask for.
}

// Constants. cuSOLVER shares those for operations, triangles and sides.
var (
	OpN            = library.Constant("CUBLAS_OP_N", 0)
	OpT            = library.Constant("CUBLAS_OP_T", 1)
	OpC            = library.Constant("CUBLAS_OP_C", 2)
	Lower          = library.Constant("CUBLAS_FILL_MODE_LOWER", 0)
	Upper          = library.Constant("CUBLAS_FILL_MODE_UPPER", 1)
	NonUnit        = library.Constant("CUBLAS_DIAG_NON_UNIT", 0)
	Unit           = library.Constant("CUBLAS_DIAG_UNIT", 1)
	Left           = library.Constant("CUBLAS_SIDE_LEFT", 0)
	Right          = library.Constant("CUBLAS_SIDE_RIGHT", 1)
	HostPointers   = library.Constant("CUBLAS_POINTER_MODE_HOST", 0)
	DevicePointers = library.Constant("CUBLAS_POINTER_MODE_DEVICE", 1)
	Compute32      = library.Constant("CUBLAS_COMPUTE_32F", 68)
	Compute64      = library.Constant("CUBLAS_COMPUTE_64F", 70)
	ComputeHalf    = library.Constant("CUBLAS_COMPUTE_32F_FAST_16F", 74)
	ComputeBHalf   = library.Constant("CUBLAS_COMPUTE_32F_FAST_16BF", 75)
	ComputeTF32    = library.Constant("CUBLAS_COMPUTE_32F_FAST_TF32", 77)
	DefaultAlgo    = library.Constant("CUBLAS_GEMM_DEFAULT", -1)

	// DataTypes holds the cudaDataType of each element type.
	DataTypes = map[cuda.DType]int{
		cuda.Float32:    library.Constant("CUDA_R_32F", 0),
		cuda.Float64:    library.Constant("CUDA_R_64F", 1),
		cuda.Float16:    library.Constant("CUDA_R_16F", 2),
		cuda.Complex64:  library.Constant("CUDA_C_32F", 4),
		cuda.Complex128: library.Constant("CUDA_C_64F", 5),
		cuda.BFloat16:   library.Constant("CUDA_R_16BF", 14),
	}
)

// Runs of parameters: a scalar, and a vector or matrix with its increment or leading dimension.
const (
	scalar = ", const T*"
	in     = ", const T*, i64"
	out    = ", T*, i64"
	// product is alpha, two inputs, beta and the output.
	product = scalar + in + in + scalar + out
	// triangle is how a triangular matrix is used, and its order.
	triangle = "uplo, op, diag, i64"
)

// Level 1.
var (
	SetPointerMode = library.Declare("cublasSetPointerMode_v2", "handle, cublasPointerMode_t")

	Axpy  = all("axpy", "i64"+scalar+in+out)
	Scal  = all("scal", "i64"+scalar+out)
	Swap  = all("swap", "i64"+out+out)
	Rot   = named("Srot Drot Crot Zrot", "i64"+out+out+", const R*"+scalar)
	Dotu  = named("Sdot Ddot Cdotu Zdotu", "i64"+in+in+", T*")
	Dotc  = named("Sdot Ddot Cdotc Zdotc", "i64"+in+in+", T*")
	Nrm2  = named("Snrm2 Dnrm2 Scnrm2 Dznrm2", "i64"+in+", R*")
	Asum  = named("Sasum Dasum Scasum Dzasum", "i64"+in+", R*")
	Iamax = named("Isamax Idamax Icamax Izamax", "i64"+in+", i64*")
	Iamin = named("Isamin Idamin Icamin Izamin", "i64"+in+", i64*")
)

// Level 2. A Hermitian routine's real variants are the symmetric ones.
var (
	Gemv = all("gemv", "op, i64, i64"+product)
	Gbmv = all("gbmv", "op, i64, i64, i64, i64"+product)
	Symv = all("symv", "uplo, i64"+product)
	Hemv = named("Ssymv Dsymv Chemv Zhemv", "uplo, i64"+product)
	Hbmv = named("Ssbmv Dsbmv Chbmv Zhbmv", "uplo, i64, i64"+product)
	Hpmv = named("Sspmv Dspmv Chpmv Zhpmv", "uplo, i64"+scalar+", const T*"+in+scalar+out)
	Trmv = all("trmv", triangle+in+out)
	Tbmv = all("tbmv", triangle+", i64"+in+out)
	Tpmv = all("tpmv", triangle+", const T*"+out)
	Trsv = all("trsv", triangle+in+out)
	Tbsv = all("tbsv", triangle+", i64"+in+out)
	Tpsv = all("tpsv", triangle+", const T*"+out)
	Geru = named("Sger Dger Cgeru Zgeru", "i64, i64"+scalar+in+in+out)
	Syr  = all("syr", "uplo, i64"+scalar+in+out)
	Her  = named("Ssyr Dsyr Cher Zher", "uplo, i64, const R*"+in+out)
	Hpr  = named("Sspr Dspr Chpr Zhpr", "uplo, i64, const R*"+in+", T*")
	Syr2 = all("syr2", "uplo, i64"+scalar+in+in+out)
	Her2 = named("Ssyr2 Dsyr2 Cher2 Zher2", "uplo, i64"+scalar+in+in+out)
	Hpr2 = named("Sspr2 Dspr2 Chpr2 Zhpr2", "uplo, i64"+scalar+in+in+", T*")
)

// Level 3.
var (
	Gemm  = all("gemm", "op, op, i64, i64, i64"+product)
	Symm  = all("symm", "side, uplo, i64, i64"+product)
	Hemm  = named("Ssymm Dsymm Chemm Zhemm", "side, uplo, i64, i64"+product)
	Syrk  = all("syrk", "uplo, op, i64, i64"+scalar+in+scalar+out)
	Herk  = named("Ssyrk Dsyrk Cherk Zherk", "uplo, op, i64, i64, const R*"+in+", const R*"+out)
	Syr2k = all("syr2k", "uplo, op, i64, i64"+product)
	Her2k = named("Ssyr2k Dsyr2k Cher2k Zher2k", "uplo, op, i64, i64"+scalar+in+in+", const R*"+out)
	Trmm  = all("trmm", "side, "+triangle+", i64"+scalar+in+in+out)
	Trsm  = all("trsm", "side, "+triangle+", i64"+scalar+in+out)
)

// Extensions.
var (
	GemmEx = library.Declare("cublasGemmEx_64", "handle, op, op, i64, i64, i64, const void*, "+
		"const void*, type, i64, const void*, type, i64, const void*, void*, type, i64, cublasComputeType_t, cublasGemmAlgo_t")
	GemmStridedBatchedEx = library.Declare("cublasGemmStridedBatchedEx_64", "handle, op, op, i64, i64, i64, const void*, "+
		"const void*, type, i64, long long, const void*, type, i64, long long, const void*, void*, type, i64, long long, "+
		"i64, cublasComputeType_t, cublasGemmAlgo_t")
	Geam         = extension("geam_64", "op, op, i64, i64"+scalar+in+scalar+in+out)
	Dgmm         = extension("dgmm_64", "side, i64, i64"+in+in+out)
	TrsmBatched  = extension("trsmBatched_64", "side, "+triangle+", i64"+scalar+", const T* const*, i64, T* const*, i64, i64")
	GetrfBatched = extension("getrfBatched", "int, T* const*, int, int*, int*, int")
	GeqrfBatched = extension("geqrfBatched", "int, int, T* const*, int, T* const*, int*, int")
)

func all(routine, params string) nvlib.Family { return extension(routine+"_v2_64", params) }

func extension(routine, params string) nvlib.Family {
	return library.DeclareFamily("cublas?"+routine, "S D C Z", "handle, "+params)
}

func named(stems, params string) nvlib.Family {
	return library.DeclareFamily("cublas?_v2_64", stems, "handle, "+params)
}
