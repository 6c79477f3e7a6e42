package linalg

import (
	"cmp"

	"github.com/gocudacore/cuda"
	"github.com/gocudacore/cuda/internal/errclass"
	"github.com/gocudacore/cuda/sci"
	"github.com/gocudacore/cuda/sci/array"
	"github.com/gocudacore/cuda/sci/blas"
	"github.com/gocudacore/cuda/sci/internal/dense"
)

// DynamicModes is a dynamic mode decomposition: snapshot t is near the sum over j of column j of Modes, times
// Amplitudes[j], times Eigenvalues[j] to the power t. All three are complex.
type DynamicModes struct {
	Modes, Eigenvalues, Amplitudes *cuda.Buffer
}

// DMDOptions are the settings of a dynamic mode decomposition. nil is the same as the zero value.
type DMDOptions struct {
	// Rank is the most modes to find. There are fewer if the snapshots' numerical rank is lower, and with 0 that
	// alone decides.
	Rank int
	// Projected asks for modes within the span of the snapshots but the last, rather than the exact ones.
	Projected bool
	// Sketch is for RandomizedDMD and CompressedDMD, which need a Rank. The latter does no power iterations.
	Sketch *SketchOptions
}

// DMD decomposes snapshots, which has a column for each of at least two equally spaced times. It uses [Eig].
func DMD(s *cuda.Stream, snapshots any, opts *DMDOptions) (*DynamicModes, error) {
	return begin(s, "DMD").dmd(snapshots, opts, nil)
}

// RandomizedDMD is [DMD] within a subspace that is found as [RandomizedSVD] finds it.
func RandomizedDMD(s *cuda.Stream, snapshots any, opts *DMDOptions) (*DynamicModes, error) {
	c := begin(s, "RandomizedDMD")
	return c.dmd(snapshots, opts, func(x *cuda.Buffer) *cuda.Buffer {
		return c.product(blas.ConjTrans, c.findRange(x, opts.Rank, opts.Sketch), blas.NoTrans, x)
	})
}

// CompressedDMD is [DMD] of a few random combinations of the rows. It is the fastest of the three, and the most
// sensitive to noise.
func CompressedDMD(s *cuda.Stream, snapshots any, opts *DMDOptions) (*DynamicModes, error) {
	c := begin(s, "CompressedDMD")
	return c.dmd(snapshots, opts, func(x *cuda.Buffer) *cuda.Buffer {
		o, rows := opts.Sketch.withDefaults(), dense.Extent(x, 2)
		return c.times(c.gaussian(o.Seed, x.DType(), opts.Rank+min(o.Oversampling, rows-opts.Rank), rows), x)
	})
}

// dmd finds the dynamics in the snapshots, or in what shrink makes of them, and the modes in the snapshots themselves.
func (c call) dmd(snapshots any, opts *DMDOptions, shrink func(*cuda.Buffer) *cuda.Buffer) (*DynamicModes, error) {
	opts = cmp.Or(opts, &DMDOptions{})
	x := c.matrix("snapshots", snapshots)
	rows, times := dense.Size(x)
	if rows < 1 || times < 2 {
		c.Failf(sci.ErrShape, "snapshots has shape %v, and needs at least 1 row and 2 columns", x.Shape())
	}
	before := func(b *cuda.Buffer) *cuda.Buffer { return c.Range(b, 1, 0, times-1) }
	after := func(b *cuda.Buffer) *cuda.Buffer { return c.Range(b, 1, 1, times) }
	if opts.Rank != 0 || shrink != nil {
		c.checkRank("Rank", opts.Rank, before(x))
	}
	small := x
	if shrink != nil && c.OK() {
		small = shrink(x)
	}

	u, sigma, vh := c.svd(c.Scratch, before(small), false)
	k := c.numericalRank(sigma, c.tolerance(nil, before(small)))
	k = min(k, cmp.Or(opts.Rank, k))
	inverse := c.Range(c.divideRows(vh, sigma, 0), 0, 0, k) // (v Σ⁻¹)ᴴ
	advanced := c.product(blas.NoTrans, after(small), blas.ConjTrans, inverse)
	step := c.product(blas.ConjTrans, c.Range(u, 1, 0, k), blas.NoTrans, advanced)

	t := dense.ComplexOf(x.DType())
	vectors, source := c.Scratch(t, k, k), after(x)
	if opts.Projected {
		source = before(x)
	}
	d := &DynamicModes{Eigenvalues: c.eig(c.result, vectors, step)}
	d.Modes = c.matMul(nil, c.toComplex(c.product(blas.NoTrans, source, blas.ConjTrans, inverse)), vectors)
	d.Amplitudes = c.leastSquares(nil, d.Modes, c.toComplex(c.Reshape(c.Range(x, 1, 0, 1), rows)), nil)
	if err := c.End(); err != nil {
		return nil, err
	}
	return d, nil
}

func (c call) numericalRank(sigma *cuda.Buffer, tolerance float64) (rank int) {
	values := c.Download(sigma)
	for rank < len(values) && real(values[rank]) > tolerance*real(values[0]) {
		rank++
	}
	return rank
}

func (c call) toComplex(b *cuda.Buffer) *cuda.Buffer {
	t := b.DType()
	if dense.IsComplex(t) {
		return b
	}
	z := c.Zeros(dense.ComplexOf(t), b.Len())
	c.Copy(c.Get(c.Get(z.View(t)).SliceAxis(0, 0, 2*b.Len(), 2)), b)
	return c.Reshape(z, b.Shape()...)
}

// Reconstruct returns the snapshots at the first steps times, which may go beyond those that were decomposed. They
// are complex; for real data the imaginary part is rounding error.
func (d *DynamicModes) Reconstruct(s *cuda.Stream, dst *cuda.Buffer, steps int) (*cuda.Buffer, error) {
	c := begin(s, "DynamicModes.Reconstruct")
	d = cmp.Or(d, &DynamicModes{})
	modes := c.matrix("Modes", d.Modes)
	t, k := modes.DType(), dense.Extent(modes, 1)
	values, amplitudes := c.Typed("Eigenvalues", c.Input("Eigenvalues", d.Eigenvalues), t, k), c.Input("Amplitudes", d.Amplitudes)
	if !c.OK() {
		return c.Return(nil)
	}
	powers := c.Temporary(array.Vander(s, nil, values, steps, true))
	weighted := c.Scratch(t, powers.Shape()...)
	c.Do(func() error { return blas.Dgmm(s, blas.Left, powers, amplitudes, weighted) })
	return c.Return(c.matMul(dst, modes, weighted))
}

// Close frees the Buffers, after the work that uses them.
func (d *DynamicModes) Close() error {
	if d == nil || *d == (DynamicModes{}) {
		return inClose("DynamicModes", errclass.Zero("DynamicModes"))
	}
	return inClose("DynamicModes", cuda.Close(d.Modes, d.Eigenvalues, d.Amplitudes))
}
