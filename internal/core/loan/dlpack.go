package loan

import (
	"context"
	"runtime"
	"time"
	"unsafe"

	"go.uber.org/multierr"

	"github.com/gocudacore/cuda/internal/arrays/dlpack"
	"github.com/gocudacore/cuda/internal/core"
	"github.com/gocudacore/cuda/internal/driver"
	"github.com/gocudacore/cuda/internal/errclass"
)

// A Tensor is cuda.DLPackTensor.
type Tensor struct {
	Pointer unsafe.Pointer
	Legacy  bool
	Stream  uintptr
}

// Delete calls the tensor's deleter.
func (t Tensor) Delete() error {
	if t.Pointer == nil {
		return errclass.Zero("DLPackTensor")
	}
	return dlpack.Delete(t.Pointer, t.Legacy)
}

// Recognise describes the tensor, which the user gave as value.
func (t Tensor) Recognise(d *core.Device, value any) (o core.Operand, err error) {
	if t.Pointer == nil {
		return o, errclass.Zero("DLPackTensor")
	}
	a, err := dlpack.Read(t.Pointer, t.Legacy)
	if err != nil {
		return o, err
	}
	o = core.Operand{
		Value: value, Ptr: driver.Ptr(a.Address), DType: a.Type, Layout: a.Layout, Count: a.Layout.Len(),
		Producer: core.Producer{Handle: t.Stream}, Sized: true, Contiguous: a.Layout.Contiguous(), ReadOnly: a.ReadOnly,
	}
	if a.Device.Type == dlpack.CPU && o.Count > 0 && o.Ptr != 0 {
		// Pinned memory, and the CPU device's, may go by this name too.
		if l, err := d.Ctx.Locate(o.Ptr); err != nil {
			return o, err
		} else if l.Kind == driver.Unknown {
			return asGoMemory(d, &o)
		}
	}
	lo, hi := a.Layout.Extent()
	err = d.Locate(&o, lo, hi)
	return o, err
}

// asGoMemory treats a tensor in ordinary host memory as a Go slice with a shape.
func asGoMemory(d *core.Device, o *core.Operand) (host core.Operand, err error) {
	elem := o.DType.GoType()
	if !o.Contiguous || int(o.Ptr)%elem.Align() != 0 {
		return host, errclass.Unsupported("a tensor in ordinary host memory must be contiguous and aligned; its strides are %v", o.Layout.Strides)
	}
	if host, err = d.Recognise(core.SliceAt(o.Ptr, elem, o.Count)); err == nil {
		host.Value, host.Layout, host.ReadOnly = o.Value, o.Layout, o.ReadOnly
		host.Host.Layout, host.Host.ReadOnly = o.Layout, o.ReadOnly
	}
	return host, err
}

// Import makes a Buffer that owns the tensor. Unless taken is set, deleting it is still the caller's job.
func (t Tensor) Import(d *core.Device, value any) (b *core.Buffer, taken bool, err error) {
	o, err := t.Recognise(d, value)
	switch {
	case err != nil:
		return nil, false, err
	case o.Host != nil:
		return nil, false, errclass.Invalid("the tensor is in ordinary host memory, which kernels cannot keep using; use Upload")
	case !o.Reachable:
		return nil, false, d.ErrUnreachable()
	}
	b, err = core.Collectable(d.Adopt(o.Foreign(t.Delete), o.DType, o.Layout))
	return b, true, err
}

// ExportTensor describes b, which the caller holds, in a tensor that has a hold of its own.
func ExportTensor(b *core.Buffer, legacy bool, consumer uintptr) (t Tensor, err error) {
	life, d := b.Life, b.Life.Dev
	a := dlpack.Array{Address: uintptr(b.Ptr), Type: b.DType, Layout: b.Layout, Device: deviceOf(b), ReadOnly: b.Memory.CheckWritable() != nil}
	switch err = dlpack.Check(a); {
	case err != nil:
	case b.Memory.Placeholder:
		err = errclass.Invalid("the Buffer is a graph's allocation node, and has no address")
	case a.ReadOnly && legacy:
		err = errclass.Invalid("the Buffer is read-only or lent, and a legacy tensor cannot say so")
	case consumer == 0 || d.IsCPU():
		err = b.WaitForUsers(context.Background())
	}
	if err != nil {
		return t, err
	}
	deleter, undo := life.Release, func() error { return nil }
	if consumer != 0 {
		stream, err := d.Ctx.BorrowStream(consumer)
		if err != nil {
			return t, err
		}
		if err := precede(b, stream); err != nil {
			return t, multierr.Append(err, stream.Destroy())
		}
		deleter, undo = func() { releaseAfter(stream, life) }, stream.Destroy
	}
	device := b.Device() // which stays open for as long as the tensor lasts
	p, err := dlpack.New(a, legacy, func() {
		deleter()
		runtime.KeepAlive(device)
	})
	if err != nil {
		return t, multierr.Append(err, undo())
	}
	life.Uses.Retain()
	b.ShareAddress()
	return Tensor{p, legacy, consumer}, nil
}

func deviceOf(b *core.Buffer) dlpack.Device {
	switch d := b.Life.Dev; {
	case d.IsCPU():
		return dlpack.Device{Type: dlpack.CPU}
	case b.Memory.Kind == driver.Pinned:
		return dlpack.Device{Type: dlpack.CUDAHost}
	case b.Memory.Kind == driver.Managed:
		return dlpack.Device{Type: dlpack.CUDAManaged}
	default:
		return dlpack.Device{Type: dlpack.CUDA, ID: int32(d.Properties.Ordinal)}
	}
}

func precede(b *core.Buffer, consumer driver.Stream) error {
	if capturing, err := consumer.Capturing(); err != nil || capturing {
		return multierr.Append(err, errclass.Unsupported("the consumer's stream is recording a graph, which could not keep the memory alive"))
	}
	return b.Precede(consumer)
}

// releaseAfter drops a hold after a borrowed stream's work so far: PyTorch and CuPy call the deleter as soon as their
// last kernel is enqueued.
func releaseAfter(consumer driver.Stream, life *core.Resource) {
	const captureInterval = 10 * time.Millisecond
	capturing, err := consumer.Capturing()
	if capturing && err == nil {
		time.AfterFunc(captureInterval, func() { releaseAfter(consumer, life) })
		return
	}
	if err == nil {
		err = consumer.After(func() { go life.Release() })
	}
	if err != nil {
		life.Release()
	}
	life.Dev.Report("waiting for a DLPack consumer's stream", multierr.Append(err, consumer.Destroy()))
}
