package linalg_test

import (
	"testing"

	"github.com/gocudacore/cuda"
	elementwise "github.com/gocudacore/cuda/sci/array"
	"github.com/gocudacore/cuda/sci/fft"
	"github.com/gocudacore/cuda/sci/internal/mattest"
	"github.com/gocudacore/cuda/sci/linalg"
	"github.com/gocudacore/cuda/sci/special"
)

// These are the functions that docs/sci.md lets work in place. Other tests check the values that a new dst gets.
func TestInPlaceGivesTheSameResult(t *testing.T) {
	f := mattest.New(t, cuda.Complex64)
	s, start, d := f.Stream, f.Random(4, 4), f.In(f.Random(4))
	for name, call := range map[string]func(dst, a *cuda.Buffer) (*cuda.Buffer, error){
		"Exp1":    func(dst, a *cuda.Buffer) (*cuda.Buffer, error) { return special.Exp1(s, dst, a) },
		"CumProd": func(dst, a *cuda.Buffer) (*cuda.Buffer, error) { return elementwise.CumProd(s, dst, a, 0) },
		"FFT":     func(dst, a *cuda.Buffer) (*cuda.Buffer, error) { return fft.FFT(s, dst, a, nil) },
		"IFFT":    func(dst, a *cuda.Buffer) (*cuda.Buffer, error) { return fft.IFFT(s, dst, a, nil) },
		"Tril":    func(dst, a *cuda.Buffer) (*cuda.Buffer, error) { return linalg.Tril(s, dst, a, 0) },
		"Triu":    func(dst, a *cuda.Buffer) (*cuda.Buffer, error) { return linalg.Triu(s, dst, a, 0) },
		"AddDiag": func(dst, a *cuda.Buffer) (*cuda.Buffer, error) { return linalg.AddDiag(s, dst, d, a) },
		"DotDiag": func(dst, a *cuda.Buffer) (*cuda.Buffer, error) { return linalg.DotDiag(s, dst, d, a) },
	} {
		a := f.Dense(start)
		want := f.Take(call(nil, a))
		f.Near(name, want, f.Take(call(a, a)))
	}
}
