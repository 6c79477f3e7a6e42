//go:build linux && cgo

package gpu

// #include "calls.h"
import "C"

import (
	"cmp"
	"os"
	"sync"
	"sync/atomic"
	"syscall"
	"unsafe"

	"go.uber.org/multierr"

	"github.com/gocudacore/cuda/internal/driver"
	"github.com/gocudacore/cuda/internal/driver/gpu/gate"
	"github.com/gocudacore/cuda/internal/errclass"
)

// perThreadStream is the handle of each thread's own default stream.
const perThreadStream = 2

type stream struct {
	c        *Context
	gate     *gate.Stream
	id       uintptr
	borrowed bool
	// oneOfMany is set if more than fewStreams were open when it was made.
	oneOfMany bool
	depth     depth
	calls     hostCalls
	// fixed is the handle, once C code may have it.
	fixed atomic.Uintptr
	// turn lets one thread at a time enqueue: with a full queue the driver blocks, and would take a thread from
	// every goroutine that uses the stream. For an Enqueuer's methods the caller sees to that.
	turn sync.Mutex
	// watching is the same for the kernel that checks guards.
	watching sync.Mutex
	waits    streamWaits
	blocks   blockCache
	// signal is pinned memory, in which the stream counts its uploads. turn guards both.
	signal  driver.Ptr
	uploads uint32
	prints  streamPrints
	// latest is the last event of ours on a borrowed stream.
	latest latestEvent
	// recording and endRecording are set between BeginFragment and EndFragment.
	recording    atomic.Bool
	endRecording func()
}

// lastID numbers our own streams. Their IDs are odd and above driver.DefaultStream, as no handle is.
var lastID atomic.Uintptr

// NewStream implements driver.Context.
func (c *Context) NewStream(priority int) (driver.Stream, error) {
	return c.newStream(gate.Class{Priority: priority})
}

func (c *Context) newStream(class gate.Class) (driver.Stream, error) {
	if err := c.lost(); err != nil {
		return nil, err
	}
	gated, err := c.gate.NewStream(class)
	if err != nil {
		return nil, err
	}
	return &stream{c: c, gate: gated, id: 2*lastID.Add(1) + 1, oneOfMany: c.openStreams.Add(1) > fewStreams}, nil
}

func (c *Context) borrow(handle uintptr) *stream {
	s := &stream{c: c, id: handle, borrowed: true}
	s.fixed.Store(handle)
	s.gate = c.gate.Borrow(handle, &s.latest)
	return s
}

// BorrowStream implements driver.Context.
func (c *Context) BorrowStream(handle uintptr) (driver.Stream, error) {
	switch {
	case handle <= driver.DefaultStream:
		return c.borrow(driver.DefaultStream), nil
	case handle == perThreadStream:
		return nil, errclass.Unsupported("stream 2 is a different stream on each thread, and goroutines change threads: pass a stream's own handle")
	case !mapped(handle):
		return nil, errclass.Invalid("%#x is not a stream's handle", handle)
	}
	var owner C.CUcontext
	if err := c.check("cuStreamGetCtx", C.gc_cuStreamGetCtx(c.handle, C.CUstream(handle), &owner)); err != nil {
		return nil, err
	}
	if _, green := c.splits.contexts.Load(owner); owner != c.handle && !green {
		return nil, errclass.Invalid("stream %#x does not belong to the primary context of GPU %d",
			handle, c.properties.Ordinal)
	}
	return c.borrow(handle), nil
}

// mapped catches numbers that are no address at all, which the driver would follow and crash on.
func mapped(address uintptr) bool {
	page := uintptr(os.Getpagesize())
	var resident byte
	_, _, errno := syscall.RawSyscall(syscall.SYS_MINCORE, address&^(page-1), 1, uintptr(unsafe.Pointer(&resident)))
	return address%8 == 0 && errno != syscall.ENOMEM
}

func (s *stream) ID() uintptr { return s.id }
func (s *stream) MayWait()    { s.gate.MayWait() }

func (s *stream) Handle(lasting bool) (uintptr, error) {
	if s.borrowed {
		return s.id, nil
	}
	handle, err := s.gate.Fix(lasting)
	if err != nil {
		return 0, err
	}
	s.fixed.Store(handle)
	return handle, s.revealCalls()
}

func (s *stream) Native(f func() error) error {
	if err := cmp.Or(s.makeRoom(), s.revealCalls()); err != nil {
		return err
	}
	defer s.gate.BeginSection(gate.Work)()
	if s.borrowed {
		defer s.awaitRecord()
	}
	return s.c.Bind(f)
}

func (s *stream) Capturing() (bool, error) {
	if handle := s.fixed.Load(); handle != 0 {
		return s.c.capturing(C.CUstream(handle))
	}
	return false, nil
}

func (c *Context) capturing(handle C.CUstream) (bool, error) {
	var state C.CUstreamCaptureStatus
	err := c.check("cuStreamIsCapturing", C.gc_cuStreamIsCapturing(c.handle, handle, &state))
	return state != C.CU_STREAM_CAPTURE_STATUS_NONE, err
}

