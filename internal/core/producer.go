package core

import (
	"errors"
	"slices"

	"go.uber.org/multierr"

	"github.com/gocudacore/cuda/internal/driver"
	"github.com/gocudacore/cuda/internal/errclass"
)

// A Producer is the stream that another library's array has its pending work on. A Handle of 0 is none.
type Producer struct {
	Handle uintptr
	// gpu is the ordinal of the one that the memory was allocated on.
	gpu int
}

// borrow returns p's stream, and the context whose events can be recorded on it.
func (d *Device) borrow(p Producer) (driver.Stream, driver.Context, error) {
	multi, ok := d.Ctx.(driver.MultiGPU)
	otherGPU := ok && p.gpu >= 0 && p.gpu != d.Properties.Ordinal
	if !otherGPU || p.Handle != driver.DefaultStream {
		// Another GPU's array may still name a stream of this one.
		if stream, err := d.Ctx.BorrowStream(p.Handle); !otherGPU || !errors.Is(err, errclass.ErrInvalid) {
			return stream, d.Ctx, err
		}
	}
	home, err := multi.Sibling(p.gpu)
	if err != nil {
		return nil, nil, err
	}
	stream, err := home.BorrowStream(p.Handle)
	return stream, home, err
}

// withProducer calls f with what borrow returns, if p is a stream.
func (d *Device) withProducer(p Producer, f func(driver.Stream, driver.Context) error) error {
	if p.Handle == 0 {
		return nil
	}
	stream, home, err := d.borrow(p)
	if err != nil {
		return err
	}
	return multierr.Append(f(stream, home), stream.Destroy())
}

// orderWith has the work ordered with p, unless that is no stream or the work's own.
func (w *Work) orderWith(p Producer) {
	q := w.Queue
	own := p.Handle == 0 || p.Handle == q.handle.Load() && (p.Handle != driver.DefaultStream || p.gpu == q.Dev.Properties.Ordinal)
	if !own && !slices.Contains(w.producers, p) {
		w.producers, w.needsFinish, w.needsOrder = append(w.producers, p), true, true
	}
}

func (w *Work) waitForProducer(p Producer) error {
	stream, home, err := w.Queue.Dev.borrow(p)
	if err != nil {
		return errclass.Invalid("an array's stream: %w", err)
	}
	if capturing, err := stream.Capturing(); err != nil || capturing {
		return multierr.Combine(err, errclass.Unsupported("an array's stream is recording another library's graph"), stream.Destroy())
	}
	w.producerStreams = append(w.producerStreams, stream)
	return orderAfter(home, stream, w.Queue.Driver)
}
