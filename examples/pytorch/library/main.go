//go:build cgo

// Library is a C library that runs Go's kernels on PyTorch's and CuPy's arrays, on their streams.
// ../call_go.py calls it.
//
//	go build -buildmode=c-shared -o libkernels.so ./examples/pytorch/library
//	python3 examples/pytorch/call_go.py ./libkernels.so
package main

// #include <stdint.h>
import "C"

import (
	"sync"
	"unsafe"

	"go.uber.org/multierr"

	"github.com/gocudacore/cuda"
)

const source = `
__global__ void saxpy(float a, const float *x, float *y, size_t n) {
    size_t i = blockIdx.x * size_t(blockDim.x) + threadIdx.x;
    if (i < n) y[i] += a * x[i];
}

__global__ void squares(long long *out, size_t n) {
    size_t i = blockIdx.x * size_t(blockDim.x) + threadIdx.x;
    if (i < n) out[i] = i * i;
}`

// The Device shares the GPU's primary context with PyTorch and CuPy, and lasts as long as the process.
var (
	device  = sync.OnceValues(func() (*cuda.Device, error) { return cuda.Open(0, nil) })
	program = sync.OnceValues(func() (*cuda.Program, error) {
		dev, err := device()
		if err != nil {
			return nil, err
		}
		return dev.Compile(source, nil)
	})
)

// saxpy takes over two DLManagedTensorVersioned. Like the others, it returns NULL or a message for free().
//
//export saxpy
func saxpy(a C.float, x, y unsafe.Pointer, stream C.uintptr_t) *C.char {
	dev, openErr := device()
	// ImportDLPack deletes the tensor if it fails, as it does on no Device.
	xs, xErr := dev.ImportDLPack(cuda.DLPackTensor{Pointer: x})
	ys, yErr := dev.ImportDLPack(cuda.DLPackTensor{Pointer: y})
	err := multierr.Combine(openErr, xErr, yErr)
	if err == nil {
		err = withKernel("saxpy", stream, func(s *cuda.Stream, k *cuda.Kernel) error {
			n := min(xs.Len(), ys.Len())
			return s.Launch(k, cuda.Cover(n), float32(a), xs, ys, n)
		})
	}
	// The tensors are deleted once the kernel has run.
	return message(multierr.Append(err, cuda.Close(xs, ys)))
}

// squares makes a buffer and gives it to the caller as a tensor.
//
//export squares
func squares(n C.int, stream C.uintptr_t, legacy C.int, result *unsafe.Pointer) *C.char {
	return message(withKernel("squares", stream, func(s *cuda.Stream, k *cuda.Kernel) (err error) {
		b, err := s.Alloc(cuda.Int64, int(n))
		if err != nil {
			return err
		}
		// The tensor keeps the memory.
		defer multierr.AppendInvoke(&err, multierr.Close(b))
		if err := s.Launch(k, cuda.Cover(b.Len()), b, b.Len()); err != nil {
			return err
		}
		tensor, err := b.ExportDLPack(&cuda.DLPackOptions{Legacy: legacy != 0, Stream: s.Handle()})
		*result = tensor.Pointer
		return err
	}))
}

// buffers counts the buffers that are open, or that a tensor keeps.
//
//export buffers
func buffers() C.int {
	dev, _ := device() // No Device has no buffers.
	return C.int(dev.Stats().Buffers)
}

func withKernel(name string, stream C.uintptr_t, f func(*cuda.Stream, *cuda.Kernel) error) error {
	program, err := program()
	if err != nil {
		return err
	}
	kernel, err := program.Kernel(name)
	if err != nil {
		return err
	}
	dev, _ := device() // It compiled the program.
	s, err := dev.WrapStream(uintptr(stream))
	if err != nil {
		return err
	}
	return multierr.Append(f(s, kernel), s.Close())
}

func message(err error) *C.char {
	if err == nil {
		return nil
	}
	return C.CString(err.Error())
}

func main() {}
