package hostmath

import (
	"math"
	"math/cmplx"

	"gonum.org/v1/gonum/cmplxs"
)

// LU factors a in place with partial pivoting. As in LAPACK, pivots count from 1, and so does info, which is the
// first zero on U's diagonal, or 0.
func LU(a *Matrix, pivots []complex128) (info int) {
	for k := range min(a.Rows, a.Cols) {
		best := k
		for i := k + 1; i < a.Rows; i++ {
			if Abs1(a.At(i, k)) > Abs1(a.At(best, k)) {
				best = i
			}
		}
		pivots[k] = complex(float64(best+1), 0)
		a.swapRows(k, best)
		pivot := a.At(k, k)
		if pivot == 0 {
			if info == 0 {
				info = k + 1
			}
			continue
		}
		for i := k + 1; i < a.Rows; i++ {
			row := a.Row(i)
			row[k] /= pivot
			cmplxs.AddScaled(row[k+1:], -row[k], a.Row(k)[k+1:])
		}
	}
	return info
}

func (m *Matrix) swapRows(i, j int) {
	a, b := m.Row(i), m.Row(j)
	for k := range a {
		a[k], b[k] = b[k], a[k]
	}
}

// Cholesky factors one triangle of a in place. info is the order of the first minor that is not positive, or 0.
func Cholesky(a *Matrix, upper bool) (info int) {
	l := a.Apply(upper, true)
	for i := 0; i < l.Rows && info == 0; i++ {
		row := l.Row(i)
		for j := range i {
			row[j] = (row[j] - cmplxs.Dot(l.Row(j)[:j], row[:j])) / l.At(j, j)
		}
		square := real(row[i] - cmplxs.Dot(row[:i], row[:i]))
		if square > 0 {
			row[i] = complex(math.Sqrt(square), 0)
		} else {
			info = i + 1
		}
	}
	a.SetTriangle(upper, l.Apply(upper, true))
	return info
}

// SolveCholesky overwrites b with the solution for the matrix that Cholesky factored.
func SolveCholesky(factor *Matrix, upper bool, b *Matrix) {
	SolveTriangular(factor.Apply(upper, true), false, false, b)
	SolveTriangular(factor.Apply(!upper, true), true, false, b)
}

// QR factors a in place as LAPACK does: R above, and below it reflectors, whose factors go in tau.
func QR(a *Matrix, tau []complex128) {
	for k := range tau {
		v := reflectorAt(a, k)
		v[0] = a.At(k, k)
		var beta complex128
		beta, tau[k] = householder(v)
		a.reflect(k, k+1, v, cmplx.Conj(tau[k]))
		for i, x := range v {
			a.Row(k + i)[k] = x
		}
		a.Row(k)[k] = beta
	}
}

// ApplyQ overwrites c with Q c, or with Qᴴ c, for the Q that QR left in a and tau.
func ApplyQ(a *Matrix, tau []complex128, adjoint bool, c *Matrix) {
	for step := range tau {
		k, factor := step, cmplx.Conj(tau[step])
		if !adjoint {
			k = len(tau) - 1 - step
			factor = tau[k]
		}
		c.reflect(k, 0, reflectorAt(a, k), factor)
	}
}

func reflectorAt(a *Matrix, k int) []complex128 {
	v := []complex128{1}
	for i := k + 1; i < a.Rows; i++ {
		v = append(v, a.At(i, k))
	}
	return v
}

// householder turns x into the v, starting with 1, for which (I - tau v vᴴ)ᴴ x is beta and then zeros.
func householder(x []complex128) (beta, tau complex128) {
	if Norm(x[1:]) == 0 && imag(x[0]) == 0 {
		beta, x[0] = x[0], 1
		return beta, 0
	}
	scale := Norm(x) // Inexact if it is subnormal, so the norm is taken again after dividing by it.
	for i, v := range x {
		x[i] = complex(real(v)/scale, imag(v)/scale)
	}
	alpha := x[0]
	beta = complex(-math.Copysign(Norm(x), real(alpha)), 0)
	cmplxs.Scale(1/(alpha-beta), x)
	x[0] = 1
	return beta * complex(scale, 0), (beta - alpha) / beta
}

// reflect multiplies the block that starts at row and col by I - tau v vᴴ from the left.
func (m *Matrix) reflect(row, col int, v []complex128, tau complex128) {
	sums := make([]complex128, m.Cols-col)
	for i, x := range v {
		cmplxs.AddScaled(sums, cmplx.Conj(x), m.Row(row + i)[col:])
	}
	for i, x := range v {
		cmplxs.AddScaled(m.Row(row + i)[col:], -tau*x, sums)
	}
}
