package fft_test

import (
	"fmt"
	"log"

	"github.com/gocudacore/cuda"
	"github.com/gocudacore/cuda/sci/fft"
)

func ExampleRFFT() {
	dev, err := cuda.OpenDefault(nil)
	if err != nil {
		log.Fatal(err)
	}
	defer dev.Close()
	s := dev.Stream()

	image := [][]float32{{1, 2, 3, 4}, {5, 6, 7, 9}}
	spectrum, err := fft.RFFT(s, nil, image, &fft.Options{Axes: []int{0, 1}})
	if err != nil {
		fmt.Println(err)
		return
	}
	defer spectrum.Close()
	values, err := cuda.ToSlice[complex64](s, spectrum)
	fmt.Printf("%v %.0f %v\n", spectrum.Shape(), values[1], err)
	// Output: [2 3] (-4+5i) <nil>
}

func ExamplePlan() {
	dev, err := cuda.OpenDefault(nil)
	if err != nil {
		log.Fatal(err)
	}
	defer dev.Close()
	s := dev.Stream()

	plan, err := fft.NewPlan(s, fft.Forward, cuda.Complex64, []int{2}, nil)
	if err != nil {
		fmt.Println(err)
		return
	}
	defer plan.Close()
	spectrum, err := plan.Execute(s, nil, []complex64{1 + 3i, 2 + 1i})
	if err != nil {
		fmt.Println(err)
		return
	}
	defer spectrum.Close()
	fmt.Println(s.Download(spectrum))
	// Output: [(3+4i) (-1+2i)] <nil>
}
