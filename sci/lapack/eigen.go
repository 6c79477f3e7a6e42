package lapack

import (
	"slices"

	"github.com/gocudacore/cuda"
	"github.com/gocudacore/cuda/sci/blas"
	"github.com/gocudacore/cuda/sci/internal/cusolver"
	"github.com/gocudacore/cuda/sci/internal/dense"
	"github.com/gocudacore/cuda/sci/internal/hostmath"
)

// Job says whether an eigensolver finds vectors as well as values.
type Job int

// ValuesOnly finds the eigenvalues alone, which is faster. Vectors finds the eigenvectors too.
const (
	ValuesOnly Job = iota
	Vectors
)

var jobs = dense.Enum{Type: "Job", Names: []string{"ValuesOnly", "Vectors"}}

// Syevd puts the eigenvalues of a Hermitian matrix in values, which is real and ascends. It reads one triangle of a,
// and overwrites all of it: with orthonormal eigenvectors as columns, if job asks for them. It fails with
// [ErrNoConvergence]. It is HEEVD too.
func Syevd(s *cuda.Stream, job Job, uplo blas.Uplo, a, values, info *cuda.Buffer) error {
	p := begin(s, "lapack.Syevd", "a", a)
	p.OneOf(jobs, int(job))
	p.OneOf(dense.Uplo, int(uplo))
	p.iterative()
	n := p.Square("a", a)
	p.output("values", values, dense.RealOf(p.t), n)
	p.status(info, ErrNoConvergence)
	call := genericCall{Routine: cusolver.Syevd}
	var A dense.Matrix
	switch {
	case p.OK() && !p.OnCPU() && p.batched(n) && cusolver.SyevBatched.Run.Available() == nil:
		call.Routine, call.batched, A = cusolver.SyevBatched, true, p.DenseMatrix(a, job.access())
	case job == Vectors:
		A = p.Matrix(a, dense.Update, dense.ColumnMajor)
	default:
		A = p.Matrix(a, dense.Read, dense.AnyOrder)
	}
	upper, W := upperIn(uplo, p.writes(A)), p.writes(p.Rows(values, dense.Write, p.count))
	call.args = func(i int) []int {
		return slices.Concat([]int{vectorsCode(job == Vectors), triangleCode(upper), n}, matrixArgs(A, i), vectorArgs(W, i))
	}
	return p.solve(func() { p.generic(call) }, func(m []*hostmath.Matrix) int { return hermitianOnHost(m[0], upper, m[1]) })
}

// access says whether a copy of the matrix is worth copying back.
func (j Job) access() dense.Access {
	if j == Vectors {
		return dense.Update
	}
	return dense.Read
}

func hermitianOnHost(a *hostmath.Matrix, upper bool, values *hostmath.Matrix) int {
	w, vectors, ok := hostmath.HermitianEigen(a.Mirror(upper, true))
	if ok {
		setReal(values, w)
		copy(a.Data, vectors.Data)
	}
	return statusOf(ok)
}

// Sygvd is [Syevd] for a x = λ b x, where b is positive definite. The eigenvectors z satisfy zᴴ b z = I, and b is
// overwritten as by [Potrf]. A status of n+i is [ErrNotPositiveDefinite] at pivot i. It is HEGVD too.
func Sygvd(s *cuda.Stream, job Job, uplo blas.Uplo, a, b, values, info *cuda.Buffer) error {
	p := begin(s, "lapack.Sygvd", "a", a)
	p.OneOf(jobs, int(job))
	p.OneOf(dense.Uplo, int(uplo))
	p.iterative()
	n := p.Square("a", a)
	p.output("b", b, p.t, n, n)
	p.output("values", values, dense.RealOf(p.t), n)
	p.statusBy(info, func(status int) *InfoError {
		if status > n {
			return &InfoError{Err: ErrNotPositiveDefinite, Info: status - n}
		}
		return &InfoError{Err: ErrNoConvergence, Info: status}
	})
	A, B := p.writes(p.Matrix(a, job.access(), dense.ColumnMajor)), p.writes(p.Matrix(b, dense.Update, dense.ColumnMajor))
	upper, W := uplo == blas.Upper, p.writes(p.Rows(values, dense.Write, p.count))
	return p.solve(func() {
		p.typed(&cusolver.Sygvd, func(i int) []int {
			return []int{cusolver.AxLambdaBx, vectorsCode(job == Vectors), triangleCode(upper), n, A.At(i), A.LD, B.At(i), B.LD, W.At(i)}
		})
	}, func(m []*hostmath.Matrix) int {
		if pivot := hostmath.Cholesky(m[1], upper); pivot != 0 {
			return n + pivot
		}
		// With b = l lᴴ, the problem is the ordinary one for l⁻¹ a l⁻ᴴ.
		l, reduced := m[1].Apply(upper, true), m[0].Mirror(upper, true)
		for range 2 {
			hostmath.SolveTriangular(l, false, false, reduced)
			reduced = reduced.H()
		}
		status := hermitianOnHost(reduced, upper, m[2])
		hostmath.SolveTriangular(l.H(), true, false, reduced)
		copy(m[0].Data, reduced.Data)
		return status
	})
}

// Geev puts the eigenvalues of any square matrix in values, in no particular order, and destroys a. Unless vectors
// is nil, its columns get right eigenvectors of unit length. Both are complex, even if a is real. It fails with
// [ErrNoConvergence], and on a GPU needs the cuSOLVER of CUDA 12.6 Update 2 or later.
func Geev(s *cuda.Stream, a, values, vectors, info *cuda.Buffer) error {
	p := begin(s, "lapack.Geev", "a", a)
	p.iterative()
	n := p.Square("a", a)
	p.output("values", values, dense.ComplexOf(p.t), n)
	if vectors != nil {
		p.output("vectors", vectors, dense.ComplexOf(p.t), n, n)
	}
	p.status(info, ErrNoConvergence)
	A, W := p.writes(p.Matrix(a, dense.Read, dense.ColumnMajor)), p.writes(p.Rows(values, dense.Write, p.count))
	var V dense.Matrix
	eigen, found := hostmath.ComplexEigen, vectors
	if !dense.IsComplex(p.t) {
		if eigen = hostmath.RealEigen; vectors != nil {
			found = p.ScratchIn(dense.ColumnMajor, p.t, a.Shape())
			p.Finally(func() { p.launch("unpack_vectors", vectors.Len(), vectors, found, W.Buffer) })
		}
	}
	if vectors != nil {
		V = p.writes(p.Matrix(found, dense.Write, dense.ColumnMajor))
	}
	return p.solve(func() {
		p.generic(genericCall{Routine: cusolver.Geev, args: func(i int) []int {
			none := []int{p.code(), 0, n}
			right := none
			if vectors != nil {
				right = matrixArgs(V, i)
			}
			return slices.Concat([]int{cusolver.NoVectors, vectorsCode(vectors != nil), n}, matrixArgs(A, i), vectorArgs(W, i), none, right)
		}})
	}, func(m []*hostmath.Matrix) int {
		w, v, ok := eigen(m[0])
		if copy(m[1].Data, w); ok && vectors != nil {
			copy(m[2].Data, v.Data)
		}
		return statusOf(ok)
	})
}
