package cuda_test

import (
	"fmt"
	"log"

	"gonum.org/v1/gonum/mat"

	"github.com/gocudacore/cuda"
)

// compileKernel returns the stream and the kernel that an example launches, and a func that releases both.
func compileKernel(source, name string) (*cuda.Stream, *cuda.Kernel, func()) {
	dev, err := cuda.OpenDefault(nil)
	if err != nil {
		log.Fatal(err)
	}
	prog, err := dev.Compile(source, nil)
	if err != nil {
		log.Fatal(err)
	}
	k, err := prog.Kernel(name)
	if err != nil {
		log.Fatal(err)
	}
	return dev.Stream(), k, func() { check(dev.Close()) }
}

func ExampleStream_Launch_structs() {
	const source = `
struct Body { int id; float4 position; };

__global__ void shift(Body *bodies, float3 by, int n) {
	int i = blockIdx.x * blockDim.x + threadIdx.x;
	if (i >= n) return;
	bodies[i].position.x += by.x;
	bodies[i].position.y += by.y;
	bodies[i].position.z += by.z;
}`
	s, shift, closeDevice := compileKernel(source, "shift")
	defer closeDevice()

	type Body struct {
		ID       int32
		_        [12]byte // the device aligns a float4 to 16 bytes
		Position [4]float32
	}
	bodies := []Body{{ID: 1}, {ID: 2, Position: [4]float32{1, 1, 1, 1}}}
	err := s.Launch(shift, cuda.Cover(len(bodies)), bodies, [3]float32{1, 2, 3}, len(bodies))
	fmt.Println(bodies[1].Position, err)
	// Output: [2 3 4 1] <nil>
}

func ExampleStream_Launch_view() {
	const source = `
#include <gocuda/view.h>

__global__ void sumRows(double *sums, gocuda::view<const double, 2> m) {
	long long row = blockIdx.x * (long long)blockDim.x + threadIdx.x;
	if (row >= m.extent(0)) return;
	sums[row] = 0;
	for (long long col = 0; col < m.extent(1); col++) sums[row] += m(row, col);
}`
	s, sumRows, closeDevice := compileKernel(source, "sumRows")
	defer closeDevice()

	m := mat.NewDense(2, 3, []float64{1, 2, 3, 4, 5, 6})
	sums := make([]float64, 3)
	err := s.Launch(sumRows, cuda.Cover(len(sums)), sums, m.T())
	fmt.Println(sums, err)
	// Output: [5 7 9] <nil>
}
