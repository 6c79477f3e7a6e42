//go:build linux && cgo

package main

import (
	"errors"

	"github.com/gocudacore/cuda"
	"github.com/gocudacore/cuda/internal/bench/measure"
	"github.com/gocudacore/cuda/internal/rawcuda"
)

const batch = 500

// A tensor stands for another library's array.
type tensor struct{ described cuda.ArrayInterface }

func (t *tensor) CUDAArrayInterface() cuda.ArrayInterface { return t.described }

func (b *bench) launches() error {
	x, y, z := &tensor{b.a.CUDAArrayInterface()}, &tensor{b.b.CUDAArrayInterface()}, &tensor{b.c.CUDAArrayInterface()}
	foreign := func() error { return b.s.Launch(b.kernel, cuda.Cover(b.n), x, y, z, elements) }
	constant := func() error { return b.s.Launch(b.kernel, cuda.Cover(b.n), b.a, b.b, b.c, elements) }
	launch := b.launchOn(b.s)
	return errors.Join(
		measure.Compare("launch, host time", 101, batch,
			measure.Contender{Name: "C", Run: func() error { return b.call.Launch(batch, false) }, After: b.s.Sync},
			measure.Contender{Name: "cgo, unchecked", Run: measure.Times(batch, func() error { return b.call.Launch(1, false) }), After: b.s.Sync},
			measure.Contender{Name: "3 Buffers", Run: measure.Times(batch, constant), After: b.s.Sync},
			measure.Contender{Name: "3 Buffers, a boxed variable", Run: measure.Times(batch, launch), After: b.s.Sync},
			measure.Contender{Name: "3 foreign Arrays", Run: measure.Times(batch, foreign), After: b.s.Sync}),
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
