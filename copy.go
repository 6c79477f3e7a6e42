package cuda

import (
	"context"
	"fmt"
	"reflect"

	"go.uber.org/multierr"

	"github.com/gocudacore/cuda/internal/arrays"
	"github.com/gocudacore/cuda/internal/driver"
	"github.com/gocudacore/cuda/internal/dtype"
	"github.com/gocudacore/cuda/internal/hostmem"
	"github.com/gocudacore/cuda/internal/pack"
	"github.com/gocudacore/cuda/internal/strides"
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

// copyPlain is the general copy for the commonest pair, a slice of numbers and a contiguous Buffer, where
// recognising them would take a fifth as long as copying a few kilobytes.
func (w *work) copyPlain(dst, src any) (done bool, err error) {
	b, up := dst.(*Buffer)
	if !up {
		b, _ = src.(*Buffer)
		src = dst
	}
	bytes, t := arrays.Plain(src)
	if b == nil || len(bytes) == 0 || b.dtype.t != t || len(bytes) != b.count*t.Size() || !b.contiguous ||
		b.life.dev != w.q.dev || w.q.capture != nil {
		return false, nil
	}
	if err = w.use(b, up); err == nil {
		err = w.prepare()
	}
	if err != nil {
		return true, err
	}
	return true, w.blocking(func() error {
		if up {
			return w.q.stream.Upload(b.ptr, bytes)
		}
		return w.q.stream.Download(bytes, b.ptr)
	})
}

// Upload copies any array to new device memory. The shape defaults to src's, and must have as many elements.
func (s *Stream) Upload(src any, shape ...int) (*Buffer, error) {
	w, err := s.begin("Upload")
	if err != nil {
		return nil, err
	}
	return w.endWith(w.upload(src, shape))
}

func (w *work) upload(src any, shape []int) (*Buffer, error) {
	from, t, err := w.source(src)
	if err != nil {
		return nil, err
	}
	layout, err := strides.RowMajor(t.Size(), from.layout.Shape)
	if err == nil && len(shape) > 0 {
		layout, err = layout.Reshape(shape)
	}
	if err != nil {
		return nil, err
	}
	b, err := w.allocate(deviceMemory{}, t, layout.Shape)
	if err != nil {
		return nil, err
	}
	to := b.operand()
	to.reachable = true
	return b, w.copy(&to, &from)
}

// Download copies any array to a new flat Go slice of its element type, in row-major order.
func (s *Stream) Download(src any) (any, error) { return s.download("Download", src, nil) }

// ToSlice is [Stream.Download] for an element type that the caller knows.
func ToSlice[T any](s *Stream, src any) ([]T, error) {
	slice, err := s.download("ToSlice", src, reflect.TypeFor[T]())
	if err != nil {
		return nil, err
	}
	return slice.([]T), nil
}

func (s *Stream) download(name string, src any, elem reflect.Type) (any, error) {
	w, err := s.begin(name)
	if err != nil {
		return nil, err
	}
	slice, err := w.download(src, elem)
	if err = w.end(err); err != nil {
		return nil, err
	}
	return slice, nil
}

func (w *work) download(src any, elem reflect.Type) (any, error) {
	from, t, err := w.source(src)
	if err != nil {
		return nil, err
	}
	if elem == nil {
		elem = t.GoType()
	}
	want, err := dtype.Of(elem)
	if err != nil {
		return nil, err
	}
	if from.dtype == nil {
		if err := from.interpretAs(want); err != nil {
			return nil, err
		}
	}
	bytes := from.bytes()
	if err := hostmem.Check(bytes); err != nil {
		return nil, err
	}
	count := bytes / want.Size()
	slice := reflect.MakeSlice(reflect.SliceOf(elem), count, count).Interface()
	to, err := w.q.dev.recognise(slice)
	if err != nil {
		return nil, err
	}
	return slice, w.copy(&to, &from)
}

// source recognises an array whose type and size decide those of a new one.
func (w *work) source(src any) (operand, DType, error) {
	from, err := w.q.dev.recognise(src)
	if err == nil && !from.sized {
		err = errUnsized(src)
	}
	return from, from.describe().DType, err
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

func (w *work) copyWithHost(dst, src *operand) (err error) {
	if err := hostmem.Check(src.bytes()); err != nil { // a broadcast array is gathered whole
		return err
	}
	device := dst
	if dst.host != nil {
		device = src
	}
	dense := device
	if device.host == nil && !device.contiguous {
		if dense, err = w.denseCopyOf(device); err != nil {
			return err
		}
	}
	if err := w.prepare(); err != nil {
		return err
	}
	switch {
	case device.host != nil:
		if err := w.sync(context.Background()); err != nil {
			return err
		}
		gathered := make([]byte, src.bytes()) // even if contiguous: the two may overlap
		src.host.Host.Gather(gathered)
		dst.host.Host.Scatter(gathered)
		return nil
	case device == dst:
		return w.blocking(func() error { return w.uploadTo(dst, dense, src) })
	}
	return w.blocking(func() error { return w.downloadFrom(dst, dense, src) })
}

func (w *work) uploadTo(dst, dense, src *operand) error {
	bytes, contiguous := src.host.Host.Bytes()
	if !contiguous {
		bytes = make([]byte, src.bytes())
		src.host.Host.Gather(bytes)
	}
	if err := w.q.stream.Upload(dense.ptr, bytes); err != nil || dense == dst {
		return err
	}
	return multierr.Append(w.move(dst, dense), w.q.stream.Sync(context.Background()))
}

func (w *work) downloadFrom(dst, dense, src *operand) error {
	if dense != src {
		if err := w.move(dense, src); err != nil {
			return err
		}
	}
	bytes, contiguous := dst.host.Host.Bytes()
	if contiguous {
		return w.q.stream.Download(bytes, dense.ptr)
	}
	bytes = make([]byte, dst.bytes())
	if err := w.q.stream.Download(bytes, dense.ptr); err != nil {
		return err
	}
	dst.host.Host.Scatter(bytes)
	return nil
}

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
