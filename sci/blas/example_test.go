package blas_test

import (
	"fmt"
	"log"

	"github.com/gocudacore/cuda"
	"github.com/gocudacore/cuda/sci/blas"
)

func ExampleGemm() {
	dev, err := cuda.OpenDefault(nil)
	if err != nil {
		log.Fatal(err)
	}
	defer dev.Close()
	s := dev.Stream()

	a := [][]float32{{1, 2, 3}, {4, 5, 6}}
	c, err := s.Upload([][]float32{{100, 0}, {0, 100}})
	if err != nil {
		fmt.Println(err)
		return
	}
	defer c.Close()
	if err := blas.Gemm(s, blas.NoTrans, blas.Trans, 1, a, a, 0.5, c); err != nil {
		fmt.Println(err)
		return
	}
	fmt.Println(s.Download(c))
	// Output: [64 32 32 127] <nil>
}
