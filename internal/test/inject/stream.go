package inject

import (
	"context"

	"go.uber.org/multierr"

	"github.com/gocudacore/cuda/internal/driver"
)

type stream struct {
	*tracked
	inner driver.Stream
}

type batchingStream struct{ *stream }

func (b *Backend) stream(inner driver.Stream) driver.Stream {
	s := &stream{b.track("stream"), inner}
	if _, ok := inner.(driver.Batcher); ok {
		return batchingStream{s}
	}
	return s
}

func innerStream(wrapped driver.Stream) driver.Stream {
	if batching, ok := wrapped.(batchingStream); ok {
		wrapped = batching.stream
	}
	s := wrapped.(*stream)
	s.use("work")
	return s.inner
}

func (s *stream) ID() uintptr {
	s.note("Stream.ID")
	return s.inner.ID()
}

func (s *stream) MayWait() {
	s.note("Stream.MayWait")
	s.inner.MayWait()
}

func (s *stream) Handle(lasting bool) (uintptr, error) {
	return ask(s.tracked, "Stream.Handle", func() (uintptr, error) { return s.inner.Handle(lasting) })
}

func (s *stream) Native(f func() error) error {
	return s.do("Stream.Native", func() error { return s.inner.Native(f) })
}

func (s *stream) Capturing() (bool, error) {
	return ask(s.tracked, "Stream.Capturing", s.inner.Capturing)
}

func (s *stream) Alloc(bytes int) (driver.Ptr, error) {
	return s.allocate("Stream.Alloc", "device memory", func() (driver.Ptr, error) { return s.inner.Alloc(bytes) })
}

func (s *stream) Free(p driver.Ptr, bytes int) error {
	return s.free("Stream.Free", "device memory", func() error { return s.inner.Free(p, bytes) })
}

func (s *stream) Copy(dst, src driver.Ptr, bytes int) error {
	return s.do("Stream.Copy", func() error { return s.inner.Copy(dst, src, bytes) })
}

func (s *stream) CopyStrided(c driver.StridedCopy) error {
	return s.do("Stream.CopyStrided", func() error { return s.inner.CopyStrided(c) })
}

func (s *stream) Fill(f driver.StridedFill) error {
	return s.do("Stream.Fill", func() error { return s.inner.Fill(f) })
}

func (s *stream) Launch(l *driver.Launch) error {
	return s.do("Stream.Launch", func() error { return s.inner.Launch(innerLaunch(l)) })
}

func (s *stream) Upload(dst driver.Ptr, src []byte) error {
	return s.do("Stream.Upload", func() error { return s.inner.Upload(dst, src) })
}

func (s *stream) Download(dst []byte, src driver.Ptr) error {
	return s.do("Stream.Download", func() error { return s.inner.Download(dst, src) })
}

func (s *stream) Call(f *driver.HostFunc) error {
	return s.do("Stream.Call", func() error { return s.inner.Call(f) })
}

func (s *stream) BeginFragment() error {
	err := s.do("Stream.BeginFragment", s.inner.BeginFragment)
	if err == nil {
		s.b.count("capture", 1)
	}
	return err
}

func (s *stream) EndFragment() (driver.Fragment, error) {
	var inner driver.Fragment
	err := s.free("Stream.EndFragment", "capture", func() (err error) {
		inner, err = s.inner.EndFragment()
		return err
	})
	switch {
	case inner == nil:
		return nil, err
	case err != nil:
		return nil, multierr.Append(err, inner.Destroy())
	}
	return &fragment{s.b.track("fragment"), inner}, nil
}

func (s *stream) Record(e driver.Event) error {
	return s.do("Stream.Record", func() error { return s.inner.Record(innerEvent(e)) })
}

func (s *stream) Wait(e driver.Event) error {
	return s.do("Stream.Wait", func() error { return s.inner.Wait(innerEvent(e)) })
}

func (s *stream) Sync(ctx context.Context) error {
	return s.do("Stream.Sync", func() error { return s.inner.Sync(ctx) })
}

func (s *stream) After(f func()) error {
	return s.do("Stream.After", func() error { return s.inner.After(f) })
}

func (s *stream) Destroy() error { return s.destroy("Stream.Destroy", s.inner.Destroy) }

func (s *stream) Idle() (bool, error) {
	return ask(s.tracked, "Idler.Idle", s.inner.(driver.Idler).Idle)
}

func (s *stream) LaunchAndRecord(l *driver.Launch, e driver.Event) (accepted bool, err error) {
	if inner, ok := s.inner.(driver.LaunchRecorder); ok {
		err = s.do("LaunchRecorder.LaunchAndRecord", func() (err error) {
			accepted, err = inner.LaunchAndRecord(innerLaunch(l), innerEvent(e))
			return err
		})
	}
	return accepted || err != nil, err
}

func (s batchingStream) CopyBatch(copies []driver.LinearCopy) error {
	return s.do("Batcher.CopyBatch", func() error { return s.inner.(driver.Batcher).CopyBatch(copies) })
}

type event struct {
	*tracked
	inner driver.Event
}

func (b *Backend) event(inner driver.Event) driver.Event { return &event{b.track("event"), inner} }

func innerEvent(wrapped driver.Event) driver.Event {
	e := wrapped.(*event)
	e.use("work")
	return e.inner
}

func (e *event) Handle() uintptr {
	e.note("Event.Handle")
	return e.inner.Handle()
}

func (e *event) Done() (bool, error) { return ask(e.tracked, "Event.Done", e.inner.Done) }

func (e *event) Sync(ctx context.Context) error {
	return e.do("Event.Sync", func() error { return e.inner.Sync(ctx) })
}

func (e *event) Since(start driver.Event) (int64, error) {
	return ask(e.tracked, "Event.Since", func() (int64, error) { return e.inner.Since(innerEvent(start)) })
}

func (e *event) Destroy() error { return e.destroy("Event.Destroy", e.inner.Destroy) }
