package walk

import (
	"slices"

	"github.com/gocudacore/cuda"
)

// Buffers are squares of few sizes, so that freed memory is soon handed out again.
var sides = []int{2, 4, 8, 16}

// contents are what some memory will hold once the work so far is done. They do not keep its Buffer reachable.
type contents struct {
	side   int
	values []uint32
	// writer and readers are the streams with work on it that the host has not waited for.
	writer  *stream
	readers []*stream
	// constant contents are read by many walkers, and never written.
	constant bool
}

func (w *walker) randomContents(side int) *contents {
	return &contents{side: side, values: w.randomValues(side * side)}
}

func (w *walker) randomValues(n int) []uint32 {
	values := make([]uint32, n)
	for i := range values {
		values[i] = w.Uint32()
	}
	return values
}

// settle is for when the host has seen all work on c finish.
func (c *contents) settle() { c.writer, c.readers = nil, nil }

// A view is a square of a buffer's elements, taken in one of three ways.
type view struct {
	*contents
	kind viewKind
	// size is the square's side, first its lowest element, and step the distance between a run's elements.
	size, first, step int
}

type viewKind int

const (
	run viewKind = iota
	block
	transposedBlock
)

func (c *contents) whole() view { return view{contents: c, size: c.side, step: 1} }

func (w *walker) randomView(c *contents, size int) view {
	v := view{contents: c, kind: viewKind(w.IntN(3)), size: size, step: 1}
	if v.kind != run {
		v.first = w.IntN(c.side-size+1)*c.side + w.IntN(c.side-size+1)
		return v
	}
	if w.oneIn(2) {
		v.step = (1 + w.IntN(len(c.values)/v.len())) * (1 - 2*w.IntN(2))
	}
	v.first = w.IntN(len(c.values) - v.span() + 1)
	return v
}

// randomViews returns views of one size.
func (w *walker) randomViews(a, b *contents) (view, view) {
	size := 1 + w.IntN(min(a.side, b.side))
	return w.randomView(a, size), w.randomView(b, size)
}

func (v view) len() int  { return v.size * v.size }
func (v view) span() int { return (v.len()-1)*max(v.step, -v.step) + 1 }

// at returns the view's ith element in row-major order.
func (v view) at(i int) *uint32 {
	switch {
	case v.kind == block:
		i = i/v.size*v.side + i%v.size
	case v.kind == transposedBlock:
		i = i%v.size*v.side + i/v.size
	case v.step < 0:
		i = v.span() - 1 + i*v.step
	default:
		i *= v.step
	}
	return &v.values[v.first+i]
}

func (v view) read() []uint32 {
	values := make([]uint32, v.len())
	for i := range values {
		values[i] = *v.at(i)
	}
	return values
}

func (v view) write(values []uint32) {
	for i, value := range values {
		*v.at(i) = value
	}
}

// of has the library take the same view of b.
func (v view) of(b *cuda.Buffer) (_ *cuda.Buffer, err error) {
	if v.kind == run {
		if b, err = b.SliceAxis(0, v.first, v.first+v.span(), v.step); err != nil {
			return nil, err
		}
		return b.Reshape(v.size, v.size)
	}
	if b, err = b.Reshape(v.side, v.side); err != nil {
		return nil, err
	}
	for axis, first := range [...]int{v.first / v.side, v.first % v.side} {
		if b, err = b.SliceAxis(axis, first, first+v.size, 1); err != nil {
			return nil, err
		}
	}
	if v.kind == transposedBlock {
		return b.Transpose()
	}
	return b, nil
}

// mixValues is the model of the kernel mix.
func mixValues(dst, src []uint32, key uint32) {
	for i := range min(len(dst), len(src)) {
		dst[i] = 3*dst[i] + src[i] + key
	}
}

// An effect is what some work does to the model. Like contents, it keeps none of the library's objects reachable.
type effect struct {
	apply         func()
	reads, writes []*contents
	// calls bounds the growth of graphs that hold graphs.
	calls           int
	hasHostFunction bool
}

func writing(dst *contents, apply func(), reads ...*contents) effect {
	return effect{apply: apply, reads: reads, writes: []*contents{dst}, calls: 1}
}

func sequence(effects ...effect) effect {
	all := effect{apply: func() {
		for _, e := range effects {
			e.apply()
		}
	}}
	for _, e := range effects {
		all.reads, all.writes = append(all.reads, e.reads...), append(all.writes, e.writes...)
		all.calls += e.calls
		all.hasHostFunction = all.hasHostFunction || e.hasHostFunction
	}
	return all
}

// commutes reports whether two effects may run at once.
func (e effect) commutes(other effect) bool {
	usedBy := func(e effect) func(*contents) bool {
		return func(c *contents) bool { return slices.Contains(e.reads, c) || slices.Contains(e.writes, c) }
	}
	return !slices.ContainsFunc(e.writes, usedBy(other)) && !slices.ContainsFunc(other.writes, usedBy(e))
}

func (w *walker) compare(what any, want, got []uint32) {
	if len(got) != len(want) {
		w.failf("%v has %d values; want %d", what, len(got), len(want))
	}
	for i := range want {
		if got[i] != want[i] {
			w.failf("a wrong value: element %d of %v is %#x; want %#x", i, what, got[i], want[i])
		}
	}
	w.tally.checked += len(want)
}
