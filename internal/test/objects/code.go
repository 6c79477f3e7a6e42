package objects

import (
	"github.com/gocudacore/cuda"
	"github.com/gocudacore/cuda/sci/blas"
	"github.com/gocudacore/cuda/sci/fft"
	"github.com/gocudacore/cuda/sci/lapack"
)

// program has a kernel that starts with statement.
func program(statement string) func(*User) {
	source := `__global__ void add_one(unsigned *to) { ` + statement + ` ++*to; }`
	return func(u *User) {
		p := keep(u, must(u.dev.Compile(source, nil)))
		check(u.s.Launch(must(p.Kernel("add_one")), one, u.count))
	}
}

// library gives a new stream the state of one of NVIDIA's libraries. compute returns float32s that start with 1.
func library(compute func(*User, *cuda.Stream) *cuda.Buffer) func(*User) {
	return func(u *User) {
		u.on(u.newStream(), func(s *cuda.Stream) error { return s.Launch(u.kernels.addFloat, one, u.count, compute(u, s)) })
	}
}

func (u *User) identity(s *cuda.Stream) *cuda.Buffer {
	return keep(u, must(s.Upload([]float32{1, 0, 0, 1}, 2, 2)))
}

func multiply(u *User, s *cuda.Stream) *cuda.Buffer {
	a, product := u.identity(s), u.identity(s)
	check(blas.Gemm(s, blas.NoTrans, blas.NoTrans, 2, a, a, -1, product))
	return product
}

func factorise(u *User, s *cuda.Stream) *cuda.Buffer {
	a := u.identity(s)
	check(lapack.Potrf(s, blas.Lower, a, nil))
	return a
}

// impulse has a transform that is 1 throughout.
func (u *User) impulse(s *cuda.Stream) *cuda.Buffer {
	return keep(u, must(s.Upload([]complex64{1, 0, 0, 0})))
}

func transform(u *User, s *cuda.Stream) *cuda.Buffer {
	return must(keep(u, must(fft.FFT(s, nil, u.impulse(s), nil))).View(cuda.Float32))
}

func transformByPlan(u *User, s *cuda.Stream) *cuda.Buffer {
	plan := keep(u, must(fft.NewPlan(s, fft.Forward, cuda.Complex64, []int{4}, nil)))
	return must(keep(u, must(plan.Execute(s, nil, u.impulse(s)))).View(cuda.Float32))
}
