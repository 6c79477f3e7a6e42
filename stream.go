package cuda

import (
	"context"
	"fmt"
	"io"
	"reflect"
	"runtime"
	"time"

	"go.uber.org/multierr"

	"github.com/gocudacore/cuda/internal/core"
	"github.com/gocudacore/cuda/internal/core/transfer"
	"github.com/gocudacore/cuda/internal/errclass"
	"github.com/gocudacore/cuda/internal/sys/tasks"
)

// A Stream is a queue of work on a Device. Work runs in the order that it was enqueued, and most calls return
// before it has. Work on two streams may run at once, but where both use the same bytes and either writes, the later
// waits for the earlier by itself. That wait may cover more of the other stream than it must.
type Stream struct{ s core.Stream }

func (s *Stream) core() *core.Stream { return cast[core.Stream](s) }

// do runs the body of the public method with that name, as a work on the stream.
func (s *Stream) do(name string, f func(*core.Work) error) error { return s.core().Do(name, f) }

// produce is do for a method with a result, which is zero after a failure.
func produce[R any](s *Stream, name string, f func(*core.Work) (R, error)) (R, error) {
	var result, none R
	if err := s.do(name, func(w *core.Work) (err error) {
		result, err = f(w)
		return err
	}); err != nil {
		return none, err
	}
	return result, nil
}

// makeBuffer is do for a method that makes a Buffer.
func (s *Stream) makeBuffer(name string, f func(*core.Work) (*core.Buffer, error)) (*Buffer, error) {
	b, err := s.core().MakeBuffer(name, f)
	return cast[Buffer](b), err
}

// queue is nil for a nil or zero Stream.
func (s *Stream) queue() *core.Queue { return orZero(s).s.State }

// StreamOptions configure a Stream. nil is the same as the zero value.
type StreamOptions struct {
	// Priority is from [Properties.GreatestPriority], the most urgent, up to [Properties.LeastPriority], which is 0.
	Priority int
}

// NewStream makes a stream that does not wait for CUDA's default stream.
func (d *Device) NewStream(opts *StreamOptions) (s *Stream, err error) {
	return create[Stream](d.core(), "NewStream", func(d *core.Device) (*core.Queue, error) { return d.NewQueue(orZero(opts).Priority) })
}

// WrapStream borrows another library's CUstream; 0 and 1 are CUDA's legacy default stream. The owner may destroy
// it whenever no call on the Stream is running, and must not have it recording a graph during one.
func (d *Device) WrapStream(handle uintptr) (s *Stream, err error) {
	return create[Stream](d.core(), "WrapStream", func(d *core.Device) (*core.Queue, error) { return d.BorrowQueue(handle) })
}

// Device returns the Device that the stream was made from.
func (s *Stream) Device() *Device { return cast[Device](s.core().Device()) }

// Handle returns the CUstream, or 0 once the stream is closed. Work enqueued through it is not tracked, nor
// recorded by a capture, except inside [Stream.Native]. From now on the collector leaves s open, so Close it.
func (s *Stream) Handle() uintptr {
	q := s.queue()
	if q == nil || s.s.Closed() {
		return 0
	}
	handle, err := q.HandleIfOpen()
	if q.Dev.Report("getting a stream's handle", err); handle != 0 {
		(*core.Handle[*core.Queue])(s.core()).Expose()
	}
	return handle
}

// Priority returns the priority that the stream was made with.
func (s *Stream) Priority() int {
	if q := s.queue(); q != nil {
		return q.Priority
	}
	return 0
}

// Sync waits for the work enqueued so far. The goroutine waits without holding a thread.
func (s *Stream) Sync() error { return s.SyncContext(context.Background()) }

// SyncContext is Sync with a context, which cancels the wait and not the work.
func (s *Stream) SyncContext(ctx context.Context) error {
	return s.do("Sync", func(w *core.Work) error {
		if ctx == nil {
			return errNilContext
		}
		if err := w.RefuseCapture("waiting"); err != nil {
			return err
		}
		return w.SyncAndReport(ctx)
	})
}

// WaitStream makes later work on s wait for the work enqueued on other so far. It does not block.
func (s *Stream) WaitStream(other *Stream) error { return s.core().WaitStream(other.core()) }

// Time calls f, waits for what it enqueued on s, and returns how long that took on the device.
func (s *Stream) Time(f func() error) (elapsed time.Duration, err error) {
	if f == nil {
		return 0, failed("Time", errclass.Nil("function"))
	}
	timing := &EventOptions{Timing: true}
	start, err := s.Record(timing)
	if err != nil {
		return 0, err
	}
	defer multierr.AppendInvoke(&err, multierr.Close(start))
	if err := f(); err != nil {
		return 0, err
	}
	stop, err := s.Record(timing)
	if err != nil {
		return 0, err
	}
	defer multierr.AppendInvoke(&err, multierr.Close(stop))
	if err := s.queue().Report(stop.Sync); err != nil {
		return 0, failed("Time", err)
	}
	return stop.Since(start)
}

