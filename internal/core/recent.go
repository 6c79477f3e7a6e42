package core

import (
	"encoding/binary"
	"reflect"
	"slices"

	"github.com/gocudacore/cuda/internal/core/launch"
	"github.com/gocudacore/cuda/internal/driver"
)

// recentArrays remembers how a stream's guarded launches recognised foreign arrays. One with the same Description is
// not located by the driver again, nor kept a second time, nor checked again for the parameter that it last passed.
//
// That holds for one generation of the stream: a few milliseconds at most, and never across a wait, after which the
// array's owner may have freed it. The stream keeps the arrays for as long, so their addresses are not reused.
type recentArrays struct {
	generation uint64
	added      int
	ptrs       [16]driver.Ptr // of each of arrays, to search in two cache lines
	arrays     [16]recentArray
}

type recentArray struct {
	// owner is the address of the array that the stream keeps, or 0 if that was not a pointer.
	owner uintptr
	// The operand passed PackArray, with no stream to wait for, as that pointer argument of the kernel with that ID.
	kernel   uint64
	argument int32
	operand  Operand // with no Value, so that the array can be collected
}

// PackDescribed is PackArray for a foreign array that describes itself as d.
// bare says that value is only that description, which owns no memory.
func (w *Work) PackDescribed(p *launch.Parameter, value any, d *Description, bare bool) error {
	q := w.Queue
	if !w.Guarded() {
		o, err := q.Dev.RecogniseDescribed(value, d)
		if err != nil {
			return err
		}
		return w.PackArray(p, &o)
	}
	if q.recent == nil {
		q.recent = new(recentArrays)
	}
	known, err := q.recent.recognise(q, value, d)
	if err != nil {
		return err
	}
	o := &known.operand
	if o.kept = bare || known.owner != 0 && known.owner == addressOf(value); o.kept && known.kernel == w.Kernel.ID && known.argument == w.argument {
		binary.LittleEndian.PutUint64(w.Request.Args[p.Offset:], uint64(o.Ptr))
		return nil
	}
	o.Value = value
	if err = w.PackArray(p, o); err == nil && len(w.producers) == 0 && p.Class != launch.ByView {
		known.kernel, known.argument = w.Kernel.ID, w.argument
	}
	o.Value = nil
	return err
}

func (r *recentArrays) recognise(q *Queue, value any, d *Description) (*recentArray, error) {
	if generation := q.generation.Load(); generation != r.generation {
		r.generation, r.added = generation, 0
	}
	for i, ptr := range r.ptrs[:min(r.added, len(r.ptrs))] {
		if ptr == d.Ptr && r.arrays[i].operand.isDescribedBy(d) {
			return &r.arrays[i], nil
		}
	}
	o, err := q.Dev.RecogniseDescribed(value, d)
	if err != nil {
		return nil, err
	}
	q.keep(value)
	i := r.added % len(r.ptrs)
	r.added++
	// The array's owner may change its slices in place.
	o.Value, o.Layout.Shape, o.Layout.Strides = nil, slices.Clone(d.Shape), slices.Clone(d.Strides)
	r.ptrs[i], r.arrays[i] = d.Ptr, recentArray{owner: addressOf(value), operand: o}
	return &r.arrays[i], nil
}

func (o *Operand) isDescribedBy(d *Description) bool {
	return o.DType == d.DType && o.Producer.Handle == d.Stream && o.ReadOnly == d.ReadOnly && slices.Equal(o.Layout.Shape, d.Shape) &&
		(o.Layout.Strides == nil) == (d.Strides == nil) && slices.Equal(o.Layout.Strides, d.Strides)
}

func addressOf(value any) uintptr {
	if v := reflect.ValueOf(value); v.Kind() == reflect.Pointer {
		return v.Pointer()
	}
	return 0
}
