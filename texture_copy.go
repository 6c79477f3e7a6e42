package cuda

import (
	"context"
	"runtime"
)

// CopyToTextureArray fills dst, or the first level of a mipmap, from any array with as many elements, as
// [Stream.Copy] would. The channels of an element may be src's last axis.
func (s *Stream) CopyToTextureArray(dst *TextureArray, src any) error {
	return s.copyTexels("CopyToTextureArray", dst, src, true)
}

// CopyFromTextureArray is [Stream.CopyToTextureArray] the other way.
func (s *Stream) CopyFromTextureArray(dst any, src *TextureArray) error {
	return s.copyTexels("CopyFromTextureArray", src, dst, false)
}

func (s *Stream) copyTexels(name string, a *TextureArray, other any, toArray bool) error {
	w, err := s.begin(name)
	if err != nil {
		return err
	}
	defer runtime.KeepAlive(a)
	return w.end(w.copyTexels(a, other, toArray))
}

func (w *work) copyTexels(whole *TextureArray, other any, toArray bool) error {
	a, err := whole.view(0)
	if err != nil {
		return err
	}
	if err := w.checkSameGPU(a.memory.life, "TextureArray"); err != nil {
		return err
	}
	if b := w.q.capture; b != nil && b.recording.conditional {
		return unsupported("the body of a conditional cannot copy a TextureArray; use a kernel and a Surface")
	}
	o, err := w.q.dev.recognise(other)
	if err != nil {
		return err
	}
	texels := a.memory.operand()
	texels.reachable = true
	dst, src := &o, &texels
	if toArray {
		dst, src = src, dst
	}
	if err := w.useForCopies(dst, src); err != nil {
		return err
	}
	if o.buffer != nil {
		if err := o.buffer.checkAddress(); err != nil {
			return err
		}
	}
	// The driver copies only dense memory, and would wait for the stream to reach any but the device's.
	dense := &o
	if o.kind != DeviceMemory || !o.contiguous || !o.reachable {
		if dense, err = w.denseCopyOf(&o); err != nil {
			return err
		}
	}
	if err := w.prepare(); err != nil {
		return err
	}
	if toArray {
		return w.storeTexels(a, dense, &o)
	}
	return w.loadTexels(&o, dense, a)
}

func (w *work) storeTexels(dst *TextureArray, dense, src *operand) (err error) {
	if src.host != nil {
		err = w.uploadTo(dense, dense, src)
	} else if dense != src {
		err = w.move(dense, src)
	}
	if err == nil {
		err = w.moveTexels(dst, dense, true)
	}
	if err != nil || src.host == nil {
		return err
	}
	return w.sync(context.Background())
}

func (w *work) loadTexels(dst, dense *operand, src *TextureArray) error {
	switch err := w.moveTexels(src, dense, false); {
	case err != nil || dense == dst:
		return err
	case dst.host != nil:
		return w.blocking(func() error { return w.downloadFrom(dst, dense, dense) })
	}
	err := w.move(dst, dense)
	if w.q.capture != nil {
		w.recorder.kind = NativeNode // as a CopyNode it could be disabled
	}
	return err
}

// moveTexels is recorded in a graph as a C library's call would be.
func (w *work) moveTexels(a *TextureArray, dense *operand, toArray bool) error {
	enqueue := func(q *queue) error { return a.array.Copy(q.stream, a.level, dense.ptr, toArray) }
	if b := w.q.capture; b != nil {
		return w.recordNative(func(uintptr) error { return enqueue(b.companion) })
	}
	return enqueue(w.q)
}
