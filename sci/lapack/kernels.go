package lapack

import (
	_ "embed" // for the kernels' source

	"github.com/gocudacore/cuda"
	"github.com/gocudacore/cuda/sci/internal/kernels"
)

//go:embed kernels.cu
var source string

var cache = kernels.Cache[struct{}]{Name: "lapack.cu", Source: func(struct{}) string { return source }}

// launch runs a kernel with a thread for each element of its first operand. It gives each operand a leading axis.
func (p *problem) launch(name string, operands ...*cuda.Buffer) {
	var args []any
	for _, b := range operands {
		if len(p.batch) == 0 {
			b = p.Get(b.Reshape(append([]int{1}, b.Shape()...)...))
		}
		args = append(args, b)
	}
	if p.OK() && operands[0].Len() > 0 {
		p.Check(cache.Launch(p.Stream, struct{}{}, name, cuda.Cover(operands[0].Len()), args...))
	}
}

func (p *problem) copyPivots(to, from *cuda.Buffer) *cuda.Buffer {
	p.launch("pivots_"+to.DType().String()+"_"+from.DType().String(), to, from)
	return to
}
