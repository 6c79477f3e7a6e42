// Package driver is the interface that a back end implements, with the plain types and errors that all share.
//
// A back end may trust its caller: arguments are checked, nothing is used after it is destroyed, and memory
// is freed only after the work that uses it. Every method may be called from any goroutine at any time.
// Once a kernel has faulted, every call that enqueues or waits returns Context.Err, and every call that
// releases something succeeds quietly.
package driver

import (
	"context"
	"unsafe"

	"github.com/gocudacore/cuda/internal/object"
	"github.com/gocudacore/cuda/internal/object/ctype"
)

// Ptr is an address that kernels can use. Pinned and managed memory has the same address in this process.
type Ptr uintptr

// HostBytes returns the n bytes at p, which must be pinned or managed memory, and so outside Go's heap.
func (p Ptr) HostBytes(n int) []byte {
	return unsafe.Slice((*byte)(*(*unsafe.Pointer)(unsafe.Pointer(&p))), n)
}

// A Context is one device's memory and queues.
type Context interface {
	Properties() Properties
	// Attribute reads a CUdevice_attribute by number.
	Attribute(id int) (int, error)
	MemoryInfo() (free, total int, err error)
	// Limits are those in force now.
	Limits() (Limits, error)

	NewStream(priority int) (Stream, error)
	// BorrowStream checks that handle is a stream of this context. Destroy leaves the stream to its owner.
	BorrowStream(handle uintptr) (Stream, error)
	NewEvent(timing bool) (Event, error)

	// AllocHost returns Pinned or Managed memory, which the host may use at once. bytes is above zero.
	AllocHost(kind MemoryKind, bytes int) (Ptr, error)
	FreeHost(kind MemoryKind, p Ptr, bytes int) error
	// Locate says what p points into. An address that the back end does not know is Unknown, not an error.
	Locate(p Ptr) (Location, error)
	// Trim gives cached memory back to the system. What needs an idle device is left for later, if ctx ends first.
	Trim(ctx context.Context) error

	// Compile compiles and loads. ctx cancels the wait.
	Compile(ctx context.Context, req object.Request) (Module, error)
	Load(code *object.Code) (Module, error)

	Instantiate(g *Graph) (Executable, error)
	// GraphMemory counts the bytes behind every graph's Allocs.
	GraphMemory() (MemoryUse, error)

	// Bind runs f on a locked thread with the context current.
	Bind(f func() error) error
	// Err is the first fatal error, which matches ErrDeviceLost, or nil.
	Err() error
	// Release undoes one opening of the context. The last gives the device back.
	Release() error
}

// A Stream is a queue of work. Sizes are above zero.
type Stream interface {
	// ID tells open streams apart. A borrowed stream's is its handle.
	ID() uintptr
	// Handle is never 0, 1 or 2 for a stream made by NewStream. It is valid until Destroy and, if lasting is set, for as
	// long as the context. Both cost the driver memory.
	Handle(lasting bool) (uintptr, error)
	// Native is Context.Bind for C code that enqueues through Handle, which must have been called.
	Native(f func() error) error
	// MayWait says that the next work may wait for what the program does later.
	MayWait()
	// Capturing reports whether the stream is recording a graph.
	Capturing() (bool, error)

	// Alloc returns device memory, aligned to 256 bytes, for use in this stream's order.
	Alloc(bytes int) (Ptr, error)
	// Free releases memory from any stream's Alloc, after this stream's work so far.
	Free(p Ptr, bytes int) error

	Enqueuer
	// Upload and Download run in stream order, and return when the copy is complete.
	Upload(dst Ptr, src []byte) error
	Download(dst []byte, src Ptr) error

	// Call enqueues a host function, which holds up no other stream's. It is skipped once the context is lost.
	Call(f *HostFunc) error
	// BeginFragment records what C code enqueues through Handle, instead of running it, until EndFragment,
	// which returns nil if that was nothing. The stream is not otherwise used in between.
	BeginFragment() error
	EndFragment() (Fragment, error)

	Record(e Event) error
	// Wait orders later work after e's latest recording, which may be on another context of the same back end.
	Wait(e Event) error
	// Sync waits for the work so far, holding no thread.
	Sync(ctx context.Context) error
	// After calls f once, soon after the work so far is done or the context is lost, unless it returns an error.
	// It does not delay later work. f must not block, and may call the back end.
	After(f func()) error
	// Destroy does not wait; enqueued work still runs.
	Destroy() error
}

// An Enqueuer takes the work that a graph can record as well as a stream can run. It keeps none of its arguments.
type Enqueuer interface {
	// Copy enqueues a copy between ranges that do not overlap.
	Copy(dst, src Ptr, bytes int) error
	CopyStrided(c StridedCopy) error
	Fill(f StridedFill) error
	Launch(l *Launch) error
}

// A LaunchRecorder is a Stream that can Launch and then Record for less than the two calls cost. It declines, having
// done nothing, if the stream is Capturing, and may for any other reason.
type LaunchRecorder interface {
	LaunchAndRecord(l *Launch, e Event) (accepted bool, err error)
}

// An Event marks a point in a stream. One never recorded counts as done.
type Event interface {
	Handle() uintptr
	Done() (bool, error)
	Sync(ctx context.Context) error
	// Since needs two timing events that are done.
	Since(start Event) (nanoseconds int64, err error)
	Destroy() error
}

// A Module is loaded code.
type Module interface {
	Kernels() []ctype.Kernel
	Globals() []ctype.Global
	// Log holds the compiler's warnings.
	Log() string
	// Function readies a kernel, so that its first launch does not wait for the device.
	Function(symbol string) (Function, error)
	Global(symbol string) (p Ptr, bytes int, err error)
	Unload() error
}

// A Function is a loaded kernel.
type Function interface {
	// Slots places each parameter in Launch.Args.
	Slots() []Slot
	Limits() FunctionLimits
	// AllowShared raises the limit on dynamic shared memory to at least bytes.
	AllowShared(bytes int) error
	// ResidentBlocks is how many blocks of this size one multiprocessor runs at once.
	ResidentBlocks(threads, sharedBytes int) (int, error)
}
