package walk

import (
	"context"
	"runtime"
	"slices"

	"github.com/gocudacore/cuda"
	"github.com/gocudacore/cuda/internal/test/objects"
	"github.com/gocudacore/cuda/internal/unexposed"
)

func reading(c *contents) effect { return effect{reads: []*contents{c}} }

func (w *walker) download() {
	b := w.source()
	v := b.whole()
	if w.oneIn(3) {
		v, _ = w.randomViews(b.contents, b.contents)
	}
	w.verify(b, v)
}

func (w *walker) verify(b *buffer, v view) {
	s := w.streamFor(reading(b.contents))
	got := get(w, func() (_ []uint32, err error) {
		part := b.Buffer
		if v != b.whole() {
			if part, err = v.of(b.Buffer); err != nil {
				return nil, err
			}
		}
		if w.oneIn(2) {
			return cuda.ToSlice[uint32](s.Stream, part)
		}
		got := make([]uint32, v.len())
		return got, s.Copy(got, part)
	}, &s.life, b.life)
	w.compare(b.Buffer, v.read(), got)
}

func (w *walker) upload() {
	b := w.buffer()
	v, _ := w.randomViews(b.contents, b.contents)
	values := w.randomValues(v.len())
	w.enqueue(instruction{writing(b.contents, func() { v.write(values) }), []*life{b.life}, func(s *cuda.Stream) error {
		part, err := v.of(b.Buffer)
		if err != nil {
			return err
		}
		return s.Copy(part, values)
	}})
	b.settle()
}

// launchOnSlices mixes a buffer into a Go slice, or the other way.
func (w *walker) launchOnSlices() {
	b, p, key := w.buffer(), w.program(), w.Uint32()
	slice := w.randomValues(len(b.values))
	want, n := slices.Clone(slice), len(slice)
	e := writing(b.contents, func() { mixValues(b.values, want, key) })
	var dst, src any = b.Buffer, slice
	if w.oneIn(2) {
		e, dst, src = reading(b.contents), src, dst
		e.apply = func() { mixValues(want, b.values, key) }
	}
	w.enqueue(instruction{e, []*life{b.life, &p.life}, func(s *cuda.Stream) error { return s.Launch(p.mix, cuda.Cover(n), dst, src, key, n) }})
	w.compare("a Go slice", want, slice)
}

// A foreignArray is all that keeps its memory from being collected.
type foreignArray struct {
	cuda.ArrayInterface
	owner *cuda.Buffer
}

// launchOnForeign reads another library's array on a stream that its owner knows nothing of, and drops it.
func (w *walker) launchOnForeign() {
	dst, p, key, home := w.buffer(), w.program(), w.Uint32(), w.home
	src := w.uploaded(home.own)
	n := min(len(dst.values), len(src.values))
	e := writing(dst.contents, func() { mixValues(dst.values, src.values, key) })
	s := w.streamFor(e)
	home.untracked.RLock()
	defer home.untracked.RUnlock()
	if home.index != residentSite {
		// Closing the Device frees the memory after the one stream that is known to use it.
		s = home.own
		w.order(s, e)
	}
	if home.mayBeClosed() {
		panic(refusal{})
	}
	array := &foreignArray{cuda.ArrayInterface{Ptr: unexposed.Ptr(src.Buffer), DType: cuda.Uint32, Shape: src.Shape()}, src.Buffer}
	for range 1 + w.IntN(3) {
		w.enqueueOn(s, instruction{e, []*life{dst.life, &p.life}, func(s *cuda.Stream) error {
			return s.Launch(p.mix, cuda.Cover(n), dst.Buffer, array, key, n)
		}})
	}
}

// withHost needs no ordering: it waits for every stream by itself.
func (w *walker) withHost() {
	b, key := w.hostBuffer(), w.Uint32()
	b.exposed.Store(true)
	var got []uint32
	use := func(ctx context.Context) error {
		return b.WithHost(ctx, func(slice any) error {
			runtime.Gosched() // for a Close to come now
			values := slice.([]uint32)
			got = slices.Clone(values)
			mixValues(values, values, key)
			return nil
		})
	}
	if !w.oneIn(4) {
		w.do(func() error { return use(context.Background()) }, b.life)
	} else if !w.within(use, b.life) {
		return
	}
	w.compare(b.Buffer, b.values, got)
	mixValues(b.values, b.values, key)
	b.settle()
}

// largeRoundTrip covers the sizes at which copies change their method, from 16 KiB to 8 MiB.
func (w *walker) largeRoundTrip() {
	const stride = 1021 // so that few values need writing, and no two pieces are alike
	n := 4096 << w.IntN(9)
	values := make([]uint32, n+w.IntN(n))
	for i := 0; i < len(values); i += stride {
		values[i] = w.Uint32()
	}
	up, down := w.stream(), w.stream()
	b := newBuffer(up, get(w, func() (*cuda.Buffer, error) { return up.Upload(values) }, &up.life), nil)
	defer w.discard(b.life)
	w.compare(b.Buffer, values, get(w, func() ([]uint32, error) { return cuda.ToSlice[uint32](down.Stream, b.Buffer) }, &down.life, b.life))
}

// dlpackRoundTrip reads a buffer through a tensor, which keeps the memory even if the buffer is closed.
func (w *walker) dlpackRoundTrip() {
	if !objects.HasCgo {
		w.download()
		return
	}
	i := w.IntN(len(w.buffers))
	b := w.newBuffer()
	w.replaceBuffer(i, b)
	tensor := get(w, func() (cuda.DLPackTensor, error) { return b.ExportDLPack(nil) }, b.life)
	b.settle()
	s := w.home.own
	imported := get(w, func() (*cuda.Buffer, error) { return w.home.dev.ImportDLPack(tensor) }, &s.life)
	alias := newBuffer(s, imported, b.contents)
	defer w.discard(alias.life)
	if w.oneIn(2) {
		w.replaceBuffer(i, nil)
	}
	w.verify(alias, alias.whole())
}

// copyByTextureArray closes the array under its work. The CPU device has none.
func (w *walker) copyByTextureArray() {
	if w.home.dev.IsCPU() {
		w.enqueue(w.copyView(scope{}))
		return
	}
	dst, src := w.buffer(), w.source()
	to, from := w.randomViews(dst.contents, src.contents)
	array := get(w, func() (*cuda.TextureArray, error) {
		return w.home.dev.NewTextureArray(cuda.Uint32, nil, to.size, to.size)
	}, &w.home.life)
	l := &life{owner: &w.home.life, object: array}
	defer w.discard(l)
	in := copying(dst, src, to, from, func(s *cuda.Stream, to, from *cuda.Buffer) error {
		return inTurn(func() error { return s.CopyToTextureArray(array, from) }, func() error { return s.CopyFromTextureArray(to, array) })
	})
	in.needs = append(in.needs, l)
	w.enqueue(in)
}

// readGlobal copies from a program's variable, which must last for the copy even if the program is closed.
func (w *walker) readGlobal() {
	b, p := w.buffer(), w.program()
	primes := &buffer{life: &p.life, contents: &contents{side: 2, values: []uint32{2, 3, 5, 7}, constant: true}}
	primes.Buffer = get(w, func() (*cuda.Buffer, error) { return p.Global("primes") }, &p.life)
	w.enqueue(w.mixOf(b, primes, w.Uint32()))
}
