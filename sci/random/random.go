// Package random fills arrays with seeded pseudorandom numbers. They are not for cryptography.
//
// The bits are those of cuRAND's Philox4x32-10 generator, made by a kernel of ours. So a seed gives the same
// integers on every device, and the same floats up to rounding.
//
// Every method fills dst, which may have any shape and strides, in row-major order. The two parts of a complex
// number are drawn as two floats.
package random

import (
	"sync/atomic"

	"github.com/gocudacore/cuda"
	"github.com/gocudacore/cuda/internal/errclass"
	"github.com/gocudacore/cuda/internal/unexposed"
	"github.com/gocudacore/cuda/sci"
	"github.com/gocudacore/cuda/sci/internal/expr"
	"github.com/gocudacore/cuda/sci/internal/fused"
	"github.com/gocudacore/cuda/sci/internal/kernels"
	"github.com/gocudacore/cuda/sci/internal/operand"
)

// A Generator is a seed and a place in its sequence. It holds nothing on any device, so it needs no Close and can
// serve any streams. Concurrent calls get separate parts of the sequence.
//
// A call in a capture takes its part at once. The graph's first launch gives those numbers, and each later launch
// gives new ones.
type Generator struct {
	seed   uint64
	offset atomic.Uint64
}

// New returns a Generator at the start of seed's sequence.
func New(seed uint64) *Generator { return &Generator{seed: seed} }

// Offset returns how many 32-bit words have been drawn.
func (g *Generator) Offset() uint64 {
	if g == nil {
		return 0
	}
	return g.offset.Load()
}

// SetOffset moves to a place in the sequence, such as one that Offset gave before a checkpoint.
func (g *Generator) SetOffset(offset uint64) {
	if g != nil {
		g.offset.Store(offset)
	}
}

// A distribution turns random words into values. Both Buffers are dense vectors of one length, and may be the
// same memory.
type distribution struct {
	name        string
	least, most expr.Kind
	// wide asks for 64 bits for each value, whatever its type.
	wide bool
	// check judges the parameters for a type of values.
	check     func(t expr.Type) error
	transform func(c *operand.Call, values, words *cuda.Buffer, t expr.Type) error
}

func (g *Generator) fill(s *cuda.Stream, dst *cuda.Buffer, d distribution) error {
	c := operand.Begin(s, "random."+d.name)
	return c.End(g.fillAnyLayout(c, dst, d))
}

func (g *Generator) fillAnyLayout(c *operand.Call, dst *cuda.Buffer, d distribution) error {
	if g == nil {
		return errclass.Invalid("the Generator is nil; make one with random.New")
	}
	_, t, err := fused.Numeric(c, "dst", dst)
	if err != nil {
		return err
	}
	if t.Kind() < d.least || t.Kind() > d.most {
		return errclass.Errorf(sci.ErrType, "dst holds %v, which cannot hold this distribution's values", t)
	}
	if err := d.check(t.Real()); err != nil {
		return err
	}
	if _, err := c.Output(dst, dst.DType(), dst.Shape()...); err != nil || dst.Len() == 0 {
		return err
	}
	if dst.Contiguous() {
		return g.fillDense(c, dst, t.Real(), d)
	}
	dense, err := c.Scratch(dst.DType(), dst.Len())
	if err != nil {
		return err
	}
	if err := g.fillDense(c, dense, t.Real(), d); err != nil {
		return err
	}
	return c.Stream.Copy(dst, dense)
}

func (g *Generator) fillDense(c *operand.Call, dst *cuda.Buffer, t expr.Type, d distribution) error {
	values, err := dst.Reshape(-1)
	if err != nil {
		return err
	}
	if values, err = values.View(t.DType()); err != nil {
		return err
	}
	wordType := cuda.Uint32
	if d.wide || t.DType().Size() == 8 {
		wordType = cuda.Uint64
	}
	var words *cuda.Buffer
	if wordType.Size() == t.DType().Size() {
		words, err = values.View(wordType)
	} else {
		words, err = c.Scratch(wordType, values.Len())
	}
	if err != nil {
		return err
	}
	if err := g.draw(c, words); err != nil {
		return err
	}
	return d.transform(c, values, words, t)
}

// draw fills a dense vector with the next words of the sequence.
func (g *Generator) draw(c *operand.Call, vector *cuda.Buffer) error {
	words, err := vector.View(cuda.Uint32)
	if err != nil {
		return err
	}
	s, count := c.Stream, words.Len()
	offset := g.offset.Add(uint64(count)) - uint64(count)
	var replay any
	if s.Capturing() {
		if replay, err = countReplay(c); err != nil {
			return err
		}
	}
	return launch(s, "sequence", count/4+2, words, count, g.seed, offset, replay)
}

// countReplay records work that gives the number of times that the graph has run before.
func countReplay(c *operand.Call) (*cuda.Buffer, error) {
	// Pinned memory can be set now, where a Fill would be recorded, and clear the count at each launch.
	replays, err := c.Temporary(c.Stream.AllocPinned(cuda.Uint32))
	if err != nil {
		return nil, err
	}
	host, err := unexposed.HostSlice(replays)
	if err != nil {
		return nil, err
	}
	clear(host.([]uint32))
	replay, err := c.Scratch(cuda.Uint32)
	if err != nil {
		return nil, err
	}
	one := cuda.Dim3{X: 1}
	return replay, program.Launch(c.Stream, struct{}{}, "count_replay", cuda.LaunchConfig{Grid: one, Block: one}, replay, replays)
}

var program = kernels.Cache[struct{}]{Name: "random.cu", Source: func(struct{}) string { return "#include <sci/random.h>\n" }}

func launch(s *cuda.Stream, kernel string, threads int, args ...any) error {
	return program.Launch(s, struct{}{}, kernel, cuda.Cover(threads), args...)
}
