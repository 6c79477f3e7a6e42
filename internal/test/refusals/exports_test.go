package refusals

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"maps"
	"path"
	"path/filepath"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gocudacore/cuda"
	"github.com/gocudacore/cuda/cudatest"
	"github.com/gocudacore/cuda/internal/test/tree"
	"github.com/gocudacore/cuda/nccl"
	"github.com/gocudacore/cuda/sci/array"
	"github.com/gocudacore/cuda/sci/blas"
	"github.com/gocudacore/cuda/sci/fft"
	"github.com/gocudacore/cuda/sci/integrate"
	"github.com/gocudacore/cuda/sci/lapack"
	"github.com/gocudacore/cuda/sci/linalg"
	"github.com/gocudacore/cuda/sci/random"
	"github.com/gocudacore/cuda/sci/special"
)

var functions = []any{
	cuda.Close, cuda.CombineObjectCode, cuda.Compile, cuda.CompileContext, cuda.Count, cuda.Cover, cuda.Cover2D,
	cuda.Cover3D, cuda.DTypeOf, cuda.Diagnose, cuda.DialPeer, cuda.Link, cuda.LinkContext, cuda.ListenPeers, cuda.Mark,
	cuda.NewBHalf, cuda.NewHalf, cuda.NewPeer, cuda.NewPeerWith, cuda.Open, cuda.OpenCPU, cuda.OpenDefault,
	cuda.ParseObjectCode, cuda.StartRange, cuda.Blocks,

	cudatest.AllClose, cudatest.Benchmark, cudatest.Device, cudatest.DeviceWith, cudatest.EachDevice, cudatest.Kernel,
	cudatest.Program, cudatest.RequireGPU, cudatest.SkipIfUnsupported,

	nccl.FromEnvironment, nccl.Group, nccl.Join, nccl.JoinAll, nccl.JoinID, nccl.NewID, nccl.Version,

	array.Abs, array.Add, array.All, array.Any, array.Arange, array.ArgMax, array.ArgMin, array.Cast, array.Clip, array.Conj,
	array.Cos, array.CumProd, array.CumSum, array.Diff, array.Divide, array.Equal, array.Eval, array.EvalReduce, array.Exp,
	array.Eye, array.FloorDivide, array.Full, array.FullLike, array.Greater, array.GreaterEqual, array.Imag, array.IsComplex,
	array.IsDouble, array.Less, array.LessEqual, array.Linspace, array.Log, array.Max, array.MaxAbs, array.Maximum,
	array.Mean, array.Min, array.Minimum, array.Mod, array.Multiply, array.Negate, array.NotEqual, array.Ones,
	array.OnesLike, array.Pow, array.Prod, array.Put, array.Real, array.ResultType, array.Sin, array.Sqrt, array.Std,
	array.Subtract, array.Sum, array.Take, array.Tanh, array.Vander, array.Var, array.Where, array.Zeros, array.ZerosLike,

	blas.Asum, blas.Axpy, blas.Copy, blas.Dgmm, blas.Dot, blas.Dotc, blas.Gbmv, blas.Geam, blas.Gemm, blas.GemmBatched,
	blas.GemmEx, blas.Gemv, blas.Ger, blas.Gerc, blas.Hbmv, blas.Hemm, blas.Hemv, blas.Her, blas.Her2, blas.Her2k, blas.Herk,
	blas.Hpmv, blas.Hpr, blas.Hpr2, blas.Iamax, blas.Iamin, blas.Nrm2, blas.Rot, blas.Scal, blas.Swap, blas.Symm, blas.Symv,
	blas.Syr, blas.Syr2, blas.Syr2k, blas.Syrk, blas.Tbmv, blas.Tbsv, blas.Tpmv, blas.Tpsv, blas.Trmm, blas.Trmv, blas.Trsm,
	blas.Trsv,

	fft.FFT, fft.Frequencies, fft.IFFT, fft.IRFFT, fft.NewPlan, fft.RFFT, fft.RealFrequencies, fft.Shift, fft.Unshift,

	integrate.Simpson, integrate.Trapezoid, integrate.Trapezoid2D,

	lapack.Check, lapack.Geev, lapack.Geqrf, lapack.Gesvd, lapack.Gesvdj, lapack.Gesvdp, lapack.Getrf, lapack.Getrs,
	lapack.Orgqr, lapack.Ormqr, lapack.Potrf, lapack.Potri, lapack.Potrs, lapack.Syevd, lapack.Sygvd, lapack.Trtrs,

	linalg.AddDiag, linalg.Cholesky, linalg.CholeskySolve, linalg.CholeskyUnchecked, linalg.CompressedDMD, linalg.Cond,
	linalg.ConjTranspose, linalg.DMD, linalg.Det, linalg.Diag, linalg.Diagonal, linalg.DotDiag, linalg.Eig, linalg.EigValues,
	linalg.Eigh, linalg.EighValues, linalg.FitPCA, linalg.Inv, linalg.InvUnchecked, linalg.LU, linalg.LeastSquares,
	linalg.LogDet, linalg.MatMul, linalg.MultiDot, linalg.Norm, linalg.Outer, linalg.PInv, linalg.QR, linalg.RandomizedDMD,
	linalg.RandomizedSVD, linalg.Rank, linalg.SVD, linalg.SingularValues, linalg.Solve, linalg.SolveTriangular,
	linalg.SolveUnchecked, linalg.Trace, linalg.Transpose, linalg.Tril, linalg.Triu,

	random.New,

	special.Exp1, special.Expi, special.SiCi,
}

