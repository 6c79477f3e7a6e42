// Clustertma scales each row of a matrix to sum to one, in a single pass. The tensor memory accelerator moves the
// tiles, and the blocks of a cluster add up a row through each other's shared memory.
package main

import (
	_ "embed"
	"fmt"
	"log"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"

	"go.uber.org/multierr"

	"github.com/gocudacore/cuda"
)

//go:embed normalize.cu
var source string

// The matrix is not a whole number of tiles, and the kernel has no bounds checks: the tensor maps see to that.
const (
	rows, columns         = 1000, 500
	tileRows, tileColumns = 64, 128
)

var defines = map[string]string{"ROWS": strconv.Itoa(tileRows), "COLUMNS": strconv.Itoa(tileColumns)}

func main() {
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() (err error) {
	dev, err := cuda.OpenDefault(nil)
	if err != nil {
		return err
	}
	defer multierr.AppendInvoke(&err, multierr.Close(dev))
	if !dev.Properties().ClusterLaunch {
		fmt.Printf("Skipped: this needs a GPU of compute capability 9.0, and the device is %v.\n", dev)
		return nil
	}
	program, err := dev.Compile(source, &cuda.CompileOptions{Name: "normalize.cu", Defines: defines})
	if err != nil {
		return err
	}
	kernel, err := program.Kernel("normalize_rows")
	if err != nil {
		return err
	}

	r, values := rand.New(rand.NewPCG(1, 1)), make([]float32, rows*columns)
	for i := range values {
		values[i] = r.Float32()
	}
	got, err := normalize(dev.Stream(), kernel, values)
	if err != nil {
		return err
	}
	return check(values, got)
}

func normalize(s *cuda.Stream, kernel *cuda.Kernel, values []float32) ([]float32, error) {
	defer cuda.StartRange("normalize").End()
	matrix, err := s.Upload(values, rows, columns)
	if err != nil {
		return nil, err
	}
	defer matrix.Close()
	tiles, err := matrix.TensorMap(&cuda.TensorMapOptions{Box: []int{tileRows, tileColumns}})
	if err != nil {
		return nil, err
	}
	across, down := (columns+tileColumns-1)/tileColumns, (rows+tileRows-1)/tileRows
	cfg := cuda.LaunchConfig{Grid: cuda.Dim3{X: across, Y: down}, Cluster: cuda.Dim3{X: across}, Block: cuda.Dim3{X: tileRows}}
	if err := s.Launch(kernel, cfg, tiles, tiles); err != nil {
		return nil, err
	}
	return cuda.ToSlice[float32](s, matrix)
}

func check(values, got []float32) error {
	i := 0
	for row := range slices.Chunk(values, columns) {
		sum := 0.0
		for _, value := range row {
			sum += float64(value)
		}
		for _, value := range row {
			if want := float64(value) / sum; !(math.Abs(float64(got[i])-want) <= 1e-5*want) {
				return fmt.Errorf("row %d, column %d is %v, and should be %v", i/columns, i%columns, got[i], want)
			}
			i++
		}
	}
	fmt.Printf("All %d rows of %d match the result in Go.\n", rows, columns)
	return nil
}
