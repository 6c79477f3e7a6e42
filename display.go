package cuda

import (
	"fmt"
	"math"
	"slices"

	"github.com/gocudacore/cuda/internal/core"
	"github.com/gocudacore/cuda/internal/core/graph"
	"github.com/gocudacore/cuda/internal/core/inspect"
	"github.com/gocudacore/cuda/internal/render"
)

// HTML shows the Device's properties and memory as a table. Notebooks call it to display a Device.
func (d *Device) HTML() string { return html(d.core(), "Device.HTML", d.String(), inspect.Device) }

// HTML shows the kernel's signature, what it needs, and how full each size of block keeps a multiprocessor.
// Notebooks call it to display a Kernel.
func (k *Kernel) HTML() string { return html(k.core(), "Kernel.HTML", k.String(), inspect.Kernel) }

// HTML shows the values as a table, without the middle of a long axis. It waits for the work that uses the buffer,
// and copies only what it shows. Notebooks call it to display a Buffer.
func (b *Buffer) HTML() string { return html(b.core(), "Buffer.HTML", b.String(), inspect.Buffer) }

// html shows what fill adds under the title, and why it failed if it did.
func html[T any](h holder[T], name, title string, fill func(*render.Page, T) error) string {
	var page render.Page
	page.Title(title)
	page.Failure(call(h, name, func(state T) error { return fill(&page, state) }))
	return page.HTML()
}

// HTML shows each message over its line of source, with the place marked. Notebooks call it to display the error.
func (e *CompileError) HTML() string {
	const shown = 10
	var page render.Page
	page.Title("compilation failed")
	if e == nil {
		return page.HTML()
	}
	// Errors go first, so that warnings cannot crowd them out.
	fatal := func(d Diagnostic) bool { return d.Severity == "error" }
	diagnostics := slices.DeleteFunc(slices.Clone(e.Diagnostics), func(d Diagnostic) bool { return !fatal(d) })
	explained := len(diagnostics) > 0
	diagnostics = append(diagnostics, slices.DeleteFunc(slices.Clone(e.Diagnostics), fatal)...)
	for _, d := range diagnostics[:min(shown, len(diagnostics))] {
		page.Diagnostic(d.String(), fatal(d), d.Line, d.Column, d.SourceLine)
	}
	if more := len(diagnostics) - shown; more > 0 {
		page.Note("and " + render.Count(more, "more message"))
	}
	if e.Hint != "" {
		page.Note(e.Hint)
	}
	if e.Log != "" {
		page.Log("The compiler's log", e.Log, !explained)
	}
	return page.HTML()
}

// String names the stream's device, and says what is special about it.
func (s *Stream) String() string {
	q := s.queue()
	if q == nil {
		return "no stream"
	}
	var traits []string
	if q.Priority != 0 {
		traits = append(traits, fmt.Sprint("priority ", q.Priority))
	}
	if q.Borrowed != nil {
		traits = append(traits, "borrowed")
	}
	if q.Capture != nil {
		return inspect.Summary(q.Life(), "capturing stream", traits...)
	}
	return inspect.Summary(q.Life(), fmt.Sprintf("stream %#x", q.Driver.ID()), traits...)
}

// String says whether the event is complete. It does not wait.
func (e *Event) String() string {
	state, err := e.handle().Get()
	if err != nil {
		return "no event"
	}
	var traits []string
	if state.Timing {
		traits = append(traits, "timing")
	}
	if state.Point != nil {
		traits = append(traits, "in a capture")
	} else if ready, err := e.Ready(); ready {
		traits = append(traits, "complete")
	} else if err == nil {
		traits = append(traits, "pending")
	}
	return inspect.Summary(state.Life(), "event", traits...)
}

// String lists the program's first few kernels.
func (p *Program) String() string {
	const shown = 8
	m, err := p.handle().Get()
	if err != nil {
		return "no program"
	}
	names := slices.Sorted(slices.Values(p.KernelNames()))
	title := "program of " + render.Count(len(names), "kernel")
	if len(names) > shown {
		names = append(names[:shown], "…")
	}
	return inspect.Summary(m.Life(), title, names...)
}

// String counts the graph's nodes of each kind.
func (g *Graph) String() string { return graphString(g.handle(), "graph") }

// String counts the definition's nodes of each kind.
func (def *GraphDefinition) String() string { return graphString(def.handle(), "graph definition") }

func graphString[T nodeSet](h *core.Handle[T], title string) string {
	state, err := h.Get()
	if err != nil {
		return "no " + title
	}
	return inspect.Summary(state.Life(), title, inspect.CountKinds(castSlice[*graph.Node](listNodes(h, nil)))...)
}

// DOT draws the graph in Graphviz's language, with the bodies of conditionals and child graphs as clusters.
func (g *Graph) DOT() (string, error) { return dot(g.handle(), "Graph.DOT") }

// DOT draws the definition as [Graph.DOT] does.
func (def *GraphDefinition) DOT() (string, error) { return dot(def.handle(), "GraphDefinition.DOT") }

func dot[T nodeSet](h *core.Handle[T], name string) (string, error) {
	return get(h, name, func(n T) (string, error) { return n.Set().Picture(math.MaxInt).DOT(), nil })
}

// SVG draws the graph's first 200 nodes, with the bodies of conditionals and child graphs inside theirs, and
// disabled ones dashed. Notebooks call it to display a Graph. For a larger one use [Graph.DOT].
func (g *Graph) SVG() string { return svg(g.handle(), "Graph.SVG") }

// SVG draws the definition as [Graph.SVG] does.
func (def *GraphDefinition) SVG() string { return svg(def.handle(), "GraphDefinition.SVG") }

func svg[T nodeSet](h *core.Handle[T], name string) string {
	text, err := get(h, name, func(n T) (string, error) { return n.Set().Picture(200).SVG(), nil })
	if err != nil {
		return render.Notice(err.Error())
	}
	return text
}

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

// Plot draws a vector as a line, or each row of a matrix as one. It samples up to 8 rows and 65,536 columns.
func (b *Buffer) Plot(opts *FigureOptions) (*Figure, error) {
	return b.figure("Plot", inspect.Plot, opts)
}

// Heatmap draws a matrix in colours from dark to light, with NaN in pink. It samples up to 1024 rows and columns.
func (b *Buffer) Heatmap(opts *FigureOptions) (*Figure, error) {
	return b.figure("Heatmap", inspect.Heatmap, opts)
}

// Image draws a matrix in grey, or a last axis of 3 or 4 as red, green, blue and opacity. Unless opts has a scale,
// full brightness is 255 for integers and 1 for other types. It samples up to 1024 rows and columns.
func (b *Buffer) Image(opts *FigureOptions) (*Figure, error) {
	return b.figure("Image", inspect.Image, opts)
}

func (b *Buffer) figure(name string, kind *inspect.FigureKind, opts *FigureOptions) (*Figure, error) {
	return get(b.core(), name, func(b *core.Buffer) (*Figure, error) {
		svg, summary, err := kind.Draw(b, inspect.FigureOptions(*orZero(opts)))
		return &Figure{svg, summary}, err
	})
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
