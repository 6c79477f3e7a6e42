package inspect

import (
	"fmt"
	"math"
	"slices"

	"github.com/gocudacore/cuda/internal/arrays/strides"
	"github.com/gocudacore/cuda/internal/core"
	"github.com/gocudacore/cuda/internal/errclass"
	"github.com/gocudacore/cuda/internal/object/ctype"
	"github.com/gocudacore/cuda/internal/render"
)

// FigureOptions are cuda.FigureOptions.
type FigureOptions struct {
	Title    string
	Min, Max float64
}

// A FigureKind is one way to draw a buffer.
type FigureKind struct {
	noun, wants string
	fits        func(shape []int) bool
	// rows and columns are the most that are sampled.
	rows, columns int
	draw          func(*render.Figure) string
}

// The kinds of figure.
var (
	Plot    = &FigureKind{"line plot", "1 or 2 axes", func(s []int) bool { return len(s) == 1 || len(s) == 2 }, 8, 1 << 16, (*render.Figure).Plot}
	Heatmap = &FigureKind{"heat map", "2 axes", func(s []int) bool { return len(s) == 2 }, 1024, 1024, (*render.Figure).Heatmap}
	Image   = &FigureKind{"image", "2 axes, or a third of 1, 3 or 4 channels", fitsImage, 1024, 1024, (*render.Figure).Image}
)

func fitsImage(shape []int) bool {
	return len(shape) == 2 || len(shape) == 3 && slices.Contains([]int{1, 3, 4}, shape[2])
}

// Draw returns a picture of a Buffer that the caller holds, and a line that says what it shows.
func (kind *FigureKind) Draw(b *core.Buffer, opts FigureOptions) (svg, summary string, err error) {
	shape, scaled := b.Layout.Shape, opts.Min != 0 || opts.Max != 0
	switch {
	case !kind.fits(shape):
		return "", "", errclass.Invalid("the shape is %v; want %s, so slice or reshape it", shape, kind.wants)
	case b.Count == 0:
		return "", "", errclass.Invalid("the shape is %v, which has nothing to draw", shape)
	case !render.Numeric(b.DType.GoType()):
		return "", "", errclass.Invalid("the elements are %v; want numbers, so View it as a field's type and slice that field", b.DType)
	case scaled && (!(opts.Min < opts.Max) || math.IsInf(opts.Min, 0) || math.IsInf(opts.Max, 0)):
		return "", "", errclass.Invalid("Min is %v and Max is %v; want finite numbers with Min below Max, or both 0", opts.Min, opts.Max)
	case !scaled && kind == Image:
		if opts.Max = 1; b.DType.C().Kind == ctype.Int || b.DType.C().Kind == ctype.Uint {
			opts.Max = math.MaxUint8
		}
	}
	sample := strides.Layout{Elem: b.Layout.Elem, Shape: slices.Clone(shape), Strides: slices.Clone(b.Layout.Strides)}
	if len(shape) == 1 {
		sample.Shape, sample.Strides = []int{1, b.Count}, []int{0, sample.Strides[0]}
	}
	thin := func(axis, most int) render.Axis {
		a := render.Axis{Extent: sample.Shape[axis], Step: (sample.Shape[axis]-1)/most + 1}
		sample.Shape[axis], sample.Strides[axis] = a.Samples(), sample.Strides[axis]*a.Step
		return a
	}
	f := render.Figure{Title: opts.Title, Min: opts.Min, Max: opts.Max, Rows: thin(0, kind.rows), Columns: thin(1, kind.columns)}
	f.Channels, f.Caption = sample.Len()/(sample.Shape[0]*sample.Shape[1]), fmt.Sprintf("%v%v", b.DType, shape)
	if b.DType.IsComplex() {
		f.Caption += ", by magnitude"
	}
	if f.Rows.Step > 1 {
		f.Caption += fmt.Sprintf(", 1 row in %d", f.Rows.Step)
	}
	if f.Columns.Step > 1 {
		f.Caption += fmt.Sprintf(", 1 column in %d", f.Columns.Step)
	}
	var values any
	if err := afterWork(b, func(s *core.Stream) (err error) {
		values, err = read(s, b, sample, 0)
		return err
	}); err != nil {
		return "", "", err
	}
	f.Values = render.Numbers(values)
	return kind.draw(&f), kind.noun + " of " + f.Caption, nil
}