func (s *stream) Copy(dst, src driver.Ptr, bytes int) error {
	return s.inTurn(gate.Work, "cuMemcpyAsync", func(on C.CUstream) C.CUresult {
		return C.gc_cuMemcpyAsync(s.c.handle, C.CUdeviceptr(dst), C.CUdeviceptr(src), C.size_t(bytes), on)
	})
}

func (s *stream) CopyStrided(c driver.StridedCopy) error { return s.c.copyStrided(s, c) }
func (s *stream) Fill(f driver.StridedFill) error        { return s.c.fill(s, f) }

func (s *stream) memset(dst driver.Ptr, value uint32, size, count int) error {
	if err := s.makeRoom(); err != nil {
		return err
	}
	return s.enqueue(gate.Work, "cuMemsetAsync", func(on C.CUstream) C.CUresult {
		switch p, n := C.CUdeviceptr(dst), C.size_t(count); size {
		case 1:
			return C.gc_cuMemsetD8Async(s.c.handle, p, C.uchar(value), n, on)
		case 2:
			return C.gc_cuMemsetD16Async(s.c.handle, p, C.ushort(value), n, on)
		default:
			return C.gc_cuMemsetD32Async(s.c.handle, p, C.uint(value), n, on)
		}
	})
}

func (s *stream) Launch(l *driver.Launch) error {
	if err := s.makeRoom(); err != nil {
		return err
	}
	f := l.Function.(*function)
	if s.id == driver.DefaultStream || !f.isPlain(l) {
		return s.launchAny(f, l)
	}
	// This is enqueue, without its closure.
	on, err := s.enter(gate.Work)
	if err != nil {
		return err
	}
	status := C.gc_launch_plain(s.c.handle, on, f.handle, shapeOf(l), chars(l.Args), f.argumentBytes)
	if s.borrowed {
		s.awaitRecord()
	}
	s.leave()
	return s.c.check("cuLaunchKernelEx", status)
}

// isPlain reports whether gc_launch_plain can make the launch.
func (f *function) isPlain(l *driver.Launch) bool {
	return f.output == nil && f.argumentBytes != 0 && l.Cluster[0] == 0 && l.Priority == 0 && !l.Cooperative && !l.Programmatic
}

// LaunchAndRecord implements driver.LaunchRecorder.
func (s *stream) LaunchAndRecord(l *driver.Launch, e driver.Event) (bool, error) {
	f := l.Function.(*function)
	if !f.isPlain(l) || !s.latest.is(e) {
		return false, nil
	}
	on, err := s.enter(gate.Work)
	if err != nil {
		return true, err
	}
	status := C.gc_launch_recorded(s.c.handle, on, f.handle, shapeOf(l), chars(l.Args), f.argumentBytes, C.CUevent(e.Handle()))
	if s.leave(); status == C.CUDA_ERROR_NOT_READY {
		return false, nil
	}
	return true, s.c.check("cuLaunchKernelEx or cuEventRecord", status)
}

func (s *stream) launchAny(f *function, l *driver.Launch) error {
	if f.output != nil {
		s.beginPrinting(f.output)
		defer s.endPrinting()
	}
	return s.enqueue(gate.Work, "cuLaunchKernelEx", func(on C.CUstream) C.CUresult {
		return C.gc_launch_kernel(s.c.handle, on, f.handle, shapeOf(l), &f.offsets[0], chars(l.Args))
	})
}

func (s *stream) Record(e driver.Event) error {
	return s.inTurn(gate.Brief, "cuEventRecord", func(on C.CUstream) C.CUresult { return s.record(on, e.(*event)) })
}

// record needs turn, if the stream is borrowed.
func (s *stream) record(on C.CUstream, e *event) C.CUresult {
	if s.borrowed {
		s.latest.unrecorded.Store(0)
	}
	status := C.gc_cuEventRecord(s.c.handle, e.handle, on)
	if s.borrowed && status == C.CUDA_SUCCESS {
		s.latest.set(e)
	}
	return status
}

func (s *stream) Wait(e driver.Event) error {
	return s.inTurn(gate.Waiting, "cuStreamWaitEvent", func(on C.CUstream) C.CUresult {
		return C.gc_cuStreamWaitEvent(s.c.handle, on, C.CUevent(e.Handle()), 0)
	})
}

func (s *stream) Destroy() error {
	s.c.prints.streams.Delete(s)
	s.waits.detached.Wait()
	s.waits.closing.Lock()
	defer s.waits.closing.Unlock()
	err := s.releaseCalls()
	if !s.borrowed {
		s.c.openStreams.Add(-1)
		s.c.putSignal(s.signal)
		err = multierr.Combine(err, s.flushBlocks(true), s.depth.destroy())
	}
	s.waits.destroyed = true
	s.gate.Close()
	s.latest.set(nil)
	return err
}

// chars passes bytes as a typed pointer, which spares cgo's check for pointers inside them.
func chars(b []byte) *C.char { return (*C.char)(unsafe.Pointer(unsafe.SliceData(b))) }
