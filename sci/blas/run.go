package blas

import (
	"github.com/gocudacore/cuda"
	"github.com/gocudacore/cuda/sci/internal/cublas"
	"github.com/gocudacore/cuda/sci/internal/dense"
	"github.com/gocudacore/cuda/sci/internal/hostmath"
	"github.com/gocudacore/cuda/sci/internal/nvlib"
)

type matrices = []dense.Matrix

// run enqueues a routine: through cuBLAS on a GPU, or in Go on the CPU device. An empty result needs neither.
func run(c *dense.Call, reads, writes matrices, gpu func(*nvlib.Handle) error, cpu func([]*hostmath.Matrix)) {
	switch operands := (dense.Operands{Reads: reads, Writes: writes}); {
	case !c.OK() || writes[0].Buffer.Len() == 0:
	case c.OnCPU():
		c.Host(operands, cpu)
	default:
		c.Native(cublas.Handles, operands, gpu)
	}
}

func vector(c *dense.Call, name string, array any) *cuda.Buffer {
	return c.Rank(name, c.Input(name, array), 1, 1)
}

func matrix(c *dense.Call, name string, array any) *cuda.Buffer {
	return c.Rank(name, c.Input(name, array), 2, 2)
}

// scalars returns the operands' common type, and alpha and beta as factors for it.
func scalars(c *dense.Call, alpha, beta any, operands ...*cuda.Buffer) (t cuda.DType, _, _ complex128) {
	t = c.Float(operands...)
	return t, c.Scalar("alpha", alpha, t), c.Scalar("beta", beta, t)
}

// accessFor says whether a result that is scaled by beta is read.
func accessFor(beta complex128) dense.Access { return pick(beta == 0, dense.Write, dense.Update) }
