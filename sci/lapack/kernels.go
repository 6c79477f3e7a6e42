package lapack

import (
	_ "embed" // for the kernels' source

	"github.com/gocudacore/cuda"
	"github.com/gocudacore/cuda/sci/internal/dense"
)

//go:embed kernels.cu
var source string

var program = dense.NewProgram("lapack.cu", source)

// launch runs a kernel, which takes each Buffer with a leading axis for the stack.
func (p *problem) launch(name string, threads int, args ...any) {
	for i, arg := range args {
		if b, ok := arg.(*cuda.Buffer); ok && len(p.batch) == 0 {
			args[i] = p.Get(b.Reshape(append([]int{1}, b.Shape()...)...))
		}
	}
	p.Launch(program, p.t, name, threads, args...)
}

// checkDiagonal adds to the status what cuSOLVER overlooks: a zero on a's diagonal, or anything not positive.
func (p *problem) checkDiagonal(a *cuda.Buffer, positive bool) {
	p.launch("check_diagonal", p.count*dense.Extent(a, 1), p.info.Buffer, a, positive)
}
