package cuda_test

import (
	"fmt"
	"log"
	"strings"

	"github.com/gocudacore/cuda"
)

// A notebook displays the Figure that ends a cell. Elsewhere, write its SVG to a file.
func ExampleFigure() {
	dev := must(cuda.OpenDefault(nil))
	defer dev.Close()
	matrix := must(dev.Stream().Upload([][]float32{{1, 2, 3}, {4, 5, 6}}))

	figure, err := matrix.Heatmap(&cuda.FigureOptions{Title: "Six values"})
	if err != nil {
		log.Print(err)
		return
	}
	fmt.Println(figure, strings.HasPrefix(figure.SVG(), "<svg"))
	// Output: heat map of float32[2 3] true
}
