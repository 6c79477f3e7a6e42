package dense

import (
	"github.com/gocudacore/cuda"
	"github.com/gocudacore/cuda/sci/array"
)

// SetIdentity makes each matrix of b ones on the diagonal and zeros elsewhere, and returns b.
func (c *Call) SetIdentity(b *cuda.Buffer) *cuda.Buffer {
	if c.OK() && b.Len() > 0 {
		rows, cols := Size(b)
		c.Copy(b, c.Get(c.Temporary(array.Eye(c.Stream, b.DType(), rows, cols)).Broadcast(b.Shape()...)))
	}
	return b
}

// Conjugate sets dst to the conjugate of src, which it may be, and returns dst.
func (c *Call) Conjugate(dst, src *cuda.Buffer) *cuda.Buffer {
	switch {
	case c.OK() && IsComplex(src.DType()):
		c.Get(array.Conj(c.Stream, dst, src))
	case dst != src:
		c.Copy(dst, src)
	}
	return dst
}
