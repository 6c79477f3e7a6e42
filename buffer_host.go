package cuda

import (
	"context"
	"reflect"
	"runtime"
	"unsafe"

	"github.com/gocudacore/cuda/internal/core/race"
)

// HostSlice returns contiguous pinned or managed memory as a flat Go slice of its element type. It never waits,
// and the slice is valid only until Close. As the collector cannot see the slice, from now on only Close frees b.
func (b *Buffer) HostSlice() (any, error) {
	if err := b.acquireForHost(); err != nil {
		return nil, failed("HostSlice", err)
	}
	defer runtime.KeepAlive(b)
	defer b.life.release()
	b.memory.exposed.Store(true)
	return b.hostSlice(), nil
}

// WithHost waits for the enqueued work that uses b, and calls f with what HostSlice would return. The memory
// stays valid while f runs, even if b is closed, and race detection counts f as writing it.
func (b *Buffer) WithHost(ctx context.Context, f func(slice any) error) error {
	return failed("WithHost", b.withHost(ctx, f))
}

func (b *Buffer) withHost(ctx context.Context, f func(slice any) error) error {
	if ctx == nil || f == nil {
		return errZero("context or function")
	}
	if inHostFunction() {
		return errHostFunction
	}
	if err := b.acquireForHost(); err != nil {
		return err
	}
	defer runtime.KeepAlive(b)
	defer b.life.release()
	if err := ctx.Err(); err != nil {
		return err
	}
	if b.memory.loans.Load() > 0 {
		return b.memory.checkWritable()
	}
	if err := b.waitForUsers(ctx, true); err != nil {
		return err
	}
	if d := b.life.dev; d.options.DetectRaces {
		host := d.space.races.NewTimeline("the host")
		defer host.Close()
		conflict, done := host.UseOpen(race.Op{Name: "WithHost", Site: race.CallSite()}, []race.Access{b.access(true)})
		if conflict != nil {
			return newRaceError(conflict)
		}
		defer done()
	}
	return f(b.hostSlice())
}

// waitForUsers blocks until the work that uses b, on any stream, is done. It can also collect the errors that
// host functions left on those streams. The caller holds b.
func (b *Buffer) waitForUsers(ctx context.Context, collect bool) error {
	for _, q := range b.life.users(nil) {
		if err := q.wait(ctx); err != nil {
			return err
		}
		if collect {
			if err := q.takeFailure(); err != nil {
				return err
			}
		}
	}
	d := b.life.dev
	if d.options.DetectRaces {
		d.hostSaw(d.space.finished.Mark())
	}
	return d.waitForProducer(ctx, b.memory.producer)
}

func (b *Buffer) acquireForHost() error {
	if err := b.check(); err != nil {
		return err
	}
	switch {
	case b.memory.kind == DeviceMemory:
		return invalid("the host cannot reach device memory; use Download, or allocate with AllocPinned or AllocManaged")
	case b.memory.readOnly:
		return invalid("the array is read-only, and a Go slice is not; use Download")
	case !b.contiguous:
		return invalid("the view has strides %v, and a Go slice must be contiguous", b.layout.Strides)
	case uintptr(b.ptr)%uintptr(b.dtype.GoType().Align()) != 0:
		return invalid("the view's address is not aligned for %v", b.dtype)
	}
	if !b.life.uses.Acquire() {
		return b.life.closedError()
	}
	return nil
}

func (b *Buffer) hostSlice() any {
	t := b.dtype.GoType()
	if b.count == 0 {
		return reflect.MakeSlice(reflect.SliceOf(t), 0, 0).Interface()
	}
	return reflect.SliceAt(t, unsafe.Pointer(&b.ptr.HostBytes(1)[0]), b.count).Interface()
}
