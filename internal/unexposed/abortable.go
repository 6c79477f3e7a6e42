package unexposed

import (
	"context"
	"unsafe"

	"github.com/gocudacore/cuda"
	"github.com/gocudacore/cuda/internal/core"
)

// An Abortable makes the waits for work that an abort has ended early return an error. See core.Abortable.
type Abortable struct{ a *core.Abortable }

// NewAbortable takes a context that ends, with the failure as its cause, before the abort.
func NewAbortable(aborted context.Context, d *cuda.Device) Abortable {
	return Abortable{(*core.DeviceHandle)(unsafe.Pointer(d)).State.NewAbortable(aborted)}
}

// Token must be among the reads of each Native call that records such work in a graph.
func (a Abortable) Token() *cuda.Buffer { return (*cuda.Buffer)(unsafe.Pointer(&a.a.Token)) }

// Enqueued must follow each Native call that enqueues such work, and come before a look for the failure.
func (a Abortable) Enqueued(s *cuda.Stream) { a.a.Enqueued(queue(s)) }

func queue(s *cuda.Stream) *core.Queue { return (*core.Stream)(unsafe.Pointer(s)).State }

// FailUnfinished must come just before the abort.
func (a Abortable) FailUnfinished() { a.a.FailUnfinished() }

// Reported notes that a call on s, or with nil on the whole Device, has returned the failure.
func (a Abortable) Reported(s *cuda.Stream) {
	if s == nil {
		a.a.Reported(nil)
	} else {
		a.a.Reported(queue(s))
	}
}
