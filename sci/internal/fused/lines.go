package fused

import (
	"github.com/gocudacore/cuda"
	"github.com/gocudacore/cuda/sci/internal/expr"
	"github.com/gocudacore/cuda/sci/internal/kernels"
	"github.com/gocudacore/cuda/sci/internal/operand"
)

// Scan stores the running Sum or Product of a along an axis.
func Scan(c *operand.Call, dst *cuda.Buffer, reducer Reducer, a any, axis int) (*cuda.Buffer, error) {
	in, t, err := Numeric(c, "a", a)
	if err != nil {
		return nil, err
	}
	shape := in.Shape()
	if axis, err = operand.Axis(axis, len(shape)); err != nil {
		return nil, err
	}
	out, err := c.Output(dst, t.Total().DType(), shape...)
	if err != nil || out.Len() == 0 {
		return out, err
	}
	if err := operand.DisjointOrSame(out, in); err != nil {
		return nil, err
	}
	outer, length, inner := product(shape[:axis]), shape[axis], product(shape[axis+1:])
	if in, err = reshaped(c, in, outer, length, inner); err != nil {
		return nil, err
	}
	return out, writeReshaped(c, out, []int{outer, length, inner}, func(out *cuda.Buffer) error {
		return launchScan(c, scanKey{t, reducer == Product}, out, in)
	})
}

func launchScan(c *operand.Call, key scanKey, out, in *cuda.Buffer) (err error) {
	s, length, order := c.Stream, in.Shape()[1], memoryOrder(in)
	t := tile(s.Device(), in.Len()/length, ceilDiv(length, batch), order[2] == 1)
	chunk := ceilDiv(length, t.splits*t.lanes*batch) * t.lanes * batch
	var totals any
	if t.splits = ceilDiv(length, chunk); t.splits > 1 {
		if totals, err = c.Scratch(key.in.Wide().DType(), t.splits, t.lines); err != nil {
			return err
		}
		if err := scans.Launch(s, key, "scan", t.config(), out, in, totals, chunk, t.lanes, t.along, true); err != nil {
			return err
		}
	}
	return scans.Launch(s, key, "scan", t.config(), out, in, totals, chunk, t.lanes, t.along, false)
}

type scanKey struct {
	in      expr.Type
	product bool
}

var scans = kernels.Cache[scanKey]{Name: "scan.cu", Source: func(k scanKey) string {
	wide := k.in.Wide()
	if wide == expr.Int64 {
		wide = expr.Uint64 // whose overflow is defined
	}
	source := typedef("In", k.in) + typedef("Out", k.in.Total()) + typedef("Wide", wide) + define("BATCH", batch)
	if k.product {
		source += define("PRODUCT", 1)
	}
	return source + "#include <sci/scan.h>\n"
}}

// A Selection is the elements of Whole at Indices along Axis. An index out of range wraps, or else is clipped.
type Selection struct {
	Whole, Indices *cuda.Buffer
	Axis           int
	Clip           bool
}

// Take copies the selection to picked, which has its type and shape, and is not empty.
func (sel Selection) Take(c *operand.Call, picked *cuda.Buffer) error {
	whole, err := reshaped(c, sel.Whole, sel.lines(sel.Whole)...)
	if err != nil {
		return err
	}
	return writeReshaped(c, picked, sel.lines(picked), func(picked *cuda.Buffer) error { return sel.launch(c, "take", picked, whole) })
}

// Put is the reverse of Take.
func (sel Selection) Put(c *operand.Call, picked *cuda.Buffer) error {
	picked, err := reshaped(c, picked, sel.lines(picked)...)
	if err != nil {
		return err
	}
	return writeReshaped(c, sel.Whole, sel.lines(sel.Whole), func(whole *cuda.Buffer) error { return sel.launch(c, "put", picked, whole) })
}

// lines is the shape of Whole, or of its selection, as three axes.
func (sel Selection) lines(b *cuda.Buffer) []int {
	shape := sel.Whole.Shape()
	outer, inner := product(shape[:sel.Axis]), product(shape[sel.Axis+1:])
	return []int{outer, b.Len() / outer / inner, inner}
}

func (sel Selection) launch(c *operand.Call, kernel string, picked, whole *cuda.Buffer) error {
	indices, err := reshaped(c, sel.Indices, sel.Indices.Len())
	if err != nil {
		return err
	}
	var key gatherKey
	key.element, _ = expr.TypeOf(whole.DType())
	key.index, _ = expr.TypeOf(indices.DType())
	return gathers.Launch(c.Stream, key, kernel, blocksFor(picked.Len()), picked, whole, indices, sel.Clip)
}

type gatherKey struct{ element, index expr.Type }

var gathers = kernels.Cache[gatherKey]{Name: "gather.cu", Source: func(k gatherKey) string {
	return typedef("Element", k.element) + typedef("Index", k.index) + "#include <sci/gather.h>\n"
}}

// reshaped is b with another shape, or a temporary copy where b's strides cannot express that.
func reshaped(c *operand.Call, b *cuda.Buffer, shape ...int) (*cuda.Buffer, error) {
	if view, err := b.Reshape(shape...); err == nil {
		return view, nil
	}
	return c.Temporary(c.Stream.Upload(b, shape...))
}

// writeReshaped lets write change b under another shape.
func writeReshaped(c *operand.Call, b *cuda.Buffer, shape []int, write func(*cuda.Buffer) error) error {
	target, err := reshaped(c, b, shape...)
	if err != nil {
		return err
	}
	if err := write(target); err != nil || target.Ptr() == b.Ptr() {
		return err
	}
	return c.Stream.Copy(b, target)
}
