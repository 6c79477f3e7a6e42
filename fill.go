package cuda

import (
	"fmt"

	"github.com/gocudacore/cuda/internal/arrays/pack"
	"github.com/gocudacore/cuda/internal/driver"
)

// Fill sets every element of dst to value, which converts as a kernel's scalar argument does.
func (s *Stream) Fill(dst *Buffer, value any) error {
	w, err := s.begin("Fill")
	if err != nil {
		return err
	}
	return w.end(w.fill(dst, value))
}

func (w *work) fill(dst *Buffer, value any) error {
	if err := w.use(dst, true); err != nil {
		return err
	}
	if err := w.q.dev.checkReach(dst); err != nil {
		return err
	}
	pattern := w.argumentBlock(dst.dtype.Size())
	if err := pack.Value(pattern, dst.dtype.t.C(), value); err != nil {
		return fmt.Errorf("an element of %v: %w", dst, err)
	}
	if dst.count == 0 {
		return nil
	}
	if err := w.prepare(); err != nil {
		return err
	}
	layout := dst.layout.Coalesce()
	return w.target.Fill(driver.StridedFill{Dst: dst.ptr, Pattern: pattern, Shape: layout.Shape, Strides: layout.Strides})
}
