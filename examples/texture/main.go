// Texture rotates an image. The texture hardware interpolates between pixels and tiles the image over the plane,
// and the result is written through a surface.
package main

import (
	"errors"
	"fmt"
	"log"
	"math"
	"math/rand/v2"

	"go.uber.org/multierr"

	"github.com/gocudacore/cuda"
)

const source = `
__global__ void rotate(cudaTextureObject_t in, cudaSurfaceObject_t out, int side, float sine, float cosine) {
	int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
	if (x >= side || y >= side) return;
	float u = (x + 0.5f) / side - 0.5f, v = (y + 0.5f) / side - 0.5f;
	float value = tex2D<float>(in, u * cosine - v * sine + 0.5f, u * sine + v * cosine + 0.5f);
	surf2Dwrite(value, out, x * sizeof(float), y);
}`

const (
	side  = 256
	angle = 0.5
	// The hardware keeps 8 bits of each of the two weights.
	tolerance = 2.0 / 256
)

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
	// Closing the Device closes all that was made from it.
	defer multierr.AppendInvoke(&err, multierr.Close(dev))

	r, pixels := rand.New(rand.NewPCG(1, 1)), make([]uint8, side*side)
	for i := range pixels {
		pixels[i] = uint8(r.UintN(256))
	}
	texture, err := newTexture(dev, pixels)
	if errors.Is(err, cuda.ErrNotSupported) {
		fmt.Println("Skipped:", err)
		return nil
	} else if err != nil {
		return err
	}
	got, err := rotate(dev, texture)
	if err != nil {
		return err
	}
	worst := 0.0
	for i, value := range got {
		worst = max(worst, math.Abs(float64(value)-reference(pixels, i%side, i/side)))
	}
	if !(worst <= tolerance) {
		return fmt.Errorf("a pixel differs by %v from the result in Go", worst)
	}
	fmt.Printf("All %d pixels are within %.4f of the result in Go.\n", len(got), worst)
	return nil
}

func newTexture(dev *cuda.Device, pixels []uint8) (*cuda.Texture, error) {
	image, err := dev.NewTextureArray(cuda.Uint8, nil, side, side)
	if err != nil {
		return nil, err
	}
	defer image.Close() // the texture holds the memory
	if err := dev.Stream().CopyToTextureArray(image, pixels); err != nil {
		return nil, err
	}
	return image.NewTexture(&cuda.TextureOptions{
		Linear: true, NormalizedValues: true, NormalizedCoordinates: true,
		Address: [3]cuda.AddressMode{cuda.AddressWrap, cuda.AddressWrap},
	})
}

func rotate(dev *cuda.Device, texture *cuda.Texture) ([]float32, error) {
	program, err := dev.Compile(source, nil)
	if err != nil {
		return nil, err
	}
	kernel, err := program.Kernel("rotate")
	if err != nil {
		return nil, err
	}
	result, err := dev.NewTextureArray(cuda.Float32, &cuda.TextureArrayOptions{Surface: true}, side, side)
	if err != nil {
		return nil, err
	}
	surface, err := result.NewSurface()
	if err != nil {
		return nil, err
	}
	s, got := dev.Stream(), make([]float32, side*side)
	if err := s.Launch(kernel, cuda.Cover2D(side, side), texture, surface, side, math.Sin(angle), math.Cos(angle)); err != nil {
		return nil, err
	}
	return got, s.CopyFromTextureArray(got, result)
}

// reference interpolates between the four pixels around the point that (x, y) comes from.
func reference(pixels []uint8, x, y int) float64 {
	const centre = side/2 - 0.5
	sine, cosine := math.Sincos(angle)
	u, v := float64(x)-centre, float64(y)-centre
	column, right := math.Modf(u*cosine - v*sine + centre + side)
	row, down := math.Modf(u*sine + v*cosine + centre + side)
	at := func(dx, dy int) float64 { return float64(pixels[(int(row)+dy)%side*side+(int(column)+dx)%side]) / 255 }
	return (1-down)*((1-right)*at(0, 0)+right*at(1, 0)) + down*((1-right)*at(0, 1)+right*at(1, 1))
}
