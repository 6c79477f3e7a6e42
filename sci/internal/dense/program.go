package dense

import (
	"github.com/gocudacore/cuda"
	"github.com/gocudacore/cuda/sci/internal/kernels"
)

// A Program is a source that is compiled for each element type at its first use.
type Program = kernels.Cache[cuda.DType]

// NewProgram takes a source in which ELEMENT is the element type, and REAL the real type of its precision.
func NewProgram(name, source string) *Program {
	return &Program{Name: name, Source: func(t cuda.DType) string {
		return "#define ELEMENT " + kernels.CType(t) + "\n#define REAL " + kernels.CType(RealOf(t)) + "\n" + source
	}}
}

// Launch runs a kernel of p for elements of type t, on at least this many threads.
func (c *Call) Launch(p *Program, t cuda.DType, name string, threads int, args ...any) {
	if c.OK() && threads > 0 {
		c.Check(p.Launch(c.Stream, t, name, cuda.Cover(threads), args...))
	}
}
