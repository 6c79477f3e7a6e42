package cuda

import (
	"fmt"

	"github.com/gocudacore/cuda/internal/arrays/dtype"
	"github.com/gocudacore/cuda/internal/arrays/strides"
	"github.com/gocudacore/cuda/internal/driver"
)

// Copy copies between any two arrays of one element type and count, in row-major order. Either may be strided,
// and they may overlap. If either is Go memory, Copy blocks, and is then complete for every stream.
func (s *Stream) Copy(dst, src any) error {
	w, err := s.begin("Copy")
	if err != nil {
		return err
	}
	return w.end(w.copyArrays(dst, src))
}

func (w *work) copyArrays(dst, src any) error {
	if done, err := w.copyPlain(dst, src); done {
		return err
	}
	to, err := w.q.dev.recognise(dst)
	if err != nil {
		return fmt.Errorf("the destination: %w", err)
	}
	from, err := w.q.dev.recognise(src)
	if err != nil {
		return fmt.Errorf("the source: %w", err)
	}
	return w.copy(&to, &from)
}

func (w *work) copy(dst, src *operand) error {
	switch err := w.useForCopies(dst, src); {
	case err != nil || dst.count == 0:
		return err
	case dst.host != nil || src.host != nil:
		return w.copyWithHost(dst, src)
	}
	return w.copyOnDevice(dst, src)
}

// useForCopies checks that src can be copied to dst, and holds both.
func (w *work) useForCopies(dst, src *operand) error {
	if err := matchOperands(dst, src); err != nil {
		return err
	}
	if err := w.useForCopy(dst, true); err != nil {
		return fmt.Errorf("the destination: %w", err)
	}
	if err := w.useForCopy(src, false); err != nil {
		return fmt.Errorf("the source: %w", err)
	}
	if dst.count > 0 && (dst.layout.SelfOverlaps() || dst.host != nil && dst.host.Host.SelfOverlaps()) {
		return invalid("the destination, with strides %v, has several elements in one place", dst.layout.Strides)
	}
	return nil
}

func (w *work) useForCopy(o *operand, writes bool) (err error) {
	if o.layout, err = o.fullLayout(); err != nil {
		return err
	}
	// The copy engines reach every GPU's memory, but strides take a kernel.
	d := w.q.dev
	if o.host == nil && !o.reachable && (!o.contiguous || d.IsCPU() || o.buffer.Device().IsCPU()) {
		return errUnreachable(d)
	}
	if o.host == nil && !o.reachable && w.q.capture != nil {
		return unsupported("a graph can copy another GPU's memory only if its kernels can reach it; see Device.EnableAccess")
	}
	return w.useOperand(o, writes)
}

// matchOperands gives an untyped operand the other's type, and checks that the two agree.
func matchOperands(dst, src *operand) error {
	for _, pair := range [][2]*operand{{dst, src}, {src, dst}} {
		o, other := pair[0], pair[1]
		if !o.sized {
			return errUnsized(o.value)
		}
		if o.dtype == nil {
			if err := o.interpretAs(other.describe().DType.t); err != nil {
				return err
			}
		}
	}
	if to, from := dst.dtype, src.dtype; !dtype.Equivalent(to, from) {
		dst.split()
		if src.split(); !dtype.Equivalent(dst.dtype, src.dtype) {
			return errElementTypes(to, from)
		}
	}
	if dst.count != src.count {
		return invalid("the destination has %d elements, in shape %v, and the source %d, in shape %v",
			dst.count, dst.layout.Shape, src.count, src.layout.Shape)
	}
	return nil
}

func errElementTypes(dst, src *dtype.Type) error {
	return invalid("the destination holds %v and the source %v; a copy never converts, but Buffer.View reinterprets", dst, src)
}

// interpretAs reads untyped bytes as elements of t.
func (o *operand) interpretAs(t *dtype.Type) (err error) {
	if o.count%t.Size() != 0 {
		return invalid("the %d bytes of a %T are not a whole number of %v", o.count, o.value, t)
	}
	o.dtype, o.count = t, o.count/t.Size()
	if o.contiguous {
		o.layout, err = strides.RowMajor(t.Size(), []int{o.count})
	} else {
		o.layout, err = o.layout.View(t.Size())
	}
	return err
}

func (o *operand) bytes() int { return o.count * o.layout.Elem }

// denseCopyOf returns scratch memory that can hold o's elements.
func (w *work) denseCopyOf(o *operand) (*operand, error) {
	ptr, err := w.scratch(o.bytes())
	if err != nil {
		return nil, err
	}
	layout, err := strides.RowMajor(o.layout.Elem, []int{o.count})
	return &operand{ptr: ptr, layout: layout, count: o.count, contiguous: true, reachable: true}, err
}

func (w *work) copyOnDevice(dst, src *operand) (err error) {
	_, direct := strides.PlanCopy(dst.layout, src.layout)
	direct = direct && !strides.Overlap(uintptr(dst.ptr), dst.layout, uintptr(src.ptr), src.layout) &&
		(dst.reachable && src.reachable || dst.contiguous && src.contiguous)
	if direct {
		if err := w.prepare(); err != nil {
			return err
		}
		return w.move(dst, src)
	}
	between, err := w.denseCopyOf(src)
	if err != nil {
		return err
	}
	if err := w.prepare(); err != nil {
		return err
	}
	if err := w.move(between, src); err != nil {
		return err
	}
	return w.move(dst, between)
}

// move copies between device arrays that do not overlap and have a common shape, as any has with a flat one.
func (w *work) move(dst, src *operand) error {
	if (!dst.reachable || !src.reachable) && dst.contiguous && src.contiguous {
		return w.copyAcross(dst, src)
	}
	// The driver would copy from pinned to pinned memory on the calling thread, after waiting for the stream.
	if dst.contiguous && src.contiguous && (dst.kind != PinnedMemory || src.kind != PinnedMemory) {
		return w.target.Copy(dst.ptr, src.ptr, dst.bytes())
	}
	plan, _ := strides.PlanCopy(dst.layout, src.layout)
	return w.target.CopyStrided(driver.StridedCopy{
		Dst: dst.ptr, Src: src.ptr, Elem: dst.layout.Elem, Shape: plan.Shape, DstStrides: plan.Dst, SrcStrides: plan.Src,
	})
}
