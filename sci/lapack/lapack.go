// Package lapack has LAPACK's dense factorisations and eigensolvers, through cuSOLVER. On the CPU device they run
// in Go. Package linalg is the convenient layer above it.
//
// Routines work in place, as in LAPACK, and their operands may not overlap. The arrays carry the sizes and strides,
// and one function serves float32, float64, complex64 and complex128. Matrices may have any layout: cuSOLVER takes
// column-major ones as they are, and most others are copied for the call. Every operand may have one more leading
// axis, for a stack of problems; stacks of small matrices go to NVIDIA's batched routines.
//
// A routine that can fail on its data has an info parameter. If that is nil, the routine waits for the device and
// returns an [InfoError]. Otherwise it is an Int32 Buffer with an element for each matrix, which receives LAPACK's
// status, 0 for success; the routine returns at once, and [Check] reads the status later.
//
// With an info Buffer, the LU, Cholesky and QR routines can be recorded in a graph. The iterative ones cannot:
// cuSOLVER steers them from the host.
package lapack

import (
	"errors"
	"fmt"

	"github.com/gocudacore/cuda"
	"github.com/gocudacore/cuda/sci"
	"github.com/gocudacore/cuda/sci/internal/dense"
)

// The ways in which a routine fails on its data. Match them with [errors.Is].
var (
	// ErrSingular means that elimination met a pivot of exactly zero.
	ErrSingular = errors.New("singular matrix")
	// ErrNotPositiveDefinite means that a Cholesky factorisation met a pivot that is not positive.
	ErrNotPositiveDefinite = errors.New("matrix is not positive definite")
	// ErrNoConvergence means that an iteration gave up, as it does on NaN or infinity.
	ErrNoConvergence = errors.New("no convergence")
)

// An InfoError describes the first matrix of a stack whose status is not 0.
type InfoError struct {
	// Err is ErrSingular, ErrNotPositiveDefinite or ErrNoConvergence.
	Err error
	// Matrix is its place in the stack, from 0.
	Matrix int
	// Info is LAPACK's status. For the first two errors it is the pivot at fault, from 1.
	Info int
}

// Error says what failed, in which matrix and at which pivot.
func (e *InfoError) Error() string {
	if e == nil || e.Err == nil {
		return "numerical failure"
	}
	if errors.Is(e.Err, ErrNoConvergence) {
		return fmt.Sprintf("%v: status %d for matrix %d; check it for NaN and infinity", e.Err, e.Info, e.Matrix)
	}
	return fmt.Sprintf("%v: at pivot %d of matrix %d", e.Err, e.Info, e.Matrix)
}

// Unwrap returns Err.
func (e *InfoError) Unwrap() error {
	if e == nil {
		return nil
	}
	return e.Err
}

// Check waits for info, and returns an [InfoError] that wraps failure if any element is not 0. failure is the
// error that the routine's comment names.
func Check(s *cuda.Stream, info *cuda.Buffer, failure error) error {
	c := dense.Begin(s, "lapack.Check")
	if c.Input("info", info); c.OK() && info.DType() != cuda.Int32 {
		c.Failf(sci.ErrType, "info holds %v, and must hold int32", info.DType())
	}
	if failure == nil {
		c.Failf(cuda.ErrInvalid, "failure is nil; pass the routine's own, such as lapack.ErrSingular")
	}
	c.NeedHost("call it after launching the graph")
	check(c, info, always(failure))
	return c.End()
}

func check(c *dense.Call, info *cuda.Buffer, failure func(status int) *InfoError) {
	for i, value := range c.Download(info) {
		if status := int(real(value)); status != 0 {
			err := failure(status)
			err.Matrix = i
			c.Check(err)
			return
		}
	}
}

func always(failure error) func(int) *InfoError {
	return func(status int) *InfoError { return &InfoError{Err: failure, Info: status} }
}
