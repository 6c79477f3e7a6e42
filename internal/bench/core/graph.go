//go:build linux && cgo

package main

import (
	"errors"
	"fmt"

	"github.com/gocudacore/cuda"
	"github.com/gocudacore/cuda/internal/bench/measure"
	"github.com/gocudacore/cuda/internal/test/rawcuda"
)

func (b *bench) capture(kernels int) (*cuda.Graph, error) {
	return b.dev.Capture(func(s *cuda.Stream) error { return measure.Times(kernels, b.launchOn(s))() })
}

func (b *bench) graphs() error {
	const kernels = 1000
	theirs, err := b.call.Capture(kernels)
	if err != nil {
		return err
	}
	defer theirs.Close()
	ours, err := b.capture(kernels)
	if err != nil {
		return err
	}
	defer ours.Close()
	first, value := ours.Nodes()[0], 0
	setScalar := func() error {
		value = (value + 1) % 256
		return ours.SetArg(first, 3, value)
	}
	return errors.Join(
		measure.Compare("1,000 kernels and a wait, time a kernel", 51, kernels,
			measure.Contender{Name: "C, graph", Run: theirs.Run},
			measure.Contender{Name: "LaunchGraph", Run: func() error { return errors.Join(b.s.LaunchGraph(ours), b.s.Sync()) }},
			measure.Contender{Name: "C, loop", Run: func() error { return errors.Join(b.call.Launch(kernels, false), b.call.Stream.Sync()) }}),
		measure.Compare("change one scalar", 51, batch,
			measure.Contender{Name: "C", Run: func() error { return theirs.SetScalar(batch) }},
			measure.Contender{Name: "cgo, unchecked", Run: measure.Times(batch, func() error { return theirs.SetScalar(1) })},
			measure.Contender{Name: "SetArg", Run: measure.Times(batch, setScalar)}),
		b.captures(kernels, 101))
}

func (b *bench) largeGraphs() error {
	return errors.Join(b.captures(10_000, 5), b.captures(100_000, 3))
}

func (b *bench) captures(kernels, rounds int) error {
	var (
		theirs *rawcuda.Graph
		ours   *cuda.Graph
	)
	return measure.Compare(fmt.Sprintf("capture and instantiate %d kernels, time a kernel", kernels), rounds, kernels,
		measure.Contender{
			Name:  "C",
			Run:   func() (err error) { theirs, err = b.call.Capture(kernels); return err },
			After: func() error { return theirs.Close() },
		},
		measure.Contender{
			Name:  "Capture",
			Run:   func() (err error) { ours, err = b.capture(kernels); return err },
			After: func() error { return ours.Close() },
		})
}
