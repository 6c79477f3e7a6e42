package cuda

import (
	"fmt"
	"math"
	"reflect"
	"slices"

	"github.com/gocudacore/cuda/internal/arrays/strides"
	"github.com/gocudacore/cuda/internal/render"
)

// A Figure is a picture of what a [Buffer] held when it was drawn. A notebook displays it.
//
// Drawing waits for the work that uses the buffer. Of a buffer that is too large to show, only evenly spaced
// samples are copied, and the caption says so. Complex numbers are shown by magnitude.
type Figure struct{ svg, summary string }

// FigureOptions configure a Figure. nil is the same as the zero value.
type FigureOptions struct {
	// Title is drawn above the picture.
	Title string
	// Min and Max are the ends of the scale, and values beyond them are drawn there. Both 0 chooses for you.
	Min, Max float64
}

// A figureKind is one way to draw a buffer.
type figureKind struct {
	method, noun, wants string
	// rows and columns are the most that are sampled.
	rows, columns int
	draw          func(*render.Figure) string
}

// Plot draws a vector as a line, or each row of a matrix as one. It samples up to 8 rows and 65,536 columns.
func (b *Buffer) Plot(opts *FigureOptions) (*Figure, error) {
	kind := figureKind{"Plot", "line plot", "1 or 2 axes", 8, 1 << 16, (*render.Figure).Plot}
	rank := len(b.Shape())
	return b.figure(kind, rank == 1 || rank == 2, opts)
}

// Heatmap draws a matrix in colours from dark to light, with NaN in pink. It samples up to 1024 rows and columns.
func (b *Buffer) Heatmap(opts *FigureOptions) (*Figure, error) {
	kind := figureKind{"Heatmap", "heat map", "2 axes", 1024, 1024, (*render.Figure).Heatmap}
	return b.figure(kind, len(b.Shape()) == 2, opts)
}

// Image draws a matrix in grey, or a last axis of 3 or 4 as red, green, blue and opacity. Unless opts has a scale,
// full brightness is 255 for integers and 1 for other types. It samples up to 1024 rows and columns.
func (b *Buffer) Image(opts *FigureOptions) (*Figure, error) {
	kind := figureKind{"Image", "image", "2 axes, or a third of 1, 3 or 4 channels", 1024, 1024, (*render.Figure).Image}
	var scaled FigureOptions
	if opts != nil {
		scaled = *opts
	}
	if scaled.Min == 0 && scaled.Max == 0 {
		scaled.Max = 1
		if slices.Contains([]DType{Int8, Int16, Int32, Int64, Uint8, Uint16, Uint32, Uint64}, b.DType()) {
			scaled.Max = math.MaxUint8
		}
	}
	shape := b.Shape()
	return b.figure(kind, len(shape) == 2 || len(shape) == 3 && slices.Contains([]int{1, 3, 4}, shape[2]), &scaled)
}

func (b *Buffer) figure(kind figureKind, fits bool, opts *FigureOptions) (*Figure, error) {
	if opts == nil {
		opts = &FigureOptions{}
	}
	if err := b.checkFigure(kind, fits, opts); err != nil {
		return nil, failed(kind.method, err)
	}
	sample := strides.Layout{Elem: b.layout.Elem, Shape: b.Shape(), Strides: b.Strides()}
	if len(sample.Shape) == 1 {
		sample.Shape, sample.Strides = []int{1, b.count}, []int{0, sample.Strides[0]}
	}
	thin := func(axis, most int) render.Axis {
		a := render.Axis{Extent: sample.Shape[axis], Step: (sample.Shape[axis]-1)/most + 1}
		sample.Shape[axis], sample.Strides[axis] = a.Samples(), sample.Strides[axis]*a.Step
		return a
	}
	f := render.Figure{Title: opts.Title, Min: opts.Min, Max: opts.Max, Rows: thin(0, kind.rows), Columns: thin(1, kind.columns)}
	f.Channels = sample.Len() / (sample.Shape[0] * sample.Shape[1])
	f.Caption = fmt.Sprintf("%v%v", b.dtype, b.layout.Shape)
	if k := b.dtype.GoType().Kind(); k == reflect.Complex64 || k == reflect.Complex128 {
		f.Caption += ", by magnitude"
	}
	if f.Rows.Step > 1 {
		f.Caption += fmt.Sprintf(", 1 row in %d", f.Rows.Step)
	}
	if f.Columns.Step > 1 {
		f.Caption += fmt.Sprintf(", 1 column in %d", f.Columns.Step)
	}
	err := b.inspect(kind.method, func(s *Stream) error {
		values, err := b.part(s, sample, 0)
		if err == nil {
			f.Values = render.Numbers(values)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return &Figure{svg: kind.draw(&f), summary: kind.noun + " of " + f.Caption}, nil
}

func (b *Buffer) checkFigure(kind figureKind, fits bool, opts *FigureOptions) error {
	if err := b.check(); err != nil {
		return err
	}
	scaled := opts.Min != 0 || opts.Max != 0
	switch {
	case !fits:
		return invalid("the shape is %v; want %s, so slice or reshape it", b.layout.Shape, kind.wants)
	case b.count == 0:
		return invalid("the shape is %v, which has nothing to draw", b.layout.Shape)
	case !render.Numeric(b.dtype.GoType()):
		return invalid("the elements are %v; want numbers, so View it as a field's type and slice that field", b.dtype)
	case scaled && (!(opts.Min < opts.Max) || math.IsInf(opts.Min, 0) || math.IsInf(opts.Max, 0)):
		return invalid("Min is %v and Max is %v; want finite numbers with Min below Max, or both 0", opts.Min, opts.Max)
	}
	return nil
}

// SVG returns the picture as an SVG document.
func (f *Figure) SVG() string {
	if f == nil || f.svg == "" {
		return render.Notice(f.String())
	}
	return f.svg
}

// String says what the figure shows.
func (f *Figure) String() string {
	if f == nil || f.svg == "" {
		return "no figure"
	}
	return f.summary
}
