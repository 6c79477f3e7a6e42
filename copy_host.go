package cuda

import (
	"context"

	"go.uber.org/multierr"

	"github.com/gocudacore/cuda/internal/arrays"
	"github.com/gocudacore/cuda/internal/sys/hostmem"
)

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

func (w *work) copyWithHost(dst, src *operand) (err error) {
	if err := hostmem.Check(src.bytes()); err != nil { // a broadcast array is gathered whole
		return err
	}
	device := dst
	if dst.host != nil {
		device = src
	}
	dense := device
	if device.host == nil && (!device.contiguous || !device.reachable) {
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
