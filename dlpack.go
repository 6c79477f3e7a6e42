package cuda

import (
	"context"
	"reflect"
	"runtime"
	"time"
	"unsafe"

	"go.uber.org/multierr"

	"github.com/gocudacore/cuda/internal/arrays/dlpack"
	"github.com/gocudacore/cuda/internal/driver"
)

// A DLPackTensor points to a tensor in C memory. Like a [Ptr] it is taken on trust.
//
// Launch, Copy and whatever else takes any array use one in place, and leave it to the caller, who must not delete
// it before that work is done. [Device.ImportDLPack] takes it over instead.
type DLPackTensor struct {
	// Pointer is a DLManagedTensorVersioned *, or with Legacy a DLManagedTensor *.
	Pointer unsafe.Pointer
	// Legacy says that the tensor is from before DLPack 1.0.
	Legacy bool
	// Stream is as in [ArrayInterface]: our work waits for it, and it waits for ours. 0 asks for no ordering.
	Stream uintptr
}

// DLPackOptions describe the consumer of an export. nil is the same as the zero value.
type DLPackOptions struct {
	// Legacy asks for a DLManagedTensor, for a consumer from before DLPack 1.0.
	Legacy bool
	// Stream is the CUstream that the consumer works on; 1 is the legacy default stream. It is made to wait for the
	// work on the buffer, and the memory is kept for what it has been given by the time of the deleter, so it must
	// last until then. With 0 the export itself waits, and the consumer must be done when it calls the deleter.
	Stream uintptr
}

// Delete calls the tensor's deleter. That must happen once in all, by whoever owns the tensor.
func (t DLPackTensor) Delete() error {
	if t.Pointer == nil {
		return failed("DLPackTensor.Delete", errZero("DLPackTensor"))
	}
	return failed("DLPackTensor.Delete", dlpack.Delete(t.Pointer, t.Legacy))
}

// ImportDLPack takes over a tensor, without a copy. Its deleter is called exactly once: after the Buffer is closed
// and the work that uses it is done, on another goroutine, or before ImportDLPack returns an error.
func (d *Device) ImportDLPack(t DLPackTensor) (b *Buffer, err error) {
	owned := t.Pointer != nil
	err = d.call("ImportDLPack", func() error {
		o, err := d.recogniseDLPack(t)
		switch {
		case err != nil:
			return err
		case o.host != nil:
			return invalid("the tensor is in ordinary host memory, which kernels cannot keep using; use Upload")
		case !o.reachable:
			return errUnreachable(d)
		}
		a := &allocation{source: &dlpackMemory{t}, ptr: o.ptr, kind: o.kind, readOnly: o.readOnly, producer: o.producer}
		a.special.Store(true)
		owned = false
		if b, err = d.adopt(a, DType{o.dtype}, o.layout); err == nil {
			b.tie()
		}
		return err
	})
	if owned {
		err = multierr.Append(err, t.Delete())
	}
	return b, err
}

type dlpackMemory struct{ tensor DLPackTensor }

func (m *dlpackMemory) free(a *allocation) error {
	a.afterUsers(m.tensor.Delete)
	return nil
}

func (d *Device) recogniseDLPack(t DLPackTensor) (operand, error) {
	if t.Pointer == nil {
		return operand{}, errZero("DLPackTensor")
	}
	a, err := dlpack.Read(t.Pointer, t.Legacy)
	if err != nil {
		return operand{}, err
	}
	o := operand{
		value: t, ptr: driver.Ptr(a.Address), dtype: a.Type, layout: a.Layout, count: a.Layout.Len(),
		producer: producer{handle: t.Stream}, sized: true, contiguous: a.Layout.Contiguous(), readOnly: a.ReadOnly,
	}
	if a.Device.Type == dlpack.CPU && o.count > 0 && o.ptr != 0 {
		// Pinned memory, and the CPU device's, may go by this name too.
		if l, err := d.ctx.Locate(o.ptr); err != nil {
			return o, err
		} else if l.Kind == driver.Unknown {
			return d.recogniseHostTensor(o)
		}
	}
	lo, hi := a.Layout.Extent()
	return o, d.locate(&o, lo, hi)
}

// recogniseHostTensor treats ordinary host memory as a Go slice with a shape.
func (d *Device) recogniseHostTensor(o operand) (operand, error) {
	elem := o.dtype.GoType()
	if !o.contiguous || int(o.ptr)%elem.Align() != 0 {
		return o, unsupported("a tensor in ordinary host memory must be contiguous and aligned; its strides are %v", o.layout.Strides)
	}
	host, err := d.recognise(reflect.SliceAt(elem, unsafe.Pointer(&o.ptr.HostBytes(1)[0]), o.count).Interface())
	if err != nil {
		return o, err
	}
	host.value, host.layout, host.readOnly = o.value, o.layout, o.readOnly
	host.host.Layout, host.host.ReadOnly = o.layout, o.readOnly
	return host, nil
}

