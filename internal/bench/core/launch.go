//go:build linux && cgo

package main

import (
	"errors"

	"github.com/gocudacore/cuda"
	"github.com/gocudacore/cuda/internal/bench/measure"
	"github.com/gocudacore/cuda/internal/test/rawcuda"
)

const batch = 500

// A tensor stands for another library's array.
type tensor struct{ described cuda.ArrayInterface }

func (t *tensor) CUDAArrayInterface() cuda.ArrayInterface { return t.described }

func (b *bench) launches() error {
	x, y, z := &tensor{b.a.CUDAArrayInterface()}, &tensor{b.b.CUDAArrayInterface()}, &tensor{b.c.CUDAArrayInterface()}
	// Each side's loop makes the call itself, as C's does.
	unchecked := func() (err error) {
		for i := 0; i < batch && err == nil; i++ {
			err = b.call.Launch(1, false)
		}
		return err
	}
	launching := func(a, c, sum any, boxed bool) func() error {
		return func() (err error) {
			for i := 0; i < batch && err == nil; i++ {
				var n any = elements
				if boxed {
					n = b.n
				}
				err = b.s.Launch(b.kernel, cuda.Cover(b.n), a, c, sum, n)
			}
			return err
		}
	}
	launch := b.launchOn(b.s)
	return errors.Join(
		measure.Compare("launch, host time", 201, batch,
			measure.Contender{Name: "C", Run: func() error { return b.call.Launch(batch, false) }, After: b.s.Sync},
			measure.Contender{Name: "C, arguments in one block", Run: func() error { return b.call.LaunchBlock(batch) }, After: b.s.Sync},
			measure.Contender{Name: "cgo, unchecked", Run: unchecked, After: b.s.Sync},
			measure.Contender{Name: "3 Buffers", Run: launching(b.a, b.b, b.c, false), After: b.s.Sync},
			measure.Contender{Name: "3 Buffers, a boxed variable", Run: launching(b.a, b.b, b.c, true), After: b.s.Sync},
			measure.Contender{Name: "3 foreign Arrays", Run: launching(x, y, z, false), After: b.s.Sync}),
		measure.Compare("launch and wait", 21, batch,
			measure.Contender{Name: "C", Run: func() error { return b.call.Launch(batch, true) }},
			measure.Contender{Name: "Launch, Sync", Run: measure.Times(batch, func() error { return errors.Join(launch(), b.s.Sync()) })}),
		b.concurrentLaunches())
}

func (b *bench) concurrentLaunches() error {
	const threads, each = 8, 4 * batch
	streams, calls := make([]*cuda.Stream, threads), make([]rawcuda.Call, threads)
	defer cuda.Close(streams)
	for i := range streams {
		var err error
		if streams[i], err = b.dev.NewStream(nil); err != nil {
			return err
		}
		calls[i] = b.call
		calls[i].Stream = rawcuda.Stream(streams[i].Handle())
	}
	goroutines := func() (err error) {
		done := make(chan error)
		for _, s := range streams {
			go func() { done <- errors.Join(measure.Times(each, b.launchOn(s))(), s.Sync()) }()
		}
		for range streams {
			err = errors.Join(err, <-done)
		}
		return err
	}
	return measure.Compare("launch on 8 streams at once, wall time", 15, threads*each,
		measure.Contender{Name: "C threads", Run: func() error { return rawcuda.LaunchOnThreads(calls, each) }},
		measure.Contender{Name: "goroutines", Run: goroutines})
}
