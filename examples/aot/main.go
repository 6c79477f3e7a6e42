// Command aot runs kernels that were compiled ahead of time, through generated, typed wrappers.
// On a GPU it needs only the driver.
package main

import (
	"fmt"
	"log"
	"math"

	"github.com/gocudacore/cuda"
)

//go:generate go run github.com/gocudacore/cuda/cmd/cudagen -arch sm_80,sm_90,compute_75 -go particles_gen.go particles.cu

const (
	count   = 1000
	steps   = 50
	dt      = 0.01
	gravity = -9.81
)

func main() {
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() error {
	dev, err := cuda.OpenDefault(nil)
	if err != nil {
		return err
	}
	defer dev.Close()

	start := make([]Particle, count)
	for i := range start {
		start[i] = Particle{Id: int32(i), Velocity: [3]float32{1, 0, float32(i) / 100}}
	}
	heights, err := simulate(dev, start)
	if err != nil {
		return err
	}

	// Each step changes the velocity first, so the falls add up as 1 + 2 + ... + steps.
	for i, got := range heights {
		want := float64(start[i].Velocity[2])*steps*dt + gravity*dt*dt*steps*(steps+1)/2
		if !(math.Abs(float64(got)-want) < 1e-4) {
			return fmt.Errorf("particle %d is at height %g, and should be at %g", i, got, want)
		}
	}
	fmt.Printf("%d particles are where they should be, on %s\n", count, dev.Name())
	return nil
}

func simulate(dev *cuda.Device, start []Particle) ([]float32, error) {
	kernels, err := LoadKernels(dev)
	if err != nil {
		return nil, err
	}
	defer kernels.Close()

	s, n := dev.Stream(), len(start)
	particles, err := UploadParticle(s, start)
	if err != nil {
		return nil, err
	}
	defer particles.Close()
	for range steps {
		if err := kernels.Advance(s, cuda.Cover(n), particles, [3]float32{0, 0, gravity}, dt, n); err != nil {
			return nil, err
		}
	}
	heights := make([]float32, n)
	return heights, kernels.Heights(s, cuda.Cover(n), particles, Float32Slice(heights), n)
}
