package cuda

import (
	"reflect"
	"slices"
)

// recentArrays remembers the foreign arrays of a stream's latest launches. One that describes itself as it did is
// not checked with the driver again, nor kept a second time.
//
// That holds for one generation of the stream: a few milliseconds at most, and never across a wait, after which
// the array's owner may have freed it. The stream keeps the arrays for as long, so their addresses are not reused.
type recentArrays struct {
	generation uint64
	// used is set once the launch in progress has such an array.
	used   bool
	added  int
	arrays [8]recentArray
}

type recentArray struct {
	identity  uintptr
	described ArrayInterface
}

// describe returns nil unless the array is contiguous memory that q can use with no ordering.
func (r *recentArrays) describe(q *queue, array Array) *ArrayInterface {
	value := reflect.ValueOf(array)
	if value.Kind() != reflect.Pointer {
		return nil
	}
	if generation := q.generation.Load(); generation != r.generation && !r.used {
		r.generation, r.added = generation, 0
	}
	r.used = true
	identity := value.Pointer()
	for i := range min(r.added, len(r.arrays)) {
		if known := &r.arrays[i]; known.identity == identity && known.unchanged(array) {
			return &known.described
		}
	}
	o, err := q.dev.recognise(array)
	if err != nil || o.buffer != nil || !o.contiguous || !o.reachable || o.count == 0 || o.producer.needsOrdering(q) {
		return nil
	}
	q.keep([]any{array})
	known := &r.arrays[r.added%len(r.arrays)]
	*known = recentArray{identity, o.describe()}
	known.described.Strides = slices.Clone(o.layout.Strides)
	r.added++
	return &known.described
}

// finish ends a launch that looked at foreign arrays.
func (r *recentArrays) finish(q *queue, launched bool, args []any) {
	if r.used = false; launched && r.generation != q.generation.Load() {
		q.keep(args) // the stream let go of its arrays, perhaps ahead of this launch
	}
}

func (r *recentArray) unchanged(array Array) (same bool) {
	defer func() { _ = recover() }() // the full check reports it
	now, was := array.CUDAArrayInterface(), &r.described
	return now.Ptr == was.Ptr && now.DType == was.DType && now.Stream == was.Stream && now.ReadOnly == was.ReadOnly &&
		slices.Equal(now.Shape, was.Shape) && slices.Equal(now.Strides, was.Strides)
}
