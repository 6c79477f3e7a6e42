// Command pca cleans noisy signals held in a gonum matrix in two ways: by keeping their principal components, and
// by a low-pass filter in the frequency domain. It checks both against gonum.
package main

import (
	"fmt"
	"io"
	"log"
	"math"
	"math/rand/v2"
	"os"

	"go.uber.org/multierr"
	"gonum.org/v1/gonum/dsp/fourier"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"

	"github.com/gocudacore/cuda"
	"github.com/gocudacore/cuda/sci/fft"
	"github.com/gocudacore/cuda/sci/linalg"
)

const (
	signals, samples = 300, 128
	// tones is how many each signal mixes, and cutoff the first frequency above them all, in cycles a signal.
	tones, cutoff = 3, 8
)

func main() {
	if err := run(os.Stdout); err != nil {
		log.Fatal(err)
	}
}

func run(out io.Writer) (err error) {
	dev, err := cuda.OpenDefault(nil)
	if err != nil {
		return err
	}
	defer multierr.AppendInvoke(&err, multierr.Close(dev))

	clean, noisy := makeSignals()
	projected, variances, err := keepComponents(dev.Stream(), noisy)
	if err != nil {
		return err
	}
	filtered, err := lowPass(dev.Stream(), noisy)
	if err != nil {
		return err
	}
	fmt.Fprintf(out, "noise at first:  %.2f\n", distance(noisy, clean))
	fmt.Fprintf(out, "after PCA:       %.2f\n", distance(projected, clean))
	fmt.Fprintf(out, "after filtering: %.2f\n", distance(filtered, clean))
	if err := check(noisy, variances, filtered); err != nil {
		return err
	}
	fmt.Fprintln(out, "both agree with gonum")
	return nil
}

// keepComponents returns x without all but its first principal components, and their variances.
func keepComponents(s *cuda.Stream, x *mat.Dense) (_ *mat.Dense, variances []float64, err error) {
	pca, err := linalg.FitPCA(s, x, &linalg.PCAOptions{Components: tones})
	if err != nil {
		return nil, nil, err
	}
	defer multierr.AppendInvoke(&err, multierr.Close(pca))
	scores, err := pca.Transform(s, nil, x)
	if err != nil {
		return nil, nil, err
	}
	defer multierr.AppendInvoke(&err, multierr.Close(scores))
	if variances, err = cuda.ToSlice[float64](s, pca.Variance); err != nil {
		return nil, nil, err
	}
	restored, err := pca.InverseTransform(s, nil, scores)
	if err != nil {
		return nil, nil, err
	}
	result, err := fetch(s, restored)
	return result, variances, err
}

// lowPass returns each row of x without the frequencies from cutoff up.
func lowPass(s *cuda.Stream, x *mat.Dense) (_ *mat.Dense, err error) {
	spectrum, err := fft.RFFT(s, nil, x, nil)
	if err != nil {
		return nil, err
	}
	defer multierr.AppendInvoke(&err, multierr.Close(spectrum))
	low, err := spectrum.SliceAxis(1, 0, cutoff, 1)
	if err != nil {
		return nil, err
	}
	// Asking for the full length pads the frequencies that are left with zeros.
	filtered, err := fft.IRFFT(s, nil, low, &fft.Options{Sizes: []int{samples}})
	if err != nil {
		return nil, err
	}
	return fetch(s, filtered)
}

// fetch moves a result to a gonum matrix.
func fetch(s *cuda.Stream, b *cuda.Buffer) (*mat.Dense, error) {
	m := mat.NewDense(signals, samples, nil)
	return m, multierr.Append(s.Copy(m, b), b.Close())
}

func makeSignals() (clean, noisy *mat.Dense) {
	random := rand.New(rand.NewPCG(1, 2))
	weights, waves := mat.NewDense(signals, tones, nil), mat.NewDense(tones, samples, nil)
	weights.Apply(func(_, _ int, _ float64) float64 { return random.NormFloat64() }, weights)
	waves.Apply(func(i, j int, _ float64) float64 { return math.Sin(2 * math.Pi * float64((2*i+2)*j) / samples) }, waves)
	clean, noisy = new(mat.Dense), new(mat.Dense)
	clean.Mul(weights, waves)
	noisy.Apply(func(_, _ int, v float64) float64 { return v + 0.5*random.NormFloat64() }, clean)
	return clean, noisy
}

// distance is the root mean square difference.
func distance(a, b *mat.Dense) float64 {
	return floats.Distance(a.RawMatrix().Data, b.RawMatrix().Data, 2) / math.Sqrt(signals*samples)
}

func check(x *mat.Dense, variances []float64, filtered *mat.Dense) error {
	var pc stat.PC
	if !pc.PrincipalComponents(x, nil) || !floats.EqualApprox(pc.VarsTo(nil)[:tones], variances, 1e-10) {
		return fmt.Errorf("the variances %v are not gonum's", variances)
	}
	transform := fourier.NewFFT(samples)
	for i := range signals {
		spectrum := transform.Coefficients(nil, x.RawRowView(i))
		clear(spectrum[cutoff:])
		want := transform.Sequence(nil, spectrum)
		if floats.Scale(1.0/samples, want); !floats.EqualApprox(want, filtered.RawRowView(i), 1e-10) {
			return fmt.Errorf("filtered signal %d is not gonum's", i)
		}
	}
	return nil
}
