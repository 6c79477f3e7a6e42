package fused

import (
	"fmt"
	"unique"

	"github.com/gocudacore/cuda"
	"github.com/gocudacore/cuda/sci/internal/expr"
	"github.com/gocudacore/cuda/sci/internal/kernels"
	"github.com/gocudacore/cuda/sci/internal/operand"
)

// Map stores an expression's values in dst, or in a new Result of the call if dst is nil.
func Map(c *operand.Call, dst *cuda.Buffer, text string, args ...any) (*cuda.Buffer, error) {
	b, err := Bind(c, text, args...)
	if err != nil {
		return nil, err
	}
	return b.Map(c, dst)
}

// Map stores the values in dst, or in a new Result of the call if dst is nil. It uses the Binding up.
func (b *Binding) Map(c *operand.Call, dst *cuda.Buffer) (*cuda.Buffer, error) {
	out, err := c.Output(dst, b.Type().DType(), b.Shape...)
	if err != nil || out.Len() == 0 {
		return out, err
	}
	if err := b.broadcast(); err != nil {
		return nil, err
	}
	if dst != nil {
		if err := operand.DisjointOrSame(dst, b.arrays...); err != nil {
			return nil, err
		}
	}
	return out, b.launchMap(c.Stream, out)
}

func (b *Binding) launchMap(s *cuda.Stream, out *cuda.Buffer) (err error) {
	arrays := append(b.arrays, out) //nolint:gocritic // the spare room is there for this
	if !out.Contiguous() && !b.usesIndex {
		if err := transposeAll(arrays, memoryOrder(out)); err != nil {
			return err
		}
	}
	key, last := mapKey{source: b.code.source, out: b.Type(), width: widestPack(arrays)}, len(arrays)-1
	count, workers := out.Len(), ceilDiv(out.Len(), key.width)
	if !allContiguous(arrays) || !aligned(arrays, key.width) {
		if key.rank, _, err = coalesce(arrays, 0); err != nil {
			return err
		}
		length := arrays[last].Shape()[key.rank-1]
		workers = count / length * ceilDiv(length, key.width)
		count = workers
	}
	args := append(make([]any, 0, 8), arrays[last], count)
	for _, a := range arrays[:last] {
		args = append(args, a)
	}
	k, err := mappings.HintedKernel(s, &b.code.hint, key, "elementwise")
	if err != nil {
		return err
	}
	return s.Launch(k, blocksFor(workers), append(args, b.scalars...)...)
}

// A mapKey has no rank for arrays that are dense and aligned.
type mapKey struct {
	source      unique.Handle[string]
	out         expr.Type
	width, rank int
}

var mappings = kernels.Cache[mapKey]{Name: "elementwise.cu", Source: func(k mapKey) string {
	layout := define("WIDTH", k.width)
	if k.rank > 0 {
		layout += define("RANK", k.rank)
	}
	return k.source.Value() + typedef("Out", k.out) + layout + "#include <sci/map.h>\n"
}}

func define(name string, value int) string { return fmt.Sprintf("#define %s %d\n", name, value) }

func typedef(name string, t expr.Type) string {
	header := "math"
	if t != t.Working() {
		header = "half"
	}
	return fmt.Sprintf("#include <sci/%s.h>\ntypedef %s %s;\n", header, t.C(), name)
}
