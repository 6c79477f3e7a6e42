package unexposed

import (
	"context"
	"unsafe"

	"go.uber.org/multierr"

	"github.com/gocudacore/cuda"
	"github.com/gocudacore/cuda/internal/core"
	"github.com/gocudacore/cuda/internal/driver"
)

func device(d *cuda.Device) *core.Device { return (*core.DeviceHandle)(unsafe.Pointer(d)).State }

// Gate is for a C library's calls that load code or free memory, and so wait for all of the GPU's work.
func Gate(d *cuda.Device) driver.Gated { return device(d).Gate() }

// Binder returns a function that calls f with d's context current. It does not keep d, and is for a release of Gate.
func Binder(d *cuda.Device) func(f func() error) error {
	ctx := device(d).Ctx
	return func(f func() error) error {
		if err := ctx.Bind(f); err != nil && ctx.Err() == nil {
			return err
		}
		return nil
	}
}

// SyncDefaultStream waits for what a C library has left on that stream. The caller keeps d open.
func SyncDefaultStream(d *cuda.Device) error {
	s, err := device(d).Ctx.BorrowStream(driver.DefaultStream)
	if err != nil {
		return err
	}
	return multierr.Append(s.Sync(context.Background()), s.Destroy())
}

// Native stands for Stream.Native, for a library that does not use the handle after the stream is closed.
func Native(s *cuda.Stream, reads, writes []*cuda.Buffer, f func(stream uintptr) error) error {
	inner := func(buffers []*cuda.Buffer) []*core.Buffer { return *(*[]*core.Buffer)(unsafe.Pointer(&buffers)) }
	return (*core.Stream)(unsafe.Pointer(s)).Do("Native", func(w *core.Work) error { return w.Native(inner(reads), inner(writes), false, f) })
}

// MayWait says that s is about to get work that waits for other processes, or for other goroutines.
func MayWait(s *cuda.Stream) {
	if q := queue(s); q.Capture == nil {
		q.Driver.MayWait()
	}
}

// A PromptCloser is Stream.Local state whose Close does not wait for the device.
type PromptCloser = core.PromptCloser
