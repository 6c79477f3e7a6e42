//go:build linux && cgo

package main

import (
	"errors"

	"github.com/gocudacore/cuda"
	"github.com/gocudacore/cuda/internal/bench/measure"
	"github.com/gocudacore/cuda/internal/test/rawcuda"
)

const batch = 500

// launches opens many streams last, because a stream that is made among many is treated differently.
func (b *bench) launches() error {
	return errors.Join(b.arrayLaunches(), b.allocatingLaunches(), b.structAndViewLaunches(), b.waitedLaunches(),
		b.launchesDuringCall(), b.wrappedLaunches(), b.concurrentLaunches(), b.launchesAmongManyStreams())
}

// A row is one way to make a batch of launches. It has its own loop, as C does, so that no launch pays for a closure.
type row struct {
	name string
	run  func() error
}

// besideC times rows beside C's launches of call, all on call's stream. It waits for s, untimed, after each batch.
func besideC(title string, call rawcuda.Call, s *cuda.Stream, rows ...row) error {
	// A wrapped Stream waits only for its own work, and C's wait would not be seen by the library.
	wait := func() error { return errors.Join(s.Sync(), call.Stream.Sync()) }
	contenders := []measure.Contender{{Name: "C", Run: func() error { return call.Launch(batch, false) }, After: wait}}
	for _, r := range rows {
		contenders = append(contenders, measure.Contender{Name: r.name, Run: r.run, After: wait})
	}
	return measure.Compare(title+", host time", 91, batch, contenders...)
}

// repeating launches k with the same arguments each time.
func (b *bench) repeating(s *cuda.Stream, k *cuda.Kernel, x, y, sum, last any) func() error {
	return func() (err error) {
		for i := 0; i < batch && err == nil; i++ {
			err = s.Launch(k, cuda.Cover(b.n), x, y, sum, last)
		}
		return err
	}
}

func (b *bench) threeBuffers(s *cuda.Stream) row {
	return row{"3 Buffers", b.repeating(s, b.kernel, b.a, b.b, b.c, elements)}
}

func (b *bench) waitedLaunches() error {
	launch := b.launchOn(b.s)
	return measure.Compare("launch and wait", 21, batch,
		measure.Contender{Name: "C", Run: func() error { return b.call.Launch(batch, true) }},
		measure.Contender{Name: "Launch, Sync", Run: measure.Times(batch, func() error { return errors.Join(launch(), b.s.Sync()) })})
}