// Close refuses further work. It never blocks, and what is enqueued still runs.
func (s *Stream) Close() error { return (*core.Handle[*core.Queue])(s.core()).Close() }

// Copy copies between any two arrays of one element type and count, in row-major order. Either may be strided,
// and they may overlap. If either is Go memory, Copy blocks, and is then complete for every stream.
func (s *Stream) Copy(dst, src any) error {
	return s.do("Copy", func(w *core.Work) error { return copyArrays(w, dst, src) })
}

func copyArrays(w *core.Work, dst, src any) error {
	b, upload := dst.(*Buffer)
	slice := src
	if !upload {
		b, _ = src.(*Buffer)
		slice = dst
	}
	if done, err := transfer.CopyPlain(w, b.core(), slice, upload); done {
		return err
	}
	var to, from core.Operand
	if err := (CopyPair{dst, src}).recognise(w, &to, &from); err != nil {
		return err
	}
	return transfer.Copy(w, &to, &from)
}

// A CopyPair is one copy of [Stream.CopyBatch], from the array Src to the array Dst.
type CopyPair struct{ Dst, Src any }

func (p CopyPair) recognise(w *core.Work, dst, src *core.Operand) (err error) {
	if *dst, err = recognise(w.Queue.Dev, p.Dst); err != nil {
		return fmt.Errorf("the destination: %w", err)
	}
	if *src, err = recognise(w.Queue.Dev, p.Src); err != nil {
		return fmt.Errorf("the source: %w", err)
	}
	return nil
}

// CopyBatch is [Stream.Copy] for many pairs of device, pinned or managed arrays. The batch runs in the stream's
// order, and its copies in any order, so no destination may overlap another array of the batch. Every pair is
// checked before any is copied. With a driver for CUDA 13, the contiguous pairs take one call in all.
func (s *Stream) CopyBatch(pairs ...CopyPair) error {
	return s.do("CopyBatch", func(w *core.Work) error {
		return transfer.CopyBatch(w, len(pairs), func(i int, dst, src *core.Operand) error { return pairs[i].recognise(w, dst, src) })
	})
}

// Fill sets every element of dst to value, which converts as a kernel's scalar argument does.
func (s *Stream) Fill(dst *Buffer, value any) error {
	return s.do("Fill", func(w *core.Work) error { return transfer.Fill(w, dst.core(), value) })
}

// Upload copies any array to new device memory. The shape defaults to src's, and must have as many elements.
func (s *Stream) Upload(src any, shape ...int) (*Buffer, error) {
	return s.makeBuffer("Upload", func(w *core.Work) (*core.Buffer, error) {
		from, err := recognise(w.Queue.Dev, src)
		if err != nil {
			return nil, err
		}
		return transfer.Upload(w, &from, shape)
	})
}

// Download copies any array to a new flat Go slice of its element type, in row-major order.
func (s *Stream) Download(src any) (any, error) { return s.download("Download", src, nil, false) }

// ToSlice is [Stream.Download] for an element type that the caller knows.
func ToSlice[T any](s *Stream, src any) ([]T, error) {
	slice, err := s.download("ToSlice", src, reflect.TypeFor[T](), false)
	values, _ := slice.([]T)
	return values, err
}

// Item waits for the stream, and returns the only element of any array, such as the result of a sum.
// An array of any other length is an error.
func (s *Stream) Item(src any) (any, error) {
	slice, err := s.download("Item", src, nil, true)
	if err != nil {
		return nil, err
	}
	return reflect.ValueOf(slice).Index(0).Interface(), nil
}

// Item is [Stream.Item] for an element type that the caller knows. Like [ToSlice], it never converts.
func Item[T any](s *Stream, src any) (item T, err error) {
	slice, err := s.download("Item", src, reflect.TypeFor[T](), true)
	if err == nil {
		item = slice.([]T)[0]
	}
	return item, err
}

func (s *Stream) download(name string, src any, elem reflect.Type, one bool) (any, error) {
	return produce(s, name, func(w *core.Work) (any, error) {
		from, err := recognise(w.Queue.Dev, src)
		if err != nil {
			return nil, err
		}
		return transfer.Download(w, &from, elem, one)
	})
}

// Call runs f on the host in stream order: after the work so far, and before later work, which waits for it.
// In a capture it runs at each launch of the graph. f counts as reading reads and writing writes, which may be nil.
//
// An error or panic in f is returned by the stream's next Sync or Time, and once by a copy to Go memory or a WithHost
// that reads writes, or anything computed from them. If nobody has had it within a second, it is logged. An Event knows
// nothing of it.
//
// f must not wait for this stream or for the whole GPU, and calls that would use the device return an error inside it.
// It may call HostSlice, make views, and close anything but a Device.
// It runs on a goroutine of its own, and may wait for another stream's function. None runs after a fault.
func (s *Stream) Call(reads, writes []*Buffer, f func() error) error {
	return s.do("Call", func(w *core.Work) error { return w.Call(coreBuffers(reads), coreBuffers(writes), f) })
}

