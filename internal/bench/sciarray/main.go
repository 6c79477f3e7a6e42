// Sciarray times packages array and random on GPU 0, in float32. It prints a name and microseconds on each line.
// peers.py, beside this file, runs it in turn with CuPy and PyTorch.
package main

import (
	"fmt"
	"log"

	"go.uber.org/multierr"

	"github.com/gocudacore/cuda"
	"github.com/gocudacore/cuda/internal/bench/measure"
	"github.com/gocudacore/cuda/sci/array"
	"github.com/gocudacore/cuda/sci/random"
)

const wallRounds, hostRounds, hostBatch = 41, 201, 200

func main() {
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() (err error) {
	dev, err := cuda.Open(0, nil)
	if err != nil {
		return err
	}
	defer multierr.AppendInvoke(&err, multierr.Close(dev))
	s, generator := dev.Stream(), random.New(1)
	var u, w, matrix, row, small, dst *cuda.Buffer
	for b, shape := range map[**cuda.Buffer][]int{&u: {1 << 28}, &w: {1 << 28}, &matrix: {4096, 4096}, &row: {4096}, &small: {64, 64}, &dst: {64, 64}} {
		if *b, err = s.Alloc(cuda.Float32, shape...); err != nil {
			return err
		}
		if err := generator.Uniform(s, *b, 0, 1); err != nil {
			return err
		}
	}
	vars := map[string]any{"u": u, "w": w}

	// Like the peers, each call allocates its result and lets it go.
	wall := func(name string, call func() error) measure.Contender {
		return measure.Contender{Name: name, Run: func() error { return multierr.Append(call(), s.Sync()) }}
	}
	addSmall := measure.Times(hostBatch, func() error { return drop(array.Add(s, nil, small, small)) })
	addInto := measure.Times(hostBatch, func() error {
		_, err := array.Add(s, dst, small, small)
		return err
	})
	for _, work := range []measure.Contender{
		wall("add 2^28", func() error { return drop(array.Add(s, nil, u, w)) }),
		wall("sum 2^28", func() error { return drop(array.Sum(s, nil, u)) }),
		wall("sum axis 0", func() error { return drop(array.Sum(s, nil, matrix, 0)) }),
		wall("sum axis 1", func() error { return drop(array.Sum(s, nil, matrix, 1)) }),
		wall("exp(u)*w+u", func() error { return drop(array.Eval(s, nil, "exp(u)*w+u", vars)) }),
		{Name: "add 64x64, host", Run: addSmall, After: s.Sync},
		{Name: "the same, to dst", Run: addInto, After: s.Sync},
		wall("add a row", func() error { return drop(array.Add(s, nil, matrix, row)) }),
		wall("var 2^28", func() error { return drop(array.Var(s, nil, u, nil)) }),
		wall("argmax 2^28", func() error { return drop(array.ArgMax(s, nil, u)) }),
		wall("cumsum 2^28", func() error { return drop(array.CumSum(s, nil, u, 0)) }),
		wall("normal 2^28", func() error { return generator.Normal(s, w, 0, 1) }),
	} {
		rounds, calls := wallRounds, 1.0
		if work.After != nil {
			rounds, calls = hostRounds, hostBatch
		}
		medians, err := measure.Medians(rounds, work)
		if err != nil {
			return err
		}
		fmt.Printf("%s\t%.3f\n", work.Name, medians[0].Seconds()*1e6/calls)
	}
	return nil
}

func drop(b *cuda.Buffer, err error) error {
	if err != nil {
		return err
	}
	return b.Close()
}
