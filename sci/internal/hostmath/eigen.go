package hostmath

import (
	"math"
	"math/cmplx"

	"gonum.org/v1/gonum/cmplxs"
	"gonum.org/v1/gonum/lapack"
	"gonum.org/v1/gonum/lapack/lapack64"
	"gonum.org/v1/gonum/mat"
)

// HermitianEigen returns the ascending eigenvalues of a Hermitian matrix, and its eigenvectors as columns.
func HermitianEigen(a *Matrix) (values []float64, vectors *Matrix, ok bool) {
	n := a.Rows
	if !a.Finite() {
		return nil, nil, false
	}
	if a.isReal() {
		var eigen mat.EigenSym
		if !eigen.Factorize(mat.NewSymDense(n, a.real().Data), true) {
			return nil, nil, false
		}
		var v mat.Dense
		eigen.VectorsTo(&v)
		return eigen.Values(nil), fromReal(v.RawMatrix()), true
	}
	t, q, ok := schur(a) // For a Hermitian matrix, t is diagonal.
	order := ascending(n, func(i int) float64 { return real(t.At(i, i)) })
	for _, i := range order {
		values = append(values, real(t.At(i, i)))
	}
	return values, Build(n, n, func(i, j int) complex128 { return q.At(i, order[j]) }), ok
}

// RealEigen returns the eigenvalues and right eigenvectors of a real matrix. As in LAPACK, the two columns of a
// conjugate pair hold the real and imaginary parts of the first one's vector.
func RealEigen(a *Matrix) (values []complex128, packed *Matrix, ok bool) {
	if !a.Finite() {
		return nil, nil, false
	}
	n := a.Rows
	re, im, vectors := make([]float64, n), make([]float64, n), New(n, n).real()
	work := make([]float64, 64*n)
	first := lapack64.Geev(lapack.LeftEVNone, lapack.RightEVCompute, a.real(), re, im, vectors, vectors, work, len(work))
	return cmplxs.Complex(make([]complex128, n), re, im), fromReal(vectors), first == 0
}

// ComplexEigen returns the eigenvalues of a matrix, and right eigenvectors of unit length as columns.
func ComplexEigen(a *Matrix) (values []complex128, vectors *Matrix, ok bool) {
	if !a.Finite() {
		return nil, nil, false
	}
	n := a.Rows
	t, q, ok := schur(a)
	tiny := max(epsilon*Norm(t.Data), 1e-300) // stands in for the gap between equal eigenvalues
	rows := New(n, n)
	for k := range n {
		values = append(values, t.At(k, k))
		x := rows.Row(k)
		x[k] = 1
		for i := k - 1; i >= 0; i-- {
			for j := i + 1; j <= k; j++ {
				x[i] += t.At(i, j) * x[j]
			}
			gap := t.At(k, k) - t.At(i, i)
			if cmplx.Abs(gap) < tiny {
				gap = complex(tiny, 0)
			}
			x[i] /= gap
			cmplxs.ScaleReal(1/Norm(x), x)
		}
	}
	return values, Mul(q, rows.T()), ok
}

// schur finds a unitary q and an upper triangular t with a = q t qᴴ, by the shifted QR iteration.
func schur(a *Matrix) (t, q *Matrix, ok bool) {
	n := a.Rows
	f := similarity{Build(n, n, a.At), Identity(n, n)}
	t = f.t
	for j := range n - 2 {
		for i := n - 1; i > j+1; i-- {
			f.rotate(i-1, t.At(i-1, j), t.At(i, j))
			t.Row(i)[j] = 0
		}
	}
	negligible := epsilon * Norm(a.Data)
	for hi, steps := n-1, 0; hi > 0; steps++ {
		lo := hi
		for lo > 0 && cmplx.Abs(t.At(lo, lo-1)) > negligible {
			lo--
		}
		if lo > 0 {
			t.Row(lo)[lo-1] = 0
		}
		switch {
		case lo == hi:
			hi, steps = hi-1, 0
			continue
		case steps > 300:
			return t, f.qh.H(), false
		}
		f.rotate(lo, t.At(lo, lo)-shift(t, hi, steps), t.At(lo+1, lo))
		for i := lo + 1; i < hi; i++ { // Chase the bulge down the subdiagonal.
			f.rotate(i, t.At(i, i-1), t.At(i+1, i-1))
			t.Row(i + 1)[i-1] = 0
		}
	}
	return t, f.qh.H(), true
}

// shift is the eigenvalue of the last 2×2 block that is nearer its corner. Every tenth is off, to break cycles.
func shift(t *Matrix, hi, steps int) complex128 {
	corner, below := t.At(hi, hi), t.At(hi, hi-1)
	if steps%10 == 9 {
		return corner + complex(0.75*cmplx.Abs(below), 0)
	}
	half, above := (t.At(hi-1, hi-1)-corner)/2, t.At(hi-1, hi)
	scale := complex(Abs1(half)+Abs1(above)+Abs1(below), 0)
	half, product := half/scale, (above/scale)*(below/scale)
	root := cmplx.Sqrt(half*half + product)
	if cmplx.Abs(half+root) < cmplx.Abs(half-root) {
		root = -root
	}
	return corner + scale*(half-root)
}

// A similarity keeps t equal to qh a qhᴴ.
type similarity struct{ t, qh *Matrix }

// rotate turns rows and columns i and i+1, by the rotation that takes (x, y) to a multiple of (1, 0).
func (f similarity) rotate(i int, x, y complex128) {
	if y == 0 {
		return
	}
	length := math.Hypot(cmplx.Abs(x), cmplx.Abs(y))
	r := rotation{complex(cmplx.Abs(x)/length, 0), cmplx.Rect(1, cmplx.Phase(x)) * cmplx.Conj(y) / complex(length, 0)}
	r.apply(f.t.Row(i), f.t.Row(i+1))
	r.apply(f.qh.Row(i), f.qh.Row(i+1))
	r.s = cmplx.Conj(r.s)
	for k := range f.t.Rows {
		r.apply(f.t.Row(k)[i:i+1], f.t.Row(k)[i+1:i+2])
	}
}
