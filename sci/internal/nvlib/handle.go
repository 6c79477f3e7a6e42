package nvlib

import (
	"io"
	"sync"

	"github.com/gocudacore/cuda"
	"github.com/gocudacore/cuda/internal/unexposed"
)

// Handles says how a library's handles are made. Each stream gets one of its own, because choosing a handle's
// stream and calling through it are two steps.
type Handles struct {
	Create, Destroy, SetStream *Function
	// SetWorkspace, if set, gives a handle CaptureBytes to work in while it records a graph. It would otherwise
	// add allocation nodes, which a graph inside another cannot have.
	SetWorkspace *Function
	CaptureBytes int
}

// A Handle is a library's state for one stream.
type Handle struct {
	*Frame
	// Raw is the library's own handle.
	Raw int

	kind      *Handles
	owner     Owner
	mu        sync.Mutex
	stream    uintptr
	workspace int
}

// Run calls f with the handle of s, locked and set to that stream. reads and writes are as for Stream.Native.
func (k *Handles) Run(s *cuda.Stream, reads, writes []*cuda.Buffer, f func(*Handle) error) error {
	local, err := s.Local(k, func() (io.Closer, error) { return k.create(s) })
	if err != nil {
		return err
	}
	h := local.(*Handle)
	return Native(s, reads, writes, func(stream uintptr) error {
		h.mu.Lock()
		defer h.mu.Unlock()
		if err := h.follow(stream); err != nil {
			return err
		}
		return f(h)
	})
}

func (k *Handles) create(s *cuda.Stream) (io.Closer, error) {
	h := &Handle{Frame: new(Frame), kind: k, owner: OwnerOf(s)}
	if k.SetWorkspace != nil && s.Capturing() {
		workspace, err := s.Alloc(cuda.Uint8, k.CaptureBytes)
		if err != nil {
			return nil, err
		}
		// The graph keeps the memory for as long as it keeps the handle.
		h.workspace = int(unexposed.Ptr(workspace))
		if err := workspace.Close(); err != nil {
			return nil, err
		}
	}
	if closed, ok := h.owner.Reuse(k.Create.Name); ok {
		h.Raw = closed.Handle
		return h, nil
	}
	return h, Native(outside(s), nil, nil, func(uintptr) error {
		raw, address := h.Result()
		err := h.Call(k.Create, address)
		h.Raw = int(*raw)
		return err
	})
}

func (h *Handle) follow(stream uintptr) error {
	if stream == h.stream {
		return nil
	}
	err := h.Call(h.kind.SetStream, h.Raw, int(stream))
	if err == nil && h.workspace != 0 { // Setting the stream discards the workspace.
		err = h.Call(h.kind.SetWorkspace, h.Raw, h.workspace, h.kind.CaptureBytes)
	}
	if err == nil {
		h.stream = stream
	}
	return err
}

// Close is called by the stream, after its last work.
func (h *Handle) Close() error {
	h.owner.Destroy(h.kind.Create.Name, Object{Handle: h.Raw, Destroy: h.kind.Destroy})
	return nil
}

var _ unexposed.PromptCloser = (*Handle)(nil)

// ClosesPromptly implements unexposed.PromptCloser.
func (*Handle) ClosesPromptly() {}
