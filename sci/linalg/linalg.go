// Package linalg is dense linear algebra in the manner of NumPy's: products, norms, factorisations, solvers,
// eigenproblems, and the decompositions of data that are built on them.
//
// Arrays are float32, float64, complex64 or complex128, with any strides, and the operands of a call share one type.
// A matrix is an array's last two axes. Unless a function says otherwise, any axes before those are a stack of
// problems, and two operands' stacks broadcast. Results are new contiguous Buffers, which the caller closes, or go
// in dst. Package sci has the conventions that all the numeric packages share.
//
// A function that can fail on its data waits for the device to find out, so it cannot be recorded in a graph. The
// Unchecked forms do not wait.
package linalg

import (
	_ "embed" // for the kernels' source
	"math"
	"slices"

	"github.com/gocudacore/cuda"
	"github.com/gocudacore/cuda/internal/errclass"
	"github.com/gocudacore/cuda/sci"
	"github.com/gocudacore/cuda/sci/internal/dense"
	"github.com/gocudacore/cuda/sci/lapack"
)

// The ways in which a function fails on its data. Match them with [errors.Is]. [errors.As] with a
// [lapack.InfoError] tells which matrix of a stack failed.
var (
	// ErrSingular means that elimination met a pivot of exactly zero. [Cond] measures how near a matrix is to that.
	ErrSingular = lapack.ErrSingular
	// ErrNotPositiveDefinite means that a Cholesky factorisation met a pivot that is not positive.
	ErrNotPositiveDefinite = lapack.ErrNotPositiveDefinite
	// ErrNoConvergence means that an SVD or eigensolver gave up, or was given NaN or infinity.
	ErrNoConvergence = lapack.ErrNoConvergence
)

// A call is one public call.
type call struct{ *dense.Call }

func begin(s *cuda.Stream, name string) call { return call{dense.Begin(s, "linalg."+name)} }

// inClose names the Close method of a type in err.
func inClose(typeName string, err error) error {
	return errclass.InCallOf("", "linalg."+typeName+".Close", err)
}

// matrices takes an input that is a matrix, or a stack of them.
func (c call) matrices(name string, array any) *cuda.Buffer {
	b := c.Rank(name, c.Input(name, array), 2, math.MaxInt)
	c.Float(b)
	return b
}

func (c call) squares(name string, array any) *cuda.Buffer {
	b := c.matrices(name, array)
	c.Square(name, b)
	return b
}

// matrix takes an input that may not be a stack.
func (c call) matrix(name string, array any) *cuda.Buffer {
	return c.Rank(name, c.matrices(name, array), 2, 2)
}

// A maker allocates a Buffer: for the caller, or for the length of the call.
type maker func(t cuda.DType, shape ...int) *cuda.Buffer

// result is the maker of Buffers that the caller gets.
func (c call) result(t cuda.DType, shape ...int) *cuda.Buffer { return c.Output(nil, t, shape) }

// flatShape returns b's shape with all but the last rank axes joined into one.
func flatShape(b *cuda.Buffer, rank int) []int {
	shape, count := b.Shape(), 1
	split := max(0, len(shape)-rank)
	for _, n := range shape[:split] {
		count *= n
	}
	return append([]int{count}, shape[split:]...)
}

// flat returns b as one stack of arrays of this rank, for reading. For a contiguous b it is always a view.
func (c call) flat(b *cuda.Buffer, rank int) *cuda.Buffer { return c.Reshape(b, flatShape(b, rank)...) }

// flatTarget is flat for a Buffer that is only written, and is not read again in this call.
func (c call) flatTarget(b *cuda.Buffer, rank int) *cuda.Buffer {
	if b == nil {
		return nil
	}
	return c.ReshapeTarget(b, flatShape(b, rank)...)
}

// working returns a copy of a as one stack, for LAPACK to overwrite.
func (c call) working(a *cuda.Buffer, order dense.Order) *cuda.Buffer {
	return c.Copy(c.ScratchIn(order, a.DType(), flatShape(a, 2)), c.flat(a, 2))
}

// commonBatch broadcasts the shapes of two stacks.
func (c call) commonBatch(a, b []int) []int {
	if len(a) < len(b) {
		a, b = b, a
	}
	batch := slices.Clone(a)
	for i, n := range b {
		switch at := &batch[len(a)-len(b)+i]; {
		case *at == 1:
			*at = n
		case n != 1 && n != *at:
			c.Failf(sci.ErrShape, "stacks of shapes %v and %v do not broadcast", a, b)
		}
	}
	return batch
}

// spread repeats b, a stack of arrays of this rank, to fill batch, and returns it as one stack.
func (c call) spread(b *cuda.Buffer, rank int, batch []int) *cuda.Buffer {
	return c.flat(c.Get(b.Broadcast(slices.Concat(batch, flatShape(b, rank)[1:])...)), rank)
}

// withAxis returns the view of b with an axis of length 1 put before its last back axes.
func (c call) withAxis(b *cuda.Buffer, back int) *cuda.Buffer {
	shape := b.Shape()
	return c.Get(b.Reshape(slices.Insert(shape, max(0, len(shape)-back), 1)...))
}

//go:embed kernels.cu
var source string

var program = dense.NewProgram("linalg.cu", source)

func (c call) launch(t cuda.DType, name string, threads int, args ...any) {
	c.Launch(program, t, name, threads, args...)
}

// return2 and return3 are Return for more results.
func (c call) return2(a, b *cuda.Buffer) (_, _ *cuda.Buffer, err error) {
	a, b, _, err = c.return3(a, b, nil)
	return a, b, err
}

func (c call) return3(x, y, z *cuda.Buffer) (_, _, _ *cuda.Buffer, err error) {
	if err := c.End(); err != nil {
		return nil, nil, nil, err
	}
	return x, y, z, nil
}