// Native lets a C library join in. f runs at once, on a locked thread with the device's context current, and is
// given the CUstream to enqueue on. What it enqueues counts as reading reads and writing writes: they are kept
// alive for it, and it is ordered with other streams. In a capture it is recorded, and must not wait for the device.
//
// On the CPU device the handle is only a name, and no C library can use it.
func (s *Stream) Native(reads, writes []*Buffer, f func(stream uintptr) error) (err error) {
	return s.do("Native", func(w *core.Work) error { return w.Native(coreBuffers(reads), coreBuffers(writes), true, f) })
}

// Local returns a library's state for this stream, such as a cuBLAS handle, and calls create the first time that
// key is asked for. The state is closed after the stream's last work, with the context current, and never during
// a capture. If the GPU is busy, that is left until it is idle, even past Device.Close. State made in a capture lasts
// as long as the graph, and so does the memory of any buffer that create allocates on s, even one that it closes.
// A failure is not remembered.
//
// s keeps the state reachable. So state on a Device's own stream that refers to a Buffer, or to anything else of the
// Device, keeps the collector from closing that Device.
func (s *Stream) Local(key any, create func() (io.Closer, error)) (value io.Closer, err error) {
	return produce(s, "Local", func(w *core.Work) (io.Closer, error) { return w.Local(key, create) })
}

// Parallel calls each function in turn with a stream of its own, whose work starts after the work so far on s and
// may run beside the other branches'. Later work on s waits for all of them, also when one fails; the functions
// after that one are not called. A branch's stream is closed when its function returns.
// No wait is added between branches that use the same memory.
func (s *Stream) Parallel(branches ...func(*Stream) error) (err error) {
	return s.do("Parallel", func(w *core.Work) error {
		for i, f := range branches {
			if f == nil {
				return errclass.Nil(fmt.Sprint("function of branch ", i))
			}
		}
		return w.Parallel(len(branches), func(i int, s *core.Stream) error { return branches[i](cast[Stream](s)) })
	})
}

// An Event marks a point in a stream. Other streams and goroutines can wait for it.
type Event struct{ h core.Handle[*core.Event] }

func (e *Event) handle() *core.Handle[*core.Event] { return cast[core.Handle[*core.Event]](e) }

// EventOptions configure an Event. nil is the same as the zero value.
type EventOptions struct {
	// Timing allows [Event.Since], and costs a little more.
	Timing bool
}

// Record returns an Event that completes when the work enqueued so far has. One recorded in a capture can only
// be waited for by that capture's streams.
func (s *Stream) Record(opts *EventOptions) (*Event, error) {
	return s.makeEvent("Record", func(w *core.Work) (*core.Event, error) { return w.Record(orZero(opts).Timing) })
}

// makeEvent is do for a method that makes an Event, which it closes if the call then fails.
func (s *Stream) makeEvent(name string, f func(*core.Work) (*core.Event, error)) (*Event, error) {
	var e *Event
	if err := s.do(name, func(w *core.Work) error {
		h, err := core.NewHandle(f(w))
		e = cast[Event](h)
		return err
	}); err != nil {
		return nil, multierr.Append(err, Close(e))
	}
	return e, nil
}

// Wait makes later work on s wait for e, which may be another GPU's. It does not block.
func (s *Stream) Wait(e *Event) error {
	return s.do("Wait", func(w *core.Work) error { return w.WaitEvent(e.handle()) })
}

// Sync waits for the event. The goroutine waits without holding a thread.
func (e *Event) Sync() error { return e.SyncContext(context.Background()) }

// SyncContext is Sync with a context, which cancels the wait and not the work.
func (e *Event) SyncContext(ctx context.Context) error {
	if ctx == nil {
		return failed("Event.Sync", errNilContext)
	}
	return call(e.handle(), "Event.Sync", func(e *core.Event) error { return e.Wait(ctx) })
}

// Ready reports whether the event has completed, without waiting.
func (e *Event) Ready() (ready bool, err error) {
	return get(e.handle(), "Event.Ready", (*core.Event).Ready)
}

// Done returns a channel that is closed when the event completes, and also when the device is lost or the Event
// cannot be waited for. Sync then says which.
func (e *Event) Done() <-chan struct{} {
	defer runtime.KeepAlive(e)
	if state, err := e.handle().Get(); err == nil {
		return state.Done()
	}
	return tasks.Done
}

// Since returns the device's time from start to e. Both need Timing, and must have completed.
func (e *Event) Since(start *Event) (elapsed time.Duration, err error) {
	return get(e.handle(), "Event.Since", func(e *core.Event) (time.Duration, error) {
		first, err := start.handle().Hold()
		if err != nil {
			return 0, err
		}
		defer start.handle().Release()
		return e.Since(first)
	})
}

// Handle returns the CUevent, or 0 once the Event is closed. From now on the collector leaves e open, so Close it.
func (e *Event) Handle() uintptr {
	event, err := get(e.handle(), "Event.Handle", (*core.Event).Driver)
	if err != nil {
		return 0
	}
	e.handle().Expose()
	return event.Handle()
}

// Close releases the event. Waits that were enqueued or have begun are not affected.
func (e *Event) Close() error { return e.handle().Close() }
