package fft

import (
	"slices"
	"sync/atomic"

	"github.com/gocudacore/cuda"
	"github.com/gocudacore/cuda/internal/arrays/strides"
	"github.com/gocudacore/cuda/internal/errclass"
	"github.com/gocudacore/cuda/internal/unexposed"
	"github.com/gocudacore/cuda/sci"
	"github.com/gocudacore/cuda/sci/internal/dense"
)

// workAlignment is what cuFFT may assume of a work area, as every allocation has it.
const workAlignment = 256

// A Plan is one transform of arrays of one type and shape. It is safe for concurrent use on any streams. Its
// own stream never has to plan again for contiguous arrays; other streams and strides are planned at first use.
type Plan struct {
	transform *transform
	t         cuda.DType
	shape     []int
	closed    atomic.Bool

	cache  *planCache
	native *nativePlan // nil on the CPU device, and for an empty array
}

// NewPlan prepares a transform of inputs of this type and shape on s.
func NewPlan(s *cuda.Stream, kind Kind, t cuda.DType, shape []int, opts *Options) (*Plan, error) {
	c := dense.Begin(s, "fft.NewPlan")
	_, err := strides.RowMajor(max(1, t.Size()), shape)
	c.Check(err)
	f := newTransform(c, kind, t, shape, opts)
	p := &Plan{transform: f, t: t, shape: slices.Clone(shape)}
	if c.OK() && !c.OnCPU() && !slices.Contains(f.outShape, 0) {
		in := f.expected(f.inShape, kind == RealInverse || t != f.in || !slices.Equal(shape, f.inShape))
		p.cache, p.native = acquire(c, f.key(in, f.expected(f.outShape, false)))
	}
	if err := c.End(); err != nil {
		return nil, err
	}
	return p, nil
}

// Execute transforms a. Its work area is allocated for the call, in stream order.
func (p *Plan) Execute(s *cuda.Stream, dst *cuda.Buffer, a any) (*cuda.Buffer, error) {
	return p.execute(dense.Begin(s, "fft.Plan.Execute"), dst, a, nil)
}

// ExecuteWith is [Plan.Execute] with the caller's work area: a contiguous Buffer of at least [Plan.WorkBytes],
// aligned as a new one is. In a graph, many transforms can so share one area.
func (p *Plan) ExecuteWith(s *cuda.Stream, dst *cuda.Buffer, a any, work *cuda.Buffer) (*cuda.Buffer, error) {
	c := dense.Begin(s, "fft.Plan.ExecuteWith")
	if c.Input("work", work); !work.Contiguous() || !c.OnCPU() && unexposed.Ptr(work)%workAlignment != 0 {
		c.Failf(sci.ErrShape, "work must be contiguous, and aligned to %d bytes; pass a whole Buffer", workAlignment)
	}
	return p.execute(c, dst, a, work)
}

func (p *Plan) execute(c *dense.Call, dst *cuda.Buffer, a any, work *cuda.Buffer) (*cuda.Buffer, error) {
	if !p.valid(c) {
		return c.Return(nil)
	}
	if p.closed.Load() {
		c.Failf(cuda.ErrClosed, "the Plan is closed")
	}
	return c.Return(p.transform.run(c, dst, c.Typed("a", c.Input("a", a), p.t, p.shape...), work))
}

func (p *Plan) valid(c *dense.Call) bool {
	if p == nil || p.transform == nil {
		c.Failf(cuda.ErrInvalid, "the Plan is nil or a zero value; use NewPlan")
	}
	return c.OK()
}

// WorkBytes returns the size of the work area that contiguous arrays need. It is 0 on the CPU device.
func (p *Plan) WorkBytes() int {
	if p == nil || p.native == nil {
		return 0
	}
	return p.native.workBytes
}

// Close frees the Plan's tables, once the GPU is idle. Closing its stream frees them too.
func (p *Plan) Close() error {
	if p == nil || p.transform == nil {
		return errclass.InCallOf("", "fft.Plan.Close", errclass.Invalid("the Plan is nil or a zero value; use NewPlan"))
	}
	if !p.closed.Swap(true) && p.native != nil {
		p.cache.release(p.native, true)
	}
	return nil
}
