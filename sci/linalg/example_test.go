package linalg_test

import (
	"errors"
	"fmt"
	"log"

	"github.com/gocudacore/cuda"
	"github.com/gocudacore/cuda/sci/linalg"
)

func ExampleSolve() {
	dev, err := cuda.OpenDefault(nil)
	if err != nil {
		log.Fatal(err)
	}
	defer dev.Close()
	s := dev.Stream()

	x, err := linalg.Solve(s, nil, [][]float32{{2, 1}, {1, 3}}, []float32{4, 7})
	if err != nil {
		fmt.Println(err)
		return
	}
	defer x.Close()
	show(s, x)

	_, err = linalg.Solve(s, nil, [][]float32{{1, 2}, {2, 4}}, []float32{1, 1})
	fmt.Println(errors.Is(err, linalg.ErrSingular))
	// Output:
	// [1.00 2.00]
	// true
}

func ExampleLUFactors() {
	dev, err := cuda.OpenDefault(nil)
	if err != nil {
		log.Fatal(err)
	}
	defer dev.Close()
	s := dev.Stream()

	factors, err := linalg.LU(s, [][]float32{{2, 1}, {1, 3}})
	if err != nil {
		fmt.Println(err)
		return
	}
	defer factors.Close()
	for _, b := range [][]float32{{4, 7}, {5, 5}} {
		x, err := factors.Solve(s, nil, b)
		if err != nil {
			fmt.Println(err)
			return
		}
		show(s, x)
		x.Close()
	}
	// Output:
	// [1.00 2.00]
	// [2.00 1.00]
}

func ExampleSVD() {
	dev, err := cuda.OpenDefault(nil)
	if err != nil {
		log.Fatal(err)
	}
	defer dev.Close()
	s := dev.Stream()

	u, sigma, vh, err := linalg.SVD(s, [][]float32{{3, 2, 2}, {2, 3, -2}}, nil)
	if err != nil {
		fmt.Println(err)
		return
	}
	defer cuda.Close(u, sigma, vh)
	fmt.Println(u.Shape(), vh.Shape())
	show(s, sigma)
	// Output:
	// [2 2] [2 3]
	// [5.00 3.00]
}

func ExamplePCA() {
	dev, err := cuda.OpenDefault(nil)
	if err != nil {
		log.Fatal(err)
	}
	defer dev.Close()
	s := dev.Stream()

	pca, err := linalg.FitPCA(s, [][]float32{{0, 0}, {3, 4}, {6, 8}}, &linalg.PCAOptions{Components: 1})
	if err != nil {
		fmt.Println(err)
		return
	}
	defer pca.Close()
	show(s, pca.Components)
	show(s, pca.Variance)
	// Output:
	// [0.60 0.80]
	// [25.00]
}

func ExampleDynamicModes() {
	dev, err := cuda.OpenDefault(nil)
	if err != nil {
		log.Fatal(err)
	}
	defer dev.Close()
	s := dev.Stream()

	// One quantity doubles at each step, and the other halves.
	modes, err := linalg.DMD(s, [][]float32{{1, 2, 4}, {8, 4, 2}}, nil)
	if err != nil {
		fmt.Println(err)
		return
	}
	defer modes.Close()
	forecast, err := modes.Reconstruct(s, nil, 5)
	if err != nil {
		fmt.Println(err)
		return
	}
	defer forecast.Close()
	values, err := cuda.ToSlice[complex64](s, forecast)
	fmt.Printf("%.1f %.1f %v\n", real(values[4]), real(values[9]), err)
	// Output: 16.0 0.5 <nil>
}

func show(s *cuda.Stream, b *cuda.Buffer) {
	values, err := s.Download(b)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%.2f\n", values)
}
