package linalg

import (
	"github.com/gocudacore/cuda"
	"github.com/gocudacore/cuda/internal/errclass"
	"github.com/gocudacore/cuda/sci"
	"github.com/gocudacore/cuda/sci/blas"
	"github.com/gocudacore/cuda/sci/internal/dense"
)

// A PCA is the principal components of a set of samples.
type PCA struct {
	// Mean has an element for each feature.
	Mean *cuda.Buffer
	// Components has an orthonormal row for each component, whose largest element is real and positive.
	Components *cuda.Buffer
	// Variance is the samples' variance along each component, and descends. VarianceRatio is its share of the total.
	Variance, VarianceRatio *cuda.Buffer
}

// PCAOptions are the settings of [FitPCA]. nil is the same as the zero value.
type PCAOptions struct {
	// Components is how many to keep. 0 keeps all.
	Components int
	// Sketch, if set, approximates them as [RandomizedSVD] does.
	Sketch *SketchOptions
}

// FitPCA finds the principal components of samples, which has a row for each sample and a column for each feature.
func FitPCA(s *cuda.Stream, samples any, opts *PCAOptions) (*PCA, error) {
	c := begin(s, "FitPCA")
	if opts == nil {
		opts = &PCAOptions{}
	}
	x := c.matrix("samples", samples)
	t, k := x.DType(), opts.Components
	rows, cols := dense.Size(x)
	if rows < 2 {
		c.Failf(sci.ErrShape, "samples has shape %v, and a variance needs at least 2 rows", x.Shape())
	}
	if k == 0 {
		k = min(rows, cols)
	}
	c.checkRank("Components", k, x)

	p := &PCA{Mean: c.result(t, cols), Variance: c.result(dense.RealOf(t), k), VarianceRatio: c.result(dense.RealOf(t), k)}
	ones := c.ones(t, rows)
	c.Do(func() error { return blas.Gemv(s, blas.Trans, 1/float64(rows), x, ones, 0, p.Mean) })
	centred := p.centred(c, x)
	_, sigma, vh := c.truncatedSVD(centred, k, opts.Sketch)
	p.Components = c.keep(vh)
	c.launch(t, "orient", k, p.Components)
	c.launch(t, "explain", k, p.Variance, p.VarianceRatio, sigma, c.frobenius(c.Scratch(dense.RealOf(t)), centred), rows-1)
	if err := c.End(); err != nil {
		return nil, err
	}
	return p, nil
}

// Transform returns each sample's coordinates along the components. It can be recorded in a graph.
func (p *PCA) Transform(s *cuda.Stream, dst *cuda.Buffer, samples any) (*cuda.Buffer, error) {
	c, x := p.begin(s, "Transform", "samples", samples, 1)
	if c.OK() {
		dst = c.Output(dst, x.DType(), []int{dense.Extent(x, 2), dense.Extent(p.Components, 2)}, x)
		c.gemm(dst, blas.NoTrans, p.centred(c, x), blas.ConjTrans, p.Components)
	}
	return c.Return(dst)
}

// InverseTransform returns the samples that have these coordinates, and nothing along the components dropped.
func (p *PCA) InverseTransform(s *cuda.Stream, dst *cuda.Buffer, scores any) (*cuda.Buffer, error) {
	c, x := p.begin(s, "InverseTransform", "scores", scores, 2)
	if c.OK() {
		dst = p.addMean(c, 1, c.matMul(dst, x, p.Components))
	}
	return c.Return(dst)
}

// Close frees the Buffers, after the work that uses them.
func (p *PCA) Close() error {
	if p == nil || *p == (PCA{}) {
		return inClose("PCA", errclass.Zero("PCA"))
	}
	return inClose("PCA", cuda.Close(p.Mean, p.Components, p.Variance, p.VarianceRatio))
}

// begin takes a matrix with as many columns as the components' axis that is back places from the end.
func (p *PCA) begin(s *cuda.Stream, method, name string, array any, back int) (call, *cuda.Buffer) {
	c := begin(s, "PCA."+method)
	if p == nil {
		p = &PCA{}
	}
	c.Input("Mean", p.Mean)
	components, x := c.matrix("Components", p.Components), c.matrix(name, array)
	return c, c.Typed(name, x, components.DType(), dense.Extent(x, 2), dense.Extent(components, back))
}

func (p *PCA) centred(c call, x *cuda.Buffer) *cuda.Buffer { return p.addMean(c, -1, c.Clone(x)) }

func (p *PCA) addMean(c call, factor float64, x *cuda.Buffer) *cuda.Buffer {
	ones := c.ones(x.DType(), dense.Extent(x, 2))
	c.Do(func() error { return blas.Ger(c.Stream, factor, ones, p.Mean, x) })
	return x
}

func (c call) ones(t cuda.DType, shape ...int) *cuda.Buffer {
	b := c.Scratch(t, shape...)
	c.Do(func() error { return c.Stream.Fill(b, 1) })
	return b
}
