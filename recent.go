package cuda

import (
	"encoding/binary"
	"reflect"
	"slices"
)

// recentArrays remembers the foreign arrays of a stream's latest launches, as a loop passes the same ones again and
// again. One that describes itself as it did is not checked with the driver again, nor kept a second time.
//
// That holds for one generation of the stream: a few milliseconds at most, and never across a wait, after which
// the array's owner may have freed it. The stream keeps the arrays for as long, so their addresses are not reused.
type recentArrays struct {
	generation uint64
	arrays     [8]recentArray
	added      int
	// hits counts the arrays of this call that were found.
	hits int
}

type recentArray struct {
	identity  uintptr
	described ArrayInterface
}

// packRepeatedArray is packArray for an Array given to a pointer.
func (w *work) packRepeatedArray(index int, dst []byte, arg any, array Array) error {
	r, p, value := &w.recent, &w.kernel.parameters[index], reflect.ValueOf(arg)
	if value.Kind() != reflect.Pointer {
		return w.packArray(index, arg)
	}
	if generation := w.q.generation.Load(); generation != r.generation && len(w.foreign) == 0 {
		r.generation, r.added = generation, 0
	}
	identity := value.Pointer()
	for i := range min(r.added, len(r.arrays)) {
		if known := &r.arrays[i]; known.identity == identity && known.unchanged(array) {
			a := &known.described
			if align, err := p.accept(a.DType.t); err != nil || int(a.Ptr)&(align-1) != 0 || a.ReadOnly && p.writes {
				break
			}
			binary.LittleEndian.PutUint64(dst, uint64(a.Ptr))
			w.foreign, r.hits = append(w.foreign, arg), r.hits+1
			w.orderWith(a.Stream)
			return nil
		}
	}
	o, err := w.q.dev.recognise(arg)
	if err == nil {
		err = w.packOperand(index, &o)
	}
	if err == nil && o.buffer == nil && o.count > 0 {
		// Kept now, and not only after the launch, as a later argument may yet be refused.
		w.q.keep([]any{arg})
		r.arrays[r.added%len(r.arrays)] = recentArray{identity, o.describe()}
		r.arrays[r.added%len(r.arrays)].described.Strides = slices.Clone(o.layout.Strides)
		r.added++
	}
	return err
}

func (r *recentArray) unchanged(array Array) (same bool) {
	defer func() { _ = recover() }() // the full check reports it
	now, was := array.CUDAArrayInterface(), &r.described
	return now.Ptr == was.Ptr && now.DType == was.DType && now.Stream == was.Stream && now.ReadOnly == was.ReadOnly &&
		slices.Equal(now.Shape, was.Shape) && slices.Equal(now.Strides, was.Strides)
}

// covers reports whether the stream is keeping all of w's foreign arrays for work that includes w's.
func (r *recentArrays) covers(w *work) bool {
	return r.hits == len(w.foreign) && r.generation == w.q.generation.Load()
}
