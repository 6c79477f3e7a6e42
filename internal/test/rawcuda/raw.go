//go:build linux && cgo

package rawcuda

// #cgo LDFLAGS: -ldl -lpthread
// #include <dlfcn.h>
// #include "raw.h"
// static void *loaded_driver(void) { return dlopen("libcuda.so.1", RTLD_NOW | RTLD_NOLOAD); }
import "C"

import (
	"errors"
	"fmt"
	"slices"
	"unsafe"
)

// Open finds the driver that package cuda has loaded, and uses a GPU's primary context from then on.
func Open(ordinal int) error {
	library := C.loaded_driver()
	if library == nil {
		return errors.New("the driver is not loaded")
	}
	return check(C.raw_open(library, C.int(ordinal)))
}

// CurrentContext returns the calling thread's.
func CurrentContext() (uintptr, error) {
	return made(func(h *C.uintptr_t) C.int { return C.raw_current(h) })
}

// PushNewContext makes a context that is not the primary one current on the calling thread.
func PushNewContext() (uintptr, error) {
	return made(func(h *C.uintptr_t) C.int { return C.raw_push_new_context(h) })
}

// DestroyContext undoes PushNewContext.
func DestroyContext(context uintptr) error { return check(C.raw_destroy_context(C.CUcontext(context))) }

// SyncContext waits for every stream, which breaks any capture.
func SyncContext() error { return check(C.raw_sync_context()) }

// PoolBytesInUse returns the driver's count for the pool that an address is from.
func PoolBytesInUse(inPool uintptr) (int, error) {
	var bytes C.uint64_t
	err := check(C.raw_pool_bytes_in_use(C.CUdeviceptr(inPool), &bytes))
	return int(bytes), err
}

// A Stream is a CUstream.
type Stream uintptr

// NewStream makes a non-blocking stream.
func NewStream() (Stream, error) {
	s, err := made(func(h *C.uintptr_t) C.int { return C.raw_new_stream(h) })
	return Stream(s), err
}

// Destroy does not wait.
func (s Stream) Destroy() error { return check(C.raw_destroy_stream(C.CUstream(s))) }

// Sync waits for the stream.
func (s Stream) Sync() error { return check(C.raw_sync(C.CUstream(s))) }

// SetCapturing begins a capture, or ends it and throws the graph away.
func (s Stream) SetCapturing(on bool) error { return check(C.raw_capture(C.CUstream(s), flag(on))) }

// Memset fills 32-bit words, in the caller's context.
func (s Stream) Memset(p uintptr, value uint32, words int) error {
	return check(C.raw_memset(C.CUdeviceptr(p), C.uint(value), C.size_t(words), C.CUstream(s)))
}

// MemsetThroughTemporary sets one word by way of memory that it allocates and frees in stream order.
func (s Stream) MemsetThroughTemporary(p uintptr, value uint32) error {
	return check(C.raw_memset_through_temporary(C.CUdeviceptr(p), C.uint(value), C.CUstream(s)))
}

// Copy is the driver's own copy of pageable memory, and a wait for it.
func (s Stream) Copy(p uintptr, host []byte, upload bool) error {
	return check(C.raw_copy(C.CUdeviceptr(p), chars(host), C.size_t(len(host)), flag(upload), C.CUstream(s)))
}

// AllocAndFree uses the driver's pool, set to keep its memory.
func (s Stream) AllocAndFree(bytes, times int) error {
	return check(C.raw_alloc_free(C.size_t(bytes), C.int(times), C.CUstream(s)))
}

// Alloc is cuMemAlloc.
func Alloc(bytes int) (uintptr, error) {
	var p C.CUdeviceptr
	err := check(C.raw_alloc(&p, C.size_t(bytes)))
	return uintptr(p), err
}

// Free is cuMemFree.
func Free(p uintptr) error { return check(C.raw_free(C.CUdeviceptr(p))) }

// Load returns a CUfunction, for the life of the process.
func Load(image []byte, name string) (uintptr, error) {
	return made(func(h *C.uintptr_t) C.int {
		return C.raw_load(h, chars(append(slices.Clip(image), 0)), chars([]byte(name+"\x00")))
	})
}

// A Call is a launch of one block of 256 threads, with three pointers and one more argument.
type Call struct {
	Function, A, B, C uintptr
	// Last starts with the bytes of the fourth argument, which LaunchBlock and SetScalar take to be an int.
	Last   [3]uint64
	Stream Stream
}

// Launch launches in a C loop, and can wait after each launch.
func (c Call) Launch(times int, sync bool) error {
	return check(C.raw_launch(c.raw(), C.int(times), flag(sync)))
}

// LaunchBlock is Launch in the form that the library uses, with the arguments in one block.
func (c Call) LaunchBlock(times int) error { return check(C.raw_launch_block(c.raw(), C.int(times))) }

// LaunchAllocating gives each launch new memory for C, which it allocates and frees in stream order.
func (c Call) LaunchAllocating(bytes, times int) error {
	return check(C.raw_launch_allocating(c.raw(), C.size_t(bytes), C.int(times)))
}

// LaunchRecording records an event without timing after each launch.
func (c Call) LaunchRecording(times int) error {
	return check(C.raw_launch_recording(c.raw(), C.int(times)))
}

// LaunchOnThreads gives each call a new thread, which launches in a loop and then waits.
func LaunchOnThreads(calls []Call, times int) error {
	raw := make([]C.raw_call, len(calls))
	for i, c := range calls {
		raw[i] = c.raw()
	}
	return check(C.raw_launch_threads(&raw[0], C.int(len(raw)), C.int(times)))
}

// A Graph is a chain of one Call.
type Graph struct {
	raw  C.raw_graph
	call Call
}

// Capture captures the call so many times, and instantiates that.
func (c Call) Capture(times int) (*Graph, error) {
	g := &Graph{call: c}
	return g, check(C.raw_capture_graph(&g.raw, c.raw(), C.int(times)))
}

// Run launches the graph and waits for it.
func (g *Graph) Run() error { return check(C.raw_launch_graph(&g.raw, C.CUstream(g.call.Stream))) }

// SetScalar changes the first node's int, in a C loop.
func (g *Graph) SetScalar(times int) error {
	return check(C.raw_set_scalar(&g.raw, g.call.raw(), C.int(times)))
}

// Close destroys the graph.
func (g *Graph) Close() error { return check(C.raw_destroy_graph(&g.raw)) }

func (c Call) raw() C.raw_call {
	return C.raw_call{
		function: C.CUfunction(c.Function), a: C.CUdeviceptr(c.A), b: C.CUdeviceptr(c.B), c: C.CUdeviceptr(c.C),
		last: [3]C.uint64_t{C.uint64_t(c.Last[0]), C.uint64_t(c.Last[1]), C.uint64_t(c.Last[2])}, stream: C.CUstream(c.Stream),
	}
}

func made(call func(*C.uintptr_t) C.int) (uintptr, error) {
	var handle C.uintptr_t
	err := check(call(&handle))
	return uintptr(handle), err
}

func check(status C.int) error {
	if status != 0 {
		return fmt.Errorf("CUDA error %d", status)
	}
	return nil
}

func chars(b []byte) *C.char { return (*C.char)(unsafe.Pointer(&b[0])) }

func flag(set bool) C.int {
	if set {
		return 1
	}
	return 0
}
