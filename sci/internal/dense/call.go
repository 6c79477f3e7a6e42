// Package dense is what blas, lapack, linalg and fft share: it checks their operands, maps strided arrays to the
// column-major form that NVIDIA's libraries take, and runs a routine on either device.
package dense

import (
	"slices"

	"github.com/gocudacore/cuda"
	"github.com/gocudacore/cuda/internal/errclass"
	"github.com/gocudacore/cuda/sci"
	"github.com/gocudacore/cuda/sci/internal/operand"
)

// A Call is one public call. It remembers its first error, after which its methods enqueue nothing and return
// nil Buffers, so a sequence of steps needs one check, at the end.
type Call struct {
	Stream *cuda.Stream

	owner operand.Call
	err   error
	// finally copies staged results to where they belong.
	finally []func()
}

// Begin starts the call with that name, such as "blas.Gemm".
func Begin(s *cuda.Stream, name string) *Call {
	c := &Call{Stream: s, owner: *operand.Begin(s, name)}
	if s.Device() == nil {
		c.Failf(cuda.ErrInvalid, "the Stream is nil or a zero value; use Device.Stream or Device.NewStream")
	} else if !c.owner.StreamIsOpen() {
		c.Failf(cuda.ErrClosed, "the Stream, or its Device, is closed")
	}
	return c
}

// OK reports whether nothing has failed.
func (c *Call) OK() bool { return c.err == nil }

// Check remembers err, if it is the first.
func (c *Call) Check(err error) {
	if c.err == nil {
		c.err = err
	}
}

// Do runs a step, unless one has failed.
func (c *Call) Do(step func() error) {
	if c.OK() {
		c.err = step()
	}
}

// Failf fails the call with an error that matches class.
func (c *Call) Failf(class error, format string, args ...any) {
	c.Check(errclass.Errorf(class, format, args...))
}

// Finally runs f when the call ends, unless it has failed.
func (c *Call) Finally(f func()) { c.finally = append(c.finally, f) }

// End finishes the call, closes its temporaries, and returns its error. On failure it closes the results too.
func (c *Call) End() error {
	for _, f := range slices.Backward(c.finally) {
		if c.OK() {
			f()
		}
	}
	return c.owner.End(c.err)
}

// Return is End for a call with one result, which it drops on failure.
func (c *Call) Return(b *cuda.Buffer) (*cuda.Buffer, error) {
	if err := c.End(); err != nil {
		return nil, err
	}
	return b, nil
}

// Get takes the results of a step that made a view, or wrote to a Buffer that already has an owner.
func (c *Call) Get(b *cuda.Buffer, err error) *cuda.Buffer {
	if c.Check(err); !c.OK() {
		return nil
	}
	return b
}

// Temporary takes the results of a step that made a Buffer, which is closed when the call ends.
func (c *Call) Temporary(b *cuda.Buffer, err error) *cuda.Buffer {
	return c.Get(c.owner.Temporary(b, err))
}

// Input returns any array as a Buffer, to be read only.
func (c *Call) Input(name string, array any) *cuda.Buffer {
	if !c.OK() {
		return nil
	}
	return c.Get(c.owner.Input(name, array))
}

// Output checks that dst can take a result of this type and shape, and shares no memory with inputs.
// If dst is nil it allocates a Buffer, which is closed if the call fails.
func (c *Call) Output(dst *cuda.Buffer, t cuda.DType, shape []int, inputs ...*cuda.Buffer) *cuda.Buffer {
	if !c.OK() {
		return nil
	}
	b := c.Get(c.owner.Output(dst, t, shape...))
	if dst != nil {
		c.Check(operand.Disjoint(dst, inputs...))
	}
	return b
}

// Target checks a Buffer that a routine writes in place: it is open, and shares no memory with itself or others.
func (c *Call) Target(name string, b *cuda.Buffer, others ...*cuda.Buffer) *cuda.Buffer {
	switch c.Input(name, b); { // Callers write to b itself, so it is b's own type and shape that they must check.
	case !c.OK():
		return nil
	case slices.ContainsFunc(others, b.Overlaps):
		c.Failf(sci.ErrOverlap, "%s is written, and shares memory with another operand; copy one of them", name)
	case !b.Contiguous():
		if _, err := c.owner.Output(b, b.DType(), b.Shape()...); err != nil {
			c.Failf(sci.ErrOverlap, "%s is written, and its elements share memory, as in a broadcast view", name)
		}
	}
	return b
}

// Scratch allocates memory that is closed when the call ends.
func (c *Call) Scratch(t cuda.DType, shape ...int) *cuda.Buffer {
	if !c.OK() {
		return nil
	}
	return c.Get(c.owner.Scratch(t, shape...))
}

// Zeros is Scratch, cleared.
func (c *Call) Zeros(t cuda.DType, shape ...int) *cuda.Buffer {
	return c.Clear(c.Scratch(t, shape...))
}

// Clear fills b with zeros, and returns it.
func (c *Call) Clear(b *cuda.Buffer) *cuda.Buffer {
	c.Do(func() error { return c.Stream.Fill(b, 0) })
	return b
}

// Copy copies src to dst, and returns dst.
func (c *Call) Copy(dst, src *cuda.Buffer) *cuda.Buffer {
	c.Do(func() error { return c.Stream.Copy(dst, src) })
	return dst
}

// Clone returns a contiguous temporary copy.
func (c *Call) Clone(b *cuda.Buffer) *cuda.Buffer {
	return c.Copy(c.Scratch(b.DType(), b.Shape()...), b)
}

// T returns the view with the last two axes swapped.
func (c *Call) T(b *cuda.Buffer) *cuda.Buffer {
	axes := make([]int, max(2, len(b.Shape())))
	for i := range axes {
		axes[i] = i
	}
	slices.Reverse(axes[len(axes)-2:])
	return c.Get(b.Transpose(axes...))
}

// Range returns the view from lo up to hi along an axis.
func (c *Call) Range(b *cuda.Buffer, axis, lo, hi int) *cuda.Buffer {
	return c.Get(b.SliceAxis(axis, lo, hi, 1))
}

// Reshape returns b with another shape, for reading: a view if the strides allow, or else a temporary copy.
func (c *Call) Reshape(b *cuda.Buffer, shape ...int) *cuda.Buffer {
	if view, err := b.Reshape(shape...); err == nil {
		return view
	}
	return c.Get(c.Clone(b).Reshape(shape...))
}

// ReshapeTarget is Reshape for a Buffer that is only written. A temporary is copied to b when the call ends.
func (c *Call) ReshapeTarget(b *cuda.Buffer, shape ...int) *cuda.Buffer {
	if view, err := b.Reshape(shape...); err == nil {
		return view
	}
	staged := c.Scratch(b.DType(), shape...)
	c.Finally(func() { c.Copy(b, staged) })
	return staged
}

// NeedHost fails a call that must wait for an answer from the device, if the stream is recording a graph.
func (c *Call) NeedHost(advice string) {
	if c.Stream.Capturing() {
		c.Failf(cuda.ErrInvalid, "it waits for an answer from the device, so it cannot be recorded in a graph; %s", advice)
	}
}