// generics has an instance of each generic function, whose name reflection cannot tell.
var generics = map[string]any{
	"cuda.HostSlice": cuda.HostSlice[float32], "cuda.Item": cuda.Item[float32], "cuda.ToSlice": cuda.ToSlice[float32],
	"cuda.WithHost": cuda.WithHost[float32],
}

// receivers has a pointer to each type that has methods.
var receivers = []any{
	new(cuda.ArgError), new(cuda.ArrayInterface), new(cuda.BHalf), new(cuda.Buffer), new(cuda.CompileError),
	new(cuda.DLPackTensor), new(cuda.DType), new(cuda.Device), new(cuda.Diagnostic), new(cuda.Dim3), new(cuda.Event),
	new(cuda.FaultError), new(cuda.Figure), new(cuda.Graph), new(cuda.GraphDefinition), new(cuda.Half),
	new(cuda.ImportedPool), new(cuda.Kernel), new(cuda.Location), new(cuda.MemoryKind), new(cuda.Node), new(cuda.NodeKind),
	new(cuda.ObjectCode), new(cuda.Peer), new(cuda.PeerListener), new(cuda.Pool), new(cuda.Program), new(cuda.RaceAccess),
	new(cuda.RaceError), new(cuda.Range), new(cuda.Stream), new(cuda.Surface), new(cuda.TensorMap), new(cuda.Texture),
	new(cuda.TextureArray),
	new(nccl.Comm), new(nccl.Config), new(nccl.ID), new(nccl.Op),
	new(fft.Plan),
	new(lapack.InfoError),
	new(linalg.DynamicModes), new(linalg.LUFactors), new(linalg.PCA),
	new(random.Generator),
}

// An export is a function, or a method as a function of its receiver and parameters.
type export struct {
	name   string // as in "cuda.Open" or "cuda.Stream.Launch"
	call   reflect.Value
	method bool
}

func exports() (all []export) {
	for _, f := range functions {
		v := reflect.ValueOf(f)
		all = append(all, export{path.Base(runtime.FuncForPC(v.Pointer()).Name()), v, false})
	}
	for _, name := range slices.Sorted(maps.Keys(generics)) {
		all = append(all, export{name, reflect.ValueOf(generics[name]), false})
	}
	for _, r := range receivers {
		pointer := reflect.TypeOf(r)
		for i := range pointer.NumMethod() {
			// Go itself panics at a value's method on a nil pointer.
			m, ofValue := pointer.Elem().MethodByName(pointer.Method(i).Name)
			if !ofValue {
				m = pointer.Method(i)
			}
			all = append(all, export{pointer.Elem().String() + "." + m.Name, m.Func, true})
		}
	}
	// This would change what the later calls on a closed communicator return.
	abort := slices.IndexFunc(all, func(e export) bool { return e.name == "nccl.Comm.Abort" })
	return slices.Concat(all[:abort], all[abort+1:], all[abort:abort+1])
}

func TestEveryExportIsListed(t *testing.T) {
	root := tree.Path(t, ".")
	var declared []string
	require.NoError(t, filepath.WalkDir(root, func(file string, entry fs.DirEntry, err error) error {
		switch name := entry.Name(); {
		case err != nil:
			return err
		case entry.IsDir() && file != root && (name == "internal" || name == "testdata" || strings.ContainsAny(name[:1], "._")):
			return fs.SkipDir
		case strings.HasSuffix(name, ".go") && !strings.HasSuffix(name, "_test.go"):
			declared = append(declared, exportsOf(must(parser.ParseFile(token.NewFileSet(), file, nil, 0)))...)
		}
		return nil
	}))
	var listed []string
	for _, e := range exports() {
		listed = append(listed, e.name)
	}
	slices.Sort(declared)
	assert.ElementsMatch(t, slices.Compact(declared), listed, "add the function, or the method's type, to this file")
}

func exportsOf(file *ast.File) (names []string) {
	for _, declaration := range file.Decls {
		f, ok := declaration.(*ast.FuncDecl)
		if !ok || file.Name.Name == "main" {
			continue
		}
		parts := []string{f.Name.Name}
		if f.Recv != nil {
			for node := range ast.Preorder(f.Recv.List[0].Type) {
				if receiver, ok := node.(*ast.Ident); ok {
					parts = []string{receiver.Name, f.Name.Name}
					break
				}
			}
		}
		if ast.IsExported(parts[0]) && ast.IsExported(f.Name.Name) {
			names = append(names, file.Name.Name+"."+strings.Join(parts, "."))
		}
	}
	return names
}
