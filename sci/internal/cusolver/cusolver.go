// Package cusolver is the table of the dense cuSOLVER functions and constants that we use.
package cusolver

import (
	"github.com/gocudacore/cuda/internal/sys/locate"
	"github.com/gocudacore/cuda/sci/internal/nvlib"
)

var library = nvlib.New(locate.CuSOLVER, "CUSOLVER_STATUS_", map[int]string{
	1: "NOT_INITIALIZED", 2: "ALLOC_FAILED", 3: "INVALID_VALUE", 4: "ARCH_MISMATCH",
	5: "MAPPING_ERROR", 6: "EXECUTION_FAILED", 7: "INTERNAL_ERROR", 9: "NOT_SUPPORTED",
})

// Handles gives each stream its cuSOLVER handle.
var Handles = &nvlib.Handles{
	Create:    library.Declare("cusolverDnCreate", "handle*"),
	Destroy:   library.Declare("cusolverDnDestroy", "handle"),
	SetStream: library.Declare("cusolverDnSetStream", "handle, stream"),
}

// Constants.
var (
	NoVectors = library.Constant("CUSOLVER_EIG_MODE_NOVECTOR", 0)
	Vectors   = library.Constant("CUSOLVER_EIG_MODE_VECTOR", 1)
	// AxLambdaBx is the generalised eigenproblem A x = λ B x.
	AxLambdaBx = library.Constant("CUSOLVER_EIG_TYPE_1", 1)
)

// MaxJacobi is the most rows or columns that the batched Jacobi SVD takes.
const MaxJacobi = 32

// A Routine is a function that needs a workspace, and the one that says how much. The parameter lists of the two
// start alike.
type Routine struct{ Size, Run *nvlib.Function }

// A TypedRoutine is a Routine of the 32-bit interface, which has a variant for each element type.
type TypedRoutine struct{ Size, Run nvlib.Family }

// Runs of parameters. An array of the 64-bit interface is a type, an address and, for a matrix, a leading dimension.
const (
	matrix      = ", type, void*, i64"
	constMatrix = ", type, const void*, i64"
	vector      = ", type, void*"
	constVector = ", type, const void*"
)

// The 64-bit interface. Its options may be null, for the defaults.
var (
	Getrf = generic("getrf", "i64, i64"+constMatrix, "i64, i64"+matrix+", i64*", "", "")
	Potrf = generic("potrf", "uplo, i64"+constMatrix, "uplo, i64"+matrix, "", "")
	Geqrf = generic("geqrf", "i64, i64"+constMatrix+constVector, "i64, i64"+matrix+vector, "", "")
	Syevd = generic("syevd", "job, uplo, i64"+constMatrix+constVector, "job, uplo, i64"+matrix+vector, "", "")
	Gesvd = generic("gesvd", "signed char, signed char, i64, i64"+constMatrix+constVector+constMatrix+constMatrix,
		"signed char, signed char, i64, i64"+matrix+vector+matrix+matrix, "", "")
	Gesvdp = generic("gesvdp", "job, int, i64, i64"+constMatrix+constVector+constMatrix+constMatrix,
		"job, int, i64, i64"+matrix+vector+matrix+matrix, "", ", double*")
	// Geev and SyevBatched came with CUDA 12.6.
	Geev = generic("geev", "job, job, i64"+constMatrix+constVector+constMatrix+constMatrix,
		"job, job, i64"+matrix+vector+matrix+matrix, "", "")
	SyevBatched = generic("syevBatched", "job, uplo, i64"+constMatrix+constVector, "job, uplo, i64"+matrix+vector, ", i64", ", i64")

	CreateOptions  = library.Declare("cusolverDnCreateParams", "options**")
	DestroyOptions = library.Declare("cusolverDnDestroyParams", "options*")
)

// The 32-bit interface.
var (
	Orgqr = typed("Sorgqr Dorgqr Cungqr Zungqr", "int, int, int, const T*, int, const T*", "int, int, int, T*, int, const T*", "")
	Ormqr = typed("Sormqr Dormqr Cunmqr Zunmqr", "side, op, int, int, int, const T*, int, const T*, const T*, int",
		"side, op, int, int, int, const T*, int, const T*, T*, int", "")
	Potri = typed("Spotri Dpotri Cpotri Zpotri", "uplo, int, T*, int", "uplo, int, T*, int", "")
	Sygvd = typed("Ssygvd Dsygvd Chegvd Zhegvd", "cusolverEigType_t, job, uplo, int, const T*, int, const T*, int, const R*",
		"cusolverEigType_t, job, uplo, int, T*, int, T*, int, R*", "")
	GesvdjBatched = typed("SgesvdjBatched DgesvdjBatched CgesvdjBatched ZgesvdjBatched",
		"job, int, int, const T*, int, const R*, const T*, int, const T*, int", "job, int, int, T*, int, R*, T*, int, T*, int",
		", jacobi*, int")

	PotrfBatched = library.DeclareFamily("cusolverDn?potrfBatched", "S D C Z", "handle, uplo, int, T**, int, int*, int")

	CreateJacobi  = library.Declare("cusolverDnCreateGesvdjInfo", "jacobi**")
	DestroyJacobi = library.Declare("cusolverDnDestroyGesvdjInfo", "jacobi*")
)

func generic(name, size, run, sizeTail, runTail string) Routine {
	return Routine{
		Size: library.Declare("cusolverDnX"+name+"_bufferSize", "handle, options*, "+size+", type, size_t*, size_t*"+sizeTail),
		Run:  library.Declare("cusolverDnX"+name, "handle, options*, "+run+", type, void*, size_t, void*, size_t, int*"+runTail),
	}
}

func typed(stems, size, run, tail string) TypedRoutine {
	return TypedRoutine{
		Size: library.DeclareFamily("cusolverDn?_bufferSize", stems, "handle, "+size+", int*"+tail),
		Run:  library.DeclareFamily("cusolverDn?", stems, "handle, "+run+", T*, int, int*"+tail),
	}
}
