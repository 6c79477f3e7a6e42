// Lto links one kernel with each of several small functions. Link-time optimisation inlines the function, so a
// program can let its users plug code into a kernel that was compiled once, and pay nothing for the call.
package main

import (
	"fmt"
	"log"
	"math"

	"go.uber.org/multierr"

	"github.com/gocudacore/cuda"
)

const kernelSource = `
extern __device__ float activation(float x);

__global__ void activate(const float *in, float *out, int n) {
	int i = blockIdx.x * blockDim.x + threadIdx.x;
	if (i < n) out[i] = activation(in[i]);
}`

// A plugin is one definition of activation, and the same function in Go to check it by.
type plugin struct {
	name, source string
	reference    func(float64) float64
}

var plugins = []plugin{
	{"relu", `__device__ float activation(float x) { return fmaxf(x, 0.0f); }`, func(x float64) float64 { return max(x, 0) }},
	{"sigmoid", `__device__ float activation(float x) { return 1 / (1 + expf(-x)); }`, func(x float64) float64 { return 1 / (1 + math.Exp(-x)) }},
}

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

	kernel, err := cuda.Compile(kernelSource, &cuda.CompileOptions{Name: "activate.cu", Target: cuda.TargetLTOIR})
	if err != nil {
		return err
	}
	for _, p := range plugins {
		if err := try(dev, kernel, p); err != nil {
			return fmt.Errorf("%s: %w", p.name, err)
		}
	}
	return nil
}

func try(dev *cuda.Device, kernel *cuda.ObjectCode, p plugin) (err error) {
	function, err := cuda.Compile(p.source, &cuda.CompileOptions{Name: p.name + ".cu", Target: cuda.TargetLTOIR})
	if err != nil {
		return err
	}
	prog, err := dev.Link([]*cuda.ObjectCode{kernel, function}, nil)
	if err != nil {
		return err
	}
	defer multierr.AppendInvoke(&err, multierr.Close(prog))
	activate, err := prog.Kernel("activate")
	if err != nil {
		return err
	}

	const n = 10000
	in, out := make([]float32, n), make([]float32, n)
	for i := range in {
		in[i] = float32(i-n/2) / 1000
	}
	if err := dev.Stream().Launch(activate, cuda.Cover(n), in, out, n); err != nil {
		return err
	}
	for i, x := range in {
		if want := p.reference(float64(x)); !(math.Abs(float64(out[i])-want) <= 1e-6) {
			return fmt.Errorf("activation(%g) is %g, not %g", x, out[i], want)
		}
	}
	fmt.Printf("%s: %d values match Go's\n", p.name, n)
	return nil
}
