package cuda

import (
	"reflect"

	"github.com/gocudacore/cuda/internal/arrays/dtype"
	"github.com/gocudacore/cuda/internal/arrays/strides"
	"github.com/gocudacore/cuda/internal/sys/hostmem"
)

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
