// Imagefilter blurs a PNG image with a Gaussian.
//
//	imagefilter [-sigma pixels] in.png out.png
package main

import (
	_ "embed"
	"errors"
	"flag"
	"fmt"
	"image"
	"image/draw"
	"image/png"
	"log"
	"math"
	"os"

	"github.com/gocudacore/cuda"
)

//go:embed blur.cu
var source string

func main() {
	sigma := flag.Float64("sigma", 3, "the blur's standard deviation, in `pixels`")
	flag.Parse()
	if flag.NArg() != 2 {
		log.Fatal("usage: imagefilter [-sigma pixels] in.png out.png")
	}
	if err := run(flag.Arg(0), flag.Arg(1), *sigma); err != nil {
		log.Fatal(err)
	}
}

func run(in, out string, sigma float64) error {
	if !(sigma > 0 && sigma <= 1000) {
		return fmt.Errorf("sigma is %v; want above 0 and at most 1000", sigma)
	}
	picture, err := readPNG(in)
	if err != nil {
		return err
	}
	dev, err := cuda.OpenDefault(nil)
	if err != nil {
		return err
	}
	defer dev.Close()
	if err := blur(dev, picture, gaussian(sigma)); err != nil {
		return err
	}
	file, err := os.Create(out)
	if err != nil {
		return err
	}
	return errors.Join(png.Encode(file, picture), file.Close())
}

// readPNG premultiplies alpha, so that transparent pixels add no colour to their neighbours.
func readPNG(path string) (*image.RGBA, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	decoded, err := png.Decode(file)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	picture := image.NewRGBA(decoded.Bounds())
	draw.Draw(picture, picture.Bounds(), decoded, picture.Bounds().Min, draw.Src)
	return picture, nil
}

func gaussian(sigma float64) []float32 {
	radius := int(math.Ceil(3 * sigma))
	weights, sum := make([]float32, 2*radius+1), float32(0)
	for i := range weights {
		weights[i] = float32(math.Exp(-math.Pow(float64(i-radius)/sigma, 2) / 2))
		sum += weights[i]
	}
	for i := range weights {
		weights[i] /= sum
	}
	return weights
}

func blur(dev *cuda.Device, picture *image.RGBA, weights []float32) error {
	const toFloats, toBytes = "blur<uchar4, float4>", "blur<float4, uchar4>"
	program, err := dev.Compile(source, &cuda.CompileOptions{Name: "blur.cu", Instantiate: []string{toFloats, toBytes}})
	if err != nil {
		return err
	}
	defer program.Close()

	s, width, height := dev.Stream(), picture.Rect.Dx(), picture.Rect.Dy()
	pixels, err := s.Upload(picture.Pix, height, width, 4)
	if err != nil {
		return err
	}
	defer pixels.Close()
	between, err := s.Alloc(cuda.Float32, height, width, 4)
	if err != nil {
		return err
	}
	defer between.Close()

	// pass blurs along the first axis of the views that axes gives.
	pass := func(name string, from, to *cuda.Buffer, axes ...int) error {
		kernel, kernelErr := program.Kernel(name)
		in, inErr := from.Transpose(axes...)
		out, outErr := to.Transpose(axes...)
		if err := errors.Join(kernelErr, inErr, outErr); err != nil {
			return err
		}
		return s.Launch(kernel, cuda.Cover2D(in.Shape()[1], in.Shape()[0]), in, out, weights, len(weights)/2)
	}
	if err := pass(toFloats, pixels, between, 0, 1, 2); err != nil {
		return err
	}
	if err := pass(toBytes, between, pixels, 1, 0, 2); err != nil {
		return err
	}
	return s.Copy(picture.Pix, pixels)
}
