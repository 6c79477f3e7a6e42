package hostmath

import (
	"cmp"
	"math"
	"math/cmplx"
	"slices"

	"gonum.org/v1/gonum/cmplxs"
	"gonum.org/v1/gonum/mat"
)

const (
	epsilon = 0x1p-52
	// maxSweeps is far more than the ten or so that a Jacobi iteration takes.
	maxSweeps = 60
)

// SVD decomposes a matrix with no more columns than rows. u gets columns columns, which may be none.
func SVD(a *Matrix, columns int) (u *Matrix, sigma []float64, vh *Matrix, ok bool) {
	switch {
	case !a.Finite():
		return nil, nil, nil, false
	case !a.isReal():
		return jacobiSVD(a, columns)
	}
	kind := mat.SVDThin
	if columns == 0 {
		kind = mat.SVDNone
	} else if columns > a.Cols {
		kind = mat.SVDFull
	}
	var svd mat.SVD
	if !svd.Factorize(a.dense(), kind) {
		return nil, nil, nil, false
	}
	if columns > 0 {
		var left, right mat.Dense
		svd.UTo(&left)
		svd.VTo(&right)
		u, vh = fromReal(left.RawMatrix()), fromReal(right.RawMatrix()).T()
	}
	return u, svd.Values(nil), vh, true
}

func (m *Matrix) dense() *mat.Dense { return mat.NewDense(m.Rows, m.Cols, m.real().Data) }

// jacobiSVD rotates pairs of columns until all are orthogonal. They are then U Σ, and the rotations are V.
func jacobiSVD(a *Matrix, columns int) (u *Matrix, sigma []float64, vh *Matrix, ok bool) {
	n, scale := a.Cols, Norm(a.Data)
	w, v := a.T(), Identity(n, n) // Rows stand for columns.
	w.Assign(func(i, j int) complex128 { return w.At(i, j) / complex(scale, 0) })
	for sweep := 0; !ok && sweep < maxSweeps; sweep++ {
		ok = true
		for p := range n {
			for q := p + 1; q < n; q++ {
				x, y := w.Row(p), w.Row(q)
				xx, yy, xy := real(cmplxs.Dot(x, x)), real(cmplxs.Dot(y, y)), cmplxs.Dot(x, y)
				if min(xx, yy) > 1e-60 && cmplx.Abs(xy) > epsilon*math.Sqrt(float64(a.Rows)*xx*yy) {
					r := jacobiRotation(xx, yy, xy)
					r.apply(x, y)
					r.apply(v.Row(p), v.Row(q))
					ok = false
				}
			}
		}
	}
	order := ascending(n, func(j int) float64 { return -Norm(w.Row(j)) })
	for _, j := range order {
		sigma = append(sigma, scale*Norm(w.Row(j)))
	}
	// QR normalises the columns, and completes them where singular values are zero.
	sorted, tau := Build(a.Rows, n, func(i, j int) complex128 { return w.At(order[j], i) }), make([]complex128, n)
	QR(sorted, tau)
	u = Identity(a.Rows, columns)
	for j := range min(n, columns) {
		u.Row(j)[j] = complex(math.Copysign(1, real(sorted.At(j, j))), 0)
	}
	ApplyQ(sorted, tau, false, u)
	return u, sigma, Build(n, n, func(i, j int) complex128 { return cmplx.Conj(v.At(order[i], j)) }), ok
}

// A rotation takes x and y to c x + s y and c y - conj(s) x.
type rotation struct{ c, s complex128 }

// jacobiRotation makes two vectors with these inner products orthogonal.
func jacobiRotation(xx, yy float64, xy complex128) rotation {
	size := cmplx.Abs(xy)
	zeta := (yy - xx) / (2 * size)
	t := math.Copysign(1, zeta) / (math.Abs(zeta) + math.Hypot(1, zeta))
	c := 1 / math.Hypot(1, t)
	return rotation{complex(c, 0), complex(-c*t/size, 0) * cmplx.Conj(xy)}
}

func (r rotation) apply(x, y []complex128) {
	for i := range x {
		x[i], y[i] = r.c*x[i]+r.s*y[i], r.c*y[i]-cmplx.Conj(r.s)*x[i]
	}
}

// ascending returns the indices below n in the order of their keys.
func ascending(n int, key func(int) float64) []int {
	order, keys := make([]int, n), make([]float64, n)
	for i := range n {
		order[i], keys[i] = i, key(i)
	}
	slices.SortStableFunc(order, func(i, j int) int { return cmp.Compare(keys[i], keys[j]) })
	return order
}
