package cuda

import (
	"context"
	"errors"
	"slices"

	"go.uber.org/multierr"

	"github.com/gocudacore/cuda/internal/driver"
)

// A producer is the stream that another library's array has its pending work on. A handle of 0 is none.
type producer struct {
	handle uintptr
	// gpu is the ordinal of the one that the memory was allocated on.
	gpu int
}

// defaultStream is the handle of CUDA's legacy default stream, on every GPU.
const defaultStream = 1

// needsOrdering is false for no stream, and for q's own.
func (p producer) needsOrdering(q *queue) bool {
	return p.handle != 0 && (p.handle != q.handle || p.handle == defaultStream && p.gpu != q.dev.properties.Ordinal)
}

// borrow returns p's stream, and the context whose events can be recorded on it.
func (d *Device) borrow(p producer) (driver.Stream, driver.Context, error) {
	multi, ok := d.ctx.(driver.MultiGPU)
	abroad := ok && p.gpu >= 0 && p.gpu != d.properties.Ordinal
	if !abroad || p.handle != defaultStream {
		// Another GPU's array may still name a stream of this one.
		if stream, err := d.ctx.BorrowStream(p.handle); !abroad || !errors.Is(err, ErrInvalid) {
			return stream, d.ctx, err
		}
	}
	home, err := multi.Sibling(p.gpu)
	if err != nil {
		return nil, nil, err
	}
	stream, err := home.BorrowStream(p.handle)
	return stream, home, err
}

// withProducer calls f with what borrow returns, if p is a stream.
func (d *Device) withProducer(p producer, f func(driver.Stream, driver.Context) error) error {
	if p.handle == 0 {
		return nil
	}
	stream, home, err := d.borrow(p)
	if err != nil {
		return err
	}
	return multierr.Append(f(stream, home), stream.Destroy())
}

func (d *Device) waitForProducer(ctx context.Context, p producer) error {
	return d.withProducer(p, func(stream driver.Stream, _ driver.Context) error { return stream.Sync(ctx) })
}

func (w *work) orderWith(p producer) {
	if p.needsOrdering(w.q) && !slices.Contains(w.producers, p) {
		w.producers = append(w.producers, p)
	}
}

func (w *work) waitForProducer(p producer) error {
	stream, home, err := w.q.dev.borrow(p)
	if err != nil {
		return invalid("an array's stream: %w", err)
	}
	if capturing, err := stream.Capturing(); err != nil || capturing {
		return multierr.Combine(err, unsupported("an array's stream is recording another library's graph"), stream.Destroy())
	}
	w.borrowed = append(w.borrowed, stream)
	return link(home, stream, w.q.stream)
}