// ExportDLPack describes b in a new tensor, without a copy. The tensor keeps the memory until its deleter is called,
// from any thread, even if b is closed. On the CPU device it is a CPU tensor, and the export waits for b's work.
func (b *Buffer) ExportDLPack(opts *DLPackOptions) (DLPackTensor, error) {
	if opts == nil {
		opts = &DLPackOptions{}
	}
	if err := b.check(); err != nil {
		return DLPackTensor{}, failed("ExportDLPack", err)
	}
	if err := b.life.acquire(); err != nil {
		return DLPackTensor{}, failed("ExportDLPack", err)
	}
	defer runtime.KeepAlive(b)
	p, err := b.exportDLPack(*opts)
	if err != nil {
		b.life.release()
		return DLPackTensor{}, failed("ExportDLPack", err)
	}
	return DLPackTensor{Pointer: p, Legacy: opts.Legacy, Stream: opts.Stream}, nil
}

// exportDLPack passes the caller's hold on b to the tensor.
func (b *Buffer) exportDLPack(opts DLPackOptions) (unsafe.Pointer, error) {
	life, d := b.life, b.life.dev
	a := dlpack.Array{
		Address: uintptr(b.ptr), Type: b.dtype.t, Layout: b.layout, Device: b.dlpackDevice(), ReadOnly: b.memory.checkWritable() != nil,
	}
	switch err := dlpack.Check(a); {
	case err != nil:
		return nil, err
	case b.memory.placeholder != nil:
		return nil, invalid("the Buffer is a graph's allocation node, and has no address")
	case a.ReadOnly && opts.Legacy:
		return nil, invalid("the Buffer is read-only or lent, and a legacy tensor cannot say so")
	}
	if opts.Stream == 0 || d.IsCPU() {
		if err := b.waitForUsers(context.Background(), false); err != nil {
			return nil, err
		}
	}
	if opts.Stream == 0 {
		return dlpack.New(a, opts.Legacy, life.release)
	}
	consumer, err := d.ctx.BorrowStream(opts.Stream)
	if err != nil {
		return nil, err
	}
	var p unsafe.Pointer
	if err = b.precede(consumer); err == nil {
		p, err = dlpack.New(a, opts.Legacy, func() { releaseAfter(consumer, life) })
	}
	if err != nil {
		return nil, multierr.Append(err, consumer.Destroy())
	}
	return p, nil
}

func (b *Buffer) dlpackDevice() dlpack.Device {
	switch d := b.life.dev; {
	case d.IsCPU():
		return dlpack.Device{Type: dlpack.CPU}
	case b.memory.kind == PinnedMemory:
		return dlpack.Device{Type: dlpack.CUDAHost}
	case b.memory.kind == ManagedMemory:
		return dlpack.Device{Type: dlpack.CUDAManaged}
	default:
		return dlpack.Device{Type: dlpack.CUDA, ID: int32(d.properties.Ordinal)}
	}
}

// precede makes another library's stream wait for the work on b.
func (b *Buffer) precede(consumer driver.Stream) error {
	if capturing, err := consumer.Capturing(); err != nil || capturing {
		return multierr.Append(err, unsupported("the consumer's stream is recording a graph, which could not keep the memory alive"))
	}
	for _, q := range b.life.users(nil) {
		if err := q.precede(consumer); err != nil {
			return err
		}
	}
	return b.life.dev.withProducer(b.memory.producer, func(theirs driver.Stream, home driver.Context) error {
		return link(home, theirs, consumer)
	})
}

// releaseAfter lets go of life after a borrowed stream's work so far: PyTorch and CuPy call the deleter as soon as
// their last kernel is enqueued.
func releaseAfter(consumer driver.Stream, life *resource) {
	const captureInterval = 10 * time.Millisecond
	capturing, err := consumer.Capturing()
	if capturing && err == nil {
		time.AfterFunc(captureInterval, func() { releaseAfter(consumer, life) })
		return
	}
	if err == nil {
		err = consumer.After(func() { go life.release() })
	}
	if err != nil {
		life.release()
	}
	life.dev.report("waiting for a DLPack consumer's stream", multierr.Append(err, consumer.Destroy()))
}
