//go:build linux && cgo

package main

import (
	"errors"
	"math"

	"github.com/gocudacore/cuda"
)

// A tensor stands for another library's array.
type tensor struct{ described cuda.ArrayInterface }

func (t *tensor) CUDAArrayInterface() cuda.ArrayInterface { return t.described }

func (b *bench) arrayLaunches() error {
	x, y, z := b.a.CUDAArrayInterface(), b.b.CUDAArrayInterface(), b.c.CUDAArrayInterface()
	return besideC("launch", b.call, b.s,
		row{"C, arguments in one block", func() error { return b.call.LaunchBlock(batch) }},
		row{"cgo, unchecked", func() (err error) {
			for i := 0; i < batch && err == nil; i++ {
				err = b.call.Launch(1, false)
			}
			return err
		}},
		b.threeBuffers(b.s),
		row{"3 Buffers, a boxed variable", func() (err error) {
			for i := 0; i < batch && err == nil; i++ {
				err = b.s.Launch(b.kernel, cuda.Cover(b.n), b.a, b.b, b.c, b.n)
			}
			return err
		}},
		row{"a new Slice and config", b.slicing},
		row{"3 foreign Arrays", b.repeating(b.s, b.kernel, &tensor{x}, &tensor{y}, &tensor{z}, elements)},
		row{"3 ArrayInterface values", func() (err error) {
			for i := 0; i < batch && err == nil; i++ {
				err = b.s.Launch(b.kernel, cuda.Cover(b.n), x, y, z, elements)
			}
			return err
		}})
}

// slicing keeps to one block, so that the driver has the same work as in C's launch.
func (b *bench) slicing() error {
	for i := range batch {
		n := 1 + i%(elements-1)
		tail, err := b.c.Slice(elements-n, elements)
		if err == nil {
			err = b.s.Launch(b.kernel, cuda.Cover(n), b.a, b.b, tail, n)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (b *bench) allocatingLaunches() error {
	return besideC("launch into new memory", b.call, b.s,
		row{"C, allocate, launch, free", func() error { return b.call.LaunchAllocating(4*elements, batch) }},
		row{"Alloc, Launch, Close", func() error {
			for range batch {
				sum, err := b.s.Alloc(cuda.Float32, elements)
				if err != nil {
					return err
				}
				if err := errors.Join(b.s.Launch(b.kernel, cuda.Cover(b.n), b.a, b.b, sum, elements), sum.Close()); err != nil {
					return err
				}
			}
			return nil
		}})
}

const structSource = `struct Options { long long n; double scale; };
extern "C" __global__ void add(const float *a, const float *b, float *sum, Options options) {
	int i = blockIdx.x * blockDim.x + threadIdx.x;
	if (i < options.n) sum[i] = a[i] + b[i] * (float)options.scale;
}`

const viewSource = `#include <gocuda/view.h>
extern "C" __global__ void add(const float *a, const float *b, float *sum, gocuda::view<const float, 1> scale) {
	int i = blockIdx.x * blockDim.x + threadIdx.x;
	if (i < scale.shape[0]) sum[i] = a[i] + b[i] * scale(i);
}`

type options struct {
	N     int64
	Scale float64
}

func (b *bench) structAndViewLaunches() error {
	for _, c := range []struct {
		name, source string
		last         any
		bytes        [3]uint64
	}{
		{"a struct", structSource, options{elements, 2}, [3]uint64{elements, math.Float64bits(2)}},
		{"a gocuda::view", viewSource, b.a, [3]uint64{uint64(b.a.Ptr()), elements, 4}},
	} {
		k, function, err := b.load(c.source)
		if err != nil {
			return err
		}
		call := b.call
		call.Function, call.Last = function, c.bytes
		ours := row{"3 Buffers, " + c.name, b.repeating(b.s, k, b.a, b.b, b.c, c.last)}
		if err := besideC("launch with "+c.name, call, b.s, ours); err != nil {
			return err
		}
	}
	return nil
}
