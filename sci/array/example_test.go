package array_test

import (
	"fmt"

	"github.com/gocudacore/cuda"
	"github.com/gocudacore/cuda/sci/array"
)

func ExampleEval() {
	dev, err := cuda.OpenDefault(nil)
	if err != nil {
		panic(err)
	}
	defer dev.Close()
	s := dev.Stream()

	x := [][]float32{{1, 2, 3}, {10, 20, 60}}
	means, err := s.Alloc(cuda.Float32, 2, 1) // keeps the reduced axis, so that it broadcasts
	if err != nil {
		panic(err)
	}
	defer means.Close()
	if _, err := array.Mean(s, means, x, 1); err != nil {
		panic(err)
	}
	y, err := array.Eval(s, nil, "gain * max(x - mean, 0)", map[string]any{"x": x, "mean": means, "gain": 0.5})
	if err != nil {
		panic(err)
	}
	defer y.Close()
	fmt.Println(s.Download(y))
	// Output: [0 0 0.5 0 0 15] <nil>
}

func ExampleEvalReduce() {
	dev, err := cuda.OpenDefault(nil)
	if err != nil {
		panic(err)
	}
	defer dev.Close()
	s := dev.Stream()

	vars := map[string]any{"points": [][]float32{{0, 0}, {3, 4}, {1, 1}}, "centre": []float32{1, 0}}
	distances, err := array.EvalReduce(s, nil, array.OpSum, "(points - centre)**2", vars, 1)
	if err != nil {
		panic(err)
	}
	defer distances.Close()
	fmt.Println(s.Download(distances))
	// Output: [1 20 1] <nil>
}
